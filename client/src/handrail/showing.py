"""What a reviewer is shown of a value: all that it holds, whatever a model's dump says."""

import copy
import dataclasses
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from handrail.errors import HandrailError
from handrail.values import (
    MASK,
    ROWS,
    UNCHANGED,
    dumps,
    is_root_model,
    is_secret,
    plain,
    secrets,
)

_NOT_DUMPED, _LEFT_OUT = object(), object()  # outside any model, and missing from its dump


def in_full(value: Any, place: str = "value", dump: Any = _NOT_DUMPED) -> Any:
    """`plain`, with all that a tool would get, where a model's dump may hide or rewrite some.

    `dump` is pydantic's JSON of the value, for the parts that `plain` cannot show.
    """
    return plain(_held(value, dump) if "pydantic" in sys.modules else value, place)


def _held(value: Any, dump: Any) -> Any:
    """The value, with a dict of what each model holds in the place of that model."""
    if dump is _NOT_DUMPED:
        if type(value) in UNCHANGED or type(value) is float:
            return value
        if type(value) is dict:
            return {key: _held(item, dump) for key, item in value.items()}
    if is_secret(value) or isinstance(value, type):
        return _held_scalar(value, dump)
    is_model = hasattr(type(value), "model_fields")
    if is_model and dump is _NOT_DUMPED:
        dump = value.model_dump(by_alias=True, round_trip=True)
    if is_root_model(value):
        return _held(value.root, dump)
    if is_model:
        return _held_by_model(value, dump)
    absent = dump if dump is _NOT_DUMPED else _LEFT_OUT
    if isinstance(value, Mapping):
        is_alike = isinstance(dump, dict) and len(dump) == len(value)
        pairs = dump.items() if is_alike else [(absent, absent)] * len(value)
        return {
            _held_scalar(key, dumped_key): _held(item, dumped)
            for (key, item), (dumped_key, dumped) in zip(value.items(), pairs, strict=True)
        }
    if isinstance(value, ROWS):
        is_alike = isinstance(dump, ROWS) and len(dump) == len(value)
        rows = list(map(_held, value, dump if is_alike else [absent] * len(value)))
        return rows if isinstance(value, list | tuple) else sorted(rows, key=dumps)
    if dataclasses.is_dataclass(value):
        parts = dump if isinstance(dump, dict) else {}
        names = [f.name for f in dataclasses.fields(value) if f.init or f.name in parts]
        return {name: _held(getattr(value, name), parts.get(name, absent)) for name in names}
    return _held_scalar(value, dump)


def _held_by_model(model: Any, dump: Any) -> dict[str, Any]:
    parts = dump if isinstance(dump, dict) else {}
    held = dict(model.model_extra or {})
    for name, field in type(model).model_fields.items():
        label = field.serialization_alias or name
        is_excluded = label not in parts and (field.exclude or getattr(field, "exclude_if", None))
        if name in vars(model) and (name in model.model_fields_set or not is_excluded):
            held[label] = vars(model)[name]
    shown = parts | {name: _held(item, parts.get(name, _LEFT_OUT)) for name, item in held.items()}
    # A model that takes euros, holds cents and dumps euros is shown in euros.
    converted = {
        name: part
        for name, part in parts.items()
        if not isinstance(held.get(name), str) and not _has_fields(part) and part != shown[name]
        if not list(secrets(held.get(name)))
    }
    with suppress(Exception):  # a validator may raise anything
        if converted and model.model_validate(copy.deepcopy(dump)) == model:
            return shown | converted
    return shown


def _has_fields(dump: Any) -> bool:
    return isinstance(dump, dict) or (isinstance(dump, ROWS) and any(map(_has_fields, dump)))


def _held_scalar(value: Any, dump: Any) -> Any:
    if dump is _NOT_DUMPED or dump is value:
        return value
    if isinstance(value, Iterator):
        raise HandrailError("Showing an iterator would empty it. Make that field a list.")
    if is_secret(value):
        return value
    if isinstance(dump, str) and (
        dump == str(value) or ("***" in dump and "***" not in str(value))
    ):
        return dump  # only spelt as text, or masked by the serializer
    with suppress(TypeError, ValueError):
        plain(value)
        return value
    if dump is not _LEFT_OUT:
        return dump
    from pydantic_core import to_jsonable_python  # whoever has a model has this

    return to_jsonable_python(value, inf_nan_mode="strings", fallback=lambda _: MASK)
