"""One time for every process: the database's clock, without its steps.

Each process compares its time with the database's every few seconds, so skew between machines has
no effect. If the database's clock has jumped, the first process to notice stores an offset that
undoes the jump. The sweep then works the offset off as slowly as NTP would, unless an operator
accepts the new time at once.

It uses raw SQL, because it reads the database's clock.
"""

import logging
import time
from typing import Any

from django.db import connection, transaction

from handoffs import clock
from handoffs.actions.audit import record
from handoffs.models import Site

logger = logging.getLogger(__name__)

STEP_SECONDS = 1  # a smaller difference is drift, and is followed

_READ = """
    SELECT date_part('epoch', clock_timestamp()), coalesce(max(clock_offset), 0),
           date_part('epoch', max(swept_at))
    FROM handoffs_site"""
_UNDO = "UPDATE handoffs_site SET clock_offset = %s WHERE abs(clock_offset - %s) < %s"

_last_offset: float | None = None
_last_slept = 0.0


def _slept() -> float:
    """For how long this machine has been suspended, which the monotonic clock leaves out."""
    with_sleep = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)
    return time.clock_gettime(with_sleep) - time.monotonic()


def keep_time() -> None:
    """Sets this process's time. Call it outside a transaction."""
    global _last_offset, _last_slept
    with connection.cursor() as cursor:
        before = time.monotonic()
        theirs, offset, swept_at = cursor.execute(_READ).fetchone()
        after = time.monotonic()
        # The database read its clock at some moment between those two.
        zero = min(max(clock.zero, theirs + offset - after), theirs + offset - before)
        jump, ours = zero - clock.zero, clock.zero + after
        is_unhandled = _last_offset is not None and abs(offset - _last_offset) < STEP_SECONDS
        slept, _last_slept = _slept() - _last_slept, _slept()
        # If sweeps have gone on at the database's time, it is this machine that was paused.
        if (
            abs(jump) >= STEP_SECONDS
            and abs(jump - slept) >= STEP_SECONDS
            and is_unhandled
            and swept_at is not None
            and abs(ours - swept_at) < abs(ours + jump - swept_at)
        ):
            if cursor.execute(_UNDO, [offset - jump, offset, STEP_SECONDS]).rowcount:
                logger.warning(
                    "The database's clock stepped by %+.0f s. Deadlines ignore it.", jump
                )
        else:
            clock.zero, _last_offset = zero, offset


def keep_time_from_the_start(**_: Any) -> None:
    """For Django's `connection_created`, so that no action runs on the machine's own time."""
    if _last_offset is None and connection.connection is not None:
        keep_time()


@transaction.atomic
def accept_clock(*, actor: object) -> float:
    """Moves Handrail's time to the database's. Returns by how many seconds."""
    site = Site.objects.select_for_update().first()
    if site is None or not site.clock_offset:
        return 0
    # With no last sweep the move counts as downtime, so reviewers get time before a fallback.
    Site.objects.update(clock_offset=0, swept_at=None)
    moved = -site.clock_offset
    record("clock.accepted", actor=actor, subject="site", data={"seconds": round(moved)})
    return moved
