"""Python values to JSON and back, with no digit lost and no type changed on the way.

A payload may have a hundred thousand values, so the commonest types are tested first.
"""

import copy
import dataclasses
import json
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import date, time
from decimal import Decimal
from enum import Enum
from typing import Any

from handrail.errors import HandrailError

_ROWS = (list, tuple, set, frozenset)
_UNCHANGED = {str, int, bool, type(None)}  # exactly these types, and not their subclasses
MASK = "**********"
_NOT_DUMPED, _LEFT_OUT = object(), object()  # outside any model, and missing from its dump


class Secret:
    """A value that is sent as asterisks and comes back untouched, as pydantic's secrets do."""

    def __init__(self, value: Any) -> None:
        self._value = value

    def get_secret_value(self) -> Any:
        return self._value


def plain(value: Any, place: str = "value") -> Any:
    """A copy made only of JSON's types, in which every fraction is a Decimal."""
    if type(value) is dict:
        return _plain_fields(value, place)
    if isinstance(value, Enum):
        return plain(value.value, place)
    if isinstance(value, (float, Decimal)):
        number = Decimal(float.__repr__(value)) if isinstance(value, float) else value
        if not number.is_finite():
            raise ValueError(f"{place} is {value}, which JSON cannot hold.")
        return number
    if isinstance(value, _ROWS):
        rows = [
            item if type(item) in _UNCHANGED else plain(item, f"{place}.{row}")
            for row, item in enumerate(value)
        ]
        # A set's order changes between processes, and a restarted agent must send the same text.
        return rows if isinstance(value, (list, tuple)) else sorted(rows, key=text)
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, date | time):
        return value.isoformat()
    if _is_secret(value):
        return MASK
    if _is_root_model(value):
        return plain(value.root, place)
    if (fields := _fields(value)) is not None:
        return _plain_fields(fields, place)
    if _is_id_or_path(value):
        return str(value)
    raise TypeError(f"{place} is a {type(value).__name__}, which cannot be shown to a reviewer.")


def _plain_fields(fields: Mapping[Any, Any], place: str) -> dict[str, Any]:
    named = {
        _name(key): item if type(item) in _UNCHANGED else plain(item, f"{place}.{key}")
        for key, item in fields.items()
    }
    if len(named) < len(fields):
        raise ValueError(f"{place} has two keys that are the same in JSON.")
    return named


def in_full(value: Any, place: str = "value", dump: Any = _NOT_DUMPED) -> Any:
    """`plain`, with all that a tool would get, where a model's dump may hide or rewrite some.

    `dump` is pydantic's JSON of the value, for the parts that `plain` cannot show.
    """
    return plain(_held(value, dump) if "pydantic" in sys.modules else value, place)


def _held(value: Any, dump: Any) -> Any:
    """The value, with a dict of what each model holds in the place of that model."""
    if dump is _NOT_DUMPED:
        if type(value) in _UNCHANGED or type(value) is float:
            return value
        if type(value) is dict:
            return {key: _held(item, dump) for key, item in value.items()}
    if _is_secret(value) or isinstance(value, type):
        return _held_scalar(value, dump)
    is_model = hasattr(type(value), "model_fields")
    if is_model and dump is _NOT_DUMPED:
        dump = value.model_dump(by_alias=True, round_trip=True)
    if _is_root_model(value):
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
    if isinstance(value, _ROWS):
        is_alike = isinstance(dump, _ROWS) and len(dump) == len(value)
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
    return isinstance(dump, dict) or (isinstance(dump, _ROWS) and any(map(_has_fields, dump)))


def _held_scalar(value: Any, dump: Any) -> Any:
    if dump is _NOT_DUMPED or dump is value:
        return value
    if isinstance(value, Iterator):
        raise HandrailError("Showing an iterator would empty it. Make that field a list.")
    if _is_secret(value):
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


