"""Makes the arguments that the gate sees the ones that an upstream's tool will get."""

import json
import re
from copy import deepcopy
from datetime import datetime
from typing import Any

from jsonschema import FormatChecker

from handrail import schemas, values
from handrail.errors import BadArguments
from handrail.wire import Json

_KEY = re.compile(r"(?:\\.|[^.])+|(?<![^.])(?![^.])", re.DOTALL)
_FORMATS = FormatChecker(["date", "uuid", "ipv4", "ipv6"])


@_FORMATS.checks("date-time", raises=ValueError)
def _is_moment(value: object) -> bool:
    return not isinstance(value, str) or bool(datetime.fromisoformat(value.upper()))


class _Schema(schemas.Schema):
    """It checks formats too, since nothing of the tool's own runs before a person is asked."""

    def __init__(self, root: Json) -> None:
        super().__init__(root)
        self._validator = self._validator.evolve(format_checker=_FORMATS)


def for_gate(schema: Json, arguments: Json) -> Json:
    """With defaults filled in and secrets wrapped. Raises BadArguments."""
    reader = _Schema(schema)
    root = reader.merged(schema, arguments)
    known = root.get("properties") or {}
    is_open = root.get("additionalProperties") not in (None, False) or "patternProperties" in root
    if arguments and root.get("properties") == {} and not is_open:
        raise BadArguments("It takes none.")
    filled: Json = reader.filled(schema, arguments)
    reader.check(arguments)
    for name, value in arguments.items():
        # Python's MCP servers parse such text, so a rule would judge text and a list would run.
        if (parsed := _structure_in(value)) is not value and name in known:
            try:
                reader.check(arguments | {name: parsed})
            except BadArguments:
                continue
            if parsed is not None or not _is_text(reader, known[name]):
                raise BadArguments(f"{name} is JSON inside text. Send the value itself.")
    return filled


def for_tool(approved: Json, shown: Json, sent: Json) -> Json:
    """With secrets unwrapped, and as the SDK can send them."""
    return dict(values.natural(_without_filled_nulls(schemas.for_tool(approved), shown, sent)))


def edited(arguments: Json, edits: Json) -> Json:
    """With a reviewer's edits, which are values by dotted path."""
    result: Json = deepcopy(schemas.for_tool(arguments))
    for path, value in edits.items():
        *parents, last = (re.sub(r"(?s)\\(.)", r"\1", key) for key in _KEY.findall(path))
        place: Any = result
        for key in parents:
            place = place[int(key)] if isinstance(place, list) else place.setdefault(key, {})
        place[int(last) if isinstance(place, list) else last] = value
    return result


def _structure_in(value: Any) -> Any:
    """The list, object or null that text spells. Any other value comes back as it is."""
    if not isinstance(value, str):
        return value
    try:
        parsed = json.loads(value)
    except (ValueError, RecursionError):
        return value
    return parsed if parsed is None or isinstance(parsed, list | dict) else value


def _is_text(reader: schemas.Schema, schema: Any) -> bool:
    kind = reader.merged(schema, "null").get("type", ())
    return "string" in kind


def _without_filled_nulls(approved: Any, shown: Any, sent: Any) -> Any:
    """To a tool that updates a record, an explicit null may mean "clear it"."""
    versions = (approved, shown, sent)
    if all(isinstance(version, dict) for version in versions):
        filled = {name for name in shown.keys() - sent.keys() if shown[name] is None}
        return {
            name: _without_filled_nulls(value, shown.get(name), sent.get(name))
            for name, value in approved.items()
            if value is not None or name not in filled
        }
    if all(isinstance(version, list) for version in versions) and len(approved) == len(sent):
        return list(map(_without_filled_nulls, *versions))
    return approved
