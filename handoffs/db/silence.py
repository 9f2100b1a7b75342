"""A limit on waiting for an answer from PostgreSQL.

A frozen server enforces no `statement_timeout`, and TCP notices nothing when a proxy between has
gone silent. A long statement is silent too. So after a few seconds a second connection asks whether
the server is still working on it.
"""

import select
import time
from collections.abc import Generator
from typing import Any

import psycopg
from psycopg import errors
from psycopg.waiting import Ready

ASK_AFTER = 3
_STATE = """
    SELECT state NOT LIKE 'idle%%' AND wait_event_type IS DISTINCT FROM 'Client'
    FROM pg_stat_activity WHERE pid = %s"""


def _continued(gen: Generator[Any, Ready, Any]) -> Generator[Any, Ready, Any]:
    """psycopg begins each wait by sending None, which a generator in mid-send does not accept."""
    ready = Ready.NONE
    try:
        while True:
            ready = yield gen.send(ready)
    except StopIteration as stop:
        return stop.value


class WatchedConnection(psycopg.Connection[Any]):
    """One that gives up closes itself, and raises OperationalError."""

    params: dict[str, Any] | None = None  # for the second connection
    server_pid = 0
    longest = float("inf")

    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        if timeout is not None:
            return super().wait(gen, interval, timeout)
        started, rest = time.monotonic(), gen
        while True:
            try:
                return super().wait(rest, interval, ASK_AFTER)
            except errors._WaitTimeout:
                seconds, rest = time.monotonic() - started, _continued(gen)
            if seconds > self.longest or not (self._is_being_served() or self._has_traffic()):
                self.pgconn.finish()
                raise errors.OperationalError(f"PostgreSQL has been silent for {seconds:.0f} s")

    def _has_traffic(self) -> bool:
        """The answer may be on its way. So may a large statement, which the server awaits."""
        poll = select.poll()
        is_sending = self.pgconn.flush()
        poll.register(self.pgconn.socket, select.POLLOUT if is_sending else select.POLLIN)
        return bool(poll.poll(500))

    def _is_being_served(self) -> bool:
        if self.params is None:
            return False
        # Where no caller is waiting, a busy server gets longer before its work is thrown away.
        patience = 2 if self.longest < 60 else 15
        try:
            params = self.params | {"connect_timeout": patience}
            with WatchedConnection.connect(**params, autocommit=True) as second:
                return second.execute(_STATE, [self.server_pid]).fetchone() == (True,)
        except errors.Error as error:
            return "too many" in str(error) or "connection slots" in str(error)
