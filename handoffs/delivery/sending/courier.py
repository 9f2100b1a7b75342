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

from handoffs import clock, db, periodic
from handoffs.delivery.models import CircuitBreaker
from handoffs.delivery.sending import listener
from handoffs.delivery.sending.chat import THREADS
from handoffs.delivery.sending.destinations import Clients, Destination, Job, Row, due_destinations
from handoffs.delivery.sending.recording import OUTAGES, Sent, give_back, settle
from handoffs.delivery.sending.retries import Outcome
from handoffs.encryption import WrongKey
from handoffs.queries.site import site_state

logger = logging.getLogger(__name__)

FIRST_WIDTH = 4  # a destination widens with each success, so dead receivers hold few sockets
LOOK_SECONDS = 0.25  # between two looks for new work, while nothing finishes
REST_SECONDS = 1  # the same, while nothing is on its way
GATHER_SECONDS = 0.05  # for more to finish, so that they are recorded together
GLANCE_SECONDS = 0.01  # between two glances at what is on its way
KEEP_SECONDS = 5  # without work, before connections to receivers are closed
STOP_SECONDS = 2

BROKEN = Outcome("Handrail could not prepare or send it. The worker's log says why.")
# As an outage, it pauses the destination, so the backlog keeps its retries until the key is mended.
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
        with listener.listening() if stay and listener.is_wanted() else nullcontext() as heard:
            Courier(heard).run()
    finally:
        _at_work.release()


class Courier:
    def __init__(self, heard: db.Listener | None) -> None:
        self._listener = heard
        self._flying: dict[Future[Outcome], tuple[Destination, Row]] = {}
        self._successes: Counter[str] = Counter()
        self._clients: Clients = {}
        self._started_at = 0.0

    def run(self) -> None:
        try:
            while not stopping.is_set():
                periodic.still_working()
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
            if time.monotonic() > until or (self._listener and self._listener.wait(0)):
                return
        self._settle(GATHER_SECONDS)

    def _rest(self) -> bool:
        """With nothing to do. Returns whether to look again."""
        if self._listener is None:
            return False
        if time.monotonic() > self._started_at + KEEP_SECONDS:
            self._hang_up()
        return bool(self._listener.wait(REST_SECONDS)) or listener.is_wanted()

    def _hang_up(self) -> None:
        self._successes.clear()
        while self._clients:
            asyncio.run_coroutine_threadsafe(self._clients.popitem()[1].aclose(), _loop())

    def _start_due(self) -> bool:
        now, started = clock.now(), False
        if not (destinations := list(due_destinations(now))) or site_state().held_since:
            return False
        breakers = CircuitBreaker.objects.in_bulk()
        busy = Counter(destination.key for destination, _ in self._flying.values())
        for destination in destinations:
            width = min(destination.width, FIRST_WIDTH + self._successes[destination.key])
            if breaker := breakers.get(destination.key):
                if breaker.paused_until and breaker.paused_until > now:
                    continue
                width = 1 if breaker.outages >= OUTAGES else width
            for row in (
                destination.lease(width - busy[destination.key])
                if width > busy[destination.key]
                else ()
            ):
                self._start(destination, row)
                started = True
        return started

    def _start(self, destination: Destination, row: Row) -> None:
        self._started_at = time.monotonic()
        try:
            job = destination.prepare(row, self._clients)
        except OperationalError:
            raise
        except WrongKey:
            settle(destination, [Sent(row, UNREADABLE)])
            return
        except Exception:
            logger.exception("Could not prepare %s for %s", row.id, destination.key)
            settle(destination, [Sent(row, BROKEN)])
            return
        if job is None:
            give_back(row, next_at=None)
        else:
            self._flying[asyncio.run_coroutine_threadsafe(_timed(job), _loop())] = destination, row

    def _settle(self, patience: float) -> None:
        by_destination: dict[str, tuple[Destination, list[Sent]]] = {}
        for future in wait(self._flying, patience).done:
            (destination, row), outcome = self._flying.pop(future), future.result()
            by_destination.setdefault(destination.key, (destination, []))[1].append(
                Sent(row, outcome)
            )
            self._successes[destination.key] = (
                0 if outcome.outage else self._successes[destination.key] + 1
            )
        for destination, results in by_destination.values():
            settle(destination, results)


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
