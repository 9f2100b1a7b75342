"""A JSON Schema from a function's annotations, so that a reviewer's edit keeps to them."""

import dataclasses
import inspect
import sys
from collections.abc import Callable, Collection
from datetime import date, datetime, time
from decimal import Decimal
from enum import Enum
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints
from uuid import UUID

from handrail import values
from handrail.restoring import restore
from handrail.wire import Json

_SIMPLE: dict[Any, Json] = {
    int: {"type": "integer"},
    float: {"type": "number"},
    Decimal: {"type": "number"},
    bool: {"type": "boolean"},
    str: {"type": "string"},
    type(None): {"type": "null"},
    date: {"type": "string", "format": "date"},
    datetime: {"type": "string", "format": "date-time"},
    time: {"type": "string", "format": "time"},
    UUID: {"type": "string", "format": "uuid"},
}
_DEEPEST = 6


def input_schema(function: Callable[..., Any], hidden: Collection[str]) -> Json | None:
    """Whatever it cannot describe may take any value. None where it can describe nothing."""
    named = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    hints, definitions = _hints(function), dict[str, Any]()
    properties = {
        name: schema
        for name, parameter in inspect.signature(function).parameters.items()
        if name not in hidden and parameter.kind not in named
        if (schema := _schema(hints.get(name, parameter.annotation), definitions, _DEEPEST))
    }
    if not properties:
        return None
    return {"type": "object", "properties": properties, "$defs": definitions}


def typed(function: Callable[..., Any], name: str, approved: Any) -> Any:
    """An edit of an argument that was None or empty, and so gave no type to keep to."""
    return _typed(_hints(function).get(name), approved)


def _typed(hint: Any, approved: Any) -> Any:
    origin, parts = get_origin(hint), [part for part in get_args(hint) if part is not type(None)]
    if origin is Annotated or (origin in (Union, UnionType) and len(parts) == 1):
        return _typed(parts[0], approved)
    if origin in (list, set, frozenset) and parts and isinstance(approved, list | set | frozenset):
        return origin(_typed(parts[0], row) for row in approved)
    if approved is None or not isinstance(hint, type):
        return approved
    if issubclass(hint, date | time):
        return hint.fromisoformat(approved)
    if issubclass(hint, Decimal | UUID):
        return hint(str(approved))
    if dataclasses.is_dataclass(hint) or hasattr(hint, "model_validate"):
        fields = {name: _typed(_hints(hint).get(name), item) for name, item in approved.items()}
        return restore(values.plain(approved), hint(**fields))
    return hint(approved) if issubclass(hint, Enum) else approved


def _hints(annotated: Any) -> dict[str, Any]:
    try:
        return get_type_hints(annotated, include_extras=True)
    except (NameError, TypeError):
        return {}


def _schema(hint: Any, definitions: Json, depth: int) -> Json:
    def inner(part: Any) -> Json:
        return _schema(part, definitions, depth - 1)

    origin, parts = get_origin(hint), get_args(hint)
    if not depth:
        return {}
    if origin is Annotated or hasattr(hint, "__pydantic_core_schema__"):
        return _from_pydantic(hint, definitions) or (inner(parts[0]) if parts else {})
    if origin is Literal:
        return _choices(parts)
    if origin in (Union, UnionType):
        return {"anyOf": list(map(inner, parts))}
    if origin in (list, set, frozenset) and parts:
        return {"type": "array", "items": inner(parts[0])}
    if not isinstance(hint, type):
        return {}
    if issubclass(hint, Enum):
        return _choices(list(hint))
    if dataclasses.is_dataclass(hint):
        return {"properties": {name: inner(part) for name, part in _hints(hint).items()}}
    return _SIMPLE.get(hint, {})


def _choices(options: Any) -> Json:
    try:
        return {"enum": values.plain(options)}
    except (TypeError, ValueError):
        return {}


def _from_pydantic(hint: Any, definitions: Json) -> Json:
    # The client does not depend on pydantic, and whoever uses its types has imported it.
    if (pydantic := sys.modules.get("pydantic")) is None:
        return {}
    try:
        schema: Json = values.plain(pydantic.TypeAdapter(hint).json_schema())
    except (pydantic.PydanticUserError, pydantic.PydanticUndefinedAnnotation, ValueError):
        return {}
    definitions |= schema.pop("$defs", {})
    if isinstance(hint, type):
        schema.pop("title", None)  # the type's name, which is not the argument's
    return schema
