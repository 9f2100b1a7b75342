"""What holds for every page."""

from datetime import UTC, datetime
from urllib.parse import parse_qs, urlsplit

import pytest
from django.test import Client
from django.views.defaults import server_error

from handoffs import clock
from handoffs.account_actions.teams import rename_team
from handoffs.queries.documents import page_path
from handoffs.wording import times
from tests.cast import opened
from tests.desk.forms import words
from tests.harness import browser_of


def test_an_unknown_address_gets_a_page_with_the_navigation(clerk):
    response = browser_of(clerk).get("/nowhere/")
    assert response.status_code == 404
    assert "Page not found" in response.text
    assert "Sign out" in response.text


def test_pages_allow_no_inline_script_and_are_not_cached(clerk):
    response = browser_of(clerk).get("/")
    assert response["Content-Security-Policy"].startswith("default-src 'self';")
    assert "unsafe" not in response["Content-Security-Policy"]
    assert "no-store" in response["Cache-Control"]


def test_after_signing_in_again_a_person_returns_to_the_page(client, db):
    page = "http://testserver/handoffs/x/?kind=a"
    polled = client.get("/handoffs/live/", headers={"HX-Request": "true", "HX-Current-URL": page})
    posted = client.post("/handoffs/next/", headers={"Referer": page})
    assert not polled.content
    for target in (polled["HX-Redirect"], posted.url):
        assert parse_qs(urlsplit(target).query) == {"next": ["/handoffs/x/?kind=a"]}


def test_under_htmx_a_refusal_is_one_plain_sentence(clerk):
    response = browser_of(clerk).get("/?view=x", headers={"HX-Request": "true"})
    assert response["Content-Type"].startswith("text/plain")
    assert response.text.startswith("view: Use one of")


def test_a_nul_in_a_form_is_refused_by_name(clerk, agent):
    response = browser_of(clerk).post(page_path(opened(agent)) + "comment/", {"text": "a\0"})
    assert response.status_code == 422
    assert "text: Holds a NUL" in words(response)


@pytest.mark.parametrize(
    ("own", "browser", "shown"),
    [("Asia/Tokyo", "Europe/Paris", "21:00"), ("", "Europe/Paris", "13:00"), ("", "../x", "12:00")],
)
def test_times_are_in_the_readers_zone(clerk, agent, own, browser, shown):
    clerk.time_zone = own
    clerk.save()
    client = browser_of(clerk)
    client.cookies["time_zone"] = browser
    with clock.pretend(datetime(2027, 2, 1, 12, tzinfo=UTC)):
        assert f"Opened today {shown}" in words(client.get(page_path(opened(agent))))


def test_managers_are_told_when_the_sweep_has_stalled(clerk, manager):
    assert "The timers have stalled" in browser_of(manager).get("/").text
    assert "The timers have stalled" not in browser_of(clerk).get("/").text


def test_durations_read_as_people_say_them():
    lengths = [0, 59.9, 60, 3600, 7500, 48 * 3600, 76 * 3600]
    said = ["0 s", "59 s", "1 min", "1 h", "2 h 5 min", "2 d", "3 d 4 h"]
    assert list(map(times.duration, lengths)) == said
    assert times.duration(76 * 3600, days=False) == "76 h"


def test_the_error_pages_render_with_nobody_signed_in(db, rf):
    strict = Client(enforce_csrf_checks=True)
    assert "That form has expired" in strict.post("/accounts/login/").text
    assert "could not be read" in strict.get("/", headers={"Host": "other.example"}).text
    assert "Something went wrong" in server_error(rf.get("/")).text


@pytest.mark.parametrize("path", ["/", "/dashboard/", "/dashboard/handoffs/"])
def test_a_renamed_team_goes_by_its_new_name_everywhere(agent, clerk, path):
    opened(agent)
    rename_team("finance", "Accounts payable", actor="test")
    shown = words(browser_of(clerk).get(path)).replace("Finance leads", "")
    assert ("Accounts payable" in shown, "Finance" in shown) == (True, False)
