"""A whole workflow, with its steps and the handoffs that stand between them."""

from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Literal

import msgspec
from msgspec.structs import replace

from handoffs.domain import jsontext
from handoffs.domain.calendars import Calendar
from handoffs.domain.kinds import Rules
from handoffs.domain.slas import Sla
from roles_app.spec.conditions import Condition
from roles_app.spec.model.autonomy import Plan
from roles_app.spec.model.conduct import Named
from roles_app.spec.model.roles import Role
from roles_app.spec.model.tools import EDIT_TOOLS, Tool

StepClass = Literal["deterministic", "judgment", "unsafe-to-automate"]
Ownership = Literal["human", "joint", "conditional", "agent", "unowned"]

ALERT_DEPTH = 3
DEFAULT_MAX_DEPTH = 5


class Trigger(msgspec.Struct, frozen=True, kw_only=True):
    """When a declared handoff is owed."""

    kind: str
    role: str
    steps: tuple[str, ...]  # it is evaluated on the results of these
    condition: Condition | None  # None, or prose: the agent asks when it sees fit
    mandatory: bool  # it is a gate, under `always` or AO5
    branches: tuple[str, ...]  # the steps that it resumes
    description: str = ""
    branch_note: str = ""
    nodes: tuple[str, ...] = ()  # its role's decision nodes, on which it is evaluated too
    autonomy: Plan | None = None
    main_branch: str = ""  # the handoff's own `resume_branch`, where an outcome resumes it

    @property
    def can_fire(self) -> bool:
        """Whether a step can make a run owe its handoff."""
        return self.condition is not None and self.condition.checked and bool(self.sources)

    @property
    def tests_bands(self) -> bool:
        """Whether a confidence band can fire it."""
        return bool(self.condition and self.condition.bands) and self.can_fire

    def holds(self, role: str, steps: Collection[str]) -> bool:
        """Whether the tool calls of a role with these steps wait while its handoff is owed."""
        return self.can_fire and (role == self.role or any(id in steps for id in self.branches))

    def unshown(self, kind: Rules) -> list[str]:
        """The facts that it reads and that are on no part of this form, apart from bands."""
        if not (self.condition and self.can_fire):
            return []
        others = {*self.condition.names} - {*self.condition.bands, "role", "facts", "branch"}
        shown = [f"{field.name}." for field in (*kind.fields, *kind.answers)]
        return [
            name
            for name in sorted(name.removeprefix("facts.") for name in others)
            if not any(f"{name}.".startswith(own) or own.startswith(f"{name}.") for own in shown)
        ]

    @property
    def sources(self) -> tuple[str, ...]:
        return (*self.steps, *self.nodes)


class Step(Named, frozen=True, kw_only=True):
    classification: StepClass | None = None
    irreversible: bool = False
    reversible: bool = False  # declared so, which a fallback needs

    owner: str | None = None
    ownership: Ownership = "unowned"
    rule: Literal["AO1", "AO2", "AO3", "AO4"] | None = None  # None where no rule applies
    feeds_irreversible: bool = False  # AO5
    recorders: tuple[str, ...] = ()  # the agent roles that own it; none for a person's step
    branches: Mapping[str, str] = {}  # each condition that its result may name, and whose it is
    kind: Rules | None = None  # `step:ID`, where it is a person's

    next: tuple[str, ...] = ()
    previous: tuple[str, ...] = ()  # the steps whose `next` has it
    triggers: tuple[Trigger, ...] = ()  # those that a machine evaluates on its result
    resumed_by: tuple[str, ...] = ()  # the declared kinds that have it as a branch
    gated: bool = False  # it uses up one acceptance whose branch it is
    gates: tuple[str, ...] = ()  # the kinds that make it so


