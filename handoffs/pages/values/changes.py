"""What differs between two values, as rows of before and after."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from functools import cache
from itertools import islice, zip_longest
from typing import Any, NamedTuple

from django.utils.html import format_html
from django.utils.safestring import SafeString

from handoffs.domain import jsontext
from handoffs.domain.kinds import Field
from handoffs.domain.paths import MISSING, Path
from handoffs.pages.text import visible
from handoffs.pages.values.nodes import path_label
from handoffs.pages.values.render import LONG, show

MOST_CHANGES = 50
# Matching is quadratic at worst, so only this much of what differs is matched.
MOST_MATCHED = 400
_CONTEXT = 200
_BUDGET = 40


class Change(NamedTuple):
    label: str
    before: str  # HTML, or nothing for what was added
    after: str
    merged: str = ""  # long text: one copy, with its insertions and deletions marked


class Changes(NamedTuple):
    rows: list[Change]
    has_more: bool

    def __bool__(self) -> bool:
        return bool(self.rows)


def changes(
    before: Any, after: Any, fields: Sequence[Field] = (), *, whole_rows: bool = False
) -> Changes:
    """`whole_rows` is for a reader who cannot look a row up by its number."""
    found = list(islice(_differences(before, after, (), whole_rows), MOST_CHANGES + 1))
    rows = [
        _row(path_label(path, fields, before if new is MISSING else after), old, new)
        for path, old, new in found[:MOST_CHANGES]
    ]
    return Changes(rows, len(found) > MOST_CHANGES)


def _row(label: str, old: Any, new: Any) -> Change:
    if isinstance(old, str) and isinstance(new, str) and max(len(old), len(new)) > LONG:
        return Change(label, "", "", _merged(old, new))
    before, after = ("" if v is MISSING else show(v, budget=_BUDGET) for v in (old, new))
    return Change(label, before, after)


def _differences(
    old: Any, new: Any, path: Path, whole_rows: bool
) -> Iterator[tuple[Path, Any, Any]]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _differences(
                old.get(key, MISSING), new.get(key, MISSING), (*path, key), whole_rows
            )
    elif isinstance(old, list) and isinstance(new, list):
        for gone, come in _unequal_rows(old, new):
            for before, after in _paired(old, gone, new, come):
                was = MISSING if before is None else old[before]
                now = MISSING if after is None else new[after]
                row = before if after is None else after
                if whole_rows:
                    yield (*path, str(row)), was, now
                else:
                    yield from _differences(was, now, (*path, str(row)), whole_rows)
    elif not jsontext.same(old, new):
        yield path, old, new


Pairs = list[tuple[int | None, int | None]]


def _paired(old: list[Any], gone: range, new: list[Any], come: range) -> Pairs:
    """Which row became which: in order, and so that as many cells as possible are unchanged."""
    if max(len(gone), len(come)) > MOST_CHANGES:
        return list(zip_longest(gone, come))
    was, now = [_cells(old[row]) for row in gone], [_cells(new[row]) for row in come]

    @cache
    def best(i: int, j: int) -> tuple[int, Pairs]:
        if i == len(gone) or j == len(come):
            return 0, list(zip_longest(gone[i:], come[j:]))
        (both, a), (removed, b), (added, c) = best(i + 1, j + 1), best(i + 1, j), best(i, j + 1)
        ways: list[tuple[int, Pairs]] = [
            (both + len(was[i] & now[j]), [(gone[i], come[j]), *a]),
            (removed, [(gone[i], None), *b]),
            (added, [(None, come[j]), *c]),
        ]
        return max(ways, key=lambda way: way[0])

    return best(0, 0)[1]


def _cells(row: Any) -> set[tuple[Any, bytes]]:
    if not isinstance(row, dict | list):
        return set()
    cells = row.items() if isinstance(row, dict) else enumerate(row)
    return {(key, jsontext.encode(value)) for key, value in cells}


def _unequal_rows(old: list[Any], new: list[Any]) -> list[tuple[range, range]]:
    if jsontext.encode(old) == jsontext.encode(new):
        return []
    return _unequal(list(map(jsontext.encode, old)), list(map(jsontext.encode, new)))


def _unequal(old: Sequence[Any], new: Sequence[Any]) -> list[tuple[range, range]]:
    """The stretches that differ, as positions in each."""
    most = min(len(old), len(new))
    start = next((n for n in range(most) if old[n] != new[n]), most)
    tail = next((n for n in range(most - start) if old[-1 - n] != new[-1 - n]), most - start)
    old, new = old[start : len(old) - tail], new[start : len(new) - tail]
    if max(len(old), len(new)) > MOST_MATCHED:
        return [(range(start, start + len(old)), range(start, start + len(new)))]
    return [
        (range(start + a, start + b), range(start + c, start + d))
        for verb, a, b, c, d in SequenceMatcher(None, old, new).get_opcodes()
        if verb != "equal"
    ]


def _merged(old: str, new: str) -> SafeString:
    before, after = (re.findall(r"\s+|\S+\s?", text) for text in (old, new))
    html, done = SafeString(""), 0
    for gone, come in _unequal(before, after):
        html += _shortened(before[done : gone.start], _CONTEXT)
        for tag, words in (
            ("del", before[gone.start : gone.stop]),
            ("ins", after[come.start : come.stop]),
        ):
            if words:
                html += format_html("<{0}>{1}</{0}>", tag, _shortened(words, 10 * _CONTEXT))
        done = gone.stop
    return html + _shortened(before[done:], _CONTEXT)


def _shortened(words: list[str], keep: int) -> SafeString:
    text = "".join(words)
    return visible(text if len(text) <= 3 * keep else f"{text[:keep]} […] {text[-keep:]}")
