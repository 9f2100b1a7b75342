"""A trial on past calls counts them as the gate would have."""

from uuid import UUID

import pytest

from handoffs.actions.deciding import decide_handoff
from handoffs.domain.votes import Vote
from roles_app.queries import attention
from roles_app.spec import load
from tests import cast
from tests.autonomy.airline import AIRLINE, bags, earn
from tests.gate.helpers import ok, vote
from tests.harness import browser_of

PLAN = "autonomy: {when: arguments.bags <= 3, after: 3, sample: 10%}"
GRANTS = "grants: {any: [booking]}"


@pytest.fixture(autouse=True)
def _no_plan_yet(bot):
    cast.apply(AIRLINE.replace(PLAN, GRANTS))


def trial(id="tool:add-bags"):
    found = attention.proposals(load(AIRLINE.encode(), name="x").spec, attention.recent_decisions())
    return next(each.trial for each in found if each.kind.id == id)


@pytest.mark.parametrize("how", ["bulk", "grant", "withdrawn"])
def test_an_approval_that_adds_nothing_at_the_gate_adds_nothing_in_a_trial(how, bot, desk):
    handoff = bags(bot, run_id="first")["handoff"]
    if how == "bulk":
        person = cast.active_people()["desk@example.org"]
        decide_handoff(UUID(handoff), Vote(outcome="approve"), actor=person, bulk=True)
    else:
        ok(vote(desk, handoff, grant=how == "grant"))
    if how == "withdrawn":
        ok(desk.post(f"/handoffs/{handoff}/withdraw", {"reason": "Too quick"}))
        ok(vote(desk, handoff))
    earn(bot, desk, times=4)
    assert trial().saved == pytest.approx(0.9)


def test_a_trial_lets_nothing_through_that_a_person_had_stopped_in_its_run(bot, desk):
    def reject(run_id):
        handoff = bot.call("add-bags", {"bags": 1}, run_id=run_id)["handoff"]
        ok(vote(desk, handoff, "reject"))
        earn(bot, desk)
        return handoff

    *_, elsewhere = map(reject, ("one", "one", "another"))
    assert [str(call.id) for call, _ in trial().let_through] == [elsewhere]


def test_a_trial_does_not_say_that_a_call_which_was_sent_back_was_rejected(bot, desk):
    earn(bot, desk)
    ok(vote(desk, bags(bot)["handoff"], "needs-info", rationale="Which flight?"))
    assert [call.fault for call, _ in trial().let_through] == ["sent back"]
    assert [spent.rejected for spent in attention.time_spent(attention.recent_decisions())] == [1]


def test_the_page_quotes_no_sample_while_every_call_goes_to_a_person(bot, desk, manager, draws):
    cast.apply(AIRLINE)
    earn(bot, desk)
    assert "People check 10% of its calls" in browser_of(manager).get("/autonomy/").text
    draws += [False, True]  # the review after the fact draws first
    bags(bot)
    assert "People check every call for now" in browser_of(manager).get("/autonomy/").text


def test_a_cancelled_call_may_have_been_a_pick_which_people_must_make_up_for(bot, desk):
    def cancel():
        ok(bot.post(f"/handoffs/{bags(bot)['handoff']}/cancel"))

    earn(bot, desk, times=2)
    cancel()  # before spot checks, it costs nothing
    earn(bot, desk, times=1)
    cancel()
    earn(bot, desk, times=4)
    assert (trial().calls, trial().saved) == (7, pytest.approx(3 * 0.9 * 0.9 + 0.9))
