"""Finding the handoffs that match a query from `domain.search_terms`, newest first.

The index gives its matches in no order, so for a common word it would have to read them all. So a
search tries the newest handoffs before the rest. This is raw SQL because the ORM cannot write
`OFFSET 0`, which makes PostgreSQL sort the matches first and then look up only those it needs.
"""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from django.db.models import Q

from handoffs import db
from handoffs.domain.search_terms import kind_term
from handoffs.models import Content, Handoff, SearchProgress
from handoffs.queries import queue
from handoffs.queries.queue import CHOSEN, IN_GROUP, Found, Group, Position, columns

FEW = 1500  # so few handoffs are each checked, without the index
WINDOWS = (2000, 40_000)  # how many handoffs each try covers, before the one that covers the rest
MOST_KINDS = 30  # naming more in a query costs more than it saves
# "Take next" looks for a match this far down the queue, and then sorts this many of the newest.
NEAR_THE_TOP, MOST_SORTED = 200, 10_000
FIRST_ID, LAST_ID = UUID(int=0), UUID(int=2**128 - 1)

_MATCHES = "(SELECT terms FROM handoffs_searchentry WHERE handoff_id = id) @@ %(query)s::tsquery"
_AMONG_FEW = f"""
    WITH {CHOSEN} SELECT id FROM (
        SELECT h.id FROM chosen s, LATERAL (SELECT h.id FROM {IN_GROUP} OFFSET 0) h
        WHERE h.id < %(before)s ORDER BY 1 DESC OFFSET 0) few
    WHERE {_MATCHES} ORDER BY id DESC LIMIT %(limit)s"""
_IN_WINDOW = f"""
    WITH {CHOSEN} SELECT id FROM (
        SELECT handoff_id AS id FROM handoffs_searchentry
        WHERE terms @@ %(query)s::tsquery AND handoff_id >= %(since)s AND handoff_id < %(before)s
        ORDER BY 1 DESC OFFSET 0) hit
    WHERE (SELECT ({columns("h")}) IN (SELECT {columns("s")} FROM chosen s)
           FROM handoffs_handoff h WHERE h.id = hit.id)
    ORDER BY id DESC LIMIT %(limit)s"""


def search(chosen: Sequence[Group], query: str, *, after: Position | None, limit: int) -> Found:
    ids = _newest(chosen, query, after[2] if after else LAST_ID, limit + 1) if chosen else []
    return Found([(*queue.LATEST[:2], id) for id in ids[:limit]], len(ids) > limit)


def most_urgent(
    chosen: Sequence[Group], query: str, *, voter: str, after: Position | None
) -> list[Position]:
    """In the queue's order, without what `voter` has voted on or another holds."""
    found = Handoff.objects.filter(id__in=_newest(chosen, query, LAST_ID, MOST_SORTED))
    free = found.filter(Q(claimed_by=None) | Q(claimed_by=voter)).exclude(voters__contains=[voter])
    return sorted(each for each in free.values_list(*queue.ORDER) if not after or each > after)


def _newest(chosen: Sequence[Group], query: str, before: UUID, limit: int) -> list[UUID]:
    params = {"groups": queue.as_json(chosen), "query": query, "before": before, "limit": limit}
    if queue.count(chosen, voter="", cap=FEW) < FEW:
        return _ids(_AMONG_FEW, params)
    # A word that is common only in other teams' kinds is then left out by the index.
    if len(kinds := {kind_term(group.workflow, group.kind) for group in chosen}) <= MOST_KINDS:
        params["query"] = f"{query} & ({' | '.join(kinds)})"
    ids: list[UUID] = []
    for size in (*WINDOWS, None):
        older = Handoff.objects.filter(id__lt=before).order_by("-id").values_list("id", flat=True)
        since = (size and older[size - 1 :].first()) or FIRST_ID
        ids += _ids(_IN_WINDOW, params | {"since": since, "before": before})
        if len(ids) >= limit or since == FIRST_ID:
            break
        before = since
    return ids[:limit]


def matching(ids: Sequence[UUID], query: str) -> set[UUID]:
    sql = f"SELECT id FROM unnest(%(ids)s::uuid[]) id WHERE {_MATCHES}"
    return set(_ids(sql, {"ids": list(ids), "query": query}))


def _ids(sql: str, params: dict[str, Any]) -> list[UUID]:
    return [id for (id,) in db.unprepared(sql, params)]


def lacks_older_handoffs() -> bool:
    """True for a while after an upgrade."""
    older_than = next(iter(SearchProgress.objects.values_list("older_than", flat=True)), LAST_ID)
    return older_than is not None and Content.objects.filter(handoff__lt=older_than).exists()
