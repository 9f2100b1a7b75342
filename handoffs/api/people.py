"""Handoffs: a person's side."""

from uuid import UUID

from ninja import Router

from handoffs.actions import claims
from handoffs.actions.deciding import decide_handoff
from handoffs.api import schemas
from handoffs.api.http import IDEMPOTENT, ApiResponse, Request, person_of, responses
from handoffs.api.reading import HANDOFF, PAGE_SIZE, Limit, page_answer
from handoffs.api.repeats import once
from handoffs.domain.requests import Id, Name, Prose, Strict
from handoffs.domain.votes import Vote
from handoffs.queries.documents import document
from handoffs.queries.lists import list_queue

router = Router(tags=["Handoffs: a person's side"])


class Claim(Strict):
    take_over: bool = False


class Reassignment(Strict):
    reason: Prose
    team: Name | None = None
    person: Name | None = None


class Comment(Strict):
    text: Prose = ""
    attachments: list[Id] = []


@router.get("/queue", response=responses({200: schemas.Handoffs}))
def read_the_queue(
    request: Request, cursor: str | None = None, limit: Limit = PAGE_SIZE
) -> ApiResponse:
    """What you may decide: breached first, then by priority, then by deadline."""
    return page_answer(list_queue(person_of(request), cursor=cursor, limit=limit))


@router.post("/handoffs/{uuid:id}/claim", response=HANDOFF)
def claim(request: Request, id: UUID, body: Claim | None = None) -> ApiResponse:
    """A team that it was escalated to may `take_over` another person's claim."""
    take_over = bool(body and body.take_over)
    return ApiResponse(
        document(claims.claim_handoff(id, actor=person_of(request), take_over=take_over))
    )


@router.post("/handoffs/{uuid:id}/release", response=HANDOFF)
def release(request: Request, id: UUID) -> ApiResponse:
    return ApiResponse(document(claims.release_handoff(id, actor=person_of(request))))


@router.post("/handoffs/{uuid:id}/decision", response=HANDOFF)
def decide(request: Request, id: UUID, body: Vote) -> ApiResponse:
    """While a quorum or a later stage needs more votes, it stays pending with a `proposal`."""
    return ApiResponse(document(decide_handoff(id, body, actor=person_of(request))))


@router.post("/handoffs/{uuid:id}/reassign", response=HANDOFF)
def reassign(request: Request, id: UUID, body: Reassignment) -> ApiResponse:
    """To a team (its slug), to a person (their email), or both."""
    handoff = claims.reassign_handoff(id, actor=person_of(request), **body.model_dump())
    return ApiResponse(document(handoff))


@router.post("/handoffs/{uuid:id}/comments", response=HANDOFF, openapi_extra=IDEMPOTENT)
def comment(request: Request, id: UUID, body: Comment) -> ApiResponse:
    """Comments are in the timeline that people read. Agents are not shown them."""
    return once(claims.comment_on_handoff, request, id, body)
