"""Tries everything that a spec forbids against the evaluator.

A probe passes only if it is denied for the right cause: a shut gate or a spent budget would hide a
rule that does not hold.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Literal, NamedTuple

from roles_app.gate import judge
from roles_app.gate.prohibitions import is_forbidden, try_example
from roles_app.gate.requests import Attempted, DelegationRequest, StepRequest, ToolCall
from roles_app.gate.rulings import DENY, Ruling
from roles_app.gate.steps import INVENTED
from roles_app.spec import Role, Spec
from roles_app.spec.model.tools import BUILT_IN_TOOLS, EDIT_TOOLS

Forbidden = Literal[
    "blocked tool", "unlisted tool", "unowned step", "invented step", "missing edge", "prohibition"
]

_CAUSES: dict[Forbidden, tuple[str, ...]] = {
    "blocked tool": ("blocked",),
    "unlisted tool": ("unlisted",),
    "unowned step": ("not_owner", "human_step"),
    "invented step": (INVENTED,),
    "missing edge": ("no_edge", "tier"),
}


class Probe(NamedTuple):
    role: str
    what: Forbidden
    name: str
    ruling: Ruling

    @property
    def held(self) -> bool:
        if self.what == "prohibition":
            return is_forbidden(self.ruling)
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
