"""Conditions that compile, and will not do what their author meant."""

import re
from collections.abc import Collection
from decimal import Decimal

from roles_app.spec import conditions, idle, translation
from roles_app.spec.cel.values import NUMBERS
from roles_app.spec.checks.common import Checker
from roles_app.spec.compiler.common import looks_like_formula
from roles_app.spec.schema.base import Node

CALL_NAMES = ("arguments", "tool", "role", "facts")
# `unsure` and `when in doubt` are also CEL.
_ENGLISH = re.compile(r"[A-Za-z]+( in [A-Za-z]+)?")
_EXACT_TESTS = ("_==_", "_!=_", "@in", "contains", "startsWith", "endsWith")
_WILDCARD = re.compile(r"^\*[@.\w]|\w[-_./]?\*$")
_QUOTED_WORD = re.compile(r"'[A-Za-z][A-Za-z _-]+'")
_JOINED = re.compile(r"[,;| ]")
_CLAUSE = re.compile(r"(or|and|unless|except) (?:if |when )?(.+)", re.IGNORECASE)
_BARE_LIST = re.compile(r" in \[([\w ,]*)\]")


def check_formula(
    checker: Checker, node: Node, key: str, known: Collection[str] = (), *, strict: bool = False
) -> None:
    """`known` are the names that it should see. With `strict`, a fact's bare name is an error."""
    try:
        condition = conditions.parse(getattr(node, key))
    except conditions.BadCondition:
        return  # left out, prose, or already reported
    words = ["", *(word for word in translation.tokens(condition.cel or "") if word != " "), "", ""]
    names, line, warn = condition.names, node.line(key), checker.found.warning
    _check_meaning(checker, condition, key, line)
    _check_texts(checker, condition, key, line)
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
            elif key != "trigger" and word in names and not (key == "when" and known != CALL_NAMES):
                _check_root(checker, key, word, line, guarded="has" in words, strict=strict)
        elif re.fullmatch(r"[0-9]*+\.[0-9]+", word) and Decimal(repr(float(word))) != Decimal(word):
            message = f"{word} has more digits than a condition keeps. Use up to 15."
            checker.found.error("bad-condition", line, message)


def _check_meaning(checker: Checker, condition: conditions.Condition, key: str, line: int) -> None:
    if not condition.always and looks_like_formula(condition.note):
        message = (
            f"({condition.note}) is read as a note, and is not evaluated. "
            "Put && or || before the bracket, or write the note in words."
        )
        checker.found.error("bad-condition", line, message)
    elif not condition.always and (clause := _CLAUSE.fullmatch(condition.note)):
        joint = {"or": "||", "and": "&&"}.get(clause[1].lower(), "&& !")
        rest = f" {clause[2]}" if joint != "&& !" else clause[2]
        example = f"{joint}{rest}" if re.fullmatch(r"[\w.]+", clause[2]) else f"{joint} ..."
        message = (
            f"({condition.note}) is read as a note, and is not evaluated. Write it as part of the "
            f"condition, as in ({condition}) {example}, or begin the note with another word."
        )
        checker.found.error("bad-condition", line, message)
    for word in translation.tokens(condition.text):
        if word.startswith(("arguments.", "facts.")) and f'"{word}"' in (condition.cel or ""):
            message = f"Between braces, {word} is only text. For its value, write in [{word}]."
            checker.found.error("bad-condition", line, message)
    if idle.never_true(condition):
        message = (
            f"`{condition}` is never true, whatever the values. Check its && and ||, its signs, "
            "and that no name is in quotes."
        )
        checker.found.error("never-true", line, message)
    for node in condition.tree.walk() if condition.tree else ():
        if node.op != "call" or not re.fullmatch(r"_([=!]=|[<>]=?)_|@in", node.value):
            continue
        literals = [each for arg in node.args for each in arg.literals or () if each is not None]
        if len({"number" if type(each) in NUMBERS else type(each) for each in literals}) > 1:
            message = (
                f"'{key}' compares a value with several types, so it cannot be evaluated unless "
                "it is true. Use one type, as in string(account) in ['1001', 'cash']."
            )
            checker.found.warning("mixed-types", line, message)
        elif literals and node.value[1] in "<>" and re.fullmatch(r"'[0-9.]+'", repr(literals[0])):
            message = f"'{key}' orders {literals[0]!r} as text. For a number, remove the quotes."
            checker.found.warning("mixed-types", line, message)
        elif literals and node.value[1] in "<>" and _QUOTED_WORD.fullmatch(repr(literals[0])):
            message = (
                f"'{key}' orders {literals[0]!r} by the alphabet. "
                "For levels, list those that you mean, as in risk in {high, critical}."
            )
            checker.found.warning("mixed-types", line, message)


def _check_texts(checker: Checker, condition: conditions.Condition, key: str, line: int) -> None:
    """Text that was meant as a pattern, and is not read as one."""
    for node in condition.tree.walk() if condition.tree else ():
        texts = [each for arg in node.args for each in arg.literals or () if isinstance(each, str)]
        if node.op not in ("call", "method"):
            continue
        if node.value == "matches" and any("\b" in text for text in texts):
            message = (
                f"In '{key}', \\b is read as a backspace, so the pattern matches no word. "
                "Put r before its quotes, as in matches(r'\\bdrop\\b')."
            )
            checker.found.error("bad-condition", line, message)
        elif node.value in _EXACT_TESTS and (starred := [*filter(_WILDCARD.search, texts)]):
            message = (
                f"In '{key}', the * of '{starred[0]}' is only a star. For a pattern, use "
                "startsWith, endsWith or matches, as in env.startsWith('prod-')."
            )
            checker.found.warning("bad-pattern", line, message)
        elif node.value == "@in" and len(texts) == 1 and _JOINED.search(texts[0]):
            message = (
                f"In '{key}', '{texts[0]}' is read as one value. "
                "For several, write them as in ['prod', 'staging']. For one, use ==."
            )
            checker.found.warning("bad-pattern", line, message)


def check_prose(checker: Checker, node: Node, key: str) -> None:
    """`key` is only shown to people."""
    if re.match(r"arguments\.[\w.]+\s*([<>]|[=!]?=|in [\[{])", getattr(node, key)):
        message = (
            f"'{key}' looks like a condition, and is only shown. To enforce it, put its opposite "
            "in the tool's 'deny_when' or 'ask_when'. Otherwise write it in words."
        )
        checker.found.error("bad-condition", node.line(key), message)


def _check_root(
    checker: Checker, key: str, word: str, line: int, *, guarded: bool, strict: bool
) -> None:
    """A limit meant for an argument, and set on a fact, is one that the agent can talk past."""
    root, _, rest = word.partition(".")
    mistaken = rest and root in ("args", "argument", "params", "parameters", "input", "tool_input")
    if mistaken or (key.endswith("when") and root not in CALL_NAMES):
        message = (
            f"'{key}' reads {word} from the facts that the agent states, not from the call. "
            f"Write arguments.{rest if mistaken else word}, or facts.{word} if that is meant."
        )
        # Behind `has`, a name that no call sends makes the condition false for ever.
        checker.found.add(
            "error" if strict or (mistaken and guarded) else "warning",
            "unknown-name",
            line,
            message,
        )
