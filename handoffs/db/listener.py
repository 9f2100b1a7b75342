"""LISTEN, on this thread's own connection, whose queries would show that it had been lost.

A notification is only a hint to look again.
"""

import select
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import OperationalError, connection

from handoffs.db.thread_connection import is_read_only, unprepared


class Listener:
    def __init__(self) -> None:
        self._link = connection.connection.pgconn
        self._heard: list[str] = []
        # For those that come during a query.
        connection.connection.add_notify_handler(lambda each: self._heard.append(each.payload))

    def wait(self, seconds: float) -> list[str]:
        """The payloads that have come since the last call. It waits only if there are none."""
        with connection.wrap_database_errors:
            if is_read_only(self._link):
                raise OperationalError("The session is read-only.")
            self._read()
            if not self._heard:
                poll = select.poll()
                poll.register(self._link.socket, select.POLLIN)
                poll.poll(max(seconds, 0) * 1000)
                self._read()
        heard, self._heard = self._heard, []
        return heard

    def _read(self) -> None:
        self._link.consume_input()
        while each := self._link.notifies():
            self._heard.append(each.extra.decode())


@contextmanager
def listening(channel: str) -> Iterator[Listener]:
    try:
        unprepared(f"LISTEN {channel}")
        yield Listener()
    finally:
        connection.close()  # Stops listening, whatever state the connection is in.
