"""Handoffs: the agent's side."""

from typing import Annotated, Any, Literal
from uuid import UUID

from ninja import Body, File, Router, UploadedFile
from pydantic import ValidationError, ValidationInfo, WrapValidator

from handoffs.actions import attachments, callbacks, resuming
from handoffs.actions.opening import open_handoff, payload_errors
from handoffs.api import schemas
from handoffs.api.http import (
    IDEMPOTENT,
    ApiResponse,
    Request,
    Wait,
    agent_of,
    idempotency_key,
    responses,
)
from handoffs.api.problems import field_error
from handoffs.api.reading import HANDOFF, PAGE_SIZE, Limit, page_answer, while_pending
from handoffs.domain.errors import Invalid
from handoffs.domain.requests import OpenRequest, Prose, Strict
from handoffs.domain.states import PENDING, Status
from handoffs.queries.documents import document, document_for
from handoffs.queries.handoffs import is_held_back
from handoffs.queries.lists import list_handoffs

router = Router(tags=["Handoffs: the agent's side"])


class Cancellation(Strict):
    reason: Prose | None = None


class Report(Strict):
    ok: bool
    detail: Prose | None = None


def _naming_every_fault(given: Any, validate: Any, info: ValidationInfo) -> Any:
    """Where the envelope is wrong, the payload's faults are listed with its."""
    try:
        return validate(given)
    except ValidationError as refused:
        errors = [field_error(error, list(error["loc"])) for error in refused.errors()]
        match given:
            case {"kind": str(kind), "payload": dict(payload)} if info.context:
                errors += payload_errors(kind, payload, actor=agent_of(info.context["request"]))
        raise Invalid(errors) from None


@router.post(
    "/handoffs",
    response=responses({200: schemas.Handoff, 201: schemas.Handoff}),
    openapi_extra=IDEMPOTENT,
)
def open_a_handoff(
    request: Request, body: Body[Annotated[OpenRequest, WrapValidator(_naming_every_fault)]]
) -> ApiResponse:
    """201 for a new handoff; 200 for a repeat, or for one that was rejoined."""
    actor = agent_of(request)
    callback = callbacks.check_callback(body.callback_url, actor=actor)
    handoff, created = open_handoff(body, actor=actor, key=idempotency_key(request))
    if callback:
        callbacks.add_callback(handoff.id, callback, actor=actor)
    return ApiResponse(document_for(request.auth, handoff), 201 if created else 200)


@router.get("/handoffs", response=responses({200: schemas.Handoffs}))
def list_the_handoffs(
    request: Request,
    status: Literal[Status, ""] | None = None,
    run_id: str | None = None,
    kind: str | None = None,
    workflow: str | None = None,
    cursor: str | None = None,
    limit: Limit = PAGE_SIZE,
) -> ApiResponse:
    """Those that you may see, newest first."""
    given = {"status": status, "run_id": run_id, "kind": kind, "workflow": workflow}
    equal = {name: value for name, value in given.items() if value}
    return page_answer(list_handoffs(request.auth, cursor=cursor, limit=limit, **equal))


@router.post(
    "/handoffs/{uuid:id}/resume",
    response=responses({200: schemas.Resumed, 202: schemas.Resumed}),
    openapi_extra=IDEMPOTENT,
)
def resume(request: Request, id: UUID, wait: Wait = 0) -> ApiResponse:
    """202 while it is pending, and 200 once it has ended. One caller takes an acceptance.

    It does not wait while there is a `question` to answer.
    """
    actor, key = agent_of(request), idempotency_key(request)
    handoff, repeat = resuming.resume_handoff(id, actor=actor, key=key, has_changed=request.woken)
    if handoff.status == PENDING or is_held_back(handoff):
        wait = 0 if handoff.questions else wait
        return while_pending(document_for(actor, handoff) | {"repeat": False}, wait, 202)
    return ApiResponse(document(handoff, resuming=True) | {"repeat": repeat})


@router.post("/handoffs/{uuid:id}/cancel", response=HANDOFF)
def cancel(request: Request, id: UUID, body: Cancellation | None = None) -> ApiResponse:
    """Takes a pending handoff out of the queue and stops its timers."""
    reason = body.reason if body else None
    return ApiResponse(
        document(resuming.cancel_handoff(id, actor=agent_of(request), reason=reason))
    )


@router.post("/handoffs/{uuid:id}/result", response=HANDOFF)
def report_the_result(request: Request, id: UUID, body: Report) -> ApiResponse:
    """How the approved action went, for the timeline and the dashboard."""
    actor = agent_of(request)
    return ApiResponse(
        document(resuming.report_result(id, actor=actor, ok=body.ok, detail=body.detail))
    )


@router.post(
    "/attachments",
    response=responses({200: schemas.Attachment, 201: schemas.Attachment}),
    openapi_extra=IDEMPOTENT,
)
def upload_an_attachment(request: Request, file: File[UploadedFile]) -> ApiResponse:
    """Gives an id to list under `attachments`. A person lists it on a comment or a decision."""
    attachment, created = attachments.add_attachment(
        file.name or "", file, actor=request.auth, key=idempotency_key(request)
    )
    body = {name: getattr(attachment, name) for name in schemas.Attachment.model_fields}
    return ApiResponse(body, 201 if created else 200)
