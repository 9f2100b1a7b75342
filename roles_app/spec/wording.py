"""A condition in words, for reviewers who do not read formulas."""

import re
from collections.abc import Callable
from itertools import pairwise

from roles_app.spec import translation
from roles_app.spec.conditions import Condition

_WORDS = {
    ">": "is more than",
    ">=": "is at least",
    "<": "is less than",
    "<=": "is at most",
    "==": "is",
    "!=": "is not",
    "in": "is one of",
    "&&": "and",
    "||": "or",
    "true": "yes",
    "false": "no",
    "null": "none",
    "[": "",
    "]": "",
    ",": ",",
    "(": "(",
    ")": ")",
}
_SHAPES = {"&&": "&", "||": "|", "in": "i", **{mark: mark for mark in "[],()"}}
# n is a name, v a value, c a comparison and i is `in`.
_TEST = re.compile(r"[nv]c[nv]|ni\[v(,v)*\]|n")


def in_words(condition: Condition, label: Callable[[str], str]) -> str | None:
    """None unless it is only comparisons, joined by `and` or `or`: words must not mislead."""
    if condition.cel is None:
        return None
    tokens = [token for token in translation.tokens(condition.cel) if token.strip()]
    shape = "".join(_shape(token, condition.names) for token in tokens)
    outline = _TEST.sub("t", shape)
    if not re.fullmatch(r"\(*t\)*([&|]\(*t\)*)*", outline):
        return None
    words = []
    for place, (token, kind) in enumerate(zip(tokens, shape, strict=True)):
        if kind == "n":
            stands_alone = {*shape[max(place - 1, 0) : place + 2]}.isdisjoint("ci")
            words.append(label(token) + " is yes" * stands_alone)
        else:
            words.append(f"“{token[1:-1]}”" if token[0] in "'\"" else _WORDS.get(token, token))
    spaces = (
        "" if before == "(" or kind in ",)" else " " for before, kind in pairwise(f"({shape}")
    )
    return "".join(space + word for space, word in zip(spaces, words, strict=True) if word)


def _shape(token: str, names: tuple[str, ...]) -> str:
    if token in names:
        return "n"
    if token in _SHAPES:
        return _SHAPES[token]
    if token in ("<", "<=", ">", ">=", "==", "!="):
        return "c"
    is_value = re.fullmatch(r"true|false|null|[0-9.]+|'[^'\\]*'|\"[^\"\\]*\"", token)
    return "v" if is_value else "?"
