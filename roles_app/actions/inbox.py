"""The inbox: work for a role, which one agent at a time holds under a lease."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.db import transaction

from handoffs import clock, db
from handoffs.actions.audit import record
from handoffs.actions.changes import queue_webhooks
from handoffs.domain import jsontext
from handoffs.domain.callers import AgentCaller
from handoffs.domain.errors import Conflict, Forbidden, NotFound
from roles_app.gate.rulings import listed
from roles_app.models import InboxItem
from roles_app.queries.roles import live_roles

ANNOUNCED_AT_ONCE = 1000

_ENDPOINTS = """
    SELECT e.id FROM handoffs_endpoint e JOIN accounts_agent a ON a.id = e.agent_id
    WHERE a.workflow = %s AND %s = ANY(a.roles) AND a.is_active AND e.disabled_at IS NULL
      AND a.id IS DISTINCT FROM %s"""
# One probe for each role, so that a long backlog is never sorted.
_FREE = """
    SELECT item.id, wanted.role FROM unnest(%(roles)s::text[]) AS wanted(role), LATERAL (
        SELECT id, available_at FROM roles_app_inboxitem
        WHERE workflow = %(workflow)s AND role = wanted.role AND done_at IS NULL
          AND available_at <= %(now)s AND type = ANY(%(types)s::text[])
          AND not_for IS DISTINCT FROM %(agent)s
        ORDER BY available_at LIMIT %(limit)s FOR NO KEY UPDATE SKIP LOCKED) item
    ORDER BY item.available_at, item.id"""
_LEASE = f"""
    UPDATE roles_app_inboxitem i
    SET lease = gen_random_uuid(), leased_by = %s, available_at = %s,
        announced = false, tries = tries + 1
    WHERE id = ANY(%s) RETURNING {db.columns(InboxItem, "i")}"""
_ANNOUNCE = f"""
    UPDATE roles_app_inboxitem i SET announced = true
    WHERE id = ANY(ARRAY(
        SELECT id FROM roles_app_inboxitem
        WHERE done_at IS NULL AND NOT announced AND available_at <= %s
        LIMIT {ANNOUNCED_AT_ONCE} FOR NO KEY UPDATE SKIP LOCKED))
    RETURNING {db.columns(InboxItem, "i")}"""


def topic(workflow: str, role: str) -> str:
    return f"inbox:{workflow}/{role}"


def post_item(
    batch: db.Batch,
    *,
    workflow: str,
    role: str,
    type: str,
    body: Mapping[str, Any],
    run_id: str | None = None,
    ref: UUID | None = None,
    not_for: int | None = None,
    available_at: datetime | None = None,
    public: Mapping[str, Any] | None = None,
) -> InboxItem:
    """Adds work with `batch`, wakes the role's waiters, and queues the webhook `inbox.TYPE`.

    The webhook says only that there is work, so `body` stays in one place and can be erased.
    `public` is added to it, and must hold nothing that an agent or a person wrote.
    """
    now = clock.now()
    item = InboxItem(
        id=clock.new_id(),
        workflow=workflow,
        role=role,
        type=type,
        run_id=run_id,
        ref=ref,
        body=jsontext.dumps(body),
        not_for=not_for,
        created_at=now,
        available_at=available_at or now,
        announced=available_at is None,
    )
    batch.insert(item)
    if item.announced:
        _announce(batch, item, public)
    return item


def _announce(batch: db.Batch, item: InboxItem, public: Mapping[str, Any] | None = None) -> None:
    batch.wake(topic(item.workflow, item.role))
    endpoints = [id for (id,) in db.query(_ENDPOINTS, [item.workflow, item.role, item.not_for])]
    names = ("id", "type", "workflow", "role", "run_id", "ref", "created_at")
    data = {**(public or {}), **{name: getattr(item, name) for name in names}}
    queue_webhooks(batch, endpoints, f"inbox.{item.type}", data)


def close_items(ref: UUID, now: datetime) -> None:
    """Work that has been done, or called off, is offered to nobody."""
    InboxItem.objects.filter(ref=ref, done_at=None).update(done_at=now)


def leasing_roles(actor: AgentCaller, named: Sequence[str] | None) -> Sequence[str]:
    roles = live_roles(actor)
    if missing := [role for role in named or () if role not in roles]:
        raise Forbidden("role_not_held", f"This key does not hold the role {listed(missing)}.")
    return list(dict.fromkeys(named or roles))


@transaction.atomic
def lease_items(
    roles: Sequence[str], *, actor: AgentCaller, types: Sequence[str], limit: int, seconds: float
) -> list[InboxItem]:
    now, batch = clock.now(), db.Batch()
    params = {
        "workflow": actor.workflow,
        "roles": list(roles),
        "types": list(types or InboxItem.Type.values),
        "agent": actor.id,
        "limit": limit,
        "now": now,
    }
    if not (free := db.query(_FREE, params)):
        return []
    until, taken = now + timedelta(seconds=seconds), [id for id, _ in free[:limit]]
    leased = (db.build(InboxItem, row) for row in db.query(_LEASE, [actor.id, until, taken]))
    items = sorted(leased, key=lambda item: item.id)
    # The rest are locked until this commits, so another agent may have passed them by.
    for role in {role for _, role in free[limit:]}:
        batch.wake(topic(actor.workflow, role))
    for item in items:
        data = {"role": item.role, "type": item.type, "try": item.tries}
        record("inbox.leased", actor=actor, subject=f"inbox:{item.id}", data=data, batch=batch)
    batch.save()
    return items


@transaction.atomic
def ack_item(id: UUID, lease: str, *, actor: AgentCaller) -> InboxItem:
    """A repeat of an ack that went through is answered as the first was."""
    own = InboxItem.objects.filter(id=id, workflow=actor.workflow, role__in=live_roles(actor))
    item, now = own.select_for_update(no_key=True).first(), clock.now()
    if item is None:
        raise NotFound("inbox item")
    lapsed = item.done_at is None and item.available_at <= now
    if str(item.lease) != lease or item.leased_by != actor.id or lapsed:
        detail = "This lease has lapsed, or is not the item's. Another agent may have the work."
        raise Conflict("stale_lease", detail)
    if item.done_at is None:
        item.done_at = now
        item.save(update_fields=["done_at"])
        record("inbox.acked", actor=actor, subject=f"inbox:{id}", data={"role": item.role})
    return item


def announce_due_items() -> None:
    """Tells roles of work whose lease has lapsed, or whose delay is over."""
    while True:
        with transaction.atomic():
            batch, rows = db.Batch(), db.query(_ANNOUNCE, [clock.now()])
            for row in rows:
                _announce(batch, db.build(InboxItem, row))
            batch.save()
        if len(rows) < ANNOUNCED_AT_ONCE:
            return
