"""Events, with their content where it has not been erased."""

from collections.abc import Iterable
from datetime import datetime
from itertools import accumulate
from typing import Any, NamedTuple

from handoffs.domain import jsontext
from handoffs.domain.callers import Caller, Person
from handoffs.models import Event, EventContent, Handoff

PAGE_ENTRIES = 100
PAGE_CHARACTERS = 60_000
_REASON_FOR_COLLEAGUES = [f"handoff.{v}" for v in ("reassigned", "held", "extended", "withdrawn")]


class Entry(NamedTuple):
    id: int
    type: str
    at: datetime
    actor: str
    data: dict[str, Any]


def entries(events: Iterable[Event]) -> list[Entry]:
    events = list(events)
    hashes = [event.content_hash for event in events if event.content_hash]
    texts = dict(EventContent.objects.filter(hash__in=hashes).values_list("hash", "text"))
    return [
        Entry(
            e.id,
            e.type,
            e.at,
            e.actor,
            e.data | jsontext.loads(texts.get(e.content_hash or "", "{}")),
        )
        for e in events
    ]


def timeline(handoff: Handoff) -> list[Entry]:
    """A handoff's events are written under its lock, so their ids give their order."""
    return entries(Event.objects.filter(handoff=handoff).order_by("id"))


def latest(handoff: Handoff, *, before: int | None) -> tuple[list[Entry], bool]:
    """As much as fits on a page, up to the event `before`, and whether there is more before it."""
    events = Event.objects.filter(handoff=handoff).order_by("-id")
    found = entries((events.filter(id__lt=before) if before else events)[: PAGE_ENTRIES + 1])
    sizes = accumulate(
        sum(len(v) for v in entry.data.values() if isinstance(v, str))
        for entry in found[:PAGE_ENTRIES]
    )
    fitting = max(sum(size <= PAGE_CHARACTERS for size in sizes), 1)
    return found[:fitting][::-1], len(found) > fitting


def timeline_for(caller: Caller, handoff: Handoff, *, held_back: bool = False) -> list[Entry]:
    """An agent is not shown what people wrote for each other, nor a paused acceptance."""
    found = timeline(handoff)
    if isinstance(caller, Person):
        return found
    if held_back:
        latest_yes = [entry.id for entry in found if entry.type == "handoff.accepted"][-1:]
        found = [entry for entry in found if entry.id not in latest_yes]
    return [
        entry._replace(data=entry.data | {"reason": None})
        if entry.type in _REASON_FOR_COLLEAGUES
        else entry
        for entry in found
        if entry.type not in ("handoff.commented", "handoff.exported")
    ]
