"""Plans, grants and fallbacks, together with the ways in which a person says "not this one"."""

import pytest

from handoffs import clock
from handoffs.models import Site
from tests import cast
from tests.autonomy.airline import AIRLINE, ASKS, EARNED, GRANTED, bags, earn
from tests.gate.helpers import later, ok, problem, ruling, vote

FILE = {"path": "a.txt", "content": "one", "size": 10}
WHY = {"reason": "Not so fast"}
HELD = "slas:\n  desk: {team: desk, within: 10 min, expire_after: 20 min, max_hold: 1 h}\n"
SPEC = HELD + AIRLINE.replace("Desk - 10 min", "desk")
STOPS = ["withdrawn", "corrected", "questioned", "held"]


def stop(how, bot, desk, handoff):
    if how == "questioned":
        assert desk.post(f"/handoffs/{handoff}/questions", {"text": "Why?"}).is_success
    elif how == "held":
        ok(desk.post(f"/handoffs/{handoff}/hold", WHY))
    elif how == "withdrawn":
        ok(vote(desk, handoff))
        ok(desk.post(f"/handoffs/{handoff}/withdraw", WHY))
    else:
        ok(vote(desk, handoff))
        ok(bot.resume(handoff, key="first"))
        ok(desk.post(f"/handoffs/{handoff}/correction", WHY))


def test_a_grant_covers_no_call_that_a_person_has_stopped(bot, desk):
    cast.apply(SPEC)
    calls = {how: FILE | {"content": how} for how in [*STOPS, "untouched"]}
    asked = {how: bot.call("save", calls[how], answers_questions=True)["handoff"] for how in calls}
    granting = bot.call("save", FILE)["handoff"]
    for how in STOPS:
        stop(how, bot, desk, asked[how])
    ok(vote(desk, granting, grant=True))
    for how in STOPS:
        assert ruling(bot.call("save", calls[how])) == ASKS, how
    assert ruling(bot.call("save", calls["untouched"])) == GRANTED


@pytest.mark.parametrize("cancels", [False, True])
def test_a_grant_covers_no_call_whose_rejection_is_in_its_undo_window(cancels, bot, desk):
    cast.apply(SPEC.replace("editable: [size]", "undo_window: 10 min"))
    other = FILE | {"content": "other"}
    handoff = bot.call("save", other)["handoff"]
    first = bot.call("save", FILE)["handoff"]
    ok(vote(desk, handoff, "reject"))  # before the grant's vote, so that this does not revoke it
    if cancels:
        ok(bot.post(f"/handoffs/{handoff}/cancel", {}))
    ok(vote(desk, first, grant=True))
    assert ruling(bot.call("save", FILE)) == ASKS
    with later(minutes=11):  # with no sweep, the rejection is still only a vote
        ok(bot.resume(first))
        assert ruling(bot.call("save", other)) == ASKS
        assert ruling(bot.call("save", FILE)) == GRANTED


def test_asking_again_does_not_bring_back_a_fallback(bot, desk):
    cast.apply(
        SPEC.replace("autonomy: {when: fee < 50, after: 2, sample: 10%}", "on_expiry: approve")
    )
    runs = [how if how == "corrected" else "r" for how in [*STOPS, None]]  # it stops its whole case
    for fee, how in enumerate([*STOPS, None]):
        handoff = bot.ask("change-flight", {"fee": fee}, answers_questions=True, run_id=runs[fee])
        if how:
            stop(how, bot, desk, handoff)
        if how != "corrected":
            ok(bot.post(f"/handoffs/{handoff}/cancel", {}))
    again = [bot.ask("change-flight", {"fee": fee}, run_id=run) for fee, run in enumerate(runs)]
    with later(hours=1):
        Site.objects.update_or_create(defaults={"swept_at": clock.now(), "recovered_at": None})
        assert [bot.resume(id).data["status"] for id in again] == [*["expired"] * 4, "accepted"]


def test_a_rejection_ends_spot_checks_even_where_a_policy_asked_too(bot, desk, draws):
    policy = (
        "      - id: pairs\n        type: confirmation_required\n"
        "        rules: [{target: {pattern: add-bags}, condition: arguments.bags >= 2}]\n"
    )
    cast.apply(AIRLINE + policy)
    earn(bot, desk)
    ok(vote(desk, bags(bot, 4)["handoff"], "reject"))  # outside the plan's `when`
    assert ruling(bags(bot)) == EARNED
    ok(vote(desk, bags(bot, 2)["handoff"], "reject"))
    assert ruling(bags(bot)) == ASKS


def test_a_resume_is_not_repeated_after_a_correction(bot, desk):
    handoff = bot.call("save", FILE)["handoff"]
    stop("corrected", bot, desk, handoff)
    assert problem(bot.resume(handoff, key="first")) == (409, "approval_voided")


def test_a_vote_that_survives_a_new_version_can_be_withdrawn(bot, desk):
    rule = "sla_ref: Desk - 10 min\n        editable: [amount, user_id]"
    first = "{id: first, sla_ref: Desk - 10 min}"
    cast.apply(AIRLINE.replace(rule, f"stages: [{first}]"))
    handoff = bot.call("certificate", {"amount": 250, "user_id": "ann"})["handoff"]
    ok(vote(desk, handoff))
    cast.apply(AIRLINE.replace(rule, f"stages: [{first}, {{id: next, sla_ref: Leads - 1 h}}]"))
    assert ok(desk.get(f"/handoffs/{handoff}"))["stage"] == "next"
    assert ok(desk.post(f"/handoffs/{handoff}/withdraw", WHY))["stage"] == "first"
