"""The sweep: applies overdue steps to the handoffs that no action has touched.

Any number of sweeps may run at once, since each takes only rows that nobody has locked.

It uses raw SQL, because it runs every second, and may meet thousands of deadlines at once.
"""

import logging
from datetime import timedelta
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.db.models import prefetch_related_objects

from handoffs import clock, db, periodic
from handoffs.actions.changes import ENDPOINTS, Change
from handoffs.actions.locking import changing
from handoffs.actions.timers import catch_up, schedule
from handoffs.domain.states import PENDING
from handoffs.models import Handoff
from handoffs.queries.handoffs import OWN_COLUMNS, SIZE, from_own_row

logger = logging.getLogger(__name__)

BATCH = 200
POSTPONE = timedelta(seconds=30)

_DUE = f"""
    SELECT {OWN_COLUMNS}, {ENDPOINTS} FROM handoffs_handoff h
    WHERE next_at <= %s ORDER BY next_at LIMIT {BATCH} FOR NO KEY UPDATE SKIP LOCKED"""
# Each webhook holds a copy of the content, so a batch of large ones would fill the memory.
_LARGE = f"""
    SELECT handoff_id FROM handoffs_content c
    WHERE handoff_id = ANY(%s::uuid[]) AND {SIZE} > 32768"""
# Each one also works half a millisecond of the clock's offset off.
_HEARTBEAT = """
    INSERT INTO handoffs_site AS s (id, swept_at, recovered_at) VALUES (1, %(now)s, %(now)s)
    ON CONFLICT (id) DO UPDATE SET swept_at = %(now)s, recovered_at = CASE
        WHEN s.swept_at BETWEEN %(now)s - %(gap)s AND %(now)s + %(gap)s THEN s.recovered_at
        ELSE %(now)s END,
        clock_offset = s.clock_offset - least(greatest(s.clock_offset, -0.0005), 0.0005)"""


def sweep() -> int:
    """Returns how many handoffs were due."""
    total = 0
    while True:
        _beat()
        count = _sweep_batch()
        total += count
        if count < BATCH:
            return total


def _beat() -> None:
    periodic.still_working()
    gap = timedelta(seconds=settings.DOWNTIME_SECONDS)
    db.query(_HEARTBEAT, {"now": clock.now(), "gap": gap})


def _sweep_batch() -> int:
    due: list[UUID] = []
    try:
        with transaction.atomic():
            rows = db.query(_DUE, [clock.now()])
            due = [row[0] for row in rows]
            batch = db.Batch()
            changes = [Change(from_own_row(row), row[-1], batch) for row in rows]
            alone = [change.handoff.id for change in changes if _needs_other_locks(change)]
            if published := [change.handoff.id for change in changes if change.endpoints]:
                alone += [id for (id,) in db.query(_LARGE, [published]) if id not in alone]
            changes = [change for change in changes if change.handoff.id not in alone]
            prefetch_related_objects([c.handoff for c in changes if c.endpoints], "content")
            for change in changes:
                catch_up(change)
                schedule(change.handoff)
            batch.save()
    except Exception as error:
        db.raise_if_outage(error)
        logger.exception("A batch of deadlines failed; trying its handoffs one at a time")
        alone = due
    for id in alone:
        _sweep_one(id)
        _beat()
    return len(due)


def _needs_other_locks(change: Change) -> bool:
    """A follow-up needs the run's lock first, and an alert its own row's."""
    handoff = change.handoff
    expiring = handoff.expires_at is not None and handoff.expires_at <= change.now
    follows_up = handoff.hooked or bool(handoff.has_callbacks)
    return handoff.status != PENDING or bool(handoff.final_at) or (follows_up and expiring)


def _sweep_one(id: UUID) -> None:
    try:
        with changing(id):
            pass  # taking it applies what is overdue
    except Exception as error:
        db.raise_if_outage(error)
        logger.exception("Postponing the deadlines of handoff %s", id)
        Handoff.objects.filter(id=id).update(next_at=clock.now() + POSTPONE)
