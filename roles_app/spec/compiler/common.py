"""What several parts of the compiler need."""

import re
from collections.abc import Collection
from typing import Any

from handoffs.domain.kinds import humanize
from roles_app.spec import conditions
from roles_app.spec.conditions import BadCondition, Condition
from roles_app.spec.findings import Findings
from roles_app.spec.notation import squeeze
from roles_app.spec.schema.base import Node


def named(id: str, node: Node) -> dict[str, Any]:
    return {"id": id, "name": squeeze(node.name) or humanize(id), "description": node.description}


def unique(names: Collection[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(names))


def condition(node: Node, key: str, found: Findings) -> Condition | None:
    """A faulty one compiles to a condition that cannot be evaluated, so it never allows."""
    if not (text := getattr(node, key)):
        return None
    try:
        return conditions.parse(text)
    except BadCondition as error:
        if key == "trigger" and error.prose:
            message = (
                f"The trigger '{squeeze(text)}' is read as prose: it is shown, and is not "
                "machine-checked. To have it enforced, write a condition such as amount > 100."
            )
            if re.search("[<>=≤≥]", text):
                message += (
                    " Compare with ==, != or >, and write a number with no unit or separator."
                )
            found.warning("prose-trigger", node.line(key), message)
        else:
            message = f"'{key}' is not a condition that can be evaluated. {error}"
            found.error("bad-condition", node.line(key), message)
        return conditions.prose(text)
