"""A list of fields as one JSON Schema, which takes what Handrail's own check takes."""

from collections.abc import Sequence
from typing import Any

from handoffs.domain import jsontext, paths
from handoffs.domain.kinds import Field


def schema_of(fields: Sequence[Field], *, closed: bool = True) -> dict[str, Any]:
    """A dotted name becomes nested objects."""
    return _object([(paths.split(field.name), field) for field in fields], closed)


def _object(fields: list[tuple[paths.Path, Field]], closed: bool) -> dict[str, Any]:
    by_key: dict[str, list[tuple[paths.Path, Field]]] = {}
    for path, field in fields:
        by_key.setdefault(path[0], []).append((path[1:], field))
    return {
        "type": "object",
        "properties": {key: _value(own, closed) for key, own in by_key.items()},
        "required": [key for key, own in by_key.items() if not all(f.optional for _, f in own)],
        "additionalProperties": not closed,
    }


def _value(fields: list[tuple[paths.Path, Field]], closed: bool) -> dict[str, Any]:
    whole = [_leaf(field) for path, field in fields if not path]
    inner = [(path, field) for path, field in fields if path]
    parts = [*whole, _object(inner, closed and not whole)] if inner else whole
    return {"allOf": parts} if parts[1:] else parts[0]


def _leaf(field: Field) -> dict[str, Any]:
    own = field.schema
    schema = dict(own) if isinstance(own, dict) else {"not": {}} if own is False else {}
    if '"$ref"' in jsontext.dumps(schema):
        # Without an id of its own, `#` would now mean the whole payload.
        schema.setdefault("$id", f"urn:handrail:field:{jsontext.fingerprint(field.name)[:16]}")
    words = {"title": field.label, "description": field.help}
    return {key: text for key, text in words.items() if text} | schema
