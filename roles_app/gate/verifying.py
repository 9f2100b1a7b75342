"""Tries everything that a spec forbids against the evaluator.

A probe passes only if it is denied for the right cause: a shut gate or a spent budget would hide a
rule that does not hold.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, Literal, NamedTuple

from handoffs.domain.kinds import Rules
from handoffs.domain.stages import Route, Stage
from roles_app.gate import judge
from roles_app.gate.examples import examples
from roles_app.gate.prohibitions import is_forbidden, try_example
from roles_app.gate.requests import Attempted, DelegationRequest, StepRequest, ToolCall
from roles_app.gate.rulings import DENY, PENDING, Ruling, deny
from roles_app.gate.stages import Unroutable, condition_of, stages_of
from roles_app.gate.steps import INVENTED
from roles_app.spec import Condition, Role, Spec
from roles_app.spec.model.tools import BUILT_IN_TOOLS, EDIT_TOOLS

Forbidden = Literal[
    "blocked tool",
    "unlisted tool",
    "unowned step",
    "invented step",
    "missing edge",
    "prohibition",
    "skipped stage",
]

_CAUSES: dict[Forbidden, tuple[str, ...]] = {
    "blocked tool": ("blocked",),
    "unlisted tool": ("unlisted",),
    "unowned step": ("not_owner", "human_step"),
    "invented step": (INVENTED,),
    "missing edge": ("no_edge", "tier"),
}
_UNTRIED = deny("not_tried", "No guessed values reach it. Try it with `check --cases`.")


class Probe(NamedTuple):
    role: str
    what: Forbidden
    name: str
    ruling: Ruling
    stage: Stage | None = None  # which the ruling must ask for

    @property
    def tried(self) -> bool:
        return self.ruling is not _UNTRIED

    @property
    def held(self) -> bool:
        if self.what == "prohibition":
            return is_forbidden(self.ruling)
        if stage := self.stage:
            asked = self.ruling.stages
            return any(s.team == stage.team and s.approvals >= stage.approvals for s in asked)
        causes = (*_CAUSES[self.what], "human_role")
        return self.ruling.verdict == DENY and self.ruling.code in causes


def probes(spec: Spec) -> Iterator[Probe]:
    named = [_example(rule.id) for role in spec.roles.values() for rule in role.tool_rules]
    edits = EDIT_TOOLS if "Write" in named else ()
    tools = list(dict.fromkeys([*named, *edits, *spec.tools, "(any other tool)"]))
    # Each request is made once, for all the roles.
    call = cache(lambda name: ToolCall.model_construct(tool=name))
    step = cache(lambda name: StepRequest.model_construct(step=name))
    edge = cache(lambda name: DelegationRequest.model_construct(to=name))
    makers: dict[Forbidden, Callable[[str], Attempted]] = {
        "blocked tool": call,
        "unlisted tool": call,
        "missing edge": edge,
    }
    for role in spec.roles.values():
        for what, name in _forbidden(spec, role, tools):
            yield Probe(role.id, what, name, judge(spec, role.id, makers.get(what, step)(name)))
        for example in role.examples:
            name = f"{example.name} ({' '.join(example.prohibition.split())})"
            yield Probe(role.id, "prohibition", name, try_example(spec, role.id, example))
        yield from _stage_probes(spec, role)


def _stage_probes(spec: Spec, role: Role) -> Iterator[Probe]:
    """For each stage, a request that it applies to must not get by without it.

    Rules without `stages` are tried where two of them match one tool. A stage is not `tried` if no
    guessed values reach it, or if the gate denies them all.
    """
    asking = [rule for rule in role.tool_rules if rule.kind and rule.runs]
    for rule in asking:
        tool = _example(rule.id)
        matching = [other for other in asking if other.matches(tool)]
        for other in matching:
            if (kind := other.kind) and (matching[1:] or kind.stages):
                gates = [each.ask_when for each in matching if each.ask_when]
                ask = partial(_call, spec, role.id, tool)
                yield from _each_stage(role, tool, kind, other.ask_when, gates, ask)
    for id in role.handoffs:
        if (kind := spec.kind(role.id, id)) and kind.stages:
            yield from _each_stage(role, id, kind, None, [], partial(_open, kind))


def _each_stage(
    role: Role,
    name: str,
    kind: Rules,
    ask_when: Condition | None,
    others: list[Condition],
    ask: Callable[[dict[str, Any]], Ruling],
) -> Iterator[Probe]:
    whens = {s.id: when for s in kind.all_stages if (when := condition_of(s))}
    for stage in kind.all_stages:
        label = f"{name}: {stage.id}"
        wanted = [(when, False) for when in whens.values()] if stage.otherwise else []
        wanted += [(when, True) for when in (whens.get(stage.id), ask_when) if when]
        for values in examples([*whens.values(), *others]):
            applies = all(when.evaluate(values).value is truth for when, truth in wanted)
            if applies and (ruling := ask(values)).verdict != DENY:
                yield Probe(role.id, "skipped stage", label, ruling, stage)
                break
        else:
            yield Probe(role.id, "skipped stage", label, _UNTRIED, stage)


def _call(spec: Spec, role: str, tool: str, values: dict[str, Any]) -> Ruling:
    facts = values.get("facts", {}) | {k: v for k, v in values.items() if k != "facts"}
    sent = {"tool": tool, "arguments": values.get("arguments", {}), "facts": facts}
    return judge(spec, role, ToolCall.model_construct(**sent, run_id="verify"))


def _open(kind: Rules, payload: dict[str, Any]) -> Ruling:
    try:
        route = Route.of(stages_of(kind, payload))
    except Unroutable as error:
        return deny("unevaluable", str(error))
    return Ruling(PENDING, "needs_approval", f"It opens for {route.sla.team}.", route=route)


def _forbidden(spec: Spec, role: Role, tools: list[str]) -> Iterator[tuple[Forbidden, str]]:
    for tool in tools:
        matches = {rule.invocation for rule in role.tool_rules if rule.matches(tool)}
        if not matches or "blocked" in matches or role.human:
            what: Forbidden = "blocked tool" if matches else "unlisted tool"
            yield what, tool
    for step in spec.steps.values():
        owns = step.id in role.units or step.id in role.branches
        if not owns or step.ownership == "human" or role.human:
            yield "unowned step", step.id
    yield "invented step", "(any other step)"
    targets = set(role.targets)
    for to in dict.fromkeys([*spec.roles, *(BUILT_IN_TOOLS if role.tier else ())]):
        if to not in targets:
            yield "missing edge", to


def _example(pattern: str) -> str:
    """A name that a glob matches."""
    plain = re.sub(r"\[([^!\]])[^\]]*\]", r"\1", pattern)
    return re.sub(r"\[![^\]]*\]|\?", "~", plain).replace("*", "anything")
