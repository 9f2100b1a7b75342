import re
from datetime import timedelta

import pytest
from allauth import urls as allauth_urls
from django.contrib.sessions.models import Session
from django.core.cache import cache
from django.test import Client
from django.urls import URLResolver

from handoffs import clock
from handoffs.accounts.keys import authenticate
from handoffs.accounts.models import User
from handoffs.accounts.tasks import forget_expired
from tests.admin.helpers import (
    NEW_PASSWORD,
    PASSWORD,
    events,
    log_in,
    new_password,
    shown,
    signed_in_as,
    the_record,
    with_password,
)
from tests.cast import ago
from tests.harness import browser_of

OFFERED = {
    "login/",
    "logout/",
    "password/reset/",
    "reauthenticate/",
    "2fa/authenticate/",
    "2fa/reauthenticate/",
    "2fa/totp/activate/",
    "2fa/totp/deactivate/",
    "2fa/recovery-codes/",
    "2fa/recovery-codes/generate/",
}


def routes(patterns, prefix=""):
    for pattern in patterns:
        route = prefix + re.sub(r"\(\?P<.*?\)|<.*?>", "sso", str(pattern.pattern)).strip("^$")
        if isinstance(pattern, URLResolver):
            yield from routes(pattern.url_patterns, route)
        else:
            yield route


def test_sign_up_and_the_rest_of_allauth_have_no_address(clerk, client):
    unused = set(routes(allauth_urls.urlpatterns)) - OFFERED
    assert {"signup/", "email/", "3rdparty/signup/", "password/set/"} <= unused
    form = {"email": "stranger@example.org", "password1": PASSWORD}
    for visitor in (client, browser_of(clerk)):
        for route in unused:
            answers = visitor.get(f"/accounts/{route}"), visitor.post(f"/accounts/{route}", form)
            assert {answer.status_code for answer in answers} <= {404, 405}, route
    assert User.objects.count() == 1


def test_signing_in_and_out_is_on_the_record(clerk, client):
    with_password(clerk)
    log_in(client, " Clerk@Example.ORG ")
    assert client.get("/accounts/logout/").status_code == 200
    assert signed_in_as(client) == clerk.email
    client.post("/accounts/logout/")
    assert signed_in_as(client) is None
    (came,), (went,) = events("user.signed_in"), events("user.signed_out")
    assert (came.actor, came.data, went.actor) == (
        clerk.email,
        {"methods": ["password"]},
        clerk.email,
    )


def test_a_failure_is_on_the_record_without_what_was_typed(clerk, client):
    with_password(clerk)
    answers = [log_in(client, email, "a wrong guess") for email in (clerk.email, "my@secret.pw")]
    assert all("The email or the password is not right." in answer.text for answer in answers)
    assert [event.subject for event in events("user.sign_in_failed")] == [f"user:{clerk}", "site"]
    assert "wrong guess" not in the_record()
    assert "secret.pw" not in the_record()


def test_five_failures_lock_an_account_from_every_address(clerk, teammate, client):
    with_password(clerk), with_password(teammate)
    for number in range(5):
        log_in(client, clerk.email, "wrong", REMOTE_ADDR=f"127.0.0.{number + 2}")
    for _ in range(3):
        assert "Too many failed attempts" in log_in(client, clerk.email.upper()).text
    causes = [event.data["cause"] for event in events("user.sign_in_failed")]
    assert causes == ["wrong_password"] * 5 + ["too_many_attempts"]
    assert log_in(client, teammate.email).status_code == 302


def test_a_forwarded_header_does_not_get_round_the_limit_on_an_address(db, client):
    for number in range(21):
        headers = {"X-Forwarded-For": f"127.0.1.{number}"}
        answer = log_in(client, f"guess{number}@example.org", headers=headers)
        assert ("Too many failed attempts" in answer.text) == (number == 20)


def test_a_flood_of_counters_pushes_out_no_lockout_and_a_chore_clears_them(db):
    cache.set("lockout", 1, 3600)
    cache.set_many({f"flood-{number}": 1 for number in range(320)}, 60)
    with ago(minutes=-2):
        forget_expired()
    assert cache.get_many(["lockout", "flood-7", "flood-319"]) == {"lockout": 1}


