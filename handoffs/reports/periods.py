"""Stretches of time, and the site's days within them."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Literal
from zoneinfo import ZoneInfo

from handoffs.domain.errors import FieldError, Invalid

DAY = timedelta(days=1)
DEFAULT_DAYS = 30
# No handoff lies outside these, and arithmetic near them cannot overflow.
FIRST_DAY, LAST_DAY = date(1970, 1, 1), date(2999, 12, 31)

Unit = Literal["day", "week", "month", "year"]

_DATE = re.compile(r"\d{4}-\d\d-\d\d", re.ASCII)
# A `+` that was not escaped in the address arrives as a space.
_INSTANT = re.compile(r"(\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?)(Z|[-+ ]\d\d:\d\d)", re.ASCII)


def midnight(day: date, zone: ZoneInfo) -> datetime:
    """The first instant of a day, also where a clock change skips or repeats 00:00."""
    return datetime.combine(day, time(), zone).astimezone(UTC)


def day_of(instant: datetime, zone: ZoneInfo) -> date:
    day = instant.astimezone(zone).date()
    return day + DAY if instant >= midnight(day + DAY, zone) else day


@dataclass(frozen=True)
class Period:
    """From `start` up to, but not including, `end`."""

    start: datetime
    end: datetime
    zone: ZoneInfo

    @classmethod
    def of_days(cls, first: date, last: date, zone: ZoneInfo) -> "Period":
        return cls(midnight(first, zone), midnight(last + DAY, zone), zone)

    @classmethod
    def always(cls, zone: ZoneInfo) -> "Period":
        return cls.of_days(FIRST_DAY, LAST_DAY, zone)

    @property
    def first_day(self) -> date:
        return day_of(self.start, self.zone)

    @property
    def last_day(self) -> date:
        return day_of(self.end - timedelta(microseconds=1), self.zone)

    @property
    def is_whole_days(self) -> bool:
        return self == Period.of_days(self.first_day, self.last_day, self.zone)

    def params(self) -> dict[str, str]:
        """What `read_period` reads back as this period."""
        if self.is_whole_days and self.start < self.end:
            return {"from": str(self.first_day), "to": str(self.last_day)}
        start, end = (at.isoformat().replace("+00:00", "Z") for at in (self.start, self.end))
        return {"from": start, "to": end}

    def steps(self, today: date) -> tuple[Unit, list["Period"]]:
        """Cuts it into few enough days, weeks, months or years to chart. The future is one step."""
        first, last = self.first_day, min(self.last_day, today)
        length = (last - first).days
        unit: Unit = "day" if length < 100 else "week" if length < 730 else "month"
        unit = unit if length < 3650 else "year"
        days = (first + DAY * number for number in range(1, length + 1))
        starts = [self.start, *(midnight(day, self.zone) for day in days if _begins(day, unit))]
        ends = [*starts[1:], self.end]
        return unit, [Period(*bounds, self.zone) for bounds in zip(starts, ends, strict=True)]


def _begins(day: date, unit: Unit) -> bool:
    if unit == "week":
        return day.weekday() == 0
    return unit == "day" or (day.day == 1 and (unit == "month" or day.month == 1))


def read_period(since: str | None, until: str | None, *, now: datetime, zone: ZoneInfo) -> Period:
    """A date stands for its whole day, so a `to` that is a date is included."""
    errors = []
    bounds: dict[str, datetime] = {}
    for name, text in (("from", since), ("to", until)):
        try:
            if text and text.strip():
                bounds[name] = _read_bound(text.strip().upper(), zone, closing=name == "to")
        except ValueError:
            message = "Use a date such as 2027-01-31, or an instant such as 2027-01-31T09:00:00Z."
            errors.append(FieldError(name, message))
    if errors:
        raise Invalid(errors)
    end = bounds.get("to") or midnight(day_of(max(now, bounds.get("from", now)), zone) + DAY, zone)
    usual = max(Period(end, end, zone).last_day - DAY * (DEFAULT_DAYS - 1), FIRST_DAY)
    start = bounds.get("from") or midnight(usual, zone)
    if start > end or (start == end and _DATE.fullmatch((until or "").strip())):
        raise Invalid.one("to", "The period cannot end before it starts.")
    return Period(start, end, zone)


def _read_bound(text: str, zone: ZoneInfo, *, closing: bool) -> datetime:
    if _DATE.fullmatch(text):
        day = min(max(date.fromisoformat(text), FIRST_DAY), LAST_DAY)
        return midnight(day + DAY if closing else day, zone)
    if match := _INSTANT.fullmatch(text):
        instant, always = match[1] + match[2].replace(" ", "+"), Period.always(zone)
        return min(max(datetime.fromisoformat(instant), always.start), always.end).astimezone(UTC)
    raise ValueError(text)
