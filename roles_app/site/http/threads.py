"""A few threads that run views for the event loop.

ThreadPoolExecutor has a lock-guarded future and a semaphore for every call, which came to an eighth
of a request's CPU time. It also takes its threads in turn. Here the one that worked last goes
first, because it and its PostgreSQL process are still in the CPU's caches.
"""

import asyncio
import os
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from threading import Lock, Thread
from typing import Any, TypeVar

T = TypeVar("T")

_Job = tuple[Callable[[], Any], asyncio.Future[Any]]


class Threads:
    def __init__(self, count: int, name: str) -> None:
        self._lock = Lock()
        self._waiting: deque[_Job] = deque()
        self._idle: list[SimpleQueue[_Job]] = [SimpleQueue() for _ in range(count)]
        for number, inbox in enumerate(self._idle):
            Thread(target=self._work, args=[inbox], name=f"{name}-{number}", daemon=True).start()

    def run(self, job: Callable[[], T]) -> asyncio.Future[T]:
        future: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        with self._lock:
            if self._idle:
                self._idle.pop().put((job, future))
            else:
                self._waiting.append((job, future))
        return future

    def _work(self, inbox: SimpleQueue[_Job]) -> None:
        # Woken threads wait for the running one to sleep. They could only find it holding the GIL.
        with suppress(AttributeError, OSError):  # only Linux has this, and a sandbox may refuse it
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
        while True:
            self._do(inbox, *inbox.get())

    def _do(
        self, inbox: SimpleQueue[_Job], job: Callable[[], Any], future: asyncio.Future[Any]
    ) -> None:
        settle: Callable[[Any], None]
        try:
            settle, outcome = future.set_result, job()
        except BaseException as error:  # which is what a panic in a Rust library is
            settle, outcome = future.set_exception, error
        with self._lock:
            if self._waiting:
                inbox.put(self._waiting.popleft())
            else:
                self._idle.append(inbox)
        future.get_loop().call_soon_threadsafe(
            lambda: None if future.cancelled() else settle(outcome)
        )
