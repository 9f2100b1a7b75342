import socket
from urllib.parse import parse_qs, urlsplit

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.test import Client

from handoffs.account_actions.people import deactivate_person
from handoffs.account_actions.sso import add_group_rule
from handoffs.account_actions.tokens import add_token
from handoffs.accounts.keys import active_people, authenticate
from handoffs.accounts.models import GroupRule, Identity, User
from handoffs.delivery.models import Message
from handoffs.domain.errors import Forbidden
from handoffs.pages.signin.claims import read_claims
from tests.admin.helpers import (
    events,
    give_second_factor,
    log_in,
    signed_in_as,
    the_record,
    totp,
    with_password,
)


@pytest.fixture
def sso(provider, settings, refunds):
    settings.OIDC = provider.settings()
    add_group_rule("Finance staff", "finance", actor="test")
    return provider


def teams_of(email):
    return active_people([email])[email].teams


def causes():
    return [event.data["cause"] for event in events("user.sign_in_failed")]


def test_an_invited_person_signs_in_and_returns_to_their_page(sso, outsider, client):
    response = sso.sign_in(client, "a1", email="Outsider@Example.org", name="Support clerk")
    assert response.redirect_chain[-1][0] == "/me/"
    assert signed_in_as(client) == outsider.email
    assert User.objects.get().name == "Support clerk"
    assert events("user.signed_in")[0].data == {"methods": ["sso"]}
    assert "the-client-secret" not in the_record()


@pytest.mark.parametrize("groups", [None, [], ["Everyone"], ["finance staff"], ["finance"], 7])
def test_the_provider_knowing_someone_is_not_enough(sso, client, groups):
    assert "has no account here" in sso.sign_in(client, "stranger", groups=groups).text
    assert not User.objects.exists()
    assert causes() == ["not_invited"]


@pytest.mark.parametrize("verified", [False, None, "false", "", 1, "yes"])
def test_an_unverified_email_neither_opens_an_account_nor_makes_one(sso, admin, client, verified):
    for email in (admin.email, "new@example.org"):
        claims = {"email": email, "email_verified": verified, "groups": ["Finance staff"]}
        assert "has not verified" in sso.sign_in(client, "b1", **claims).text
    assert signed_in_as(client) is None
    assert (User.objects.count(), Identity.objects.count()) == (1, 0)


def test_mapped_teams_follow_the_groups_and_the_others_stay(sso, outsider, admin):
    add_group_rule("Heads", "managers", actor="test")
    add_group_rule("Heads", None, actor="test")
    sso.sign_in(Client(), "outsider", groups=["Finance staff", "Heads"])
    assert teams_of(outsider.email) == {"support", "finance", "managers"}
    assert User.objects.get(id=outsider.id).is_admin

    sso.sign_in(Client(), "outsider")
    assert teams_of(outsider.email) == {"support"}
    assert not User.objects.get(id=outsider.id).is_admin
    assert [event.actor for event in events("user.rights_changed")] == ["single sign-on"] * 2


def test_groups_cannot_remove_the_last_administrator(sso, admin, client):
    add_group_rule("Heads", None, actor="test")
    sso.sign_in(client, "admin", groups=[])
    assert client.get("/admin/").status_code == 200


def test_someone_whom_a_group_let_in_is_shut_out_on_leaving_it(sso, client):
    sso.sign_in(client, "temp", groups="Finance staff")
    assert teams_of("temp@example.org") == {"finance"}
    token = add_token("temp@example.org", actor="test")

    later = Client()
    assert "no longer in a group" in sso.sign_in(later, "temp", groups=[]).text
    assert (signed_in_as(later), signed_in_as(client), authenticate(token)) == (None, None, None)
    assert teams_of("temp@example.org") == set()


def test_a_person_is_known_by_their_subject_and_not_by_a_reused_email(sso, clerk, office, client):
    sso.sign_in(Client(), "first", email=clerk.email)
    sso.sign_in(client, "first", email="renamed@example.org")
    assert signed_in_as(client) == clerk.email

    newcomer = Client()
    assert "linked to another account" in sso.sign_in(newcomer, "second", email=clerk.email).text
    office.post(f"/admin/people/{clerk.id}/", {"do": "unlink"})
    sso.sign_in(newcomer, "second", email=clerk.email)
    assert (signed_in_as(newcomer), signed_in_as(client)) == (clerk.email, None)


def test_a_deactivated_person_stays_out_whatever_their_groups(sso, clerk, client):
    deactivate_person(clerk.email, actor="test")
    assert "deactivated" in sso.sign_in(client, "clerk", groups=["Finance staff"]).text
    assert causes() == ["deactivated"]


