"""The values of a condition, and how they compare. What may be either answer raises Unknown."""

import math
import operator
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import datetime, timedelta
from decimal import Context, Decimal
from typing import Any, NamedTuple

from roles_app.spec.cel import dates

MOST_ITERATIONS = 10_000
MOST_WORK = 200_000  # about one for each operation, item, or short stretch of text
MOST_SHARED_WORK = 10 * MOST_WORK

_EXACT = Context(prec=700)  # enough to add any doubles without rounding
_INVISIBLE = re.compile("[\u00ad\u034f\u180e\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff]")
_NUMERAL = re.compile(r"\s*[-+]?[0-9]{1,40}(\.[0-9]{1,40})?\s*")


class Unknown(Exception):
    """It cannot be evaluated. `&&`, `||`, `all` and `exists` may have an answer without it."""

    about = ""  # the name of the value at fault


class Missing(Unknown):
    pass


class TooCostly(Exception):
    """Ends the whole evaluation."""


class Unsigned(int):
    pass


class TypeName(NamedTuple):
    name: str


TYPE_NAMES: dict[type, str] = {
    type(None): "null_type",
    bool: "bool",
    int: "int",
    Unsigned: "uint",
    float: "double",
    str: "string",
    bytes: "bytes",
    list: "list",
    dict: "map",
    TypeName: "type",
    datetime: "timestamp",
    timedelta: "duration",
}
NUMBERS = (int, float, Unsigned)


# The work that the conditions of the current request may still do between them.
shared_work: ContextVar[int | None] = ContextVar("shared_work", default=None)


@contextmanager
def sharing_a_budget() -> Iterator[None]:
    """So that a large request does not cost the most once for each of many rules."""
    token = shared_work.set(MOST_SHARED_WORK)
    try:
        yield
    finally:
        shared_work.reset(token)


class Budget:
    """What one evaluation may still do."""

    def __init__(self, work: int = MOST_WORK) -> None:
        self.work, self.iterations = work, MOST_ITERATIONS
        self.folded: dict[str, str] = {}  # so that several tests of a long text pay for it once

    def spend(self, work: int) -> None:
        self.work -= work
        if self.work < 0:
            raise TooCostly("its lists or texts are too long for a condition to go through")

    def iterate(self, work: int) -> None:
        self.iterations -= 1
        if self.iterations < 0:
            raise TooCostly(f"it takes more than {MOST_ITERATIONS:,} steps on these values")
        self.spend(work)


def exact(value: Any, budget: Budget) -> Any:
    """A JSON value as a condition takes it. A list's items are taken when they are read."""
    kind = type(value)
    if kind is str:
        budget.spend(len(value) >> 8)
        if "\0" in value:
            raise Unknown("holds a NUL character")
    elif kind is int:
        if not -(2**63) <= value < 2**63:
            raise Unknown("is too large for a condition to compare")
    elif kind is Decimal or kind is float:
        budget.spend(2 + (len(text := str(value)) >> 4))
        if not math.isfinite(number := float(text)) or Decimal(repr(number)) != Decimal(text):
            raise Unknown("has more digits than a condition can compare")
        return number
    elif kind is tuple:
        return list(value)
    elif kind not in TYPE_NAMES:
        raise Unknown("is a value that a condition cannot read")
    return value


def mismatch(function: str, *values: Any) -> Unknown:
    types = " and ".join(TYPE_NAMES[type(value)].removesuffix("_type") for value in values)
    return Unknown(f"has the wrong type: '{function.strip('_@')}' does not work on {types}")


def as_seen(text: str) -> str:
    """Without invisible characters, or the choice of how to encode an accent."""
    return text if text.isascii() else unicodedata.normalize("NFC", _INVISIBLE.sub("", text))


def fold(text: str, budget: Budget) -> str:
    """Without letter case, invisible characters, or the choice of how to encode an accent."""
    if text.isascii():
        budget.spend(len(text) >> 8)
        return text.lower()
    if text not in budget.folded:
        budget.spend(2 + (len(text) >> 4))
        text.encode()  # raises for half of a surrogate pair
        budget.folded[text] = as_seen(text).casefold()
    return budget.folded[text]


def spelling(text: str, budget: Budget) -> str:
    """The same for all texts that a tool might take for one word."""
    budget.spend(len(text) >> 4)
    return " ".join(fold(text, budget).split())


def near_miss(wanted: str) -> Unknown:
    return Unknown(f"differs from '{wanted[:60]}' only in letter case or spacing")


def settle(deciding: bool, test: Callable[[Any], Any], items: Iterable[Any]) -> bool:
    """`any` where `deciding` is true, and else `all`. One deciding item outweighs the unknown."""
    doubt = None
    for item in items:
        try:
            if truth(test(item)) is deciding:
                return deciding
        except Unknown as unknown:
            doubt = doubt or unknown
    if doubt:
        raise doubt
    return not deciding


