"""What people read in place of a key in a payload.

The name of a field reads better as words. But a key can be data too, such as an address, a file's
name or a number, and there every character counts.
"""

import re
from collections.abc import Container
from functools import lru_cache
from typing import Any

from handoffs.domain import paths
from handoffs.domain.kinds import humanize

LABEL_LENGTH = 120
# Only snake_case and camelCase are taken for the name of a field.
_FIELD_NAME = re.compile(r"[a-z]+[0-9]*(_[a-z]+[0-9]*|[A-Z][a-z]+[0-9]*)*(_[0-9]{1,2})?")
_ACRONYM = re.compile(r"\b(id|url|uri|api|dob|sku|iban|vat|usd|eur|gbp|sla)\b", re.IGNORECASE)


def is_field_name(key: str) -> bool:
    return len(key) <= LABEL_LENGTH and bool(_FIELD_NAME.fullmatch(key))


def key_label(key: str, siblings: Container[str] = ()) -> str:
    """`order_id` as `Order ID`, unless one of its `siblings` would read the same."""
    if key[LABEL_LENGTH:]:
        return " ".join(key[:LABEL_LENGTH].split()) + "…"
    if not is_field_name(key):
        return " ".join(key.split()) or "(no name)"
    label, alike = _in_words(key)
    return key if any(other in siblings for other in alike) else label


@lru_cache(maxsize=4096)
def _in_words(key: str) -> tuple[str, frozenset[str]]:
    """A field's label, and the other keys that would read the same."""
    label = _ACRONYM.sub(lambda match: match[0].upper(), humanize(key))
    first, *rest = label.lower().split()
    spellings = {label, "_".join([first, *rest]), first + "".join(map(str.capitalize, rest))}
    return label, frozenset(spellings - {key})


def path_words(path: paths.Path, value: Any) -> list[str]:
    """A label for each step of a path into `value`."""
    words = []
    for end, key in enumerate(path, 1):
        if paths.is_row(value, path[:end]):
            words.append(f"row {int(key) + 1}")
        else:
            above = paths.get(value, path[: end - 1])
            words.append(key_label(key, above if isinstance(above, dict) else ()))
    return words
