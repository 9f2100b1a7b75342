"""Finding the handoffs that match queries from `domain.search_terms`, newest first.

The index gives its matches in no order, so for a common word it would have to read them all. So a
search first reads the newest handoffs, and uses the index if they do not fill a page. This is raw
SQL because the ORM cannot write `OFFSET 0`, which keeps PostgreSQL to that order of work.
"""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from django.db.models import Q

from handoffs import db
from handoffs.domain.search_terms import kind_term
from handoffs.models import Content, Handoff, SearchProgress
from handoffs.queries import queue
from handoffs.queries.queue import CHOSEN, Found, Group, Position, columns

FEW = 1500  # a list this short is checked handoff by handoff
NEWEST, FURTHER = 8000, 8
COMMON = 40  # with this many matches among the newest, reading on costs less than the index
MOST_SORTED = 300
MOST_KINDS = 30  # naming more in a query costs more than it saves
LAST_ID = UUID(int=2**128 - 1)

_ALL = "@@ ALL(%(queries)s::tsquery[])"
_MATCHES = f"(SELECT terms FROM handoffs_searchentry WHERE handoff_id = id) {_ALL}"
_AMONG_FEW = f"""
    WITH {CHOSEN} SELECT id FROM (
        SELECT h.id FROM chosen s, LATERAL (SELECT h.id FROM {{rows}} OFFSET 0) h
        WHERE h.id < %(before)s ORDER BY 1 DESC OFFSET 0) few
    WHERE {_MATCHES} ORDER BY id DESC LIMIT %(limit)s"""
_OWN, _PASSED = queue.names_of(passed=False), queue.names_of(passed=True)
_IS_CHOSEN = f"""(
    SELECT ({columns("h", _OWN)}) IN (
            SELECT {columns("s", _OWN)} FROM chosen s WHERE earlier_teams IS NULL)
        OR h.earlier_teams IS NOT NULL AND ({columns("h", _PASSED)}) IN (
            SELECT {columns("s", _PASSED)} FROM chosen s WHERE earlier_teams IS NOT NULL)
    FROM handoffs_handoff h WHERE h.id = hit.id)"""
_ENTRIES = "SELECT handoff_id AS id, terms FROM handoffs_searchentry WHERE handoff_id < %(before)s"
_HITS = f"({_ENTRIES} ORDER BY 1 DESC LIMIT %(newest)s) hit WHERE terms {_ALL}"
_FIRST_HITS = f"""
    WITH {CHOSEN} SELECT id, {_IS_CHOSEN} FROM {_HITS} ORDER BY id DESC LIMIT 4 * %(limit)s"""
_AMONG_NEWEST = f"""
    WITH {CHOSEN} SELECT id FROM {_HITS} AND {_IS_CHOSEN} ORDER BY id DESC LIMIT %(limit)s"""
# In a subquery a query counts as rare, so PostgreSQL takes the index of the terms. With a condition
# for each query, the index skips through one word's list by the next match in another's.
_INDEXED = "terms @@ (SELECT (%(queries)s::tsquery[])[{}])"
_BY_INDEX = f"""
    WITH {CHOSEN} SELECT id FROM (
        SELECT id FROM ({_ENTRIES} AND {{conditions}}) hits
        ORDER BY 1 DESC OFFSET 0) hit
    WHERE {_IS_CHOSEN} ORDER BY id DESC LIMIT %(limit)s"""


def search(
    chosen: Sequence[Group], queries: list[str], *, after: Position | None, limit: int
) -> Found:
    ids = _newest(chosen, queries, after[2] if after else LAST_ID, limit + 1)
    return Found([(*queue.LATEST[:2], id) for id in ids[:limit]], len(ids) > limit)


def most_urgent(
    chosen: Sequence[Group], queries: list[str], *, voter: str, after: Position | None, limit: int
) -> list[Position]:
    """In the queue's order, without what `voter` cannot decide now, or what waits."""
    ids = _newest(chosen, queries, LAST_ID, MOST_SORTED)
    if len(ids) == MOST_SORTED:  # with so many, going down the queue soon meets some
        sql, params = queue.urgency(
            chosen, voter=voter, after=after, limit=limit, free=True, condition=_MATCHES
        )
        return db.query(sql, params | {"queries": queries})[:limit]
    free = Handoff.objects.filter(Q(claimed_by=None) | Q(claimed_by=voter), id__in=ids)
    free = free.filter(held_until=None, questions=None, final_at=None)
    free = free.exclude(voters__contains=[voter]).exclude(barred__contains=[voter])
    positions = free.values_list(*queue.ORDER)
    return sorted(each for each in positions if not after or each > after)[:limit]


def _newest(chosen: Sequence[Group], queries: list[str], before: UUID, limit: int) -> list[UUID]:
    if not (chosen and queries):
        return []
    params = {"groups": queue.as_json(chosen), "queries": queries, "before": before, "limit": limit}
    if queue.count(chosen, voter="", cap=FEW) < FEW:
        found: list[UUID] = []
        for passed, part in queue.by_index(chosen):
            sql = _AMONG_FEW.format(rows=queue.in_group(passed))
            found += _ids(sql, params | {"groups": queue.as_json(part)})
        return sorted(found, reverse=True)[:limit]
    # A word that is common only in other teams' kinds is then left out early.
    if len(kinds := {kind_term(group.workflow, group.kind) for group in chosen}) <= MOST_KINDS:
        params["queries"] = queries = [*queries, " | ".join(kinds)]
    hits = db.unprepared(_FIRST_HITS, params | {"newest": NEWEST})
    ids = [id for id, is_chosen in hits if is_chosen][:limit]
    if len(ids) < limit and len(hits) >= COMMON:
        ids = _ids(_AMONG_NEWEST, params | {"newest": NEWEST * FURTHER})
    if len(ids) == limit:
        return ids
    conditions = " AND ".join(_INDEXED.format(n + 1) for n in range(len(queries)))
    return _ids(_BY_INDEX.format(conditions=conditions), params)


def matching(ids: Sequence[UUID], queries: list[str]) -> set[UUID]:
    sql = f"SELECT id FROM unnest(%(ids)s::uuid[]) id WHERE {_MATCHES}"
    return set(_ids(sql, {"ids": list(ids), "queries": queries}))


def _ids(sql: str, params: dict[str, Any]) -> list[UUID]:
    return [id for (id,) in db.unprepared(sql, params)]


def lacks_older_handoffs() -> bool:
    """True for a while after an upgrade."""
    older_than = next(iter(SearchProgress.objects.values_list("older_than", flat=True)), LAST_ID)
    return older_than is not None and Content.objects.filter(handoff__lt=older_than).exists()
