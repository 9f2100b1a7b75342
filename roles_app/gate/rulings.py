"""What the evaluator is given besides a request, and what it answers."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from typing import Final, Literal
from uuid import UUID

import msgspec

from handoffs.domain.kinds import Rules
from handoffs.domain.stages import Route, Stage
from roles_app.gate.facts import Facts
from roles_app.gate.history import History
from roles_app.spec import Limit, Spec, ToolRule

Verdict = Literal["allow", "deny", "pending"]
ALLOW: Final = "allow"
DENY: Final = "deny"
PENDING: Final = "pending"

MOST_LISTED = 30


class Meter(msgspec.Struct, frozen=True):
    """One limit of one policy rule."""

    policy: str
    rule: str
    limit: Limit
    amount: Decimal = Decimal(0)  # for a cap on a sum: what this call adds
    group: str = ""  # and whose sum it adds to, where the cap has a `by`

    @property
    def place(self) -> tuple[str, str, str]:
        return self.policy, self.rule, self.limit.slot

    def key(self, role: str, run_id: str) -> tuple[str, ...]:
        """Tells its count from the others of one spec."""
        run = run_id if self.limit.per == "run" else ""
        return role, *self.place, run

    def fullness(self, oldest: datetime | None, now: datetime) -> "dict[Meter, float | None]":
        """For `Situation.full`. Under a limit of N, `oldest` is the time of the Nth latest use."""
        window = self.limit.seconds
        if self.limit.count == 0 or (oldest and window is None):
            return {self: None}
        wait = window - (now - oldest).total_seconds() if oldest and window else 0
        return {self: wait} if wait > 0 else {}


class Spending(msgspec.Struct, frozen=True):
    """A role's delegations: those under way, and the totals of the last 24 hours."""

    concurrent: int = 0
    daily: int = 0
    tokens: int = 0
    cost: Decimal = Decimal(0)


class Situation(msgspec.Struct, frozen=True, kw_only=True):
    """By default, a new run in which nothing has been used."""

    completed: bool = False
    full: Mapping[Meter, float | None] = {}  # seconds until each has room, if it ever will
    history: History = History()
    owed: tuple[str, ...] = ()  # for a tool call: the kinds of handoff that it must wait for
    stated: Mapping[str, Sequence[Facts]] = {}  # for those with stages: the facts that fired each
    depth: int = 1
    spending: Spending = Spending()


class Ruling(msgspec.Struct, frozen=True):
    verdict: Verdict
    code: str
    reason: str  # for the model: what stands in the way, and what to do about it
    warnings: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    kind: Rules | None = None  # people must approve it, on this form
    route: Route | None = None  # for a tool call: the stages of all the rules that ask
    asked_by: str = ""  # the name of the policy that asks for that person, if one does
    sole_rule: ToolRule | None = None  # the one rule that asks for a person, if nothing else does
    supervisors: tuple[ToolRule, ...] = ()  # roles must confirm it, before any person is asked
    meters: tuple[Meter, ...] = ()  # the limits that it counts towards
    gate: UUID | None = None  # the acceptance that it uses up
    other_gates: list[UUID] | None = None  # and those of other kinds, where several must sign
    tried: tuple[UUID, ...] = ()  # for a denial: the acceptances whose values it was judged with
    timeout: int = 0
    retry_after: int | None = None  # seconds, where time alone will lift this denial

    @property
    def supervisor(self) -> ToolRule | None:
        return self.supervisors[0] if self.supervisors else None

    @property
    def stages(self) -> tuple[Stage, ...]:
        """Who must agree. None need to, if this is empty."""
        if self.route:
            return tuple(progress.stage for progress in self.route.stages)
        return self.kind.all_stages if self.kind else ()

    def with_(self, **changes: object) -> "Ruling":
        return msgspec.structs.replace(self, **changes)


def deny(code: str, reason: str) -> Ruling:
    return Ruling(DENY, code, reason)


RUN_COMPLETED = deny("run_completed", "This run has been completed. Use a new run_id.")


def judge_role(spec: Spec, role: str, *, completed: bool = False) -> Ruling | None:
    """A denial where the role may do nothing at all."""
    if role not in spec.roles:
        return deny("unknown_role", f"The current spec has no role '{role}'. Stop this work.")
    if spec.roles[role].human:
        return deny("human_role", f"The role '{role}' is a person's. No agent may act in it.")
    return RUN_COMPLETED if completed else None


def listed(names: Iterable[str]) -> str:
    unique = list(dict.fromkeys(names))
    more = f" and {len(unique) - MOST_LISTED} more" if unique[MOST_LISTED:] else ""
    return ", ".join(unique[:MOST_LISTED]) + more if unique else "none"


def sentences(*parts: str) -> str:
    """Joins an author's words to ours, with or without their full stops."""
    spaced = (" ".join(part.split()) for part in parts)
    return " ".join(part if part[-1] in ".!?" else f"{part}." for part in spaced if part)
