"""Audit events as lines to read, for the audit page and the history on other pages."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import Q, QuerySet

from handoffs.domain import jsontext
from handoffs.domain.calendars import WEEKDAYS
from handoffs.domain.hours import format_period
from handoffs.domain.kinds import humanize
from handoffs.models import ADMINISTRATIVE, Event, LogEvent
from handoffs.queries.events import newest_event_id
from handoffs.queries.timeline import entries
from handoffs.wording import times

PAGE = 50
# No index serves a filter over all events, so one request reads this many at most.
WINDOW = 100_000
_RECENT = 10
_DETAIL_LENGTH = 200


class Line(NamedTuple):
    id: int
    at: datetime
    type: str
    actor: str
    subject: str | None
    handoff_id: UUID | None
    details: list[tuple[str, str]]


class Found(NamedTuple):
    lines: list[Line]
    before: int | None  # where the next page starts
    cut_short: bool  # it stopped at the end of its window


def history_of(subject: str) -> dict[str, Any]:
    events = Event.objects.filter(subject=subject).order_by("-id")[:_RECENT]
    return {"history": _lines(list(events)), "subject": subject}


def recent_changes() -> list[Line]:
    changes = Event.objects.filter(ADMINISTRATIVE).exclude(type__startswith="user.sign")
    return _lines(list(changes.order_by("-id")[:_RECENT]))


def search(where: Q, *, before: int | None, everything: bool, indexed: bool = False) -> Found:
    """Newest first. `indexed` says that `where` names one subject or one handoff."""
    top = before or newest_event_id() + 1
    floor = max(0, top - WINDOW) if everything and not indexed else 0
    log: QuerySet[Any] = LogEvent.objects.all()
    if not (everything or indexed):
        log = Event.objects.filter(ADMINISTRATIVE)
    events = log.filter(where, id__lt=top, id__gte=floor)
    rows = list(events.order_by("-id")[: PAGE + 1])
    if len(rows) > PAGE:
        return Found(_lines(rows[:PAGE]), rows[PAGE - 1].id, cut_short=False)
    more = bool(floor) and log.filter(id__lt=floor).exists()
    return Found(_lines(rows), floor if more else None, cut_short=more)


def _lines(events: Sequence[Event | LogEvent]) -> list[Line]:
    """What was written about an agent's work stays with the work, for those who may see it."""
    own = Event.objects.filter(ADMINISTRATIVE, id__in=[event.id for event in events])
    whole = {entry.id: entry.data for entry in entries(own)}
    return [
        Line(e.id, e.at, e.type, e.actor, e.subject, e.handoff_id, _shown(whole.get(e.id, e.data)))
        for e in events
    ]


def _shown(data: dict[str, Any]) -> list[tuple[str, str]]:
    said = (
        (name, _text(name, value)) for name, value in data.items() if value not in (None, "", [])
    )
    return [
        (humanize(name), text if len(text) <= _DETAIL_LENGTH else f"{text[:_DETAIL_LENGTH]}…")
        for name, text in said
    ]


def _text(name: str, value: Any) -> str:
    if name == "week":
        days = zip(WEEKDAYS, value, strict=True)
        return "; ".join(f"{day} {', '.join(map(format_period, on))}" for day, on in days if on)
    if name == "digest":
        return f"{str(value)[:19]}…"
    if name.endswith("_at") and isinstance(value, str):
        with suppress(ValueError):
            return times.exact(datetime.fromisoformat(value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return ", ".join(value)
    return value if isinstance(value, str) else jsontext.dumps(value)
