"""Every form happens once, however often a browser sends it."""

import base64
import pickle
import re
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy

import httpx2
import pytest
from django.conf import settings
from django.db import connection
from django.test import Client
from playwright.sync_api import expect

from handoffs import db
from handoffs.account_actions.links import password_link
from handoffs.accounts.models import Key, User
from handoffs.pages import once
from handoffs.queries.documents import page_path
from tests.access import rights
from tests.access.walking import _contents, _undone
from tests.admin.helpers import (
    PASSWORD,
    events,
    give_second_factor,
    new_password,
    signed_in_as,
    totp,
    with_password,
)
from tests.cast import make_user, opened
from tests.desk.forms import form_of, fresh
from tests.harness import browser_of, eventually
from tests.harness.locks import locked

TOKEN = re.compile(r'name="csrfmiddlewaretoken" value="(\w+)"')
NEW_TOKEN = {"label": "Script", "days": 7}


def filled(client, page, fields):
    return {"csrfmiddlewaretoken": TOKEN.search(client.get(page).text)[1], **fields}


def sent_twice(client, path, fields):
    """The first answer never reaches the browser, so its cookies are lost."""
    form, cookies = filled(client, path, fields), deepcopy(client.cookies)
    client.post(path, form)
    client.cookies = cookies
    return client.post(path, form, follow=True)


def test_every_form_on_the_site_gives_its_first_result_again(world):
    walked = 0
    for address in rights.pages(world):
        names = sorted((address.post - address.idle) & rights.PEOPLE)
        if not names:
            continue
        with _undone():
            client = browser_of(getattr(world, names[0]))
            form, before = filled(client, "/me/", address.body), _contents()
            cookies = deepcopy(client.cookies)
            first = client.post(address.path, form)
            after = _contents()
            assert first.status_code < 400, address.path
            assert after != before, address.path
            for held in (deepcopy(client.cookies), cookies):
                client.cookies = held
                again = client.post(address.path, form)
                assert _contents() == after, address.path
                assert (again.status_code, again.content) == (first.status_code, first.content)
                assert again.get("Location") == first.get("Location"), address.path
                assert {n: c.value for n, c in again.cookies.items()} == {
                    n: c.value for n, c in first.cookies.items()
                }
        walked += 1
    assert walked > 35


def test_the_same_values_from_a_new_page_are_a_new_form(clerk):
    client = browser_of(clerk)
    for _ in range(2):
        client.post("/me/tokens/", filled(client, "/me/tokens/", NEW_TOKEN))
    assert Key.objects.filter(user=clerk).count() == 2


def test_a_refused_form_can_be_sent_again(agent, clerk, teammate):
    client, handoff = browser_of(clerk), opened(agent)
    form = form_of(client.get(page_path(handoff))) | {"outcome": "approve"}
    browser_of(teammate).post(page_path(handoff) + "claim/")
    assert client.post(page_path(handoff), form).status_code == 409
    browser_of(teammate).post(page_path(handoff) + "release/")
    client.post(page_path(handoff), form)
    assert fresh(handoff).status == "accepted"


def test_a_secret_is_stored_sealed_and_shown_to_its_own_session_alone(clerk, teammate):
    client = browser_of(clerk)
    form = filled(client, "/me/tokens/", NEW_TOKEN)
    page = client.post("/me/tokens/", form)
    secret = re.search(r'<code id="[^"]+">([^<]+)', page.text)[1]
    address = "/me/tokens/" + re.search(r'data-address="([^"]+)"', page.text)[1]
    assert secret in client.get(address).text
    table = settings.CACHES["default"]["LOCATION"]
    rows = db.query(f"SELECT cache_key, value FROM {table}")
    stored = repr([(name, pickle.loads(base64.b64decode(value))) for name, value in rows])
    assert "gAAAA" in stored
    assert secret not in stored
    assert address.partition("=")[2] not in stored
    for other in (browser_of(clerk), browser_of(teammate), Client()):
        assert secret not in other.get(address).text + other.post("/me/tokens/", form).text
    User.objects.filter(id=clerk.id).update(is_active=False)
    assert secret not in client.get(address).text
    assert Key.objects.count() == 1


