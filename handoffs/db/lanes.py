"""A connection on which a process's threads share round trips and commits.

A thread that finds the lane free goes at once. Those that arrive meanwhile go together as soon as
it is back, in one transaction, and nobody hears anything before that has committed. If any of
their statements fails or has to wait for a lock, none has happened, and each thread is told to go
alone. So to a thread, sharing is the same as having a transaction of its own.
"""

from collections.abc import Sequence
from operator import attrgetter
from threading import Lock
from typing import Any

from django.db import DEFAULT_DB_ALIAS, Error, OperationalError, connections

from handoffs.db import own
from handoffs.db.pipeline import Call, Rows

# Longer than another lane's commit takes, and far shorter than PostgreSQL's wait for a deadlock.
_PATIENCE = [("SET lock_timeout = '50ms'", ())]


class _Rider:
    def __init__(self, calls: Sequence[Call], order: str) -> None:
        self.calls, self.order = calls, order
        self.results: list[Rows] | None = None
        self.lost: BaseException | None = None
        self.is_back = False
        self.asleep = Lock()


class Lane:
    def __init__(self) -> None:
        self._lock = Lock()
        self._waiting: list[_Rider] = []
        self._busy = False
        self._connection: Any = None

    def ride(self, calls: Sequence[Call], order: str = "") -> list[Rows] | None:
        """None if they did not happen. Riders go by `order`, so that all lanes lock alike."""
        rider = _Rider(calls, order)
        rider.asleep.acquire()
        with self._lock:
            self._waiting.append(rider)
            waits, self._busy = self._busy, True
        if waits:
            rider.asleep.acquire()
        if not rider.is_back:
            self._drive()
        if rider.lost:
            raise OperationalError(*rider.lost.args) from rider.lost
        return rider.results

    def _drive(self) -> None:
        with self._lock:
            riders, self._waiting = sorted(self._waiting, key=attrgetter("order")), []
        try:
            results = iter(self._run([call for rider in riders for call in rider.calls]))
            for rider in riders:
                rider.results = [next(results) for _ in rider.calls]
        except _Undone:
            pass
        except BaseException as error:  # it may have committed, so nobody may repeat it
            for rider in riders:
                rider.lost = error
        with self._lock:
            self._busy = bool(self._waiting)
            if self._busy:
                self._waiting[0].asleep.release()
        for rider in riders:
            rider.is_back = True
            rider.asleep.release()

    def _run(self, calls: Sequence[Call]) -> list[Rows]:
        if self._connection is None:
            self._connection = connections.create_connection(DEFAULT_DB_ALIAS)
            self._connection.inc_thread_sharing()
        connection = self._connection
        own.drop_dead_connection(connection)
        if connection.connection is None:
            own.run(connection, _PATIENCE)
        try:
            return own.run(connection, calls)
        except Error as error:
            was_refused = getattr(error.__cause__, "sqlstate", None)
            if was_refused and not connection.connection.closed:
                raise _Undone from error
            raise


class _Undone(Exception):
    """PostgreSQL has rolled the trip back."""
