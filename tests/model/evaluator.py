"""The real gate without a database: generated specs through `check`, and calls through `judge`."""

import json
import os
from random import Random

from handoffs.domain import jsontext
from roles_app import spec as specs
from roles_app.gate import judge
from roles_app.gate.requests import DelegationRequest, ToolCall
from roles_app.gate.rulings import Situation
from tests.model import generate
from tests.model.reference.rules import Needs, Stage

# A long run multiplies each test's cases. See docs/develop/contributing.md.
SCALE = int(os.environ.get("MODEL_SCALE", "1"))
FIRST_SEED = int(os.environ.get("MODEL_SEED", "0"))


def seeds(count):
    return range(FIRST_SEED, FIRST_SEED + count * SCALE)


def check(spec):
    return specs.load(json.dumps(spec).encode(), name="generated")


def valid(draw):
    """The first spec from `draw` that passes `check`, and its compiled form."""
    for _ in range(50):
        if (report := check(spec := draw())).ok:
            return spec, report.spec
    raise AssertionError(f"`check` refuses nearly every generated spec: {report.errors}")


def cases(count):
    """For each seed: itself, its random numbers, a spec and the compiled spec."""
    for seed in seeds(count):
        rng = Random(seed)
        yield seed, rng, *valid(lambda rng=rng: generate.spec(rng))


def received(body):
    """As the API reads it, with exact decimals."""
    return jsontext.loads(json.dumps(body))


def tool_call(compiled, role, call, *, limits_reached=False):
    request = ToolCall(**received(call))
    ruling = judge(compiled, role, request)
    if limits_reached and ruling.meters:
        ruling = judge(compiled, role, request, Situation(full=dict.fromkeys(ruling.meters)))
    return needs_of(ruling)


def delegation(compiled, role, to, task, facts):
    request = DelegationRequest(to=to, task=task or "", facts=received(facts), run_id="run-1")
    return needs_of(judge(compiled, role, request))


def needs_of(ruling):
    if ruling.verdict == "deny":
        return Needs(ruling.code)
    needs = Needs(
        supervisors={rule.confirmed_by for rule in ruling.supervisors},
        stages=[Stage(s.id, s.team, s.approvals, frozenset(s.also)) for s in ruling.stages],
        limits=[(meter.policy, meter.rule) for meter in ruling.meters],
    )
    assert needs.verdict == ruling.verdict
    return needs


def explain(**parts):
    return "\n".join(f"{name}: {json.dumps(part, default=repr)}" for name, part in parts.items())
