"""Finding the handoffs that match queries from `domain.search_terms`, newest first.

A search reads the entries that are in no segment yet, and then those that `queries.segments` picks
out. This is raw SQL because the ORM cannot write `OFFSET 0`, which keeps PostgreSQL to an order of
work.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any
from uuid import UUID

from django.db.models import Q

from handoffs import db
from handoffs.domain.search_terms import Query, any_of, kind_term
from handoffs.models import Content, Handoff, SearchProgress
from handoffs.queries import queue, segments
from handoffs.queries.queue import CHOSEN, NOT_VOTED, Found, Group, Position, columns

FEW = 1500  # a list this short is checked handoff by handoff
MOST_CHECKED = 4000  # in one statement
MOST_SORTED = 300
MOST_KINDS = 30  # naming more in a query costs more than it saves
LAST_ID = UUID(int=2**128 - 1)

# The subquery has the text parsed once, and not for each row.
_ALL = "@@ ALL((SELECT %(queries)s::text[]::tsquery[])::tsquery[])"
_MATCHES = f"(SELECT terms FROM handoffs_searchentry WHERE handoff_id = id) {_ALL}"
_MAY_VOTE = f"(%(voter)s = '' OR {NOT_VOTED})"
_AMONG_FEW = f"""
    WITH {CHOSEN} SELECT id FROM (
        SELECT h.id FROM chosen s, LATERAL (SELECT h.id FROM {{rows}} AND {_MAY_VOTE} OFFSET 0) h
        WHERE h.id < %(before)s ORDER BY 1 DESC OFFSET 0) few
    WHERE {_MATCHES} ORDER BY id DESC LIMIT %(limit)s"""
_OWN, _PASSED = queue.names_of(passed=False), queue.names_of(passed=True)
_IS_CHOSEN = f"""(
    SELECT ({columns("h", _OWN)}) IN (
            SELECT {columns("s", _OWN)} FROM chosen s WHERE earlier_teams IS NULL)
        OR h.earlier_teams IS NOT NULL AND ({columns("h", _PASSED)}) IN (
            SELECT {columns("s", _PASSED)} FROM chosen s WHERE earlier_teams IS NOT NULL)
    FROM handoffs_handoff h WHERE h.id = hit.id AND {_MAY_VOTE})"""
_UNSEGMENTED = f"""
    WITH {CHOSEN} SELECT id FROM (
        SELECT handoff_id AS id, terms FROM handoffs_searchentry
        WHERE segment IS NULL AND handoff_id < %(before)s ORDER BY 1 DESC OFFSET 0) hit
    WHERE CASE WHEN terms {_ALL} THEN {_IS_CHOSEN} END ORDER BY id DESC
    LIMIT (SELECT %(limit)s::int)"""
# The ids are in order already. Sorting them would mean checking every one.
_CHECKED = f"""
    WITH {CHOSEN} SELECT id FROM unnest((SELECT string_to_array(%(ids)s, ',')::uuid[])) hit(id)
    WHERE CASE WHEN {_IS_CHOSEN} THEN {_MATCHES} END LIMIT (SELECT %(limit)s::int)"""


def search(
    chosen: Sequence[Group],
    queries: list[Query],
    *,
    voter: str = "",
    after: Position | None,
    limit: int,
) -> Found:
    """Without what `voter`, if there is one, cannot vote on."""
    ids = _newest(chosen, queries, voter, after[2] if after else LAST_ID, limit + 1)
    return Found([(*queue.LATEST[:2], id) for id in ids[:limit]], len(ids) > limit)


def most_urgent(
    chosen: Sequence[Group], queries: list[Query], *, voter: str, after: Position | None, limit: int
) -> list[Position]:
    """In the queue's order, without what `voter` cannot decide now, or what waits."""
    ids = _newest(chosen, queries, voter, LAST_ID, MOST_SORTED)
    if len(ids) == MOST_SORTED:  # with so many, going down the queue soon meets some
        sql, params = queue.urgency(
            chosen, voter=voter, after=after, limit=limit, free=True, condition=_MATCHES
        )
        return db.query(sql, params | {"queries": _texts(queries)})[:limit]
    free = Handoff.objects.filter(Q(claimed_by=None) | Q(claimed_by=voter), id__in=ids)
    free = free.filter(held_until=None, questions=None, final_at=None)
    positions = free.values_list(*queue.ORDER)
    return sorted(each for each in positions if not after or each > after)[:limit]


def _newest(
    chosen: Sequence[Group], queries: list[Query], voter: str, before: UUID, limit: int
) -> list[UUID]:
    if not (chosen and queries):
        return []
    params = {
        "groups": queue.as_json(chosen),
        "queries": _texts(queries),
        "voter": voter,
        "before": before,
        "limit": limit,
    }
    if queue.count(chosen, voter="", cap=FEW) < FEW:
        found: list[UUID] = []
        for passed, part in queue.by_index(chosen):
            sql = _AMONG_FEW.format(rows=queue.in_group(passed))
            found += _ids(sql, params | {"groups": queue.as_json(part)})
        return sorted(found, reverse=True)[:limit]
    # In this order, an entry that joins a segment meanwhile is read twice, and is not missed.
    found = _ids(_UNSEGMENTED, params)
    # The longest words are likely to be the rarest, so they go first.
    queries = sorted(queries, key=lambda query: -len(query.text))
    # A word that is common only in other teams' kinds is then left out early.
    if len(kinds := {kind_term(group.workflow, group.kind) for group in chosen}) <= MOST_KINDS:
        queries = [*queries, any_of(*map(Query, kinds))]
    after = found[-1] if len(found) == limit else UUID(int=0)
    candidates = segments.candidates(queries, after=after, before=before)
    return sorted({*found, *_checked(candidates, params)}, reverse=True)[:limit]


def _checked(candidates: Iterator[bytes], params: dict[str, Any]) -> list[UUID]:
    """The first that do match and are chosen, up to the limit."""
    found: list[UUID] = []
    size = params["limit"]
    while (lacking := params["limit"] - len(found)) and (some := list(islice(candidates, size))):
        found += _ids(_CHECKED, params | {"ids": b"".join(some).hex(",", 16), "limit": lacking})
        size = min(size * 4, MOST_CHECKED)
    return found


def matching(ids: Sequence[UUID], queries: list[Query]) -> set[UUID]:
    sql = f"SELECT id FROM unnest(%(ids)s::uuid[]) id WHERE {_MATCHES}"
    return set(_ids(sql, {"ids": list(ids), "queries": _texts(queries)}))


def _texts(queries: list[Query]) -> list[str]:
    return [query.text for query in queries]


def _ids(sql: str, params: dict[str, Any]) -> list[UUID]:
    return [id for (id,) in db.query(sql, params)]


def lacks_older_handoffs() -> bool:
    """True for a while after an upgrade."""
    older_than = next(iter(SearchProgress.objects.values_list("older_than", flat=True)), LAST_ID)
    return older_than is not None and Content.objects.filter(handoff__lt=older_than).exists()