class Spec(msgspec.Struct, frozen=True, kw_only=True, dict=True):
    workflow: str
    name: str
    description: str = ""

    teams: Mapping[str, str]  # slug to name, for every team but the managers
    reserved_teams: tuple[str, ...]  # those of them that only a person's step brings in
    calendars: Mapping[str, Calendar]
    slas: Mapping[str, Sla]  # named and inline
    oversight: Sla

    kinds: tuple[Rules, ...]  # the declared ones, then the reserved
    triggers: Mapping[str, Trigger]  # one for each declared kind
    anomaly_kind: Rules
    finding_kind: Rules

    roles: Mapping[str, Role]
    steps: Mapping[str, Step]
    tools: Mapping[str, Tool]

    questions: Mapping[str, str]  # each question's owner
    completion_owner: str | None = None
    default_role: str | None = None
    max_depth: int = DEFAULT_MAX_DEPTH
    counters: Mapping[str, tuple[str, str]] = {}  # set by `apply`: see spec/counters.py

    @property
    def declared_kinds(self) -> tuple[Rules, ...]:
        return tuple(kind for kind in self.kinds if kind.hook is None)

    @property
    def reserved_kinds(self) -> tuple[Rules, ...]:
        return tuple(kind for kind in self.kinds if kind.hook is not None)

    @property
    def agent_roles(self) -> tuple[str, ...]:
        """The declared roles that a key may hold."""
        return tuple(r.id for r in self.roles.values() if not r.human and not r.built_in)

    @cached_property
    def names(self) -> frozenset[str]:
        """Its roles, tools, steps and branches. Any other name is an agent's own word."""
        tools = (rule.id for role in self.roles.values() for rule in role.tool_rules)
        branches = (name for step in self.steps.values() for name in step.branches)
        return frozenset((*self.roles, *self.tools, *tools, *EDIT_TOOLS, *self.steps, *branches))

    @property
    def digest(self) -> str:
        """A hash of the meaning: comments, layout, key order and spelling of units do not count."""
        # Each trigger is hashed once, and not again for every step that it follows.
        steps = {id: replace(step, triggers=()) for id, step in self.steps.items()}
        return jsontext.fingerprint(replace(self, steps=steps, counters={}))

    def kind(self, role: str, id: str) -> Rules | None:
        return self._kinds.get((role, id))

    def declared_kind(self, id: str) -> Rules | None:
        return self.kind(self.triggers[id].role, id) if id in self.triggers else None

    @cached_property
    def holding(self) -> dict[str, list[Trigger]]:
        """By role: the triggers that hold its tool calls."""
        return {
            id: [t for t in self.triggers.values() if t.holds(id, (*role.units, *role.branches))]
            for id, role in self.roles.items()
        }

    @cached_property
    def _kinds(self) -> dict[tuple[str, str], Rules]:
        return {(kind.role, kind.id): kind for kind in self.kinds}

    @cached_property
    def plans(self) -> dict[tuple[str, str], Plan]:
        """By role and kind."""
        rules = (rule for role in self.roles.values() for rule in role.tool_rules)
        of_tools = {(r.kind.role, r.kind.id): r.autonomy for r in rules if r.kind and r.autonomy}
        return of_tools | {
            (t.role, t.kind): t.autonomy for t in self.triggers.values() if t.autonomy
        }

    @cached_property
    def rule_digests(self) -> dict[tuple[str, str], str]:
        """A hash of each rule that has a plan or grants, which lapse when it changes."""
        return {
            (kind.role, kind.id): jsontext.fingerprint(self._rule_of(kind))[:32]
            for kind in self.kinds
            if kind.has_plan or kind.grants
        }

    def _rule_of(self, kind: Rules) -> object:
        if kind.hook is None:
            return kind, self.triggers[kind.id]
        rule = next(rule for rule in self.roles[kind.role].tool_rules if rule.kind == kind)
        return rule, self.tools.get(rule.id)

    def tool(self, name: str) -> Tool | None:
        """The declared tool of this name, in any letter case."""
        return self.tools.get(name) or self._folded_tools.get(name.casefold())

    @cached_property
    def _folded_tools(self) -> dict[str, Tool]:
        return {tool.id.casefold(): tool for tool in reversed([*self.tools.values()])}

    def steps_after(self, *steps: str, stop_at: str | None = None) -> set[str]:
        """Every step that `next` leads to from these, going no further than `stop_at`."""
        reached: set[str] = set()
        waiting = [following for step in steps for following in self.steps[step].next]
        while waiting:
            if (following := waiting.pop()) not in reached:
                reached.add(following)
                waiting += () if following == stop_at else self.steps[following].next
        return reached
