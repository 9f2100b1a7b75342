"""Runs."""

from uuid import UUID

from ninja import Router

from handoffs.api.http import IDEMPOTENT, ApiResponse, Request, agent_of, idempotency_key, responses
from handoffs.api.reading import Limit
from roles_app.actions.runs import complete_run, start_run
from roles_app.api import schemas
from roles_app.gate.requests import Completion, RunStart
from roles_app.queries.runs import PAGE_SIZE, get_run, run_document

router = Router(tags=["Roles: runs"])

RUN = responses({200: schemas.Run})


@router.post(
    "/runs", response=responses({200: schemas.Run, 201: schemas.Run}), openapi_extra=IDEMPOTENT
)
def start_a_run(request: Request, body: RunStart | None = None) -> ApiResponse:
    """Optional: it keeps the task, for the completion owner to judge the result against."""
    actor = agent_of(request)
    run, created = start_run(body or RunStart(), actor=actor, key=idempotency_key(request))
    return ApiResponse(run_document(run, actor), 201 if created else 200)


@router.post("/runs/{path:run_id}/completion", response=RUN, openapi_extra=IDEMPOTENT)
def complete_a_run(request: Request, run_id: str, body: Completion | None = None) -> ApiResponse:
    """403 for any role but the completion owner, and 409 while work is open."""
    actor = agent_of(request)
    run = complete_run(run_id, body or Completion(), actor=actor, key=idempotency_key(request))
    return ApiResponse(run_document(run, actor))


@router.get("/runs/{path:run_id}", response=RUN)
def read_a_run(
    request: Request,
    run_id: str,
    workflow: str | None = None,
    cursor: UUID | None = None,
    limit: Limit = PAGE_SIZE,
) -> ApiResponse:
    """Its provenance records, oldest first."""
    run = get_run(request.auth, run_id, workflow)
    return ApiResponse(run_document(run, request.auth, after=cursor, limit=limit))
