"""The JSON Schema that an agent sends with a tool call, and the secrets that it has masked.

The schema is the agent's word, so it only ever refuses edits that the spec would allow. It is
stored in a reduced form, with no references and only keywords that are cheap to check.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import date, datetime, time
from itertools import islice
from typing import Any
from urllib.parse import unquote
from uuid import UUID

import jsonschema_rs
from msgspec.structs import replace

from handoffs.domain import jsontext, paths
from handoffs.domain.errors import MOST_ERRORS, FieldError, Invalid
from handoffs.domain.kinds import Field, humanize
from handoffs.domain.paths import MISSING
from handoffs.domain.schema_messages import explained

MOST_BYTES = 65_536  # as sent, and again with its references written out
MOST_DEPTH = 24
MOST_PATTERNS = 50
MOST_WORK = 500_000  # the values in the schema, times the values in the payload

_COPIED = (
    *("title", "description", "type", "enum", "const", "required", "multipleOf", "default"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
    *("minLength", "maxLength", "minItems", "maxItems", "uniqueItems", "readOnly"),
)
_LIMITS = {
    "minimum": "at least {}",
    "exclusiveMinimum": "more than {}",
    "maximum": "at most {}",
    "exclusiveMaximum": "less than {}",
    "multipleOf": "in steps of {}",
    "minLength": "at least {} characters",
    "maxLength": "at most {} characters",
    "minItems": "at least {} rows",
    "maxItems": "at most {} rows",
}


def _parses(parse: Callable[[str], object]) -> Callable[[str], bool]:
    def check(text: str) -> bool:
        try:
            parse(text)
        except ValueError:
            return False
        return True

    return check


# Tools take a time with no zone, which JSON Schema's own formats refuse.
_FORMATS = {
    "date": _parses(date.fromisoformat),
    "date-time": _parses(datetime.fromisoformat),
    "time": _parses(time.fromisoformat),
    "uuid": _parses(UUID),
}
_KEPT_FORMATS = (*_FORMATS, "email", "uri", "ipv4", "ipv6")


def _validator(schema: Any) -> jsonschema_rs.Validator:
    linear = jsonschema_rs.RegexOptions(size_limit=200_000, dfa_size_limit=200_000)
    return jsonschema_rs.Draft202012Validator(
        schema, formats=_FORMATS, validate_formats=True, pattern_options=linear, offline=True
    )


class _Reducer:
    """Whatever it leaves out makes the schema take more, so it refuses no honest edit."""

    def __init__(self, root: dict[str, Any]) -> None:
        self.root, self.bytes, self.patterns = root, 0, 0

    def reduce(self, schema: Any, depth: int = 0, within: tuple[str, ...] = ("#",)) -> Any:
        self._spend(4)
        if not isinstance(schema, dict) or depth > MOST_DEPTH:
            return False if schema is False else {}

        def inner(part: Any) -> Any:
            return self.reduce(part, depth + 1, within)

        kept = {word: schema[word] for word in _COPIED if word in schema}
        if schema.get("format") in _KEPT_FORMATS:
            kept["format"] = schema["format"]
        if "pattern" in schema and self._is_cheap(schema["pattern"]):
            kept["pattern"] = schema["pattern"]
        self._spend(len(jsontext.encode(kept)))
        if isinstance(properties := schema.get("properties"), dict):
            self._spend(sum(map(len, properties)))
            kept["properties"] = {name: inner(part) for name, part in properties.items()}
        if "additionalProperties" in schema and "patternProperties" not in schema:
            kept["additionalProperties"] = inner(schema["additionalProperties"])
        if isinstance(schema.get("items"), list):  # a tuple, as drafts before 2020-12 wrote one
            kept["prefixItems"] = list(map(inner, schema["items"]))
            kept["items"] = inner(schema.get("additionalItems"))
        elif "items" in schema:
            kept["items"] = inner(schema["items"])
        for word in ("prefixItems", "allOf", "oneOf", "anyOf"):
            if isinstance(schema.get(word), list):
                kept["anyOf" if word == "oneOf" else word] = list(map(inner, schema[word]))
        if "$ref" in schema and (ref := str(schema["$ref"])) not in within:
            target = self.reduce(self._find(ref), depth + 1, (*within, ref))
            if isinstance(target, dict) and kept.keys() <= {"title", "description"}:
                # A type's name and description are not those of the argument that has the type.
                return {k: v for k, v in target.items() if k not in ("title", "description")} | kept
            kept["allOf"] = [*kept.get("allOf", []), target]
        return kept

    def _find(self, ref: str) -> Any:
        keys = (key.replace("~1", "/").replace("~0", "~") for key in unquote(ref).split("/")[1:])
        if not ref.startswith("#/") or (found := paths.get(self.root, tuple(keys))) is MISSING:
            raise ValueError(f"A $ref must point inside the schema, and '{ref[:100]}' does not")
        return found

    def _is_cheap(self, pattern: Any) -> bool:
        self.patterns += 1
        compiles = _parses(lambda text: _validator({"pattern": text}))
        return self.patterns <= MOST_PATTERNS and compiles(pattern)

    def _spend(self, size: int) -> None:
        self.bytes += size
        if self.bytes > MOST_BYTES:
            raise ValueError(f"With its references written out, it is over {MOST_BYTES} bytes")


def to_store(
    schema: dict[str, Any] | None, masked: Sequence[str], payload: dict[str, Any]
) -> dict[str, Any]:
    """What a handoff keeps of them, among its evidence."""
    for row, name in enumerate(masked):
        if paths.get(payload, paths.split(name)) is MISSING:
            raise Invalid.one(f"masked.{row}", "No value that was sent has this path.")
    stored: dict[str, Any] = {"masked": list(masked)} if masked else {}
    if schema is None:
        return stored
    try:
        if len(jsontext.encode(schema)) > MOST_BYTES:
            raise ValueError(f"It is over {MOST_BYTES} bytes")
        reduced = _Reducer(schema).reduce(schema)
        _validator(reduced)
        if _is_costly(reduced, payload):
            raise ValueError("It is too large to check against so many values")
    except ValueError as error:
        reason = str(error).partition("\n")[0][:300]
        raise Invalid.one("input_schema", f"{reason}. Mend it, or leave it out.") from None
    return stored | {"input_schema": reduced}


def _is_costly(schema: Any, payload: Any) -> bool:
    return _size(schema) * _size(payload) > MOST_WORK


def _size(value: Any) -> int:
    if isinstance(value, str):
        return 1 + len(value) // 200
    return 1 + sum(_size(key) - 1 + _size(item) for key, item in paths.children(value))


def edit_errors(
    evidence: Mapping[str, Any], payload: dict[str, Any], edited: dict[str, Any]
) -> list[FieldError]:
    """Why the tool could not take `edited`. What was wrong as sent is not the reviewer's fault."""

    def changed(path: paths.Path) -> bool:
        return not jsontext.same(paths.get(payload, path), paths.get(edited, path))

    errors = [
        FieldError(f"edits.{name}", "This is a secret, so it cannot be changed, moved or removed.")
        for name in evidence.get("masked", ())
        if changed(paths.split(name))
    ]
    if errors or not (schema := evidence.get("input_schema")):
        return errors
    if _is_costly(schema, edited):
        return [FieldError("edits", "These changes are too long to check. Shorten them.")]
    found = (
        each
        for error in _validator(schema).iter_errors(edited)
        if changed(tuple(map(str, error.instance_path)))
        for each in explained(error)
    )
    return [
        FieldError(paths.join(("edits", *path)), f"The tool would refuse this. {message[-300:]}.")
        for path, message in islice(found, MOST_ERRORS)
    ]


