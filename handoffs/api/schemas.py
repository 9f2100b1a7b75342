"""The API's answers, for OpenAPI. Views write their JSON directly, and tests hold the two equal."""

from datetime import datetime
from typing import Any
from uuid import UUID

from pydantic import BaseModel, ConfigDict, Field

from handoffs.domain.requests import Candidate, Recommendation, Source
from handoffs.domain.requirements import Cause
from handoffs.domain.states import Origin, Priority, StageStatus, Status


class Out(BaseModel):
    model_config = ConfigDict(extra="ignore")


class BadField(Out):
    field: str
    message: str


class Problem(Out):
    """An RFC 9457 problem."""

    type: str
    title: str
    status: int
    code: str = Field(description="Stable: programs may match on it.")
    detail: str
    errors: list[BadField]


class Decision(Out):
    outcome: str
    decision_origin: Origin
    by: list[str]
    at: datetime
    rationale: str | None
    answers: dict[str, Any]
    edits: dict[str, Any]
    condition: str | None
    candidate: int | str | None
    attachments: list[UUID] = Field([], description="Its voters' files. Left out if it has none.")
    grant: bool = Field(False, description="It also approved later calls.")
    bulk: bool = Field(False, description="It was one of a bulk decision.")


class Resume(Out):
    branch: str | None
    condition: str | None
    resumed_at: datetime | None
    payload: dict[str, Any] = Field({}, description="As approved. Only /resume gives it.")
    state: Any = Field(None, description="Only /resume gives it.")


class Result(Out):
    ok: bool
    detail: str | None


class Stage(Out):
    id: str
    team: str
    approvals: int
    status: StageStatus
    by: list[str] = Field(description="Who has agreed to the standing proposal, or who rejected.")


class Void(Out):
    code: Cause
    reason: str


class Question(Out):
    id: UUID
    text: str
    by: str


class Correction(Out):
    by: str
    at: datetime
    reason: str | None = Field(description="Null if erased.")


class Handoff(Out):
    id: UUID
    url: str = Field(description="The reviewer's page.")
    workflow: str
    spec_version: int
    role: str
    agent: str
    kind: str
    run_id: str
    title: str
    priority: Priority
    payload: dict[str, Any] | None = Field(description="As sent, without edits. Null if erased.")
    recommendation: Recommendation | None
    candidates: list[Candidate]
    sources: list[Source]
    context: Any
    facts: dict[str, Any] = Field(description="Those of the tool call that asked for it.")
    parent: UUID | None = Field(None, description="Only if its request named a delegation.")
    agent_version: str | None = Field(None, description="Only if its request named one.")
    provenance_ref: str | None
    input_schema: dict[str, Any] | None = Field(description="The part of it that is checked.")
    masked: list[str] = Field(description="The paths of the payload's secrets.")
    attachments: list[UUID]
    revises: UUID | None
    similar_to: UUID | None = Field(description="What `rejoin` did not join, as a detail differs.")
    status: Status
    void: Void | None = Field(description="Why Handrail ended it, or why its acceptance is void.")
    stage: str | None = Field(description="The stage that it waits for. Null once it has ended.")
    stages: list[Stage] = Field(description="Who must agree, in order. There is at least one.")
    digest: str
    opened_at: datetime
    warn_at: datetime
    due_at: datetime
    breached_at: datetime | None
    expires_at: datetime | None
    ended_at: datetime | None
    restored_at: datetime | None
    escalation_level: int
    teams: list[str]
    claimed_by: str | None
    answers_questions: bool
    question: Question | None = Field(description="The oldest that the agent has yet to answer.")
    held_until: datetime | None = Field(description="When its hold ends, if it is on hold.")
    final_at: datetime | None = Field(description="When the undo window of its `proposal` closes.")
    correction: Correction | None = Field(description="People marked its decision as wrong.")
    proposal: Decision | None = Field(description="The votes so far, while more are needed.")
    decision: Decision | None
    resume: Resume | None = Field(description="Null unless it was accepted.")
    result: Result | None
    erased: bool
    paused: bool = Field(description="A pause covers it. Its agent reads an acceptance as pending.")


class Resumed(Handoff):
    repeat: bool = Field(description="This Idempotency-Key has already taken the acceptance.")


class Handoffs(Out):
    items: list[Handoff]
    next: str | None


class Event(Out):
    type: str
    at: datetime
    actor: str
    data: dict[str, Any]


class Events(Out):
    items: list[Event]
    next: str | None


class Attachment(Out):
    id: UUID
    name: str
    content_type: str
    size: int
    sha256: str
