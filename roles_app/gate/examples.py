"""Values that make a condition true, for `verify`. They are guessed from its own literals."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import islice, product
from typing import Any

from handoffs.domain import paths
from roles_app.spec import Condition

MOST_TRIED = 500

_LITERAL = re.compile(r"""'([^']*)'|"([^"]*)"|(?<![\w.])([0-9]+(?:\.[0-9]+)?)""")


def examples(conditions: Sequence[Condition]) -> Iterator[dict[str, Any]]:
    """Combinations of values, for the names that these conditions read, around their limits."""
    choices: dict[str, list[Any]] = {}
    for condition in conditions:
        for name in condition.names:
            known = choices.setdefault(name, [])
            known += [value for value in _around(condition) if value not in known]
    for values in islice(product(*choices.values()), MOST_TRIED):
        example: dict[str, Any] = {}
        for name, value in zip(choices, values, strict=True):
            paths.put(example, paths.split(name), value)
        yield example


def _around(condition: Condition) -> list[Any]:
    values: list[Any] = []
    for single, double, digits in _LITERAL.findall(condition.cel or ""):
        if digits:
            number = Decimal(digits) if "." in digits else int(digits)
            values += [number + 1, number, number - 1]
        else:
            values += [single or double, "(any other text)"]
    return values or [True, False]
