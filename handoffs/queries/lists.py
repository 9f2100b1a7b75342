"""Pages of handoffs for the API. A cursor names the last row, so no page repeats or skips one."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple
from uuid import UUID

from handoffs.domain.callers import Caller, Person
from handoffs.domain.errors import Invalid
from handoffs.domain.states import PENDING
from handoffs.models import Handoff
from handoffs.queries import queue
from handoffs.queries.documents import SHOWN
from handoffs.queries.handoffs import visible

PAGE_BYTES = 8 * 1024 * 1024

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TICK = timedelta(microseconds=1)


class Page(NamedTuple):
    items: list[Handoff]
    next: str | None


def _bad_cursor() -> Invalid:
    return Invalid.one("cursor", "Send the `next` of the page before, unchanged.")


def list_handoffs(caller: Caller, *, cursor: str | None, limit: int, **equal: str) -> Page:
    """Newest first."""
    found = visible(caller).filter(**equal)
    if cursor:
        try:
            found = found.filter(id__lt=UUID(cursor))
        except ValueError:
            raise _bad_cursor() from None
    ids = list(found.order_by("-id").values_list("id", flat=True)[: limit + 1])
    items = SHOWN.by_ids(ids[:limit], most_bytes=PAGE_BYTES)
    return Page(items, items[-1].id.hex if len(items) < len(ids) else None)


def list_queue(person: Person, *, cursor: str | None, limit: int) -> Page:
    after = read_position(cursor) if cursor else None
    ours = [s for s in queue.shelves(person, [PENDING]) if not person.teams.isdisjoint(s.teams)]
    found, has_more = queue.most_urgent(ours, voter=person.email, after=after, limit=limit)
    items = SHOWN.by_ids([id for *_, id in found], most_bytes=PAGE_BYTES)
    has_more = has_more or len(items) < len(found)
    return Page(items, write_position(found[len(items) - 1]) if has_more else None)


def write_position(position: queue.Position) -> str:
    rank, due_at, id = position
    return f"{rank}_{(due_at - _EPOCH) // _TICK}_{id.hex}"


def read_position(cursor: str) -> queue.Position:
    try:
        rank, due_at, id = cursor.split("_")
        return int(rank[:2]), _EPOCH + int(due_at) * _TICK, UUID(id)
    except (ValueError, OverflowError):
        raise _bad_cursor() from None
