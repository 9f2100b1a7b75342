"""The fields that a role shares with a serialized RoleSpec, as written."""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from roles_app.spec.model import conduct
from roles_app.spec.model.tools import DEFAULT_TIMEOUT
from roles_app.spec.schema.base import (
    Count,
    Delay,
    Flag,
    Id,
    Integer,
    Many,
    Name,
    Node,
    Number,
    Object,
    Text,
    Timeout,
    choice,
)

RuleAction = Literal["allow", "deny"]


class Responsibility(Node):
    """Something that the role answers for."""

    id: Name
    phase: Text = ""
    priority: Text = ""


class Skill(Node):
    """A skill that an agent in this role should have."""

    shorthand = "name"

    name: Name = Field()
    min_version: Text = ""
    purpose: Text = ""


class Skills(Node):
    required: Many[Skill] = ()
    optional: Many[Skill] = ()


class Artifact(Node):
    """Something that the role produces."""

    id: Name
    type: Text = ""
    format: Text = ""
    required: Flag = False
    trigger: Text = ""


class Example(Node):
    """A tool call, step or delegation that the gate must deny."""

    shorthand = "tool"

    tool: Name | None = None
    arguments: Object | None = None
    reads: Many[Name] | None = None
    writes: Many[Name] | None = None
    operation: Name | None = None
    step: Name | None = None
    to: Name | None = None
    task: Text | None = None
    facts: Object | None = None

    def call(self) -> dict[str, Any]:
        keys = (key for key in self.keys() if key not in ("name", "description"))
        values = {key: value for key in keys if (value := getattr(self, key)) is not None}
        return {key: list(v) if isinstance(v, tuple) else v for key, v in values.items()}


class Prohibition(Node):
    """Something that the role may not do. `verify` tries its examples."""

    shorthand = "text"

    text: Text
    examples: Many[Example] = ()

    @model_validator(mode="before")
    @classmethod
    def _is_no_sentence_with_a_colon(cls, value: Any) -> Any:
        if isinstance(value, dict) and cls.keys().keys().isdisjoint(value):
            raise ValueError("It has no 'text'. Put a sentence in quotes if it holds ': '.")
        return value


class PolicyTarget(Node):
    """What a rule matches. `attributes` holds its limits, such as max_per_minute."""

    type: Annotated[conduct.TargetType, choice(conduct.TargetType)] | None = None
    pattern: Name = "*"
    attributes: Object = {}


class PolicyRule(Node):
    id: Id | None = None
    action: Annotated[RuleAction, choice(RuleAction)] = "deny"
    target: PolicyTarget | None = None
    condition: Text = ""
    reason: Text = ""


class Enforcement(Node):
    """What a violation leads to."""

    shorthand = "mode"

    mode: Annotated[conduct.Mode, choice(conduct.Mode)] | None = None
    message: Text = ""
    escalation: Text = ""


class Policy(Node):
    """Narrows what the role's tool rules and tier grant. Every rule that matches counts."""

    id: Id
    type: Annotated[conduct.PolicyType, choice(conduct.PolicyType)]
    enabled: Flag = True
    priority: Integer = 0
    rules: tuple[PolicyRule, ...] = ()
    enforcement: Enforcement | None = None


class BehaviorTrigger(Node):
    """A schedule is cron, or an offset from an announced event."""

    shorthand = "type"

    type: Annotated[conduct.TriggerType, choice(conduct.TriggerType)] | None = None
    event: Text = ""
    schedule: Text = ""
    time_zone: Name | None = None
    condition: Text = ""
    parameters: Object = {}


class Action(Node):
    id: Id | None = None
    type: Annotated[conduct.ActionType, choice(conduct.ActionType)] | None = None
    tool: Text = ""
    workflow: Text = ""
    message: Text = ""
    parameters: Object = {}


class Behavior(Node):
    """Actions that reach the role's inbox when the trigger fires."""

    id: Id
    context: Annotated[conduct.Context, choice(conduct.Context)] = "always"
    enabled: Flag = True
    priority: Integer = 0
    trigger: BehaviorTrigger
    actions: tuple[Action, ...] = ()


class MetricTarget(Node):
    value: Number
    operator: Annotated[conduct.Operator, choice(conduct.Operator)] = ">="
    warning_threshold: Number | None = None
    critical_threshold: Number | None = None
    period: Timeout | None = None


class Metric(Node):
    """A measure that agents record for the role."""

    id: Id
    type: Annotated[conduct.MetricType, choice(conduct.MetricType)]
    unit: Text = ""
    labels: Many[Name] = ()
    buckets: tuple[Number, ...] = ()
    target: MetricTarget | None = None


class DelegationRule(Node):
    """Lets some tasks go to some roles. Unless it is autonomous, a person approves each."""

    id: Id
    task_patterns: Many[Name] = ("*",)
    target_roles: Many[Name]
    autonomous: Flag = False
    priority: Integer = 0
    condition: Text = ""
    timeout: Timeout | None = None


class Budget(Node):
    max_concurrent: Count | None = None
    max_daily: Count | None = None
    max_tokens: Count | None = None
    max_cost: Annotated[Number, Field(ge=0)] | None = None
    currency: Text = ""


class RetryPolicy(Node):
    max_retries: Annotated[Count, Field(le=100)] = 0
    initial_delay: Delay = 1.0
    max_delay: Delay | None = None
    multiplier: Annotated[float, Field(ge=1, le=1000)] = 2.0


class Delegation(Node):
    """`enabled: false` stops all of the role's delegation, by edge and by tier too."""

    enabled: Flag = True
    rules: tuple[DelegationRule, ...] = ()
    budget: Budget | None = None
    default_timeout: Timeout = DEFAULT_TIMEOUT
    retry_policy: RetryPolicy | None = None
    sla_ref: Text = ""
