"""A few threads that run views for the event loop.

ThreadPoolExecutor does the same with a lock-guarded future and a semaphore for every call, which
came to an eighth of a request's CPU time.
"""

import asyncio
from collections.abc import Callable
from queue import SimpleQueue
from threading import Thread
from typing import Any, TypeVar

T = TypeVar("T")


class Threads:
    def __init__(self, count: int, name: str) -> None:
        self._jobs: SimpleQueue[tuple[Callable[[], Any], asyncio.Future[Any]]] = SimpleQueue()
        for number in range(count):
            Thread(target=self._work, name=f"{name}-{number}", daemon=True).start()

    def run(self, job: Callable[[], T]) -> asyncio.Future[T]:
        future: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._jobs.put((job, future))
        return future

    def _work(self) -> None:
        while True:
            _do(*self._jobs.get())


def _do(job: Callable[[], Any], future: asyncio.Future[Any]) -> None:
    settle: Callable[[Any], None]
    try:
        settle, outcome = future.set_result, job()
    except Exception as error:
        settle, outcome = future.set_exception, error
    future.get_loop().call_soon_threadsafe(lambda: None if future.cancelled() else settle(outcome))
