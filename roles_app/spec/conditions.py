"""Conditions: true, false, or not to be evaluated, with the reason. See also spec/cel."""

import re
from collections.abc import Mapping
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import msgspec

from handoffs.domain import paths
from handoffs.domain.paths import MISSING
from roles_app.spec import translation
from roles_app.spec.cel import evaluator, library
from roles_app.spec.cel.bands import band_values
from roles_app.spec.cel.tree import Node, read_tree
from roles_app.spec.cel.values import MOST_WORK, Missing, TooCostly, Unknown, shared_work, truth
from roles_app.spec.notation import split_note, squeeze

LONGEST = 4000
MOST_NAMES = library.SLOTS
MIXED_NUMBERS = (
    "CEL does no arithmetic that mixes whole numbers (int) and decimals (double). Convert each "
    "value and write each number with a point, as in double(amount) * 1.5 > 100.0."
)

_TYPE_NAMES = {"bool", "bytes", "double", "int", "list", "map", "null_type", "string", "uint"}
_SLOT = re.compile(r"\b_v([0-9]+)\b")


class Evaluation(NamedTuple):
    """`value` is None where the condition cannot be evaluated, and `reason` then says why."""

    value: bool | None
    reason: str = ""

    def __bool__(self) -> bool:
        raise TypeError("An answer has three states: compare its `value` with True or False.")


class BadCondition(ValueError):
    """`prose` is true where the text is not a formula at all, and false for a faulty formula."""

    def __init__(self, message: str, *, prose: bool) -> None:
        super().__init__(message)
        self.prose = prose


class Condition(msgspec.Struct, frozen=True, kw_only=True):
    text: str  # as written, without its note
    note: str = ""
    cel: str | None = None  # None for prose, which cannot be evaluated

    def __str__(self) -> str:
        return self.text

    @property
    def checked(self) -> bool:
        """Whether a machine checks it."""
        return self.cel is not None

    @property
    def always(self) -> bool:
        return self.cel == "true"

    @property
    def names(self) -> tuple[str, ...]:
        """The dotted names that it reads."""
        return tuple(map(paths.join, _program(self.cel).reads)) if self.cel else ()

    @property
    def bands(self) -> list[str]:
        """The dotted names that it tests against confidence bands."""
        return _program(self.cel).bands if self.cel else []

    @property
    def tree(self) -> Node | None:
        return _program(self.cel).tree if self.cel else None

    def evaluate(self, values: Mapping[str, Any]) -> Evaluation:
        """Never raises, and may be called from any thread. `values` are JSON values by name."""
        if self.cel is None:
            return Evaluation(None, "it is not a condition that a machine can check")
        return _program(self.cel).run(values)


@lru_cache(maxsize=4096)
def parse(text: str) -> Condition:
    """CEL or the role specification's notation, with or without a note. Raises BadCondition."""
    if len(text) > LONGEST:
        raise BadCondition(f"It is over {LONGEST:,} characters long. Shorten it.", prose=False)
    bare, note = split_note(text)
    if bare.lower().rstrip(".") == "always":
        return Condition(text="always", note=note, cel="true")
    try:
        return _formula(text, "")
    except BadCondition:
        # Brackets that touch a name are a call, and never a note.
        if not note or not text.strip()[len(bare)].isspace():
            raise
    return _formula(bare, note)


def prose(text: str) -> Condition:
    return Condition(text=squeeze(text))


def _formula(text: str, note: str) -> Condition:
    expression = translation.to_cel(text)
    _program(expression)
    return Condition(text=squeeze(text), note=note, cel=expression)


