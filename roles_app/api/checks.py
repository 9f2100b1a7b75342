"""Tool calls and steps."""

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
from handoffs.domain.callers import AgentCaller
from handoffs.domain.pauses import CODE, LIFTED
from roles_app.actions import confirmations, steps, tool_calls
from roles_app.api import schemas
from roles_app.gate.requests import Confirmation, StepRequest, StepResult, ToolCall, ToolResult
from roles_app.models import Entry
from roles_app.queries.checks import call_document, step_document, tool_document

router = Router(tags=["Roles: tool calls and steps"])

IN_FULL = responses({200: schemas.ToolCheckInFull})
RESUMED = responses({200: schemas.ResumedToolCheck})
STEP = responses({200: schemas.StepCheck})
RECORDED_STEP = responses({200: schemas.RecordedStep})


def _in_full(
    entry: Entry, actor: AgentCaller, wait: float = 0, *, resuming: bool = False, **more: bool
) -> ApiResponse:
    body = tool_document(entry, actor, resuming=resuming) | call_document(entry) | more
    undecided = body["verdict"] == "pending" and body["code"] not in ("approved", "confirmed")
    if entry.handoff_id and (entry.supervisor or resuming):
        undecided = False  # what there is to say is that the caller must turn to the handoff
    topics = [entry.handoff_id or entry.id, *([LIFTED] if body["code"] == CODE else [])]
    return ApiResponse(body).waiting(wait if undecided else 0, *topics)


@router.post("/tool-calls", response=responses({200: schemas.ToolCheck}), openapi_extra=IDEMPOTENT)
def check_a_tool_call(request: Request, body: ToolCall) -> ApiResponse:
    """Run the tool only on `allow`. With `pending`, resume `handoff` or wait for `supervisor`."""
    actor = agent_of(request)
    entry = tool_calls.check_tool_call(body, actor=actor, key=idempotency_key(request))
    return ApiResponse(tool_document(entry, actor))


@router.get("/tool-calls/{uuid:id}", response=IN_FULL)
def read_a_tool_call(request: Request, id: UUID, wait: Wait = 0) -> ApiResponse:
    """A call that needed a person never turns to `allow`: resume its handoff."""
    actor = agent_of(request)
    return _in_full(confirmations.read_tool_call(id, actor=actor), actor, wait)


@router.post("/tool-calls/{uuid:id}/confirmation", response=IN_FULL, openapi_extra=IDEMPOTENT)
def confirm_a_tool_call(request: Request, id: UUID, body: Confirmation) -> ApiResponse:
    """The supervisor's answer. It must come from another agent than the caller's."""
    actor, key = agent_of(request), idempotency_key(request)
    return _in_full(confirmations.confirm_tool_call(id, body, actor=actor, key=key), actor)


@router.post("/tool-calls/{uuid:id}/resume", response=RESUMED, openapi_extra=IDEMPOTENT)
def resume_a_tool_call(request: Request, id: UUID, wait: Wait = 0) -> ApiResponse:
    """Waits for the supervisor's answer and takes it. One caller takes a confirmation."""
    actor = agent_of(request)
    entry, repeat = confirmations.resume_tool_call(id, actor=actor, key=idempotency_key(request))
    return _in_full(entry, actor, wait, resuming=True, repeat=repeat)


@router.post("/tool-calls/{uuid:id}/result", response=IN_FULL)
def report_a_tool_call(request: Request, id: UUID, body: ToolResult) -> ApiResponse:
    """How a call went that was allowed without a handoff."""
    actor = agent_of(request)
    return _in_full(tool_calls.report_call(id, body, actor=actor), actor)


@router.post("/steps", response=RECORDED_STEP, openapi_extra=IDEMPOTENT)
def check_a_step(request: Request, body: StepRequest) -> ApiResponse:
    """Checks and records a step, before the agent takes it."""
    actor = agent_of(request)
    entry = steps.check_step(body, actor=actor, key=idempotency_key(request))
    repeat = not entry._state.adding  # it was read back, and not made by this request
    return ApiResponse(step_document(entry, actor) | {"repeat": repeat})


@router.post("/steps/{uuid:id}/result", response=STEP)
def report_a_step(request: Request, id: UUID, body: StepResult | None = None) -> ApiResponse:
    """`owes` lists the kinds of handoff whose triggers fired."""
    actor = agent_of(request)
    return ApiResponse(
        step_document(steps.report_step(id, body or StepResult(), actor=actor), actor)
    )
