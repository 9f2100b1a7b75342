import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection
from django.test import Client

from handoffs.account_actions import first_run_link
from handoffs.account_actions.links import password_link, use_link
from handoffs.account_actions.people import deactivate_person, reactivate_person
from handoffs.accounts.models import Link, User
from handoffs.audit.restoring import mark_restored
from handoffs.delivery.models import Message
from handoffs.domain.errors import Conflict
from tests.admin.helpers import (
    NEW_PASSWORD,
    log_in,
    new_password,
    shown,
    signed_in_as,
    the_record,
    with_password,
)
from tests.cast import ago, make_user
from tests.delivery.support import tick
from tests.harness import browser_of


def secret_of(link):
    return link.split("/")[-2]


def test_the_first_run_link_makes_one_administrator_who_is_a_manager(db, client):
    replaced, link = first_run_link(), first_run_link()
    assert client.get(replaced).status_code == 410
    response = client.post(link, new_password(email="Head@Example.org"))
    assert response.url == "/admin/"
    user = User.objects.get()
    assert (user.email, user.is_admin, user.is_manager) == ("head@example.org", True, True)
    assert first_run_link() is None
    assert Client().post(link, new_password(email="second@example.org")).status_code == 410


def test_the_first_run_link_dies_when_a_command_adds_an_administrator(db, client):
    link = first_run_link()
    make_user("head@example.org", is_admin=True)
    assert client.post(link, new_password(email="second@example.org")).status_code == 410


def test_of_people_racing_for_the_first_run_link_one_wins(transactional_db):
    secret = secret_of(first_run_link())

    def race(number):
        try:
            return use_link(secret, email=f"head{number}@example.org", password=NEW_PASSWORD)
        except Conflict:
            return None
        finally:
            connection.close()

    with ThreadPoolExecutor(6) as pool:
        winners = list(filter(None, pool.map(race, range(6))))
    assert winners == list(User.objects.all())
    assert len(winners) == 1


def test_only_a_good_password_uses_a_link_up(clerk, client):
    link = password_link(clerk.email, actor="test")
    assert client.get(link).status_code == client.head(link).status_code == 200
    for form, cause in [
        (new_password("too short"), "at least 12 characters"),
        (new_password("qwertyqwerty"), "too common"),
        (new_password(clerk.email), "too similar"),
        (new_password(again="something else"), "differ"),
    ]:
        response = client.post(link, form)
        assert response.status_code == 422
        assert cause in response.text
    assert signed_in_as(client) is None

    client.post(link, new_password(email="other@example.org", name="Refunds clerk"))
    assert signed_in_as(client) == clerk.email
    assert User.objects.get().name == "Refunds clerk"
    assert client.get(link).status_code == 410
    assert secret_of(link) not in the_record()
    assert NEW_PASSWORD not in the_record()


@pytest.mark.parametrize("end", ["time", "newer link", "deactivation", "restore"])
def test_a_link_is_ended_by(clerk, client, end):
    with ago(days=8 if end == "time" else 6):
        link = password_link(clerk.email, actor="test")
    if end == "newer link":
        password_link(clerk.email, actor="test")
    elif end == "deactivation":
        deactivate_person(clerk.email, actor="test")
        reactivate_person(clerk.email, actor="test")
    elif end == "restore":
        mark_restored(actor="test")
    assert client.post(link, new_password()).status_code == 410


def test_an_invitation_is_shown_and_mailed(office, refunds, smtp):
    form = {"email": "New@Example.org", "teams": ["finance"]}
    link = shown(office.post("/admin/people/new/", form), "link")
    assert secret_of(link) not in repr([*Link.objects.values(), *Message.objects.values()])
    tick()
    [mail] = smtp.mails
    assert (mail.recipients, mail["subject"]) == (
        ["new@example.org"],
        "You are invited to Handrail",
    )
    assert f"7 days:\n\n{link}\n" in mail.text


def test_a_reset_mail_sets_a_password_and_ends_other_sessions(clerk, client, settings, smtp):
    elsewhere = browser_of(with_password(clerk))
    client.post("/accounts/password/reset/", {"email": "CLERK@example.org"}, HTTP_HOST="localhost")
    tick()
    [mail] = smtp.to(clerk)
    link = re.search(r"http\S+/link/\S+", mail.text)[0]
    assert link.startswith(settings.BASE_URL)
    assert signed_in_as(elsewhere) == clerk.email

    client.post(link, new_password())
    assert signed_in_as(elsewhere) is None
    assert log_in(Client(), clerk.email).status_code == 200
    assert log_in(Client(), clerk.email, NEW_PASSWORD).status_code == 302


def test_a_reset_does_not_say_who_has_an_account_and_is_rate_limited(clerk, client, settings):
    settings.MAIL_CONFIGURED = True
    invitation = password_link(clerk.email, actor="test")

    def answers(email):
        asked = (client.post("/accounts/password/reset/", {"email": email}) for _ in range(4))
        return [(answer.status_code, answer.text.replace(email, "")) for answer in asked]

    known = answers(clerk.email)
    assert known == answers("nobody@example.org")
    assert [status for status, _ in known] == [200, 200, 200, 429]
    assert [mail.to for mail in Message.objects.all()] == [clerk.email] * 3
    assert client.get(invitation).status_code == 200


def test_with_no_mail_server_the_reset_page_says_what_to_do(clerk, client):
    response = client.post("/accounts/password/reset/", {"email": clerk.email})
    assert "no mail server" in response.text
    assert "handrail user link" in response.text
    assert not Link.objects.exists()
