"""Statements that see the database as it was at one instant.

It uses raw SQL, because the ORM cannot set a report's isolation level.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import connection, transaction

from handoffs.db import Rows, unprepared

Call = tuple[str, dict[str, Any] | tuple[Any, ...]]

_REPEATABLE_READ = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"


@contextmanager
def snapshot() -> Iterator[None]:
    """Inside a caller's transaction, that transaction's isolation stands."""
    outermost = not connection.in_atomic_block
    with transaction.atomic():
        if outermost:
            unprepared(_REPEATABLE_READ)
        yield


def read_together(*calls: Call) -> list[Rows]:
    """The same in one round trip. PostgreSQL runs the statements of a message as a transaction."""
    first = [] if connection.in_atomic_block else [_REPEATABLE_READ]
    with connection.cursor() as cursor:
        cursor.execute(";".join([*first, *(cursor.mogrify(*call) for call in calls)]))
        return [result.fetchall() for result in cursor.results() if result.description]
