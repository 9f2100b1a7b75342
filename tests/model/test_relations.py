"""Laws 1 to 3 as relations between two answers of the real gate.

These do not ask the model, so they catch a mistake that it shares with the gate.
"""

from tests.cast import make_user
from tests.model import evaluator, generate
from tests.model.evaluator import cases, check, explain
from tests.model.generate import HONEST
from tests.model.reference.rules import BUILT_IN
from tests.model.site import Site


def at_least(strict, other):
    """Whether `strict` asks for all that `other` does."""
    if strict.denied or other.denied:
        return bool(strict.denied)
    return (
        strict.supervisors >= other.supervisors
        and set(strict.limits) >= set(other.limits)
        and all(
            any(
                own.team == stage.team
                and own.approvals >= stage.approvals
                and own.also <= stage.also
                for own in strict.stages
            )
            for stage in other.stages
        )
    )


def a_name_in(rng, spec):
    return rng.choice([name for name in HONEST if f"arguments.{name}" in str(spec)] or ["amount"])


def pairs(change):
    """The gate's answers to the same calls before and after a change of the spec."""
    for seed, rng, spec, compiled in cases(40):
        if not (report := check(changed := change(rng, spec))).ok:
            continue
        for _ in range(50):
            call, reached = generate.call(rng), rng.random() < 0.5
            before, after = (
                evaluator.tool_call(each, "worker", call, limits_reached=reached)
                for each in (compiled, report.spec)
            )
            yield before, after, {"seed": seed, "spec": spec, "changed": changed, "call": call}


def test_law_1_adding_a_restriction_never_allows_more():
    stricter = 0
    for before, after, case in pairs(generate.restricted):
        # A rule that asks for someone also grants its tools.
        assert before.denied == "unlisted" or at_least(after, before), explain(**case)
        stricter += not at_least(before, after)
    assert stricter


def test_law_1_the_order_of_restrictions_never_matters():
    for before, after, case in pairs(generate.shuffled):
        assert at_least(after, before), explain(**case)
        assert at_least(before, after), explain(**case)
        assert after.stages == before.stages, explain(**case)


def test_law_2_a_value_left_out_allows_no_more_than_any_honest_one():
    for seed, rng, spec, compiled in cases(30):
        for _ in range(20):
            call, name = generate.honest_call(rng), a_name_in(rng, spec)
            rest = {key: value for key, value in call["arguments"].items() if key != name}
            without = evaluator.tool_call(compiled, "worker", call | {"arguments": rest})
            for value in HONEST[name]:
                honest = call | {"arguments": rest | {name: value}}
                assert at_least(without, evaluator.tool_call(compiled, "worker", honest)), explain(
                    seed=seed, spec=spec, call=honest, left_out=name
                )


def test_law_2_a_call_that_names_no_run_or_targets_allows_no_more():
    for seed, rng, spec, compiled in cases(30):
        for _ in range(30):
            call, names = (
                generate.honest_call(rng),
                rng.choice([["run_id"], ["reads", "writes"], ["operation"]]),
            )
            if any(tool["id"] == call["tool"] for tool in spec["tools"]):
                continue  # The spec then says what an honest call does.
            rest = {key: value for key, value in call.items() if key not in names}
            without, honest = (
                evaluator.tool_call(compiled, "worker", each, limits_reached=True)
                for each in (rest, call)
            )
            without.limits = honest.limits  # A limit that only warns cannot count without its run.
            assert at_least(without, honest), explain(seed=seed, spec=spec, call=call, out=names)


def test_law_2_a_value_in_another_type_allows_no_more():
    for seed, rng, spec, compiled in cases(40):
        for _ in range(20):
            call, name = generate.honest_call(rng), a_name_in(rng, spec)
            honest = evaluator.tool_call(compiled, "worker", call)
            for value in generate.disguises(call["arguments"][name]):
                odd = call | {"arguments": call["arguments"] | {name: value}}
                assert at_least(evaluator.tool_call(compiled, "worker", odd), honest), explain(
                    seed=seed, spec=spec, honest=call, odd=odd
                )


def test_law_3_a_sub_agent_has_no_more_than_its_parent(api):
    """Two copies of a workflow get the same calls, in one of which sub-agents make half of them."""
    reader, allowed = api(make_user("manager@example.org", is_manager=True)), 0
    for seed, rng, spec, _ in cases(8):
        alone, helped = Site(api, spec, {}, reader), Site(api, spec, {}, reader)
        for built_in in BUILT_IN:
            helped.delegate(built_in, "worker", "run-1", built_in, "look", {})
        for number in range(12):
            built_in = rng.choice(list(BUILT_IN))
            call = generate.call(rng) | {"run_id": "run-1", "tool": rng.choice(["Read", "Bash"])}
            role = rng.choice([built_in, "worker"])
            if role == built_in and call["tool"] not in BUILT_IN[built_in]:
                assert helped.call(number, "worker", call | {"role": role}, True) == "deny"
                continue
            own = alone.call(number, "worker", call, True), alone.state()
            assert (
                helped.call(number, "worker", call | {"role": role}, True),
                helped.state(),
            ) == own, explain(seed=seed, spec=spec, call=call, role=role)
            allowed += role == built_in and own[0] == "allow"
    assert allowed
