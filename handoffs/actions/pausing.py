"""Starting a pause, and lifting it. `handoffs.queries.pauses` says how one takes hold.

It uses raw SQL, to share that module's test of what a pause covers.
"""

from uuid import UUID

from django.db import transaction

from handoffs import clock, db
from handoffs.actions.audit import record
from handoffs.actions.locking import changing
from handoffs.domain.callers import Person
from handoffs.domain.errors import Forbidden, NotFound
from handoffs.domain.pauses import LIFTED
from handoffs.models import Pause
from handoffs.queries import pauses

_TO_ANNOUNCE = f"""
    SELECT h.id FROM handoffs_pause p, handoffs_handoff h
    WHERE p.id = %s AND h.awaited AND {pauses.COVERS_HANDOFF} AND h.agent_id IN (
        SELECT agent_id FROM handoffs_endpoint WHERE disabled_at IS NULL OR is_prefix)
    ORDER BY h.id"""


def require_overseer(actor: Person) -> None:
    if not (actor.is_manager or actor.is_admin):
        raise Forbidden("managers_only", "Pauses are for managers and administrators.")


def get_pause(id: UUID, *, actor: Person) -> Pause:
    require_overseer(actor)
    if pause := Pause.objects.select_related("agent").filter(id=id).first():
        return pause
    raise NotFound("pause")


def record_about(
    pause: Pause, type: str, *, actor: object, reason: str | None = None, **data: object
) -> None:
    agent = pause.agent.name if pause.agent else None
    data = {"pause": pause.id, "agent": agent, "role": pause.role, "tool": pause.tool, **data}
    subject = f"workflow:{pause.workflow}"
    record(type, actor=actor, subject=subject, data=data, content={"reason": reason})


def start_pause(pause: Pause, reason: str, *, actor: Person) -> tuple[Pause, bool]:
    """Saves a new row. A person who repeats their own pause gets the first, and False."""
    require_overseer(actor)
    same = (pause.agent_id, pause.role, pause.tool, actor.email, reason)
    repeated = [
        other
        for other, why in pauses.in_force(pause.workflow)
        if (other.agent_id, other.role, other.tool, other.started_by, why) == same
    ]
    if not repeated:
        with transaction.atomic():
            pause.id, pause.started_at, pause.started_by = clock.new_id(), clock.now(), actor.email
            pause.save(force_insert=True)
            record_about(pause, pauses.STARTED, actor=actor, reason=reason)
    # After the commit, so that the pause holds even if this wait is cut short.
    _wait_for_requests_under_way(pause.workflow)
    return (repeated[0], False) if repeated else (pause, True)


def _wait_for_requests_under_way(workflow: str) -> None:
    with transaction.atomic():
        db.lock(f"handrail.pause {workflow}")


def lift_pause(id: UUID, *, actor: Person) -> Pause:
    """Lifting it again changes nothing, and finishes what an interrupted call left undone."""
    get_pause(id, actor=actor)
    with transaction.atomic():
        pause = Pause.objects.select_for_update(no_key=True).get(id=id)
        if pause.ended_at is None:
            pause.ended_at, pause.ended_by = clock.now(), actor.email
            pause.save(update_fields=["ended_at", "ended_by"])
            record_about(pause, "pause.lifted", actor=actor)
        batch = db.Batch()
        batch.wake(LIFTED)
        batch.save()
    _wait_for_requests_under_way(pause.workflow)
    # An agent that acts on webhooks was not told of these, or was told and could not resume.
    for (handoff_id,) in db.query(_TO_ANNOUNCE, [id]):
        with changing(handoff_id) as change:
            if change.handoff.awaited:
                change.publish("accepted")
    return pause
