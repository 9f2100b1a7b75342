"""Conditions: true, false, or not to be evaluated, with the reason.

cel-expr-python needs care. It returns an error as a truthy value, raises when its budget of
10,000 iterations is spent, cuts text at a NUL, and takes no Decimal. So only a BOOL is an answer,
and a value that it would not receive exactly makes the condition unanswerable. Only the paths
that a condition names are converted, so an odd value elsewhere in a call spoils nothing.
"""

import re
import threading
from collections.abc import Mapping
from decimal import Context, Decimal
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import msgspec
from cel_expr_python import cel
from cel_expr_python.ext import ext_strings

from handoffs.domain import paths
from handoffs.domain.paths import MISSING, Path
from roles_app.spec import translation
from roles_app.spec.notation import split_note, squeeze

LONGEST = 4000
MOST_NAMES = 64
MIXED_NUMBERS = (
    "CEL does no arithmetic that mixes whole numbers (int) and decimals (double). Convert each "
    "value and write each number with a point, as in double(amount) * 1.5 > 100.0."
)

_TYPE_NAMES = {"bool", "bytes", "double", "int", "list", "map", "null_type", "string", "uint"}
_EXACT = Context(prec=700)  # enough to add any doubles without rounding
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

    def evaluate(self, values: Mapping[str, Any]) -> Evaluation:
        """Never raises, and may be called from any thread. `values` are JSON values by name."""
        if self.cel is None:
            return Evaluation(None, "it is not a condition that a machine can check")
        for path, members in _sets(self.text):
            # A model that answers `Low` has not said that the band is outside {low, unknown}.
            value = paths.get(dict(values), path)
            spellings = members.get(_folded(value), ()) if isinstance(value, str) else ()
            if spellings and value not in spellings:
                return Evaluation(None, f"{paths.join(path)} must be spelt '{spellings[0]}'")
        return _program(self.cel).run(values)


def _folded(word: str) -> str:
    return squeeze(word).casefold()


@lru_cache(maxsize=8192)
def _sets(text: str) -> list[tuple[Path, dict[str, list[str]]]]:
    """The sets that each name is tested against, with their members by folded spelling."""
    found: dict[Path, dict[str, list[str]]] = {}
    for name, members in translation.sets(text):
        spellings = found.setdefault(tuple(name.split(".")), {})
        for member in members:
            spellings.setdefault(_folded(member), []).append(member)
    return list(found.items())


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


class _Inexact(ValueError):
    pass


def _exact(value: Any, place: Path) -> Any:
    """`value` as CEL takes it."""
    if isinstance(value, dict):
        return {_exact(k, place): _exact(item, (*place, k)) for k, item in value.items()}
    if isinstance(value, list | tuple):
        return [_exact(item, (*place, str(row))) for row, item in enumerate(value)]
    if isinstance(value, str):
        if "\0" in value:
            raise _Inexact(f"{paths.join(place)} holds a NUL character")
    elif isinstance(value, Decimal | float):
        number = float(value)
        if number - number == 0 and Decimal(repr(number)) == Decimal(str(value)):
            return number
        raise _Inexact(f"{paths.join(place)} has more digits than a condition can compare")
    elif isinstance(value, int) and not -(2**63) <= value < 2**63:
        raise _Inexact(f"{paths.join(place)} is too large for a condition to compare")
    return value


def _sum(items: list[Any]) -> Any:
    """Adds as decimals, so that 0.1 and 0.2 make 0.3."""
    if any(type(item) not in (int, float) for item in items):
        raise ValueError("sum() takes only numbers")
    total = Decimal(0)
    for item in items:
        total = _EXACT.add(total, Decimal(repr(item)))
    return _exact(total if float in map(type, items) else int(total), ("the sum",))


@lru_cache(maxsize=1)
def _environment() -> cel.Env:
    """One for all conditions: a program renames its variables to these numbered slots."""
    adding = cel.Overload("sum_list", cel.Type.DYN, [cel.Type.LIST], impl=_sum)
    return cel.NewEnv(
        variables={f"_v{slot}": cel.Type.DYN for slot in range(MOST_NAMES)},
        functions=[cel.FunctionDecl("sum", [adding])],
        extensions=[ext_strings.ExtStrings()],
    )


# The library plans an expression, and builds its runtime, on first use and without a lock.
_lock = threading.Lock()


