"""A few threads that run views for the event loop, where a stuck view holds up no other.

- A job that has not finished in time fails with `Overdue`. One that has not begun never will.
- While jobs are slow, spare threads take their place.
- Jobs that share a subject with a slow one would wait for the same lock. They go one at a time,
  and wait for their turn without a thread.

ThreadPoolExecutor has a lock-guarded future and a semaphore for every call, which came to an eighth
of a request's CPU time. It also takes its threads in turn. Here the one that worked last goes
first, because it and its PostgreSQL process are still in the CPU's caches.
"""

import asyncio
import os
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from queue import SimpleQueue
from threading import Lock, Thread
from time import monotonic
from typing import Any, TypeVar

from django.db import connections

T = TypeVar("T")

LIMIT_SECONDS = 9
SLOW_SECONDS = 0.5
REVIEW_SECONDS = 0.25
SPARES_EACH = 2


class Overdue(Exception):
    pass


@dataclass(eq=False, slots=True)
class _Job:
    work: Callable[[], Any]
    future: asyncio.Future[Any]
    subject: object
    deadline: float
    began: float = 0


class Threads:
    def __init__(self, count: int, name: str, *, limit: float = LIMIT_SECONDS) -> None:
        self._count, self._name, self._limit = count, name, limit
        self._lock = Lock()
        self._size, self._allowed = 0, count
        self._idle: list[SimpleQueue[_Job]] = []
        self._running: set[_Job] = set()
        self._waiting: deque[_Job] = deque()
        self._contended: dict[object, deque[_Job]] = {}
        self._is_watching = False

    def run(self, work: Callable[[], T], subject: object = None) -> asyncio.Future[T]:
        loop = asyncio.get_running_loop()
        job = _Job(work, loop.create_future(), subject, monotonic() + self._limit)
        with self._lock:
            self._contended.get(subject, self._waiting).append(job)
            self._hand_out()
        if not self._is_watching:
            self._is_watching = True
            loop.call_later(REVIEW_SECONDS, self._review)
        return job.future

    def _hand_out(self) -> None:
        while self._waiting and (self._idle or self._size < self._allowed):
            job = self._waiting.popleft()
            if not job.future.done():
                job.began = monotonic()
                self._running.add(job)
                (self._idle.pop() if self._idle else self._add_thread()).put(job)

    def _add_thread(self) -> SimpleQueue[_Job]:
        inbox: SimpleQueue[_Job] = SimpleQueue()
        Thread(target=self._work, args=[inbox], name=self._name, daemon=True).start()
        self._size += 1
        return inbox

    def _review(self) -> None:
        now = monotonic()
        with self._lock:
            slow = [job for job in self._running if now - job.began > SLOW_SECONDS]
            self._allowed = self._count + min(len(slow), SPARES_EACH * self._count)
            for job in slow:
                if job.subject is not None:
                    self._contended.setdefault(job.subject, deque())
            if self._contended:
                self._take_turns()
            for jobs in (self._running, self._waiting, *self._contended.values()):
                for job in jobs:
                    if now > job.deadline and not job.future.done():
                        job.future.set_exception(Overdue())
            self._waiting = deque(job for job in self._waiting if not job.future.done())
            self._hand_out()
            self._is_watching = bool(self._running or self._waiting or self._contended)
        if self._is_watching:
            asyncio.get_running_loop().call_later(REVIEW_SECONDS, self._review)

    def _take_turns(self) -> None:
        waiting, self._waiting = self._waiting, deque()
        for job in waiting:
            self._contended.get(job.subject, self._waiting).append(job)
        for subject in self._contended.keys() - {job.subject for job in self._running}:
            line = self._contended[subject]
            while line and line[0].future.done():
                line.popleft()
            if line:
                self._waiting.appendleft(line.popleft())
            else:
                del self._contended[subject]

    def _work(self, inbox: SimpleQueue[_Job]) -> None:
        # Woken threads wait for the running one to sleep. They could only find it holding the GIL.
        with suppress(AttributeError, OSError):  # only Linux has this, and a sandbox may refuse it
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
        while self._do(inbox, inbox.get()):
            pass
        connections.close_all()

    def _do(self, inbox: SimpleQueue[_Job], job: _Job) -> bool:
        """Returns whether this thread is still needed."""
        future = job.future
        settle: Callable[[Any], None]
        try:
            settle, outcome = future.set_result, job.work()
        except BaseException as error:  # which is what a panic in a Rust library is
            settle, outcome = future.set_exception, error
        with self._lock:
            self._running.remove(job)
            if job.subject in self._contended and monotonic() - job.began < SLOW_SECONDS:
                self._waiting.extend(self._contended.pop(job.subject))
            if is_needed := self._size <= self._allowed:
                self._idle.append(inbox)
            else:
                self._size -= 1
            self._hand_out()
        future.get_loop().call_soon_threadsafe(lambda: None if future.done() else settle(outcome))
        return is_needed
