"""Holds, extensions, and deadlines from the payload."""

from datetime import timedelta

import pytest

from handoffs import clock
from roles_app import spec
from tests.cast import ago
from tests.gate.helpers import later, ok, problem, vote
from tests.harness import browser_of
from tests.waiting.permits import HOUR, PERMIT, PERMITS, at, do, row


def hold(who, id, **fields):
    return do(who, id, "hold", reason="Waiting for the survey", **fields)


def end_hold(who, id):
    return who.request("DELETE", f"/handoffs/{id}/hold")


def deadlines(id):
    handoff = row(id)
    return [handoff.warn_at, handoff.due_at, *handoff.escalate_at, handoff.expires_at]


def test_a_hold_moves_every_deadline_by_its_length_and_is_reported_apart(office):
    id = office.open()
    start, before = row(id).opened_at, deadlines(id)
    with clock.pretend(start + HOUR):
        assert at(ok(hold(office.clerk, id))["held_until"]) == start + 4 * HOUR
        assert problem(hold(office.clerk, id)) == (409, "on_hold")
    with clock.pretend(start + 3 * HOUR):
        assert office.read(id)["breached_at"] is None
        assert ok(end_hold(office.second, id))["held_until"] is None
    assert deadlines(id) == [instant + 2 * HOUR for instant in before]
    with clock.pretend(start + 3.5 * HOUR):
        ok(vote(office.clerk, id))
        totals = office.totals()
    assert totals["met"] == 1
    assert (totals["time_to_decide"]["p50"], totals["time_held"]["p50"]) == (5400, 7200)


@pytest.mark.parametrize("wait", ["hold", "question", "ended hold"])
def test_clearing_a_queue_counts_only_the_time_that_was_waited(office, wait):
    id = office.open(answers_questions=True)
    start, before = row(id).opened_at, deadlines(id)
    with clock.pretend(start):
        if wait == "question":
            ok(do(office.clerk, id, "questions", text="Any news?"), 201)
        else:
            ok(hold(office.clerk, id))
    with clock.pretend(start + HOUR):
        if wait == "ended hold":
            ok(end_hold(office.clerk, id))
        body = {"workflow": office.read(id)["workflow"], "reason": "It is looping"}
        pause = ok(office.manager.post("/pauses", body), 201)
        assert ok(office.manager.post(f"/pauses/{pause['id']}/cancel-pending"))["cancelled"] == 1
    assert deadlines(id) == [instant + HOUR for instant in before]
    assert row(id).held_seconds == 3600


def test_nobody_can_hold_their_way_out_of_a_breach(office):
    id = office.open("memo", answers_questions=True)
    start = row(id).opened_at
    with clock.pretend(start):
        ok(hold(office.clerk, id, until=start + 2 * HOUR))
    with clock.pretend(start + 2.5 * HOUR):
        held = ok(hold(office.manager, id, until=start + 100 * HOUR))
        assert at(held["held_until"]) == start + 3.5 * HOUR
    with clock.pretend(start + 4 * HOUR):
        assert problem(hold(office.clerk, id)) == (409, "max_hold_used")
        ok(do(office.clerk, id, "questions", text="Any news?"), 201)
    with clock.pretend(start + 30 * HOUR):
        ended = office.read(id)
    assert (at(ended["breached_at"]), ended["status"]) == (start + 5 * HOUR, "expired")
    assert office.events(id).count("hold_ended") == 2


def test_a_hold_that_cannot_be_made_stores_nothing(office):
    id = office.open()
    assert problem(hold(office.clerk, office.open("quick"))) == (409, "no_max_hold")
    assert problem(hold(office.bot, id)) == (403, "people_only")
    for until in (clock.now() - HOUR, "2030-01-01T10:00:00", "soon"):
        assert hold(office.clerk, id, until=until).data["errors"][0]["field"] == "until"
    assert problem(do(office.clerk, id, "hold", reason="")) == (422, "invalid")
    assert (office.events(id), row(id).clock) == (["opened"], None)


def test_a_hold_after_the_breach_stops_only_what_is_still_to_come(office):
    with ago(hours=2.5):
        id = office.open()
    warn_at, due_at, escalate_at, expires_at = deadlines(id)
    with clock.pretend(now := clock.now()):
        assert at(ok(hold(office.clerk, id, until=now + HOUR))["breached_at"]) == due_at
    assert deadlines(id) == [warn_at, due_at, escalate_at + HOUR, expires_at + HOUR]


def test_a_hold_ends_with_its_stage(office):
    id = office.open("tower")
    ok(hold(office.clerk, id))
    moved = office.confirm(office.clerk, id)
    assert moved["held_until"] is None
    assert at(moved["due_at"]) == row(id).stage_began_at + 6 * HOUR


