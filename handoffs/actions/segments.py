"""Writes the segments and postings that `queries.segments` reads.

It uses raw SQL, because one segment has tens of thousands of postings.
"""

from collections import defaultdict
from itertools import islice
from uuid import UUID

from django.db import transaction

from handoffs import db
from handoffs.domain import bitmaps
from handoffs.models import SearchPosting, SearchSegment

SLOTS = 6000
SLOT_BYTES = 1500  # a larger entry counts as several, so that no segment takes long to make
LEFT_OUT = 1000  # the newest entries, which are the likeliest to be edited or searched for
LOCK = "handrail.search.segments"
_IN_A_STATEMENT = 20_000

_WEIGHT = "greatest(pg_column_size(terms)::float8 / %(slot_bytes)s, 1)"
# The row locks make an edit or an erasure of these entries wait, and then amend the new segment.
_DUE = f"""
    SELECT handoff_id, array_to_string(tsvector_to_array(terms), ' ') FROM handoffs_searchentry
    WHERE handoff_id = ANY(ARRAY(
        SELECT handoff_id FROM (
            SELECT handoff_id, sum({_WEIGHT}) OVER (ORDER BY handoff_id) - {_WEIGHT} AS taken
            FROM handoffs_searchentry WHERE segment IS NULL) waiting
        WHERE taken < %(slots)s
          AND (SELECT sum({_WEIGHT}) FROM handoffs_searchentry WHERE segment IS NULL) >= %(due)s))
    ORDER BY 1 FOR NO KEY UPDATE SKIP LOCKED"""
_PLACE = """
    UPDATE handoffs_searchentry SET segment = %(segment)s, slot = number - 1
    FROM unnest(%(ids)s::uuid[]) WITH ORDINALITY AS placed(id, number)
    WHERE handoff_id = id AND segment IS NULL"""
_ADD = """
    INSERT INTO handoffs_searchposting (segment, term, lowest, bits)
    SELECT %s, * FROM unnest(%b::text[], %b::int2[], %b::bytea[])"""
_TAKE = """
    DELETE FROM handoffs_searchposting WHERE segment = %s AND term = ANY(%s::text[])
    RETURNING term, lowest, bits"""


@transaction.atomic
def add_segment() -> bool:
    """Makes one of the oldest entries that are in none, if there are enough of them.

    It has a lock of its own, so that new handoffs are indexed meanwhile.
    """
    if not db.try_lock(LOCK):
        return False
    sizes = {"slots": SLOTS, "slot_bytes": SLOT_BYTES, "due": SLOTS + LEFT_OUT}
    if not (entries := db.unprepared(_DUE, sizes)):
        return False
    ids = _before_a_gap([id for id, _ in entries])
    handoffs = b"".join(id.bytes for id in ids)
    segment = SearchSegment.objects.create(oldest=ids[0], newest=ids[-1], handoffs=handoffs).id
    db.unprepared(_PLACE, {"segment": segment, "ids": ids})
    slots: dict[str, int] = defaultdict(int)
    for slot, (_, terms) in enumerate(entries[: len(ids)]):
        bit = 1 << slot
        for term in terms.split(" "):
            slots[term] |= bit
    _add(segment, slots)
    return True


def _before_a_gap(ids: list[UUID]) -> list[UUID]:
    """While old handoffs are being indexed, a few new ones would make every segment look recent."""
    half_the_span = (ids[-1].int - ids[0].int) // 2
    cuts = range(len(ids) // 3 + 1, len(ids))
    return next((ids[:at] for at in cuts if ids[at].int - ids[at - 1].int > half_the_span), ids)


def amend(changes: db.Rows) -> None:
    """For entries that have changed or gone: each one's segment, slot, old terms and new terms.

    The caller holds the indexing lock.
    """
    flipped: dict[int, dict[str, int]] = defaultdict(lambda: defaultdict(int))
    for segment, slot, old, new in changes:
        for term in set(old) ^ set(new):
            flipped[segment][term] |= 1 << slot
    for segment, slots in flipped.items():
        for term, lowest, bits in db.unprepared(_TAKE, [segment, list(slots)]):
            slots[term] ^= bitmaps.unpack(lowest, bits)
        _add(segment, slots)
        if not SearchPosting.objects.filter(segment=segment).exists():
            SearchSegment.objects.filter(id=segment).delete()


def _add(segment: int, slots: dict[str, int]) -> None:
    rows = ((term, *bitmaps.pack(slots[term])) for term in sorted(slots) if slots[term])
    while some := list(islice(rows, _IN_A_STATEMENT)):
        db.unprepared(_ADD, [segment, *map(list, zip(*some, strict=True))])
