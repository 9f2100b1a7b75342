"""Instants and durations in words, in the reader's time zone."""

from datetime import date, datetime, timedelta

from django.utils import timezone

from handoffs import clock


def duration(length: float | timedelta, *, days: bool = True) -> str:
    """`45 s`, `12 min`, `2 h 5 min` or `3 d 4 h`. static/js/live.js counts the same way.

    Working time takes `days=False`, since a working day is not 24 hours.
    """
    seconds = int(abs(length.total_seconds() if isinstance(length, timedelta) else length))
    minutes, hours = seconds // 60, seconds // 3600
    if seconds < 60:
        return f"{seconds} s"
    if minutes < 60:
        return f"{minutes} min"
    if hours < 48 or not days:
        return f"{hours} h {minutes % 60} min".removesuffix(" 0 min")
    return f"{hours // 24} d {hours % 24} h".removesuffix(" 0 h")


def day_name(day: date) -> str:
    """`Mon 4 Jan`."""
    return f"{day:%a} {day.day} {day:%b}"


def instant(at: datetime) -> str:
    """`today 14:05`, `tomorrow 09:00`, `Mon 4 Jan 09:00`, and the year if it is another."""
    local = timezone.localtime(at)
    today = clock.now().astimezone(local.tzinfo).date()
    near = {-1: "yesterday", 0: "today", 1: "tomorrow"}.get((local.date() - today).days)
    year = "" if local.year == today.year else f" {local.year}"
    return f"{near or day_name(local) + year} {local:%H:%M}"


def exact(at: datetime) -> str:
    local = timezone.localtime(at)
    return f"{day_name(local)} {local:%Y, %H:%M:%S %Z}"
