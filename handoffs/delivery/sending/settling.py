"""Recording how attempts went: the log, the next try, a lane's pause and its alerts."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple
from uuid import UUID

from django.db import transaction

from handoffs import clock, db
from handoffs.actions.alerts import raise_alert
from handoffs.delivery.endpoints import disable_endpoint
from handoffs.delivery.models import Attempt, Message, Trouble
from handoffs.delivery.sending.lanes import EndpointLane, Lane, Row
from handoffs.delivery.sending.retries import Outcome, next_try
from handoffs.delivery.troubles import FAILING, GIVEN_UP, GONE, clear_trouble
from handoffs.domain.callers import SYSTEM
from handoffs.models import Endpoint, Webhook

# After this many outages in a row, a lane sends one row at a time, with pauses: a dead receiver's
# backlog then costs next to nothing, and keeps its retries.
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
def settle(lane: Lane, results: Sequence[Sent]) -> None:
    now = clock.now()
    # The endpoint is locked before its webhooks, as an administrator's actions lock them.
    if isinstance(lane, EndpointLane) and any(outcome.gone for _, outcome in results):
        _disable(lane)
    rows = [row for row, _ in results]
    next_tries = [next_try(row.tries, outcome, now) for row, outcome in results]
    ours = _move(rows, next_tries, [now if outcome.ok else None for _, outcome in results])
    batch = db.Batch()
    for row, outcome in results:
        batch.insert(_attempt(row, outcome, now, is_ours=row.id in ours))
    batch.save()
    _track(lane, [outcome for _, outcome in results if not outcome.gone], now)

    ended = [sent for sent, at in zip(results, next_tries, strict=True) if not at]
    if not isinstance(lane, EndpointLane):
        Message.objects.filter(id__in=[row.id for row, _ in ended]).update(text="", html="")
    elif any(row.id in ours and not outcome.ok for row, outcome in ended):
        message = f"Webhooks to {lane.label} failed for three days and were given up."
        raise_alert(GIVEN_UP, about=lane.key, message=message, link=lane.link)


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


def _disable(lane: EndpointLane) -> None:
    # The answer says nothing of a URL that was set while it was on its way.
    if Endpoint.objects.filter(id=lane.id, url=lane.url, disabled_at=None).exists():
        disable_endpoint(lane.id, actor=SYSTEM)
        message = f"Webhooks are off for {lane.label}: it answered 410 Gone."
        raise_alert(GONE, about=lane.key, message=message, link=lane.link)


def _track(lane: Lane, outcomes: Sequence[Outcome], now: datetime) -> None:
    if not outcomes:
        return
    troubles = Trouble.objects.filter(lane=lane.key)
    if not all(outcome.ok for outcome in outcomes):
        Trouble.objects.bulk_create([Trouble(lane.key, now, "")], ignore_conflicts=True)
    if (trouble := troubles.select_for_update().first()) is None:
        return
    for outcome in outcomes:
        if outcome.ok:
            trouble.since, trouble.outages = now, 0
            continue
        trouble.detail = outcome.detail
        trouble.outages = trouble.outages + 1 if outcome.outage else 0
        pause = timedelta(seconds=outcome.retry_after if outcome.outage else 0)
        if trouble.outages >= OUTAGES:
            pause = max(pause, min(max((now - trouble.since) / 10, SHORTEST_PAUSE), LONGEST_PAUSE))
        trouble.paused_until = max(now + pause, trouble.paused_until or now)
    # A success that was already on its way does not end a pause that the receiver asked for.
    if outcomes[-1].ok and (trouble.paused_until or now) <= now:
        clear_trouble(lane.key, FAILING)
        return
    trouble.save()
    if now - trouble.since >= ALERT_AFTER:
        message = f"Nothing has reached {lane.label} for half an hour. {trouble.detail}"
        raise_alert(FAILING, about=lane.key, message=message, link=lane.link)
