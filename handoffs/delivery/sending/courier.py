"""The loop that sends whatever is due.

Constraints: a killed worker loses nothing, two workers do not both send, no transaction is open
while anything is sent, and no receiver can delay another, however many are slow.

So a row is leased in a statement of its own, and only when it can start at once. The sending is
done on an event loop in another thread, where waiting costs no thread of Celery's. One task a
process leases and records in batches for as long as there is work; other ticks return at once.
In a worker it stays while any agent has an endpoint, so that a webhook need not wait for a tick.
"""

import asyncio
import logging
import threading
import time
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import nullcontext
from functools import cache

from django.db import OperationalError

from handoffs import clock
from handoffs.delivery.models import Trouble
from handoffs.delivery.sending import bell
from handoffs.delivery.sending.chat import THREADS
from handoffs.delivery.sending.lanes import Clients, Job, Lane, Row, due_lanes
from handoffs.delivery.sending.retries import Outcome
from handoffs.delivery.sending.settling import OUTAGES, Sent, give_back, settle
from handoffs.encryption import WrongKey
from handoffs.queries.site import site_state

logger = logging.getLogger(__name__)

FIRST_WIDTH = 4  # a lane widens with each success, so dead receivers hold few sockets
LOOK_SECONDS = 0.25  # between two looks for new work, while nothing finishes
GATHER_SECONDS = 0.05  # for more to finish, so that they are recorded together
GLANCE_SECONDS = 0.01  # between two glances at what is on its way
KEEP_SECONDS = 5  # without work, before connections to receivers are closed
STOP_SECONDS = 2

BROKEN = Outcome("Handrail could not prepare or send it. The worker's log says why.")
# As an outage, it pauses the lane, so that the backlog keeps its retries until the key is mended.
UNREADABLE = Outcome(
    "Its secret was encrypted with another HANDRAIL_ENCRYPTION_KEY than the worker's.", outage=True
)

stopping = threading.Event()
_at_work = threading.Lock()


def send_due(*, stay: bool = False) -> None:
    """Returns when nothing is due or on its way, and with `stay` when no agent has an endpoint."""
    if not _at_work.acquire(blocking=False):
        return
    try:
        with bell.listening() if stay and bell.is_wanted() else nullcontext() as heard:
            Courier(heard).run()
    finally:
        _at_work.release()


class Courier:
    def __init__(self, heard: bell.Bell | None) -> None:
        self._bell = heard
        self._flying: dict[Future[Outcome], tuple[Lane, Row]] = {}
        self._successes: Counter[str] = Counter()
        self._clients: Clients = {}
        self._started_at = 0.0

    def run(self) -> None:
        try:
            while not stopping.is_set():
                if self._start_due() or self._flying:
                    self._wait()
                elif not self._rest():
                    break
            self._settle(STOP_SECONDS)
            for future, (_, row) in self._flying.items():
                future.cancel()
                give_back(row, next_at=clock.now())
        finally:
            for future in self._flying:
                future.cancel()
            self._hang_up()

    def _wait(self) -> None:
        """Until something has finished, or there may be more to start."""
        until = time.monotonic() + LOOK_SECONDS
        while self._flying and not wait(self._flying, GLANCE_SECONDS, "FIRST_COMPLETED").done:
            if time.monotonic() > until or (self._bell and self._bell.wait(0)):
                return
        self._settle(GATHER_SECONDS)

    def _rest(self) -> bool:
        """With nothing to do. Returns whether to look again."""
        if self._bell is None:
            return False
        if time.monotonic() > self._started_at + KEEP_SECONDS:
            self._hang_up()
        return self._bell.wait(LOOK_SECONDS) or bell.is_wanted()

    def _hang_up(self) -> None:
        self._successes.clear()
        while self._clients:
            asyncio.run_coroutine_threadsafe(self._clients.popitem()[1].aclose(), _loop())

    def _start_due(self) -> bool:
        now, started = clock.now(), False
        if not (lanes := list(due_lanes(now))) or site_state().held_since:
            return False
        troubles = Trouble.objects.in_bulk()
        busy = Counter(lane.key for lane, _ in self._flying.values())
        for lane in lanes:
            width = min(lane.width, FIRST_WIDTH + self._successes[lane.key])
            if trouble := troubles.get(lane.key):
                if trouble.paused_until and trouble.paused_until > now:
                    continue
                width = 1 if trouble.outages >= OUTAGES else width
            for row in lane.lease(width - busy[lane.key]) if width > busy[lane.key] else ():
                self._start(lane, row)
                started = True
        return started

    def _start(self, lane: Lane, row: Row) -> None:
        self._started_at = time.monotonic()
        try:
            job = lane.prepare(row, self._clients)
        except OperationalError:
            raise
        except WrongKey:
            settle(lane, [Sent(row, UNREADABLE)])
            return
        except Exception:
            logger.exception("Could not prepare %s for %s", row.id, lane.key)
            settle(lane, [Sent(row, BROKEN)])
            return
        if job is None:
            give_back(row, next_at=None)
        else:
            self._flying[asyncio.run_coroutine_threadsafe(_timed(job), _loop())] = lane, row

    def _settle(self, patience: float) -> None:
        by_lane: dict[str, tuple[Lane, list[Sent]]] = {}
        for future in wait(self._flying, patience).done:
            (lane, row), outcome = self._flying.pop(future), future.result()
            by_lane.setdefault(lane.key, (lane, []))[1].append(Sent(row, outcome))
            self._successes[lane.key] = 0 if outcome.outage else self._successes[lane.key] + 1
        for lane, results in by_lane.values():
            settle(lane, results)


async def _timed(job: Job) -> Outcome:
    start = time.monotonic()
    try:
        outcome = await job()
    except Exception:
        logger.exception("A delivery failed unexpectedly")
        outcome = BROKEN
    return outcome._replace(seconds=time.monotonic() - start)


@cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    # Mail, chat and name look-ups block a thread each.
    loop.set_default_executor(ThreadPoolExecutor(THREADS, "sending"))
    threading.Thread(target=loop.run_forever, name="courier", daemon=True).start()
    return loop