def text(value: Any) -> str:
    """The JSON of what `plain` or `loads` gave."""
    # The standard encoder can write a Decimal only as a string or a rounded float. So each goes
    # in as a string, between marks that no text can hold, and its quotes are then taken off.
    mark = os.urandom(16).hex()
    marked = json.dumps(value, ensure_ascii=False, default=lambda number: f"{mark}{number}{mark}")
    return marked.replace(f'"{mark}', "").replace(f'{mark}"', "")


def dumps(value: Any) -> str:
    return text(plain(value))


def loads(text: str | bytes) -> Any:
    return json.loads(text, parse_float=Decimal)


def natural(value: Any) -> Any:
    """What `loads` read, with a float wherever a float prints as that same number."""
    if isinstance(value, Decimal):
        return float(value) if Decimal(repr(float(value))) == value else value
    if isinstance(value, dict):
        return {name: natural(item) for name, item in value.items()}
    if isinstance(value, list):
        return [natural(item) for item in value]
    return value


def masked(value: Any, path: str = "") -> Iterator[str]:
    """The dotted paths of the secrets in what `plain` gave."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(item, dict | list) or item == MASK:
                yield from masked(
                    item, path + "." + str(key).replace("\\", "\\\\").replace(".", "\\.")
                )
    elif value == MASK:
        yield path[1:]


def secrets(value: Any) -> Iterator[Any]:
    """The real values of the secrets in what `plain` would be given."""
    if _is_secret(value):
        yield value.get_secret_value()
    elif _is_root_model(value):
        yield from secrets(value.root)
    elif isinstance(value, _ROWS):
        for item in value:
            yield from secrets(item)
    elif hasattr(type(value), "model_fields"):
        yield from secrets(dict(value))
    elif (fields := _fields(value)) is not None:
        yield from secrets(list(fields.values()))


def restore(approved: Any, sent: Any) -> Any:
    """The `approved` value, as `loads` read it, in the Python types of what was `sent`.

    A part of `sent` is reused only if it equals the approved part now, so whatever changed it
    during the wait has no effect. No validator changes a value on the way.
    """
    if type(sent) is int and type(approved) is Decimal and approved == int(approved):
        return int(approved)
    if type(sent) in _UNCHANGED:
        return approved if type(approved) in _UNCHANGED else natural(approved)
    if type(sent) is float and type(approved) is Decimal and repr(sent) == str(approved):
        return sent
    if type(sent) is dict and type(approved) is dict and sent.keys() == approved.keys():
        return {name: restore(item, sent[name]) for name, item in approved.items()}
    if _is_secret(sent):
        if approved != MASK:
            raise ValueError("A secret cannot be edited.")
        return sent
    if _is_root_model(sent):
        return sent.model_copy(update={"root": restore(approved, sent.root)})
    if isinstance(approved, dict) and isinstance(sent, Mapping):
        keys = {_name(key): key for key in sent}
        return {keys.get(n, n): restore(v, sent.get(keys.get(n))) for n, v in approved.items()}
    if isinstance(approved, dict) and _fields(sent) is not None:
        return _restore_record(approved, sent)
    if isinstance(approved, list) and isinstance(sent, _ROWS):
        rows = list(map(restore, approved, _origins(approved, sent)))
        return getattr(sent, "_make", type(sent))(rows)
    if isinstance(sent, Enum) and approved is not None:
        return type(sent)(restore(approved, sent.value))
    if isinstance(approved, int | Decimal) and not isinstance(approved, bool):
        if isinstance(sent, Decimal):
            return sent if str(sent) == str(approved) else Decimal(approved)
        if isinstance(sent, float):
            return natural(Decimal(approved))
    if isinstance(approved, str):
        if isinstance(sent, date | time):
            return sent if sent.isoformat() == approved else sent.fromisoformat(approved)
        if _is_id_or_path(sent):
            return type(sent)(approved)
    return natural(approved)


def _origins(approved: list[Any], sent: Any) -> list[Any]:
    """The row that each approved row came from. One that the reviewer added is like the last."""

    def as_shown(row: Any) -> str:
        return text(in_full(row))

    rows = list(sent) if isinstance(sent, list | tuple) else sorted(sent, key=as_shown)
    if len(rows) == len(approved):
        return rows
    equal = {as_shown(row): row for row in rows}
    rows = rows or [None]
    return [equal.get(text(row), rows[min(n, len(rows) - 1)]) for n, row in enumerate(approved)]


def _restore_record(approved: dict[str, Any], sent: Any) -> Any:
    """A copy of a dataclass or a pydantic model, in which only the edited fields differ."""
    shown = in_full(sent)
    if text(shown) == text(approved):
        return sent
    model: Any = type(sent)
    # Each field's attribute and its key in a constructor, by the name that it is shown under.
    attributes, keys = ({name: name for name in (*shown, *approved)} for _ in range(2))
    for attribute, field in getattr(model, "model_fields", {}).items():
        name, alias = field.serialization_alias or attribute, field.validation_alias
        attributes[name], keys[name] = attribute, alias if isinstance(alias, str) else attribute
    before = {name: getattr(sent, attribute, None) for name, attribute in attributes.items()}

    def build(items: Mapping[str, Any]) -> Any:
        given = copy.deepcopy({keys[name]: item for name, item in items.items()})
        return model(**given) if dataclasses.is_dataclass(sent) else model.model_validate(given)

    is_new = shown.keys() != approved.keys()
    changed = [name for name in approved if is_new or approved[name] != shown[name]]
    edits = {name: restore(approved[name], before[name]) for name in changed}
    checked = build(edits) if is_new else validated_edit(build, before, before | edits)
    result = copy.copy(checked if is_new else sent)
    for name in changed:
        if checked is not None and not any(masked([approved[name]])):
            like = getattr(checked, attributes[name], None)
            if in_full(checked).get(name) == approved[name]:
                edits[name] = like
            elif not before[name]:  # which says nothing of the field's type
                edits[name] = restore(approved[name], like)
        if dataclasses.is_dataclass(sent):
            object.__setattr__(result, name, edits[name])
        else:
            result = result.model_copy(update={attributes[name]: edits[name]})
    now = in_full(result)
    for name in changed:
        if now.get(name) != approved[name] and now.get(name) != in_full(edits[name]):
            raise ValueError(f"{model.__name__}.{name} cannot hold the value that was approved.")
    return result


def validated_edit(validate: Callable[[Any], Any], before: Any, after: Any) -> Any:
    """What validators make of edited values, for its types only. They may refuse, by raising.

    A reviewer edits what validators put out, which is not always a form that they take in. So a
    refusal counts only where they accept the same values without the edit. Otherwise it is None.
    """
    try:
        return validate(after)
    except Exception as refusal:
        try:
            validate(before)
        except Exception as earlier:
            if _places(refusal) <= _places(earlier):
                return None
        raise


def _places(error: Any) -> set[Any]:
    return {each["loc"] for each in error.errors()} if hasattr(error, "errors") else {()}


def _is_secret(value: Any) -> bool:
    return hasattr(type(value), "get_secret_value")


def _is_root_model(value: Any) -> bool:
    return getattr(type(value), "__pydantic_root_model__", False)


def _fields(value: Any) -> Mapping[Any, Any] | None:
    if isinstance(value, Mapping):
        return value
    if isinstance(value, type):
        return None
    if dataclasses.is_dataclass(value):
        return {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.init}
    if hasattr(value, "model_dump"):  # pydantic, which the client does not depend on
        fields: dict[str, Any] = value.model_dump(by_alias=True, round_trip=True)
        return fields
    return None


def _name(key: Any) -> str:
    name = key if type(key) is str else plain(key, "a key")
    return name if isinstance(name, str) else text(name)


def _is_id_or_path(value: Any) -> bool:
    # Imported here, since the hook starts once a tool call and has neither.
    from pathlib import PurePath
    from uuid import UUID

    return isinstance(value, UUID | PurePath)
