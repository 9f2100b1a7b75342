"""The events that Handrail announces itself."""

from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import Any

from handoffs import clock, db
from handoffs.domain import jsontext
from roles_app.actions.ledger import DomainEvent
from roles_app.conduct import firing
from roles_app.conduct.models import Announcement
from roles_app.queries.checks import sent
from roles_app.queries.specs import current_spec
from roles_app.spec import Behavior, Role

_VERBS = {
    "tool": "denied pending confirmed refused timed_out",
    "step": "allowed denied finished not_done",
    "delegation": "allowed denied pending approved rejected delivered returned timed_out failed",
    "finding": "sent",
    "run": "started completed",
    "metric": "met missed warning critical",
}
OWN_EVENTS = frozenset(f"{noun}.{verb}" for noun in _VERBS for verb in _VERBS[noun].split())


def react(event: DomainEvent, batch: db.Batch) -> None:
    """A run is every role's business. All else is heard only by the role that acted."""
    name, entry = event
    # A key that only claimed a role must not reach that role's inbox.
    if name not in OWN_EVENTS or entry.code == "role_not_held":
        return
    roles = current_spec(entry.workflow).roles
    hearing = [role for role in roles.values() if role.id == entry.role or name.startswith("run.")]
    if not any(role.behaviors for role in hearing):
        return
    # Conditions read the agent's facts, but the inbox gets no copy that erasure would have to find.
    told = {"record": str(entry.id), "name": entry.subject, "code": entry.code}
    told |= {"branch": entry.branch} if entry.branch else {}
    result = jsontext.loads(entry.result) if entry.result else {}
    facts = sent(entry).get("facts", {}) | result.get("facts", {})
    announce_own(batch, entry.workflow, hearing, name, told, facts=facts, run_id=entry.run_id)


def announce_own(
    batch: db.Batch,
    workflow: str,
    roles: Iterable[Role],
    name: str,
    told: Mapping[str, Any],
    *,
    facts: Mapping[str, Any] | None = None,
    run_id: str | None = None,
) -> None:
    now, occasion = clock.now(), firing.Occasion(name, {**(facts or {}), **told})
    for role in roles:
        for behavior in () if role.human else role.behaviors:
            offset = _offset(behavior, name)
            if offset is None or firing.objection(workflow, role.id, behavior, occasion):
                continue
            if offset == 0:
                event = {"event": name, "at": now, "facts": told}
                firing.fire_now(batch, workflow, role.id, behavior, event, run_id=run_id)
                continue
            due_at = now + timedelta(seconds=offset)
            kept = Announcement(
                id=clock.new_id(),
                workflow=workflow,
                run_id=run_id,
                name=name,
                facts=jsontext.dumps(told),
                at=now,
                announced_at=now,
                needed_until=due_at,
            )
            batch.insert(kept)
            batch.insert(
                firing.new_firing(
                    workflow, role.id, behavior, due_at=due_at, run_id=run_id, announcement=kept
                )
            )


def _offset(behavior: Behavior, name: str) -> int | None:
    """Seconds until it fires, if it hears this event."""
    if schedule := behavior.schedule:
        return schedule.offset if schedule.event == name and schedule.offset >= 0 else None
    # A step's facts come with both its start and its result, and would fire a condition twice.
    if behavior.trigger == "condition" and name != "step.finished":
        return None
    return 0 if firing.listens(behavior, name) else None
