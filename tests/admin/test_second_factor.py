import pytest
from django.test import Client

from handoffs.account_actions.links import password_link
from handoffs.account_actions.people import deactivate_person
from handoffs.accounts.queries import has_second_factor
from tests.admin.helpers import (
    PASSWORD,
    events,
    give_second_factor,
    log_in,
    new_password,
    shown,
    signed_in_as,
    the_record,
    totp,
    with_password,
)
from tests.harness import browser_of

CODE = "/accounts/2fa/authenticate/"
SET_UP = "/accounts/2fa/totp/activate/"
TURN_OFF = "/accounts/2fa/totp/deactivate/"


@pytest.fixture
def guarded(clerk):
    return give_second_factor(with_password(clerk))


def with_code(user, code):
    client = Client()
    assert log_in(client, user.email).url == CODE
    client.post(CODE, {"code": code})
    return signed_in_as(client)


def test_each_code_signs_in_once(guarded):
    for code in (totp(guarded.totp_key), guarded.codes[0]):
        assert [with_code(guarded, code), with_code(guarded, code)] == [guarded.email, None]
    assert [event.data["methods"][1] for event in events("user.signed_in")] == [
        "totp",
        "recovery_codes",
    ]
    assert {event.data["cause"] for event in events("user.sign_in_failed")} == {"wrong_code"}


def test_guessing_codes_is_locked_out_even_with_the_password(guarded):
    for _ in range(5):
        with_code(guarded, "1")
    assert with_code(guarded, totp(guarded.totp_key)) is None


@pytest.mark.parametrize("form", [{}, {"code": ""}, {"credential": "{}"}, {"code": "é٣" * 3}])
def test_a_form_with_no_usable_code_signs_nobody_in(guarded, client, form):
    log_in(client, guarded.email)
    assert client.post(CODE, form, follow=True).status_code == 200
    assert signed_in_as(client) is None


def test_a_password_link_does_not_get_round_the_second_factor(guarded, client):
    assert client.post(password_link(guarded.email, actor="test"), new_password()).url == CODE
    assert signed_in_as(client) is None
    client.post(CODE, {"code": totp(guarded.totp_key)})
    assert signed_in_as(client) == guarded.email


def test_someone_deactivated_between_password_and_code_stays_out(guarded, client):
    log_in(client, guarded.email)
    deactivate_person(guarded.email, actor="test")
    client.post(CODE, {"code": totp(guarded.totp_key)})
    assert not events("user.signed_in")


def test_an_old_session_must_confirm_before_it_sees_or_changes_the_factor(guarded):
    client = browser_of(guarded)
    for path in ("/accounts/2fa/recovery-codes/", "/accounts/2fa/recovery-codes/generate/"):
        assert client.get(path).url.startswith("/accounts/reauthenticate/")
    client.post(TURN_OFF)
    client.post("/accounts/reauthenticate/", {"password": "a guess", "next": TURN_OFF})
    assert has_second_factor(guarded)
    client.post("/accounts/reauthenticate/", {"password": PASSWORD, "next": TURN_OFF})
    assert not has_second_factor(guarded)
    assert len(events("user.second_factor_removed")) == 1


def test_an_administrator_can_remove_a_lost_second_factor(guarded, office, client):
    on_the_lost_phone = browser_of(guarded)
    office.post(f"/admin/people/{guarded.id}/", {"do": "remove-second-factor"})
    assert signed_in_as(on_the_lost_phone) is None
    log_in(client, guarded.email)
    assert signed_in_as(client) == guarded.email


def test_where_one_is_required_nothing_opens_until_it_is_set_up(transactional_db, clerk, settings):
    settings.REQUIRE_SECOND_FACTOR = True
    client = Client()
    log_in(client, with_password(clerk).email)
    assert client.post("/me/tokens/", {"label": "Way round", "days": 7}).url.startswith(SET_UP)
    assert not clerk.tokens.exists()

    key = shown(client.get(SET_UP), "totp-key")
    client.post(SET_UP, {"code": totp(key)})
    assert signed_in_as(client) == clerk.email
    assert len(events("user.second_factor_added")) == 1
    assert key not in the_record()
