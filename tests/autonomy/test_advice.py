"""An agent earns only what it advised, and a trial counts as the gate does."""

import pytest

from roles_app.models import PlanState
from roles_app.queries import attention
from roles_app.spec import load
from tests import cast
from tests.autonomy.airline import AIRLINE, bags, standing
from tests.gate.helpers import ok, vote
from tests.harness import browser_of

ROUTES = AIRLINE.replace(
    "    owned_units: [rebook]\n",
    """    owned_units: [rebook]
    owned_branches:
      - {node_id: seat, condition_id: economy}
      - {node_id: seat, condition_id: business}
""",
).replace("steps:\n", "steps:\n  - {id: seat}\n")
ROUTES = ROUTES.replace("owned_units: [rebook]", "owned_units: [rebook, seat]")


def advise(bot, condition=None, outcome="approve", **fields):
    advice = {"outcome": outcome, "condition": condition}
    id = bot.ask("change-flight", {"fee": 1}, recommendation=advice, **fields)
    return ok(bot.get(f"/handoffs/{id}"))


def saved(spec, id):
    found = attention.proposals(load(spec.encode(), name="x").spec, attention.recent_decisions())
    [trial] = (each.trial for each in found if each.kind.id.endswith(id))
    return trial.saved


def test_each_route_is_earned_by_itself_and_an_earned_acceptance_names_it(
    bot, desk, manager, draws
):
    cast.apply(ROUTES)
    for _ in range(2):
        ok(vote(desk, advise(bot, "economy")["id"], condition="economy"))
    assert [advise(bot, each)["status"] for each in ("business", None)] == ["pending"] * 2
    assert ok(bot.resume(advise(bot, "economy")["id"]))["resume"]["condition"] == "economy"
    assert "Earned for Approve: Economy." in browser_of(manager).get("/autonomy/").text


def test_a_route_that_the_reviewer_had_to_pick_starts_the_count_again(bot, desk):
    cast.apply(ROUTES)
    ok(vote(desk, advise(bot)["id"]))
    for _ in range(3):
        ok(vote(desk, advise(bot)["id"], condition="economy"))
        assert standing(bot, "change-flight")["streak"] == 0
    assert saved(ROUTES, "change-flight") == 0


def test_cancelling_in_the_undo_window_does_not_hide_a_choice_against_the_advice(bot, desk):
    cast.apply(ROUTES)
    ok(vote(desk, advise(bot, "business")["id"]))
    cast.apply(ROUTES.replace("resume_branch:", "undo_window: 1 h\n        resume_branch:"))
    before = PlanState.objects.get(kind="change-flight").restarts
    ok(vote(desk, id := advise(bot, "business")["id"], condition="economy"))
    ok(bot.post(f"/handoffs/{id}/cancel", {}))
    state = PlanState.objects.get(kind="change-flight")
    assert (state.restarts, state.restart_cause) == (before + 1, "overruled")


@pytest.mark.parametrize(("versions", "tools", "handoffs"), [("aaaa", 0.9, 1.8), ("aaba", 0, 0)])
def test_a_trial_starts_again_with_each_agent_version(bot, desk, versions, tools, handoffs):
    cast.apply(AIRLINE.replace("sample: 10%", "sample: 100%"))
    for version in versions:
        ok(vote(desk, bags(bot, agent_version=version)["handoff"]))
        ok(vote(desk, advise(bot, agent_version=version)["id"]))
    found = saved(AIRLINE, "add-bags"), saved(AIRLINE, "change-flight")
    assert found == pytest.approx((tools, handoffs))


def test_a_trial_saves_nothing_on_advice_that_names_only_a_route(bot, desk):
    cast.apply(ROUTES)
    for _ in range(4):
        ok(vote(desk, advise(bot, outcome="economy")["id"]))
    assert saved(ROUTES, "change-flight") == 0


def test_a_choice_against_the_advice_is_not_shown_as_approved_unchanged(bot, desk):
    cast.apply(ROUTES)
    ok(vote(desk, advise(bot, "business")["id"], condition="economy"))
    [spent] = attention.time_spent(attention.recent_decisions())
    assert (spent.unchanged, spent.edited) == (0, 1)


@pytest.mark.parametrize(("calls_before", "expected"), [(0, []), (2, []), (3, [0.9])])
def test_a_trial_counts_a_correction_from_when_it_was_made(bot, desk, calls_before, expected):
    cast.apply(AIRLINE.replace("sample: 10%", "sample: 100%"))
    ok(vote(desk, wrong := bags(bot)["handoff"]))
    ok(bot.resume(wrong))
    for n, outcome in enumerate(("approve", "approve", "reject", "approve")):
        if n == calls_before:
            ok(desk.post(f"/handoffs/{wrong}/correction", {"reason": "Not their booking"}))
        ok(vote(desk, bags(bot)["handoff"], outcome))
    spec = load(AIRLINE.encode(), name="x").spec
    [proposal] = attention.proposals(spec, attention.recent_decisions())
    assert [chance for _, chance in proposal.trial.let_through] == expected
    assert proposal.trial.saved == sum(expected)


def test_the_page_says_why_a_tool_that_only_a_policy_asks_about_has_no_plan(api, bot, manager):
    spec = AIRLINE.replace("enforcement: block", "enforcement: confirm")
    cast.apply(spec.replace("pattern: certificate", "pattern: look-up"))
    ok(vote(api(manager), bot.call("look-up", {"amount": 400, "user_id": 1})["handoff"]))
    assert "no human-approval rule names it exactly" in browser_of(manager).get("/autonomy/").text
