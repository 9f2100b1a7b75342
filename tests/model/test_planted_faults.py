"""Each generated test fails when the gate is broken in a way that it is there to find."""

import pytest

from handoffs.actions import resuming, withdrawing
from handoffs.domain.stages import Route
from handoffs.queries.pauses import Activity
from roles_app.gate import policies, tools
from roles_app.spec.cel import sizes
from roles_app.spec.conditions import Condition, Evaluation
from tests.model import evaluator, test_calls, test_relations
from tests.model.test_histories import play  # noqa: F401


@pytest.fixture(autouse=True)
def _look_until_it_is_found(monkeypatch):
    monkeypatch.setattr(evaluator, "SCALE", 10)


def only_the_first_rule_asks(patch):
    asking = tools._asking
    patch(tools, "_asking", lambda rules, values: asking(rules, values)[:1])


def only_a_policys_first_match_counts(patch):
    restrictions = policies._restrictions
    patch(policies, "_restrictions", lambda *sent: list(restrictions(*sent))[:1])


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


def an_approval_can_be_used_twice(patch):
    patch(resuming, "take_once", lambda row, key, now: bool(setattr(row, "collected_at", now)))


def a_step_ignores_a_pause(patch):
    patch("roles_app.actions.steps.activity_of", lambda entry: Activity("", 0, []))


def a_withdrawal_leaves_the_vote(patch):
    patch(withdrawing, "_withdraw", lambda *_: None)


def a_new_version_moves_nothing(patch):
    patch(Route, "under", lambda route, *_: route)


def an_edit_removes_any_stage(patch):
    patch(Route, "edited", lambda route, required, _: Route.of(required or [route.current.stage]))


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


@pytest.mark.parametrize(
    "plant",
    [
        an_approval_can_be_used_twice,
        a_step_ignores_a_pause,
        a_new_version_moves_nothing,
        an_edit_removes_any_stage,
        a_withdrawal_leaves_the_vote,
    ],
)
def test_a_fault_in_the_life_of_an_approval_is_found(monkeypatch, play, plant):  # noqa: F811
    plant(monkeypatch.setattr)
    with pytest.raises(AssertionError, match="seed: "):
        [play(seed, rng, spec) for seed, rng, spec, _ in evaluator.cases(8)]
