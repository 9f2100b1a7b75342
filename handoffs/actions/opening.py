"""Opening a handoff.

This is the busiest write, so after the checks that need no database it is one round trip: it locks
the run, takes the idempotency key, counts earlier rejections and inserts every row.

The same statement reads the current version, under a shared lock that `apply` must wait for. So
either `apply` sees the new handoff, or the open sees the new version and reviews the handoff.

It uses raw SQL, because the ORM would cost more than the database.
"""

import time
from typing import Any, NamedTuple
from uuid import UUID

from django.conf import settings
from django.db import transaction

from handoffs import clock, db, hooks
from handoffs.actions import clocks
from handoffs.actions.approvals import review_each
from handoffs.actions.audit import new_salt, record
from handoffs.actions.idempotency import MATCHING, Attempt, insert_receipt
from handoffs.actions.locking import lock_run_and_read, upsert_run
from handoffs.actions.rejoining import find_earlier
from handoffs.actions.routing import (
    announced_to,
    begun,
    hold_until_due,
    lose_fallback,
    save_route,
    stage_columns,
    start_clock,
)
from handoffs.actions.timers import schedule
from handoffs.domain import input_schemas, jsontext, pauses, payloads
from handoffs.domain.callers import SYSTEM, AgentCaller
from handoffs.domain.errors import Conflict, FieldError, Forbidden, Invalid, Refusal, TooMany
from handoffs.domain.kinds import NEEDS_INFO, REVIEW, Rules
from handoffs.domain.requests import GateRequest, OpenRequest, request_errors
from handoffs.domain.stages import Route
from handoffs.domain.states import PENDING, PRIORITIES, REJECTED
from handoffs.models import Attachment, Content, Handoff, Notice
from handoffs.queries.documents import shown_digest
from handoffs.queries.eligibility import assignee
from handoffs.queries.handoffs import get_handoff
from handoffs.queries.kinds import StoredKind, kinds_of, route_of
from handoffs.queries.objections import REFUSED_AS
from handoffs.queries.pauses import IS_STOPPED, LOOKS_STOPPED, activity_of

_GUARD = db.guard(
    f"""
    run AS ({upsert_run(f"NOT EXISTS (SELECT FROM {MATCHING}) AND NOT {LOOKS_STOPPED}")}),
    verdict AS (
        SELECT CASE
            WHEN {IS_STOPPED} THEN '{pauses.CODE}'
            WHEN completed_at IS NOT NULL THEN 'run_completed'
            WHEN %(most_rejections)s <= (
                SELECT count(*) FROM handoffs_handoff h
                WHERE run_id = %(run_id)s AND workflow = %(workflow)s
                  AND fingerprint = %(fingerprint)s AND status <> '{PENDING}'
                  AND {REFUSED_AS} <> '{NEEDS_INFO.id}')
            THEN 'rejected_too_often'
            ELSE 'open' END AS word
        FROM run),
    receipt AS ({insert_receipt("%(key)s::text IS NOT NULL AND (TABLE verdict) = 'open'")}),
    go AS (SELECT WHERE (TABLE verdict) = 'open' AND (%(key)s IS NULL OR EXISTS (TABLE receipt)))
    """,
    f"coalesce((TABLE verdict), '{pauses.CODE}')",
    "handrail_current_version(%(workflow)s)",
)
_REFUSALS = {
    pauses.CODE: pauses.DETAIL,
    "run_completed": "This run has been completed. Use a new run_id.",
    "rejected_too_often": "People have rejected this same request in this run too often."
    " Do not ask again: change it as their reasons say, or stop.",
}


class Opened(NamedTuple):
    handoff: Handoff
    created: bool


