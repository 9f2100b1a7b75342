"""Reading the events of an iCalendar file. Libraries parse it and expand what repeats."""

import re
from calendar import isleap
from collections.abc import Iterator
from datetime import UTC, date, datetime, time
from itertools import islice, takewhile
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from handoffs.domain.calendars import DAY
from handoffs.domain.exclusions import addresses

MOST_BYTES = 2 * 1024 * 1024
MOST_EVENTS = 5000
MOST_SERIES = 200
MOST_REPEATS = 250_000
_TOO_MANY = f"It has more than {MOST_EVENTS:,} events."


class BadCalendar(ValueError):
    """Its text is for whoever gave the file."""


class Event(NamedTuple):
    start: datetime
    end: datetime
    summary: str
    attendees: list[str]
    declined: tuple[str, ...] = ()  # or passed it to someone else


def events_between(data: bytes, start: datetime, end: datetime, zone: ZoneInfo) -> list[Event]:
    """In order of their starts. A day, or a time with no zone, is taken as in `zone`."""
    if len(data) > MOST_BYTES:
        raise BadCalendar(f"It is larger than {MOST_BYTES // 1024**2} MiB.")
    data = data.removeprefix(b"\xef\xbb\xbf").lstrip()
    if data[:15].upper() != b"BEGIN:VCALENDAR" or b"\0" in data:
        raise BadCalendar("It is not iCalendar text, which starts with BEGIN:VCALENDAR.")
    text = _unfolded(data)
    # Only here, because few sites need them and every process would pay for the import.
    import icalendar
    import recurring_ical_events

    try:
        calendar, *joined = icalendar.Calendar.from_ical(text, multiple=True)
        calendar.subcomponents += [part for other in joined for part in other.subcomponents]
        events = calendar.walk("VEVENT")
        zone_changes = calendar.walk("STANDARD") + calendar.walk("DAYLIGHT")
        _require_bounded(events, zone_changes)
        _require_few_repeats(events + zone_changes, start.date(), end.date())
        _require_known_zones(events)
        _separate_copies(events)
        # A day more, because the library takes a time with no zone as UTC when it compares.
        found = [
            (event, str(each.get("STATUS")).upper() != "CANCELLED")
            for each in recurring_ical_events.of(calendar).between(start, end + DAY)
            if (event := _event(each, zone)).start < end
        ]
    except BadCalendar:
        raise
    except Exception as error:  # the libraries raise many types for a broken file
        raise BadCalendar("It has an event that cannot be read, or it is cut short.") from error
    if len(found) > MOST_EVENTS:
        raise BadCalendar(_TOO_MANY)
    return sorted((event for event, stands in found if stands), key=lambda event: event.start)


def _unfolded(data: bytes) -> str:
    """One property to a line, with no blank lines and no spaces at a line's end."""
    lines = re.sub(rb"\n[ \t]", b"", b"\n".join(filter(None, data.splitlines()))).splitlines()
    try:
        text = b"\n".join(line.rstrip() for line in lines).decode().rstrip()
    except UnicodeDecodeError:
        raise BadCalendar("It is not UTF-8 text. Save it as UTF-8.") from None
    if not text.upper().endswith("END:VCALENDAR"):
        raise BadCalendar("It is cut short: it does not end with END:VCALENDAR.")
    return text + "\n"


def _require_known_zones(events: list[Any]) -> None:
    """The library drops a zone that it does not know, which would move the event by hours."""
    for value in (
        event[name] for event in events for name in ("DTSTART", "DTEND") if name in event
    ):
        zone = value.params.get("TZID")
        if zone and isinstance(value.dt, datetime) and not value.dt.tzinfo:
            raise BadCalendar(f"It does not define its time zone '{zone[:60]}'.")


def _separate_copies(events: list[Any]) -> None:
    """An event that was copied by hand keeps its UID, and the library would keep only one."""
    seen = set()
    for number, event in enumerate(events):
        version = (str(event.get("UID")), str(event.get("SEQUENCE", 0)))
        if "RECURRENCE-ID" not in event:
            if version in seen:
                event["UID"] = f"{version[0]} copy {number}"
            seen.add(version)


