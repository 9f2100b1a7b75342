"""Which stages a kind, or the rules that match a tool call, ask for."""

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


def debt_stage(kind: Rules) -> Stage:
    """For a call that waits while this kind of handoff is owed: that of the first team it asks."""
    id, first = f"owed:{kind.id}", kind.all_stages[0]
    return Stage(id=id, name=kind.name, sla=first.sla, approvals=first.approvals, rule=id)


def editable_by_all(kinds: Sequence[Rules]) -> tuple[str, ...]:
    """The paths that each of these kinds lets a reviewer edit."""
    shared = editable_patterns(kinds[0])
    for kind in kinds[1:]:
        pairs = product(shared, editable_patterns(kind))
        shared = list(dict.fromkeys(filter(None, starmap(paths.overlap, pairs))))
    return tuple(map(paths.join, shared))
