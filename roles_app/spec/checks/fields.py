"""Lists of fields: payloads, answers, briefs and deliverables."""

from collections.abc import Iterator
from typing import Any

from handoffs.domain import jsontext, paths, payloads
from handoffs.domain.kinds import Field
from roles_app.spec.checks.common import Checker
from roles_app.spec.compiler.json_schemas import NAMED_SCHEMAS, ONE_SCHEMA
from roles_app.spec.schema.base import Node

_KEYWORDS = sorted(
    {
        *ONE_SCHEMA,
        *NAMED_SCHEMAS,
        *("$anchor", "$comment", "$dynamicAnchor", "$dynamicRef", "$id", "$ref", "$schema"),
        *("const", "contentEncoding", "contentMediaType", "default", "dependencies"),
        *("dependentRequired", "deprecated", "description", "enum", "examples", "format"),
        *("exclusiveMaximum", "exclusiveMinimum", "maximum", "minimum", "multipleOf"),
        *("maxContains", "maxItems", "maxLength", "maxProperties", "pattern", "readOnly"),
        *("minContains", "minItems", "minLength", "minProperties", "required", "title", "type"),
        *("uniqueItems", "writeOnly"),
    }
)


def check_fields(checker: Checker, parent: Node, key: str, fields: tuple[Field, ...]) -> None:
    lines = [parent.line(key, row) for row in range(len(fields))]
    checker.distinct("field", zip((field.name for field in fields), lines, strict=True))
    for row, field in enumerate(fields):
        check_path(checker, field.name, lines[row])
        if "*" in (path := paths.split(field.name)):
            whole = paths.join(path[: path.index("*")]) or "a field by name"
            message = (
                f"'{field.name}' is not a field's name: '*' works only in a tool's 'editable'. "
                f"Declare {whole}, and describe its rows with a 'schema'."
            )
            checker.found.error("bad-field", lines[row], message)
        if field.schema is not None:
            _check_schema(checker, field, parent, (key, row, "schema"))


def check_path(checker: Checker, name: str, line: int) -> None:
    if "(" in name or ")" in name:
        fix = "A note's brackets are not closed. Inside [a, b], quote a note that has a comma."
    elif "," in name:
        fix = "Write several names as a list, as in [order_id, amount]."
    elif len(name) > 200 or not name.isprintable() or not all(paths.split(name)):
        fix = "Write a name or a dotted path, as in order.total, of up to 200 visible characters."
    else:
        return
    checker.found.error("bad-field", line, f"'{name}' is not a field's name. {fix}")


def _check_schema(checker: Checker, field: Field, parent: Node, at: tuple[str | int, ...]) -> None:
    try:
        if not isinstance(field.schema, dict | bool):
            raise ValueError("it must have keys and values")
        payloads.validator(jsontext.encode(field.schema))
    except ValueError as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        message = (
            f"The schema of '{field.name}' is not usable JSON Schema: {cause}. "
            "Write it as in {type: number, maximum: 5000}, with no '$ref' to another file."
        )
        checker.found.error("bad-schema", parent.line(*at), message)
    # JSON Schema ignores what it does not know, so a misspelt `maximum` would let anything by.
    for *place, word in _keywords(field.schema, at):
        if word not in _KEYWORDS and not word.startswith("x-"):
            hint = checker.found.hint(word, _KEYWORDS)
            fix = hint if "Did you" in hint else " Remove it, or start it with 'x-'."
            message = f"JSON Schema has no keyword '{word}', so it would check nothing.{fix}"
            checker.found.error("unknown-key", parent.line(*place, word), message)


def _keywords(schema: Any, place: tuple[Any, ...]) -> Iterator[tuple[Any, ...]]:
    if isinstance(schema, list):
        for row, item in enumerate(schema):
            yield from _keywords(item, (*place, row))
    elif isinstance(schema, dict):
        for word, value in schema.items():
            yield (*place, word)
            if word in ONE_SCHEMA:
                yield from _keywords(value, (*place, word))
            elif word in NAMED_SCHEMAS and isinstance(value, dict):
                for name, item in value.items():
                    yield from _keywords(item, (*place, word, name))
