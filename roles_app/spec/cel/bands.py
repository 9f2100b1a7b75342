"""Tests against confidence bands, which have an answer only for one of the four bands."""

import re
from collections import defaultdict
from typing import Any

from roles_app.spec.cel.tree import Node

BANDS = ("high", "medium", "low", "unknown")
_ABOUT_CONFIDENCE = re.compile(r"(?i:confidence|certainty)|(?<![a-z])(band|conf)s?(?![a-z])|Band")


def tested(node: Node) -> tuple[Node, tuple[Any, ...]] | None:
    """For `==`, `!=` or `in` between a value and literals: that value, and the literals."""
    if node.op == "call" and node.value in ("_==_", "_!=_", "@in"):
        for value, other in (node.args, node.args[::-1]):
            if value.literals is None and (literals := other.literals):
                whole_list = other.op == "list"
                is_member = node.value == "@in" and value is node.args[0]
                return (value, literals) if whole_list == is_member else None
    return None


def band_values(tree: Node) -> set[Node]:
    """The values that a condition treats as bands.

    `priority == 'high'` is no such test, since a priority may well be 'urgent'. So the value's name
    must speak of confidence, or it must be compared with 'unknown' and another band.
    """
    words: dict[Node, set[Any]] = defaultdict(set)
    for value, literals in filter(None, map(tested, tree.walk())):
        words[value].update(literal for literal in literals if literal is not None)
    return {
        value
        for value, found in words.items()
        if found and found <= {*BANDS} and (found > {"unknown"} or _speaks_of_confidence(value))
    }


def _speaks_of_confidence(value: Node) -> bool:
    return any(_ABOUT_CONFIDENCE.search(str(part.value)) for part in value.walk())
