"""Python values to JSON and back, with no digit lost and no type changed on the way.

A payload may have a hundred thousand values, so the commonest types are tested first.
"""

import dataclasses
import json
import os
from collections.abc import Mapping
from datetime import date, time
from decimal import Decimal
from enum import Enum
from typing import Any

_ROWS = (list, tuple, set, frozenset)
_UNCHANGED = {str, int, bool, type(None)}  # exactly these types, and not their subclasses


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
    if (fields := _fields(value)) is not None:
        return _plain_fields(fields, place)
    if _is_id_or_path(value):
        return str(value)
    raise TypeError(f"{place} is a {type(value).__name__}, which cannot be shown to a reviewer.")


def _plain_fields(fields: Mapping[Any, Any], place: str) -> dict[str, Any]:
    copy = {
        _name(key): item if type(item) in _UNCHANGED else plain(item, f"{place}.{key}")
        for key, item in fields.items()
    }
    if len(copy) < len(fields):
        raise ValueError(f"{place} has two keys that are the same in JSON.")
    return copy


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


def restore(approved: Any, sent: Any) -> Any:
    """The `approved` value, as `loads` read it, in the Python types of what was `sent`.

    A part of `sent` is reused only if it equals the approved part now, so whatever changed it
    during the wait has no effect.
    """
    if type(sent) in _UNCHANGED:
        return approved if type(approved) in _UNCHANGED else natural(approved)
    if type(sent) is float and type(approved) is Decimal and repr(sent) == str(approved):
        return sent
    if type(sent) is dict and type(approved) is dict and sent.keys() == approved.keys():
        return {name: restore(item, sent[name]) for name, item in approved.items()}
    if isinstance(approved, dict) and (fields := _fields(sent)) is not None:
        if not isinstance(sent, Mapping) and text(plain(sent)) == text(approved):
            return sent
        keys = {_name(key): key for key in fields}
        items = {keys.get(n, n): restore(v, fields.get(keys.get(n))) for n, v in approved.items()}
        if isinstance(sent, Mapping):
            return items
        model: Any = type(sent)
        return model(**items) if dataclasses.is_dataclass(sent) else model.model_validate(items)
    if isinstance(approved, list) and isinstance(sent, _ROWS):
        models = list(sent) or [None]  # a row that the reviewer added is like the last one
        rows = [restore(v, models[min(row, len(models) - 1)]) for row, v in enumerate(approved)]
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
