"""The loop that sends whatever is due.

Constraints: a killed worker loses nothing, two workers do not both send, no transaction is open
while anything is sent, and no receiver can delay another, however many are slow.

So a row is leased in a statement of its own, and only when it can start at once. The sending is
done on an event loop in another thread, where waiting costs no thread of Celery's. One task a
process leases and records in batches for as long as there is work; other ticks return at once.
"""

import asyncio
import logging
import threading
import time
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache

from django.db import OperationalError

from handoffs import clock
from handoffs.delivery.models import Trouble
from handoffs.delivery.sending.chat import THREADS
from handoffs.delivery.sending.lanes import Clients, Job, Lane, Row, due_lanes
from handoffs.delivery.sending.retries import Outcome
from handoffs.delivery.sending.settling import OUTAGES, Sent, give_back, settle
from handoffs.queries.site import site_state

logger = logging.getLogger(__name__)

FIRST_WIDTH = 4  # a lane widens with each success, so dead receivers hold few sockets
LOOK_SECONDS = 0.25  # between two looks for new work, while nothing finishes
GATHER_SECONDS = 0.05  # for more to finish, so that they are recorded together
STOP_SECONDS = 2

BROKEN = Outcome("Handrail could not prepare or send it. The worker's log says why.")

stopping = threading.Event()
_at_work = threading.Lock()


def send_due() -> None:
    """Returns when nothing is due or on its way."""
    if _at_work.acquire(blocking=False):
        try:
            Courier().run()
        finally:
            _at_work.release()


class Courier:
    def __init__(self) -> None:
        self._flying: dict[Future[Outcome], tuple[Lane, Row]] = {}
        self._successes: Counter[str] = Counter()
        self._clients: Clients = {}

    def run(self) -> None:
        try:
            while not stopping.is_set() and (self._start_due() or self._flying):
                wait(self._flying, LOOK_SECONDS, "FIRST_COMPLETED")
                self._settle(GATHER_SECONDS)
            self._settle(STOP_SECONDS)
            for future, (_, row) in self._flying.items():
                future.cancel()
                give_back(row, next_at=clock.now())
        finally:
            for future in self._flying:
                future.cancel()
            for client in self._clients.values():
                asyncio.run_coroutine_threadsafe(client.aclose(), _loop())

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
        try:
            job = lane.prepare(row, self._clients)
        except OperationalError:
            raise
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
