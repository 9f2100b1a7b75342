"""A copy of the database gives no secret away, and a wrong key says so and loses nothing."""

import re
import zipfile

import pytest
import standardwebhooks
from django.contrib.sessions.models import Session
from django.test import Client

from handoffs.accounts.actions.endpoints import add_endpoint, rotate_secret
from handoffs.accounts.actions.links import password_link
from handoffs.accounts.actions.people import remove_second_factor
from handoffs.delivery.models import Attempt
from handoffs.delivery.notices import choices
from roles_app.site.operations import secrets
from tests.admin.helpers import give_second_factor, log_in, signed_in_as, totp, with_password
from tests.cast import caller
from tests.delivery.support import queue, tick
from tests.harness import browser_of, handrail

CODE = "/accounts/2fa/authenticate/"


@pytest.fixture
def kept(receive, smtp, agent, clerk, admin):
    """One of each kind of secret, with something waiting to be sent under each."""
    kept = receive()
    kept.endpoint, kept.secret = add_endpoint(agent.id, kept.url, actor="test")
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
    rotate_secret(kept.endpoint.id, actor="test")
    choices.remove_channel(kept.channel.id, team="finance", actor=caller(admin))
    remove_second_factor(clerk.email, actor="test")
    assert secrets.unreadable() is None
