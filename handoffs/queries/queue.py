"""A person's queue: breached first, then by priority, then by deadline."""

from collections.abc import Iterable
from datetime import datetime
from uuid import UUID

from django.db.models import BooleanField, Q
from django.db.models.expressions import RawSQL

from handoffs.domain.callers import Person
from handoffs.models import Handoff
from handoffs.models.handoffs import IS_ESCALATED, IS_PENDING

ORDER = ("rank", "due_at", "id")
Position = tuple[int, datetime, UUID]


def positions(
    teams: Iterable[str], where: Q | None = None, *, after: Position | None = None, limit: int
) -> list[Position]:
    """The first pending handoffs of some teams.

    Each team's part is read in order from an index and the parts are merged, so the time does not
    depend on how long this or any other team's queue is.
    """
    teams = sorted(teams)
    pending = Handoff.objects.filter(IS_PENDING, where or Q())
    if after:
        pending = pending.filter(RawSQL("(rank, due_at, id) > (%s, %s, %s)", after, BooleanField()))
    parts = [pending.filter(team=team) for team in teams]
    parts.append(pending.filter(IS_ESCALATED, escalated_to__overlap=teams).exclude(team__in=teams))
    first, *rest = (part.order_by(*ORDER).values_list(*ORDER)[:limit] for part in parts)
    return sorted(first.union(*rest, all=True) if rest else first)[:limit]


def not_voted(person: Person) -> Q:
    """Where a quorum is needed, a voter's part is done."""
    return ~Q(voters__contains=[person.email])
