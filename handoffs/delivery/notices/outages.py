"""After an outage, each reader gets one message, at once, that says how things stand now.

Otherwise each message keeps to its own retries, and "New" can come minutes after "Overdue".
"""

from collections.abc import Sequence

import msgspec
from django.db import transaction
from django.db.models import F, Func, OuterRef, Q, QuerySet, Subquery

from handoffs import clock
from handoffs.delivery.models import Attempt, Message
from handoffs.delivery.notices.digests import STALE_AFTER
from handoffs.delivery.notices.groups import Group, merged, read_digest
from handoffs.domain import jsontext
from handoffs.models import Notice

# Each of these outdates those after it.
_LATEST_FIRST = (Notice.Topic.BREACH, Notice.Topic.WARNING, Notice.Topic.ARRIVAL)


def _waiting(destination: str, *, or_leased: Sequence[Message] = ()) -> QuerySet[Message]:
    """A lease adds to `tries`, and its attempt is logged when it ends."""
    attempts = Attempt.objects.filter(message=OuterRef("id")).order_by()
    logged = Subquery(attempts.values(n=Func(F("id"), function="count")))
    is_free = Q(tries__lte=logged) | Q(id__in=[message.id for message in or_leased])
    unsent = Message.objects.filter(is_free, destination=destination, next_at__isnull=False)
    return unsent.select_for_update(skip_locked=True)


def retry_now(destination: str) -> None:
    Message.objects.filter(id__in=_waiting(destination).filter(tries__gt=0)).update(
        next_at=clock.now()
    )


@transaction.atomic
def merge_overdue(destination: str, leased: list[Message]) -> list[Message]:
    """Moves into each leased digest the overdue ones for its reader. Returns those to send."""
    carriers = {message.to: message for message in leased if message.digest}
    overdue = _waiting(destination, or_leased=leased).filter(
        to__in=carriers, send_at__lt=clock.now() - STALE_AFTER
    )
    taken = list(overdue.exclude(id__in=[message.id for message in carriers.values()]))
    for message in taken:
        carrier = carriers[message.to]
        groups = merged(read_digest(message.digest) + read_digest(carrier.digest))
        carrier.digest = jsontext.dumps(_without_outdated(groups))
        carrier.created_at = min(carrier.created_at, message.created_at)
        carrier.save(update_fields=["digest", "created_at"])
    gone = {message.id for message in taken}
    Message.objects.filter(id__in=gone).delete()
    return [message for message in leased if message.id not in gone]


def _without_outdated(groups: list[Group]) -> list[Group]:
    """`groups` are in the order of TOPICS, which agrees with _LATEST_FIRST."""
    told: set[str] = set()
    kept = []
    for group in groups:
        if group.topic in _LATEST_FIRST:
            ids = tuple(id for id in group.ids if id not in told)
            told.update(ids)
            count = group.count - len(group.ids) + len(ids)
            group = msgspec.structs.replace(group, ids=ids, count=count)
        kept += [group] if group.count else []
    return kept
