"""Whom a handoff is given to, and whom an address in its payload bars."""

import pytest

from handoffs import clock
from handoffs.models import Notice
from handoffs.pages.desk import queue
from tests.cast import apply
from tests.gate.helpers import ok, problem, vote
from tests.harness import browser_of
from tests.waiting.permits import HOUR, PERMIT, PERMITS, at, do

DUTIES = """handoff_id: tower
        assign_to: site.handler
        not_by: {fields: [site.owner]}"""


@pytest.fixture
def office(office):
    """The only engineer is also a clerk, and one of two chiefs."""
    apply(PERMITS.replace("handoff_id: tower", DUTIES))
    office.users["engineer"].teams.clear()
    office.busy = office.person("busy", "clerks", "engineers", "chiefs")
    return office


def tower(office, handler="", owner="owner@example.org"):
    return office.open("tower", {"site": {"handler": handler, "owner": owner}, "fee": 900})


def test_nothing_is_assigned_to_someone_whom_a_later_stage_needs(office):
    id = tower(office, "busy@example.org")
    assert office.read(id)["claimed_by"] is None
    refused = do(office.manager, id, "reassign", reason="Theirs", person="busy@example.org")
    assert problem(refused) == (422, "invalid")
    assert ok(vote(office.clerk, id))["claimed_by"] == "busy@example.org"


def test_cover_whom_a_later_stage_needs_leaves_it_with_the_team(office):
    id = tower(office, "clerk@example.org")
    away = {"until": (clock.now() + HOUR).isoformat(), "cover": "busy@example.org"}
    ok(office.clerk.post("/me/away", away))
    assert office.read(id)["claimed_by"] is None


def test_they_are_told_which_team_needs_them(office):
    id = tower(office)
    assert "the team Engineers" in vote(office.busy, id).json()["detail"]
    page = browser_of(office.users["busy"]).get(f"/handoffs/{id}/").text
    assert "needs you for Engineers" in page
    assert ['value="approve"' in page, "/claim/" in page, 'value="reject"' in page] == [0, 0, 1]


def test_they_cannot_claim_it_until_the_stage_that_needs_them(office):
    id = tower(office)
    assert problem(do(office.busy, id, "claim")) == (409, "needed_later")
    ok(vote(office.clerk, id))
    assert ok(do(office.busy, id, "claim"))["claimed_by"] == "busy@example.org"


def test_take_next_passes_over_what_they_must_leave_to_others(office, monkeypatch):
    monkeypatch.setattr(queue, "_CANDIDATES", 2)
    towers, browser = [tower(office) for _ in range(3)], browser_of(office.users["busy"])
    assert browser.post("/handoffs/next/").url == "/"
    permit = office.open()
    assert browser.post("/handoffs/next/").url == f"/handoffs/{permit}/"
    assert [office.read(id)["claimed_by"] for id in towers] == [None] * 3


def test_they_may_still_approve_with_a_change_that_removes_the_later_stage(office):
    office.users["chief"].teams.clear()
    office.person("surveyor", "engineers")
    id = tower(office)
    page = browser_of(office.users["busy"]).get(f"/handoffs/{id}/").text
    assert "Approve, with your changes" in page
    assert problem(vote(office.busy, id)) == (409, "needed_later")
    assert ok(vote(office.busy, id, edits={"fee": 400}))["stage"] == "engineer"


@pytest.mark.parametrize(
    "written",
    [
        "ann@example.org/{}",
        "{}|ann@example.org",
        "mailto:{}?subject=Hi",
        "email={}",
        "**{}**",
        "邮箱{}。",
    ],
)
def test_an_address_bars_its_owner_whatever_stands_beside_it(office, written):
    id = tower(office, owner=written.format("clerk@example.org"))
    assert problem(vote(office.clerk, id)) == (403, "not_eligible")
    ok(vote(office.second, id))


def test_a_question_from_someone_needed_later_leaves_it_free_for_others(office):
    id = office.open(
        "tower", {"site": {"owner": "o@example.org"}, "fee": 9}, answers_questions=True
    )
    page = browser_of(office.users["busy"]).get(f"/handoffs/{id}/").text
    assert do(office.busy, id, "questions", text="Which wall?").status_code == 201
    assert office.read(id)["claimed_by"] is None
    assert ok(vote(office.clerk, id))["stage"] == "engineer"
    assert ["Send the question" in page, "stays yours" in page] == [True, False]


def test_someone_who_has_voted_cannot_keep_it_from_the_next_voter(office):
    id = office.open("pair", PERMIT, answers_questions=True)
    ok(vote(office.clerk, id))
    page = browser_of(office.users["clerk"]).get(f"/handoffs/{id}/").text
    assert problem(do(office.clerk, id, "claim")) == (409, "already_voted")
    ok(do(office.clerk, id, "questions", text="Which wall?"), 201)
    assert office.confirm(office.second, id)["final_at"]
    assert ["Send the question" in page, "stays yours" in page, "/claim/" in page] == [1, 0, 0]


@pytest.mark.parametrize(("hour", "status"), [("12", 409), ("23", 200)])
def test_a_night_team_that_takes_the_next_stage_frees_whoever_it_needed(office, hour, status):
    slas = """calendars:
  office: {time_zone: UTC, hours: {mon-fri: ["09:00-17:00"]}}
slas:
  survey: {team: engineers, within: 6 h, calendar: office, outside_hours: night}
  night: {team: duty, within: 30 min}"""
    apply(PERMITS.replace("slas:", slas).replace("Engineers - 6 h", "survey"))
    owl = office.person("owl", "duty")
    with clock.pretend(at(f"2027-01-11T{hour}:00Z")):
        id = office.open("tower")
        ok(vote(office.busy, id), status)
        assert vote(owl, id).is_success == (status == 200)


def test_it_goes_back_to_the_team_when_its_holder_becomes_barred(office):
    apply(PERMITS.replace("handoff_id: tower", DUTIES.replace("]}", "], deciders_of: [memo]}")))
    site = {"handler": "clerk@example.org", "owner": "owner@example.org"}
    id = office.open("tower", {"site": site, "fee": 900}, run_id="case-1")
    assert office.read(id)["claimed_by"] == "clerk@example.org"
    office.accepted("memo", run_id="case-1")
    assert office.read(id)["claimed_by"] is None
    assert Notice.objects.filter(handoff=id, topic=Notice.Topic.ARRIVAL).exists()
    assert browser_of(office.users["second"]).post("/handoffs/next/").url == f"/handoffs/{id}/"
