"""The inbox: work for a role. Agents take it out in `leases`.

It uses raw SQL, because the sweep announces items in bulk.
"""

from collections.abc import Mapping
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db import transaction

from handoffs import clock, db
from handoffs.accounts.models import Agent
from handoffs.actions.changes import queue_webhooks
from handoffs.domain import jsontext
from handoffs.models import Endpoint
from roles_app.models import InboxItem

ANNOUNCED_AT_ONCE = 1000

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
    holders = Agent.objects.filter(
        workflow=item.workflow, roles__contains=[item.role], is_active=True
    ).exclude(id=item.not_for or 0)
    working = Endpoint.objects.filter(agent__in=holders, disabled_at=None, is_prefix=False)
    endpoints = list(working.values_list("id", flat=True))
    names = ("id", "type", "workflow", "role", "run_id", "ref", "created_at")
    data = {**(public or {}), **{name: getattr(item, name) for name in names}}
    queue_webhooks(batch, endpoints, f"inbox.{item.type}", data)


def close_items(ref: UUID, now: datetime) -> None:
    """Work that has been done, or called off, is offered to nobody."""
    InboxItem.objects.filter(ref=ref, done_at=None).update(done_at=now)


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
