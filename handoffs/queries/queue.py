"""The queue and the other lists. None takes longer for a long backlog or a rare filter.

Handoffs that agree on everything that a list can filter by stand on one shelf: a stretch of the
index `handoff_shelf`, in order of time. There are few shelves however many handoffs there are. So
a list finds them all, with one step through the index for each, picks those that it wants in
Python, and merges the ends of those.
"""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import QuerySet

from handoffs import db
from handoffs.domain import jsontext
from handoffs.domain.callers import Person
from handoffs.domain.states import PENDING
from handoffs.models import Handoff
from handoffs.queries.handoffs import can_see

ORDER = ("rank", "due_at", "id")  # breached first, then by priority, then by deadline
Position = tuple[int, datetime, UUID]

_EARLIEST = (-1, datetime(1, 1, 2, tzinfo=UTC), UUID(int=0))
LATEST = (0, datetime(9999, 1, 1, tzinfo=UTC), UUID(int=0))


class Shelf(NamedTuple):
    status: str
    workflow: str
    kind: str
    team: str
    escalated_to: list[str]
    rank: int
    warned: bool
    latest: datetime

    @property
    def teams(self) -> list[str]:
        return [self.team, *self.escalated_to]


class Found(NamedTuple):
    positions: list[Position]
    has_more: bool


_NAMES = Shelf._fields[:-1]
_AT = "coalesce(h.ended_at, h.due_at)"


def columns(alias: str, names: Sequence[str] = _NAMES, suffix: str = "") -> str:
    return ", ".join(f"{alias}.{name}{suffix}" for name in names)


def _last_of_status(condition: str) -> str:
    return f"""LATERAL (
        SELECT {columns("h")}, {_AT} AS latest FROM handoffs_handoff h
        WHERE h.status = s.status AND {condition}
        ORDER BY {columns("h", _NAMES[1:], " DESC")}, {_AT} DESC LIMIT 1) next"""


# The subquery hides the list's length, or PostgreSQL would plan every call anew.
_SHELVES = f"""
    WITH RECURSIVE shelf AS (
        SELECT next.* FROM unnest((SELECT %s::text[])) s(status), {_last_of_status("true")}
        UNION ALL
        SELECT next.* FROM shelf s,
            {_last_of_status(f"({columns('h', _NAMES[1:])}) < ({columns('s', _NAMES[1:])})")})
    TABLE shelf"""
CHOSEN = """chosen AS MATERIALIZED (
    SELECT * FROM json_to_recordset(%(shelves)s::json) AS s(
        status text, workflow text, kind text, team text, escalated_to text[],
        rank smallint, warned boolean, latest timestamptz))"""
ON_SHELF = f"handoffs_handoff h WHERE ({columns('h')}) = ({columns('s')})"
_BEFORE = f"({_AT}, h.id) < (%(at)s, %(id)s)"
_NOT_VOTED = "%(voter)s <> ALL(h.voters)"

MOST_URGENT = f"""
    WITH {CHOSEN}
    SELECT s.rank, first.at, first.id FROM (SELECT * FROM chosen ORDER BY rank) s, LATERAL (
        SELECT {_AT} AS at, h.id FROM {ON_SHELF} AND {_NOT_VOTED}
          AND ({_AT}, h.id) > (CASE WHEN s.rank = %(rank)s THEN %(at)s ELSE '-infinity'::timestamptz
                               END, %(id)s)
          AND (NOT %(free)s OR coalesce(h.claimed_by = %(voter)s, true))
        ORDER BY 1, 2 LIMIT %(limit)s) first
    ORDER BY 1, 2, 3 LIMIT %(limit)s"""
_COUNT = f"""
    WITH {CHOSEN}
    SELECT count(*) FROM (
        SELECT FROM chosen s, LATERAL (SELECT FROM {ON_SHELF} AND {_NOT_VOTED} LIMIT %(cap)s) h
        LIMIT %(cap)s) counted"""
