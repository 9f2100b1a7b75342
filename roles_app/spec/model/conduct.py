"""A role's policies, behaviors, metrics and delegation."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any, Literal

import msgspec

from handoffs.domain.kinds import Field, Rules
from roles_app.spec.conditions import Condition
from roles_app.spec.model.tools import DEFAULT_TIMEOUT, glob_covers, glob_matches

PolicyType = Literal[
    "tool_access", "data_access", "action_limit", "rate_limit", "confirmation_required"
]
Mode = Literal["block", "confirm", "warn", "audit"]  # strictest first
TargetType = Literal["tool", "data", "operation", "resource"]
Context = Literal["meeting", "chat", "autonomous", "always"]
TriggerType = Literal["event", "schedule", "condition", "manual"]
ActionType = Literal["tool_call", "message", "workflow"]
MetricType = Literal["counter", "gauge", "histogram", "summary"]
Operator = Literal[">=", "<=", "==", ">", "<"]


class Named(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    name: str = ""  # for people; made from the id where the spec gives none
    description: str = ""


class Sum(msgspec.Struct, frozen=True, kw_only=True):
    of: str  # a path, as a condition names it
    value: Decimal
    by: str = ""  # each value at this path has a sum of its own


class Limit(msgspec.Struct, frozen=True, kw_only=True):
    """The most calls in a window or, with `sum`, the most that their amounts may add up to."""

    per: Literal["minute", "hour", "day", "run"]
    count: int | None = None
    seconds: int | None  # the window; None for a run
    sum: Sum | None = None

    def __str__(self) -> str:
        if self.sum is None:
            return f"{self.count} per {self.per}"
        each = f" for each {self.sum.by}" if self.sum.by else ""
        return f"{self.sum.value:f} in total of {self.sum.of} per {self.per}{each}"

    @property
    def slot(self) -> str:
        """Tells it from the other limits of its rule."""
        return f"sum-{self.per}" if self.sum else self.per


class PolicyRule(Named, frozen=True, kw_only=True):
    """With `limits`, a match is a violation only past one of them, whatever the `action`."""

    action: Literal["allow", "deny"]
    target_type: TargetType
    pattern: str
    limits: tuple[Limit, ...] = ()
    attributes: Mapping[str, Any] = {}  # the others, which are only shown
    condition: Condition | None = None
    reason: str = ""

    @property
    def restricts(self) -> bool:
        return self.action == "deny" or bool(self.limits)

    def shuts_out(self, other: "PolicyRule") -> bool:
        """Whether it denies every call that `other` matches.

        An `allow` with a limit exempts from such a rule alone, which would leave nothing to count.
        """
        if self.action != "deny" or self.limits or self.condition:
            return False
        if self.target_type != other.target_type:
            return self.pattern == "*"
        return glob_covers(self.pattern, other.pattern, forbids=True)


class Policy(Named, frozen=True, kw_only=True):
    type: PolicyType
    priority: int = 0
    rules: tuple[PolicyRule, ...] = ()
    mode: Mode = "block"
    message: str = ""
    escalation: str = ""  # whom to tell, in the author's words


class Schedule(msgspec.Struct, frozen=True, kw_only=True):
    """Either `cron`, or an `offset` from an announced `event`."""

    text: str
    cron: str | None = None
    time_zone: str | None = None  # of `cron`; None is the site's
    event: str | None = None  # None where the spec names none: it never fires
    offset: int = 0  # negative is before the event


class Action(Named, frozen=True, kw_only=True):
    type: ActionType
    tool: str = ""
    workflow: str = ""
    message: str = ""
    parameters: Mapping[str, Any] = {}


class Behavior(Named, frozen=True, kw_only=True):
    context: Context = "always"
    priority: int = 0
    trigger: TriggerType = "manual"
    event: str = ""
    schedule: Schedule | None = None
    condition: Condition | None = None  # with another type of trigger, it must hold too
    parameters: Mapping[str, Any] = {}
    actions: tuple[Action, ...] = ()


class Target(msgspec.Struct, frozen=True, kw_only=True):
    value: Decimal
    operator: Operator = ">="
    warning_threshold: Decimal | None = None
    critical_threshold: Decimal | None = None
    period: int | None = None


class Metric(Named, frozen=True, kw_only=True):
    type: MetricType
    unit: str = ""
    labels: tuple[str, ...] = ()
    buckets: tuple[Decimal, ...] = ()  # ascending
    target: Target | None = None


class Edge(msgspec.Struct, frozen=True, kw_only=True):
    """A contract with no fields takes anything."""

    to: str
    name: str = ""
    description: str = ""
    brief: tuple[Field, ...] = ()
    deliverable: tuple[Field, ...] = ()


class DelegationRule(Named, frozen=True, kw_only=True):
    task_patterns: tuple[str, ...]
    target_roles: tuple[str, ...]
    autonomous: bool = False
    priority: int = 0
    condition: Condition | None = None
    timeout: int = DEFAULT_TIMEOUT  # its own, or else the role's default
    kind: Rules | None = None  # the approval, unless it is autonomous

    def matches(self, to: str, task: str) -> bool:
        if to not in self.target_roles:
            return False
        spellings = [task]
        if not self.autonomous:  # a stray space or an invisible character must not skip a person
            spellings.append("".join(filter(str.isprintable, task)).strip())
        return any(
            glob_matches(pattern, spelling, forbids=not self.autonomous)
            for pattern in self.task_patterns
            for spelling in spellings
        )


class Budget(msgspec.Struct, frozen=True, kw_only=True):
    """None is no limit."""

    max_concurrent: int | None = None
    max_daily: int | None = None
    max_tokens: int | None = None
    max_cost: Decimal | None = None
    currency: str = ""


class RetryPolicy(msgspec.Struct, frozen=True, kw_only=True):
    max_retries: int = 0
    initial_delay: float = 1.0
    max_delay: float = float(DEFAULT_TIMEOUT)
    multiplier: float = 2.0


class Delegation(msgspec.Struct, frozen=True, kw_only=True):
    enabled: bool = True  # False closes the role's edges and its tier's spawn rights too
    rules: tuple[DelegationRule, ...] = ()  # highest priority first
    budget: Budget = Budget()
    default_timeout: int = DEFAULT_TIMEOUT
    retry_policy: RetryPolicy = RetryPolicy()
