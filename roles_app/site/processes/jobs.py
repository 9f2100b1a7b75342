"""Runs the periodic jobs that are due, each time that a tick reaches this worker.

A tick names no job and no time. What is due is judged on the monotonic clock, so neither a step of
the clock nor a pile of old ticks changes how often a job runs.
"""

import logging
import time
from collections import defaultdict
from concurrent.futures import Future, ThreadPoolExecutor, wait
from threading import get_ident

from handoffs import db, periodic
from handoffs.periodic import Job

log = logging.getLogger(__name__)

QUEUES = {"sweeper": ("sweeps",), "courier": ("deliveries", "chores")}
THREADS = 16
FIRST_WITHIN = 60  # or a worker that is often restarted would never run a rare job
QUIET_SECONDS = 20  # with no change, after which jobs that follow changes wait this much longer
HEAD_START = 0.05
EARLY = 0.5  # ticks come about a second apart
HUNG_AFTER = {"sweeps": 60, "deliveries": 120, "chores": 3600}
NO_TICK_SECONDS = 120


class Runner:
    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(THREADS, "job")
        self._due_at: dict[str, float] = {}
        self._started: dict[str, list[Future[None]]] = defaultdict(list)
        self._ticked_at = time.monotonic()

    def tick(self, worker: str) -> None:
        """The sweeper runs its jobs in turn, and the courier each on a thread."""
        now = self._ticked_at = time.monotonic()
        for job in periodic.JOBS.values():
            is_resting = job.follows_changes and now - periodic.changed_at > QUIET_SECONDS
            if job.queue not in QUEUES[worker]:
                continue
            first = now + min(job.seconds, FIRST_WITHIN) - 1
            if now + EARLY < self._due_at.setdefault(job.name, first) + is_resting * QUIET_SECONDS:
                continue
            started = [each for each in self._started[job.name] if not each.done()]
            if len(started) < job.at_once:
                self._due_at[job.name] = now + job.seconds
                if worker == "sweeper":
                    _run(job)
                else:
                    self._started[job.name] = [*started, self._threads.submit(_run, job)]
                    # Jobs that find nothing to do then share a thread, and so a connection.
                    wait(self._started[job.name][-1:], HEAD_START)
        self._ticked_at = time.monotonic()

    def hung(self) -> str | None:
        """Why this worker should be restarted, if it should."""
        now, running = time.monotonic(), list(periodic.running.values())
        for job, since in running:
            if now - since > HUNG_AFTER[job.queue]:
                return f"the job {job.name} has made no progress for {now - since:.0f} s"
        is_sweeping = any(job.queue == "sweeps" for job, _ in running)
        if now - self._ticked_at > NO_TICK_SECONDS and not is_sweeping:
            return f"no tick has come from beat, through Redis, for {NO_TICK_SECONDS} s"
        return None


def _run(job: Job) -> None:
    periodic.running[get_ident()] = job, time.monotonic()
    try:
        db.drop_dead_connection()
        job.work()
    except Exception as error:
        if not db.report_outage(error):
            log.exception(f"The job {job.name} failed.")
    finally:
        del periodic.running[get_ident()]
