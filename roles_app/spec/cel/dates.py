"""Dates and times that are written as text. Their order as text is not their order in time."""

import re
from datetime import date, datetime, time, timedelta
from typing import Any

_TIME = r"[0-9]{2}:[0-9]{2}(:[0-9]{2}(\.[0-9]{1,9})?)?"
_DATE = re.compile(
    rf"[0-9]{{4}}(-[0-9]{{2}}(-[0-9]{{2}}([T ]{_TIME}(Z|[-+][0-9]{{2}}(:?[0-9]{{2}})?)?)?)?)?"
)
_CLOCK = re.compile(_TIME)
_YEAR_LAST = re.compile(r"[0-9]{1,2}([-/.])[0-9]{1,2}\1[0-9]{4}\b|[0-9]{1,2}/[0-9]{1,2}/[0-9]{2}\b")
_DAY = len("2027-01-31")

Readings = list[tuple[Any, Any]]


def to_order(one: str, other: str) -> Readings | None:
    """Each pair of values that two texts may stand for.

    None where neither is a date or a time, and empty where one is and they cannot be compared.
    """
    first, second = _date(one), _date(other)
    if first and second:
        return _readings(first, second, min(len(one), len(other)))
    if (first and len(one) > 4) or (second and len(other) > 4):  # 2027 alone may be any number
        return []
    clocks = _clock(one), _clock(other)
    if clocks != (None, None):
        return [] if None in clocks else [clocks]
    return [] if _YEAR_LAST.match(one) or _YEAR_LAST.match(other) else None


def to_equate(one: str, other: str) -> Readings | None:
    """The same, but only for a whole date, and a text that may be another way to write one."""
    for dated, text in ((one, other), (other, one)):
        if dated[7:8] == "-" and (first := _date(dated)):
            if len(text) >= _DAY and (second := _date(text)):
                return _readings(first, second, min(len(one), len(other)))
            if dated[:4] in text or _YEAR_LAST.match(text):
                return []
    return None


def neighbours(text: str) -> list[str]:
    """What comes just before and just after a whole day or a time of day. Else nothing."""
    if clock := _clock(text):
        moment, step = datetime.combine(date(2000, 1, 1), clock), timedelta(microseconds=1)
        return [each.time().isoformat() for each in (moment - step, moment + step)]
    if len(text) == _DAY and (day := _date(text)) and 1 < day.year < 9999:
        return [(day + timedelta(days=days)).date().isoformat() for days in (-1, 1)]
    return []


def _readings(one: datetime, other: datetime, shorter: int) -> Readings:
    if one.tzinfo and other.tzinfo:
        return [(one, other)]
    # Against a time with no offset, one that has an offset may be meant as written or in UTC.
    pairs = [(one.replace(tzinfo=None), other.replace(tzinfo=None)), (_utc(one), _utc(other))]
    if shorter > _DAY:
        return pairs
    # A day, a month or a year may stand for its start or for the whole of it.
    return [*pairs, *((a.isoformat()[:shorter], b.isoformat()[:shorter]) for a, b in pairs)]


def _utc(moment: datetime) -> datetime:
    offset, written = moment.utcoffset(), moment.replace(tzinfo=None)
    return written - offset if offset else written


def _date(text: str) -> datetime | None:
    try:
        whole = _DATE.fullmatch(text) and text + "0000-01-01"[len(text) :]
        return datetime.fromisoformat(whole) if whole else None
    except ValueError:
        return None


def _clock(text: str) -> time | None:
    try:
        return time.fromisoformat(text) if _CLOCK.fullmatch(text) else None
    except ValueError:
        return None
