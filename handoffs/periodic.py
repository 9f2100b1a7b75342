"""Declares a job that a worker runs at an interval."""

import time
from collections.abc import Callable
from threading import get_ident
from typing import Literal, NamedTuple

# `sweeps` has a worker of its own, so that nothing slow can make a deadline late.
Queue = Literal["sweeps", "deliveries", "chores"]
Work = Callable[[], object]


class Job(NamedTuple):
    name: str
    work: Work
    seconds: float
    queue: Queue
    at_once: int
    follows_changes: bool = False


JOBS: dict[str, Job] = {}
# For each thread that runs a job: the job, and when it last showed that it is not hung.
running: dict[int, tuple[Job, float]] = {}
_newest_event: int | None = None
changed_at = float("inf")  # when this worker last saw a new event


def every(
    seconds: float, *, queue: Queue, at_once: int = 1, follows_changes: bool = False
) -> Callable[[Work], Work]:
    """Each worker runs it, `at_once` times at most, so it must find its own work and lock it.

    One that `follows_changes` gets no work from the passing of time. It runs less often while
    nothing is being added to the audit log.
    """

    def declare(work: Work) -> Work:
        name = f"{work.__module__}.{work.__name__}"
        JOBS[name] = Job(name, work, seconds, queue, at_once, follows_changes)
        return work

    return declare


def note_newest_event(id: int) -> None:
    global _newest_event, changed_at
    if id != _newest_event:
        _newest_event, changed_at = id, time.monotonic()


def still_working() -> None:
    """A job that loops calls this, or its worker would in the end be restarted as hung."""
    if entry := running.get(get_ident()):
        running[get_ident()] = entry[0], time.monotonic()
