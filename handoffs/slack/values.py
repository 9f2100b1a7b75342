"""A request's values as labelled lines, and those of them that a dialog can change."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import Any

from handoffs.domain import jsontext, paths
from handoffs.domain.kinds import Field
from handoffs.domain.labels import LABEL_LENGTH
from handoffs.domain.paths import MISSING, Path
from handoffs.pages.text import UNSEEN
from handoffs.pages.values import typed
from handoffs.pages.values.form import ValueForm
from handoffs.pages.values.nodes import CONTAINERS, Node, path_label
from handoffs.slack import blocks

DEEPEST = 5  # `path_label` leaves out the middle of a longer path
MOST_VALUES = 150
# Text that reads like a value of another type, like no value, or like such text in quotes.
_MISTAKABLE = re.compile(
    r"[+-]?[.,]?\d[\d.,]*(e[+-]?\d+)?|yes|no|true|false|null|none|left out|not sent"
    r"|empty( text| list)?|[\[{“].*",
    re.IGNORECASE,
)


class DoesNotFit(Exception):
    pass


def leaves(value: Any) -> dict[Path, Any]:
    """Every single value by its path. Raises DoesNotFit."""
    found: dict[Path, Any] = {}

    def walk(item: Any, path: Path) -> None:
        if len(found) >= MOST_VALUES or len(path) > DEEPEST:
            raise DoesNotFit
        if not (isinstance(item, dict | list) and item):
            found[path] = item
            return
        for key, child in paths.children(item):
            if len(key) > LABEL_LENGTH:
                raise DoesNotFit
            walk(child, (*path, key))

    if value != {}:
        walk(value, ())
    return found


def words(value: Any) -> str:
    if isinstance(value, bool):
        return "Yes" if value else "No"
    if value is MISSING:
        return "Left out"
    if value is None:
        return "None"
    if value in ("", [], {}):
        return "Empty text" if value == "" else "Empty list" if value == [] else "Empty"
    if not isinstance(value, str):
        return jsontext.shown(value)
    is_padded = value != value.strip() and len(value.splitlines()) == 1
    return f"“{value}”" if is_padded or _MISTAKABLE.fullmatch(value) else value


def write(
    text: blocks.Text,
    value: Any,
    fields: Iterable[Field] = (),
    *,
    before: Any = MISSING,
    only_changes: bool = False,
) -> None:
    """With `before`, each value that differs says what it was."""
    fields, now = list(fields), leaves(value)
    was = now if before is MISSING else leaves(before)
    helps = {paths.split(field.name): field.help for field in fields}
    for path in now | was:
        new, old = now.get(path, MISSING), was.get(path, MISSING)
        is_same = new is old or (MISSING not in (new, old) and jsontext.same(new, old))
        change = "" if is_same else "added" if old is MISSING else f"was {words(old)}"
        if change or not only_changes:
            note = "; ".join(filter(None, [change, helps.get(path)]))
            label = path_label(path, fields, before if new is MISSING else value)
            text.value(label or "Value", words(new), note)


def editable_nodes(form: ValueForm) -> Iterator[Node]:
    """The editable single values that are there, and the declared ones that may be added."""
    for path in dict.fromkeys([*leaves(form.root.value), *form.fields]):
        node = form.root
        for key in path:
            node = form.child(node, key)
        is_secret = any(path[:end] in form.masked for end in range(len(path) + 1))
        if node.editable and not is_secret and not (node.shape in CONTAINERS and node.value):
            yield node


def is_simple(node: Node) -> bool:
    """Whether one of Slack's inputs can hold it, and gives it back as it was."""
    if len(f"as:{node.name}") > blocks.ID_LENGTH:
        return False
    if node.shape in ("boolean", "choice"):
        labels = [words(option) for option in typed.choices(node).values()]
        is_short = all(blocks.label(each)["text"] == each for each in labels)
        return is_short and 0 < len(labels) <= blocks.MOST_OPTIONS
    if node.shape not in ("string", "number"):
        return False
    # Slack may trim text, escape it, or rewrite an emoji as its name. That would be an edit.
    text = typed.text_of(node)
    is_risky = any(each in "&<>" or unicodedata.category(each) == "So" for each in text)
    is_plain = text == text.strip() and not is_risky and not UNSEEN.search(text)
    return is_plain and blocks.width(text) <= blocks.TEXT_LENGTH
