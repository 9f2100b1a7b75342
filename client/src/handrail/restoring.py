"""Approved JSON back in the Python types that were sent, with only the edits changed."""

import copy
import dataclasses
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import date, time
from decimal import Decimal
from enum import Enum
from functools import cached_property, partial
from typing import Any

from handrail.edits import validated_edit
from handrail.showing import in_full
from handrail.values import (
    MASK,
    ROWS,
    UNCHANGED,
    fields_of,
    is_id_or_path,
    is_root_model,
    is_secret,
    key_name,
    masked,
    natural,
    text,
)

_NUMBER = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*")


def restore(approved: Any, sent: Any, *, is_checked: bool = False) -> Any:
    """The `approved` value, as `loads` read it, in the Python types of what was `sent`.

    A part of `sent` is reused only if it equals the approved part now, so whatever changed it
    during the wait has no effect. No validator changes a value on the way, but a record's
    validators may refuse an edit, unless it `is_checked` by them already.
    """
    inner = partial(restore, is_checked=True) if is_checked else restore
    if type(sent) is int and type(approved) is Decimal and approved == int(approved):
        return int(approved)
    if type(sent) in UNCHANGED:
        return approved if type(approved) in UNCHANGED else natural(approved)
    if type(sent) is float and type(approved) is Decimal and repr(sent) == str(approved):
        return sent
    if type(sent) is dict and type(approved) is dict and sent.keys() == approved.keys():
        return {name: inner(item, sent[name]) for name, item in approved.items()}
    if is_secret(sent):
        if approved != MASK:
            raise ValueError("A secret cannot be edited.")
        return sent
    if is_root_model(sent):
        return sent.model_copy(update={"root": inner(approved, sent.root)})
    if isinstance(approved, dict) and isinstance(sent, Mapping):
        keys = {key_name(key): key for key in sent}
        return {keys.get(n, n): inner(v, sent.get(keys.get(n))) for n, v in approved.items()}
    if isinstance(approved, dict) and fields_of(sent) is not None:
        return _restore_record(approved, sent, is_checked)
    if isinstance(approved, list) and isinstance(sent, ROWS):
        rows = list(map(inner, approved, _origins(approved, sent)))
        return getattr(sent, "_make", type(sent))(rows)
    if isinstance(sent, Enum) and approved is not None:
        return type(sent)(restore(approved, sent.value))
    if isinstance(approved, int | Decimal) and not isinstance(approved, bool):
        if isinstance(sent, Decimal):
            return sent if str(sent) == str(approved) else Decimal(approved)
        if isinstance(sent, float):
            return natural(Decimal(approved))
    if isinstance(approved, str):
        if isinstance(sent, Decimal) and _NUMBER.fullmatch(approved):  # its schema allows text
            return Decimal(approved)
        if isinstance(sent, date | time):
            return sent if sent.isoformat() == approved else sent.fromisoformat(approved)
        if is_id_or_path(sent):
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


def _restore_record(approved: dict[str, Any], sent: Any, is_checked: bool) -> Any:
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
    edits = {n: restore(approved[n], before[n], is_checked=is_checked) for n in changed}

    def assign(items: Mapping[str, Any]) -> Any:
        """Validates those fields and the whole, and converts no other field again."""
        given = {attributes[name]: item for name, item in copy.deepcopy(items).items()}
        record = copy.copy(sent)
        vars(record).update(copy.deepcopy({attributes[name]: edits[name] for name in changed}))
        for attribute, item in given.items():
            model.__pydantic_validator__.validate_assignment(record, attribute, item)
        return record

    inputs = None
    if is_new or is_checked:
        checked = build(edits) if is_new else None
    else:
        modes = _modes_of_whole(model)
        inputs = None if modes == set() and not _unseen(sent) else _inputs(build, before, shown)
        if inputs is None and modes is not None and modes <= {"after"}:
            checked = validated_edit(assign, in_full, {}, shown, approved, edits)
        else:
            others = {n: item for n, item in (inputs or before).items() if n not in changed}
            checked = validated_edit(build, in_full, others, shown, approved, edits)
    result: Any = copy.copy(checked if is_new else sent)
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
    for name in list(getattr(result, "__dict__", ())):
        if isinstance(getattr(model, name, None), cached_property):
            del vars(result)[name]
    if inputs is not None and _unseen(result):
        _follow_edit(result, build(inputs), checked, [attributes[name] for name in changed])
    now = in_full(result)
    for name in changed:
        if now.get(name) != approved[name] and now.get(name) != in_full(edits[name]):
            raise ValueError(f"{model.__name__}.{name} cannot hold the value that was approved.")
    return result


def _unseen(record: Any) -> dict[str, Any]:
    """The attributes that are not fields, such as a total that `__post_init__` works out."""
    own = getattr(record, "__dict__", {}) | (getattr(record, "__pydantic_private__", None) or {})
    declared = getattr(record, "__dataclass_fields__", {})
    fields = getattr(type(record), "model_fields", declared)
    return {name: item for name, item in own.items() if name not in fields}


def _follow_edit(result: Any, original: Any, edited: Any, changed: list[str]) -> None:
    """Updates what the record works out from its fields, and keeps what was put on it later.

    `original` and `edited` were built afresh, without the edit and with it.
    """
    before, after = _unseen(original), _unseen(edited)
    for name, item in _unseen(result).items():
        if name in before and name in after and item == before[name] and item != after[name]:
            if any(getattr(edited, each) != getattr(result, each) for each in changed):
                raise ValueError(f"{type(result).__name__}.{name} cannot follow this edit.")
            private = getattr(result, "__pydantic_private__", None) or {}
            (private if name in private else vars(result))[name] = after[name]


def _modes_of_whole(model: Any) -> set[str] | None:
    """When a pydantic model's own validators run. None if it cannot validate a field alone."""
    if not hasattr(model, "model_fields") or any(f.frozen for f in model.model_fields.values()):
        return None
    return {each.info.mode for each in model.__pydantic_decorators__.model_validators.values()}


def _inputs(
    build: Callable[[Any], Any], held: dict[str, Any], shown: dict[str, Any]
) -> dict[str, Any] | None:
    """What a record may have been built from, if that can be found."""
    tried: list[dict[str, Any]] = []

    def noting(items: dict[str, Any]) -> Any:
        tried.append(held | items)
        return build(tried[-1])

    convertible = {n: item for n, item in shown.items() if isinstance(item, int | Decimal | list)}
    with suppress(ValueError):
        validated_edit(noting, in_full, {}, {}, convertible, held)
        return tried[-1]
    return None
