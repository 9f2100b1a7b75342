"""Sleeping until PostgreSQL says that something changed, with no thread and no connection.

A process has one LISTEN connection. A notification is only a hint to look again: a waiter always
gets its answer from the ordinary view, so a missed one delays it and a spurious one costs a call.
"""

import asyncio
import logging
import time
from collections import OrderedDict
from collections.abc import Sequence
from threading import Thread
from typing import Any

from handoffs import db
from handoffs.actions.timekeeping import keep_time

logger = logging.getLogger(__name__)

REMEMBERED = 20_000
PING_SECONDS = 3
RECONNECT_SECONDS = 0.5


class Waiters:
    def __init__(self) -> None:
        self.closing = False
        self.tick = 0  # counts what has been heard
        self._asleep: dict[str, set[asyncio.Future[None]]] = {}
        # A view names its topics only after it has read the database. These cover the gap: the
        # tick at which each recent topic was heard, and the latest tick that has been forgotten.
        self._heard: OrderedDict[str, int] = OrderedDict()
        self._forgotten = 0

    def wake(self, topic: str) -> None:
        self.tick += 1
        self._heard[topic] = self.tick
        self._heard.move_to_end(topic)
        if len(self._heard) > REMEMBERED:
            self._forgotten = self._heard.popitem(last=False)[1]
        for alarm in self._asleep.get(topic, ()):
            _ring(alarm)

    def wake_all(self) -> None:
        self.tick += 1
        self._heard.clear()
        self._forgotten = self.tick
        for alarms in self._asleep.values():
            for alarm in alarms:
                _ring(alarm)

    def close(self) -> None:
        """Lets every waiter answer now, so that the process can stop."""
        self.closing = True
        self.wake_all()

    def has_heard(self, topics: Sequence[str], *, since: int) -> bool:
        """Whether one of these is known to have been announced after that tick."""
        return any(self._heard.get(topic, 0) > since for topic in topics)

    async def sleep(
        self, topics: Sequence[str], *, since: int, until: float, gone: asyncio.Future[Any]
    ) -> None:
        """Returns when a topic has been heard after tick `since`, at `until`, or when `gone`."""
        if any(self._heard.get(topic, self._forgotten) > since for topic in topics):
            return
        loop = asyncio.get_running_loop()
        alarm: asyncio.Future[None] = loop.create_future()

        def ring(_: object = None) -> None:
            _ring(alarm)

        timer = loop.call_at(until, ring)
        gone.add_done_callback(ring)
        for topic in topics:
            self._asleep.setdefault(topic, set()).add(alarm)
        try:
            await alarm
        finally:
            timer.cancel()
            gone.remove_done_callback(ring)
            for topic in set(topics):
                self._asleep[topic].discard(alarm)
                if not self._asleep[topic]:
                    del self._asleep[topic]

    def listen(self) -> None:
        """Until `close`, on a thread of its own."""
        loop = asyncio.get_running_loop()
        Thread(target=self._keep_listening, args=[loop], name="listener", daemon=True).start()

    def _keep_listening(self, loop: asyncio.AbstractEventLoop) -> None:
        while not self.closing and not loop.is_closed():
            try:
                with db.listening(db.CHANNEL) as listener:
                    # Anything may have happened while nobody listened.
                    loop.call_soon_threadsafe(self.wake_all)
                    self._relay(listener, loop)
            except Exception as error:  # an outage, or no file handle left
                if not db.report_outage(error):
                    logger.debug("Not listening to PostgreSQL: %s", type(error).__name__)
                time.sleep(RECONNECT_SECONDS)

    def _relay(self, listener: db.Listener, loop: asyncio.AbstractEventLoop) -> None:
        while not self.closing:
            keep_time()  # which also shows that the connection is alive
            until = time.monotonic() + PING_SECONDS
            while (left := until - time.monotonic()) > 0:
                if topics := listener.wait(left):
                    loop.call_soon_threadsafe(self._wake_each, topics)

    def _wake_each(self, topics: list[str]) -> None:
        for topic in topics:
            self.wake(topic)


def _ring(alarm: asyncio.Future[None]) -> None:
    if not alarm.done():
        alarm.set_result(None)
