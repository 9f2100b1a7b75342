"""A value, with what a reviewer has typed over it.

A control that is absent from the form, or holds the text that it was given, leaves its value
alone: the original object comes back, never one rebuilt from text. Besides the controls, a form
holds `rows:NAME` (how many rows or entries were added), `key:NAME` (a new entry's key),
`drop:NAME` (a row to remove), `as:NAME` (another type for a value) and `show:NAME` (how much of a
long value was asked for).
"""

from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

from django.conf import settings

from handoffs.domain import jsontext, paths
from handoffs.domain.errors import Invalid
from handoffs.domain.kinds import Field
from handoffs.domain.paths import MISSING, Path
from handoffs.domain.schemas import Guess, Schema
from handoffs.pages.values import typed
from handoffs.pages.values.nodes import CONSTANTS, Node, path_label, token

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
        self.root = Node((), prefix, value, None, editable=() in editable)
        self.fields = {paths.split(field.name): field for field in fields}
        self.editable = editable
        self.masked: set[Path] = set()  # secrets, which get no control
        self._fixed: set[Path] = set()  # nor do these, or the values in them
        self.posted = posted or {}
        self.problems: dict[str, Problem] = {}
        # The tokens under each name that the form mentions. These are always read and shown.
        self.touched: defaultdict[str, set[str]] = defaultdict(set)
        self._schemas = {
            p: Schema(f.schema) for p, f in self.fields.items() if f.schema is not None
        }
        # For a list or a map that was rebuilt: the token that each of its new keys was typed under.
        self._origins: dict[str, dict[str, str]] = {}
        self._above = {path[:end] for path in self.fields for end in range(len(path))}
        for name in map(node_name, self.posted):
            if name.startswith(prefix + "."):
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

    def is_dropped(self, node: Node) -> bool:
        return f"drop:{node.name}" in self.posted

    def label(self, path: Path) -> str:
        return path_label(path, self.fields.values(), self.root.value)

    # What is in it

    def child(self, node: Node, key: str) -> Node:
        path, schema = (*node.path, key), node.variant.child(key)
        if schema is None and node.shape == "array":
            schema = Guess([] if node.is_blank else node.value)
        before = paths.get(node.value, (key,))
        return self._node(node, path, token(key), before, self._schemas.get(path, schema))

    def _node(self, parent: Node, path: Path, end: str, before: Any, schema: Schema | None) -> Node:
        name = f"{parent.name}.{end}"
        if schema and schema.is_fixed and before is not MISSING:
            self._fixed.add(path)
        is_locked = path in self.masked or any(path[: len(p)] == p for p in self._fixed)
        return Node(
            path,
            name,
            before,
            schema,
            parent=parent,
            field=self.fields.get(path),
            editable=not is_locked and any(paths.covers(p, path) for p in self.editable),
            picked=self.posted.get(f"as:{name}", ""),
            touched=name in self.touched or f"rows:{name}" in self.posted,
        )

    def declared(self) -> list[Node]:
        """The declared fields that have or may be given a value, apart from those inside others."""
        nodes = []
        for path in self.fields:
            if not any(path[:end] in self.fields for end in range(1, len(path))):
                node = self.root
                for key in path:
                    node = self.child(node, key)
                if node.before is not MISSING or node.editable:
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
        if not node.editable or (node.schema.is_guess and not node.is_blank):
            return list(present)
        return list(dict.fromkeys([*present, *node.variant.properties, *node.variant.required]))

    def takes_entries(self, node: Node) -> bool:
        is_sample = node.schema.is_guess and not node.is_blank
        return (
            node.editable and node.shape == "object" and not is_sample and node.variant.takes_more
        )

    def new_entries(self, node: Node) -> list[Node]:
        """No key's token starts with a plus sign, so these names are free."""
        found = []
        for number in range(self.count(f"rows:{node.name}") if self.takes_entries(node) else 0):
            path = (*node.path, self.posted.get(f"key:{node.name}.+{number}", "").strip())
            found.append(self._node(node, path, f"+{number}", MISSING, node.variant.child(None)))
        return found

    def new_rows(self, node: Node) -> range:
        """A new tuple starts with all its rows, and a field that is an unfilled list with one."""
        if not node.is_blank:
            return range(len(node.value), len(node.value) + self.count(f"rows:{node.name}"))
        start = len(node.variant.positions) or int(node.field is not None and not node.picked)
        return range(self.count(f"rows:{node.name}", start))

    def touched_rows(self, node: Node) -> list[int]:
        end = self.new_rows(node).stop
        keys = self.touched.get(node.name, ())
        return sorted({int(k) for k in keys if k.isdecimal() and len(k) < 9 and int(k) < end})

    # Reading it

    def read(self) -> tuple[Any, dict[str, Any]]:
        """The value as typed, and the edits that make it. What cannot be read joins `problems`."""
        edits: dict[str, Any] = {}
        value = self._read(self.root, edits)
        return value, edits

    def read_with_defaults(self) -> Any:
        value = jsontext.loads(jsontext.encode(self.read()[0]))
        for node in self.declared():
            is_blank = paths.get(value, node.path) is MISSING and not node.picked
            if is_blank and node.schema.default is not MISSING:
                paths.put(value, node.path, node.schema.default)
        return value

    def _read(self, node: Node, edits: dict[str, Any], *, needed: bool = False) -> Any:
        """`node.before` itself if nothing changed. What is `needed` is never left blank."""
        own: dict[str, Any] = {}
        if node.picked in CONSTANTS:
            value = CONSTANTS[node.picked]
        else:
            value = self._read_typed(node, own)
            if value is MISSING and (needed or node.picked):
                value = self._left_blank(node)
        if value is node.before or (node.picked and jsontext.same(value, node.before)):
            return node.before
        # An edit may add a declared field. Any other key comes with the object that holds it.
        is_whole = node.picked or not own or node.name in self._origins
        edits |= {paths.join(node.path): value} if is_whole else own
        return value

    def _read_typed(self, node: Node, edits: dict[str, Any]) -> Any:
        if node.shape == "array":
            return self._read_rows(node, edits)
        leads_to_field = node.is_blank and node.field is None and node.path in self._above
        if node.shape == "object" or leads_to_field:
            return self._read_keys(node, edits)
        if node.name not in self.posted or node.shape == "unset":
            return node.value
        try:
            return typed.value_of(node, self.posted[node.name])
        except ValueError as error:
            self._complain(node.name, node.path, str(error))
            return node.value

    def _left_blank(self, node: Node) -> Any:
        """What a blank stands for, where there must be a value."""
        if not node.picked and node.schema.default is not MISSING:
            return node.schema.default
        if not node.picked and node.schema.nullable:
            return None
        if node.shape in ("object", "array"):
            return (self._new_object if node.shape == "object" else self._new_list)(node, {})
        if node.shape == "choice" and len(node.variant.keywords["enum"]) == 1:
            return node.variant.keywords["enum"][0]
        if node.shape == "string":
            return ""
        is_choice = node.shape in ("unset", "choice", "boolean")
        self._complain(node.name, node.path, "Choose one." if is_choice else "Fill this in.")
        return MISSING

    def _read_keys(self, node: Node, edits: dict[str, Any]) -> Any:
        if not (touched := self.touched.get(node.name)):
            return node.value
        depth = len(node.path)
        below = [path[depth] for path in self.fields if path[:depth] == node.path and path[depth:]]
        keys, changed = dict.fromkeys([*self.keys(node), *below]), {}
        for child in (self.child(node, key) for key in keys if token(key) in touched):
            if (value := self._read(child, edits)) is not child.before:
                changed[child.path[-1]] = value
        origins = self._read_entries(node, keys, changed)
        if not changed:
            return node.value
        result = self._new_object(node, changed) if node.is_blank else node.value | changed
        result = {key: value for key, value in result.items() if value is not MISSING}
        before = {} if node.is_blank else node.value
        added = ((*node.path, key) for key in result if key not in before)
        is_rebuilt = any(path not in self.fields and path not in self._above for path in added)
        if is_rebuilt or origins or any(value is MISSING for value in changed.values()):
            self._origins[node.name] = origins
        return result

    def _read_entries(
        self, node: Node, taken: Container[str], changed: dict[str, Any]
    ) -> dict[str, str]:
        origins = {}
        for entry in self.new_entries(node):
            key = entry.path[-1]
            value = self._read(entry, {}, needed=bool(key))
            is_taken = changed[key] is not MISSING if key in changed else key in taken
            if is_taken or (not key and value is not MISSING):
                self._complain(entry.name, entry.path, "Give this entry a name of its own.")
            elif value is not MISSING:
                changed[key], origins[key] = value, entry.name.rpartition(".")[2]
        return origins

    def _new_object(self, node: Node, filled: dict[str, Any]) -> dict[str, Any]:
        """Its keys are in the usual order."""
        result = {}
        for child in (self.child(node, key) for key in self.keys(node)):
            key, has_default = child.path[-1], child.schema.default is not MISSING
            if key in filled:
                result[key] = filled[key]
            elif not child.picked and (key in node.variant.required or has_default):
                result[key] = self._left_blank(child)
        return {key: value for key, value in (result | filled).items() if value is not MISSING}

    def _read_rows(self, node: Node, edits: dict[str, Any]) -> Any:
        changed = {}
        for row in self.touched_rows(node):
            child = self.child(node, str(row))
            value = MISSING if self.is_dropped(child) else self._read(child, edits)
            if value is not child.before:
                changed[row] = value
        return self._new_list(node, changed) if changed else node.value

    def _new_list(self, node: Node, changed: dict[int, Any]) -> list[Any]:
        """New rows that were left blank are dropped, unless they hold a place in a tuple."""
        before = [] if node.is_blank else node.value
        rows = dict(enumerate(before)) | changed
        least = max(node.variant.keywords.get("minItems", 0), max(rows, default=0))
        for row in range(len(before), min(least, len(node.variant.positions))):
            if row not in rows:
                rows[row] = self._left_blank(self.child(node, str(row)))
        kept = [row for row in sorted(rows) if rows[row] is not MISSING]
        if kept != list(range(len(before))):
            self._origins[node.name] = {str(now): str(was) for now, was in enumerate(kept)}
        return [rows[row] for row in kept]

    # What is wrong with it

    def blame(self, dotted: str, message: str) -> None:
        """Puts an action's complaint, about a path in the result, at the control it came from."""
        name, path = self.root.name, []
        for key in islice(paths.split(dotted), settings.MAX_JSON_DEPTH):
            end = self._origins.get(name, {}).get(key, token(key))
            name = f"{name}.{end}"
            path.append(end if end.isdecimal() else key)
        self._complain(name, tuple(path), message)

    def _complain(self, name: str, path: Path, message: str) -> None:
        self.problems.setdefault(name, Problem(self.label(path), message, name))
        self._touch(name)
