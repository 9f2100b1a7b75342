"""Handoffs: what agents and people may both read."""

from typing import Annotated, Any
from uuid import UUID

from ninja import Query, Router

from handoffs.api import schemas
from handoffs.api.http import ApiResponse, Request, Wait, responses
from handoffs.domain.pauses import LIFTED
from handoffs.domain.states import PENDING
from handoffs.downloads import Download, handoff_attachment
from handoffs.queries.documents import document_for
from handoffs.queries.handoffs import get_handoff, is_held_back
from handoffs.queries.lists import Page
from handoffs.queries.timeline import timeline_for

router = Router(tags=["Handoffs: reading"])

HANDOFF = responses({200: schemas.Handoff})
PAGE_SIZE = 50
Limit = Annotated[int, Query(ge=1, le=200)]


def page_answer(page: Page) -> ApiResponse:
    return ApiResponse(page._asdict())


def while_pending(document: dict[str, Any], wait: float, status: int = 200) -> ApiResponse:
    """An answer that waits while it has only `pending` to say."""
    topics = [document["id"], *([LIFTED] if document["paused"] else [])]
    seconds = wait if document["status"] == PENDING else 0
    return ApiResponse(document, status).waiting(seconds, *topics)


@router.get("/handoffs/{uuid:id}", response=HANDOFF)
def read_a_handoff(request: Request, id: UUID, wait: Wait = 0) -> ApiResponse:
    """Reading does not use up an approval: only /resume gives permission to act."""
    handoff = get_handoff(request.auth, id)
    return while_pending(document_for(request.auth, handoff), wait)


@router.get("/handoffs/{uuid:id}/events", response=responses({200: schemas.Events}))
def read_the_timeline(request: Request, id: UUID) -> ApiResponse:
    handoff = get_handoff(request.auth, id)
    entries = timeline_for(request.auth, handoff, held_back=is_held_back(handoff))
    items = [{"type": e.type, "at": e.at, "actor": e.actor, "data": e.data} for e in entries]
    return ApiResponse({"items": items, "next": None})


@router.get("/handoffs/{uuid:id}/attachments/{uuid:attachment_id}", response=responses({200: None}))
def download_an_attachment(request: Request, id: UUID, attachment_id: UUID) -> Download:
    return handoff_attachment(request.auth, id, attachment_id)
