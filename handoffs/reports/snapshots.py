"""Statements that see the database as it was at one instant."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection, transaction

from handoffs.db import unprepared


@contextmanager
def snapshot() -> Iterator[None]:
    """Inside a caller's transaction, that transaction's isolation stands."""
    outermost = not connection.in_atomic_block
    with transaction.atomic():
        if outermost:
            unprepared("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        yield
