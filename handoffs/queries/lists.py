"""Pages of handoffs for the API. A cursor names the last row, so no page repeats or skips one.

It uses raw SQL, because agents and reviewers' programs poll these lists.
"""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any, NamedTuple
from uuid import UUID

import msgspec
from django.db.models import Q

from handoffs import db
from handoffs.domain.callers import AgentCaller, Caller, Person
from handoffs.domain.errors import Invalid
from handoffs.domain.states import ACCEPTED, PENDING
from handoffs.models import Handoff
from handoffs.queries import queue
from handoffs.queries.documents import document_for
from handoffs.queries.handoffs import SIZE, TABLES, visible
from handoffs.queries.pauses import HANDOFF_IS_PAUSED, covered_by_any

PAGE_BYTES = 8 * 1024 * 1024

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TICK = timedelta(microseconds=1)

# All that `document` and the cursors read. A model would cost more to build than its document.
_SHOWN = (
    *("id", "workflow", "spec_version", "role", "agent_name", "kind", "run_id", "title", "rank"),
    *("priority", "revises_id", "status", "digest", "opened_at", "warn_at", "due_at"),
    *("breached_at", "expires_at", "ended_at", "restored_at", "escalation_level", "team"),
    *("escalated_to", "claimed_by", "decision", "branch", "collected_at", "result_ok", "result"),
    *("definition_id", "route", "voters", "void_cause", "similar_to", "awaited", "paused"),
    *("answers_questions", "questions", "held_until", "final_at", "rejection", "correction"),
    *("payload", "evidence", "attachments"),
)
_Row: Any = msgspec.defstruct(
    "Row",
    [*_SHOWN, "has_more"],
    namespace={"teams": Handoff.teams, "content": property(lambda row: row.payload and row)},
    gc=False,
)


@cache
def _page_of(ids: str) -> str:
    """`ids` gives one more than a page. A page also ends with the row that passes PAGE_BYTES."""
    shown = db.columns(Handoff, "found", _SHOWN)
    return f"""
        WITH wanted(ids) AS MATERIALIZED (SELECT {ids})
        SELECT {shown}, place < (SELECT cardinality(ids) FROM wanted) FROM (
            SELECT {shown}, place,
                sum(size) OVER (ORDER BY place ROWS UNBOUNDED PRECEDING) - size AS earlier
            FROM unnest((SELECT ids[:%(size)s] FROM wanted)) WITH ORDINALITY AS each(id, place),
                LATERAL (SELECT *, {SIZE} AS size, {HANDOFF_IS_PAUSED} AS paused
                         FROM {TABLES} WHERE h.id = each.id OFFSET 0) found
        ) found WHERE earlier < {PAGE_BYTES} ORDER BY place"""


_LISTED = _page_of("%(ids)s::uuid[]")


class Page(NamedTuple):
    items: list[dict[str, Any]]
    next: str | None


def _page(
    caller: Caller, sql: str, params: dict[str, Any], cursor_of: Callable[[Handoff], str]
) -> Page:
    rows = [_Row(*row) for row in db.query(sql, params)]
    has_more = rows and rows[-1].has_more
    return Page(
        [document_for(caller, row) for row in rows], cursor_of(rows[-1]) if has_more else None
    )


def _bad_cursor() -> Invalid:
    return Invalid.one("cursor", "Send the `next` of the page before, unchanged.")


def _has_status(caller: Caller, status: str) -> Q:
    """As the caller reads it: see `is_held_back`."""
    has = Q(status=status)
    if not isinstance(caller, AgentCaller) or status not in (PENDING, ACCEPTED):
        return has
    if not (covered := covered_by_any(caller.workflow)):
        return has
    unused = Q(awaited=True) | Q(kind="delegation", collected_at=None)
    held_back = Q(status=ACCEPTED) & unused & covered
    return has | held_back if status == PENDING else has & ~held_back


def list_handoffs(caller: Caller, *, cursor: str | None, limit: int, **equal: str) -> Page:
    """Newest first."""
    status = equal.pop("status", None)
    found = visible(caller).filter(**equal)
    if status:
        found = found.filter(_has_status(caller, status))
    if cursor:
        try:
            found = found.filter(id__lt=UUID(cursor))
        except ValueError:
            raise _bad_cursor() from None
    ids = list(found.order_by("-id").values_list("id", flat=True)[: limit + 1])
    return _page(caller, _LISTED, {"ids": ids, "size": limit}, lambda last: last.id.hex)


def list_queue(person: Person, *, cursor: str | None, limit: int) -> Page:
    after = read_position(cursor) if cursor else None
    ours = [s for s in queue.groups(person, [PENDING]) if not person.teams.isdisjoint(s.teams)]
    urgent, params = queue.urgency(ours, voter=person.email, after=after, limit=limit)
    sql, params["size"] = _page_of(f"ARRAY(SELECT id FROM ({urgent}) urgent)"), limit
    return _page(
        person, sql, params, lambda last: write_position((last.rank, last.due_at, last.id))
    )


def write_position(position: queue.Position) -> str:
    rank, due_at, id = position
    return f"{rank}_{(due_at - _EPOCH) // _TICK}_{id.hex}"


def read_position(cursor: str) -> queue.Position:
    try:
        rank, due_at, id = cursor.split("_")
        return int(rank[:2]), _EPOCH + int(due_at) * _TICK, UUID(id)
    except (ValueError, OverflowError):
        raise _bad_cursor() from None
