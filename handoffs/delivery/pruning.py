"""Removes old rows of the outbox and its logs. The audit log keeps what happened."""

from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db.models import Q, QuerySet

from handoffs import clock
from handoffs.delivery.models import Attempt, FeedItem, Message
from handoffs.models import Endpoint, Notice, Webhook

BATCH = 5000


def prune() -> None:
    cutoff = clock.now() - timedelta(days=settings.DELIVERY_LOG_DAYS)
    _trim(Notice, cutoff, dispatched=True)
    _trim(FeedItem, cutoff)
    _trim(Attempt, cutoff)
    with clock.pretend(cutoff):
        old = Q(id__lt=clock.new_id())  # these ids sort by age
    off = Endpoint.objects.filter(Q(disabled_at__lt=cutoff) | Q(agent__is_active=False))
    _delete(Webhook.objects.filter(old, Q(next_at=None) | Q(endpoint__in=off)))
    _delete(Message.objects.filter(old))


def _trim(model: type[Notice | FeedItem | Attempt], cutoff: datetime, **done: bool) -> None:
    """Works from the low end of the primary key, so these busy tables need no index on time."""
    oldest = model.objects.order_by("id").values("id")[:BATCH]
    while model.objects.filter(id__in=oldest, at__lt=cutoff, **done).delete()[0] > BATCH // 2:
        pass


def _delete(rows: QuerySet[Any]) -> None:
    while rows.model.objects.filter(id__in=rows.order_by("id").values("id")[:BATCH]).delete()[0]:
        pass
