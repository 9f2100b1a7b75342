"""The small notations that a spec's values are written in. A ValueError speaks to the author."""

import re
import unicodedata
from decimal import Decimal

DASHES = "-‐‑‒–—―−"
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


def squeeze(text: str) -> str:
    return " ".join(text.split())


def slug(text: str) -> str:
    """`District Engineer` as `district-engineer`. Latin letters lose their accents."""
    letters = re.sub(r"(?<=[a-z])[\u0300-\u036f]+", "", unicodedata.normalize("NFKD", text).lower())
    kept = (c if unicodedata.category(c)[0] in "LMN" or c == "_" else " " for c in letters)
    return unicodedata.normalize("NFC", "-".join("".join(kept).split()))


def split_note(text: str) -> tuple[str, str]:
    """`field_delta (new vs expected)` as the name and its note."""
    text = text.strip()
    if text.endswith(")"):
        depth = 0
        for place in range(len(text) - 1, 0, -1):
            depth += {")": 1, "(": -1}.get(text[place], 0)
            if depth == 0:
                return text[:place].rstrip(), squeeze(text[place + 1 : -1])
    return text, ""


def seconds(text: str, *, days: bool = True) -> Decimal:
    """`240min`, `4 Hours` or `1h30m`. Without `days`, the largest unit is the hour."""
    words = squeeze(text).lower()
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


def duration_text(total: float) -> str:
    """5400 as `1 h 30 min`."""
    minutes, rest = divmod(total, 60)
    parts = zip((*divmod(int(minutes), 60), round(rest, 3)), ("h", "min", "s"), strict=True)
    return " ".join(f"{amount:g} {unit}" for amount, unit in parts if amount) or "0 s"


def is_glob(pattern: str) -> bool:
    return any(mark in pattern for mark in "*?[")
