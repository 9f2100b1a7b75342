"""Whether a behavior may fire, and its delivery to the role's inbox and webhook."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any, NamedTuple

from django.db import transaction

from handoffs import clock, db
from handoffs.actions.audit import record
from handoffs.domain import jsontext
from handoffs.domain.callers import SYSTEM, AgentCaller, Caller
from handoffs.domain.errors import Conflict, Forbidden, Invalid, NotFound
from roles_app.actions.inbox import post_item
from roles_app.actions.ledger import lock_role
from roles_app.conduct.access import works_in
from roles_app.conduct.cards import is_active
from roles_app.conduct.contexts import context_of
from roles_app.conduct.models import Firing, Standing
from roles_app.models import InboxItem
from roles_app.spec import Behavior, Role, Spec

METRICS = "metrics"


class Occasion(NamedTuple):
    """What behaviors are held against. With no `context`, each role's own counts."""

    event: str | None = None
    facts: Mapping[str, Any] = {}
    context: str | None = None


class Objection(NamedTuple):
    reason: str
    problem: str = ""  # why a condition cannot be evaluated; it may quote what an agent wrote


def behaviors_of(spec: Spec) -> Iterator[tuple[Role, Behavior]]:
    """A person's role has no inbox."""
    return ((r, behavior) for r in spec.roles.values() if not r.human for behavior in r.behaviors)


def find_behavior(spec: Spec, role: str, id: str) -> Behavior | None:
    found = spec.roles.get(role)
    own = found.behaviors if found and not found.human else ()
    return next((behavior for behavior in own if behavior.id == id), None)


def names_read(behavior: Behavior) -> set[str]:
    names = behavior.condition.names if behavior.condition else ()
    return {name.partition(".")[0] for name in names}


def watches_metrics(behavior: Behavior) -> bool:
    """Such a behavior fires when its condition turns true, and not on events."""
    read = names_read(behavior)
    return (
        behavior.trigger == "condition" and METRICS in read and read <= {METRICS, "role", "context"}
    )


def listens(behavior: Behavior, event: str) -> bool:
    if behavior.trigger == "condition":
        return not watches_metrics(behavior)
    return behavior.trigger == "event" and behavior.event == event


def metric_values(workflow: str, role: str) -> dict[str, float]:
    judged = Standing.objects.filter(workflow=workflow, role=role).exclude(value=None)
    return {row.metric: float(row.value) for row in judged}


def objection(workflow: str, role: str, behavior: Behavior, occasion: Occasion) -> Objection | None:
    read, context = names_read(behavior), occasion.context
    if context is None and (behavior.context != "always" or "context" in read):
        context = context_of(workflow, role)
    if not is_active(behavior, context or ""):
        return Objection(f"It is for the context '{behavior.context}', and this was '{context}'.")
    if behavior.condition is None:
        return None
    ours = {"facts": occasion.facts, "event": occasion.event, "role": role, "context": context}
    if METRICS in read:
        ours[METRICS] = metric_values(workflow, role)
    value, problem = behavior.condition.evaluate({**occasion.facts, **ours})
    if value is None:
        return Objection(f"Its condition `{behavior.condition}` cannot be evaluated.", problem)
    return None if value else Objection(f"Its condition `{behavior.condition}` is false.")


def new_firing(
    workflow: str,
    role: str,
    behavior: Behavior,
    *,
    by: object = SYSTEM,
    due_at: datetime | None = None,
    **fields: Any,
) -> Firing:
    return Firing(
        id=clock.new_id(),
        workflow=workflow,
        role=role,
        behavior=behavior.id,
        trigger=behavior.trigger,
        by=str(by),
        due_at=due_at or clock.now(),
        status=Firing.Status.SCHEDULED,
        **fields,
    )


def deliver(
    batch: db.Batch, firing: Firing, behavior: Behavior, event: Mapping[str, Any] | None = None
) -> InboxItem:
    """The caller writes the firing's row, in the same transaction."""
    public = {
        "behavior": behavior.id,
        "name": behavior.name,
        "trigger": firing.trigger,
        "context": behavior.context,
        "priority": behavior.priority,
        "parameters": behavior.parameters,
        "actions": behavior.actions,
        "due_at": firing.due_at,
    }
    item = post_item(
        batch,
        workflow=firing.workflow,
        role=firing.role,
        type=InboxItem.Type.BEHAVIOR,
        run_id=firing.run_id,
        body={**public, "by": firing.by, "event": event},
        public=public,
    )
    firing.item_id = item.id
    settle(batch, firing, Firing.Status.FIRED, actor=firing.by)
    return item


def settle(
    batch: db.Batch, firing: Firing, status: str, reason: str = "", *, actor: object = SYSTEM
) -> None:
    firing.status, firing.reason = status, reason
    data = {"id": firing.id, "behavior": firing.behavior, "due_at": firing.due_at}
    record(
        f"behavior.{status}",
        actor=actor,
        subject=f"role:{firing.workflow}/{firing.role}",
        data=data | ({"reason": reason} if reason else {}),
        batch=batch,
    )


def fire_now(
    batch: db.Batch,
    workflow: str,
    role: str,
    behavior: Behavior,
    event: Mapping[str, Any] | None = None,
    **fields: Any,
) -> Firing:
    firing = new_firing(workflow, role, behavior, **fields)
    deliver(batch, firing, behavior, event)
    batch.insert(firing)
    return firing


def may_press(caller: Caller, spec: Spec, role: str) -> bool:
    return role in caller.roles if isinstance(caller, AgentCaller) else works_in(caller, spec)


@transaction.atomic
def fire_by_hand(
    spec: Spec, role: str, id: str, *, actor: Caller, key: str | None = None
) -> tuple[Firing, bool]:
    """The firing, and whether it is new. Whoever asks knows the context, so that is not checked."""
    if not may_press(actor, spec, role):
        detail = "Only the managers, this workflow's teams and the role's own agents can do this."
        raise Forbidden("forbidden", detail)
    once = key and jsontext.fingerprint([spec.workflow, str(actor), key])
    if once:
        lock_role(spec.workflow, f"\n{once}")
        if earlier := Firing.objects.filter(once=once).first():
            if (earlier.role, earlier.behavior) != (role, id):
                message = "This key was used for another behavior. Use a new key."
                raise Invalid.one("Idempotency-Key", message, code="idempotency_key_reused")
            return earlier, False
    if (behavior := find_behavior(spec, role, id)) is None:
        raise NotFound("behavior")
    if behavior.trigger != "manual":
        raise Conflict("not_manual", f"'{id}' fires by its {behavior.trigger}, not on request.")
    if against := objection(spec.workflow, role, behavior, Occasion(context=behavior.context)):
        raise Conflict("condition_unmet", f"'{id}' did not fire. {against.reason}")
    batch = db.Batch()
    firing = fire_now(batch, spec.workflow, role, behavior, by=actor, once=once or None)
    batch.save()
    return firing, True


def firing_document(firing: Firing) -> dict[str, Any]:
    names = ("id", "role", "behavior", "trigger", "status", "due_at", "reason")
    return {name: getattr(firing, name) for name in names} | {"item": firing.item_id}
