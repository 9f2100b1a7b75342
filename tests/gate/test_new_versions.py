"""Today's spec says who must agree to open work, and whether it may happen."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import transaction

from handoffs import clock
from handoffs.actions.opening import open_handoff
from handoffs.actions.sweeping import sweep
from handoffs.domain.requests import OpenRequest
from handoffs.models import Handoff, Version, Workflow
from handoffs.queries.kinds import kinds_of
from roles_app.actions import open_work
from roles_app.actions.applying import EndsPendingWork
from roles_app.actions.tool_calls import check_tool_call
from roles_app.gate.requests import ToolCall
from roles_app.tasks import finish_applying
from tests.cast import apply, caller, opened
from tests.gate.helpers import later, ok, problem, vote
from tests.gate.office import OFFICE, Office, stages
from tests.handoffs.racing import blocked
from tests.harness import eventually, handrail

SIGN = "sla_ref: Clerks - 1 h"
TO_BOARD = OFFICE.replace(SIGN, "sla_ref: Board - 9 h, approvals: 2")
CAPPED = OFFICE.replace("{type: number}", "{type: number, maximum: 100}")


@pytest.fixture
def office(api):
    return Office(api)


@pytest.fixture(params=["reviewed by apply", "not yet reviewed"])
def either_way(request, monkeypatch):
    """A vote or a resume may come before `apply` reaches its handoff, and must fare the same."""
    if request.param == "not yet reviewed":
        monkeypatch.setattr(open_work, "review_each", lambda ids, actor: None)


def test_a_pending_handoff_moves_to_the_new_people_and_keeps_its_deadline(office):
    id = office.sign()
    before = ok(office.clerk.post(f"/handoffs/{id}/claim"))
    apply(TO_BOARD)
    after = office.read(id)
    assert (after["teams"], after["claimed_by"]) == (["board"], None)
    assert (after["due_at"], after["spec_version"]) == (before["due_at"], 1)
    assert (office.queue(office.clerk), office.queue(office.director)) == ([], [id])
    assert ok(vote(office.director, id))["status"] == "pending"
    assert ok(vote(office.chair, id))["status"] == "accepted"


def test_the_old_people_neither_decide_nor_have_decided(office, either_way):
    waiting, approved, used = (office.sign(total) for total in (1, 2, 3))
    ok(vote(office.clerk, approved))
    ok(vote(office.clerk, used))
    ok(office.bot.resume(used))
    apply(TO_BOARD)
    assert problem(vote(office.clerk, waiting)) == (404, "not_found")
    again = ok(office.bot.resume(approved), 202)
    assert (stages(again), again["proposal"]) == ([("board", "pending", [])], None)
    assert office.read(used)["status"] == "accepted"
    rejoined = office.bot.send("/handoffs", kind="sign", payload={"total": 2}, rejoin=True)
    assert (ok(rejoined)["id"], rejoined.data["status"]) == (approved, "pending")


def test_a_vote_survives_where_its_stage_and_team_are_unchanged(office, either_way):
    id = office.bot.call("pay-wire", {"amount": 9000})["handoff"]
    ok(vote(office.clerk, id, edits={"amount": 8000}))
    apply(OFFICE.replace("arguments.amount > 10000,", "arguments.amount > 5000,"))
    again = ok(office.bot.resume(id), 202)
    assert stages(again) == [("clerks", "accepted", ["clerk"]), ("board", "pending", [])]
    ok(vote(office.director, id, digest=again["digest"]))
    ok(vote(office.chair, id, digest=again["digest"]))
    assert ok(office.bot.resume(id))["resume"]["payload"] == {"amount": 8000}


def test_apply_never_accepts_so_enough_votes_need_a_fresh_one(office):
    dropped, lowered = office.refund(3000), office.refund(9000)
    for id in (dropped, lowered):
        ok(vote(office.lead, id))
    ok(vote(office.director, lowered))
    laxer = OFFICE.replace("arguments.amount > 2000", "arguments.amount > 5000")
    apply(laxer.replace("Board - 8 h, approvals: 2", "Board - 8 h"))
    assert stages(office.read(dropped)) == [("leads", "pending", ["lead"])]
    assert stages(office.read(lowered))[1] == ("board", "pending", ["director"])
    for person, id in ((office.lead, dropped), (office.director, lowered)):
        assert office.queue(person) == [id]
        assert ok(vote(person, id))["status"] == "accepted"


def test_a_team_that_the_old_sla_escalated_to_loses_its_say(office):
    senior, id = office.person("senior", "seniors"), office.refund(400)
    with later(minutes=11):
        sweep()
        apply(OFFICE.replace("{to: seniors}", "{to: auditors}"))
        assert problem(vote(senior, id)) == (404, "not_found")
        assert office.read(id)["teams"] == ["clerks", "leads", "auditors"]


def test_a_version_that_drops_a_fallback_takes_it_from_open_work(office, settings, either_way):
    settings.GRACE_SECONDS = 0
    with later(hours=-3):
        fell_back = office.bot.ask("memo", {"text": "a"})
    sweep()
    waiting = office.bot.ask("memo", {"text": "b"})
    assert office.read(fell_back)["status"] == "accepted"
    apply(OFFICE.replace(",\n         on_expiry: approve", ""))
    assert ok(office.bot.resume(fell_back), 202)["teams"] == ["editors"]
    with later(hours=3):
        sweep()
        assert [office.bot.resume(id).data["resume"] for id in (fell_back, waiting)] == [None] * 2


def _paid(office):
    return office.bot.call("pay-card", {"amount": 9000})["handoff"]


@pytest.mark.parametrize(
    ("ask", "spec"),
    [
        (Office.sign, CAPPED),
        (Office.sign, OFFICE.replace("handoff_id: sign", "handoff_id: countersign")),
        (Office.sign, OFFICE.replace("_id: agent", "_id: aide").replace("[agent]", "[aide]")),
        (_paid, OFFICE.replace('"pay-*",', '"pay-*", deny_when: arguments.amount > 100,')),
        (_paid, OFFICE.replace('"pay-*"', "pay-cash").replace("pay-card", "pay-cash")),
    ],
    ids=["a cap", "a dropped kind", "a renamed role", "a deny_when", "a dropped tool"],
)
def test_what_a_version_forbids_ends_visibly_and_only_when_asked(office, ask, spec):
    waiting, other, approved = ask(office), ask(office), ask(office)
    ok(vote(office.clerk, approved))
    with pytest.raises(EndsPendingWork, match="end 2 pending handoffs and void 1 unused approval"):
        apply(spec)
    assert (Version.objects.count(), office.queue(office.clerk)) == (1, [waiting, other])
    apply(spec, end_pending=True)
    assert office.queue(office.clerk) == []
    seen = [office.read(id) for id in (waiting, approved)]
    assert [(h["status"], h["void"]["code"]) for h in seen] == [
        ("cancelled", "spec_changed"),
        ("accepted", "spec_changed"),
    ]
    assert problem(vote(office.clerk, waiting)) == (409, "already_ended")
    apply(OFFICE)
    assert problem(office.bot.resume(approved)) == (409, "approval_voided")


def test_a_forbidden_request_is_refused_at_its_vote_and_its_resume(office, either_way):
    waiting, approved, small = office.sign(), office.sign(), office.sign(50)
    ok(vote(office.clerk, approved))
    apply(CAPPED, end_pending=True)
    assert problem(vote(office.clerk, waiting)) == (409, "already_ended")
    refused = office.bot.resume(approved)
    assert problem(refused) == (409, "approval_voided")
    assert "maximum of 100" in refused.data["detail"]
    assert ok(vote(office.clerk, small))["status"] == "accepted"


@pytest.mark.parametrize("resumed", [False, True])
@pytest.mark.parametrize(
    "spec",
    [CAPPED, TO_BOARD, OFFICE.replace("handoff_id: sign", "handoff_id: countersign")],
    ids=["a cap", "other people", "a dropped kind"],
)
def test_an_acceptance_that_no_longer_suffices_unlocks_no_step(office, spec, resumed):
    def locked(text):
        return text.replace("{id: pay, irreversible: false}", "{id: pay, irreversible: true}")

    apply(locked(OFFICE))
    first, second = office.sign(), office.sign()
    for id in (first, second):
        ok(vote(office.clerk, id))
        if resumed:
            ok(office.bot.resume(id))
    assert office.bot.step("pay", {"total": 9000})["gate"] == first
    apply(locked(spec), end_pending=True)
    assert office.bot.step("pay", {"total": 9000})["verdict"] == "deny"
    assert (office.read(first)["status"], office.read(first)["void"]) == ("accepted", None)


def test_an_upgrade_adds_the_stages_that_the_last_release_did_not_ask_for(office):
    id = office.bot.call("pay-wire", {"amount": 20_000})["handoff"]
    # As 0.1 stored it: under the one rule that it chose, and accepted by a clerk alone.
    version = Version.objects.get()
    kind = kinds_of(version.id)["tool:pay-*"]["agent"]
    decision = '{"outcome": "approve", "by": ["clerk@example.org"], "at": "2027-01-01T00:00:00Z"}'
    Handoff.objects.update(
        definition=kind.id,
        route=None,
        status="accepted",
        awaited=True,
        ended_at=clock.now(),
        decision=decision,
        voters=["clerk@example.org"],
    )
    open_work.bring_into_line(version.id, actor="test", ending=False)
    assert stages(office.read(id)) == [("clerks", "accepted", ["clerk"]), ("board", "pending", [])]


def test_a_forbidden_edit_is_dropped_and_the_request_stays(office):
    id = office.refund(400)
    ok(vote(office.clerk, id, edits={"amount": 1500}))
    apply(OFFICE.replace("ask_when:", "deny_when: arguments.amount > 1000\n        ask_when:", 1))
    after = office.read(id)
    assert (stages(after), after["proposal"]) == ([("clerks", "pending", [])], None)


def test_a_delegations_approval_moves_too(office, either_way):
    work = office.boss.delegate("agent", "risky work")
    apply(OFFICE.replace("Clerks - 2 h", "Leads - 2 h"))
    assert problem(vote(office.clerk, work["handoff"])) == (404, "not_found")
    assert office.bot.lease() == []
    ok(vote(office.lead, work["handoff"]))
    assert len(office.bot.lease()) == 1


def test_an_open_that_began_under_the_old_version_comes_out_under_the_new(office):
    before = caller(office.bot.agent)
    apply(TO_BOARD.replace("sla_ref: clerks,\n", "sla_ref: Board - 1 h,\n"))
    open_handoff(OpenRequest(kind="sign", payload={"total": 1}), actor=before)
    check_tool_call(ToolCall(tool="pay-card", arguments={"amount": 1}), actor=before)
    found = sorted(Handoff.objects.values_list("spec_version", "team"))
    assert found == [(1, "board"), (2, "board")]


def test_apply_waits_for_an_open_that_is_under_way_and_counts_it(office):
    def apply_and_close():
        try:
            apply(CAPPED)
        finally:
            transaction.get_connection().close()

    # The transaction ends first, and then the pool waits for its thread.
    with ThreadPoolExecutor(1) as pool, transaction.atomic():
        opened(office.bot.agent, "sign", {"total": 9000})
        applied = pool.submit(apply_and_close)
        eventually(lambda: blocked() == 1)
    with pytest.raises(EndsPendingWork, match="end 1 pending handoff:"):
        applied.result()


def test_a_worker_finishes_what_apply_had_no_time_for(office):
    moving, ending = office.sign(50), office.sign(9000)
    apply(CAPPED.replace(SIGN, "sla_ref: Board - 9 h"), end_pending=True, patience=0)
    assert office.queue(office.clerk) == [moving, ending]
    with later(minutes=1):
        finish_applying()
    assert (office.queue(office.clerk), office.queue(office.director)) == ([], [moving])
    assert not Workflow.objects.get().unreviewed


def test_a_version_that_follows_an_unfinished_one_reviews_all_open_work(office):
    id = office.sign()
    apply(TO_BOARD, patience=0)
    apply(TO_BOARD + "description: Nothing that matters here\n")
    assert office.queue(office.director) == [id]


def test_the_command_says_how_many_and_what_to_add(office, tmp_path):
    office.sign()
    (file := tmp_path / "office.yaml").write_text(CAPPED)
    refused = handrail("apply", file, check=False)
    assert refused.returncode == 1
    assert "would end 1 pending handoff" in refused.stderr
    assert "--end-pending" in refused.stderr
    assert "Ended 1 pending handoff." in handrail("apply", file, "--end-pending").stdout
