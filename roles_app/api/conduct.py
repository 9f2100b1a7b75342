"""The REST API for role cards, behaviors and metrics."""

from typing import Annotated
from uuid import UUID

from ninja import Query, Router

from handoffs.api.http import IDEMPOTENT, ApiResponse, Request, agent_of, idempotency_key, responses
from handoffs.domain.callers import AgentCaller, Caller
from roles_app.conduct import events, schemas
from roles_app.conduct.access import find_role, workflows_for
from roles_app.conduct.cards import role_card, role_summary
from roles_app.conduct.contexts import context_of
from roles_app.conduct.firing import fire_by_hand, firing_document
from roles_app.conduct.metrics import record_metric, sample_document
from roles_app.conduct.readings import metric_document
from roles_app.conduct.requests import Announcing, Recording
from roles_app.queries.roles import live_roles
from roles_app.spec import Role, Spec
from roles_app.spec.model.conduct import Context

router = Router(tags=["Roles: cards, behaviors and metrics"])

EVENT = responses({200: schemas.AnnouncedEvent})
Skills = Annotated[
    list[str] | None,
    Query(description="The agent's own skills, as `name` or `name@version`, with commas between."),
]


def _made(schema: type) -> dict[int, type]:
    return responses({200: schema, 201: schema})


def _own_roles(caller: Caller, workflow: str | None) -> list[tuple[Spec, Role]]:
    """Those that a key holds, or all that a person may read."""
    return [
        (each.spec, each.spec.roles[role])
        for each in workflows_for(caller, workflow)
        for role in (live_roles(caller) if isinstance(caller, AgentCaller) else each.spec.roles)
    ]


@router.get("/roles", response=responses({200: schemas.Roles}))
def list_the_roles(request: Request, workflow: str | None = None) -> ApiResponse:
    """Those that the key holds."""
    roles = _own_roles(request.auth, workflow)
    defaults = {spec.workflow: spec.default_role for spec, _ in roles}
    default = defaults.popitem()[1] if len(defaults) == 1 else None
    items = [role_summary(spec, role) for spec, role in roles]
    return ApiResponse({"items": items, "next": None, "default_role": default})


@router.get("/roles/{role}", response=responses({200: schemas.RoleCard}))
def read_a_role_card(
    request: Request,
    role: str,
    context: Context | None = None,
    skills: Skills = None,
    workflow: str | None = None,
) -> ApiResponse:
    """A role that the key holds, or may delegate to. `context` defaults to the role's own."""
    applied, found = find_role(request.auth, role, workflow)
    within = context or context_of(applied.spec.workflow, role)
    return ApiResponse(role_card(applied, found, context=within, skills=skills))


@router.post(
    "/roles/{role}/behaviors/{behavior}",
    response=_made(schemas.BehaviorFiring),
    openapi_extra=IDEMPOTENT,
)
def fire_a_behavior(
    request: Request, role: str, behavior: str, workflow: str | None = None
) -> ApiResponse:
    """One whose trigger is `manual`."""
    spec, key = find_role(request.auth, role, workflow)[0].spec, idempotency_key(request)
    firing, created = fire_by_hand(spec, role, behavior, actor=request.auth, key=key)
    return ApiResponse(firing_document(firing), 201 if created else 200)


@router.post("/events", response=_made(schemas.AnnouncedEvent), openapi_extra=IDEMPOTENT)
def announce_an_event(request: Request, body: Announcing) -> ApiResponse:
    """The answer lists the behaviors that it fired or scheduled, and why others were skipped."""
    actor, key = agent_of(request), idempotency_key(request)
    announcement, created = events.announce_event(body, actor=actor, key=key)
    return ApiResponse(events.event_document(announcement), 201 if created else 200)


@router.get("/events/{uuid:id}", response=EVENT)
def read_an_event(request: Request, id: UUID) -> ApiResponse:
    return ApiResponse(events.event_document(events.get_event(agent_of(request), id)))


@router.post("/events/{uuid:id}/cancel", response=EVENT)
def cancel_an_event(request: Request, id: UUID) -> ApiResponse:
    """Calls off its behaviors that have yet to fire. To move an event, announce it again."""
    return ApiResponse(events.event_document(events.cancel_event(id, actor=agent_of(request))))


@router.post("/metrics", response=_made(schemas.MetricSample), openapi_extra=IDEMPOTENT)
def record_a_metric(request: Request, body: Recording) -> ApiResponse:
    sample, created = record_metric(body, actor=agent_of(request), key=idempotency_key(request))
    return ApiResponse(sample_document(sample), 201 if created else 200)


@router.get("/metrics", response=responses({200: schemas.MetricReadings}))
def read_the_metrics(
    request: Request,
    role: str | None = None,
    metric: str | None = None,
    workflow: str | None = None,
) -> ApiResponse:
    """The metrics of the key's roles as they stand now, each judged against its target."""
    caller = request.auth
    labelled = isinstance(caller, AgentCaller) or caller.is_manager
    items = [
        metric_document(spec.workflow, owner.id, each, labelled=labelled)
        for spec, owner in _own_roles(caller, workflow)
        for each in owner.metrics.values()
        if role in (None, owner.id) and metric in (None, each.id)
    ]
    return ApiResponse({"items": items, "next": None})
