"""Taking back a vote or an approval, the undo window, and corrections."""

from datetime import timedelta
from uuid import UUID

import pytest

from handoffs import clock
from handoffs.accounts.models import User
from handoffs.audit.erasure import erase_handoffs
from handoffs.audit.restoring import mark_restored
from handoffs.models import Endpoint, Webhook
from tests.cast import ago, apply
from tests.gate.helpers import later, ok, problem, ruling, vote
from tests.gate.office import stages
from tests.waiting.permits import HOUR, PERMIT, PERMITS, at, do, row, withdraw


def test_a_withdrawn_approval_is_pending_on_its_old_clock_and_permits_nothing(office):
    Endpoint.objects.create(agent=office.bot.agent, url="", secret="")
    id = office.open()
    before = office.read(id)
    ok(vote(office.clerk, id, edits={"fee": 40}))

    assert ok(withdraw(office.clerk, id)) == before
    assert office.bot.resume(id).status_code == 202
    assert ruling(office.bot.step("issue", PERMIT | {"fee": 40})) == ("deny", "gate_shut")
    unsent = Webhook.objects.exclude(next_at=None).values_list("type", flat=True)
    assert list(unsent) == ["handoff.withdrawn"]
    totals = office.totals()
    assert [totals[name] for name in ("withdrawn", "met", "decided", "pending")] == [1, 0, 0, 1]

    ok(vote(office.clerk, id))
    assert ok(office.bot.resume(id))["resume"]["payload"] == PERMIT


def test_only_its_voter_or_a_manager_withdraws_and_they_say_why(office):
    id = office.accepted()
    assert problem(withdraw(office.second, id)) == (403, "not_eligible")
    assert problem(withdraw(office.engineer, id)) == (404, "not_found")
    assert problem(withdraw(office.bot, id)) == (403, "people_only")
    assert problem(do(office.clerk, id, "withdraw", reason=" ")) == (422, "invalid")
    assert problem(withdraw(office.manager, id, voter="second@example.org")) == (422, "invalid")
    assert office.read(id)["status"] == "accepted"
    assert ok(withdraw(office.manager, id))["status"] == "pending"
    assert problem(withdraw(office.manager, id)) == (409, "no_vote")
    assert "A slip" not in office.bot.get(f"/handoffs/{id}/events").text


def test_an_approval_that_was_used_in_any_way_stands(office):
    resumed, stepped = office.accepted("memo"), office.accepted()
    ok(office.bot.resume(resumed))
    assert office.bot.step("issue", PERMIT)["gate"] == stepped
    call = office.bot.call("refund", {"amount": 5})["handoff"]
    ok(vote(office.clerk, call))
    ok(office.bot.resume(call))
    delegation = office.boss.delegate("agent", "risky work")["handoff"]
    ok(vote(office.clerk, delegation))
    inspection = office.open("step:inspect", run_id="another")
    ok(vote(office.clerk, inspection, "done"))
    for id in (resumed, stepped, call, delegation, inspection):
        assert problem(withdraw(office.clerk, id)) == (409, "already_used")
        assert ok(do(office.clerk, id, "correction", reason="Wrong site"))["status"] == "accepted"


def test_one_withdrawn_late_is_breached_but_has_the_grace_period_and_no_fallback(office, settings):
    with ago(hours=9):
        id = office.accepted("memo")
    handoff = ok(withdraw(office.clerk, id))
    assert handoff["breached_at"] == handoff["due_at"]
    with later(seconds=settings.GRACE_SECONDS - 60):
        assert office.read(id)["status"] == "pending"
    with later(seconds=settings.GRACE_SECONDS + 1):
        assert office.read(id)["status"] == "expired"


def test_a_manager_takes_back_what_a_fallback_accepted(office, settings):
    settings.GRACE_SECONDS = 0
    with ago(hours=7):
        id = office.open("memo")
    assert office.read(id)["decision"]["decision_origin"] == "fallback"
    assert problem(withdraw(office.clerk, id)) == (403, "not_eligible")
    settings.GRACE_SECONDS = 60
    assert ok(withdraw(office.manager, id))["status"] == "pending"
    with later(hours=1):
        assert office.read(id)["status"] == "expired"


def test_an_earlier_stage_gets_its_own_clock_back_and_later_ones_agree_again(office):
    with ago(hours=1):
        id = office.open("tower")
        due = office.read(id)["due_at"]
    office.confirm(office.clerk, id)
    assert office.confirm(office.engineer, id)["status"] == "accepted"

    engineers = ok(withdraw(office.engineer, id))
    assert stages(engineers) == [("clerks", "accepted", ["clerk"]), ("engineers", "pending", [])]
    office.confirm(office.engineer, id)
    clerks = ok(withdraw(office.clerk, id))
    assert stages(clerks) == [("clerks", "pending", []), ("engineers", "waiting", [])]
    assert (clerks["due_at"], clerks["teams"], clerks["proposal"]) == (due, ["clerks"], None)
    assert office.totals()["met"] == 0
    assert problem(vote(office.engineer, id)) == (403, "not_eligible")