def _require_bounded(events: list[Any], zone_changes: list[Any]) -> None:
    """A library would work through every repeat since the first."""
    series = _series(events)
    if len(series) > MOST_SERIES:
        raise BadCalendar(f"It has more than {MOST_SERIES} repeating events.")
    for event, rule in series + _series(zone_changes):
        often = {"SECONDLY", "MINUTELY"} & {*rule["FREQ"]}
        if often or any(len(rule.get(part, ())) > 1 for part in ("BYMINUTE", "BYSECOND")):
            raise BadCalendar("It has an event that repeats more than once an hour.")
        if min(rule.get("INTERVAL", [1])) < 1:
            raise BadCalendar("It has an event that repeats with an INTERVAL of less than 1.")
        if "BYSETPOS" in rule and {"HOURLY", "DAILY"} & {*rule["FREQ"]}:
            raise BadCalendar("It has an event that repeats hourly or daily with BYSETPOS.")
        if event["DTSTART"].dt.year < 2000 and "YEARLY" not in rule["FREQ"]:
            raise BadCalendar("It has an event that has repeated since before the year 2000.")
        if not _ever_matches(rule, event["DTSTART"].dt):
            written = rule.to_ical().decode()[:100]
            raise BadCalendar(f"It has a repeat rule that never gives a date: {written}.")


def _require_few_repeats(components: list[Any], first: date, last: date) -> None:
    """Counting them is much cheaper than the library's making an event of each."""
    repeats = (day for each, rule in _series(components) for day in _repeats(each, rule, last))
    days = list(islice(repeats, MOST_REPEATS + 1))
    if len(days) > MOST_REPEATS:
        raise BadCalendar(
            f"Its events repeat more than {MOST_REPEATS:,} times since they began. "
            "Give them a later start."
        )
    if sum(day >= first for day in days) > 2 * MOST_EVENTS:  # some may be left out by EXDATE
        raise BadCalendar(_TOO_MANY)


def _repeats(component: Any, rule: Any, last: date) -> Iterator[date]:
    """The day of each, up to `last`."""
    first = component["DTSTART"].dt
    last = min([last, *(date(end.year, end.month, end.day) for end in rule.get("UNTIL", ()))])
    days = (each.date() for each in _expanded(rule, first, first.year, without=["UNTIL"]))
    return takewhile(lambda day: day <= last, days)


def _expanded(rule: Any, first: date, year: int, *, without: list[str]) -> Iterator[datetime]:
    """From `first` as moved to that year, in local time, and without those parts of the rule."""
    from dateutil.rrule import rrulestr  # type: ignore[import-untyped]

    time_of_day = first.time() if isinstance(first, datetime) else time()
    start = datetime.combine(date(year, first.month, first.day), time_of_day)
    kept = type(rule)({part: rule[part] for part in rule if part not in without})
    yield from rrulestr(kept.to_ical().decode(), dtstart=start)


def _series(components: list[Any]) -> list[tuple[Any, Any]]:
    return [(each, rule) for each in components for rule in _listed(each.get("RRULE"))]


def _ever_matches(rule: Any, first: date) -> bool:
    """dateutil looks for a match until the year 9999, whatever UNTIL says.

    So the rule is tried from a year that has the same days, 28 to 56 years before that.
    """

    def days(year: int) -> tuple[int, bool]:
        return date(year, 1, 1).weekday(), isleap(year)

    year = next(year for year in range(9944, 9972) if days(year) == days(first.year))
    return any(_expanded(rule, first, year, without=["UNTIL", "COUNT"]))


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _event(component: Any, zone: ZoneInfo) -> Event:
    start, end = (_instant(component[name].dt, zone) for name in ("DTSTART", "DTEND"))
    attendees: list[str] = []
    declined: list[str] = []
    for each in _listed(component.get("ATTENDEE")):
        is_off = str(each.params.get("PARTSTAT")).upper() in ("DECLINED", "DELEGATED")
        (declined if is_off else attendees).extend(addresses(each))
    return Event(start, end, str(component.get("SUMMARY", ""))[:200], attendees, tuple(declined))


def _instant(value: date, zone: ZoneInfo) -> datetime:
    at = value if isinstance(value, datetime) else datetime.combine(value, time())
    return (at if at.tzinfo else at.replace(tzinfo=zone)).astimezone(UTC)