def open_handoff(
    request: OpenRequest,
    *,
    actor: AgentCaller,
    key: str | None = None,
    kind: StoredKind | None = None,
    route: Route | None = None,
    similar_to: UUID | None = None,
) -> Opened:
    """The gate passes `kind` to open a reserved one; `request.kind` is then only its name.

    It passes `route` where more than the kind's own rule may ask for people.
    """
    attempt = Attempt(
        actor, "handoff", key, request.model_dump(exclude_defaults=True) if key else 0
    )
    is_direct = kind is None
    try:
        if kind is None:
            kind = _declared_kind(request.kind, request.role, actor)
            if kind.rules.hook:
                return hooks.get(kind.rules.hook).open(request, actor=actor, key=key, kind=kind)
        handoff, batch = _prepare(request, actor, kind, key, route)
        handoff.similar_to = similar_to
        if request.run_id:
            hooks.evaluator.require_live_work(handoff, actor.version_id)
        if is_direct and kind.rules.has_plan:
            return _open_under_plan(request, handoff, batch, attempt, actor)
        if request.rejoin:
            return _rejoin_or_insert(request, handoff, batch, attempt, actor)
        return _insert(handoff, batch, attempt, actor, by_check=route is not None)
    except Refusal:
        # A repeat gets its record even if the spec or a limit would refuse it today.
        if earlier := attempt.earlier():
            return Opened(get_handoff(actor, earlier), False)
        raise


def open_review(
    request: OpenRequest, *, actor: AgentCaller, kind: StoredKind, fingerprint: str
) -> None:
    """A review after the fact, under its run's lock. No limit applies: an agent could fill one."""
    handoff, batch = _prepare(request, actor, kind, None, None)
    handoff.fingerprint = fingerprint
    batch.save()


def payload_errors(kind: str, payload: dict[str, Any], *, actor: AgentCaller) -> list[FieldError]:
    """What opening would say of these two, for a request whose other fields are wrong."""
    try:
        rules = _declared_kind(kind, None, actor).rules
    except Refusal as refusal:
        return refusal.errors
    return payloads.field_errors(rules.fields, payload, at="payload", closed=not rules.any_payload)


def _declared_kind(name: str, as_role: str | None, actor: AgentCaller) -> StoredKind:
    if as_role not in (None, *actor.roles):
        raise Forbidden("role_not_held", f"This key does not hold the role '{as_role}'.")
    kinds = kinds_of(actor.version_id)
    roles = ("", as_role) if as_role else ("", *actor.roles)
    by_role = kinds.get(name, {})
    for kind in (by_role[role] for role in roles if role in by_role):
        if kind.rules.direct:
            return kind
    if owners := [role for role, kind in by_role.items() if kind.rules.direct]:
        raise Forbidden("role_not_held", f"Only the role '{owners[0]}' opens '{name}'.")
    known = [
        id
        for id, found in kinds.items()
        if any(r in found and found[r].rules.direct for r in roles)
    ]
    message = f"The spec declares no kind '{name}' for an agent to open."
    raise Invalid.one("kind", message + payloads.suggestion(name, known))


