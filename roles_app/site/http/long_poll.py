"""Sleeping until PostgreSQL says that something changed, with no thread and no connection.

A process has one LISTEN connection. A notification is only a hint to look again: a waiter always
gets its answer from the ordinary view, so a missed one delays it and a spurious one costs a call.
"""

import asyncio
import logging
import os
from collections import OrderedDict
from collections.abc import Sequence
from typing import Any

import psycopg
from django.db import connection
from psycopg.pq.abc import PGconn

from handoffs.db import CHANNEL

logger = logging.getLogger(__name__)

REMEMBERED = 20_000
PING_SECONDS = 10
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

    async def listen(self) -> None:
        params = connection.get_connection_params()
        del params["cursor_factory"], params["context"]
        while True:
            try:
                async with await psycopg.AsyncConnection.connect(autocommit=True, **params) as link:
                    await self._relay(link)
            except (psycopg.Error, OSError) as error:  # a timeout, or no file handle left
                logger.debug("Not listening to PostgreSQL: %s", type(error).__name__)
                await asyncio.sleep(RECONNECT_SECONDS)

    async def _relay(self, link: psycopg.AsyncConnection[Any]) -> None:
        link.add_notify_handler(lambda heard: self.wake(heard.payload))  # for those during a ping
        await link.execute(f"LISTEN {CHANNEL}")
        self.wake_all()  # anything may have happened while nobody listened
        while True:
            await self._hear(link.pgconn, PING_SECONDS)
            await asyncio.wait_for(link.execute("SELECT 1"), PING_SECONDS)

    async def _hear(self, link: PGconn, seconds: float) -> None:
        """As psycopg's `notifies` would, without setting up a new wait for each one."""
        loop = asyncio.get_running_loop()
        hung_up: asyncio.Future[None] = loop.create_future()

        def read() -> None:
            try:
                link.consume_input()
            except psycopg.Error:
                _ring(hung_up)
            while heard := link.notifies():
                self.wake(heard.extra.decode())

        handle = os.dup(link.socket)  # libpq closes its own as soon as the server hangs up
        loop.add_reader(handle, read)
        try:
            read()
            await asyncio.wait([hung_up], timeout=seconds)
        finally:
            loop.remove_reader(handle)
            os.close(handle)


def _ring(alarm: asyncio.Future[None]) -> None:
    if not alarm.done():
        alarm.set_result(None)
