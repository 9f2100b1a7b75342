"""Holding a reviewer's edit to the limits of the validators that it does not pass through.

A reviewer edits what validators put out, such as cents, and their limits may be on what they take
in, such as euros. So this looks for an input from which they make the approved value. The inputs
are guesses, but only what the validators make of one counts. With no such input, it is refused.
"""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from decimal import Decimal
from itertools import chain, islice, product
from typing import Any, NamedTuple

from handrail import values

_UNKNOWN: Any = object()  # the input behind a default, or behind an object that was made already
_UNITS = (100, 1000, 10, 60, 3600, 86400, 1024, 1024**2, 10**6)
_SEPARATORS = (",", ", ", " ", ";", "\n")
_NUMBER = re.compile(r"-?\d+(?:\.(\d+))?")
_MOST_GUESSES = 500
_Path = tuple[str | int, ...]
# The same input twice, or the whole numbers on either side of it: 3 and 4 euros for 350 cents.
_Guess = tuple[Any, Any]


class _Edit(NamedTuple):
    path: _Path
    shown: Any
    approved: Any
    guesses: list[_Guess]


def validated_edit(
    validate: Callable[[dict[str, Any]], Any],
    show: Callable[[Any], Any],
    sent: dict[str, Any],
    shown: dict[str, Any],
    approved: dict[str, Any],
    typed: dict[str, Any] | None = None,
) -> Any:
    """What `validate` makes of an input for the approved values. Raises if it takes none.

    It made `shown` of `sent`, and `show` gives its result in that form. `typed` has the edited
    values as Python objects, to try first.
    """
    edits: list[_Edit] = []
    outline = _outline(sent, shown, approved, (), edits)
    # The rows of a list most likely share a conversion, so guesses of one rank go together first.
    ranks = range(max((len(edit.guesses) for edit in edits), default=0))
    alike = ([edit.guesses[min(n, len(edit.guesses) - 1)] for edit in edits] for n in ranks)
    guessed = (
        [
            _filled(outline, {e.path: g[end] for e, g in zip(edits, each, strict=True)})
            for end in (0, 1)
        ]
        for each in islice(chain(alike, product(*(e.guesses for e in edits))), _MOST_GUESSES)
    )
    refusals: list[Exception] = []
    for low, high in chain([[sent | typed] * 2] if typed else [], guessed):
        try:
            result = validate(low)
            ends = show(result), show(result if high == low else validate(high))
        except Exception as error:  # a validator may raise anything
            refusals.append(error)
            continue
        if (missed := next((e for e in edits if not _is_reached(e, *ends)), None)) is None:
            return result
        place = ".".join(map(str, missed.path))
        refusals.append(ValueError(f"Its validators would not give '{place}' that value."))
    # Any other error is most likely from a guess of the wrong type.
    unexplained = ValueError(f"Its validators do not take the edit: {refusals[0]}")
    raise next((each for each in refusals if isinstance(each, ValueError)), unexplained)


def _outline(sent: Any, shown: Any, approved: Any, path: _Path, edits: list[_Edit]) -> Any:
    """What was sent, with an `_Edit` in each place that needs another input."""

    def inner(key: str | int, sent: Any, shown: Any) -> Any:
        return _outline(sent, shown, approved[key], (*path, key), edits)

    if sent is not _UNKNOWN and values.text(approved) == values.text(shown):
        return sent
    if isinstance(approved, dict):
        if not (isinstance(sent, dict) and isinstance(shown, dict)):
            return {key: inner(key, _UNKNOWN, _at(shown, (key,))) for key in approved}
        outline = {key: item for key, item in sent.items() if key in approved or key not in shown}
        for key in approved:
            if key not in shown or values.text(approved[key]) != values.text(shown[key]):
                alias = _sent_as(key, sent, shown)
                outline[alias] = inner(key, sent.get(alias, _UNKNOWN), shown.get(key))
        return outline
    if isinstance(approved, list) and _goes_by_row(sent, shown, approved):
        if not (isinstance(sent, list) and isinstance(shown, list) and len(sent) == len(shown) > 0):
            return [inner(n, _UNKNOWN, None) for n in range(len(approved))]
        # A row that the reviewer added is like the one in its place, or the last.
        rows = [
            shown.index(row)
            if row in shown and shown[n : n + 1] != [row]
            else min(n, len(sent) - 1)
            for n, row in enumerate(approved)
        ]
        return [inner(n, sent[row], shown[row]) for n, row in enumerate(rows)]
    edits.append(_Edit(path, shown, approved, list(_guesses(sent, shown, approved))))
    return edits[-1]