def _main(schema: Any) -> dict[str, Any]:
    """An optional value's schema, without its choice of null."""
    if not isinstance(schema, dict):
        return {}
    options = [option for option in schema.get("anyOf", ()) if option != {"type": "null"}]
    return _main(options[0]) | schema if len(options) == 1 else schema


def _limits(schema: dict[str, Any]) -> str:
    words = ["a whole number"] if schema.get("type") == "integer" else []
    words += [text.format(schema[word]) for word, text in _LIMITS.items() if word in schema]
    return ", ".join(words).capitalize() + "." * bool(words)


def described_fields(
    declared: Sequence[Field], evidence: Mapping[str, Any], payload: dict[str, Any]
) -> tuple[Field, ...]:
    """The spec's fields, then the other arguments as the agent describes them. For display only."""
    properties = evidence.get("input_schema", {}).get("properties", {})
    masked = set(map(paths.split, evidence.get("masked", ())))
    if not properties and not masked:
        return tuple(declared)
    taken = {paths.split(field.name)[0] for field in declared}

    def others() -> Iterator[Field]:
        for key in payload:
            if key not in taken and (key in properties or (key,) in masked):
                field = _field(key, properties.get(key))
                secret = "A secret. The tool gets it as the agent has it."
                yield replace(field, help=secret) if (key,) in masked else field

    return (*declared, *others())


def _field(key: str, whole: Any) -> Field:
    schema = _main(whole)
    label = " ".join(schema.get("title", "").split())[:80]
    if label.casefold() == humanize(key).casefold():
        label = ""
    notes = [" ".join(schema.get("description", "").split())[:300], _limits(schema)]
    return Field(
        name=paths.join([key]),
        # The argument's own name stays in sight, so a title cannot pass one value off as another.
        label=label and f"{label} ({key[:80]})",
        help=" ".join(filter(None, notes)),
        schema=whole or None,
    )
