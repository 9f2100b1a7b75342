"""Periods and shares in words, for pages and mail alike."""

from datetime import date

from handoffs.reports.periods import Period, Unit
from handoffs.reports.schemas import Flow
from handoffs.wording.times import day_name


def period_name(period: Period) -> str:
    if period.is_whole_days and period.start < period.end:
        return " to ".join(dict.fromkeys(map(_day, (period.first_day, period.last_day))))
    bounds = (at.astimezone(period.zone) for at in (period.start, period.end))
    return " to ".join(f"{_day(at)}, {at:%H:%M}" for at in bounds)


def step_name(day: date, unit: Unit) -> str:
    names = {"day": day_name(day), "week": _day(day), "month": f"{day:%b %Y}"}
    return names.get(unit, str(day.year))


def _day(day: date) -> str:
    return f"{day.day} {day:%b %Y}"


def attained(row: Flow) -> str:
    """Rounded down, so that 100% means no breach at all."""
    judged = row.met + row.breached
    return f"{row.met * 1000 // judged / 10:g}%" if judged else "–"