@pytest.mark.parametrize("escalate", ["", ", escalate: [{to: auditors}]"])
def test_an_earlier_stage_that_is_overdue_escalates_to_its_own_teams(office, escalate):
    sla = f"slas:\n  engineers: {{team: engineers, within: 6 h{escalate}}}"
    apply(PERMITS.replace("slas:", sla).replace("Engineers - 6 h", "engineers"))
    id = office.open("tower")
    ok(vote(office.clerk, id))
    with later(hours=4):
        assert ok(withdraw(office.clerk, id))["teams"] == ["clerks", "chiefs"]


def test_an_edit_goes_with_its_authors_vote_and_the_stage_that_it_removed_is_back(office):
    id = office.open("tower", PERMIT | {"fee": 900})
    office.confirm(office.clerk, id)
    office.confirm(office.engineer, id)
    office.confirm(office.chief, id, edits={"fee": 100})
    assert len(office.confirm(office.clerk, id)["stages"]) == 2

    kept = ok(withdraw(office.clerk, id))
    assert (kept["proposal"]["edits"], kept["proposal"]["by"]) == ({"fee": 100}, [chief(office)])
    office.confirm(office.clerk, id)
    dropped = ok(withdraw(office.chief, id))
    assert dropped["proposal"] is None
    assert [(team, by) for team, _, by in stages(dropped)] == [
        ("clerks", []),
        ("engineers", []),
        ("chiefs", []),
    ]
    assert dropped["teams"] == ["clerks"]


def chief(office):
    return office.users["chief"].email


@pytest.mark.parametrize(("outcome", "status"), [("approve", "accepted"), ("reject", "rejected")])
def test_in_its_undo_window_a_decision_is_pending_at_every_door(office, outcome, status):
    with ago(hours=2, seconds=-20):
        id = office.open("quick")
    voted = ok(vote(office.clerk, id, outcome))
    assert (voted["status"], voted["decision"], voted["stage"]) == ("pending", None, "quick")
    assert voted["proposal"]["outcome"] == outcome
    with clock.pretend(at(voted["final_at"]) - timedelta(seconds=1)):  # past its expiry
        assert office.read(id)["status"] == "pending"
        assert office.bot.resume(id).status_code == 202
        assert office.bot.step("file", PERMIT)["gate"] is None
        assert problem(vote(office.second, id)) == (409, "undo_window")
        assert problem(do(office.second, id, "claim")) == (409, "undo_window")
        assert ok(office.clerk.get("/queue"))["items"] == []
    with clock.pretend(at(voted["final_at"])):
        ended = ok(office.bot.resume(id))
    assert (ended["status"], ended["breached_at"]) == (status, None)
    assert ended["decision"] == voted["proposal"]
    assert (row(id).decided_by, row(id).sla_result) == ("clerk@example.org", "met")


def test_undoing_a_rejection_brings_back_the_votes_before_it(office):
    id = office.open("pair")
    proposed = ok(vote(office.clerk, id, edits={"fee": 40}))
    ok(vote(office.second, id, "reject"))
    assert problem(withdraw(office.clerk, id)) == (409, "undo_window")
    assert ok(do(office.second, id, "withdraw")) == proposed

    office.confirm(office.second, id)
    assert ok(do(office.second, id, "withdraw"))["proposal"]["by"] == ["clerk@example.org"]
    with later(minutes=1):
        assert office.read(id)["status"] == "pending"
        office.confirm(office.second, id)
    with later(minutes=2):
        assert office.read(id)["decision"]["edits"] == {"fee": 40}


def test_a_call_that_matches_two_rules_has_the_longer_window(office):
    id = office.bot.call("wire-big", {"amount": 5})["handoff"]
    voted = ok(vote(office.clerk, id))
    assert at(voted["final_at"]) - at(voted["proposal"]["at"]) == timedelta(seconds=10)
    with later(seconds=11):
        assert office.read(id)["status"] == "accepted"


def test_neither_a_restore_nor_a_stricter_spec_lets_a_window_close_on_a_yes(office):
    restaged = office.bot.call("wire", {"amount": 5})["handoff"]
    ok(vote(office.clerk, restaged))
    apply(
        PERMITS.replace("undo_window: 10 s}\n      - {tool_id", "approvals: 2}\n      - {tool_id")
    )
    with later(minutes=1):
        assert stages(office.read(restaged)) == [("clerks", "pending", ["clerk"])]

    restored = office.open("quick")
    ok(vote(office.clerk, restored))
    mark_restored(actor="test")
    with later(minutes=1):
        assert stages(office.read(restored)) == [("clerks", "pending", [])]


