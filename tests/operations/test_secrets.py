"""A copy of the database gives no secret away, and a wrong key says so and loses nothing."""

import re
import zipfile

import pytest
import standardwebhooks
from django.contrib.sessions.models import Session
from django.test import Client

from handoffs import encryption
from handoffs.account_actions.endpoints import add_endpoint, rotate_secret
from handoffs.account_actions.links import password_link
from handoffs.account_actions.people import remove_second_factor
from handoffs.delivery.models import Attempt
from handoffs.delivery.notices import choices
from roles_app.site.operations import secrets
from roles_app.site.settings import deployment
from tests.admin.helpers import (
    events,
    give_second_factor,
    log_in,
    signed_in_as,
    totp,
    with_password,
)
from tests.cast import caller
from tests.delivery.support import queue, tick
from tests.harness import browser_of, handrail

CODE = "/accounts/2fa/authenticate/"


@pytest.fixture
def kept(receive, smtp, agent, clerk, admin):
    """One of each kind of secret, with something waiting to be sent under each."""
    kept = receive()
    kept.endpoint, kept.secret = add_endpoint(
        agent.id, f"{kept.url}?the-endpoints-token", actor="test"
    )
    queue(kept.endpoint)
    address = f"json://{kept.host}/the-channels-token"
    kept.channel = choices.add_channel("finance", name="Chat", address=address, actor=caller(admin))
    choices.send_test_message(kept.channel.id, team="finance", actor=caller(admin))
    kept.link = password_link(admin.email, actor="test", mail=True)
    give_second_factor(with_password(clerk))
    return kept


def test_the_dump_holds_no_secret_and_a_restore_reads_them_all(
    transactional_db, kept, clerk, admin, installation, settings
):
    cookie = browser_of(admin).cookies["sessionid"].value
    backup = installation.scratch / "backup.zip"
    handrail("backup", backup)
    with zipfile.ZipFile(backup) as archive:
        dump = archive.read("database.sql").decode()
    seed = clerk.authenticator_set.get(type="recovery_codes").data["seed"]
    assert seed in dump
    assert not re.fullmatch("[0-9a-f]+", seed)
    hidden = [kept.secret, "the-channels-token", kept.link, clerk.totp_key, cookie]
    hidden.append("the-endpoints-token")
    assert [each for each in (*hidden, settings.ENCRYPTION_KEY) if each in dump] == []

    other = {"HANDRAIL_ENCRYPTION_KEY": "another machine's"}
    assert "HANDRAIL_ENCRYPTION_KEY differs" in installation.refusal("restore", backup, **other)
    installation.run("restore", backup)
    assert "Secrets can be read" in installation.run("doctor", check=False).stdout


def test_a_backup_made_with_the_wrong_key_says_what_it_lacks(transactional_db, kept, tmp_path):
    other = {"HANDRAIL_ENCRYPTION_KEY": "another machine's"}
    result = handrail("backup", tmp_path / "backup.zip", env=other, check=False)
    assert result.returncode == 1
    assert "lacks a key" in result.stderr
    assert "the channel Chat of the team finance" in result.stderr
    assert (tmp_path / "backup.zip").exists()


def test_a_stored_session_key_signs_nobody_in(clerk, client):
    mine = browser_of(clerk)
    client.cookies["sessionid"] = Session.objects.get().session_key
    assert (signed_in_as(client), signed_in_as(mine)) == (None, clerk.email)
    mine.post("/accounts/logout/")
    assert not Session.objects.exists()


def test_a_wrong_key_sends_nothing_and_lets_nobody_in_until_the_old_one_is_listed(
    kept, smtp, clerk, admin, settings
):
    right, settings.ENCRYPTION_KEY = settings.ENCRYPTION_KEY, "a new key"
    tick()
    assert (kept.requests, smtp.mails) == ([], [])
    details = Attempt.objects.values_list("detail", flat=True)
    assert ["HANDRAIL_ENCRYPTION_KEY" in detail for detail in details] == [True] * 3
    client = Client()
    log_in(client, clerk.email)
    refused = client.post(CODE, {"code": totp(clerk.totp_key)})
    assert (refused.status_code, "HANDRAIL_ENCRYPTION_KEY" in refused.text) == (503, True)
    assert signed_in_as(client) is None

    settings.OLD_ENCRYPTION_KEYS = [right]
    tick(seconds=3)
    webhook, chat = sorted(kept.requests)
    standardwebhooks.Webhook(kept.secret).verify(webhook.body, webhook.headers)
    assert "is set up" in chat.json["message"]
    assert kept.link in smtp.to(admin)[0].text
    log_in(client, clerk.email)
    client.post(CODE, {"code": totp(clerk.totp_key)})
    assert signed_in_as(client) == clerk.email