def test_a_form_is_not_repeated_after_its_result_is_gone(clerk, monkeypatch):
    monkeypatch.setattr(once, "RESULT_SECONDS", 0)
    monkeypatch.setattr(once, "RUNNING_SECONDS", 0)
    page = sent_twice(browser_of(clerk), "/me/tokens/", NEW_TOKEN)
    assert "already sent, so it was not sent again" in page.text
    assert Key.objects.count() == 1


def test_a_double_click_still_sets_a_password_and_signs_in(client, db):
    user = make_user("new@example.org")
    path = "/accounts/link/" + password_link(user.email, actor="test").split("/")[-2] + "/"
    sent_twice(client, path, new_password())
    assert signed_in_as(client) == user.email


def test_a_double_click_still_signs_in_with_a_recovery_code(client, clerk):
    give_second_factor(with_password(clerk))
    sent_twice(client, "/accounts/login/", {"login": clerk.email, "password": PASSWORD})
    sent_twice(client, "/accounts/2fa/authenticate/", {"code": clerk.codes[0]})
    assert signed_in_as(client) == clerk.email
    assert not events("user.sign_in_failed")


def test_a_double_click_still_shows_the_recovery_codes(client, clerk):
    sent_twice(
        client, "/accounts/login/", {"login": with_password(clerk).email, "password": PASSWORD}
    )
    path = "/accounts/2fa/totp/activate/"
    page = client.get(path)
    form = {
        "code": totp(page.context["form"].secret),
        "csrfmiddlewaretoken": TOKEN.search(page.text)[1],
    }
    cookies = deepcopy(client.cookies)
    client.post(path, form)
    client.cookies = cookies
    assert 'id="codes"' in client.post(path, form, follow=True).text


def someone_waits():
    with connection.cursor() as cursor:
        cursor.execute("SELECT count(*) FROM pg_locks WHERE NOT granted")
        return cursor.fetchone()[0]


def test_approving_twice_on_a_slow_database_says_that_it_was_recorded(web, agent, clerk):
    handoff, client = opened(agent), browser_of(clerk)
    form = form_of(client.get(page_path(handoff))) | {"outcome": "approve"}
    cookies = {name: cookie.value for name, cookie in client.cookies.items()}

    def approve(**options):
        with httpx2.Client(cookies=cookies, timeout=60, trust_env=False, **options) as http:
            return http.post(web.url + page_path(handoff), data=form)

    with ThreadPoolExecutor() as pool:
        with locked(handoff):
            first = pool.submit(approve, follow_redirects=True)
            eventually(someone_waits)
            second = pool.submit(approve, follow_redirects=True)
            assert approve().status_code == 307
        for answer in (first, second):
            assert "You chose “Approve refund”" in answer.result().text
    assert len(events("handoff.accepted")) == 1


@pytest.mark.parametrize("with_script", [True, False])
def test_a_reload_shows_the_same_key_and_makes_no_other(agent, admin, make_page, with_script):
    page, asked = make_page(admin, java_script_enabled=with_script), []
    page.on("dialog", lambda dialog: (asked.append(dialog.message), dialog.accept()))
    page.goto(f"/admin/agents/{agent.id}/")
    page.get_by_label("The old key stops").select_option("At once")
    page.get_by_role("button", name="Make a new key").click()
    key = page.locator(".secret code").inner_text()
    expect(page.get_by_label("The old key stops")).to_have_value("24")
    page.wait_for_load_state()
    page.reload()
    expect(page.locator(".secret code")).to_have_text(key)
    if with_script:
        assert asked[0].startswith("Stop the old key at once?")
        page.goto("/")
        page.go_back()
        expect(page.locator(".secret code")).to_have_text(key)
    assert Key.objects.filter(agent=agent).count() == 2