@pytest.mark.parametrize("how", ["deactivated", "left the team"])
def test_an_approval_does_not_become_final_once_its_voter_has_gone(how, office):
    alone, pair, refused = office.open("quick"), office.open("pair"), office.open("quick")
    ok(vote(office.clerk, alone))
    ok(vote(office.clerk, pair, edits={"fee": 40}))
    office.confirm(office.second, pair)
    ok(vote(office.clerk, refused, "reject"))
    if how == "deactivated":
        User.objects.filter(email="clerk@example.org").update(is_active=False)
    else:
        office.users["clerk"].teams.clear()
    with later(minutes=1):
        assert office.bot.resume(alone).status_code == 202
        assert office.read(alone)["proposal"] is None
        assert stages(office.read(pair)) == [("clerks", "pending", ["second"])]
        assert office.read(refused)["status"] == "rejected"
        ok(vote(office.second, alone))
        office.confirm(office.person("third", "clerks"), pair)
    with later(minutes=2):
        assert office.read(alone)["decision"]["by"] == ["second@example.org"]
        assert office.read(pair)["decision"]["by"] == ["second@example.org", "third@example.org"]


def test_a_later_stage_is_asked_again_once_the_editor_who_signed_it_has_gone(office):
    id = office.open("tower")
    ok(vote(office.clerk, id))
    office.confirm(office.engineer, id, edits={"fee": 40})
    User.objects.filter(email="engineer@example.org").update(is_active=False)
    after = office.confirm(office.clerk, id)
    assert (after["status"], after["stage"]) == ("pending", "engineer")


@pytest.mark.parametrize(("outcome", "code"), [("reject", 409), ("needs-info", 201)])
def test_a_rejection_that_was_cancelled_in_its_window_counts_to_the_limit(
    outcome, code, office, settings
):
    settings.MAX_REJECTIONS = 2
    for _ in range(2):
        id = office.open("quick")
        ok(vote(office.clerk, id, outcome))
        ok(do(office.bot, id, "cancel"))
    again = {"kind": "quick", "payload": PERMIT, "run_id": row(id).run_id}
    assert office.bot.post("/handoffs", again).status_code == code


def test_a_repeat_shows_the_rejection_that_was_cancelled_in_its_window(office, client):
    first = office.open("quick")
    ok(vote(office.clerk, first, "reject"))
    ok(do(office.bot, first, "cancel"))
    client.force_login(office.users["second"])
    page = client.get(f"/handoffs/{office.open('quick')}/").text
    assert "just after clerk@example.org chose “Reject”" in page
    assert "same thing twice" not in page


def test_an_agent_cannot_cancel_a_rejection_and_win_by_silence(office, settings):
    settings.GRACE_SECONDS = 0
    first = office.open("quick")
    ok(vote(office.clerk, first, "reject"))
    ok(do(office.bot, first, "cancel"))
    second = office.open("quick")
    with later(hours=3):
        assert office.read(second)["status"] == "expired"


@pytest.mark.parametrize(
    ("outcome", "is_undone", "status"),
    [
        ("needs-info", False, "expired"),
        ("needs-info", True, "accepted"),
        ("reject", False, "accepted"),
    ],
)
def test_cancelling_what_is_being_sent_back_gives_no_other_values_a_fallback(
    outcome, is_undone, status, office, settings
):
    settings.GRACE_SECONDS = 0
    first = office.open("quick")
    ok(vote(office.clerk, first, outcome))
    if is_undone:
        ok(withdraw(office.clerk, first))
        ok(vote(office.clerk, first))
    ok(do(office.bot, first, "cancel"))
    second = office.bot.ask("quick", PERMIT | {"fee": 1})
    with later(hours=3):
        assert office.read(second)["status"] == status


def test_a_correction_stays_beside_the_decision_and_shuts_the_step_behind_it(office):
    Endpoint.objects.create(agent=office.bot.agent, url="", secret="")
    id = office.accepted()
    assert problem(do(office.clerk, id, "correction", reason="Flooded")) == (409, "not_used")
    decision = ok(office.bot.resume(id))["decision"]
    assert problem(do(office.second, id, "correction", reason="Flooded")) == (403, "not_eligible")
    assert problem(do(office.clerk, id, "correction", reason="")) == (422, "invalid")

    corrected = ok(do(office.manager, id, "correction", reason="Flooded"))
    assert (corrected["decision"], corrected["correction"]["reason"]) == (decision, "Flooded")
    assert "Flooded" in Webhook.objects.get(type="handoff.corrected").body
    assert office.bot.step("issue", PERMIT)["verdict"] == "deny"
    assert problem(do(office.clerk, id, "correction", reason="Too")) == (409, "already_corrected")
    assert office.totals()["corrected"] == 1

    erase_handoffs([UUID(id)], actor="test", reason="Asked for")
    assert "Flooded" not in str(vars(row(id))) + office.manager.get(f"/handoffs/{id}/events").text
    assert office.totals()["corrected"] == 1


def test_a_final_rejection_cannot_be_withdrawn_but_can_be_corrected(office):
    id = office.open()
    ok(vote(office.clerk, id, "reject"))
    with clock.pretend(clock.now() + HOUR):
        assert problem(withdraw(office.clerk, id)) == (409, "already_ended")
        assert ok(do(office.clerk, id, "correction", reason="Misread"))["status"] == "rejected"


def test_a_stage_has_not_accepted_what_was_cancelled_in_its_undo_window(office):
    id = office.open("quick")
    ok(vote(office.clerk, id))
    ok(do(office.bot, id, "cancel"))
    assert [(each["status"], each["by"]) for each in office.read(id)["stages"]] == [
        ("cancelled", [])
    ]
