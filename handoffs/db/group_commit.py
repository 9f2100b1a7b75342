"""A connection on which a process's threads share round trips and commits.

A thread that finds the lane free goes at once. Those that arrive meanwhile go together as soon as
it is back, in one transaction, and nobody hears anything before that has committed. If any of
their statements fails, none has happened, and each thread is told to go alone. So to a thread,
sharing is the same as having a transaction of its own.

The lane waits only briefly for a lock. Those who want a lock that proved busy then share trips in
a siding, where waiting holds up nobody else. Alone, each would keep the lock for a commit of its
own, and so make the lane's next trip fail too.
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

QUIET_SECONDS = 10  # a siding that nobody has used for so long is closed

# Longer than another lane's commit usually takes, and far shorter than the wait for a deadlock.
_PATIENCE = [("SET lock_timeout = '50ms'", ())]
# Commits that notify take turns under one lock. Its holder waits for nothing but the disk.
_WAIT_TO_COMMIT = ("SELECT set_config('lock_timeout', '0', true)", ())


class _Rider:
    def __init__(self, calls: Sequence[Call], order: str, notifies: bool) -> None:
        self.calls, self.order, self.notifies = calls, order, notifies
        self.results: list[Rows] | None = None
        self.lost: BaseException | None = None
        self.is_back = False
        self.asleep = Lock()


class _Undone(Exception):
    """Nothing of the trip has happened."""


class _Line:
    """Riders, one of whom drives each trip."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._waiting: list[_Rider] = []
        self._busy = False

    def join(self, rider: _Rider) -> list[Rows] | None:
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
            results = iter(self._run(riders, [call for rider in riders for call in rider.calls]))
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

    def _run(self, riders: list[_Rider], calls: list[Call]) -> list[Rows]:
        raise NotImplementedError


class _Siding(_Line):
    """Its trips wait as long as they must, on the driver's own connection."""

    def __init__(self) -> None:
        super().__init__()
        self.used_at = monotonic()

    @property
    def is_open(self) -> bool:
        return self._busy or monotonic() - self.used_at < QUIET_SECONDS

    def _run(self, riders: list[_Rider], calls: list[Call]) -> list[Rows]:
        self.used_at = monotonic()
        return _all_or_nothing(connections[DEFAULT_DB_ALIAS], calls)


class Lane(_Line):
    def __init__(self) -> None:
        super().__init__()
        self._connection: Any = None
        self._sidings: dict[str, _Siding] = {}  # only the driver changes it, by replacing it

    def ride(
        self, calls: Sequence[Call], order: str = "", *, notifies: bool = False
    ) -> list[Rows] | None:
        """None if they did not happen. Riders go by `order`, so that all lanes lock alike."""
        siding = self._sidings.get(order)
        if not (siding and siding.is_open):
            results = self.join(_Rider(calls, order, notifies))
            if results is not None or not (siding := self._sidings.get(order)):
                return results
        return siding.join(_Rider(calls, order, notifies))

    def _run(self, riders: list[_Rider], calls: list[Call]) -> list[Rows]:
        if self._connection is None:
            self._connection = connections.create_connection(DEFAULT_DB_ALIAS)
            self._connection.inc_thread_sharing()
        thread_connection.drop_dead_connection(self._connection)
        if self._connection.connection is None:
            thread_connection.run(self._connection, _PATIENCE)
        if any(rider.notifies for rider in riders):
            calls.append(_WAIT_TO_COMMIT)
        try:
            return _all_or_nothing(self._connection, calls)
        except _Undone as undone:
            if undone.args[0] == LockNotAvailable.sqlstate:
                opened = {rider.order: _Siding() for rider in riders if rider.order}
                self._sidings = opened | {o: s for o, s in self._sidings.items() if s.is_open}
            raise


def _all_or_nothing(connection: Any, calls: Sequence[Call]) -> list[Rows]:
    try:
        return thread_connection.run(connection, calls)
    except Exception as error:
        if connection.connection is None or connection.connection.closed:
            raise
        raise _Undone(getattr(error.__cause__, "sqlstate", None)) from error
