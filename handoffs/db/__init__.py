"""Prepared statements, for the calls on which the ORM would cost more than the database.

Rows are still model instances, and column lists still come from the models.
"""

from handoffs.db.attempts import (
    WrongGuess,
    glance,
    may_guess,
    optimistically,
    query,
    remembered,
    together,
    unlocked,
)
from handoffs.db.batches import CHANNEL, Batch, guard
from handoffs.db.pipeline import Call, Rows
from handoffs.db.rows import attnames, build, columns, new
from handoffs.db.thread_connection import drop_dead_connection, unprepared

__all__ = [
    "CHANNEL",
    "Batch",
    "Call",
    "Rows",
    "WrongGuess",
    "attnames",
    "build",
    "columns",
    "drop_dead_connection",
    "glance",
    "guard",
    "may_guess",
    "new",
    "optimistically",
    "query",
    "remembered",
    "together",
    "unlocked",
    "unprepared",
]
