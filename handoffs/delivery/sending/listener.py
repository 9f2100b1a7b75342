"""Hearing of a new webhook as its transaction commits.

A trigger on the table sends a NOTIFY, so an action that queues none pays nothing. It is only a hint
to look now: the courier finds all that is due without it.
"""

import select
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection

from handoffs import db

CHANNEL = "handrail_webhooks"

_WANTED = """
    SELECT FROM handoffs_endpoint e JOIN accounts_agent a ON a.id = e.agent_id
    WHERE e.disabled_at IS NULL AND a.is_active LIMIT 1"""


def is_wanted() -> bool:
    """Every NOTIFY in a database wakes each of its listeners, whatever their channel."""
    return bool(db.query(_WANTED))


class Listener:
    """On this thread's own connection, whose queries would show that it had been lost."""

    def __init__(self) -> None:
        self._link = connection.connection.pgconn
        self._has_rung = False

    def ring(self, _: object = None) -> None:
        self._has_rung = True

    def wait(self, seconds: float) -> bool:
        """Whether it has rung since the last call."""
        if not self._heard():
            poll = select.poll()
            poll.register(self._link.socket, select.POLLIN)
            poll.poll(seconds * 1000)
        has_rung, self._has_rung = self._heard(), False
        return has_rung

    def _heard(self) -> bool:
        with connection.wrap_database_errors:
            self._link.consume_input()
        while self._link.notifies():
            self.ring()
        return self._has_rung


@contextmanager
def listening() -> Iterator[Listener]:
    try:
        db.unprepared(f"LISTEN {CHANNEL}")
        hints = Listener()
        connection.connection.add_notify_handler(hints.ring)  # for those that come during a query
        yield hints
    finally:
        connection.close()  # Stops listening, whatever state the connection is in.
