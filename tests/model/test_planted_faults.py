"""Each generated test fails when the gate is broken in a way that it is there to find."""

from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from handoffs.accounts.models import User
from handoffs.actions import clocks
from handoffs.domain.clocks import Clock
from handoffs.domain.stages import Route
from handoffs.queries import eligibility
from handoffs.queries.pauses import Activity
from roles_app.gate import policies, tools
from roles_app.spec.cel import sizes
from roles_app.spec.conditions import Condition, Evaluation
from tests.model import evaluator, test_calls, test_office, test_relations
from tests.model.test_autonomy import play_autonomy  # noqa: F401
from tests.model.test_histories import play_approvals  # noqa: F401
from tests.model.test_limits import play_limits  # noqa: F401
from tests.model.test_office import play_office  # noqa: F401
from tests.model.test_payments import play_payments  # noqa: F401


@pytest.fixture(autouse=True)
def _look_until_it_is_found(monkeypatch):
    monkeypatch.setattr(evaluator, "SCALE", 10)


def only_the_first_rule_asks(patch):
    asking = tools._asking
    patch(tools, "_asking", lambda rules, values: asking(rules, values)[:1])


def only_a_policys_first_match_counts(patch):
    found = policies.restrictions
    patch(policies, "restrictions", lambda *sent: list(found(*sent))[:1])


def unknown_is_no(patch):
    evaluate = Condition.evaluate
    patch(Condition, "evaluate", lambda *sent: Evaluation(bool(evaluate(*sent).value)))


def a_wrapped_value_has_its_wrappings_size(patch):
    patch(sizes, "unwrapped", lambda value, *_, **__: value)


def unnamed_targets_are_none(patch):
    patch(policies, "_NO_TARGETS", None)


def a_sub_agent_may_do_anything(patch):
    judge = tools.judge_tool

    def lenient(spec, role, call, situation):
        return (
            tools.Ruling("allow", "allowed", "")
            if call.role == "Bash"
            else judge(spec, role, call, situation)
        )

    patch("roles_app.gate.judge_tool", lenient)


@pytest.mark.parametrize(
    ("plant", "test"),
    [
        (only_the_first_rule_asks, test_calls.test_a_tool_call_needs_what_the_model_says),
        (
            only_the_first_rule_asks,
            test_relations.test_law_1_adding_a_restriction_never_allows_more,
        ),
        (
            only_a_policys_first_match_counts,
            test_relations.test_law_1_the_order_of_restrictions_never_matters,
        ),
        (
            unknown_is_no,
            test_relations.test_law_2_a_value_left_out_allows_no_more_than_any_honest_one,
        ),
        (unknown_is_no, test_calls.test_a_delegation_needs_what_the_model_says),
        (
            unnamed_targets_are_none,
            test_relations.test_law_2_a_call_that_names_no_run_or_targets_allows_no_more,
        ),
        (
            a_wrapped_value_has_its_wrappings_size,
            test_relations.test_law_2_a_value_in_another_type_allows_no_more,
        ),
    ],
    ids=lambda function: function.__name__,
)
def test_a_fault_in_the_evaluator_is_found(monkeypatch, plant, test):
    plant(monkeypatch.setattr)
    with pytest.raises(AssertionError, match="seed: "):
        test()


def test_a_sub_agent_that_escapes_its_parents_rules_is_found(monkeypatch, api):
    a_sub_agent_may_do_anything(monkeypatch.setattr)
    with pytest.raises(AssertionError, match="seed: "):
        test_relations.test_law_3_a_sub_agent_has_no_more_than_its_parent(api)


def test_an_unclear_outcome_that_passes_check_is_found(monkeypatch):
    monkeypatch.setattr("roles_app.spec.checks.handoffs.is_unstated", lambda outcome: False)
    with pytest.raises(AssertionError, match="seed: "):
        test_office.test_law_7_check_refuses_just_the_outcomes_that_are_unclear()


def gives(value):
    return lambda *_, **__: value


def without_due_from(clock, *sent, deadlines=Clock.deadlines):
    return deadlines(replace(clock, due_by=None), *sent)


def only_fields_bar(rule, *sent, named_by=eligibility._named_by):
    return named_by(rule, *sent) if rule.field else ()


def only_deciders_are_barred(rule, *sent, named_by=eligibility._named_by):
    return () if rule.field else named_by(rule, *sent)


def used_again(row, key, now):
    row.collected_at = now
    return False


