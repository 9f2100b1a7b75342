"""Handoffs: asking, waiting and taking back."""

from typing import Annotated, Any
from uuid import UUID

from ninja import Router
from pydantic import AwareDatetime, BeforeValidator, Field
from pydantic_core import PydanticCustomError

from handoffs.actions import holding, questions, withdrawing
from handoffs.actions.idempotency import Repeated
from handoffs.api import schemas
from handoffs.api.http import IDEMPOTENT, ApiResponse, Request, agent_of, person_of, responses
from handoffs.api.reading import HANDOFF
from handoffs.api.repeats import keyed_person, once
from handoffs.domain.questions import Question
from handoffs.domain.requests import Id, Name, Prose, Strict
from handoffs.queries.documents import document

router = Router(tags=["Handoffs: asking, waiting and taking back"])


class NewQuestion(Strict):
    text: Prose


class AnswerToQuestion(Strict):
    text: Prose
    attachments: list[Id] = Field(default_factory=list, max_length=50)


class NewHold(Strict):
    reason: Prose
    until: Annotated[AwareDatetime, Field(strict=False)] | None = Field(
        None, description="Left out, it lasts as long as the SLA's `max_hold` allows."
    )


def _duration(value: Any) -> Any:
    """One error for a wrong value, where the union would give one for each of its types."""
    if type(value) is int or (isinstance(value, str) and 1 <= len(value) <= 200):
        return value
    raise PydanticCustomError("duration", 'Give a time such as "2 h", or a whole number of seconds')


class DeadlineExtension(Strict):
    by: Annotated[Name | int, BeforeValidator(_duration)] = Field(
        description="Working time, such as `2 h`, or a number of seconds."
    )
    reason: Prose


class VoteWithdrawal(Strict):
    reason: Prose = Field("", description="May be left out in the undo window.")
    voter: Name | None = Field(None, description="For a manager. Default: the latest voter.")


class NewCorrection(Strict):
    reason: Prose


@router.post(
    "/handoffs/{uuid:id}/questions",
    response=responses({200: schemas.Question, 201: schemas.Question}),
    openapi_extra=IDEMPOTENT,
)
def ask_the_agent(request: Request, id: UUID, body: NewQuestion) -> ApiResponse:
    """For a handoff that was opened with `answers_questions`. It stays pending, and is yours."""
    actor = keyed_person(request, body)
    try:
        return ApiResponse(questions.ask_question(id, actor=actor, text=body.text), 201)
    except Repeated as first:
        return ApiResponse(Question(UUID(first.data["question"]), body.text.strip(), actor.email))


@router.post("/handoffs/{uuid:id}/questions/{uuid:question_id}/answer", response=HANDOFF)
def answer_a_question(
    request: Request, id: UUID, question_id: UUID, body: AnswerToQuestion
) -> ApiResponse:
    """The payload does not change. Resume again to go on waiting."""
    actor, said = agent_of(request), body.model_dump()
    return ApiResponse(document(questions.answer_question(id, question_id, actor=actor, **said)))


@router.post("/handoffs/{uuid:id}/hold", response=HANDOFF, openapi_extra=IDEMPOTENT)
def put_on_hold(request: Request, id: UUID, body: NewHold) -> ApiResponse:
    """Stops the clock. `held_until` in the answer says for how long the SLA allows that."""
    return once(holding.hold_handoff, request, id, body)


@router.delete("/handoffs/{uuid:id}/hold", response=HANDOFF)
def end_the_hold(request: Request, id: UUID) -> ApiResponse:
    return ApiResponse(document(holding.end_hold(id, actor=person_of(request))))


@router.post("/handoffs/{uuid:id}/extend", response=HANDOFF, openapi_extra=IDEMPOTENT)
def extend_the_deadline(request: Request, id: UUID, body: DeadlineExtension) -> ApiResponse:
    """For managers. Escalation and expiry move with it, and a breach stays on the record."""
    return once(holding.extend_deadline, request, id, body)


@router.post("/handoffs/{uuid:id}/withdraw", response=HANDOFF, openapi_extra=IDEMPOTENT)
def withdraw_a_vote(request: Request, id: UUID, body: VoteWithdrawal | None = None) -> ApiResponse:
    """Takes back a vote, or an acceptance that has not been used. It is then pending."""
    return once(withdrawing.withdraw_vote, request, id, body or VoteWithdrawal.model_construct())


@router.post("/handoffs/{uuid:id}/correction", response=HANDOFF, openapi_extra=IDEMPOTENT)
def correct_a_decision(request: Request, id: UUID, body: NewCorrection) -> ApiResponse:
    """Marks as wrong a decision that is past withdrawing. It stays on the record."""
    return once(withdrawing.correct_decision, request, id, body)
