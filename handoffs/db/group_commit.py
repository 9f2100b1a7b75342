"""Group commit: a process's threads share one connection, round trip and commit.

It is only for what agents append in bulk: opens and allowed tool checks. A thread that finds the
connection free goes at once. Those that arrive meanwhile go together as soon as it is back, in one
transaction, and nobody hears anything before that has committed.

A group never waits for a busy lock. If one is busy, or any statement fails, nothing has happened,
and each request runs alone on its own connection. So no request waits behind another's lock, or
fails with another's error.
"""

from collections.abc import Sequence
from operator import attrgetter
from threading import Lock
from time import monotonic
from typing import Any

from django.db import DEFAULT_DB_ALIAS, OperationalError, connections
from psycopg.errors import LockNotAvailable

from handoffs.db import thread_connection
from handoffs.db.pipeline import Call, Rows

ALONE_SECONDS = 1  # how long requests stay out of groups after their group met a busy lock

# PostgreSQL has no NOWAIT for an insert. This is about as long as one commit takes.
_SET_UP = [("SET lock_timeout = '10ms'", ()), ("SET enable_seqscan = off", ())]


class _Request:
    def __init__(self, calls: Sequence[Call], lock: str) -> None:
        self.calls, self.lock = calls, lock
        self.results: list[Rows] | None = None
        self.lost: BaseException | None = None
        self.is_done = False
        self.asleep = Lock()


class GroupCommit:
    def __init__(self) -> None:
        self._mutex = Lock()
        self._waiting: list[_Request] = []
        self._busy = False
        self._connection: Any = None
        self._alone_until: dict[str, float] = {}  # only the leader changes it, by replacing it

    def run(self, calls: Sequence[Call], lock: str = "") -> list[Rows] | None:
        """None if they did not happen, and the caller must run them alone."""
        if self._alone_until.get(lock, 0) > monotonic():
            return None
        request = _Request(calls, lock)
        request.asleep.acquire()
        with self._mutex:
            self._waiting.append(request)
            waits, self._busy = self._busy, True
        if waits:
            request.asleep.acquire()
        if not request.is_done:
            self._lead()
        if request.lost:
            raise OperationalError(*request.lost.args) from request.lost
        return request.results

    def _lead(self) -> None:
        """Sends all that is waiting, then wakes the next group's leader and this group."""
        with self._mutex:
            # In order, so that the groups of all processes take their locks alike.
            group, self._waiting = sorted(self._waiting, key=attrgetter("lock")), []
        try:
            self._commit(group)
        except BaseException as error:  # it may have committed, so nobody may repeat it
            for request in group:
                request.lost = error
        with self._mutex:
            self._busy = bool(self._waiting)
            if self._busy:
                self._waiting[0].asleep.release()
        for request in group:
            request.is_done = True
            request.asleep.release()

    def _commit(self, group: list[_Request]) -> None:
        connection = self._connect()
        try:
            calls = [call for request in group for call in request.calls]
            results = iter(thread_connection.run(connection, calls))
        except Exception as error:
            if connection.connection is None or connection.connection.closed:
                raise
            if isinstance(error.__cause__, LockNotAvailable):
                now = monotonic()
                still = {lock: until for lock, until in self._alone_until.items() if until > now}
                self._alone_until = still | {each.lock: now + ALONE_SECONDS for each in group}
        else:
            for request in group:
                request.results = [next(results) for _ in request.calls]

    def _connect(self) -> Any:
        if self._connection is None:
            self._connection = connections.create_connection(DEFAULT_DB_ALIAS)
            self._connection.inc_thread_sharing()
        thread_connection.drop_dead_connection(self._connection)
        if self._connection.connection is None:
            thread_connection.run(self._connection, _SET_UP)
        return self._connection
