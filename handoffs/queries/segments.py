"""The inverted index: which handoffs may match a search, newest first.

A GIN index reads each word's whole list, and gives its matches in no order. Here a term has one
bitmap for each segment of a few thousand handoffs. So the commonest word costs a row a segment, and
a search stops once its page is full. Bitmaps know no positions, so what they give must be checked.

This is raw SQL, because the ORM cannot join a list of terms to a list of segments.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from heapq import merge
from itertools import chain
from uuid import UUID

from handoffs import db
from handoffs.domain import bitmaps
from handoffs.domain.search_terms import Query

FIRST_READ = 12  # segments. Each later read takes twice as many as the one before.

_SEGMENTS = """
    SELECT id, uuid_send(newest) FROM handoffs_searchsegment
    WHERE newest > %s AND oldest < %s ORDER BY newest DESC"""
_POSTINGS = """
    SELECT s.id, found.* FROM unnest((SELECT %(segments)s::int[])) s(id), LATERAL (
        SELECT term, lowest, bits FROM handoffs_searchposting
        WHERE segment = s.id AND term = ANY((SELECT %(whole)s::text[])::text[]) OFFSET 0) found
    UNION ALL
    SELECT s.id, prefix || ':*', found.*
    FROM unnest((SELECT %(prefixes)s::text[])) prefix, unnest((SELECT %(segments)s::int[])) s(id),
        LATERAL (
            SELECT lowest, bits FROM handoffs_searchposting
            WHERE segment = s.id AND term BETWEEN prefix AND prefix || U&'\\+10FFFF'
            OFFSET 0) found"""
_IDS = """
    SELECT s.id, (
        SELECT substring(handoffs FROM 16 * lowest + 1 FOR 16 * (highest - lowest + 1))
        FROM handoffs_searchsegment WHERE id = s.id)
    FROM unnest((SELECT %s::int[]), (SELECT %s::int[]), (SELECT %s::int[])) s(id, lowest, highest)
    """


def candidates(queries: Sequence[Query], *, after: UUID, before: UUID) -> Iterator[bytes]:
    """The ids between those two, among which are all in any segment that match every query."""
    segments, size = db.query(_SEGMENTS, [after, before]), FIRST_READ
    waiting: Iterator[bytes] = iter(())
    while segments:
        read, segments, size = segments[:size], segments[size:], size * 2
        slots = _slots(queries, [id for id, _ in read])
        waiting = merge(waiting, *_ids(slots), reverse=True)
        # Segments can overlap, so an id waits until no unread one could hold a newer.
        edge, top = segments[0][1] if segments else after.bytes, before.bytes
        for id in waiting:
            if id <= edge:
                waiting = chain([id], waiting)
                break
            if id < top:
                yield id


def _slots(queries: Sequence[Query], segments: list[int]) -> dict[int, int]:
    """A bitmap for each segment that has any. One that a query rules out is not read again."""
    slots = dict.fromkeys(segments, -1)
    for query in queries:
        terms = query.terms()
        wanted = {
            "segments": list(slots),
            "whole": [term for term in terms if not term.endswith(":*")],
            "prefixes": [term[:-2] for term in terms if term.endswith(":*")],
        }
        found: dict[int, dict[str, int]] = defaultdict(dict)
        for segment, term, lowest, bits in db.query(_POSTINGS, wanted):
            having = found[segment]
            having[term] = having.get(term, 0) | bitmaps.unpack(lowest, bits)
        slots = {id: left for id in found if (left := slots[id] & query.among(found[id]))}
        if not slots:
            break
    return slots


def _ids(slots: dict[int, int]) -> list[Iterator[bytes]]:
    """For each segment, newest first. Erasure may have emptied one meanwhile."""
    if not slots:
        return []
    lowest = {segment: bitmaps.lowest(bits) for segment, bits in slots.items()}
    highest = [bits.bit_length() - 1 for bits in slots.values()]
    rows = db.query(_IDS, [list(slots), list(lowest.values()), highest])
    return [_picked(ids, slots[id] >> lowest[id]) for id, ids in rows if ids]


def _picked(ids: bytes, bits: int) -> Iterator[bytes]:
    return (ids[16 * at : 16 * at + 16] for at in bitmaps.descending(bits))
