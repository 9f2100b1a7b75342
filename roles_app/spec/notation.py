"""The small notations that a spec's values are written in. A ValueError speaks to the author."""

import re
import unicodedata

DASHES = "-‐‑‒–—―−"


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


def duration_text(total: float) -> str:
    """5400 as `1 h 30 min`."""
    minutes, rest = divmod(total, 60)
    parts = zip((*divmod(int(minutes), 60), round(rest, 3)), ("h", "min", "s"), strict=True)
    return " ".join(f"{amount:g} {unit}" for amount, unit in parts if amount) or "0 s"


def is_glob(pattern: str) -> bool:
    return any(mark in pattern for mark in "*?[")