# One busy shelf fills a page before the edge, so nothing older need be read from any.
_MOST_RECENT = f"""
    WITH {CHOSEN}, edge AS MATERIALIZED (
        SELECT coalesce(max(deep.at), '-infinity')
        FROM (SELECT * FROM chosen ORDER BY latest DESC LIMIT 16) s, LATERAL (
            SELECT {_AT} AS at FROM {ON_SHELF} AND {_BEFORE}
            ORDER BY 1 DESC OFFSET %(limit)s LIMIT 1) deep)
    SELECT 0, last.* FROM chosen s, LATERAL (
        SELECT {_AT}, h.id FROM {ON_SHELF} AND {_BEFORE} AND {_AT} >= (TABLE edge)
        ORDER BY 1 DESC, 2 DESC LIMIT %(limit)s) last
    ORDER BY 2 DESC, 3 DESC LIMIT %(limit)s"""


def all_shelves(statuses: Sequence[str]) -> list[Shelf]:
    return [Shelf._make(row) for row in db.query(_SHELVES, [list(statuses)])]


def shelves(person: Person, statuses: Sequence[str]) -> list[Shelf]:
    """Those that the person may see."""
    found = all_shelves(statuses)
    return [shelf for shelf in found if can_see(person, shelf)]  # type: ignore[arg-type]


def as_json(chosen: Sequence[Shelf]) -> str:
    """The parameter `shelves`, for a statement that starts with CHOSEN."""
    return jsontext.dumps([shelf._asdict() for shelf in chosen])


def _run(sql: str, chosen: Sequence[Shelf], **params: Any) -> list[Any]:
    return db.query(sql, {"shelves": as_json(chosen), **params}) if chosen else []


def _page(rows: list[Position], limit: int) -> Found:
    return Found(rows[:limit], len(rows) > limit)


def urgency(
    chosen: Sequence[Shelf], *, voter: str, after: Position | None, limit: int, free: bool = False
) -> dict[str, Any]:
    """The parameters of MOST_URGENT, for one row more than `limit`."""
    rank, at, id = after or _EARLIEST
    shelves = as_json([shelf for shelf in chosen if shelf.rank >= rank])
    start = {"rank": rank, "at": at, "id": id}
    return {"shelves": shelves, "voter": voter, "free": free, "limit": limit + 1, **start}


def most_urgent(
    chosen: Sequence[Shelf], *, voter: str, after: Position | None, limit: int, free: bool = False
) -> Found:
    """In the queue's order, without what `voter` has voted on or, if `free`, another holds."""
    params = urgency(chosen, voter=voter, after=after, limit=limit, free=free)
    return _page(db.query(MOST_URGENT, params) if chosen else [], limit)


def count(chosen: Sequence[Shelf], *, voter: str, cap: int) -> int:
    return _run(_COUNT, chosen, voter=voter, cap=cap)[0][0] if chosen else 0


def most_recent(chosen: Sequence[Shelf], *, after: Position | None, limit: int) -> Found:
    """By when they ended or, while pending, fall due."""
    _, at, id = after or LATEST
    return _page(_run(_MOST_RECENT, chosen, at=at, id=id, limit=limit + 1), limit)


def _shelved(handoffs: QuerySet[Handoff], limit: int) -> list[tuple[Position, Shelf]]:
    rows = handoffs.values_list("id", *_NAMES, "due_at")[:limit]
    shelved = ((row[0], Shelf._make(row[1:])) for row in rows)
    return [((shelf.rank, shelf.latest, id), shelf) for id, shelf in shelved]


def held_by(person: Person, *, limit: int) -> list[tuple[Position, Shelf]]:
    held = Handoff.objects.filter(claimed_by=person.email).order_by(*ORDER)
    return [row for row in _shelved(held, limit) if can_see(person, row[1])]  # type: ignore[arg-type]


def opened_since(instant: datetime, *, limit: int) -> list[tuple[Position, Shelf]]:
    """The newest, whoever may see them."""
    opened = Handoff.objects.filter(opened_at__gt=instant).order_by("-opened_at")
    return [row for row in _shelved(opened, limit) if row[1].status == PENDING]