def _sent_as(key: str, sent: dict[str, Any], shown: dict[str, Any]) -> str:
    """A field may be read under one alias and shown under another."""
    others = [] if key in sent else [name for name in sent if name not in shown]
    bare = key.replace("_", "").lower()
    named = [name for name in others if name.replace("_", "").lower() == bare]
    equal = [name for name in others if key in shown and sent[name] == values.natural(shown[key])]
    return [*named, *equal, key][0]


def _goes_by_row(sent: Any, shown: Any, approved: list[Any]) -> bool:
    """Not for words, which may have been one text, nor for a set, whose order may change."""
    if any(isinstance(row, dict | list) for row in approved):
        return True
    if all(isinstance(row, str) for row in approved) or isinstance(sent, str):
        return False
    is_list = isinstance(sent, list | set | frozenset) and isinstance(shown, list)
    return not (is_list and sent and all(row in sent for row in values.natural(shown)))


def _filled(outline: Any, inputs: dict[_Path, Any]) -> Any:
    if isinstance(outline, _Edit):
        return inputs[outline.path]
    if type(outline) is dict:
        return {key: _filled(item, inputs) for key, item in outline.items()}
    return [_filled(row, inputs) for row in outline] if type(outline) is list else outline


def _guesses(sent: Any, shown: Any, approved: Any) -> Iterator[_Guess]:
    if _is_number(approved):
        yield from _numbers(sent, shown, Decimal(approved))
        return
    inputs = [values.natural(approved)]
    if isinstance(approved, list) and not isinstance(sent, list):
        joined = [separator.join(map(str, approved)) for separator in _SEPARATORS]
        inputs = [*joined, *inputs] if isinstance(sent, str) else [*inputs, *joined]
    if all(isinstance(each, str) for each in (sent, shown, approved)) and sent and sent in shown:
        prefix, _, suffix = shown.partition(sent)
        inputs.insert(0, approved.removeprefix(prefix).removesuffix(suffix))
    yield from ((each, each) for each in inputs)


def _numbers(sent: Any, shown: Any, approved: Decimal) -> Iterator[_Guess]:
    written = _NUMBER.search(str(sent)) if isinstance(sent, str | int | float | Decimal) else None

    def as_sent(number: Decimal) -> Any:
        if isinstance(sent, str) and written:  # such as "12.50 EUR"
            places = max(len(written[1] or ""), -int(number.normalize().as_tuple().exponent))
            return sent.replace(written[0], f"{number:.{places}f}", 1)
        return int(number) if number == int(number) else values.natural(number)

    if written and _is_number(shown) and shown and (given := Decimal(written[0])):
        inputs = [] if given == shown else [approved * given / shown, approved + given - shown]
    else:
        inputs = [each for unit in _UNITS for each in (approved / unit, approved * unit)]
    if not written:
        yield (values.natural(approved),) * 2 if approved % 1 else (int(approved),) * 2
    for number in inputs:
        yield (as_sent(number),) * 2
        if number != int(number) and (type(shown) is not int or approved == int(approved)):
            yield as_sent(Decimal(math.floor(number))), as_sent(Decimal(math.ceil(number)))
    yield (as_sent(approved),) * 2
    if not written:
        yield from ((str(number),) * 2 for number in (approved, *inputs))


def _is_reached(edit: _Edit, low: Any, high: Any) -> bool:
    """A number must be met. Anything else may be tidied, but not cut short or ignored."""
    made, other, approved = _at(low, edit.path), _at(high, edit.path), edit.approved
    if _is_number(approved) or (isinstance(approved, str) and _is_number(made)):
        with suppress(ArithmeticError):
            least, most = sorted(Decimal(str(each)) for each in (made, other))
            return bool(least <= Decimal(approved) <= most)
        return False
    if made == approved:
        return True
    if isinstance(approved, list) and isinstance(made, list):
        numbers = [sorted(filter(_is_number, rows)) for rows in (made, approved)]
        return len(made) == len(approved) and numbers[0] == numbers[1]
    if isinstance(approved, str) and isinstance(made, str):
        if made.casefold() == approved.strip().casefold():
            return True
        return made != edit.shown and not approved.startswith(made)
    return made != edit.shown and not isinstance(approved, bool)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | Decimal) and not isinstance(value, bool)


def _at(value: Any, path: _Path) -> Any:
    try:
        for key in path:
            value = value[key]
    except (LookupError, TypeError):
        return None
    return value
