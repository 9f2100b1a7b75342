"""Which stages a kind, or the rules that match a tool call, ask for."""

import re
from collections.abc import Mapping, Sequence
from itertools import product, starmap
from typing import Any

from msgspec.structs import replace

from handoffs.domain import paths
from handoffs.domain.kinds import Rules
from handoffs.domain.payloads import editable_patterns
from handoffs.domain.stages import Stage
from roles_app.spec import Condition, Policy, Spec, ToolRule, conditions


class Unroutable(ValueError):
    """A stage's `when` cannot be evaluated, so nobody can say who must agree."""

    def __init__(self, message: str, names: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.names = names  # what that condition reads


def stages_of(kind: Rules, values: Mapping[str, Any]) -> list[Stage]:
    """Never empty. Raises Unroutable."""
    declared = kind.all_stages
    found = [stage for stage in declared if not stage.otherwise and _applies(stage, values)]
    if found := found or [stage for stage in declared if stage.otherwise]:
        return found
    raise Unroutable(f"No stage of '{kind.id}' applies to these values.")


def condition_of(stage: Stage) -> Condition | None:
    """A faulty one, which only a stored spec can have, cannot be evaluated."""
    try:
        return conditions.parse(stage.when) if stage.when else None
    except conditions.BadCondition:
        return conditions.prose(stage.when)


def _applies(stage: Stage, values: Mapping[str, Any]) -> bool:
    if (condition := condition_of(stage)) is None:
        return True
    value, problem = condition.evaluate(values)
    if value is None:
        said = f"The stage '{stage.id}' applies when `{condition}`, which cannot be evaluated"
        raise Unroutable(f"{said}: {problem}.", condition.names)
    return value


def rule_stages(rule: ToolRule, values: Mapping[str, Any] | None = None) -> list[Stage]:
    """Those that a call with these values needs or, without values, all that it could."""
    if (kind := rule.kind) is None:
        return []
    # A handoff that stands in for the tool has the call's arguments as its payload.
    seen = values if values is None or rule.runs else values["arguments"]
    stages = kind.all_stages if seen is None else stages_of(kind, seen)
    return [replace(stage, rule=f"tool:{rule.id}") for stage in stages]


def policy_stage(spec: Spec, policy: Policy) -> Stage:
    id = f"policy:{policy.id}"
    return Stage(id=id, name=policy.name, sla=spec.oversight, rule=id, from_policy=True)


def debt_stages(kind: Rules, stated: Sequence[Mapping[str, Any]] | None = None) -> list[Stage]:
    """For a call that waits while this kind is owed: those that these facts could need, or all."""
    rule = f"owed:{kind.id}"
    if not kind.stages:
        return [replace(_for_call(kind.all_stages[0], kind), id=rule, name=kind.name)]
    needed = {stage.id for facts in stated or [{}] for stage in _possible(kind.stages, facts)}
    return [_for_call(stage, kind) for stage in kind.stages if stated is None or stage.id in needed]


def _for_call(stage: Stage, kind: Rules) -> Stage:
    """The same people, without what reads the owed handoff's own payload."""
    not_by = tuple(replace(rule, owed=kind.id) for rule in stage.not_by)
    return replace(
        stage, rule=f"owed:{kind.id}", not_by=not_by, assign_to="", when="", otherwise=False
    )


def _covers(one: Stage, other: Stage) -> bool:
    """Whether people who satisfy one stage would satisfy the other."""
    same_people = one.team == other.team and {*one.also} <= {*other.also}
    return same_people and one.approvals >= other.approvals and {*one.not_by} >= {*other.not_by}


def _possible(stages: Sequence[Stage], facts: Mapping[str, Any]) -> list[Stage]:
    answers = [(stage, _foreseen(stage, facts)) for stage in stages if not stage.otherwise]
    found = [stage for stage, answer in answers if answer is not False]
    if any(answer for _, answer in answers):
        return found
    # `otherwise` never applies beside another stage, so its team need not agree twice.
    rest = (stage for stage in stages if stage.otherwise)
    return found + [stage for stage in rest if not any(_covers(s, stage) for s in found)]


def _foreseen(stage: Stage, facts: Mapping[str, Any]) -> bool | None:
    """None where the facts do not tell. The payload may have a field that they leave out."""
    if (condition := condition_of(stage)) is None:
        return True
    absent = (paths.get(facts, paths.split(name)) is paths.MISSING for name in condition.names)
    if re.search(r"\bhas\b", condition.cel or "") and any(absent):
        return None
    return condition.evaluate(facts).value


def editable_by_all(kinds: Sequence[Rules]) -> tuple[str, ...]:
    """The paths that each of these kinds lets a reviewer edit."""
    shared = editable_patterns(kinds[0])
    for kind in kinds[1:]:
        pairs = product(shared, editable_patterns(kind))
        shared = list(dict.fromkeys(filter(None, starmap(paths.overlap, pairs))))
    return tuple(map(paths.join, shared))