def test_a_second_factor_set_up_here_is_still_asked_for(sso, clerk, client):
    give_second_factor(clerk)
    sso.sign_in(client, "clerk")
    assert signed_in_as(client) is None
    assert client.post("/accounts/2fa/authenticate/", {"code": totp(clerk.totp_key)}).url == "/me/"


def test_a_required_second_factor_is_left_to_the_provider(sso, clerk, client, settings):
    settings.REQUIRE_SECOND_FACTOR = True
    sso.sign_in(client, "clerk")
    assert signed_in_as(client) == clerk.email


def test_an_answer_works_once_and_only_in_the_browser_that_asked(sso, clerk, client):
    sso.knows("clerk")
    back, other = sso.authorize(client, {"sub": "clerk"}), Client()
    assert "has expired" in other.get(back, follow=True).text
    client.get(back)
    assert (signed_in_as(other), signed_in_as(client)) == (None, clerk.email)
    client.post("/accounts/logout/")
    client.get(back)
    assert signed_in_as(client) is None


def test_leaving_takes_a_post_and_uses_pkce_and_only_our_scopes(sso, client):
    assert client.get("/accounts/oidc/sso/login/").status_code == 405
    query = parse_qs(urlsplit(client.post("/accounts/oidc/sso/login/?scope=admin").url).query)
    assert query["code_challenge_method"] == ["S256"]
    assert set(query["scope"][0].split()) == {"openid", "email", "profile"}


def test_a_refusal_a_bad_code_and_a_dead_provider_each_get_a_sentence(sso, client, settings):
    assert "cancelled" in client.get(sso.authorize(client, {"action": "deny"}), follow=True).text
    back = sso.authorize(client, {"sub": "clerk"}).replace("code=", "code=x")
    assert "did not work" in client.get(back, follow=True).text
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        settings.OIDC["issuer"] = f"http://127.0.0.1:{closed.getsockname()[1]}"
        assert "did not work" in client.post("/accounts/oidc/sso/login/", follow=True).text
    assert causes() == ["denied_by_provider", "provider_error", "provider_error"]


def test_a_reset_gives_no_password_to_someone_who_came_by_the_provider(sso, client, settings):
    settings.MAIL_CONFIGURED = True
    sso.sign_in(Client(), "temp", groups=["Finance staff"])
    client.post("/accounts/password/reset/", {"email": "temp@example.org"})
    assert not Message.objects.exists()


def test_with_passwords_off_only_administrators_keep_theirs(sso, clerk, admin, client, settings):
    settings.OIDC = sso.settings(HANDRAIL_OIDC_ONLY="true")
    assert "Passwords are off" in log_in(client, with_password(clerk).email).text
    assert log_in(client, with_password(admin).email).status_code == 302


def test_an_administrator_sets_the_rules_and_never_sees_the_client_secret(sso, office):
    page = office.post("/admin/sign-in/", {"group": " Heads ", "team": "*"}, follow=True)
    assert "the-client-secret" not in page.text
    office.post(f"/admin/sign-in/rules/{GroupRule.objects.get(team='finance').id}/remove/")
    assert list(GroupRule.objects.values_list("group", "team")) == [("Heads", None)]
    assert events("site.group_rule_removed")[0].data == {
        "group": "Finance staff",
        "team": "finance",
    }


@pytest.mark.parametrize(
    ("id_token", "userinfo"),
    [
        ({"iss": "http://localhost:1"}, {}),
        ({"sub": None}, {}),
        ({}, {"sub": "someone else"}),
        ({"email_verified": None}, {"email": None}),
        ({}, {"email_verified": False}),
        ({"email": ["a@example.org"]}, {}),
    ],
)
def test_claims_that_do_not_hang_together_are_refused(provider, id_token, userinfo):
    oidc = provider.settings()
    sound = {"iss": provider.url, "sub": "a", "email": "a@example.org", "email_verified": True}
    assert read_claims(sound, sound, oidc=oidc).email == "a@example.org"
    said = [{k: v for k, v in (sound | o).items() if v is not None} for o in (id_token, userinfo)]
    with pytest.raises(Forbidden):
        read_claims(*said, oidc=oidc)


def test_groups_can_come_from_a_nested_claim(sso, client, settings):
    settings.OIDC = sso.settings(HANDRAIL_OIDC_GROUPS_CLAIM="realm_access.roles")
    sso.sign_in(client, "temp", realm_access={"roles": ["Finance staff"]})
    assert teams_of("temp@example.org") == {"finance"}


@pytest.mark.parametrize(
    ("name", "value"),
    [("HANDRAIL_OIDC_ISSUER", "http://id.invalid"), ("HANDRAIL_OIDC_CLIENT_ID", "")],
)
def test_a_plain_http_or_half_made_set_up_is_refused_at_start(provider, name, value):
    with pytest.raises(ImproperlyConfigured, match=name):
        provider.settings(**{name: value})
