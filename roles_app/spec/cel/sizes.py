"""`size()` takes a list, an object or a text, so a value in the wrong type still has a size.

A long text inside a list has the size 1. Where a value may be such a wrapping of what was meant,
a comparison of its size has an answer only if that is the same for both.
"""

import json
import re
from contextlib import suppress
from typing import Any

from roles_app.spec.cel.tree import Node
from roles_app.spec.cel.values import NUMBERS, Budget

# Beside a lower limit, a list of one text is most likely an honest list, such as one recipient.
LEAST_TEXT_LIMIT = 100
_TEXT_NAMES = re.compile(
    r"(?i)(text|body|content|message|subject|title|note|comment|description|summary|reason"
    r"|query|command|prompt|sql|name)$"
)


def measured(node: Node) -> Node | None:
    """For `size(x)` or `x.size()`: that value, if it is one that the agent sent."""
    if node.op in ("call", "method") and node.value == "size":
        value = node.args[0]
        if value.op in ("name", "select") or (value.op, value.value) == ("call", "_[_]"):
            return value
    return None


def may_be_text(value: Node, comparison: Node, condition: Node) -> bool:
    """Whether the author may have meant the length of a text."""
    if Node("call", "type", (value,)) in condition.walk():
        return False
    numbers = (n.value for n in comparison.walk() if n.op == "literal" and type(n.value) in NUMBERS)
    name = value.args[1].value if value.op == "call" else value.value
    return max(numbers, default=0) >= LEAST_TEXT_LIMIT or bool(_TEXT_NAMES.search(str(name)))


def unwrapped(value: Any, budget: Budget, *, text: bool) -> Any:
    """The list, or with `text` the text, that the value wraps. Otherwise the value itself."""
    if type(value) is str and value.lstrip().startswith("["):
        budget.spend(len(value) >> 6)
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    while type(value) in (list, dict) and len(value) == 1:
        budget.spend(1)
        [inner] = value.values() if type(value) is dict else value
        if not (type(inner) is list or (text and type(inner) is str)):
            break
        value = inner
    return value
