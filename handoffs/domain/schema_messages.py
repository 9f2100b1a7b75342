"""The validator's errors, with plain words for a value that fits no branch of a union."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import jsonschema_rs

from handoffs.domain import jsontext
from handoffs.domain.paths import Path

_TYPE_WORDS = {
    "string": "text",
    "integer": "a whole number",
    "boolean": "true or false",
    "array": "a list",
    "object": "an object",
    "null": "null",
}


def explained(error: jsonschema_rs.ValidationError) -> Iterator[tuple[Path, str]]:
    """Where the value is wrong, and why. In a union, by the branch that it comes nearest to."""
    path = tuple(map(str, error.instance_path))
    if error.kind.name not in ("anyOf", "oneOf"):
        yield path, error.message
        return
    branches = getattr(error.kind, "context", [])
    if not branches or not all(branches):
        yield path, "This fits more than one of the forms that are allowed, and must fit only one"
        return

    def distance(branch: list[jsonschema_rs.ValidationError]) -> tuple[bool, bool, int]:
        wrong = {len(e.instance_path) for e in branch if e.kind.name in ("type", "const", "enum")}
        is_other_tag = any(e.kind.name == "const" for e in branch)
        return len(path) in wrong, is_other_tag, len(branch)

    nearest = min(branches, key=distance)
    if distance(nearest)[0]:
        allowed = dict.fromkeys(word for b in branches for e in b for word in _expected(e))
        yield path, f"This must be {' or '.join(islice(allowed, 10))}"
    else:
        for each in nearest:
            yield from explained(each)


def _expected(error: jsonschema_rs.ValidationError) -> list[str]:
    said: Any = error.kind.as_dict()
    if error.kind.name == "type":
        return [_TYPE_WORDS.get(type, f"a {type}") for type in said["types"]]
    choices = said.get("options") or [said[word] for word in said if word == "expected_value"]
    return [jsontext.dumps(choice)[:60] for choice in choices]
