"""What agents send."""

from decimal import Decimal
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, WithJsonSchema
from pydantic_core import PydanticCustomError

from handoffs.domain.requests import CallbackUrl, Evidence, Id, Name, Prose, Strict
from handoffs.domain.states import Priority

MOST_SPENT = 10**12


def _number(value: Any) -> Decimal:
    if type(value) not in (int, Decimal):
        raise PydanticCustomError("number_type", "This must be a number")
    return Decimal(value)


Number = BeforeValidator(_number)
Text = Annotated[str, Field(min_length=1, max_length=20_000, pattern=r"\S")]
Ref = Annotated[str, Field(min_length=1, max_length=2000)]
Targets = Annotated[list[Ref], Field(max_length=100)]
Cost = Annotated[
    Decimal,
    Field(ge=0, le=MOST_SPENT),
    Number,
    WithJsonSchema({"type": "number", "minimum": 0, "maximum": MOST_SPENT}),
]
Severity = Annotated[
    Literal["low", "medium", "high", "critical"],
    BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value),
]


class InRole(Strict):
    role: Name | None = Field(None, description="May be left out where the key has one role.")


class InRun(InRole):
    run_id: Name | None = Field(None, description="Left out, it gets a fresh one.")


class ToolCall(InRun, Evidence):
    tool: Name
    arguments: dict[str, Any] = {}
    facts: dict[str, Any] = Field({}, description="What conditions may read besides arguments.")
    reads: Targets | None = None
    writes: Targets | None = None
    operation: Name | None = None
    parent: Id | None = Field(None, description="The delegation that this call is part of.")
    priority: Priority = "normal"
    state: Any = Field(None, description="Returned by /resume. Reviewers never see it.")
    attachments: Annotated[list[Id], Field(max_length=50)] = []
    revises: Id | None = Field(None, description="A rejected handoff that this call corrects.")
    rejoin: bool = False
    answers_questions: bool = Field(False, description="Reviewers may ask this agent questions.")
    callback_url: CallbackUrl = None


class Confirmation(InRole):
    confirmed: bool
    reason: Prose | None = None


class ToolResult(Strict):
    ok: bool
    detail: Prose | None = None


class StepRequest(InRun):
    step: Name
    facts: dict[str, Any] = {}
    inputs_ref: Ref | None = None


class StepResult(Strict):
    branch: Name | None = None
    facts: dict[str, Any] = {}
    outputs_ref: Ref | None = None


class DelegationRequest(InRun):
    to: Name
    task: Annotated[str, Field(max_length=2000)] = ""
    brief: Any = Field(None, description="An object, where the edge has a contract.")
    facts: dict[str, Any] = {}
    parent: Id | None = Field(None, description="The delegation that this role is working on.")
    rejoin: bool = False


class Spent(InRole):
    tokens: Annotated[int, Field(ge=0, le=MOST_SPENT)] = 0
    cost: Cost = Decimal(0)


class Deliverable(Spent):
    deliverable: Any = Field(description="An object, where the edge has a contract.")
    attachments: Annotated[list[Id], Field(max_length=50)] = []


class Failure(Spent):
    reason: Text


class Return(InRole):
    reason: Text


class Withdrawal(InRole):
    reason: Prose | None = None


class Finding(InRun):
    to: Name | None = Field(None, description="A role above this one. Default: the nearest.")
    title: Annotated[str, Field(min_length=1, max_length=2000)]
    detail: Any = None
    severity: Severity | None = None
    location: Ref | None = None
    recommendation: Prose | None = None


class RunStart(InRun):
    task: Any = None


class Completion(InRole):
    result: Any = None


Attempted = ToolCall | StepRequest | DelegationRequest
