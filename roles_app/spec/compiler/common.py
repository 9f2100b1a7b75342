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

# An arrow is English. So is "in (brackets)", unless the whole text is a name and a list.
_FORMULA = re.compile(
    r"(?<![-=])>|[<≤≥≠]|=(?!>)|&&|\|\||\bin\s*[{\[]|^[\w.]+ (not )?(in ?\(|(gte?|lte?|eq|ne) )",
    re.IGNORECASE,
)


def looks_like_formula(text: str) -> bool:
    return bool(_FORMULA.search(squeeze(text)))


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
        if key == "trigger" and error.prose and not looks_like_formula(text):
            message = (
                f"The trigger '{squeeze(text)}' is read as prose: it is shown, and is not "
                "machine-checked. To have it enforced, write a condition such as amount > 100."
            )
            found.warning("prose-trigger", node.line(key), message)
        else:
            message = f"'{key}' is not a condition that can be evaluated. {error}"
            if error.prose:
                message += (
                    " Compare with ==, != or >, write a number with no unit or separator and a "
                    "set as {a, b}."
                )
                message += " In prose, use no such signs." * (key == "trigger")
            found.error("bad-condition", node.line(key), message)
        return conditions.prose(text)
