"""When a cron schedule comes round, across clock changes.

A time of day follows the calendars' rule: in a skipped hour it moves an hour later, and in a
repeated hour it is the first one. A schedule for every hour runs in every hour that elapses.
"""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from croniter import croniter

_YEARS = 50  # 29 February falls on a given weekday once in 28 years, or in 40 around 2100
_NONE = timedelta()


def next_occurrence(cron: str, zone: str, after: datetime) -> datetime:
    tz = ZoneInfo(zone)
    start = after.replace(microsecond=0).astimezone(tz)
    instant: datetime
    if croniter.expand(cron)[0][1] == ["*"]:
        times = croniter(cron, start, max_years_between_matches=_YEARS)
        while (instant := times.get_next(datetime).astimezone(UTC)) <= after:
            pass
        return instant
    # Times that a clock change skipped have moved later, so they may still lie ahead, out of order.
    yesterday = (after - timedelta(days=1)).astimezone(tz)
    skipped = max((start.utcoffset() or _NONE) - (yesterday.utcoffset() or _NONE), _NONE)
    times = croniter(cron, start.replace(tzinfo=None) - skipped, max_years_between_matches=_YEARS)
    ahead: list[datetime] = []
    while True:
        wall: datetime = times.get_next(datetime).replace(tzinfo=tz)
        if ahead and wall >= min(ahead).astimezone(tz):
            return min(ahead)
        if (instant := wall.astimezone(UTC)) > after:
            ahead.append(instant)


def occurrences(
    cron: str, zone: str, first: datetime, until: datetime, most: int
) -> list[datetime]:
    """The latest `most` from `first` to `until`. The work does not grow with the gap."""
    found = [first]
    while len(found) <= most:
        if (following := next_occurrence(cron, zone, found[-1])) > until:
            return found
        found.append(following)
    back = croniter(cron, until.astimezone(ZoneInfo(zone)), max_years_between_matches=_YEARS)
    # Two more, for an occurrence that a clock change makes croniter count twice.
    earliest = [back.get_prev(datetime) for _ in range(most + 2)][-1].astimezone(UTC)
    found, latest = [], max(earliest, first)
    while (latest := next_occurrence(cron, zone, latest)) <= until:
        found.append(latest)
    return found[-most:]
