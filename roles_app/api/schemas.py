"""The answers, for OpenAPI. Views write their JSON directly, and tests hold the two equal."""

from datetime import datetime
from typing import Annotated, Any, Literal
from uuid import UUID

from pydantic import Field

from handoffs.api.schemas import Out
from handoffs.domain.states import Origin
from roles_app.gate.rulings import Verdict
from roles_app.spec.model.roles import Attribution

# Not the models' enums: OpenAPI would list those by their bare names, which other apps use too.
DelegationStatus = Literal[
    "denied", "pending", "rejected", "open", "delivered", "failed", "cancelled"
]
ItemType = Literal["brief", "confirmation", "finding", "behavior"]


class Check(Out):
    id: UUID
    verdict: Verdict = Field(description="Only `allow` is permission to act.")
    code: str = Field(description="Stable: programs may match on it.")
    reason: str = Field(description="Written for the model to read.")
    warnings: list[str]
    handoff: UUID | None = Field(description="A handoff that the check opened.")
    run_id: str
    role: str
    decision_origin: Origin


class ToolCheck(Check):
    tool: str
    supervisor: str | None = Field(description="The role that was asked to confirm it.")
    runs: bool = Field(description="False where a person's answers stand in for the tool.")
    granted_by: str | None = Field(None, description="With the code `granted`: whose approval.")


class ToolCheckInFull(ToolCheck):
    arguments: dict[str, Any] | None = Field(description="As sent, without edits. Null if erased.")
    facts: dict[str, Any] | None
    reads: list[str] | None
    writes: list[str] | None
    operation: str | None
    context: Any


Repeat = Annotated[bool, Field(description="This Idempotency-Key has already taken the answer.")]


class ResumedToolCheck(ToolCheckInFull):
    repeat: Repeat


class StepCheck(Check):
    step: str
    gate: UUID | None = Field(description="The accepted handoff that it used up.")
    other_gates: list[UUID] = Field([], description="Those of other kinds that it also used up.")
    branch: str | None
    owes: list[str] = Field(description="The kinds of handoff whose triggers its result fired.")


class RecordedStep(StepCheck):
    repeat: Repeat


class Delegation(Check):
    status: DelegationStatus
    to: str
    task: str | None
    brief: Any
    parent: UUID | None
    depth: int
    attempt: int
    deliverable: Any = Field(description="Null unless it is delivered.")
    attachments: list[UUID]
    correction: str | None = Field(description="Why its deliverable was sent back.")
    cause: str | None = Field(description="Why it failed or was cancelled.")
    tokens: int
    cost: float
    created_at: datetime
    expires_at: datetime | None
    ended_at: datetime | None


class ResumedDelegation(Delegation):
    repeat: Repeat


class Delegations(Out):
    items: list[Delegation]
    next: str | None


class SentFinding(Check):
    to: str | None = Field(description="The role; null where it went to a person.")


class ProvenanceRecord(Out):
    id: UUID
    type: str
    at: datetime
    name: str = Field(description="The tool, step, kind of handoff, or role that it went to.")
    role: str
    spawned_by: str | None = Field(description="For a built-in role: whose rules bound it.")
    agent: str
    spec_version: int
    verdict: Verdict | None
    code: str | None
    status: str | None = Field(description="Of the delegation or the handoff.")
    flags: list[str] = Field(description="The policies that it broke, as `mode:policy:rule`.")
    decision_origin: Origin
    granted_by: str | None = None
    accountable: Attribution
    by: list[str] = Field(description="The people who decided.")
    handoff: UUID | None
    gate: UUID | None
    other_gates: list[UUID] = Field([], description="Those of other kinds that it also used up.")
    about: UUID | None = Field(description="The record that it answers, or its parent.")
    branch: str | None
    owes: list[str]
    inputs_ref: str | None
    outputs_ref: str | None
    ok: bool | None
    ended_at: datetime | None


class Run(Out):
    run_id: str
    workflow: str
    status: Literal["open", "completed"]
    started_at: datetime
    completed_at: datetime | None
    task: Any
    result: Any
    owes: list[str]
    records: list[ProvenanceRecord]
    next: str | None


class Item(Out):
    id: UUID
    type: ItemType
    role: str
    run_id: str | None
    ref: UUID | None = Field(description="The delegation, tool call or finding.")
    body: dict[str, Any] | None
    lease: UUID
    leased_until: datetime
    tries: int
    restored: bool = Field(description="It may have been done since a restored backup was made.")
    created_at: datetime
    done_at: datetime | None


class Items(Out):
    items: list[Item]
    next: str | None
