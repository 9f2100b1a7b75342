"""Pauses."""

from datetime import datetime
from typing import Any
from uuid import UUID

from ninja import Router
from pydantic import Field

from handoffs.actions import clearing
from handoffs.actions.pausing import get_pause, require_overseer
from handoffs.api.http import LONGEST_WAIT, ApiResponse, Request, person_of, responses
from handoffs.api.schemas import Out
from handoffs.domain.requests import Name, Prose, Strict
from handoffs.queries import pauses
from roles_app.actions import pausing

router = Router(tags=["Pauses"])


class NewPause(Strict):
    workflow: Name
    reason: Prose
    agent: Name | None = Field(None, description="Its name.")
    role: Name | None = None
    tool: Name | None = Field(None, description="A name, or a pattern with `*`.")


class Pause(Out):
    id: UUID
    workflow: str
    agent: str | None
    role: str | None
    tool: str | None
    reason: str | None = Field(description="Null once it has been erased.")
    started_at: datetime
    started_by: str
    ended_at: datetime | None
    ended_by: str | None
    pending: int = Field(description="How many of the handoffs that it covers are pending.")
    cancelled: int = Field(description="How many `cancel-pending` has cancelled in all.")


class Pauses(Out):
    items: list[Pause]
    next: None


def _document(listed: pauses.Listed) -> dict[str, Any]:
    pause = listed.pause
    return {name: getattr(pause, name, None) for name in Pause.model_fields} | {
        "agent": pause.agent and pause.agent.name,
        "reason": listed.reason,
        "pending": clearing.count_pending(pause),
    }


def _answer(pause: Any, status: int = 200) -> ApiResponse:
    return ApiResponse(_document(*pauses.with_reasons([pause])), status)


@router.post("/pauses", response=responses({200: Pause, 201: Pause}))
def pause_work(request: Request, body: NewPause) -> ApiResponse:
    """From this answer on, nothing that it covers is allowed. 200 where you repeat your own."""
    pause, created = pausing.pause_work(**body.model_dump(), actor=person_of(request))
    return _answer(pause, 201 if created else 200)


@router.get("/pauses", response=responses({200: Pauses}))
def list_the_pauses(request: Request, workflow: str | None = None) -> ApiResponse:
    """Those in force, oldest first."""
    require_overseer(person_of(request))
    return ApiResponse({"items": list(map(_document, pauses.in_force(workflow))), "next": None})


@router.get("/pauses/{uuid:id}", response=responses({200: Pause}))
def read_a_pause(request: Request, id: UUID) -> ApiResponse:
    return _answer(get_pause(id, actor=person_of(request)))


@router.delete("/pauses/{uuid:id}", response=responses({200: Pause}))
def lift_a_pause(request: Request, id: UUID) -> ApiResponse:
    """Unused acceptances can be resumed again."""
    return _answer(pausing.lift_pause(id, actor=person_of(request)))


@router.post("/pauses/{uuid:id}/cancel-pending", response=responses({200: Pause, 202: Pause}))
def cancel_what_is_pending(request: Request, id: UUID) -> ApiResponse:
    """200 once they are all cancelled. 202 if that takes over a minute: a worker then goes on."""
    pause = clearing.cancel_pending(id, actor=person_of(request))
    if pause.clearing_since:
        return _answer(pause, 202).waiting(LONGEST_WAIT, id)
    return _answer(pause)
