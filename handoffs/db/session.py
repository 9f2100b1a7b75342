"""The settings of each new connection.

They are set by a statement, because a connection pooler such as PgBouncer refuses start-up options.
"""

from typing import Any

from django.db.backends.signals import connection_created

from handoffs.db.silence import WatchedConnection

# Compiling a query to machine code costs more than any query here.
_settings = {"jit": "off"}


def limit_waits(*, lock_seconds: float, statement_seconds: float) -> None:
    """For a process that serves others. A command, such as `migrate`, waits as long as it must."""
    _settings["lock_timeout"] = f"{lock_seconds * 1000:.0f}"
    _settings["statement_timeout"] = f"{statement_seconds * 1000:.0f}"
    # Frees the locks of a process whose machine has gone.
    _settings["idle_in_transaction_session_timeout"] = "120s"
    WatchedConnection.longest = statement_seconds


def _set_up(connection: Any, **_: Any) -> None:
    link = connection.connection
    link.__class__ = WatchedConnection  # Django offers no way to choose the class.
    sql = """
        SELECT pg_backend_pid(), set_config(name, value, false)
        FROM unnest(%s::text[], %s::text[]) s(name, value)"""
    with connection.wrap_database_errors:
        row = link.execute(sql, [list(_settings), list(_settings.values())]).fetchone()
    link.server_pid, link.params = row[0], connection.get_connection_params()


connection_created.connect(_set_up)
