"""Prepared statements, for the calls on which the ORM would cost more than the database.

Rows are still model instances, and column lists still come from the models.
"""

from handoffs.db.batches import CHANNEL, GROUP_LENGTH, Batch, guard
from handoffs.db.deleting import allow_rewriting, delete
from handoffs.db.listener import Listener, listening
from handoffs.db.locks import (
    limit_lock_wait,
    lock,
    lock_query,
    run_exclusively,
    try_lock,
    try_lock_sql,
)
from handoffs.db.outages import raise_if_outage, report_outage
from handoffs.db.pipeline import Call, Rows
from handoffs.db.rows import attnames, build, columns, new
from handoffs.db.session import limit_waits
from handoffs.db.statements import cached_row, commit_in_group, query, together, with_cached_rows
from handoffs.db.thread_connection import drop_dead_connection, unprepared

__all__ = [
    "CHANNEL",
    "GROUP_LENGTH",
    "Batch",
    "Call",
    "Listener",
    "Rows",
    "allow_rewriting",
    "attnames",
    "build",
    "cached_row",
    "columns",
    "commit_in_group",
    "delete",
    "drop_dead_connection",
    "guard",
    "limit_lock_wait",
    "limit_waits",
    "listening",
    "lock",
    "lock_query",
    "new",
    "query",
    "raise_if_outage",
    "report_outage",
    "run_exclusively",
    "together",
    "try_lock",
    "try_lock_sql",
    "unprepared",
    "with_cached_rows",
]