# For each kind of history: the fault, what it replaces, with what, and a seed that finds it. From
# any other seed it is found too, but later: `pytest -s` prints the one to write here.
FAULTS = {
    "approvals": [
        ("an approval is used twice", "handoffs.actions.resuming.take_once", used_again, 1),
        (
            "a step ignores a pause",
            "roles_app.actions.steps.activity_of",
            gives(Activity("", 0, [])),
            14,
        ),
        (
            "a new version moves nothing",
            "handoffs.domain.stages.Route.under",
            lambda route, *_: route,
            0,
        ),
        (
            "an edit removes any stage",
            "handoffs.domain.stages.Route.edited",
            lambda route, required, _: Route.of(required or [route.current.stage]),
            10,
        ),
        ("a call's arguments fire nothing", "roles_app.queries.owed.stated_by", gives([]), 0),
        (
            "a call uses no acceptance",
            "roles_app.gate.statements.Cases.needs_acceptance",
            gives(None),
            0,
        ),
        ("a withdrawal leaves the vote", "handoffs.actions.withdrawing._withdraw", gives(None), 0),
    ],
    "payments": [
        ("a yes to one case settles all", "roles_app.gate.statements._key", gives(""), 0),
        ("a hidden value is not bound", "roles_app.gate.facts._beyond_assessed", gives([]), 26),
    ],
    "office": [
        (
            "silence overrules an earlier no",
            "handoffs.actions.timers.may_fall_back",
            gives(True),
            10,
        ),
        (
            "a rejoin compares only the payload",
            "handoffs.actions.rejoining.surroundings",
            gives([]),
            4,
        ),
        (
            "an applicant may decide",
            "handoffs.queries.eligibility._named_by",
            only_deciders_are_barred,
            19,
        ),
        (
            "one person may check twice",
            "handoffs.queries.eligibility._named_by",
            only_fields_bar,
            17,
        ),
        ("nothing is assigned", "handoffs.queries.eligibility.can_take", gives(False), 2),
        (
            "a night team cannot sign the next stage",
            "handoffs.queries.eligibility._night_team_next",
            gives(None),
            15,
        ),
        ("nobody is away", "handoffs.queries.eligibility.away", lambda: User.objects.none(), 9),
        ("the office never closes", "handoffs.domain.calendars.Calendar.is_open", gives(True), 17),
        (
            "an answer leaves the clock stopped",
            "handoffs.actions.questions.clocks",
            SimpleNamespace(pause=clocks.pause, resume=gives(None)),
            29,
        ),
        ("holds have no limit", "handoffs.actions.holding.hold_left", gives(3600), 18),
        ("an extension adds nothing", "handoffs.domain.clocks.Clock.extended", 0, 16),
        ("due_from is ignored", "handoffs.domain.clocks.Clock.deadlines", without_due_from, 6),
        ("an old clock has no grace", "handoffs.actions.clocks.give_grace", gives(None), 7),
        ("a revision has a new clock", "handoffs.actions.clocks.carry_on", gives(None), 10),
    ],
    "limits": [
        ("budgets are ignored", "roles_app.actions.delegating._within_budget", gives(None), 0),
        (
            "a refused call still counts",
            "roles_app.actions.rate_limits._DROP",
            "SELECT meter, number FROM roles_app_use WHERE entry_id = %s AND false",
            3,
        ),
    ],
    "autonomy": [
        ("a mistake restarts nothing", "roles_app.actions.autonomy._mistake", gives(None), 0),
        ("a grant has no ceiling", "handoffs.domain.grants.is_within", gives(True), 0),
        ("a review's finding is ignored", "roles_app.actions.reviews.found_wrong", gives(None), 0),
        (
            "an earned handoff outlives its count",
            "roles_app.queries.requirements.is_still_earned",
            gives(True),
            3,
        ),
    ],
}


@pytest.mark.parametrize(
    ("history", "target", "fault", "first"),
    [
        pytest.param(history, *rest, id=name)
        for history in FAULTS
        for name, *rest in FAULTS[history]
    ],
)
def test_a_fault_is_found_by_the_histories(request, monkeypatch, history, target, fault, first):
    play = request.getfixturevalue(f"play_{history}")
    monkeypatch.setattr(target, fault)
    with pytest.raises(AssertionError, match="seed: ") as found:
        list(map(play, range(first, first + 80)))
    print(str(found.value).splitlines()[0])