class _Program:
    def __init__(self, expression: str) -> None:
        self.slots: dict[str, str] = {}
        parts = translation.tokens(expression)
        source = self._rename(parts)
        self.tree = self._compile(source, parts)
        self.step = evaluator.build(self.tree)
        self.bands = sorted({value.label for value in band_values(self.tree)})

    def _rename(self, parts: list[str]) -> str:
        """Slots also let a fact be called `type`, `list` or `package`, which CEL keeps."""
        solid = [place for place, token in enumerate(parts) if token != " "]
        words = ["", "", *(parts[place] for place in solid), ""]
        kept = _TYPE_NAMES if ("type", "(") in pairwise(words) else ()
        renamed, reads, local = list(parts), set(), set()
        for n, place in enumerate(solid, 2):
            path = tuple(words[n].split("."))
            if not translation.is_path(words[n]) or words[n - 1] == "." or words[n] in kept:
                continue
            if not (read := path[:-1] if words[n + 1] == "(" else path):
                continue
            slot = self.slots.setdefault(path[0], f"_v{len(self.slots)}")
            renamed[place] = ".".join((slot, *path[1:]))
            reads.add(read)
            if re.search(r"(^|\.)(all|exists|exists_one|map|filter)$", words[n - 2]):
                local.add(words[n])
        self.reads = sorted(read for read in reads if read[0] not in local)
        return "".join(renamed)

    def _compile(self, source: str, parts: list[str]) -> Node:
        try:
            parsed = library.parse(source)
        except RuntimeError as error:
            message = f"{self._words(str(error))}. Write CEL, as in amount > 100 && band == 'low'."
            raise BadCondition(message, prose="recursion" not in message) from None
        if len(self.slots) > MOST_NAMES:
            raise BadCondition(f"It reads over {MOST_NAMES} names. Split it.", prose=False)
        compares = not {*translation.COMPARISONS, "&&", "||", "!"}.isdisjoint(parts)
        try:
            result = library.result_type(source)
        except RuntimeError as error:
            words = self._words(str(error))
            mixed = re.search(r"\((u?int, double|double, u?int)\)", words)
            message = MIXED_NUMBERS if mixed else f"{words}. Check its functions and types."
            raise BadCondition(message, prose=not compares and "(" not in parts) from None
        # `low-confidence` is a subtraction to CEL, and of no known type.
        sums = not compares and not {"+", "-", "*", "/", "%"}.isdisjoint(parts)
        if result != "BOOL" and (result != "DYN" or sums):
            message = "It is neither true nor false. Compare it with something, as in amount > 100."
            raise BadCondition(message, prose=True)
        return read_tree(parsed, {slot: name for name, slot in self.slots.items()})

    def run(self, values: Mapping[str, Any]) -> Evaluation:
        left = shared_work.get()
        work = MOST_WORK if left is None else min(left, MOST_WORK)
        scope = evaluator.Scope(values, work)
        try:
            return Evaluation(truth(self.step(scope)))
        except Unknown as unknown:
            missing = isinstance(unknown, Missing) and self._missing(dict(values))
            return Evaluation(None, missing or f"{unknown.about or 'it'} {unknown}")
        except TooCostly as error:
            return Evaluation(None, str(error))
        except (RuntimeError, ValueError, TypeError, OverflowError):
            return Evaluation(None, "it was given a value that it cannot read")
        finally:
            if left is not None:
                shared_work.set(left - work + max(scope.work, 0))

    def _missing(self, values: dict[str, Any]) -> str:
        names = [paths.join(path) for path in self.reads if paths.get(values, path) is MISSING]
        flat = any(name in values for name in names)
        hint = " (a dot stands for a nested object, and is no part of a key)" if flat else ""
        verb = "is" if len(names) == 1 else "are"
        return f"{', '.join(names)} {verb} missing{hint}" if names else ""

    def _words(self, error: str) -> str:
        """The library's message, with the author's names."""
        names, line = list(self.slots), library.plain_words(error)
        line = _SLOT.sub(lambda m: names[int(m[1])] if int(m[1]) < len(names) else m[0], line)
        return line[:1].upper() + line[1:]


_program = lru_cache(maxsize=8192)(_Program)
