"""Claims shaped as each provider's are, and how long a token outlives what vouched for it."""

from datetime import timedelta

import pytest
from django.test import Client

from handoffs import clock
from handoffs.account_actions.links import password_link, use_link
from handoffs.account_actions.people import change_password
from handoffs.account_actions.sso import add_group_rule, unlink
from handoffs.account_actions.tokens import add_token
from handoffs.accounts.keys import active_people, authenticate
from handoffs.accounts.models import User
from tests.admin.helpers import signed_in_as
from tests.cast import caller

EMAIL = "clerk@example.org"
GUID = "0f6a8a5e-7c0b-4f5e-9a57-2d1c6f0b3e11"
ENTRA = {"email_verified": None, "xms_edov": True, "tid": GUID, "preferred_username": EMAIL}
PASSWORD = "a long and unusual phrase"


@pytest.fixture
def sso(provider, settings, refunds):
    settings.OIDC = provider.settings()
    return provider


def teams():
    return active_people([EMAIL])[EMAIL].teams


@pytest.mark.parametrize(
    ("env", "group", "claims"),
    [
        ({}, GUID, ENTRA | {"groups": [GUID]}),
        ({}, GUID, ENTRA | {"xms_edov": "1", "groups": [GUID]}),
        ({"HANDRAIL_OIDC_GROUPS_CLAIM": "roles"}, "Finance", ENTRA | {"roles": ["Finance"]}),
        ({"HANDRAIL_OIDC_SCOPES": "groups"}, "Finance", {"groups": ["Everyone", "Finance"]}),
        ({"HANDRAIL_OIDC_GROUPS_CLAIM": "hd"}, "example.org", {"hd": "example.org"}),
        ({}, "/office/finance", {"groups": ["/office/finance"]}),
        (
            {"HANDRAIL_OIDC_GROUPS_CLAIM": "realm_access.roles"},
            "finance",
            {"realm_access": {"roles": ["offline_access", "finance"]}},
        ),
    ],
    ids=["Entra", "Entra, as text", "Entra roles", "Okta", "Google", "Keycloak", "Keycloak roles"],
)
def test_each_recipe_gives_the_team(sso, settings, client, env, group, claims):
    settings.OIDC = sso.settings(**env)
    add_group_rule(group, "finance", actor="test")
    sso.sign_in(client, "clerk", **claims)
    assert (signed_in_as(client), teams()) == (EMAIL, {"finance"})


@pytest.mark.parametrize(
    "claims",
    [{"xms_edov": None}, {"xms_edov": False}, {"xms_edov": "0"}, {"email_verified": False}],
)
def test_entra_must_vouch_for_the_emails_domain(sso, clerk, client, claims):
    assert "has not verified" in sso.sign_in(client, "clerk", **ENTRA | claims).text
    assert signed_in_as(client) is None


@pytest.mark.parametrize("note", [{"_claim_names": {"groups": "src1"}}, {"hasgroups": True}])
def test_too_many_groups_to_list_costs_nobody_their_teams(sso, clerk, client, note):
    sso.sign_in(client, "clerk", **ENTRA, **note)
    assert signed_in_as(client) == EMAIL  # no rule reads the groups yet

    add_group_rule(GUID, "finance", actor="test")
    again = Client()
    assert "too many groups" in sso.sign_in(again, "clerk", **ENTRA, **note).text
    assert (signed_in_as(again), teams()) == (None, {"finance"})


def test_a_token_rests_a_week_after_the_provider_last_named_its_holders_group(sso):
    add_group_rule("Finance", "finance", actor="test")
    sso.sign_in(Client(), "clerk", groups=["Finance"])
    token, user = add_token(EMAIL, actor="test"), User.objects.get()
    assert authenticate(token)
    assert user.groups_trusted_until - clock.now() <= timedelta(days=7)

    User.objects.update(groups_trusted_until=user.groups_trusted_until - timedelta(days=8))
    assert authenticate(token) is None
    sso.sign_in(Client(), "clerk", groups=["Finance"])
    assert authenticate(token)

    unlink(EMAIL, actor="test")
    assert authenticate(token) is None


def test_a_new_password_revokes_tokens_and_a_first_one_does_not(clerk):
    def use_a_link():
        use_link(password_link(EMAIL, actor="test").split("/")[-2], password=PASSWORD)

    token = add_token(EMAIL, actor="test")
    use_a_link()
    assert authenticate(token)
    use_a_link()
    assert authenticate(token) is None

    token = add_token(EMAIL, actor="test")
    change_password(EMAIL, PASSWORD + " too", actor=caller(clerk))
    assert authenticate(token) is None
