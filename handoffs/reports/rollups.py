"""Keeping the rollups.

Counting a million handoffs takes seconds. Rows of past days go on changing, no figure may be
stale, and an open or a decision must not wait for a shared counter. So a trigger appends each
change to a journal, which locks nothing, and a chore moves the journal into the rollups in one
transaction. In any snapshot, rollups + journal = handoffs: a late chore costs time, never truth.

Rollups are kept for the site's days, and for aligned runs of days so that a long period needs few.
Under another time zone or other definitions they are not used until they have been made again.

It uses raw SQL, because it shares the reports' definitions of their measures.
"""

import hashlib
from collections.abc import Iterator
from datetime import date, datetime
from functools import cache
from zoneinfo import ZoneInfo

from django.db import OperationalError
from psycopg.errors import LockNotAvailable

from handoffs.db import unprepared
from handoffs.queries.kinds import site_calendar
from handoffs.reports.measures import MEASURES
from handoffs.reports.models import Edition, JournalEntry
from handoffs.reports.periods import DAY, Period, day_of, midnight
from handoffs.reports.snapshots import Call, snapshot

HANDOFFS, JOURNAL = "handoffs_handoff", "reports_journalentry"
SPANS = (1, 4, 16, 64)  # each divides the next

_TALLIED = [part for measure in MEASURES.values() for part in measure.parts if part.rolled_up]
_INSTANTS = ", ".join(sorted({measure.latest or measure.at for measure in _TALLIED}))
_KEY = "workflow, kind, team, facet0, facet1"


def _adding(table: str, weight: str) -> str:
    """Adds a table's rows to the rollups, and returns those that fell to nothing."""
    days = " UNION ALL ".join(
        f"""SELECT '{measure.name}' AS measure, width_bucket(at, %(midnights)s) - 1 AS day, {_KEY},
                sum(handoffs) AS handoffs, sum(milliseconds) AS milliseconds
            FROM ({measure.facts(table, weight)}) AS facts GROUP BY day, {_KEY}"""
        for measure in _TALLIED
    )
    return f"""
        WITH added AS (
            INSERT INTO reports_tally AS t (measure, span, at, {_KEY}, handoffs, milliseconds)
            SELECT measure, span, (%(midnights)s)[day / span * span + 1], {_KEY},
                sum(handoffs), sum(milliseconds)
            FROM ({days}) AS days, unnest(ARRAY{list(SPANS)}) AS span
            WHERE handoffs <> 0 OR milliseconds <> 0
            GROUP BY 1, 2, 3, {_KEY} ORDER BY 1, 2, 3
            ON CONFLICT (measure, span, at, {_KEY}) DO UPDATE SET
                handoffs = t.handoffs + excluded.handoffs,
                milliseconds = t.milliseconds + excluded.milliseconds
            RETURNING id, handoffs)
        SELECT id FROM added WHERE handoffs = 0"""


_ADD = {HANDOFFS: _adding(HANDOFFS, "1"), JOURNAL: _adding(JOURNAL, "weight")}
_DEFINITIONS = hashlib.sha256(" ".join(_ADD[JOURNAL].split()).encode()).hexdigest()[:16]


def site_zone() -> ZoneInfo:
    return ZoneInfo(site_calendar().time_zone)


def are_usable(zone: ZoneInfo) -> bool:
    return bool(unprepared(*usable_call(zone)))


def usable_call(zone: ZoneInfo) -> Call:
    return "SELECT 1 FROM reports_edition WHERE key = %(key)s", {"key": _edition(zone)}


def _edition(zone: ZoneInfo) -> str:
    return f"{zone.key} {_midnights_digest(zone)} {_DEFINITIONS}"


@cache
def _midnights_digest(zone: ZoneInfo) -> str:
    """An update of the system's zone data can move midnights under the same name."""
    days = range(date(2025, 1, 1).toordinal(), date(2060, 1, 1).toordinal())
    offsets = [zone.utcoffset(datetime.fromordinal(day)) for day in days]
    return hashlib.sha256(repr(offsets).encode()).hexdigest()[:16]


def refresh() -> None:
    """Brings the rollups up to date, unless another process is doing so."""
    if are_usable(site_zone()) and not JournalEntry.objects.exists():
        return
    try:
        with snapshot():
            # A lock statement takes no snapshot, so this sees all that the last holder wrote.
            unprepared("LOCK reports_edition IN EXCLUSIVE MODE NOWAIT")
            zone = site_zone()
            if are_usable(zone):
                _add(JOURNAL, zone)
            else:
                _start_again(zone)
    except OperationalError as error:
        if not isinstance(error.__cause__, LockNotAvailable):
            raise


def rebuild() -> None:
    """Counts every handoff again, as is needed after a load that switched triggers off."""
    with snapshot():
        unprepared("LOCK reports_edition IN EXCLUSIVE MODE")
        _start_again(site_zone())


def _start_again(zone: ZoneInfo) -> None:
    unprepared("DELETE FROM reports_tally; DELETE FROM reports_edition")
    Edition.objects.create(key=_edition(zone))
    _add(HANDOFFS, zone)


def _add(table: str, zone: ZoneInfo) -> None:
    """Either table accounts for every journal entry that this snapshot can see."""
    [(first, last)] = unprepared(
        f"SELECT min(least({_INSTANTS})), max(greatest({_INSTANTS})) FROM {table}"
    )
    if first:
        start = day_of(first, zone).toordinal() // SPANS[-1] * SPANS[-1]
        days = range(start, day_of(last, zone).toordinal() + 1)
        emptied = unprepared(_ADD[table], {"midnights": [_midnight(day, zone) for day in days]})
        unprepared(
            "DELETE FROM reports_tally WHERE id = ANY(%(ids)s)", {"ids": [id for (id,) in emptied]}
        )
    unprepared(f"DELETE FROM {JOURNAL}")


def whole_days(period: Period) -> Period | None:
    """The part of a period that rollups can answer for."""
    zone, first = period.zone, period.first_day
    start = period.start if period.start == midnight(first, zone) else midnight(first + DAY, zone)
    end = midnight(day_of(period.end, zone), zone)
    return Period(start, end, zone) if start < end else None


def cover(days: Period, spans: tuple[int, ...]) -> Iterator[tuple[int, datetime, datetime]]:
    """The fewest rollups that make up some whole days, as (span, from, up to)."""
    low, high = days.first_day.toordinal(), days.last_day.toordinal() + 1
    for span, wider in zip(spans, (*spans[1:], None), strict=True):
        inner = (-(-low // wider) * wider, high // wider * wider) if wider else (high, high)
        if inner[0] >= inner[1]:
            inner = (high, high)
        for start, end in ((low, inner[0]), (inner[1], high)):
            if start < end:
                yield span, _midnight(start, days.zone), _midnight(end, days.zone)
        low, high = inner


def _midnight(ordinal: int, zone: ZoneInfo) -> datetime:
    return midnight(date.fromordinal(ordinal), zone)
