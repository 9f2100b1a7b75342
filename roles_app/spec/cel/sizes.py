"""`size()` takes a list, an object or a text, so a value in the wrong type still has a size.

A long text inside a list has the size 1. So unless a condition shows that it means a list, a
comparison of a size has an answer only if that is the same for the text within the value.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Literal

from roles_app.spec.cel.tree import MACROS, Node
from roles_app.spec.cel.values import NUMBERS, Budget

# What a value may wrap: only a list, any one text in it too, or text in any number of pieces.
# With "items" only its name says that it is a list, so a text may stand for several items.
Doubt = Literal["list", "items", "longest text", "text"]

WRAPPED = (
    "is wrapped in a list, an object or quotes, which changes its size. Send a list as a list, and "
    "text as text. If it is one already, the condition must test its type()"
)
# Beside a lower limit, a plural with one text is a list of one, such as one recipient.
LEAST_TEXT_LIMIT = 100
LEAST_PROSE_LIMIT = 20  # for the plurals that usually hold one text
_PROSE = re.compile(r"(?i)(note|comment|remark|detail|content|instruction|reason)s$")
_PLURAL = re.compile(r"(?i)([^sui]s|list|(^|_)(to|cc|bcc))$")


def measured(node: Node) -> Node | None:
    """For `size(x)` or `x.size()`: that value, if it is one that the agent sent."""
    if node.op in ("call", "method") and node.value == "size":
        value = node.args[0]
        if value.op in ("name", "select") or (value.op, value.value) == ("call", "_[_]"):
            return value
    return None


def doubt(value: Node, comparison: Node, condition: Node) -> Doubt:
    if any(_shows_type(node, value) for node in condition.walk()):
        return "list"
    name = str(value.args[1].value if value.op == "call" else value.value)
    if not _PLURAL.search(name):
        return "text"
    numbers = (n.value for n in comparison.walk() if n.op == "literal" and type(n.value) in NUMBERS)
    least = LEAST_PROSE_LIMIT if _PROSE.search(name) else LEAST_TEXT_LIMIT
    return "longest text" if max(numbers, default=0) >= least else "items"


def _shows_type(node: Node, value: Node) -> bool:
    """Whether this tests the value's type, or goes through it as a list."""
    if node.op in MACROS:
        return node.args[0] == value
    return node.op == "call" and node.value in ("type", "@in") and node.args[-1] == value


def unwrapped(value: Any, budget: Budget, doubt: Doubt) -> Any:
    """The list or the text that the value wraps. Otherwise the value itself."""
    if type(value) is str and value.lstrip().startswith("["):
        budget.spend(len(value) >> 6)
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    if type(value) is str and doubt == "items":
        budget.spend(len(value) >> 6)
        return [item for item in re.split(r"[,;\n]", value) if item.strip()]
    of_list = doubt in ("list", "items")
    while type(value) in (list, dict) and len(value) == 1:
        budget.spend(1)
        [inner] = value.values() if type(value) is dict else value
        if not (type(inner) is list or (not of_list and type(inner) is str)):
            break
        value = inner
    if of_list or type(value) not in (list, dict):
        return value
    texts = list(_texts(value, budget))
    return max([value, *(["".join(texts)] if doubt == "text" else texts)], key=len)


def _texts(value: Any, budget: Budget) -> Iterator[str]:
    waiting = [value]
    while waiting:
        item = waiting.pop()
        if type(item) is str:
            budget.spend(len(item) >> 8)
            yield item
        elif type(item) in (list, dict):
            budget.spend(len(item))
            waiting += item.values() if type(item) is dict else item
