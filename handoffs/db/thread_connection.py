"""Statements on the connection that Django keeps for this thread."""

import select
from collections.abc import Sequence
from typing import Any

import psycopg
from django.db import DEFAULT_DB_ALIAS, connections

from handoffs.db.pipeline import Call, Params, Pipeline, Rows

_BEGIN, _COMMIT = ("BEGIN", ()), ("COMMIT", ())
# A prepared statement keeps its plan. One made while a table was nearly empty would go on scanning
# it, however fast it grew, until the next ANALYZE. The ORM plans each query anew, and may scan.
_NO_SCANS = ("SELECT set_config('enable_seqscan', 'off', true)", ())
_SCANS_AGAIN = ("SELECT set_config('enable_seqscan', NULL, true)", ())
_IDLE = psycopg.pq.TransactionStatus.IDLE


def run(connection: Any, calls: Sequence[Call]) -> list[Rows]:
    """On one of Django's connections, and with Django's exceptions."""
    if connection.connection is None:
        connection.ensure_connection()
    pipeline = connection.__dict__.get("pipeline")
    if pipeline is None or pipeline.connection is not connection.connection:
        pipeline = connection.pipeline = Pipeline(connection.connection)
    with connection.wrap_database_errors:
        return pipeline.run(calls)


def run_outside_transaction(calls: Sequence[Call]) -> list[Rows]:
    """Sends no BEGIN, so it does not start the transaction of an `atomic` block that is waiting."""
    return run(connections[DEFAULT_DB_ALIAS], [_NO_SCANS, *calls])[1:]


def run_alone(calls: Sequence[Call], *, last: bool = False) -> list[Rows]:
    """Inside this thread's `atomic` block if there is one, whose BEGIN goes along.

    `last` says that the block does nothing more, so that its COMMIT may go along too.
    """
    connection: Any = connections[DEFAULT_DB_ALIAS]
    if not connection.in_atomic_block:
        return run_outside_transaction(calls)
    connection.validate_no_broken_transaction()
    connection.ensure_connection()
    has_begun = connection.connection.pgconn.transaction_status != _IDLE
    before = [_NO_SCANS] if has_begun else [_BEGIN, _NO_SCANS]
    after = _COMMIT if last and len(connection.atomic_blocks) == 1 else _SCANS_AGAIN
    return run(connection, [*before, *calls, after])[len(before) : -1]


def unprepared(sql: str, params: Params | None = None) -> Rows:
    """For a statement whose best plan depends on its values, such as the length of a period."""
    with connections[DEFAULT_DB_ALIAS].cursor() as cursor:
        cursor.execute(sql, params)
        return cursor.fetchall() if cursor.description else []


def is_read_only(link: psycopg.pq.abc.PGconn) -> bool:
    """As the server last reported. After a failover, a new connection finds the new primary."""
    status = link.parameter_status
    return b"on" in (status(b"default_transaction_read_only"), status(b"in_hot_standby"))


def drop_dead_connection(connection: Any = None) -> None:
    """Forgets a connection that is lost or has become read-only, so that the next use reconnects.

    An idle connection has nothing to read unless it is being closed, so this needs no round trip.
    """
    connection = connection or connections[DEFAULT_DB_ALIAS]
    if connection.connection is None or connection.in_atomic_block:
        return
    if not connection.connection.closed and not is_read_only(connection.connection.pgconn):
        poll = select.poll()
        poll.register(connection.connection.fileno(), select.POLLIN)
        if not poll.poll(0):
            return
    connection.close()
