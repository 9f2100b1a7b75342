"""A node in a value: what is there, what belongs there, and its name in a form."""

import hashlib
from collections.abc import Iterable
from functools import cached_property
from itertools import islice
from textwrap import shorten
from typing import Any
from urllib.parse import quote

from handoffs.domain import jsontext, paths
from handoffs.domain.kinds import Field, humanize
from handoffs.domain.labels import LABEL_LENGTH, key_label, path_words
from handoffs.domain.paths import MISSING, Path
from handoffs.domain.schemas import Guess, Schema, Variant, type_of

CONTAINERS = ("object", "array")
# The options of a node that need no control.
CONSTANTS = {"none": None, "empty": "", "omit": MISSING}
UNSET = Variant("unset")
_TYPE_LABELS = {
    "object": "Named values",
    "array": "List",
    "string": "Text",
    "number": "Number",
    "integer": "Whole number",
    "boolean": "Yes or no",
}
_MOST_OPENED = 5


def token(key: str) -> str:
    """A key as part of an input's name: short, with no dot, and nothing that a browser rewrites."""
    if len(key) > 60:
        return "!" + hashlib.sha256(key.encode()).hexdigest()[:20]
    return quote(key, safe="").replace(".", "%2E")


def path_label(path: Path, fields: Iterable[Field] = (), value: Any = MISSING) -> str:
    """`Payment methods › row 2 › Amount`, starting from a declared field's label if it has one."""
    words = path_words(path, value)
    for field in fields:
        declared = paths.split(field.name)
        if field.label and path[: len(declared)] == declared:
            words[: len(declared)] = [field.label]
            break
    return " › ".join(words if len(words) <= 5 else [words[0], "…", *words[-3:]])


class Node:
    """`picked` is what the reviewer chose among `options`, in the select named `as:NAME`."""

    def __init__(
        self,
        path: Path,
        name: str,
        before: Any,
        schema: Schema | None,
        *,
        parent: "Node | None" = None,
        field: Field | None = None,
        editable: bool = False,
        picked: str = "",
        touched: bool = False,
    ) -> None:
        self.path, self.name, self.parent, self.field = path, name, parent, field
        self.before, self.editable = before, editable  # MISSING where something may be added
        self.was_blank = before is None or before is MISSING
        if schema is None or (schema.is_guess and not self.was_blank and not schema.takes(before)):
            schema = Guess([before])
        self.schema: Schema = schema
        self.own = None if self.was_blank else schema.variant_of(before)
        # How many objects and lists that do not exist yet this is inside.
        self.blanks_above: int = parent.blanks_above + 1 if parent and parent.is_blank else 0
        self.picked = picked if picked and picked in self.options else ""
        if self.picked or touched:
            self.blanks_above = 0
        # What its control starts from. A new type starts from nothing.
        self.value = MISSING if self.picked else before
        self.is_blank: bool = self.was_blank or bool(self.picked)
        self.variant = self._variant(touched)
        self.shape = "number" if self.variant.type == "integer" else self.variant.type

    def _variant(self, touched: bool) -> Variant:
        variants = self.schema.variants
        if self.picked:
            return UNSET if self.picked in CONSTANTS else variants[int(self.picked)]
        if not self.was_blank:
            is_usable = self.own and (self.editable or self.own.type != "choice")
            return self.own if self.own and is_usable else Variant(type_of(self.before))
        if not (self.editable and variants):
            return UNSET
        return variants[0] if touched or self._starts_open(variants[0]) else UNSET

    def _starts_open(self, variant: Variant) -> bool:
        """Schemas can refer to themselves, so what need not be there is opened only on request."""
        if variant.type not in CONTAINERS:
            return True
        if len(self.schema.variants) > 1 or self.blanks_above > _MOST_OPENED:
            return False
        is_new = self.before is MISSING and bool(self.field or self._is_added)
        return is_new or self._is_made_empty or not (variant.properties or variant.positions)

    @property
    def _is_added(self) -> bool:
        """A new row, or a new entry of a map."""
        return self.parent is not None and self.path[-1] not in self.parent.variant.properties

    @property
    def is_required(self) -> bool:
        if self.field:
            return not self.field.optional
        return self.parent is not None and self.path[-1] in self.parent.variant.required

    @property
    def _is_in_new(self) -> bool:
        return self.parent is not None and self.parent.is_blank

    @property
    def _is_made_empty(self) -> bool:
        """Whether leaving it blank gives an empty text, list or object."""
        has_other = self.schema.nullable or self.schema.default is not MISSING
        return self._is_in_new and self.is_required and not self.field and not has_other

    @property
    def blank_is_none(self) -> bool:
        """Whether an empty control means null."""
        if self.picked or self.before is None:
            return not self.picked
        if self.before is not MISSING:
            return self.schema.nullable and not self.schema.is_guess
        is_filled = self._is_in_new and self.is_required and self.schema.nullable
        return self.schema.default is None or (is_filled and self.schema.default is MISSING)

    @cached_property
    def options(self) -> dict[str, str]:
        """What else may be here that its control cannot say, with labels."""
        if not (self.editable and self.parent):
            return {}
        found = self._variant_options()
        schema, is_known = self.schema, not self.schema.is_guess
        if is_known or (self.was_blank and len(schema.variants) > 1):
            is_automatic = self._is_in_new and self.is_required and schema.default is MISSING
            if schema.nullable and self.before is not None and not is_automatic:
                found["none"] = "None"
        if is_known and self._needs_empty_text:
            found["empty"] = "Empty text"
        parent = self.parent
        is_key = parent.editable and parent.shape == "object" and not self.is_required
        is_there = self.before is not MISSING or (self._is_in_new and schema.default is not MISSING)
        if is_key and is_there and (self.field or not parent.schema.is_guess):
            found["omit"] = "Left out"
        return found

    def _variant_options(self) -> dict[str, str]:
        variants = self.schema.variants
        if self.schema.is_guess and not self.was_blank:
            return {}
        if len(variants) == 1 and self.was_blank:
            # Choosing an object or a list is how it is opened, or sent empty.
            is_copy = self.schema.is_guess and self.before is MISSING
            if variants[0].type not in CONTAINERS or self._is_made_empty or is_copy:
                return {}
        return {str(n): variant_label(v) for n, v in enumerate(variants) if v is not self.own}

    @property
    def _needs_empty_text(self) -> bool:
        variants = self.schema.variants
        text = self.own if not self.was_blank else variants[0] if len(variants) == 1 else None
        if not text or text.type != "string" or self.before == "" or self._is_made_empty:
            return False
        if text.keywords.get("minLength") or "format" in text.keywords:
            return False
        return self.schema.nullable or (self.was_blank and not self.field)


def variant_label(variant: Variant) -> str:
    if variant.type == "choice":
        choices = (c if isinstance(c, str) else jsontext.dumps(c) for c in variant.keywords["enum"])
        return shorten(" / ".join(islice(choices, 8)), 40, placeholder="…") or "Empty text"
    if variant.type != "object" or not variant.properties:
        row = variant.child(None) if variant.type == "array" and not variant.positions else None
        if row and len(row.variants) == 1 and row.variants[0].type not in CONTAINERS:
            return f"List: {variant_label(row.variants[0]).lower()}"
        return _TYPE_LABELS.get(variant.type, "")
    tags = (choices[0] for choices in variant.constants().values() if len(choices) == 1)
    if name := next(tags, None) or variant.keywords.get("title"):
        return humanize(str(name)[:LABEL_LENGTH])
    return shorten(", ".join(map(key_label, islice(variant.properties, 8))), 40, placeholder="…")
