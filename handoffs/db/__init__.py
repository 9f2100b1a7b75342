"""Prepared statements, for the calls on which the ORM would cost more than the database.

Rows are still model instances, and column lists still come from the models.
"""

from handoffs.db.batches import CHANNEL, Batch, guard
from handoffs.db.pipeline import Call, Rows
from handoffs.db.rows import attnames, build, columns, new
from handoffs.db.session import limit_waits
from handoffs.db.statements import cached_row, query, together, with_cached_rows
from handoffs.db.thread_connection import drop_dead_connection, unprepared

__all__ = [
    "CHANNEL",
    "Batch",
    "Call",
    "Rows",
    "attnames",
    "build",
    "cached_row",
    "columns",
    "drop_dead_connection",
    "guard",
    "limit_waits",
    "new",
    "query",
    "together",
    "unprepared",
    "with_cached_rows",
]