def _prepare(
    request: OpenRequest, actor: AgentCaller, kind: StoredKind, key: str | None, route: Route | None
) -> tuple[Handoff, db.Batch]:
    rules, now, id = kind.rules, clock.now(), clock.new_id()
    hooks.get(rules.hook)
    if errors := request_errors(rules, request) + _reference_errors(request, actor):
        raise Invalid(errors)
    if route is None and rules.stages:
        route = Route.of(hooks.evaluator.stages_of(rules, request.payload))
    given = route
    route = begun(route or Route.of(rules.all_stages, on_expiry=rules.on_expiry), now)
    errors = _exclusion_errors(request, rules, route)
    if errors := errors + clocks.due_from_errors(rules, route, request.payload):
        raise Invalid(errors)
    # Repeats that race must name one run, or the losers would leave empty ones behind.
    run_id = (
        request.run_id or f"run-{jsontext.fingerprint([actor.id, key])[:32] if key else id.hex}"
    )
    evidence = _evidence(request, id)
    title = payloads.title(rules, request.payload, evidence)
    advice = request.recommendation
    content = db.new(
        Content,
        handoff_id=id,
        salt=new_salt(),
        payload=jsontext.dumps(request.payload),
        evidence=jsontext.dumps(evidence),
        state=jsontext.dumps(request.state if "state" in request.model_fields_set else {}),
        attachments=list(dict.fromkeys(request.attachments)),
    )
    handoff = db.new(
        Handoff,
        id=id,
        workflow=actor.workflow,
        run_id=run_id,
        kind=request.kind,
        definition_id=kind.id,
        spec_version=kind.spec_version,
        role=rules.role or request.role or actor.roles[0],
        agent_id=actor.id,
        agent_name=actor.name,
        hooked=rules.hook is not None,
        title=title,
        priority=PRIORITIES.index(request.priority),
        band=(advice.confidence_band or "unknown") if advice else None,
        fingerprint=jsontext.request_fingerprint(request.kind, request.payload),
        revises_id=request.revises,
        answers_questions=request.answers_questions or None,
        opened_at=now,
        digest=shown_digest(content),
        **stage_columns(route, now),
    )
    handoff._state.fields_cache["content"] = content
    if given or route.began_closed or rules.not_by:
        save_route(handoff, route)
    if request.revises and rules.on_expiry:  # a person has sent it back
        lose_fallback(handoff)
    if request.revises:
        clocks.carry_on(handoff, Handoff.objects.get(id=request.revises))
    if handoff.clock or route.sla.due_from or route.current.stage.sla.due_from:
        route = start_clock(handoff, route_of(handoff), now)
    if person := assignee(handoff, route):
        hold_until_due(handoff, person, now)
    schedule(handoff)
    batch = db.Batch()
    batch.insert(handoff)
    batch.insert(content)
    topic = Notice.Topic.ASSIGNMENT if person else Notice.Topic.ARRIVAL
    teams = [] if person else announced_to(handoff, route)
    batch.insert(db.new(Notice, at=now, topic=topic, handoff_id=id, teams=teams, person=person))
    data = {"team": handoff.team, "due_at": handoff.due_at, "digest": handoff.digest}
    record("handoff.opened", actor=actor, handoff_id=id, data=data, batch=batch)
    if person:
        data = {"person": person, "cause": "assign_to"}
        record("handoff.assigned", actor=SYSTEM, handoff_id=id, data=data, batch=batch)
    return handoff, batch


def _exclusion_errors(request: OpenRequest, rules: Rules, route: Route) -> list[FieldError]:
    """`not_by` must be able to tell whom it bars, unless the call has run already."""
    if rules.hook == "review":
        return []
    errors = [e._replace(field=f"payload.{e.field}") for e in route.unknown_people(request.payload)]
    if not request.run_id and any(
        r.deciders_of for stage in rules.all_stages for r in stage.not_by
    ):
        message = "Who may decide this depends on who decided earlier in its run. Name the run."
        errors.append(FieldError("run_id", message))
    return errors


def _evidence(request: OpenRequest, id: UUID) -> dict[str, Any]:
    def sent(part: Any) -> dict[str, Any]:
        return {name: value for name, value in part.__dict__.items() if value is not None}

    return {
        "recommendation": request.recommendation and sent(request.recommendation),
        "candidates": [sent(candidate) for candidate in request.candidates],
        "sources": [sent(source) for source in request.sources],
        "context": request.context,
        **({"facts": request.facts} if isinstance(request, GateRequest) and request.facts else {}),
        **({"parent": request.parent} if request.parent else {}),
        **({"agent_version": request.agent_version} if request.agent_version else {}),
        "provenance_ref": request.provenance_ref or f"urn:uuid:{id}",
        **input_schemas.to_store(request.input_schema, request.masked, request.payload),
    }


def _reference_errors(request: OpenRequest, actor: AgentCaller) -> list[FieldError]:
    errors = attachment_errors(request.attachments, actor)
    if request.revises:
        rejected = Handoff.objects.filter(id=request.revises, agent=actor.id, status=REJECTED)
        if not rejected.exists():
            errors.append(FieldError("revises", "This is not a rejected handoff of this agent."))
    return errors


