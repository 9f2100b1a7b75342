"""A value, with what a reviewer has typed over it.

A control that is absent from the form, or holds the text that it was given, leaves its value
alone: the original object comes back, never one rebuilt from text. Besides the controls, a form
holds `rows:NAME` (how many rows were added), `drop:NAME` (a row to remove) and `show:NAME` (how
much of a long value was asked for).
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

from django.conf import settings

from handoffs.domain import paths
from handoffs.domain.errors import Invalid
from handoffs.domain.kinds import Field
from handoffs.domain.paths import MISSING, Path
from handoffs.pages.values import typed
from handoffs.pages.values.nodes import Node, path_label, shape_of, simplified, token

MOST_NEW_ROWS = 500


class Problem(NamedTuple):
    """A line of the error summary."""

    field: str
    message: str
    anchor: str = ""


def node_name(posted_name: str) -> str:
    """`drop:edits.items.0` is about `edits.items.0`."""
    return posted_name.rpartition(":")[2]


class ValueForm:
    def __init__(
        self,
        prefix: str,
        value: Any,
        *,
        fields: Sequence[Field] = (),
        editable: Sequence[Path] = (),
        posted: Mapping[str, str] | None = None,
    ) -> None:
        self.root = Node((), prefix, value, {}, None)
        self.fields = {paths.split(field.name): field for field in fields}
        self.editable = editable
        self.masked: set[Path] = set()  # secrets, which get no control
        self.posted = posted or {}
        self.problems: dict[str, Problem] = {}
        # The tokens under each name that the form mentions. These are always read and shown.
        self.touched: defaultdict[str, set[str]] = defaultdict(set)
        self._kept: dict[str, list[int]] = {}  # for a list that lost or gained rows, their origins
        self._above = {path[:end] for path in self.fields for end in range(len(path))}
        for name in self.posted:
            if (name := node_name(name)).startswith(prefix + "."):
                self._touch(name)
        if sum(self.count(k) for k in self.posted if k.startswith("rows:")) > MOST_NEW_ROWS:
            raise Invalid.one("Rows", f"Add at most {MOST_NEW_ROWS} rows in one decision.")

    def _touch(self, name: str) -> None:
        parent, *keys = name.split(".", settings.MAX_JSON_DEPTH + 1)
        for key in keys:
            self.touched[parent].add(key)
            parent = f"{parent}.{key}"

    def count(self, name: str, default: int = 0) -> int:
        text = self.posted.get(name, "")
        return int(text) if text.isdecimal() and len(text) < 9 else default

    def may_edit(self, node: Node) -> bool:
        if node.path in self.masked:
            return False
        return any(paths.covers(pattern, node.path) for pattern in self.editable)

    def is_dropped(self, node: Node) -> bool:
        return f"drop:{node.name}" in self.posted

    def label(self, path: Path) -> str:
        return path_label(path, self.fields.values())

    def declared(self) -> list[Node]:
        """The declared fields that have or may be given a value, apart from those inside others."""
        nodes = []
        for path in self.fields:
            if not any(path[:end] in self.fields for end in range(1, len(path))):
                node = self.root
                for key in path:
                    node = self.child(node, key)
                if node.value is not MISSING or self.may_edit(node):
                    nodes.append(node)
        return nodes

    def beside_declared(self, node: Node) -> Iterator[Node]:
        """What lies beside a dotted field, in the objects that hold it."""
        for key, _ in paths.children(node.value):
            child = self.child(node, key)
            if child.field is None and child.path in self._above and child.value:
                yield from self.beside_declared(child)
            elif child.field is None and node.path:
                yield child

    def keys(self, node: Node) -> list[str]:
        """An object's keys. At the top, those that no field declares."""
        present = node.value if isinstance(node.value, dict) else {}
        if not node.path:
            declared = {path[0] for path in self.fields}
            return [key for key in present if key not in declared]
        expected = node.expected_keys() if self.may_edit(node) else []
        return [*present, *(key for key in expected if key not in present)]

    def child(self, node: Node, key: str, like: Any = MISSING) -> Node:
        child = node.child(key, like)
        if field := self.fields.get(child.path):
            child.field = field
            if field.schema is not None:
                child.root_schema = field.schema
                child.schema = simplified(field.schema, field.schema, child.value)
        return child

    def new_rows(self, node: Node) -> range:
        """A field that is an unfilled list starts with one blank row."""
        have = 0 if node.is_blank else len(node.value)
        start = int(node.is_blank and node.field is not None)
        return range(have, have + self.count(f"rows:{node.name}", start))

    def touched_rows(self, node: Node) -> list[int]:
        end = self.new_rows(node).stop
        keys = self.touched.get(node.name, ())
        return sorted({int(k) for k in keys if k.isdecimal() and len(k) < 9 and int(k) < end})

    def read(self) -> tuple[Any, dict[str, Any]]:
        """The value as typed, and the edits that make it. What cannot be read joins `problems`."""
        edits: dict[str, Any] = {}
        value = self._read(self.root, edits)
        return value, edits

    def _read(self, node: Node, edits: dict[str, Any]) -> Any:
        own: dict[str, Any] = {}
        whole = True  # whether one edit must replace all that is here
        if node.shape == "array":
            value = self._read_rows(node, own)
            whole = node.name in self._kept
        elif node.shape == "object" or (node.is_blank and self._leads_to_field(node)):
            value, added = self._read_keys(node, own)
            # An edit may add a declared field. Any other key comes with the object that holds it.
            whole = any(path not in self.fields and path not in self._above for path in added)
        else:
            value = self._read_control(node)
        if value is not node.value:
            edits |= {paths.join(node.path): value} if whole else own
        return value

    def _leads_to_field(self, node: Node) -> bool:
        return node.field is None and node.path in self._above

    def _read_control(self, node: Node) -> Any:
        if node.name not in self.posted:
            return node.value
        try:
            return typed.value_of(node, self.posted[node.name])
        except ValueError as error:
            self._complain(node.name, node.path, str(error))
            return node.value

    def _read_keys(self, node: Node, edits: dict[str, Any]) -> tuple[Any, list[Path]]:
        if not (touched := self.touched.get(node.name)):
            return node.value, []
        below = [path[len(node.path)] for path in self._fields_below(node.path)]
        keys = dict.fromkeys([*self.keys(node), *below])
        changed = {}
        for child in (self.child(node, key) for key in keys if token(key) in touched):
            if (value := self._read(child, edits)) is not child.value:
                changed[child.path[-1]] = value
        if not changed:
            return node.value, []
        before = {} if node.is_blank else node.value
        if node.is_blank:  # a new object has its keys in the usual order
            blanks = ((key, self._blank(self.child(node, key), changed)) for key in keys)
            changed = {key: value for key, value in blanks if value is not MISSING}
        return before | changed, [(*node.path, key) for key in changed if key not in before]

    def _fields_below(self, path: Path) -> list[Path]:
        return [each for each in self.fields if each[: len(path)] == path and each != path]

    def _blank(self, node: Node, filled: dict[str, Any]) -> Any:
        """Without a schema to say what is optional, a new row has every key that the others do."""
        if node.path[-1] in filled or node.schema or node.like is MISSING:
            return filled.get(node.path[-1], MISSING)
        empty: dict[Any, Any] = {None: None, "string": "", "array": []}
        if shape_of(node.like) not in empty and node.name not in self.problems:
            self._complain(node.name, node.path, "Fill this in, or remove the row.")
        return empty.get(shape_of(node.like), MISSING)

    def _read_rows(self, node: Node, edits: dict[str, Any]) -> Any:
        before = [] if node.is_blank else node.value
        like, changed = node.typical_row(), {}
        for row in self.touched_rows(node):
            child = self.child(node, str(row), like)
            value = MISSING if self.is_dropped(child) else self._read(child, edits)
            if value is not child.value:
                changed[row] = value
        if not changed:
            return node.value
        rows = dict(enumerate(before)) | changed
        kept = [row for row, value in rows.items() if value is not MISSING]
        if kept != list(range(len(before))):
            self._kept[node.name] = kept
        return [rows[row] for row in kept]

    def blame(self, dotted: str, message: str) -> None:
        """Puts an action's complaint, about a path in the result, at the control it came from."""
        name, path = self.root.name, []
        for key in islice(paths.split(dotted), settings.MAX_JSON_DEPTH):
            if name in self._kept and key.isdecimal() and int(key) < len(self._kept[name]):
                key = str(self._kept[name][int(key)])
            name = f"{name}.{token(key)}"
            path.append(key)
        if name not in self.problems:
            self._complain(name, tuple(path), message)

    def _complain(self, name: str, path: Path, message: str) -> None:
        self.problems[name] = Problem(self.label(path), message, name)
        self._touch(name)
