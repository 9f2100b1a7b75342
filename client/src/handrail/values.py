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

_ROWS = (list, tuple, set, frozenset)
_UNCHANGED = {str, int, bool, type(None)}  # exactly these types, and not their subclasses
MASK = "**********"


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


def with_excluded(value: Any, shown: Any) -> Any:
    """Adds to a dump of `value` the fields that were set and that pydantic leaves out of it."""
    if not isinstance(shown, dict | list) or "pydantic" not in sys.modules:
        return shown
    if _is_root_model(value):
        return with_excluded(value.root, shown)
    if isinstance(value, list | tuple) and isinstance(shown, list) and len(value) == len(shown):
        return list(map(with_excluded, value, shown))
    if not isinstance(shown, dict):
        return shown
    if isinstance(value, Mapping):
        parts = {_name(key): item for key, item in value.items()}
    elif fields := getattr(type(value), "model_fields", None):
        parts = {}
        for name, field in fields.items():
            parts[label := field.serialization_alias or name] = item = getattr(value, name, None)
            is_excluded = field.exclude or getattr(field, "exclude_if", None)
            if is_excluded and label not in shown and name in value.model_fields_set:
                shown = shown | {label: _plain_or_masked(item)}
    else:
        parts = {name: getattr(value, name, None) for name in shown}
    return {name: with_excluded(parts.get(name), item) for name, item in shown.items()}


def with_own_numbers(value: Any, dump: Any) -> Any:
    """Undoes a serializer's change to a number, unless the model reads that form back the same."""
    if isinstance(value, int | float | Decimal):
        return value if isinstance(dump, int | float | Decimal) else dump
    if type(dump) not in (dict, list, tuple):
        return dump
    if _is_root_model(value):
        return with_own_numbers(value.root, dump)
    if not isinstance(dump, dict):
        is_alike = isinstance(value, list | tuple) and len(value) == len(dump)
        return type(dump)(map(with_own_numbers, value, dump)) if is_alike else dump
    if isinstance(value, Mapping):
        return {name: with_own_numbers(value.get(name), item) for name, item in dump.items()}
    fields = getattr(type(value), "model_fields", {}).items()
    attributes = {field.serialization_alias or name: name for name, field in fields}
    own = {
        name: with_own_numbers(getattr(value, attributes.get(name, str(name)), None), item)
        for name, item in dump.items()
    }
    with suppress(Exception):  # a validator may raise anything
        if fields and own != dump and value.model_validate(copy.deepcopy(dump)) == value:
            return dump
    return own


def _plain_or_masked(value: Any) -> Any:
    from pydantic_core import to_jsonable_python  # whoever has a model has this

    with suppress(TypeError, ValueError):
        return plain(value)
    return plain(to_jsonable_python(value, inf_nan_mode="strings", fallback=lambda _: MASK))


def in_full(value: Any, place: str = "value") -> Any:
    """`plain`, with all that a tool would get."""
    return with_excluded(value, plain(value, place))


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
    rows = list(sent) if isinstance(sent, list | tuple) else sorted(sent, key=dumps)
    if len(rows) == len(approved):
        return rows
    equal = {dumps(row): row for row in rows}
    rows = rows or [None]
    return [equal.get(text(row), rows[min(n, len(rows) - 1)]) for n, row in enumerate(approved)]


def _restore_record(approved: dict[str, Any], sent: Any) -> Any:
    """A copy of a dataclass or a pydantic model, in which only the edited fields differ."""

    def as_shown(record: Any) -> dict[str, Any]:
        dump: dict[str, Any] = plain(record)
        full = with_excluded(record, dump)
        return dump | {
            n: full[n] for n in approved if n in full and approved[n] != dump.get(n, ...)
        }

    shown = as_shown(sent)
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
            if as_shown(checked).get(name) == approved[name]:
                edits[name] = like
            elif not before[name]:  # which says nothing of the field's type
                edits[name] = restore(approved[name], like)
        if dataclasses.is_dataclass(sent):
            object.__setattr__(result, name, edits[name])
        else:
            result = result.model_copy(update={attributes[name]: edits[name]})
    now = as_shown(result)
    for name in changed:
        if now.get(name) != approved[name] and now.get(name) != plain(edits[name]):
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
        own: dict[str, Any] = with_own_numbers(value, fields)
        return own
    return None


def _name(key: Any) -> str:
    name = key if type(key) is str else plain(key, "a key")
    return name if isinstance(name, str) else text(name)


def _is_id_or_path(value: Any) -> bool:
    # Imported here, since the hook starts once a tool call and has neither.
    from pathlib import PurePath
    from uuid import UUID

    return isinstance(value, UUID | PurePath)