def attachment_errors(ids: list[UUID], actor: AgentCaller) -> list[FieldError]:
    if not ids:
        return []
    own = set(Attachment.objects.filter(id__in=ids, agent=actor.id).values_list("id", flat=True))
    return [
        FieldError(f"attachments.{row}", "This agent has uploaded no attachment with this id.")
        for row, id in enumerate(ids)
        if id not in own
    ]


@transaction.atomic
def _open_under_plan(
    request: OpenRequest, handoff: Handoff, batch: db.Batch, attempt: Attempt, actor: AgentCaller
) -> Opened:
    """The draw comes after all that could refuse it, so that no refusal undoes a pick."""
    if request.rejoin:
        opened = _rejoin_or_insert(request, handoff, batch, attempt, actor)
    else:
        opened = _insert(handoff, batch, attempt, actor)
    if not opened.created:
        return opened
    hooks.autonomy.opened(opened.handoff, request, actor)
    return Opened(get_handoff(actor, handoff.id), True)


@transaction.atomic
def _rejoin_or_insert(
    request: OpenRequest, handoff: Handoff, batch: db.Batch, attempt: Attempt, actor: AgentCaller
) -> Opened:
    _, [[(paused,)]] = lock_run_and_read(
        handoff.workflow, handoff.run_id, activity_of(handoff).question
    )
    if paused:
        raise pauses.refusal()
    equal, handoff.similar_to = find_earlier(handoff, request)
    if equal:
        return Opened(get_handoff(actor, attempt.reserve(equal.id) or equal.id), False)
    return _insert(handoff, batch, attempt, actor)


def _insert(
    handoff: Handoff, batch: db.Batch, attempt: Attempt, actor: AgentCaller, by_check: bool = False
) -> Opened:
    _spend_allowance(actor)
    params = {
        "workflow": handoff.workflow,
        "run_id": handoff.run_id,
        "now": handoff.opened_at,
        "fingerprint": handoff.fingerprint,
        "most_rejections": settings.MAX_REJECTIONS,
        **activity_of(handoff).params,
        **attempt.params(handoff.id),
    }
    # The run's id comes first, so that this sorts with the tool calls that may make the run.
    order = f"{handoff.run_id}\0{handoff.workflow}"
    created, verdict, version_id = batch.save_if(_GUARD, params, order=order)
    # For a check's handoff the gate does this itself, once its own rows are written.
    if created and version_id != actor.version_id and not (handoff.hooked or by_check):
        review_each([handoff.id])
        handoff = get_handoff(actor, handoff.id)
    if created:
        return Opened(handoff, True)
    if earlier := attempt.earlier():
        return Opened(get_handoff(actor, earlier), False)
    raise Conflict(verdict, _REFUSALS[verdict])


# For each agent: how many more it may open before this process counts its pending handoffs again,
# and the earliest time for that. Counting on every open would slow as the backlog grew.
_allowances: dict[int, tuple[int, float]] = {}
_PENDING = f"""
    SELECT count(*) FROM handoffs_handoff
    WHERE agent_id = %s AND status = '{PENDING}' AND NOT starts_with(kind, '{REVIEW}')"""


def _spend_allowance(actor: AgentCaller) -> None:
    most = settings.MAX_PENDING_PER_AGENT
    left, recount_at = _allowances.get(actor.id, (0, 0.0))
    if left <= 0 and time.monotonic() >= recount_at:
        started = time.monotonic()
        room = most - db.query(_PENDING, [actor.id])[0][0]
        left = max(room // 16, most // 1000, 1) if room > 0 else 0
        # An agent that keeps asking at its limit may not keep the database counting.
        recount_at = 0.0 if left else started + 10 * (time.monotonic() - started)
    _allowances[actor.id] = (max(left - 1, 0), recount_at)
    if left <= 0:
        detail = f"This agent has {most} handoffs pending. Wait for decisions, or cancel some."
        raise TooMany("too_many_pending", detail)
