"""The evaluator and the reference model give the same answer to each generated call."""

from collections import Counter

from tests.model import evaluator, generate
from tests.model.evaluator import cases, explain
from tests.model.reference import rules


def outline(needs):
    if needs.denied:
        return "deny"
    stages = [(stage.team, stage.approvals, sorted(stage.also)) for stage in needs.stages]
    return sorted(needs.supervisors), stages, sorted({limit[:2] for limit in needs.limits})


def test_a_tool_call_needs_what_the_model_says():
    verdicts = Counter()
    for seed, rng, spec, compiled in cases(60):
        for _ in range(150):
            call, reached = generate.call(rng), rng.random() < 0.3
            model = rules.tool_call(spec, "worker", call, lambda *_, answer=reached: answer)
            gate = evaluator.tool_call(compiled, "worker", call, limits_reached=reached)
            assert outline(gate) == outline(model), explain(
                seed=seed, spec=spec, call=call, limits_reached=reached, gate=gate, model=model
            )
            verdicts[gate.verdict] += 1
    print(verdicts)
    assert min(verdicts[name] for name in ("allow", "deny", "pending")) > verdicts.total() / 10


def test_a_delegation_needs_what_the_model_says():
    verdicts = Counter()
    for seed, rng, spec, compiled in cases(30):
        for _ in range(30):
            sent = "lead", "worker", rng.choice(generate.TASKS), generate.call(rng)["arguments"]
            model, gate = rules.delegation(spec, *sent), evaluator.delegation(compiled, *sent)
            assert outline(gate) == outline(model), explain(seed=seed, spec=spec, sent=sent)
            verdicts[gate.verdict] += 1
    print(verdicts)
    assert len(verdicts) == 3