class _Program:
    def __init__(self, expression: str) -> None:
        self.slots: dict[str, str] = {}
        self.reads: list[Path] = []
        parts = translation.tokens(expression)
        source = self._rename(parts)
        with _lock:
            self.compiled = self._compile(source, parts)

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
        self.paths = sorted(r for r in reads if not any(r[:n] in reads for n in range(len(r))))
        self.reads = sorted(read for read in reads if read[0] not in local)
        return "".join(renamed)

    def _compile(self, source: str, parts: list[str]) -> cel.Expression:
        try:
            _environment().compile(source, disable_check=True)
        except RuntimeError as error:
            message = f"{self._words(str(error))}. Write CEL, as in amount > 100 && band == 'low'."
            raise BadCondition(message, prose="recursion" not in message) from None
        if len(self.slots) > MOST_NAMES:
            raise BadCondition(f"It reads over {MOST_NAMES} names. Split it.", prose=False)
        compares = not {*translation.COMPARISONS, "&&", "||", "!"}.isdisjoint(parts)
        try:
            compiled = _environment().compile(source)
        except RuntimeError as error:
            words = self._words(str(error))
            mixed = re.search(r"\((u?int, double|double, u?int)\)", words)
            message = MIXED_NUMBERS if mixed else f"{words}. Check its functions and types."
            raise BadCondition(message, prose=not compares and "(" not in parts) from None
        # `low-confidence` is a subtraction to CEL, and of no known type.
        sums = not compares and not {"+", "-", "*", "/", "%"}.isdisjoint(parts)
        result = compiled.return_type()
        if result != cel.Type.BOOL and (result != cel.Type.DYN or sums):
            message = "It is neither true nor false. Compare it with something, as in amount > 100."
            raise BadCondition(message, prose=True)
        return compiled

    def run(self, values: Mapping[str, Any]) -> Evaluation:
        try:
            data = self._data(values)
            with _lock:
                result = self.compiled.eval(data=data)
                kind, value = result.type(), result.value()
        except _Inexact as error:
            return Evaluation(None, str(error))
        except (RuntimeError, ValueError, TypeError) as error:
            if "budget" in str(error):
                return Evaluation(None, "it takes more than 10,000 steps on these values")
            return Evaluation(None, "it was given a value that it cannot read")
        if kind == cel.Type.BOOL:
            return Evaluation(value is True)
        if kind != cel.Type.ERROR:
            return Evaluation(None, "it is neither true nor false")
        return Evaluation(None, self._reason(str(value), values))

    def _data(self, values: Mapping[str, Any]) -> dict[str, Any]:
        data: dict[str, Any] = {}
        for path in self.paths:
            source, target = values, data
            for length, key in enumerate(path, 1):
                if key not in source:
                    break
                name = self.slots[key] if length == 1 else key
                if length == len(path) or not isinstance(source[key], dict):
                    target[name] = _exact(source[key], path[:length])
                    break
                source, target = source[key], target.setdefault(name, {})
        return data

    def _reason(self, error: str, values: Mapping[str, Any]) -> str:
        known = dict(values)
        if missing := [paths.join(p) for p in self.reads if paths.get(known, p) is MISSING]:
            flat = any(name in known for name in missing)
            hint = " (a dot stands for a nested object, and is no part of a key)" if flat else ""
            return f"{', '.join(missing)} {'is' if len(missing) == 1 else 'are'} missing{hint}"
        if mismatch := re.search(r"overloads found : _?([^_(]+)_?\((.*)\)", error):
            types = mismatch[2].replace("64", "").replace("_type", "").replace(", ", " and ")
            return f"'{mismatch[1]}' does not work on {types}"
        words = self._words(error)
        return words[:1].lower() + words[1:]

    def _words(self, error: str) -> str:
        """The library's message without its codes, and with the author's names."""
        names = list(self.slots)
        line = re.sub(
            r"^[A-Z_]+: (ERROR: <input>:-?\d+:-?\d+: )?| \[[A-Z_]+\]$| \(in container ''\)",
            "",
            error.partition("\n")[0],
        )[:200]
        line = _SLOT.sub(lambda m: names[int(m[1])] if int(m[1]) < len(names) else m[0], line)
        return line[:1].upper() + line[1:]


_program = lru_cache(maxsize=8192)(_Program)
