"""Days off as people give them: dates, ranges of dates, and iCalendar files."""

import re
from datetime import UTC, date, datetime, time
from zoneinfo import ZoneInfo

from handoffs.domain import ical
from handoffs.domain.calendars import DAY

LONGEST_RANGE = 366
# Fixed, so that a stored spec means the same whenever it is compiled.
FILE_YEARS = (2025, 2045)

_DAY = r"([0-9]{4})-([0-9]{1,2})-([0-9]{1,2})"
_RANGE = re.compile(rf"({_DAY})\s*(?:\.\.|to|/|[-–—])\s*({_DAY})")


def parse_day(text: str) -> date:
    parts = re.fullmatch(_DAY, text.strip())
    try:
        return date(*map(int, parts.groups() if parts else (0, 0, 0)))
    except ValueError:
        message = f"'{text[:60]}' is not a date. Write a real day as YYYY-MM-DD."
        raise ValueError(message) from None


def parse_range(text: str) -> tuple[date, ...]:
    """A day, or each from one to another, as in `2027-12-24 to 2027-12-31`."""
    if not (ends := _RANGE.fullmatch(text.strip())):
        return (parse_day(text),)
    return _each_day(parse_day(ends[1]), parse_day(ends[5]))


def _each_day(first: date, last: date) -> tuple[date, ...]:
    if not 0 <= (last - first).days < LONGEST_RANGE:
        raise ValueError(f"{first} to {last} must run forwards, and for a year at most.")
    return tuple(first + n * DAY for n in range((last - first).days + 1))


def days_in_file(data: bytes, time_zone: str) -> set[date]:
    """The days of its events, which must be whole ones. Raises ValueError."""
    zone, days = ZoneInfo(time_zone), set[date]()
    start, end = (datetime(year, 1, 1, tzinfo=UTC) for year in FILE_YEARS)
    for event in ical.events_between(data, start, end, zone):
        first, after = event.start.astimezone(zone), event.end.astimezone(zone)
        if first.time() != time() or after.time() != time():
            raise ValueError(
                f"Its event '{event.summary}' on {first.date()} is not a whole day. "
                "Remove it, and list it among the half days."
            )
        days.update(_each_day(first.date(), max(first.date(), after.date() - DAY)))
    if not 0 < len(days) <= ical.MOST_EVENTS:
        years = "from {} to {}".format(*FILE_YEARS)
        raise ValueError(f"It must have 1 to {ical.MOST_EVENTS:,} days {years}.")
    return days
