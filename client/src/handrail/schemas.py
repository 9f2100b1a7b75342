"""Arguments for a tool that is known only by its JSON Schema, such as an MCP server's."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from typing import Any

from jsonschema import Draft202012Validator, validators
from jsonschema.exceptions import best_match
from referencing import Registry
from referencing.exceptions import Unresolvable

from handrail import values
from handrail.errors import BadArguments
from handrail.wire import Json

_MOST_REFERENCES = 8


@cache
def _tolerant(dialect: Any) -> Any:
    """The dialect, in which a reference that leads nowhere allows any value."""

    def reference(*given: Any) -> Iterator[Any]:
        with suppress(Unresolvable):
            yield from dialect.VALIDATORS["$ref"](*given)

    return validators.extend(dialect, {"$ref": reference})


def _readable(dialect: Any, schema: Json) -> Json:
    """Takes out each keyword that cannot be read, such as a pattern that only JavaScript knows."""
    meta = dialect(dialect.META_SCHEMA, format_checker=dialect.FORMAT_CHECKER)
    while errors := list(meta.iter_errors(schema)):
        for error in errors:
            while error.context:  # of a keyword's several forms, the one that it nearly has
                error = max(error.context, key=lambda inner: len(inner.absolute_path))
            holder, keyword, place = schema, None, schema
            with suppress(LookupError):  # it went with an earlier one
                for key in error.absolute_path:
                    holder, keyword = (place, key) if isinstance(place, dict) else (holder, keyword)
                    place = place[key]
                if keyword is None:
                    return {}
                del holder[keyword]
                if keyword == "patternProperties":  # what it named would now count as additional
                    del holder["additionalProperties"]
    schema.pop("$schema", None)  # or a reference to the root would leave the tolerant dialect
    return schema


class Schema:
    def __init__(self, root: Json) -> None:
        self.root = root

    @cached_property
    def _validator(self) -> Any:
        dialect = _tolerant(validators.validator_for(self.root, default=Draft202012Validator))
        readable = _readable(dialect, values.natural(self.root))
        return dialect(readable, registry=Registry())  # it fetches nothing

    def check(self, arguments: Json) -> None:
        try:
            error = best_match(self._validator.iter_errors(values.natural(arguments)))
        except RecursionError:
            return  # a schema that is only a reference to itself says nothing
        if error is not None:
            place = ".".join(map(str, error.absolute_path))
            raise BadArguments(f"{place}: {error.message[-300:]}".removeprefix(": "))

    def merged(self, schema: Any, value: Any) -> Json:
        """One schema in place of its references and branches, for those that apply to `value`."""
        merged: Json = {}
        for part in self._parts(schema, value, _MOST_REFERENCES):
            if isinstance(part.get("properties"), dict):
                merged["properties"] = part["properties"] | merged.get("properties", {})
            merged = part | merged
        return {k: v for k, v in merged.items() if k not in ("$ref", "allOf", "anyOf", "oneOf")}

    def _parts(self, schema: Any, value: Any, hops: int) -> Iterator[Json]:
        if not isinstance(schema, dict) or not hops:
            return
        yield schema
        branches = [*schema.get("anyOf", ()), *schema.get("oneOf", ())]
        fitting = next((branch for branch in branches if self._fits(branch, value)), None)
        for part in (self._target(schema.get("$ref")), *schema.get("allOf", ()), fitting):
            yield from self._parts(part, value, hops - 1)

    def _target(self, ref: Any) -> Any:
        if not str(ref).startswith("#"):
            return None
        found: Any = self.root
        for key in ref.split("/")[1:]:
            name = key.replace("~1", "/").replace("~0", "~")
            if isinstance(found, list):
                found = {str(row): item for row, item in enumerate(found)}
            found = found.get(name) if isinstance(found, dict) else None
        return found

    def _fits(self, schema: Any, value: Any) -> bool:
        try:
            return bool(self._validator.evolve(schema=schema).is_valid(values.natural(value)))
        except Exception:  # a broken part of the schema
            return False

    def filled(self, schema: Any, value: Any, place: str = "", depth: int = 0) -> Any:
        """`value` with its defaults, and its secrets wrapped."""
        schema = self.merged(schema, value)
        if schema.get("writeOnly") is True or schema.get("format") == "password":
            return value if value is None else values.Secret(value)
        if isinstance(value, list):
            rows = enumerate(value)
            return [self.filled(_of_row(schema, n), v, f"{place}{n}.", depth) for n, v in rows]
        if not isinstance(value, dict):
            return value
        known, others = schema.get("properties") or {}, schema.get("additionalProperties")
        is_open = others not in (None, False) or "patternProperties" in schema
        # The tool would most likely ignore it, and the reviewer would take it for an argument.
        if known and not is_open and (unknown := value.keys() - known.keys()):
            raise BadArguments(f"There is no '{place}{min(unknown)}'. Use: {', '.join(known)}.")
        filled = {
            name: self.filled(_of_field(schema, name), item, f"{place}{name}.", depth)
            for name, item in value.items()
        }
        for name, part in known.items() if depth < _MOST_REFERENCES else ():
            default = self.merged(part, None).get("default", ...)
            # Many schemas give null as the default of a value that may not be null.
            if name not in value and default is not ... and (default or self._fits(part, default)):
                filled[name] = self.filled(part, default, f"{place}{name}.", depth + 1)
        return filled


def _of_row(schema: Json, row: int) -> Any:
    first, rest = schema.get("prefixItems"), schema.get("items")
    if isinstance(rest, list):  # a tuple, as the older dialects write it
        first, rest = rest, schema.get("additionalItems")
    return first[row] if isinstance(first, list) and row < len(first) else rest


def _of_field(schema: Json, name: str) -> Any:
    if name in (known := schema.get("properties") or {}):
        return known[name]
    patterns = schema.get("patternProperties")
    for pattern, part in patterns.items() if isinstance(patterns, dict) else ():
        with suppress(re.error):
            if re.search(pattern, name):
                return part
    return schema.get("additionalProperties")


def for_gate(schema: Json, arguments: Json) -> Json:
    """What the tool will get, with defaults filled in and secrets wrapped. Raises BadArguments."""
    reader = Schema(schema)
    filled: Json = reader.filled(schema, arguments)
    reader.check(arguments)
    return filled


def for_tool(approved: Any) -> Any:
    """Approved arguments with their secrets unwrapped."""
    if isinstance(approved, dict):
        return {name: for_tool(item) for name, item in approved.items()}
    if isinstance(approved, list):
        return list(map(for_tool, approved))
    return approved.get_secret_value() if isinstance(approved, values.Secret) else approved


def complete(schema: Json, arguments: Json) -> Json:
    """`for_gate`, with the secrets in the clear."""
    completed: Json = for_tool(for_gate(schema, arguments))
    return completed
