"""What an agent sends to open a handoff."""

from collections.abc import Sequence
from functools import cache
from typing import Annotated, Any
from uuid import UUID

from pydantic import BaseModel, ConfigDict, Field, model_validator

from handoffs.domain import payloads
from handoffs.domain.errors import FieldError
from handoffs.domain.kinds import Rules
from handoffs.domain.states import Band, Priority

Name = Annotated[str, Field(min_length=1, max_length=200)]
Prose = Annotated[str, Field(max_length=20_000)]
Id = Annotated[UUID, Field(strict=False)]
# It is a secret, so it is left out of every stored copy and hash of its request.
CallbackUrl = Annotated[
    str | None,
    Field(
        exclude=True,
        repr=False,
        description="Gets a webhook when the handoff ends. It must be under the agent's prefix.",
    ),
]


class Strict(BaseModel):
    """Input in which a misspelt key or a wrong type is an error, never ignored or converted."""

    model_config = ConfigDict(extra="forbid", strict=True)

    @model_validator(mode="before")
    @classmethod
    def _null_is_left_out(cls, given: Any) -> Any:
        """Many serializers write null for an empty list, or for any value that was not set."""
        if isinstance(given, dict) and None in given.values():
            defaulted = _defaulted(cls)
            return {k: v for k, v in given.items() if v is not None or k not in defaulted}
        return given


@cache
def _defaulted(model: type[BaseModel]) -> set[str]:
    fields = model.model_fields.items()
    return {name for name, f in fields if not f.is_required() and f.default is not None}


class Recommendation(Strict):
    outcome: Name = Field(description="An outcome of the kind, or one of its conditions.")
    rationale: Prose | None = None
    confidence_band: Band | None = None
    condition: Name | None = None


class Candidate(Recommendation):
    outcome: Name = Field(description="What the agent proposes in this option.")
    id: Name | None = None
    label: Name | None = None


class Source(Strict):
    name: Name
    confidence_band: Band
    ref: Annotated[str, Field(max_length=2000)] | None = None
    note: Prose | None = None


class Evidence(Strict):
    """What the reviewer sees besides the payload."""

    recommendation: Recommendation | None = None
    candidates: list[Candidate] = Field(default_factory=list, max_length=50)
    sources: list[Source] = Field(default_factory=list, max_length=200)
    context: Any = Field(None, description="Shown to the reviewer; never part of the resume.")
    provenance_ref: Annotated[str, Field(min_length=1, max_length=2000)] | None = None
    agent_version: Name | None = Field(
        None, description="The model or prompt. A new one must earn its spot checks again."
    )
    # Only a handoff keeps it. The record of each allowed call would be several times larger.
    input_schema: dict[str, Any] | None = Field(
        None,
        exclude=True,
        description="The tool's JSON Schema. It labels the values and limits edits.",
    )
    masked: list[Annotated[str, Field(max_length=2000)]] = Field(
        default_factory=list, max_length=200, description="Paths of secrets, which nobody may edit."
    )


class OpenRequest(Evidence):
    kind: Name
    payload: dict[str, Any]
    run_id: Name | None = None
    role: Name | None = None
    priority: Priority = "normal"
    state: Any = Field(None, description="Returned by /resume. Reviewers never see it.")
    attachments: list[Id] = Field(default_factory=list, max_length=50)
    revises: Id | None = Field(None, description="A rejected handoff that this one corrects.")
    rejoin: bool = False
    parent: Id | None = Field(None, description="The delegation that this is part of.")
    answers_questions: bool = Field(False, description="Reviewers may ask this agent questions.")
    callback_url: CallbackUrl = None


class GateRequest(OpenRequest):
    """One that the gate makes for a call. An agent cannot send these fields to open a handoff."""

    facts: dict[str, Any] | None = None


def request_errors(rules: Rules, request: OpenRequest) -> list[FieldError]:
    errors = payloads.field_errors(
        rules.fields, request.payload, at="payload", closed=not rules.any_payload
    )
    if rules.judgment and not (request.recommendation or request.candidates):
        errors.append(
            FieldError("recommendation", "A judgment step needs a recommendation, or candidates.")
        )
    if rules.judgment and not request.sources:
        errors.append(FieldError("sources", "A judgment step needs at least one source."))
    if advice := request.recommendation:
        known = [*(outcome.id for outcome in rules.outcomes), *rules.conditions]
        errors += unknown_choice("recommendation.outcome", advice.outcome, known)
        errors += unknown_choice("recommendation.condition", advice.condition, rules.conditions)
    return errors


def unknown_choice(field: str, value: str | None, known: Sequence[str]) -> list[FieldError]:
    if value is None or value in known:
        return []
    hint = payloads.suggestion(value, known) or " Leave it out."
    return [FieldError(field, f"'{value}' is not declared for this kind.{hint}")]
