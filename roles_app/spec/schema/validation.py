"""Turns what the reader gave into a `Workflow`, or says in plain words why it is not one."""

from collections.abc import Sequence
from typing import Any, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from handoffs.domain import jsontext
from roles_app.spec.findings import MOST_FINDINGS, Findings
from roles_app.spec.reader import line_of
from roles_app.spec.schema.base import Node
from roles_app.spec.schema.workflow import Workflow

Place = Sequence[str | int]

_WANTED = {
    "string": "text",
    "bool": "true or false",
    "int": "a whole number",
    "float": "a number",
    "decimal": "a number",
    "finite": "a number",
    "tuple": "a list",
    "dict": "a set of keys and values",
    "model": "a set of keys and values",
}
_FIXES = {
    "text": "Put it in quotes if it holds ': ' or starts with a bracket.",
    "true or false": "YAML 1.2 has no other words for them.",
    "a list": "Start each item with '- ', or write [a, b].",
    "a set of keys and values": "Write key: value pairs, indented under it.",
}


def validate(data: Any, found: Findings) -> Workflow | None:
    if not isinstance(data, dict):
        cause = "The file is empty" if data is None else f"The file is {jsontext.type_name(data)}"
        found.error("not-a-spec", line_of(data), f"{cause}. A spec starts with 'agent_roles:'.")
        return None
    try:
        return Workflow.model_validate(data)
    except ValidationError as failure:
        errors = failure.errors(include_url=False)[: 2 * MOST_FINDINGS]
    # A misspelt key is one mistake, though it also leaves the right key missing.
    meant = set()
    for error in errors:
        if error["type"] == "extra_forbidden":
            meant.add((error["loc"][:-1], _unknown_key(data, error["loc"], found)))
    for error in errors:
        place = error["loc"]
        if error["type"] == "missing":
            if (place[:-1], f" Did you mean '{place[-1]}'?") not in meant:
                message = f"{_title(place[:-1])} has no '{place[-1]}'. Add it, with a value."
                found.error("missing-key", line_of(data, place), message)
        elif error["type"] != "extra_forbidden":
            found.error("bad-value", line_of(data, place), _bad_value(error))
    return None


def _unknown_key(data: Any, place: Place, found: Findings) -> str:
    key, known = str(place[-1]), _node_at(place[:-1]).keys()
    hint = found.hint(key, known)
    homes = [node.__name__ for node in _NODES if key in node.keys()]  # noqa: SIM118
    indent = " It belongs to another object, so check its indentation." if homes else ""
    message = f"{_title(place[:-1])} has no key called '{key}'.{indent}{hint or ' Remove it.'}"
    found.error("unknown-key", line_of(data, place), message)
    return hint


def _bad_value(error: ErrorDetails) -> str:
    title, limits = _title(error["loc"]), error.get("ctx", {})
    if error["type"] == "value_error":
        return f"{title}: {limits['error']}"
    if "ge" in limits or "le" in limits:
        bound = f"at least {limits['ge']}" if "ge" in limits else f"at most {limits['le']}"
        return f"{title} is {error['input']}. Make it {bound}."
    value, wanted = error["input"], _WANTED.get(error["type"].partition("_")[0])
    if wanted is None:
        return f"{title}: {error['msg']}."
    given = f"'{value}'" if isinstance(value, str) else jsontext.type_name(value)
    fix = "Fill it in or remove it." if value is None else _FIXES.get(wanted, "")
    return f"{title} must be {wanted}, and is {'empty' if value is None else given}. {fix}".strip()


def _title(place: Place) -> str:
    keys = [key for key in place if key != "[key]"]
    if not keys:
        return "The spec"
    return f"'{keys[-1]}'" if isinstance(keys[-1], str) else f"This item of {_title(keys[:-1])}"


def _nodes_in(annotation: Any) -> list[type[Node]]:
    if isinstance(annotation, type) and issubclass(annotation, Node):
        return [annotation]
    return [node for argument in get_args(annotation) for node in _nodes_in(argument)]


def _node_at(place: Place) -> type[Node]:
    node: type[Node] = Workflow
    keys = iter(place)
    for key in keys:
        if isinstance(key, str):
            if node is Workflow and key in ("calendars", "slas"):
                next(keys)  # the author's own name for it
            node = _nodes_in(node.keys()[key])[0]
    return node


_NODES = Node.__subclasses__()
