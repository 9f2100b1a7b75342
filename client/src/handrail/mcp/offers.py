"""The tools of a role's MCP server, as they are described to a model."""

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from handrail.wire import Json

TEXT = {"type": "string"}
THEN_WAIT = "It returns a handle at once. Call `wait` with it for the answer."
PENDING = "There is no answer yet, so do not go ahead. Call `wait` with this handle."


class Offer(NamedTuple):
    name: str
    description: str
    schema: Json
    call: Callable[[Json], Awaitable[Json]]


def sentences(*parts: str) -> str:
    return " ".join(filter(None, parts))


def object_of(required: list[str], **properties: Any) -> Json:
    schema = {"type": "object", "required": required, "additionalProperties": False}
    # Frameworks look for definitions only at the root.
    definitions = {
        name: definition
        for part in properties.values()
        for name, definition in part.get("$defs", {}).items()
    }
    bare = {n: {k: v for k, v in part.items() if k != "$defs"} for n, part in properties.items()}
    return schema | {"properties": bare} | ({"$defs": definitions} if definitions else {})
