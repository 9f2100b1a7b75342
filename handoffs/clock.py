"""The time, as every action reads it.

It does not follow this machine's clock, which can be wrong or be stepped. It runs on the machine's
monotonic clock, from a start that `handoffs.actions.timekeeping` takes from the database.
"""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from uuid import UUID

_pretended: ContextVar[datetime | None] = ContextVar("pretended", default=None)


zero = time.time() - time.monotonic()  # the Unix time at which the monotonic clock read zero


def now() -> datetime:
    return _pretended.get() or datetime.fromtimestamp(zero + time.monotonic(), UTC)


@contextmanager
def pretend(instant: datetime) -> Iterator[None]:
    """Runs actions at another time, to make up a history."""
    token = _pretended.set(instant.astimezone(UTC))
    try:
        yield
    finally:
        _pretended.reset(token)


def first_id(instant: datetime) -> UUID:
    """Sorts after every id that was made before then, and before the others."""
    with pretend(instant):
        return UUID(int=new_id().int >> 64 << 64)


def new_id() -> UUID:
    """A version 7 UUID: ids sort by age, so indexes on them grow at one end."""
    instant = now()
    milliseconds = int(instant.replace(microsecond=0).timestamp()) * 1000
    milliseconds += instant.microsecond // 1000
    time_part = milliseconds << 16 | 7 << 12 | instant.microsecond % 1000 * 4
    return UUID(int=time_part << 64 | 2 << 62 | int.from_bytes(os.urandom(8)) >> 2)
