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
    SELECT s.id, number, lowest, bits
    FROM unnest((SELECT %s::int[])) s(id),
        unnest((SELECT %s::text[]), (SELECT %s::text[])) WITH ORDINALITY t(first, last, number),
        LATERAL (
            SELECT lowest, bits FROM handoffs_searchposting
            WHERE segment = s.id AND term BETWEEN first AND last OFFSET 0) posting"""
_IDS = """
    SELECT s.id, (
        SELECT substring(handoffs FROM 16 * lowest + 1 FOR 16 * (highest - lowest + 1))
        FROM handoffs_searchsegment WHERE id = s.id)
    FROM unnest((SELECT %s::int[]), (SELECT %s::int[]), (SELECT %s::int[])) s(id, lowest, highest)
    """
_LAST_CHARACTER = chr(0x10FFFF)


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
        terms = list(query.terms())
        firsts = [term.text for term in terms]
        lasts = [term.text + _LAST_CHARACTER * term.is_prefix for term in terms]
        found: dict[int, dict[Query, int]] = defaultdict(lambda: defaultdict(int))
        for segment, number, lowest, bits in db.query(_POSTINGS, [list(slots), firsts, lasts]):
            found[segment][terms[number - 1]] |= bitmaps.unpack(lowest, bits)
        slots = {id: left for id in found if (left := slots[id] & query.among(found[id]))}
        if not slots:
            break
    return slots


def _ids(slots: dict[int, int]) -> list[Iterator[bytes]]:
    """For each segment, newest first."""
    if not slots:
        return []
    lowest = {segment: bitmaps.lowest(bits) for segment, bits in slots.items()}
    highest = [bits.bit_length() - 1 for bits in slots.values()]
    rows = db.query(_IDS, [list(slots), list(lowest.values()), highest])
    return [_picked(ids, slots[segment] >> lowest[segment]) for segment, ids in rows if ids]


def _picked(ids: bytes, bits: int) -> Iterator[bytes]:
    return (ids[16 * at : 16 * at + 16] for at in bitmaps.descending(bits))
