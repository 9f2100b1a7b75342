"""Python values as JSON, with no digit lost and with secrets masked.

A payload may have a hundred thousand values, so the commonest types are tested first.
"""

import dataclasses
import json
import os
from collections.abc import Iterator, Mapping
from datetime import date, time
from decimal import Decimal
from enum import Enum
from typing import Any

ROWS = (list, tuple, set, frozenset)
UNCHANGED = {str, int, bool, type(None)}  # exactly these types, and not their subclasses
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
    if isinstance(value, ROWS):
        rows = [
            item if type(item) in UNCHANGED else plain(item, f"{place}.{row}")
            for row, item in enumerate(value)
        ]
        # A set's order changes between processes, and a restarted agent must send the same text.
        return rows if isinstance(value, (list, tuple)) else sorted(rows, key=text)
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, date | time):
        return value.isoformat()
    if is_secret(value):
        return MASK
    if is_root_model(value):
        return plain(value.root, place)
    if (fields := fields_of(value)) is not None:
        return _plain_fields(fields, place)
    if is_id_or_path(value):
        return str(value)
    raise TypeError(f"{place} is a {type(value).__name__}, which cannot be shown to a reviewer.")


def _plain_fields(fields: Mapping[Any, Any], place: str) -> dict[str, Any]:
    named = {
        key_name(key): item if type(item) in UNCHANGED else plain(item, f"{place}.{key}")
        for key, item in fields.items()
    }
    if len(named) < len(fields):
        raise ValueError(f"{place} has two keys that are the same in JSON.")
    return named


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
    if is_secret(value):
        yield value.get_secret_value()
    elif is_root_model(value):
        yield from secrets(value.root)
    elif isinstance(value, ROWS):
        for item in value:
            yield from secrets(item)
    elif hasattr(type(value), "model_fields"):
        yield from secrets(dict(value))
    elif (fields := fields_of(value)) is not None:
        yield from secrets(list(fields.values()))


def is_secret(value: Any) -> bool:
    return hasattr(type(value), "get_secret_value")


def is_root_model(value: Any) -> bool:
    return getattr(type(value), "__pydantic_root_model__", False)


def fields_of(value: Any) -> Mapping[Any, Any] | None:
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


def key_name(key: Any) -> str:
    name = key if type(key) is str else plain(key, "a key")
    return name if isinstance(name, str) else text(name)


def is_id_or_path(value: Any) -> bool:
    # Imported here, since the hook starts once a tool call and has neither.
    from pathlib import PurePath
    from uuid import UUID

    return isinstance(value, UUID | PurePath)
