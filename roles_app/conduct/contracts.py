"""A list of fields as one JSON Schema, which takes what Handrail's own check takes."""

import re
from collections.abc import Sequence
from itertools import count
from typing import Any
from urllib.parse import unquote

from msgspec.structs import replace

from handoffs.domain import jsontext, paths
from handoffs.domain.kinds import Field
from roles_app.spec.compiler.json_schemas import transform


def schema_of(fields: Sequence[Field], *, closed: bool = True) -> dict[str, Any]:
    """A dotted name becomes nested objects. Every `$ref` leads to the `$defs` at the root."""
    definitions: dict[str, Any] = {}
    hoisted = [replace(field, schema=_hoist(field, definitions)) for field in fields]
    schema = _object([(paths.split(field.name), field) for field in hoisted], closed)
    return schema | {"$defs": definitions} if definitions else schema


def _hoist(field: Field, definitions: dict[str, Any]) -> Any:
    """Moves what the field's schema refers to into `definitions`.

    The schema converters of agent frameworks follow only references of the form #/$defs/NAME.
    """
    if not isinstance(root := field.schema, dict) or not _has_only_pointers(root):
        return root
    names: dict[str, str] = {}

    def repoint(part: dict[str, Any]) -> dict[str, Any]:
        if isinstance(ref := part.get("$ref"), str):
            if ref not in names:
                keys = [
                    k.replace("~1", "/").replace("~0", "~") for k in unquote(ref).split("/")[1:]
                ]
                stem = re.sub(r"[^A-Za-z0-9_-]", "_", keys[-1] if keys else field.name)
                options = (stem + (f"_{number}" if number > 1 else "") for number in count(1))
                name = names[ref] = next(each for each in options if each not in definitions)
                definitions[name] = True  # taken, for a schema that refers to itself
                definitions[name] = moved(paths.get(root, tuple(keys)))
            part["$ref"] = f"#/$defs/{names[ref]}"
        return part

    def moved(part: Any) -> Any:
        if isinstance(part, dict):
            part = {key: part[key] for key in part if key not in ("$defs", "definitions")}
        return True if part is paths.MISSING else transform(part, repoint)

    return moved(root)


def _has_only_pointers(schema: dict[str, Any]) -> bool:
    """Otherwise its references depend on an `$id` or an anchor, and must stay where they are."""
    return not re.search(r'"\$(id|anchor|dynamic\w+)":|"\$ref":"(?!#["/])', jsontext.dumps(schema))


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
    if '"$ref"' in jsontext.dumps(schema) and not _has_only_pointers(schema):
        # Without an id of its own, `#` would now mean the whole payload.
        schema.setdefault("$id", f"urn:handrail:field:{jsontext.fingerprint(field.name)[:16]}")
    words = {"title": field.label, "description": field.help}
    return {key: text for key, text in words.items() if text} | schema
