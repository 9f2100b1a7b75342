"""Recording how attempts went: the log, the next try, a destination's pause and its alerts.

It uses raw SQL, because every webhook that is sent passes through here.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple
from uuid import UUID

from django.db import transaction

from handoffs import clock, db
from handoffs.actions.alerts import raise_alert
from handoffs.delivery.circuit_breakers import FAILING, GIVEN_UP, GONE, reset_breaker
from handoffs.delivery.endpoints import disable_endpoint
from handoffs.delivery.models import Attempt, CircuitBreaker, Message
from handoffs.delivery.notices.outages import retry_now
from handoffs.delivery.sending.destinations import Destination, EndpointDestination, Row
from handoffs.delivery.sending.retries import Outcome, next_try
from handoffs.domain.callers import SYSTEM
from handoffs.models import Endpoint, Webhook

# After this many outages in a row, a destination sends one row at a time, with pauses:
# a dead receiver's backlog then costs next to nothing, and keeps its retries.
OUTAGES = 5
SHORTEST_PAUSE, LONGEST_PAUSE = timedelta(seconds=2), timedelta(minutes=1)
ALERT_AFTER = timedelta(minutes=30)

# `next_at` is the lease. Where it has changed, the row was erased, redelivered or taken by another
# worker meanwhile, and is left as it is.
_SETTLE = """
    UPDATE {table} t SET next_at = new.next_at, delivered_at = new.delivered_at
    FROM unnest(%(ids)s::uuid[], %(leases)s::timestamptz[], %(next)s::timestamptz[],
                %(delivered)s::timestamptz[]) AS new(id, lease, next_at, delivered_at)
    WHERE t.id = ANY(%(ids)s::uuid[]) AND t.id = new.id AND t.next_at IS NOT DISTINCT FROM new.lease
    RETURNING t.id"""


class Sent(NamedTuple):
    row: Row
    outcome: Outcome


@transaction.atomic
def settle(destination: Destination, results: Sequence[Sent]) -> None:
    now = clock.now()
    # The endpoint is locked before its webhooks, as an administrator's actions lock them.
    is_gone = any(outcome.gone and not outcome.final for _, outcome in results)
    if isinstance(destination, EndpointDestination) and is_gone:
        _disable(destination)
    rows = [row for row, _ in results]
    next_tries = [next_try(row.tries, outcome, now) for row, outcome in results]
    ours = _move(rows, next_tries, [now if outcome.ok else None for _, outcome in results])
    batch = db.Batch()
    for row, outcome in results:
        batch.insert(_attempt(row, outcome, now, is_ours=row.id in ours))
    batch.save()
    _track(destination, [outcome for _, outcome in results if not outcome.gone], now)

    ended = [sent for sent, at in zip(results, next_tries, strict=True) if not at]
    if not isinstance(destination, EndpointDestination):
        Message.objects.filter(id__in=[row.id for row, _ in ended]).update(text="", html="")
    elif any(row.id in ours and not (outcome.ok or outcome.gone) for row, outcome in ended):
        message = f"Webhooks to {destination.label} failed for three days and were given up."
        raise_alert(GIVEN_UP, about=destination.key, message=message, link=destination.link)


def give_back(row: Row, *, next_at: datetime | None) -> None:
    """Ends a lease with no attempt to log."""
    _move([row], [next_at], [None])


def _move(
    rows: Sequence[Row], next_tries: list[datetime | None], delivered: list[datetime | None]
) -> set[UUID]:
    params = {
        "ids": [row.id for row in rows],
        "leases": [row.next_at for row in rows],
        "next": next_tries,
        "delivered": delivered,
    }
    return {id for (id,) in db.query(_SETTLE.format(table=rows[0]._meta.db_table), params)}


def _attempt(row: Row, outcome: Outcome, now: datetime, *, is_ours: bool) -> Attempt:
    return Attempt(
        webhook_id=row.id if isinstance(row, Webhook) else None,
        message_id=row.id if isinstance(row, Message) else None,
        at=now - timedelta(seconds=outcome.seconds),
        seconds=outcome.seconds,
        ok=outcome.ok,
        status=outcome.status,
        detail=outcome.detail,
        response=outcome.response if is_ours else "",
    )


def _disable(destination: EndpointDestination) -> None:
    # The answer says nothing of a URL that was set while it was on its way.
    if Endpoint.objects.filter(id=destination.id, url=destination.url, disabled_at=None).exists():
        disable_endpoint(destination.id, actor=SYSTEM)
        message = f"Webhooks are off for {destination.label}: it answered 410 Gone."
        raise_alert(GONE, about=destination.key, message=message, link=destination.link)


def _track(destination: Destination, outcomes: Sequence[Outcome], now: datetime) -> None:
    if not outcomes:
        return
    breakers = CircuitBreaker.objects.filter(destination=destination.key)
    if not all(outcome.ok for outcome in outcomes):
        CircuitBreaker.objects.bulk_create(
            [CircuitBreaker(destination.key, now, "")], ignore_conflicts=True
        )
    if (breaker := breakers.select_for_update().first()) is None:
        return
    was_down = breaker.outages > 0
    for outcome in outcomes:
        if outcome.ok:
            breaker.since, breaker.outages = now, 0
            continue
        breaker.detail = outcome.detail
        breaker.outages = breaker.outages + 1 if outcome.outage else 0
        pause = timedelta(seconds=outcome.retry_after if outcome.outage else 0)
        if breaker.outages >= OUTAGES:
            pause = max(pause, min(max((now - breaker.since) / 10, SHORTEST_PAUSE), LONGEST_PAUSE))
        breaker.paused_until = max(now + pause, breaker.paused_until or now)
    # A success that was already on its way does not end a pause that the receiver asked for.
    if outcomes[-1].ok and (breaker.paused_until or now) <= now:
        reset_breaker(destination.key, FAILING)
        if was_down:
            retry_now(destination.key)
        return
    breaker.save()
    if now - breaker.since >= ALERT_AFTER:
        message = f"Nothing has reached {destination.label} for half an hour. {breaker.detail}"
        raise_alert(FAILING, about=destination.key, message=message, link=destination.link)
