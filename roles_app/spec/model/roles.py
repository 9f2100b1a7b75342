"""A role: what it owns, may call, may delegate, and is told."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Literal

import msgspec

from handoffs.domain.kinds import Rules
from roles_app.spec.model.conduct import Behavior, Delegation, Edge, Metric, Named, Policy
from roles_app.spec.model.tools import Tier, ToolRule

Attribution = Literal["agent", "shared", "human"]


class Responsibility(Named, frozen=True, kw_only=True):
    phase: str = ""
    priority: str = ""


class Skill(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    description: str = ""
    min_version: str = ""
    purpose: str = ""


class Skills(msgspec.Struct, frozen=True, kw_only=True):
    required: tuple[Skill, ...] = ()
    optional: tuple[Skill, ...] = ()


class Artifact(Named, frozen=True, kw_only=True):
    type: str = ""
    format: str = ""
    required: bool = False
    trigger: str = ""


class Card(msgspec.Struct, frozen=True, kw_only=True):
    """What is kept, shown and served, and that no gate reads."""

    purpose: str = ""
    goals: tuple[str, ...] = ()
    version: str = ""
    instructions: str = ""
    persona: Mapping[str, Any] = {}
    memory: Mapping[str, Any] = {}
    metadata: Mapping[str, Any] = {}
    responsibilities: tuple[Responsibility, ...] = ()
    skills: Skills = Skills()
    artifacts: tuple[Artifact, ...] = ()
    prohibited_actions: tuple[str, ...] = ()
    output_constraints: tuple[str, ...] = ()


class Example(msgspec.Struct, frozen=True, kw_only=True):
    """A call that breaks one of the role's prohibited actions."""

    name: str  # the tool, the step, or the role that it delegates to
    prohibition: str
    call: Mapping[str, Any]  # as an agent would send it


class Role(Named, frozen=True, kw_only=True, dict=True):
    attribution: Attribution = "agent"
    tier: Tier | None = None
    built_in: bool = False
    card: Card = Card()
    examples: tuple[Example, ...] = ()

    units: tuple[str, ...] = ()
    branches: Mapping[str, tuple[str, ...]] = {}  # each node's conditions
    handoffs: tuple[str, ...] = ()  # its declared kinds

    tool_rules: tuple[ToolRule, ...] = ()  # strictest first, the tier's included
    read_only_sources: tuple[str, ...] = ()
    write_targets: tuple[str, ...] = ()
    policies: tuple[Policy, ...] = ()  # the enabled ones, highest priority first
    confirmation_kind: Rules | None = None  # what a `confirm` policy, or an owed handoff, opens

    behaviors: tuple[Behavior, ...] = ()  # the enabled ones, highest priority first
    metrics: Mapping[str, Metric] = {}

    owns: tuple[str, ...] = ()  # questions
    reads: tuple[str, ...] = ()  # roles whose deliverables it may read
    edges: Mapping[str, Edge] = {}  # as declared, by target
    spawns: tuple[str, ...] = ()  # whom it may give any task: by tier or edge, under the ceiling
    delegation: Delegation = Delegation()  # its rules' targets are under the ceiling too

    @property
    def human(self) -> bool:
        """No agent key may hold it."""
        return self.attribution == "human"

    @cached_property
    def targets(self) -> tuple[str, ...]:
        """Every role to which it could delegate something."""
        by_rule = (to for rule in self.delegation.rules for to in rule.target_roles)
        return tuple(dict.fromkeys((*self.spawns, *by_rule)))

    def tool_rule(self, tool: str) -> ToolRule | None:
        """The strictest match. None is an unlisted tool, which is blocked."""
        return next((rule for rule in self.tool_rules if rule.matches(tool)), None)
