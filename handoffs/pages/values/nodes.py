"""A node in a value: what is there, what belongs there, and its name in a form."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import quote

from handoffs.domain import paths
from handoffs.domain.kinds import Field, humanize
from handoffs.domain.paths import MISSING, Path

# `pairs` is an object with no known keys, which is typed as lines of `name: value`.
Shape = Literal["object", "array", "string", "number", "boolean", "choice", "pairs"]

LABEL_LENGTH = 120
_ACRONYM = re.compile(r"\b(id|url|uri|api|dob|sku|iban|vat|usd|eur|gbp|sla)\b", re.IGNORECASE)
_SHAPES: dict[str, Shape] = {
    "object": "object",
    "array": "array",
    "string": "string",
    "number": "number",
    "integer": "number",
    "boolean": "boolean",
}
_MOST_REFERENCES = 8


def token(key: str) -> str:
    """A key as part of an input's name: short, with no dot, and nothing that a browser rewrites."""
    if len(key) > 60:
        return "!" + hashlib.sha256(key.encode()).hexdigest()[:20]
    return quote(key, safe="").replace(".", "%2E")


def key_label(key: str) -> str:
    words = _ACRONYM.sub(lambda match: match[0].upper(), humanize(key[:LABEL_LENGTH]))
    return (words if words.strip() else "(no name)") + ("…" if key[LABEL_LENGTH:] else "")


def path_label(path: Path, fields: Iterable[Field] = ()) -> str:
    """`Payment methods › row 2 › Amount`, starting from a declared field's label if it has one."""
    words = [f"row {int(k) + 1}" if re.fullmatch("[0-9]{1,6}", k) else key_label(k) for k in path]
    for field in fields:
        declared = paths.split(field.name)
        if field.label and path[: len(declared)] == declared:
            words[: len(declared)] = [field.label]
            break
    return " › ".join(words if len(words) <= 5 else [words[0], "…", *words[-3:]])


def shape_of(value: Any) -> Shape | None:
    match value:
        case dict():
            return "object"
        case list():
            return "array"
        case str():
            return "string"
        case bool():
            return "boolean"
    return None if value is None or value is MISSING else "number"


def _types(schema: dict[str, Any]) -> list[str]:
    types = schema.get("type", [])
    return [types] if isinstance(types, str) else list(types)


def _declared_shape(schema: dict[str, Any]) -> Shape | None:
    if "properties" in schema or "items" in schema:
        return "object" if "properties" in schema else "array"
    return next((_SHAPES[name] for name in _types(schema) if name in _SHAPES), None)


def simplified(schema: Any, root: Any, value: Any, hops: int = 0) -> dict[str, Any]:
    """Enough of a JSON Schema to choose a control. Checking the value is the action's job."""
    if not isinstance(schema, dict) or hops > _MOST_REFERENCES:
        return {}

    def inner(part: Any) -> dict[str, Any]:
        return simplified(part, root, value, hops + 1)

    merged = dict(schema)
    parts = list(schema.get("allOf", []))
    if str(schema.get("$ref")).startswith("#"):
        parts.append(paths.get(root, tuple(schema["$ref"].split("/")[1:])))
    for part in map(inner, parts):
        properties = part.get("properties", {}) | merged.get("properties", {})
        merged = part | merged | ({"properties": properties} if properties else {})
    if "const" in schema:
        merged["enum"] = [schema["const"]]
    if options := [inner(part) for part in schema.get("anyOf") or schema.get("oneOf") or []]:
        real = [option for option in options if _types(option) != ["null"]] or options
        if all("enum" in option for option in real):
            chosen = {"enum": [choice for option in real for choice in option["enum"]]}
        else:
            chosen = next((o for o in real if _declared_shape(o) == shape_of(value)), real[0])
        merged = chosen | merged
        if len(real) < len(options):
            merged["type"] = [*_types(merged), "null"]
    return merged


@dataclass(slots=True)
class Node:
    path: Path
    name: str
    value: Any  # MISSING where a reviewer may add something
    schema: dict[str, Any]
    root_schema: Any
    like: Any = MISSING  # what another row has here, which stands in for a schema
    field: Field | None = None

    @property
    def is_blank(self) -> bool:
        return self.value is None or self.value is MISSING

    @property
    def nullable(self) -> bool:
        return "null" in _types(self.schema) or None in self.schema.get("enum", ())

    @property
    def shape(self) -> Shape:
        shape = shape_of(self.value)
        if shape in ("object", "array"):
            return shape
        if "enum" in self.schema:
            return "choice"
        shape = shape or _declared_shape(self.schema) or shape_of(self.like) or "string"
        return "pairs" if shape == "object" and not self.expected_keys() else shape

    def expected_keys(self) -> list[str]:
        """The keys that a reviewer may fill in here, whether or not they are present."""
        # A schema that refers to itself has no end, so only so many levels are offered.
        if self.value is MISSING and len(self.path) > 6:
            return []
        if "properties" in self.schema:
            return list(self.schema["properties"])
        return list(self.like) if self.is_blank and isinstance(self.like, dict) else []

    def child(self, key: str, like: Any = MISSING) -> "Node":
        value = paths.get(self.value, (key,))
        if self.shape == "array":
            schema = self.schema.get("items")
        else:
            schema = self.schema.get("properties", {}).get(key)
            like = paths.get(self.like, (key,))
        schema = simplified(schema, self.root_schema, value)
        name = f"{self.name}.{token(key)}"
        return Node((*self.path, key), name, value, schema, self.root_schema, like)

    def typical_row(self) -> Any:
        """The first row of a list, with its nulls filled in from the next few."""
        source = self.value if isinstance(self.value, list) and self.value else self.like
        rows = [row for row in source[:20] if row is not None] if isinstance(source, list) else []
        if not rows or not isinstance(rows[0], dict):
            return rows[0] if rows else MISSING
        records = [row for row in rows if isinstance(row, dict)]
        return {
            key: next((row[key] for row in records if row.get(key) is not None), None)
            for key in rows[0]
        }
