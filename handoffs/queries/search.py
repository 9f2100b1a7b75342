"""Finding handoffs by their words, newest first.

The index of words is quick for a rare word, but gives its matches in no order, so for a common
one it would have to read them all. So a search looks back in widening windows and stops once it
has enough to show. A page may therefore be short, but it skips nothing.
"""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any
from uuid import UUID

from handoffs import db
from handoffs.domain.requests import kind_word
from handoffs.queries import queue
from handoffs.queries.queue import CHOSEN, ON_SHELF, Found, Position, Shelf, columns

FEW = 1500  # so few handoffs are simply all read
COMMON = 3000  # fewer matches than this need no windows
READ = 3000  # the first window is read row by row, and the others through the index
NEAR = 30_000  # common words are looked for in one more window before all of the index
GROWTH = 4  # from each further window to the next
ENOUGH = 8

_FIRST, _LAST = UUID(int=0), UUID(int=2**128 - 1)
_HAS_WORDS = "(SELECT words FROM handoffs_content WHERE handoff_id = id) @@ %(words)s::tsquery"


def _newest_of(hits: str) -> str:
    """`OFFSET 0` keeps the planner to this order: sort the hits, then check only the first."""
    return f"""
        WITH {CHOSEN} SELECT id FROM ({hits} ORDER BY 1 DESC OFFSET 0) hit
        WHERE (SELECT ({columns("h")}) IN (SELECT {columns("s")} FROM chosen s)
               FROM handoffs_handoff h WHERE h.id = hit.id)
        ORDER BY id DESC LIMIT %(limit)s"""


_AMONG_FEW = f"""
    WITH {CHOSEN} SELECT id FROM (
        SELECT h.id FROM chosen s, LATERAL (SELECT h.id FROM {ON_SHELF} OFFSET 0) h
        WHERE h.id < %(before)s ORDER BY 1 DESC OFFSET 0) few
    WHERE {_HAS_WORDS} ORDER BY id DESC LIMIT %(limit)s"""
# Hidden in a subquery, the words count as rare, and the planner takes their index.
_MATCHES = """SELECT handoff_id AS id FROM handoffs_content
    WHERE words @@ (SELECT %(words)s::tsquery)"""
_AMONG_HITS = _newest_of("SELECT id FROM unnest(%(hits)s::uuid[]) id WHERE id < %(before)s")
_BY_READING = _newest_of(
    """SELECT id FROM (
        SELECT handoff_id AS id, words FROM handoffs_content
        WHERE handoff_id >= %(since)s AND handoff_id < %(before)s ORDER BY 1 DESC OFFSET 0) newest
    WHERE words @@ %(words)s::tsquery"""
)
# The kinds are checked on the rows: in the index their lists are the longest of all.
_BY_INDEX = _newest_of(
    """SELECT id FROM (
        SELECT handoff_id AS id, words FROM handoffs_content
        WHERE words @@ (SELECT %(typed)s::tsquery)
          AND handoff_id >= %(since)s AND handoff_id < %(before)s OFFSET 0) found
    WHERE words @@ %(words)s::tsquery"""
)
_STATISTICS = """pg_stats
    WHERE schemaname = current_schema() AND tablename = 'handoffs_content' AND attname ="""
_ROWS = "(SELECT reltuples FROM pg_class WHERE oid = 'handoffs_content'::regclass)"
_COMMON_WORDS = f"""
    SELECT count(*) FROM (SELECT * FROM {_STATISTICS} 'words') stats,
        unnest(most_common_elems::text::text[], most_common_elem_freqs) AS e(word, share)
    WHERE word = ANY(%s::text[]) AND share * {_ROWS} > %s"""
_EDGE = "SELECT id FROM handoffs_handoff WHERE id < %s ORDER BY id DESC OFFSET %s LIMIT 1"
# Counting back would cost as much as the search. The planner's bounds have equal shares between.
_ROUGH_EDGE = f"""
    SELECT id FROM (SELECT histogram_bounds FROM {_STATISTICS} 'handoff_id') stats,
        unnest((histogram_bounds::text::uuid[])[2:]) id
    WHERE id < %s ORDER BY id DESC LIMIT 1 OFFSET (
        SELECT floor(%s * cardinality(histogram_bounds) / greatest({_ROWS}, 1))
        FROM {_STATISTICS} 'handoff_id')"""


def search(
    chosen: Sequence[Shelf], words: Sequence[str], *, after: Position | None, limit: int
) -> Found:
    """The handoffs on those shelves that hold every word."""
    if not chosen:
        return Found([], False)
    kinds = " | ".join({f"'{kind_word(shelf.workflow, shelf.kind)}'" for shelf in chosen})
    params: dict[str, Any] = {
        "shelves": queue.as_json(chosen),
        "words": f"{_all_of(words)} & ({kinds})",
        "typed": _all_of(words),
        "before": after[2] if after else _LAST,
    }
    ids: list[UUID] = []
    for sql, since in _steps(chosen, words, params, ids):
        ids += _ids(sql, params | {"since": since, "limit": limit + 1 - len(ids)})
        params["before"] = since
        if len(ids) > limit:
            return _found(ids[:limit], has_more=True)
        if since == _FIRST:
            break
        if len(ids) > ENOUGH:
            return _found(ids[:-1], has_more=True)  # one is kept back, so the next page has some
    return _found(ids, has_more=False)


def _steps(
    chosen: Sequence[Shelf], words: Sequence[str], params: dict[str, Any], found: list[UUID]
) -> Iterator[tuple[str, UUID]]:
    """Each statement in turn, and the id that it looks back to. Reaching _FIRST ends a search."""

    def edge(size: int, sql: str = _ROUGH_EDGE) -> UUID:
        return next((id for (id,) in db.query(sql, [params["before"], size])), _FIRST)

    if queue.count(chosen, voter="", cap=FEW) < FEW:
        yield _AMONG_FEW, _FIRST
    if db.query(_COMMON_WORDS, [list(words), COMMON])[0][0] == len(words):
        yield _BY_READING, edge(READ, _EDGE)
        yield _BY_INDEX, edge(NEAR)
    if not found:
        params["hits"] = _ids(f"{_MATCHES} LIMIT {COMMON}", params)
        if len(params["hits"]) < COMMON:
            yield _AMONG_HITS, _FIRST
    for step in count(1):
        yield _BY_INDEX, edge(NEAR * GROWTH**step)


def _ids(sql: str, params: dict[str, Any]) -> list[UUID]:
    return [id for (id,) in db.unprepared(sql, params)]


def _found(ids: list[UUID], *, has_more: bool) -> Found:
    return Found([(*queue.LATEST[:2], id) for id in ids], has_more)


def _all_of(words: Sequence[str]) -> str:
    """`words` come from `search_words`, so they hold only letters and digits."""
    return " & ".join(f"'{word}'" for word in words)


def with_words(ids: Sequence[UUID], words: Sequence[str]) -> set[UUID]:
    sql = f"SELECT id FROM unnest(%(ids)s::uuid[]) id WHERE {_HAS_WORDS}"
    return set(_ids(sql, {"ids": list(ids), "words": _all_of(words)}))


def file_new_words() -> int:
    """Moves new entries into the index proper, and returns how many pages they had filled.

    Until then every search reads them all, and an open that found too many would have to do this.
    """
    return db.query("SELECT gin_clean_pending_list('content_words')")[0][0]
