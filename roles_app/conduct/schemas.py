"""The answers, for OpenAPI. Views write their JSON directly, and tests hold the two equal."""

from datetime import datetime
from typing import Any
from uuid import UUID

from pydantic import Field

from handoffs.api.schemas import Out
from roles_app.conduct.models import Firing
from roles_app.conduct.targets import Status
from roles_app.spec.model import conduct
from roles_app.spec.model.roles import Attribution
from roles_app.spec.model.tools import Invocation, Tier

Object = dict[str, Any]


class RoleSummary(Out):
    role: str
    workflow: str
    name: str
    description: str
    tier: Tier | None
    accountability_attribution: Attribution


class Roles(Out):
    items: list[RoleSummary]
    next: str | None
    default_role: str | None


class CardTool(Out):
    tool_id: str = Field(description="A name or a glob.")
    invocation_rule: Invocation
    description: str
    scope_constraint: str = Field(description="Prose, which nothing enforces.")
    deny_when: str | None
    terms: str = Field(description="The rule in words.")


class CardOutcome(Out):
    id: str
    label: str
    accepts: bool
    branch: str | None
    irreversible: bool


class CardHandoff(Out):
    kind: str
    name: str
    description: str
    trigger: str | None
    team: str
    teams: list[str] = Field(description="Those of all its stages, in order.")
    judgment: bool = Field(description="It needs a recommendation or candidates, and a source.")
    payload_schema: Object
    answers_schema: Object
    outcomes: list[CardOutcome]
    conditions: list[str]


class CardDelegationRule(Out):
    id: str
    task_patterns: list[str]
    autonomous: bool
    condition: str | None


class CardEdge(Out):
    to: str
    description: str
    brief_schema: Object
    deliverable_schema: Object
    any_task: bool = Field(description="Otherwise a task must match one of `rules`.")
    rules: list[CardDelegationRule]


class CardGiver(Out):
    role: str
    deliverable_schema: Object


class CardNamed(Out):
    id: str
    name: str
    description: str


class CardTrigger(Out):
    type: conduct.TriggerType
    event: str | None
    schedule: str | None
    condition: str | None
    parameters: Object


class CardAction(CardNamed):
    type: conduct.ActionType
    tool: str
    workflow: str
    message: str
    parameters: Object


class CardBehavior(CardNamed):
    context: conduct.Context
    priority: int
    trigger: CardTrigger
    actions: list[CardAction]


class MetricTarget(Out):
    value: float
    operator: conduct.Operator
    warning_threshold: float | None
    critical_threshold: float | None
    period: int | None = Field(description="Seconds.")


class CardMetric(CardNamed):
    type: conduct.MetricType
    unit: str
    labels: list[str]
    buckets: list[float]
    target: MetricTarget | None


class MissingSkill(Out):
    name: str
    min_version: str
    purpose: str
    reason: str


class RoleCard(RoleSummary):
    spec_version: int
    default_role: str | None
    context: conduct.Context
    system_prompt: str
    tools: list[CardTool] = Field(description="Those that it holds.")
    tool_rules: list[CardTool] = Field(description="Strictest first, the blocked ones included.")
    read_only_sources: list[str]
    write_targets: list[str]
    steps: list[str]
    branches: dict[str, list[str]]
    owns: list[str]
    reads: list[str]
    owns_completion: bool
    may_complete: bool = Field(description="It owns completion, or no role does.")
    handoffs: list[CardHandoff]
    edges: list[CardEdge]
    briefs_from: list[CardGiver] = Field(description="The roles that may give it work.")
    behaviors: list[CardBehavior] = Field(description="Those active in `context`.")
    metrics: list[CardMetric]
    purpose: str
    goals: list[str]
    version: str
    instructions: str
    persona: Object
    memory: Object
    metadata: Object
    responsibilities: list[Object]
    skills: dict[str, list[Object]]
    artifacts: list[Object]
    prohibited_actions: list[str]
    output_constraints: list[str]
    missing_skills: list[MissingSkill] | None = Field(description="Null without `?skills=`.")
    missing_optional_skills: list[MissingSkill] | None


class BehaviorFiring(Out):
    id: UUID
    role: str
    behavior: str
    trigger: conduct.TriggerType
    status: Firing.Status
    due_at: datetime
    reason: str = Field(description="Why it was skipped.")
    item: UUID | None = Field(description="The inbox item, once it has fired.")


class SkippedBehavior(Out):
    role: str
    behavior: str
    reason: str


class AnnouncedEvent(Out):
    id: UUID
    event: str | None = Field(description="Null once erased, as are the facts.")
    at: datetime
    context: conduct.Context | None
    facts: Object | None
    run_id: str | None
    behaviors: list[BehaviorFiring]
    skipped: list[SkippedBehavior]


class MetricSample(Out):
    id: UUID
    role: str
    metric: str
    run_id: str | None
    at: datetime
    value: float
    labels: dict[str, str]


class MetricFigures(Out):
    value: float | None = Field(description="The figure that is held against the target.")
    count: int
    sum: float
    min: float | None
    max: float | None
    mean: float | None
    percentiles: dict[str, float] = Field(description="p5, p50, p90, p95 and p99, by nearest rank.")


class MetricSeries(MetricFigures):
    labels: dict[str, str]


class MetricBucket(Out):
    up_to: float | None = Field(description="Inclusive. Null for what lies above the last bound.")
    count: int


class MetricReading(MetricFigures):
    workflow: str
    role: str
    metric: str
    name: str
    type: conduct.MetricType
    unit: str
    target: MetricTarget | None
    period: int = Field(description="The seconds, up to now, that the figures cover.")
    status: Status
    total: float | None = Field(description="A counter's sum since it began.")
    buckets: list[MetricBucket]
    series: list[MetricSeries]


class MetricReadings(Out):
    items: list[MetricReading]
    next: str | None
