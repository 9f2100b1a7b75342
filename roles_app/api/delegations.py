"""Delegations and findings."""

from typing import Any, Literal
from uuid import UUID

from ninja import Router

from handoffs.api.http import (
    IDEMPOTENT,
    ApiResponse,
    Request,
    Wait,
    agent_of,
    idempotency_key,
    responses,
)
from handoffs.api.reading import PAGE_SIZE, Limit
from handoffs.domain.callers import AgentCaller
from handoffs.domain.errors import NotFound
from handoffs.domain.pauses import CODE, DETAIL, LIFTED
from handoffs.downloads import Download, attachment_response
from roles_app.actions import delegating, delivering
from roles_app.actions.findings import send_finding
from roles_app.api import schemas
from roles_app.gate.requests import (
    DelegationRequest,
    Deliverable,
    Failure,
    Finding,
    Return,
    Withdrawal,
)
from roles_app.gate.rulings import PENDING
from roles_app.models import Delegation
from roles_app.queries.checks import check_document
from roles_app.queries.delegations import (
    ACTIVE,
    Status,
    delegation_document,
    get_delegation,
    visible_delegations,
)

router = Router(tags=["Roles: delegation"])

RESUMED = responses({200: schemas.ResumedDelegation})
DELEGATION = responses({200: schemas.Delegation})


_HELD_BACK = {"status": Status.PENDING, "verdict": PENDING, "code": CODE, "reason": DETAIL}


def _document(request: Request, delegation: Delegation) -> dict[str, Any]:
    is_held_back = isinstance(request.auth, AgentCaller) and delegating.is_held_back(delegation)
    return delegation_document(delegation, request.auth) | (_HELD_BACK if is_held_back else {})


def _denial(delegation: Delegation, actor: AgentCaller) -> dict[str, Any]:
    now = delegating.standing(delegation, actor)
    return check_document(delegation.entry, now) if now else {}


def _answer(request: Request, delegation: Delegation) -> ApiResponse:
    return ApiResponse(_document(request, delegation))


@router.post("/delegations", response=DELEGATION, openapi_extra=IDEMPOTENT)
def delegate(request: Request, body: DelegationRequest) -> ApiResponse:
    """Checks it against tier, edges, depth and budget, and puts the brief in the role's inbox."""
    actor, key = agent_of(request), idempotency_key(request)
    delegation = delegating.delegate(body, actor=actor, key=key)
    return ApiResponse(_document(request, delegation) | _denial(delegation, actor))


@router.get("/delegations", response=responses({200: schemas.Delegations}))
def list_the_delegations(
    request: Request,
    run_id: str | None = None,
    role: str | None = None,
    to: str | None = None,
    status: schemas.DelegationStatus | None = None,
    cursor: UUID | None = None,
    limit: Limit = PAGE_SIZE,
) -> ApiResponse:
    """Those that you may see, newest first."""
    given = {"run_id": run_id, "role": role, "to": to, "status": status, "entry__lt": cursor}
    found = visible_delegations(request.auth).filter(**{k: v for k, v in given.items() if v})
    rows = list(found.order_by("-entry")[: limit + 1])
    items = [_document(request, row) for row in rows[:limit]]
    return ApiResponse({"items": items, "next": rows[limit - 1].pk.hex if rows[limit:] else None})


@router.get("/delegations/{uuid:id}", response=DELEGATION)
def read_a_delegation(
    request: Request, id: UUID, wait: Wait = 0, until: Literal["ended", "started"] = "ended"
) -> ApiResponse:
    """Waits for the deliverable or, with `until=started`, only for a person's approval."""
    body = _document(request, delegating.read_delegation(id, actor=request.auth))
    unfinished = body["status"] in (ACTIVE if until == "ended" else [Status.PENDING])
    return ApiResponse(body).waiting(wait if unfinished else 0, id, LIFTED)


@router.post("/delegations/{uuid:id}/resume", response=RESUMED, openapi_extra=IDEMPOTENT)
def resume_a_delegation(request: Request, id: UUID, wait: Wait = 0) -> ApiResponse:
    """Waits for a person's answer and takes it, for a host that runs the sub-agent itself."""
    actor, key = agent_of(request), idempotency_key(request)
    delegation, repeat, held_back = delegating.resume_delegation(id, actor=actor, key=key)
    body = delegation_document(delegation, actor) | {"repeat": repeat}
    body |= _HELD_BACK if held_back else _denial(delegation, actor)
    return ApiResponse(body).waiting(wait if body["status"] == Status.PENDING else 0, id, LIFTED)


@router.post("/delegations/{uuid:id}/deliverable", response=DELEGATION, openapi_extra=IDEMPOTENT)
def deliver(request: Request, id: UUID, body: Deliverable) -> ApiResponse:
    """422 where it breaks the edge's contract."""
    actor, key = agent_of(request), idempotency_key(request)
    return _answer(request, delivering.deliver(id, body, actor=actor, key=key))


@router.post("/delegations/{uuid:id}/failure", response=DELEGATION, openapi_extra=IDEMPOTENT)
def report_a_failure(request: Request, id: UUID, body: Failure) -> ApiResponse:
    """The work is offered again, as often as the retry policy allows."""
    actor, key = agent_of(request), idempotency_key(request)
    return _answer(request, delivering.report_failure(id, body, actor=actor, key=key))


@router.post("/delegations/{uuid:id}/return", response=DELEGATION, openapi_extra=IDEMPOTENT)
def send_a_deliverable_back(request: Request, id: UUID, body: Return) -> ApiResponse:
    """The brief goes back into the role's inbox, with the reason as its `correction`."""
    actor, key = agent_of(request), idempotency_key(request)
    return _answer(request, delivering.send_back(id, body, actor=actor, key=key))


@router.post("/delegations/{uuid:id}/cancel", response=DELEGATION, openapi_extra=IDEMPOTENT)
def cancel_a_delegation(request: Request, id: UUID, body: Withdrawal | None = None) -> ApiResponse:
    """Frees its place in the budget, and takes its brief out of the inbox."""
    actor, key = agent_of(request), idempotency_key(request)
    return _answer(request, delivering.call_off(id, body or Withdrawal(), actor=actor, key=key))


@router.get(
    "/delegations/{uuid:id}/attachments/{uuid:attachment_id}", response=responses({200: None})
)
def download_a_deliverables_attachment(request: Request, id: UUID, attachment_id: UUID) -> Download:
    if attachment_id not in get_delegation(request.auth, id).attachments:
        raise NotFound("attachment")
    return attachment_response(attachment_id)


@router.post(
    "/findings",
    response=responses({200: schemas.SentFinding, 201: schemas.SentFinding}),
    openapi_extra=IDEMPOTENT,
)
def send_a_finding(request: Request, body: Finding) -> ApiResponse:
    """It goes to an orchestrator's inbox, or to a person where there is none."""
    entry, created = send_finding(body, actor=agent_of(request), key=idempotency_key(request))
    return ApiResponse(
        check_document(entry) | {"to": entry.subject or None}, 201 if created else 200
    )
