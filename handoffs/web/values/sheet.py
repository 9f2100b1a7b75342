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
from handoffs.web.values import typed
from handoffs.web.values.places import Place, path_label, shape_of, simplified, token

MOST_NEW_ROWS = 500


class Problem(NamedTuple):
    """A line of the error summary."""

    field: str
    message: str
    anchor: str = ""


class Sheet:
    def __init__(
        self,
        prefix: str,
        value: Any,
        *,
        fields: Sequence[Field] = (),
        editable: Sequence[Path] = (),
        posted: Mapping[str, str] | None = None,
    ) -> None:
        self.root = Place((), prefix, value, {}, None)
        self.fields = {paths.split(field.name): field for field in fields}
        self.editable = editable
        self.posted = posted or {}
        self.problems: dict[str, Problem] = {}
        # The tokens under each name that the form mentions. These are always read and shown.
        self.touched: defaultdict[str, set[str]] = defaultdict(set)
        self._kept: dict[str, list[int]] = {}  # for a list that lost or gained rows, their origins
        self._above = {path[:end] for path in self.fields for end in range(len(path))}
        for name in self.posted:
            if (name := name.rpartition(":")[2]).startswith(prefix + "."):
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

    def may_edit(self, place: Place) -> bool:
        return any(paths.covers(pattern, place.path) for pattern in self.editable)

    def is_dropped(self, place: Place) -> bool:
        return f"drop:{place.name}" in self.posted

    def label(self, path: Path) -> str:
        return path_label(path, self.fields.values())

    def declared(self) -> list[Place]:
        """The declared fields that have or may be given a value, apart from those inside others."""
        places = []
        for path in self.fields:
            if not any(path[:end] in self.fields for end in range(1, len(path))):
                place = self.root
                for key in path:
                    place = self.child(place, key)
                if place.value is not MISSING or self.may_edit(place):
                    places.append(place)
        return places

    def beside_declared(self, place: Place) -> Iterator[Place]:
        """What lies beside a dotted field, in the objects that hold it."""
        for key, _ in paths.children(place.value):
            child = self.child(place, key)
            if child.field is None and child.path in self._above and child.value:
                yield from self.beside_declared(child)
            elif child.field is None and place.path:
                yield child

    def keys(self, place: Place) -> list[str]:
        """An object's keys. At the top, those that no field declares."""
        present = place.value if isinstance(place.value, dict) else {}
        if not place.path:
            declared = {path[0] for path in self.fields}
            return [key for key in present if key not in declared]
        expected = place.expected_keys() if self.may_edit(place) else []
        return [*present, *(key for key in expected if key not in present)]

    def child(self, place: Place, key: str, like: Any = MISSING) -> Place:
        child = place.child(key, like)
        if field := self.fields.get(child.path):
            child.field = field
            if field.schema is not None:
                child.root_schema = field.schema
                child.schema = simplified(field.schema, field.schema, child.value)
        return child

    def new_rows(self, place: Place) -> range:
        """A field that is an unfilled list starts with one blank row."""
        have = 0 if place.is_blank else len(place.value)
        start = int(place.is_blank and place.field is not None)
        return range(have, have + self.count(f"rows:{place.name}", start))

    def touched_rows(self, place: Place) -> list[int]:
        end = self.new_rows(place).stop
        keys = self.touched.get(place.name, ())
        return sorted({int(k) for k in keys if k.isdecimal() and len(k) < 9 and int(k) < end})

    def read(self) -> tuple[Any, dict[str, Any]]:
        """The value as typed, and the edits that make it. What cannot be read joins `problems`."""
        edits: dict[str, Any] = {}
        value = self._read(self.root, edits)
        return value, edits

    def _read(self, place: Place, edits: dict[str, Any]) -> Any:
        own: dict[str, Any] = {}
        whole = True  # whether one edit must replace all that is here
        if place.shape == "array":
            value = self._read_rows(place, own)
            whole = place.name in self._kept
        elif place.shape == "object" or (place.is_blank and self._leads_to_field(place)):
            value, added = self._read_keys(place, own)
            # An edit may add a declared field. Any other key comes with the object that holds it.
            whole = any(path not in self.fields and path not in self._above for path in added)
        else:
            value = self._read_control(place)
        if value is not place.value:
            edits |= {paths.join(place.path): value} if whole else own
        return value

    def _leads_to_field(self, place: Place) -> bool:
        return place.field is None and place.path in self._above

    def _read_control(self, place: Place) -> Any:
        if place.name not in self.posted:
            return place.value
        try:
            return typed.value_of(place, self.posted[place.name])
        except ValueError as error:
            self._complain(place.name, place.path, str(error))
            return place.value

    def _read_keys(self, place: Place, edits: dict[str, Any]) -> tuple[Any, list[Path]]:
        if not (touched := self.touched.get(place.name)):
            return place.value, []
        below = [path[len(place.path)] for path in self._fields_below(place.path)]
        keys = dict.fromkeys([*self.keys(place), *below])
        changed = {}
        for child in (self.child(place, key) for key in keys if token(key) in touched):
            if (value := self._read(child, edits)) is not child.value:
                changed[child.path[-1]] = value
        if not changed:
            return place.value, []
        before = {} if place.is_blank else place.value
        if place.is_blank:  # a new object has its keys in the usual order
            blanks = ((key, self._blank(self.child(place, key), changed)) for key in keys)
            changed = {key: value for key, value in blanks if value is not MISSING}
        return before | changed, [(*place.path, key) for key in changed if key not in before]

    def _fields_below(self, path: Path) -> list[Path]:
        return [each for each in self.fields if each[: len(path)] == path and each != path]

    def _blank(self, place: Place, filled: dict[str, Any]) -> Any:
        """Without a schema to say what is optional, a new row has every key that the others do."""
        if place.path[-1] in filled or place.schema or place.like is MISSING:
            return filled.get(place.path[-1], MISSING)
        empty: dict[Any, Any] = {None: None, "string": "", "array": []}
        if shape_of(place.like) not in empty and place.name not in self.problems:
            self._complain(place.name, place.path, "Fill this in, or remove the row.")
        return empty.get(shape_of(place.like), MISSING)

    def _read_rows(self, place: Place, edits: dict[str, Any]) -> Any:
        before = [] if place.is_blank else place.value
        like, changed = place.typical_row(), {}
        for row in self.touched_rows(place):
            child = self.child(place, str(row), like)
            value = MISSING if self.is_dropped(child) else self._read(child, edits)
            if value is not child.value:
                changed[row] = value
        if not changed:
            return place.value
        rows = dict(enumerate(before)) | changed
        kept = [row for row, value in rows.items() if value is not MISSING]
        if kept != list(range(len(before))):
            self._kept[place.name] = kept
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
