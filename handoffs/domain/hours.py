"""Working hours as people write them: `{"mon-fri": ["08:00-12:00", "13:00-17:00"]}`."""

import re
from collections.abc import Mapping, Sequence

from handoffs.domain.calendars import MINUTES_A_DAY, WEEKDAYS, Week

_DASH = r"\s*[-‐-―−]\s*"
_PERIOD = re.compile(rf"([0-9]{{1,2}}):([0-5][0-9]){_DASH}([0-9]{{1,2}}):([0-5][0-9])")
_FULL_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


def parse_days(text: str) -> list[int]:
    """`mon`, `Mon-Fri`, `fri-mon` or `sat, sun`, as weekday numbers."""
    days = []
    for part in text.lower().split(","):
        ends = [_weekday(name.strip(), text) for name in re.split(_DASH, part, maxsplit=1)]
        days += [(ends[0] + step) % 7 for step in range((ends[-1] - ends[0]) % 7 + 1)]
    return days


def _weekday(name: str, text: str) -> int:
    for number, full in enumerate(_FULL_NAMES):
        if len(name) >= 3 and full.startswith(name):
            return number
    raise ValueError(f"'{text}' is not a day. Write a day or a range, such as sat or mon-fri.")


def parse_period(text: str) -> tuple[int, int]:
    """Minutes after midnight. A period that closes before it opens runs into the next day."""
    match = _PERIOD.fullmatch(text.strip())
    if match:
        opens, closes = (int(match[n]) * 60 + int(match[n + 1]) for n in (1, 3))
    if not match or opens >= MINUTES_A_DAY or closes > MINUTES_A_DAY:
        raise ValueError(f"'{text}' is not a period. Write it as 09:00-17:00, on a 24-hour clock.")
    if opens == closes:
        raise ValueError(f"'{text}' has no length. For a whole day, write 00:00-24:00.")
    return opens, closes if closes > opens else closes + MINUTES_A_DAY


def require_plain(text: str) -> tuple[int, int]:
    """As `parse_period`, for newly typed hours: it refuses two common slips as well."""
    opens, closes = parse_period(text)
    if closes == MINUTES_A_DAY - 1:
        meant = format_period((opens, MINUTES_A_DAY))
        raise ValueError(f"'{text.strip()}' stops for a minute each night. Write {meant}.")
    afternoon = closes - 12 * 60
    office_day = 7 * 60 <= opens < 12 * 60 and afternoon - opens >= 6 * 60
    unpadded = opens < afternoon and re.search(rf"{_DASH}[1-9]:", text)
    if MINUTES_A_DAY + 60 <= closes < 36 * 60 and (office_day or unpadded):
        raise ValueError(
            f"'{text.strip()}' runs through the night. On a 24-hour clock, write "
            f"{format_period((opens, afternoon))}. If the night is meant, split it at midnight: "
            f"{format_period((opens, MINUTES_A_DAY))}, and the next day "
            f"{format_period((0, closes - MINUTES_A_DAY))}."
        )
    return opens, closes


def parse_week(hours: Mapping[str, Sequence[str]]) -> Week:
    """Raises ValueError with a message for whoever wrote the hours."""
    week: list[list[tuple[int, int]]] = [[] for _ in WEEKDAYS]
    for days, periods in hours.items():
        for day in parse_days(days):
            week[day] += map(parse_period, periods)
    if not any(week):
        raise ValueError("There are no working hours, so no deadline would come. Add a period.")
    return tuple(tuple(sorted(set(day))) for day in week)


def format_period(period: tuple[int, int]) -> str:
    opens, closes = period
    if closes > MINUTES_A_DAY:
        closes -= MINUTES_A_DAY
    return "-".join(f"{minutes // 60:02}:{minutes % 60:02}" for minutes in (opens, closes))