def truth(value: Any) -> bool:
    if type(value) is not bool:
        raise Unknown("is neither true nor false")
    return value


def equal(one: Any, other: Any, budget: Budget) -> bool:
    kind = type(one)
    if one is None or other is None:
        return one is other
    if kind is not type(other) and not (kind in NUMBERS and type(other) in NUMBERS):
        raise mismatch("==", one, other)
    if kind is list:
        return len(one) == len(other) and _all_equal(zip(one, other, strict=True), budget)
    if kind is dict:
        budget.spend(len(one) + len(other))
        if one.keys() == other.keys():
            return _all_equal(((one[key], other[key]) for key in one), budget)
        if spellings(one, budget).keys() == spellings(other, budget).keys():
            raise Unknown("has keys that differ only in letter case or spacing")
        return False
    if kind is TypeName and one != other and {one.name, other.name} <= {"int", "uint", "double"}:
        raise Unknown("tells a whole number from a decimal one. Write type(x) in [int, double]")
    if kind is str and one != other:
        if spelling(one, budget) == spelling(other, budget):
            raise near_miss(other)
        if (readings := dates.to_equate(one, other)) is not None:
            return _as_dates(operator.eq, readings, budget)
    return bool(one == other)


def _as_dates(
    compare: Callable[[Any, Any], bool], readings: dates.Readings, budget: Budget
) -> bool:
    budget.spend(4)
    answers = {compare(*pair) for pair in readings}
    if len(answers) != 1:
        raise Unknown(
            "cannot be compared as a date or a time. Write both sides in one of these forms: "
            "2027-01-31, 2027-01-31T09:00:00Z or 09:00"
        )
    return answers.pop()


def _all_equal(pairs: Iterable[tuple[Any, Any]], budget: Budget) -> bool:
    def same(pair: tuple[Any, Any]) -> bool:
        budget.spend(2)
        return equal(exact(pair[0], budget), exact(pair[1], budget), budget)

    return settle(False, same, pairs)


def among(value: Any, items: Iterable[Any], budget: Budget) -> bool:
    def same(item: Any) -> bool:
        budget.spend(2)
        return equal(value, exact(item, budget), budget)

    return settle(True, same, items)


def spellings(keys: Iterable[Any], budget: Budget) -> dict[Any, list[Any]]:
    found: dict[Any, list[Any]] = {}
    for key in keys:
        budget.spend(1)
        found.setdefault(spelling(key, budget) if type(key) is str else key, []).append(key)
    return found


def ordered(
    sign: str, compare: Callable[[Any, Any], bool], one: Any, other: Any, budget: Budget
) -> bool:
    kind = type(one)
    if kind in NUMBERS and type(other) in NUMBERS:
        return compare(one, other)
    if kind is not type(other) or kind not in (str, bool, bytes, datetime, timedelta):
        raise mismatch(sign, one, other)
    answer = compare(one, other)
    if kind is str:
        if (readings := dates.to_order(one, other)) is not None:
            return _as_dates(compare, readings, budget)
        if answer != compare(spelling(one, budget), spelling(other, budget)):
            raise Unknown("is in another order if letter case and spacing are ignored")
        numerals = _NUMERAL.fullmatch(one) and _NUMERAL.fullmatch(other)
        if numerals and answer != compare(Decimal(one), Decimal(other)):
            raise Unknown("is a number that was sent as text")
    return answer


def holds_text(function: str, text: Any, part: Any, budget: Budget) -> bool:
    """`contains`, `startsWith` and `endsWith`."""
    if type(text) is not str or type(part) is not str:
        raise mismatch(function, text, part)
    test = _TEXT_TESTS[function]
    if test(text, part):
        return True
    loose, wanted = fold(text, budget), fold(part, budget)
    if wanted and (test(loose, wanted) or test(loose.strip(), wanted)):
        raise near_miss(part)
    return False


_TEXT_TESTS: dict[str, Callable[[str, str], bool]] = {
    "contains": str.__contains__,
    "startsWith": str.startswith,
    "endsWith": str.endswith,
}


def total(items: Any, budget: Budget) -> Any:
    """Adds as decimals, so that 0.1 and 0.2 make 0.3."""
    if type(items) is not list:
        raise mismatch("sum", items)
    budget.spend(2 * len(items))
    result, whole = Decimal(0), True
    for item in items:
        if type(number := exact(item, budget)) not in NUMBERS:
            raise Unknown("has the wrong type: sum() takes only numbers")
        result, whole = (
            _EXACT.add(result, Decimal(repr(number))),
            whole and type(number) is not float,
        )
    try:
        return exact(int(result) if whole else result, budget)
    except Unknown as unknown:
        unknown.about = "the sum"
        raise