def test_after_the_key_is_lost_each_secret_can_be_replaced(kept, clerk, admin, settings):
    settings.ENCRYPTION_KEY = "a new key"
    for named in ("agent refund-bot", "channel Chat", "second factor of clerk@example.org"):
        assert named in secrets.unreadable()
    office, page = browser_of(admin), f"/admin/webhooks/{kept.endpoint.id}/"
    assert office.get("/admin/").status_code == 200
    for path in ("/admin/webhooks/", page):
        assert "Unreadable address" in office.get(path).text
    rotate_secret(kept.endpoint.id, actor="test")
    office.post(page, {"do": "move", "webhook": kept.url})
    choices.remove_channel(kept.channel.id, team="finance", actor=caller(admin))
    remove_second_factor(clerk.email, actor="test")
    assert secrets.unreadable() is None


def test_after_reencrypting_the_old_key_can_be_dropped(
    transactional_db, kept, smtp, clerk, admin, settings
):
    new = {"HANDRAIL_ENCRYPTION_KEY": "a-new-key"}
    refused = handrail("reencrypt", env=new, check=False)
    assert (refused.returncode, "encryption key is not" in refused.stderr) == (1, True)
    both = {**new, "HANDRAIL_OLD_ENCRYPTION_KEYS": settings.ENCRYPTION_KEY}
    assert "under an old key: 7" in handrail("doctor", env=both, check=False).stdout
    assert "again: 7" in handrail("reencrypt", env=both).stdout
    assert [event.data for event in events("secrets.reencrypted")] == [{"secrets": 7}]

    settings.ENCRYPTION_KEY = "a-new-key"
    tick()
    webhook, chat = sorted(kept.requests)
    standardwebhooks.Webhook(kept.secret).verify(webhook.body, webhook.headers)
    assert "is set up" in chat.json["message"]
    assert kept.link in smtp.to(admin)[0].text
    for code in (totp(clerk.totp_key), clerk.codes[0]):
        client = Client()
        log_in(client, clerk.email)
        client.post(CODE, {"code": code})
        assert signed_in_as(client) == clerk.email


def test_reencrypting_undoes_no_change_that_is_made_meanwhile(kept, clerk, settings, monkeypatch):
    settings.OLD_ENCRYPTION_KEYS, settings.ENCRYPTION_KEY = [settings.ENCRYPTION_KEY], "a new key"
    replaced, encrypt = [], encryption.encrypt

    def recovery_codes():
        return clerk.authenticator_set.get(type="recovery_codes").wrap()

    def interrupted(secret):
        if not replaced:
            replaced.append(rotate_secret(kept.endpoint.id, actor="test"))
            assert recovery_codes().validate_code(clerk.codes[0])
        return encrypt(secret)

    monkeypatch.setattr(encryption, "encrypt", interrupted)
    secrets.reencrypt(actor="test")
    settings.OLD_ENCRYPTION_KEYS = []
    kept.endpoint.refresh_from_db()
    assert [encryption.decrypt(kept.endpoint.secret)] == replaced
    assert recovery_codes().get_unused_codes() == clerk.codes[1:]


def test_any_key_in_use_can_later_be_listed_as_an_old_one(monkeypatch, tmp_path):
    monkeypatch.setenv("HANDRAIL_DATA_DIR", str(tmp_path))
    monkeypatch.setenv("HANDRAIL_OLD_AUDIT_KEYS", "several plain words, second,\nthird")
    assert deployment.old_keys("HANDRAIL_OLD_AUDIT_KEYS") == [
        "several plain words",
        "second",
        "third",
    ]
    for name in ("HANDRAIL_AUDIT_KEY", "HANDRAIL_ENCRYPTION_KEY"):
        with monkeypatch.context() as patch:
            patch.setenv(name, "one,two")
            with pytest.raises(deployment.CannotRun, match=f"{name} cannot hold a comma"):
                deployment.prepare()
