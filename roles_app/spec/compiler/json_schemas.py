"""A field's schema as standard JSON Schema, from what pydantic, zod and OpenAPI tools emit."""

from collections.abc import Callable
from typing import Any

ONE_SCHEMA = {
    *("additionalItems", "additionalProperties", "contains", "contentSchema", "else", "if"),
    *("items", "not", "propertyNames", "then", "unevaluatedItems", "unevaluatedProperties"),
    *("allOf", "anyOf", "oneOf", "prefixItems"),
}
NAMED_SCHEMAS = {"$defs", "definitions", "dependentSchemas", "patternProperties", "properties"}
# They say nothing of what is valid. A `discriminator` repeats what its `oneOf` says.
_NOTES = ("discriminator", "errorMessage", "example", "externalDocs", "markdownDescription", "xml")
_BOUNDS = {"exclusiveMinimum": "minimum", "exclusiveMaximum": "maximum"}

Change = Callable[[dict[str, Any]], dict[str, Any]]


def transform(schema: Any, change: Change) -> Any:
    """Applies `change` to a copy of the schema, and of each schema inside it."""
    if isinstance(schema, list):
        return [transform(item, change) for item in schema]
    if not isinstance(schema, dict):
        return schema
    copy = dict(schema)
    for word, value in schema.items():
        if word in ONE_SCHEMA:
            copy[word] = transform(value, change)
        elif word in NAMED_SCHEMAS and isinstance(value, dict):
            copy[word] = {name: transform(item, change) for name, item in value.items()}
    return change(copy)


def standard(schema: Any) -> Any:
    draft = str(schema.get("$schema", "")) if isinstance(schema, dict) else ""
    return transform(schema, lambda part: _standard(part, draft))


def _standard(schema: dict[str, Any], draft: str) -> dict[str, Any]:
    schema = {word: value for word, value in schema.items() if word not in _NOTES}
    for exclusive, bound in () if "draft-04" in draft else _BOUNDS.items():
        if schema.get(exclusive) is False:
            del schema[exclusive]
        elif schema.get(exclusive) is True and bound in schema:
            schema[exclusive] = schema.pop(bound)
    if not draft and isinstance(schema.get("items"), list) and "prefixItems" not in schema:
        schema["prefixItems"] = schema.pop("items")
        if "additionalItems" in schema:
            schema["items"] = schema.pop("additionalItems")
    if not isinstance(schema.get("nullable"), bool) or not schema.pop("nullable"):
        return schema
    if not schema.keys().isdisjoint(("$ref", "allOf", "anyOf", "oneOf", "not", "const", "enum")):
        outer = ("$defs", "definitions", "$schema", "title", "description", "default")
        kept = {word: schema.pop(word) for word in list(schema) if word in outer}
        return kept | {"anyOf": [schema, {"type": "null"}]}
    if isinstance(schema.get("type"), str) and schema["type"] != "null":
        schema["type"] = [schema["type"], "null"]
    return schema
