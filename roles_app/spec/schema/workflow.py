"""The whole file, its steps and tools, and its roles, as written."""

from typing import Annotated

from pydantic import Field

from roles_app.spec.model.roles import Attribution
from roles_app.spec.model.tools import DEFAULT_TIMEOUT, Effect, Invocation, Tier
from roles_app.spec.model.workflow import StepClass
from roles_app.spec.schema import conduct
from roles_app.spec.schema.base import (
    Flag,
    Id,
    Integer,
    Many,
    Name,
    Node,
    Object,
    Text,
    Timeout,
    Window,
    choice,
)
from roles_app.spec.schema.handoffs import (
    Autonomy,
    Calendar,
    Handoff,
    NotBy,
    PayloadField,
    Rate,
    Sla,
    Stage,
)


class Step(Node):
    """A step of the inventory. An agent can record no other."""

    shorthand = "id"

    id: Id
    classification: Annotated[StepClass, choice(StepClass)] | None = Field(None, alias="class")
    irreversible: Flag | None = None
    next: Many[Id] = ()


class Tool(Node):
    """What a tool does, so that `check` can judge the rules for it."""

    id: Name
    effect: Annotated[Effect, choice(Effect)]
    targets: Many[Name] | None = None
    operations: Many[Name] | None = None


class OwnedBranch(Node):
    node_id: Id
    condition_id: Name


class Grants(Node):
    """Lets a reviewer also approve later calls like this one, by that agent in that run."""

    any: Many[Name] = ()
    at_most: Many[Name] = ()
    max_uses: Annotated[Integer, Field(ge=1, le=1_000_000)] = 20
    max_time: Timeout = 3600


class ReviewSample(Node):
    """People review this share of the calls that nobody saw, after they were allowed."""

    rate: Rate
    sla_ref: Text = ""


class ToolAuthority(Node):
    """How the role may call the tools that `tool_id` matches. Every match counts."""

    tool_id: Name
    invocation_rule: Annotated[Invocation, choice(Invocation)]
    scope_constraint: Text = ""
    deny_when: Text = ""
    ask_when: Text = ""
    confirm_when: Text = ""
    confirmed_by: Name | None = None
    timeout: Timeout = DEFAULT_TIMEOUT
    sla_ref: Text = ""
    title: Text = ""
    editable: Many[Name] = ()
    shows: Many[Name] = ()
    approvals: Annotated[Integer, Field(ge=1, le=100)] = 1
    stages: tuple[Stage, ...] = ()
    not_by: NotBy | None = None
    assign_to: Text = ""
    undo_window: Window = 0
    handoff: Id | None = None
    autonomy: Autonomy | None = None
    grants: Grants | None = None
    review_sample: ReviewSample | None = None


class Edge(Node):
    """A role that this one may give work to, and what crosses each way."""

    shorthand = "to"

    to: Name
    brief: Many[PayloadField] = ()
    deliverable: Many[PayloadField] = ()


class Role(Node):
    """A bounded function that an agent, or a person, performs."""

    role_id: Id
    accountability_attribution: Annotated[Attribution, choice(Attribution)] = "agent"
    sla_ref: Text = ""
    owned_units: Many[Id] = ()
    owned_branches: tuple[OwnedBranch, ...] = ()
    tool_authorities: tuple[ToolAuthority, ...] = ()
    read_only_sources: Many[Name] = ()
    write_targets: Many[Name] = ()
    prohibited_actions: Many[conduct.Prohibition] = ()
    output_constraints: Many[Text] = ()
    hitl_handoffs: tuple[Handoff, ...] = ()

    tier: Annotated[Tier, choice(Tier)] | None = None
    owns: Many[Name] = ()
    reads: Many[Name] = ()
    edges: Many[Edge] | None = None

    purpose: Text = ""
    goals: Many[Text] = ()
    version: Text = ""
    instructions: Text = ""
    persona: Object = {}
    memory: Object = {}
    metadata: Object = {}
    responsibilities: tuple[conduct.Responsibility, ...] = ()
    skills: conduct.Skills | None = None
    artifacts: tuple[conduct.Artifact, ...] = ()
    policies: tuple[conduct.Policy, ...] = ()
    behaviors: tuple[conduct.Behavior, ...] = ()
    metrics: tuple[conduct.Metric, ...] = ()
    delegation: conduct.Delegation | None = None

    @property
    def human(self) -> bool:
        return self.accountability_attribution == "human"


class Workflow(Node):
    """A Handrail workflow spec."""

    workflow: Id | None = None
    calendars: dict[Name, Calendar] = {}
    default_calendar: Name | None = None
    slas: dict[Name, Sla] = {}
    oversight: Text = ""
    steps: Many[Step] = ()
    tools: tuple[Tool, ...] = ()
    questions: Many[Name] = ()
    completion_owner: Name | None = None
    default_role: Name | None = None
    max_depth: Annotated[Integer, Field(ge=1, le=100)] = 5
    agent_roles: tuple[Role, ...]
