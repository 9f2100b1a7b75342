"""Conditions that compile, and will not do what their author meant."""

import re
from collections.abc import Collection
from decimal import Decimal

from roles_app.spec import conditions, translation
from roles_app.spec.checks.common import Checker
from roles_app.spec.schema.base import Node

CALL_NAMES = ("arguments", "tool", "role", "facts")
# `unsure` and `when in doubt` are also CEL.
_ENGLISH = re.compile(r"[A-Za-z]+( in [A-Za-z]+)?")
_BARE_LIST = re.compile(r" in \[([\w ,]*)\]")


def check_formula(checker: Checker, node: Node, key: str, known: Collection[str] = ()) -> None:
    """`known` are the names that it can be expected to see."""
    try:
        condition = conditions.parse(getattr(node, key))
    except conditions.BadCondition:
        return  # left out, prose, or already reported
    words = ["", *(word for word in translation.tokens(condition.cel or "") if word != " "), "", ""]
    names, line, warn = condition.names, node.line(key), checker.found.warning
    if key == "trigger" and _ENGLISH.fullmatch(condition.text) and set(names) - set(known):
        message = (
            f"'{condition.text}' is read as a condition on facts ({', '.join(names)}), and fires "
            "when one is missing. If it is prose, write a fuller sentence."
        )
        warn("bare-word", line, message)
    parts = translation.tokens(condition.cel or "")
    for left, dash, right in zip(parts, parts[1:], parts[2:], strict=False):
        if dash == "-" and translation.is_path(left) and translation.is_path(right):
            root, _, name = left.rpartition(".")
            message = (
                f"'{key}' reads {left}-{right} as a subtraction. If it is one name, write "
                f"{root or 'facts'}['{name}-{right}']. Otherwise put spaces around the dash."
            )
            warn("bare-word", line, message)
    listed = {
        name.strip() for row in _BARE_LIST.findall(" ".join(words)) for name in row.split(",")
    }
    for before, word, after, later in zip(words, words[1:], words[2:], words[3:], strict=False):
        if translation.is_path(word) and after != "(":
            # `+` also joins text and lists, and `-` takes one time from another.
            other = later if after in ("+", "-") else ""
            if {before, after} & {"*", "/"} or other[:1].isdigit():
                message = f"'{key}' does arithmetic on {word}. {conditions.MIXED_NUMBERS}"
                warn("mixed-numbers", line, message)
            elif (
                (before in ("==", "!=") or word in listed)
                and "." not in word
                and word in names
                and word not in known
            ):
                message = (
                    f"'{key}' reads {word} as the name of a fact. "
                    f"If you mean the text, put it in quotes: '{word}'."
                )
                warn("bare-word", line, message)
            elif key != "trigger" and word in names:
                _check_root(checker, key, word, line)
        elif re.fullmatch(r"[0-9]*+\.[0-9]+", word) and Decimal(repr(float(word))) != Decimal(word):
            message = f"{word} has more digits than a condition keeps. Use up to 15."
            checker.found.error("bad-condition", line, message)


def _check_root(checker: Checker, key: str, word: str, line: int) -> None:
    """A limit meant for an argument, and set on a fact, is one that the agent can talk past."""
    root, _, rest = word.partition(".")
    mistaken = rest and root in ("args", "argument", "params", "parameters", "input", "tool_input")
    if mistaken or (key.endswith("_when") and root not in CALL_NAMES):
        message = (
            f"'{key}' reads {word} from the facts that the agent states, not from the call. "
            f"Write arguments.{rest if mistaken else word}, or facts.{word} if that is meant."
        )
        checker.found.warning("unknown-name", line, message)
