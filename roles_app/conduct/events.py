"""Announcing an event, and calling one off."""

from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.db import transaction

from handoffs import clock, db
from handoffs.actions.audit import record
from handoffs.actions.idempotency import Attempt
from handoffs.domain import jsontext
from handoffs.domain.callers import AgentCaller
from handoffs.domain.errors import Invalid, NotFound, TooLarge
from roles_app.conduct import firing
from roles_app.conduct.acting import join_run, roles_meant
from roles_app.conduct.contexts import enter_context
from roles_app.conduct.domain_events import OWN_EVENTS
from roles_app.conduct.models import Announcement, Firing
from roles_app.conduct.requests import YEAR, Announcing, instant_within
from roles_app.queries.specs import spec_of
from roles_app.spec import Behavior

# Each behavior that fires puts a copy of the facts in an inbox.
MOST_FACT_BYTES = 64 * 1024


@transaction.atomic
def announce_event(
    request: Announcing, *, actor: AgentCaller, key: str | None = None
) -> tuple[Announcement, bool]:
    """The announcement, and whether it is new. Every role of the workflow hears it."""
    id, workflow = clock.new_id(), actor.workflow
    subject = join_run(workflow, request.run_id, otherwise=f"event:{id}")
    attempt = Attempt(actor, "event", key, request.model_dump(exclude_defaults=True))
    if earlier := attempt.reserve(id):
        return Announcement.objects.get(id=earlier), False
    roles = roles_meant(actor, request.role)
    if request.event in OWN_EVENTS:
        raise Invalid.one("event", "Only Handrail announces this event. Use another name.")
    facts = jsontext.encode(request.facts)
    if len(facts) > MOST_FACT_BYTES:
        detail = f"An event's facts may take {MOST_FACT_BYTES:,} bytes. Send a reference instead."
        raise TooLarge("too_large", detail)
    at, now = instant_within(request.at, ahead=5 * YEAR, words="5 years from now"), clock.now()
    announcement = Announcement(
        id=id,
        workflow=workflow,
        run_id=request.run_id,
        agent_id=actor.id,
        name=request.event,
        facts=facts.decode(),
        context=request.context,
        at=at,
        announced_at=now,
        needed_until=now,
    )
    if request.context and at <= now:
        enter_context(workflow, roles, request.context)
    batch = db.Batch()
    said = {"event": request.event, "facts": request.facts}
    data = {"id": id, "at": at, "context": request.context}
    record("event.announced", actor=actor, subject=subject, data=data, content=said, batch=batch)
    _set_off(batch, announcement, request, actor)
    batch.insert(announcement)
    batch.save()
    return announcement, True


def _set_off(
    batch: db.Batch, announcement: Announcement, request: Announcing, actor: AgentCaller
) -> None:
    occasion = firing.Occasion(request.event, request.facts, request.context)
    workflow, now, skipped = actor.workflow, announcement.announced_at, []
    for role, behavior in firing.behaviors_of(spec_of(actor.version_id)):
        if (due_at := _due_at(behavior, request.event, announcement.at)) is None:
            continue
        against = firing.objection(workflow, role.id, behavior, occasion)
        if due_at < announcement.at <= now:
            against = firing.Objection("It comes before the event, which has begun. Send `at`.")
        if against is None:
            made = firing.new_firing(
                workflow,
                role.id,
                behavior,
                by=actor,
                due_at=due_at,
                run_id=request.run_id,
                announcement=announcement,
            )
            if due_at <= now:
                firing.deliver(batch, made, behavior, event_of(announcement))
            announcement.needed_until = max(announcement.needed_until, due_at)
            batch.insert(made)
        # A condition hears every event, and most are none of its business.
        elif behavior.trigger != "condition" or firing.names_read(behavior) & request.facts.keys():
            reason = " ".join(against).strip()
            skipped.append({"role": role.id, "behavior": behavior.id, "reason": reason})
    announcement.skipped = jsontext.dumps(skipped)


def _due_at(behavior: Behavior, event: str, at: datetime) -> datetime | None:
    if (schedule := behavior.schedule) and schedule.event == event:
        return at + timedelta(seconds=schedule.offset)
    return at if firing.listens(behavior, event) else None


def event_of(announcement: Announcement) -> dict[str, Any]:
    return {
        "id": announcement.id,
        "event": announcement.name,
        "at": announcement.at,
        "context": announcement.context,
        "facts": announcement.facts and jsontext.Raw(announcement.facts),
    }


def get_event(actor: AgentCaller, id: UUID) -> Announcement:
    if found := Announcement.objects.filter(id=id, agent=actor.id).first():
        return found
    raise NotFound("event")


@transaction.atomic
def cancel_event(id: UUID, *, actor: AgentCaller) -> Announcement:
    """Calls off the behaviors that have yet to fire."""
    announcement, batch = get_event(actor, id), db.Batch()
    waiting = announcement.firings.filter(status=Firing.Status.SCHEDULED).order_by("id")
    for each in waiting.select_for_update(no_key=True):
        firing.settle(batch, each, Firing.Status.CANCELLED, actor=actor)
        batch.update(each, ("status",))
    batch.save()
    return announcement


def event_document(announcement: Announcement) -> dict[str, Any]:
    firings = announcement.firings.order_by("due_at", "id")
    return event_of(announcement) | {
        "run_id": announcement.run_id,
        "behaviors": [firing.firing_document(each) for each in firings],
        "skipped": jsontext.Raw(announcement.skipped or "[]"),
    }
