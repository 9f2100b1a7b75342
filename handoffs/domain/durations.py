"""Reading a duration, as in `1 h 30 min`. A ValueError speaks to whoever wrote it."""

import re
from decimal import Decimal

LONGEST_SECONDS = 10 * 366 * 86400

_UNITS = {
    **dict.fromkeys(("ms", "millisecond", "milliseconds"), Decimal("0.001")),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), Decimal(1)),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), Decimal(60)),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), Decimal(3600)),
    **dict.fromkeys(("d", "day", "days"), Decimal(86400)),
    **dict.fromkeys(("w", "week", "weeks"), Decimal(7 * 86400)),
}
_AMOUNT = r"([0-9]{1,12}(?:\.[0-9]{1,9})?) ?([a-z]{1,12}) ?"


def seconds(text: str, *, days: bool = True) -> Decimal:
    """`240min`, `4 Hours` or `1h30m`. Without `days`, the largest unit is the hour."""
    words = " ".join(text.lower().split())
    if words == "0":
        return Decimal(0)
    parts = re.findall(_AMOUNT, words) if re.fullmatch(f"(?:{_AMOUNT}){{1,5}}", words) else []
    if not parts or any(unit not in _UNITS for _, unit in parts):
        raise ValueError(
            f"'{text}' is not a duration. Write a number and a unit (s, min or h), as in 30 min."
        )
    if not days and any(_UNITS[unit] > 3600 for _, unit in parts):
        raise ValueError(
            f"'{text}' could mean working days or days of 24 hours. Write it in hours, as in 8 h."
        )
    total = sum((Decimal(amount) * _UNITS[unit] for amount, unit in parts), Decimal(0))
    if total > LONGEST_SECONDS:
        raise ValueError(f"'{text}' is more than ten years. Shorten it.")
    return total


def whole_seconds(text: str, *, days: bool = True, least: int = 0) -> int:
    total = seconds(text, days=days)
    if total % 1:
        raise ValueError(f"'{text}' is not a whole number of seconds. Round it.")
    if total < least:
        raise ValueError(f"'{text}' leaves no time. Give at least {least} s.")
    return int(total)