def test_processes_share_sessions_and_lockouts_with_redis_down(make_stack, clerk):
    with_password(clerk)
    stack = make_stack(["web", "web2"])
    stack.kill("redis")

    def attempt(process, password):
        http = stack.client(base_url=stack.url_of(process))
        token = http.get("/accounts/login/").cookies["csrftoken"]
        form = {"login": clerk.email, "password": password, "csrfmiddlewaretoken": token}
        return http, http.post("/accounts/login/", data=form)

    http, _ = attempt("web", PASSWORD)
    assert http.get(stack.url_of("web2") + "/me/").status_code == 200
    for process in ("web", "web2", "web", "web2", "web"):
        attempt(process, "a wrong guess")
    assert "Too many failed attempts" in attempt("web2", PASSWORD)[1].text
    assert PASSWORD not in stack.output()


@pytest.mark.parametrize(
    ("target", "lands"),
    [
        ("/me/", "/me/"),
        ("http://localhost:9/", "/"),
        ("//127.0.0.1:9/", "/"),
        ("javascript:1", "/"),
    ],
)
def test_sign_in_returns_only_to_this_site(clerk, client, target, lands):
    form = {"login": with_password(clerk).email, "password": PASSWORD, "next": target}
    assert client.post("/accounts/login/", form).url == lands


def test_a_session_ends_twelve_hours_after_sign_in_whatever_happens(clerk, client):
    log_in(client, with_password(clerk).email)
    ends = Session.objects.get().expire_date
    assert abs(ends - clock.now() - timedelta(hours=12)) < timedelta(minutes=5)
    client.get("/accounts/2fa/totp/activate/")  # which writes to the session
    assert Session.objects.get().expire_date == ends


def test_changing_a_password_needs_the_old_one_and_ends_other_sessions(clerk):
    here, elsewhere = browser_of(with_password(clerk)), browser_of(clerk)
    assert here.post("/me/password/", new_password(current="a guess")).status_code == 422
    assert here.post("/me/password/", new_password(current=PASSWORD)).status_code == 302
    assert (signed_in_as(here), signed_in_as(elsewhere)) == (clerk.email, None)
    assert log_in(Client(), clerk.email, NEW_PASSWORD).status_code == 302
    assert len(events("user.password_changed")) == 1


def test_a_person_can_sign_out_everywhere_else(clerk):
    here, elsewhere = browser_of(clerk), browser_of(clerk)
    here.post("/me/sign-out-elsewhere/")
    assert (signed_in_as(here), signed_in_as(elsewhere)) == (clerk.email, None)


def test_a_profile_changes_the_name_and_zone_and_nothing_else(clerk):
    client = browser_of(clerk)
    assert client.post("/me/", {"time_zone": "Mars/Olympus"}).status_code == 422
    assert client.post("/me/", {"name": "evil\u202e"}).status_code == 422
    form = {
        "name": " Night  clerk ",
        "time_zone": "Asia/Tokyo",
        "email": "a@b.org",
        "is_admin": "on",
    }
    client.post("/me/", form)
    stored = User.objects.values_list("name", "time_zone", "email", "is_admin").get()
    assert stored == ("Night clerk", "Asia/Tokyo", clerk.email, False)


def test_a_personal_token_is_shown_once_expires_and_is_its_owners_to_revoke(clerk, teammate):
    client = browser_of(clerk)
    token = shown(client.post("/me/tokens/", {"label": "Report", "days": 7}), "token")
    assert authenticate(token).email == clerk.email
    assert token not in client.get("/me/tokens/").text + the_record()

    revoke = f"/me/tokens/{clerk.tokens.get().id}/revoke/"
    assert browser_of(teammate).post(revoke).status_code == 404
    assert client.get(revoke).status_code == 405
    assert authenticate(token)
    client.post(revoke)
    assert authenticate(token) is None

    with ago(days=8):
        old = shown(client.post("/me/tokens/", {"label": "Old", "days": 7}), "token")
    assert authenticate(old) is None
