"""Declares a task that beat starts at an interval."""

from collections.abc import Callable
from typing import Any, Literal

from celery import shared_task

# `sweeps` has a worker of its own, so that nothing slow can make a deadline late.
Queue = Literal["sweeps", "deliveries", "chores"]

SCHEDULE: dict[str, dict[str, Any]] = {}


def every(seconds: float, *, queue: Queue) -> Callable[[Callable[[], object]], Any]:
    """A tick may be lost or doubled, so the task must find its own work and lock it."""

    def declare(function: Callable[[], object]) -> Any:
        name = f"{function.__module__}.{function.__name__}"
        # Ticks that piled up while no worker ran are dropped: the next one does their work.
        options = {"queue": queue, "expires": max(5 * seconds, 10)}
        SCHEDULE[name] = {"task": name, "schedule": seconds, "options": options}
        return shared_task(name=name, ignore_result=True)(function)

    return declare
