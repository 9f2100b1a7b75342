"""Prepared statements, for the calls on which the ORM would cost more than the database.

Rows are still model instances, and column lists still come from the models.
"""

from handoffs.db.batches import CHANNEL, Batch, guard
from handoffs.db.listener import Listener, listening
from handoffs.db.outages import raise_if_outage, report_outage
from handoffs.db.pipeline import Call, Rows
from handoffs.db.rows import attnames, build, columns, new
from handoffs.db.session import limit_waits
from handoffs.db.statements import cached_row, query, together, with_cached_rows
from handoffs.db.thread_connection import drop_dead_connection, unprepared

__all__ = [
    "CHANNEL",
    "Batch",
    "Call",
    "Listener",
    "Rows",
    "attnames",
    "build",
    "cached_row",
    "columns",
    "drop_dead_connection",
    "guard",
    "limit_waits",
    "listening",
    "new",
    "query",
    "raise_if_outage",
    "report_outage",
    "together",
    "unprepared",
    "with_cached_rows",
]