def test_a_manager_moves_the_deadline_and_a_breach_stays(office):
    with ago(hours=2.5):
        id = office.open()
    _, due_at, escalate_at, expires_at = deadlines(id)
    assert problem(do(office.clerk, id, "extend", by="1 h", reason="Ill")) == (403, "managers_only")
    for by in ("soon", "0 s", -5, "-1 h", "11 years", 10**30, "3660 days"):
        refused = do(office.manager, id, "extend", by=by, reason="Ill")
        assert refused.data["errors"][0]["field"] == "by", by
    ok(do(office.manager, id, "extend", by="1h30m", reason="Ill"))
    extended = ok(do(office.manager, id, "extend", by=1800, reason="Still ill"))
    assert at(extended["breached_at"]) == due_at
    assert deadlines(id)[1:] == [each + 2 * HOUR for each in (due_at, escalate_at, expires_at)]
    ok(vote(office.clerk, id))
    assert (office.totals()["breached"], office.totals()["met"]) == (1, 0)


def test_an_extension_of_another_type_gets_one_error(office):
    id = office.open()
    for by in (0.5, True, None, "", [1]):
        [error] = do(office.manager, id, "extend", by=by, reason="Ill").data["errors"]
        assert error["field"] == "by"
        assert "whole number of seconds" in error["message"]


def test_the_page_says_that_a_hold_leaves_the_payloads_deadline_running(office):
    def warnings(id):
        page = browser_of(office.users["clerk"]).get(f"/handoffs/{id}/").text
        return page.count("does not wait")

    plain = office.open()
    id = office.open("appeal", PERMIT | {"hearing": clock.now() + 2 * HOUR}, answers_questions=True)
    assert (warnings(plain), warnings(id)) == (0, 2)  # in the forms to ask and to hold
    ok(hold(office.clerk, plain))
    ok(hold(office.clerk, id))
    assert (warnings(plain), warnings(id)) == (0, 2)  # in the form to ask, and beside the hold


def test_the_earlier_of_the_payloads_deadline_and_the_slas_counts(office):
    soon = (clock.now() + 2 * HOUR).replace(microsecond=0)
    id = office.open("appeal", PERMIT | {"hearing": soon})
    assert row(id).opened_at < row(id).warn_at < row(id).due_at == soon
    assert at(ok(hold(office.clerk, id))["due_at"]) == soon
    with later(hours=2, seconds=1):
        assert at(office.read(id)["breached_at"]) == soon
    assert row(office.bot.call("book", {"hearing": soon})["handoff"]).due_at == soon

    for hearing, time in ((soon + 50 * HOUR, 8 * HOUR), (None, 8 * HOUR), (soon - 9 * HOUR, 0)):
        handoff = row(office.open("appeal", PERMIT | {"hearing": hearing}))
        assert handoff.due_at - handoff.opened_at == (time or timedelta())


def test_no_hold_moves_the_warning_or_the_extension_of_a_deadline_from_the_payload(office):
    soon = clock.now() + 2 * HOUR
    id = office.open("appeal", PERMIT | {"hearing": soon})
    warn_at = row(id).warn_at
    ok(hold(office.clerk, id))
    assert row(id).warn_at == warn_at
    moved = ok(do(office.manager, id, "extend", by="30 min", reason="Adjourned"))
    assert at(moved["due_at"]) == soon + HOUR / 2
    page = browser_of(office.users["clerk"]).get(f"/handoffs/{id}/").text
    assert "2 h 29 min" in page
    assert at(ok(end_hold(office.clerk, id))["due_at"]) == soon + HOUR / 2


def test_a_deadline_that_cannot_be_read_is_refused(office):
    for hearing in ("tomorrow", "2030-01-01", "2030-01-01T10:00", 17, [], "0001-01-01T00:00+09:00"):
        refused = office.bot.send("/handoffs", kind="appeal", payload=PERMIT | {"hearing": hearing})
        assert refused.data["errors"][0]["field"] == "payload.hearing"
    refused = office.bot.send("/tool-calls", tool="book", arguments={})
    assert (refused.status_code, refused.data["errors"][0]["field"]) == (422, "arguments.hearing")


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        ("due_from: hearing", "due_from: haering", "unknown-field"),
        (
            "         sla_ref: dated}",
            "         sla_ref: dated, on_expiry: approve}",
            "bad-fallback",
        ),
        ("undo_window: 30 s", "undo_window: 30 days", "bad-value"),
        ("max_hold: 3 h", "max_hold: 3 days", "bad-value"),
        ("human-approval, sla_ref: dated}", "confirm, undo_window: 5 s}", "unused-key"),
    ],
)
def test_check_finds_a_key_that_would_not_do_what_it_says(old, new, code):
    def codes(text):
        return [finding.code for finding in spec.load(text.encode(), name="permits").findings]

    assert codes(PERMITS.replace(old, new)).count(code) > codes(PERMITS).count(code)
