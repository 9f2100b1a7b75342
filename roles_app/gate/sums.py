"""Caps on sums: what a call adds, and to whose sum."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from fractions import Fraction
from typing import Any

from handoffs.domain import paths
from roles_app.spec.model.conduct import Sum

_MOST_DIGITS = 1000
_NUMERAL = re.compile(r"[+-]?[0-9]{1,100}(\.[0-9]{1,100})?")


class Uncountable(ValueError):
    """The call lacks a value that the cap needs, so it could never be counted."""


def amount_of(cap: Sum, values: dict[str, Any]) -> Decimal:
    """A negative amount gives nothing back."""
    amount = paths.get(values, paths.split(cap.of))
    if not _is_number(amount):
        raise Uncountable(f"Send {cap.of} as a number.")
    return max(Decimal(amount), Decimal(0))


def group_of(cap: Sum, values: dict[str, Any]) -> str:
    """1001 and "1001" share a sum, as do "Ann" and "ann ": respelling a name earns no new one."""
    if not cap.by:
        return ""
    if (name := plain_name(paths.get(values, paths.split(cap.by)))) is None:
        raise Uncountable(f"Send {cap.by} as text or a number.")
    return name


def plain_name(name: Any) -> str | None:
    """The same for each spelling of a text or a number. None for a blank, or any other value."""
    if isinstance(name, str):
        name = "".join(filter(str.isprintable, unicodedata.normalize("NFKC", name)))
        name = "".join(name.casefold().split())
        if name and not _NUMERAL.fullmatch(name):
            return name
        name = Decimal(name) if name else None
    return str(Fraction(name)) if _is_number(name) else None


def exceeds(cap: Sum, amounts: Iterable[Decimal]) -> bool:
    """In fractions, because adding decimals rounds past 28 digits."""
    return sum(map(Fraction, amounts)) > cap.value


def _is_number(value: Any) -> bool:
    if type(value) not in (int, Decimal):
        return False
    _, digits, exponent = Decimal(value).as_tuple()
    return len(digits) + abs(int(exponent)) <= _MOST_DIGITS
