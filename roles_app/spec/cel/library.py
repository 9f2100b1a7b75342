"""All use of cel-expr-python: parsing, type checks, and one function call at a time.

It needs care. It returns an error as a value, cuts text at a NUL, takes no Decimal, time or
unsigned number, and plans an expression on first use without a lock. A call is paid for from the
budget before it is made, so the lock is never held for long.
"""

import math
import re
import threading
from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any

from cel_expr_python import cel
from cel_expr_python.ext import ext_strings

from roles_app.spec.cel.values import Budget, TypeName, Unknown, Unsigned, exact, mismatch

SLOTS = 64

_lock = threading.Lock()


@lru_cache(maxsize=1)
def _environment() -> cel.Env:
    """One for all conditions, each of which renames its variables to these numbered slots."""
    adding = cel.Overload("sum_list", cel.Type.DYN, [cel.Type.LIST])
    return cel.NewEnv(
        variables={f"_v{slot}": cel.Type.DYN for slot in range(SLOTS)},
        functions=[cel.FunctionDecl("sum", [adding])],
        extensions=[ext_strings.ExtStrings()],
    )


def parse(source: str) -> bytes:
    """The serialized syntax tree. Raises RuntimeError."""
    with _lock:
        return bytes(_environment().compile(source, disable_check=True).serialize())


def result_type(source: str) -> str:
    """Such as BOOL, or DYN where it depends on the values. Raises RuntimeError."""
    with _lock:
        return str(_environment().compile(source).return_type().name())


def plain_words(error: str) -> str:
    """The library's message without its codes."""
    codes = r"^[A-Z_]+: (ERROR: <input>:-?\d+:-?\d+: )?| \[[A-Z_]+\]$| \(in container ''\)"
    return re.sub(codes, "", error.partition("\n")[0])[:200]


def call(function: str, values: Sequence[Any], budget: Budget, *, method: bool = False) -> Any:
    budget.spend(10)
    if any(type(value) is TypeName for value in values):
        raise mismatch(function, *values)
    if function in ("int", "uint") and bool in map(type, values):  # the library would give 0 or 1
        raise mismatch(function, *values)
    data = {f"_v{slot}": _argument(value, budget) for slot, value in enumerate(values)}
    with _lock:
        program = _program(function, method, tuple(_WRAPPERS.get(type(v), "") for v in values))
        if program is None:
            raise mismatch(function, *values)
        result = program.eval(data=data)
        kind, value = result.type(), result.plain_value()
    if kind == cel.Type.ERROR:
        if "overload" in str(value):
            raise mismatch(function, *values)
        raise Unknown(f"fails in '{function.strip('_')}': {plain_words(str(value))}")
    if isinstance(value, float) and not math.isfinite(value):
        raise Unknown("gives no finite number")
    if isinstance(value, str | bytearray | list):
        budget.spend(len(value) if isinstance(value, list) else len(value) >> 6)
    if kind == cel.Type.UINT:
        return Unsigned(value)
    return bytes(value) if isinstance(value, bytearray) else value


_WRAPPERS: dict[type, str] = {datetime: "timestamp", timedelta: "duration", Unsigned: "uint"}


def _argument(value: Any, budget: Budget) -> Any:
    value = exact(value, budget)
    budget.spend(1 + (len(value) >> 6 if type(value) in (str, bytes) else 0))
    if type(value) is list:
        return [_argument(item, budget) for item in value]
    if type(value) is dict:
        return {_argument(k, budget): _argument(item, budget) for k, item in value.items()}
    if type(value) is datetime:
        return value.isoformat()
    if type(value) is timedelta:
        return f"{value // timedelta(microseconds=1)}us"
    if type(value) is bytes and b"\0" in value:
        raise Unknown("holds a NUL character")
    return int(value) if type(value) is Unsigned else value


@lru_cache(maxsize=1024)
def _program(function: str, method: bool, wrappers: tuple[str, ...]) -> cel.Expression | None:
    first, *rest = (f"{wrapper}(_v{slot})" for slot, wrapper in enumerate(wrappers))
    if method:
        source = f"{first}.{function}({', '.join(rest)})"
    elif function[0].isalpha():
        source = f"{function}({', '.join([first, *rest])})"
    else:  # an operator, such as _+_ or -_
        source = function.replace("_", " {} ").format(first, *rest)
    try:
        return _environment().compile(source)
    except RuntimeError:
        return None
