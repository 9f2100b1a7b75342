"""Working time. Deadlines, timers and reports all count with these functions.

Periods are half-open, and their minutes are elapsed minutes, so all arithmetic is in UTC. A
period that runs past midnight belongs to the day on which it starts, holidays included.
"""

from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from itertools import islice
from zoneinfo import ZoneInfo

import holidays
import msgspec

DAY = timedelta(days=1)
MINUTES_A_DAY = 24 * 60
HORIZON_YEARS = 10
WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")

Period = tuple[datetime, datetime]
# One day's (opens, closes), in minutes after midnight. Past 1440 is the next day.
Hours = tuple[tuple[int, int], ...]
Week = tuple[Hours, ...]  # Monday first


class OutOfReach(ValueError):
    """The calendar has too little working time for a duration."""


class Calendar(msgspec.Struct, frozen=True, kw_only=True, cache_hash=True):
    """Without a `week`, the clock never stops."""

    name: str = ""
    time_zone: str = "UTC"
    week: Week | None = None
    country: str | None = None
    subdivision: str | None = None
    dates: tuple[date, ...] = ()
    # Half days and make-up working days. Their hours count, whatever else would say.
    special_days: tuple[tuple[date, Hours], ...] = ()

    def periods(self, start: datetime) -> Iterator[Period]:
        """The working time from `start` up to the horizon, in order and without overlap."""
        cursor = start.astimezone(UTC)
        days = min(366 * HORIZON_YEARS, (date.max - cursor.date()).days - 3)
        if self.week is None:
            yield cursor, cursor + days * DAY
            return
        yesterday = cursor.astimezone(ZoneInfo(self.time_zone)).date() - DAY
        for offset in range(days):
            today, tomorrow = (_periods_on(self, yesterday + (offset + n) * DAY) for n in (0, 1))
            # A skipped hour before midnight can push a late period past tomorrow's first.
            early = [period for period in tomorrow if today and period < today[-1]]
            for opens, closes in sorted((*today, *early)):
                if closes > cursor:
                    yield max(opens, cursor), closes
                    cursor = closes

    def is_open(self, at: datetime) -> bool:
        return any(opens <= at for opens, _ in islice(self.periods(at), 1))

    def add(self, start: datetime, seconds: float) -> datetime:
        """When `seconds` of working time have passed. Filling a period ends at its close."""
        left = timedelta(seconds=seconds)
        if not left:
            return start.astimezone(UTC)
        for opens, closes in self.periods(start):
            if left <= closes - opens:
                return opens + left
            left -= closes - opens
        raise OutOfReach(f"that much working time does not fit in {HORIZON_YEARS} years")

    def worked(self, start: datetime, end: datetime) -> Iterator[Period]:
        """The periods that count between two instants: a deadline's working."""
        for opens, closes in self.periods(start):
            if opens >= end:
                return
            yield opens, min(closes, end.astimezone(UTC))

    def between(self, start: datetime, end: datetime) -> float:
        """Seconds of working time."""
        counted = (closes - opens for opens, closes in self.worked(start, end))
        return sum(counted, timedelta()).total_seconds()

    def holiday(self, day: date) -> str | None:
        """The name of the holiday on that day, if it is one."""
        if day in dict(self.special_days):
            return None
        if day in self.dates:
            return "Holiday"
        if self.country is None:
            return None
        return _public_holidays(self.country, self.subdivision, day.year).get(day)


ALWAYS = Calendar()


@lru_cache(maxsize=16384)
def _periods_on(calendar: Calendar, day: date) -> tuple[Period, ...]:
    if calendar.week is None or calendar.holiday(day):
        return ()
    midnight = datetime.combine(day, time(), ZoneInfo(calendar.time_zone))

    def instant(minutes: int) -> datetime:
        # Wall-clock addition leaves fold=0, which moves a skipped time later and takes the
        # first of a repeated one.
        return (midnight + timedelta(minutes=minutes)).astimezone(UTC)

    hours = dict(calendar.special_days).get(day, calendar.week[day.weekday()])
    periods = ((instant(opens), instant(closes)) for opens, closes in hours)
    return tuple(sorted(period for period in periods if period[0] < period[1]))


@lru_cache(maxsize=256)
def _public_holidays(country: str, subdivision: str | None, year: int) -> dict[date, str]:
    return dict(holidays.country_holidays(country, subdiv=subdivision, years=year))
