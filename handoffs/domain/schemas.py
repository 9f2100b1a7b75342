"""What a JSON Schema lets a value be, as a list of variants that a form can offer.

This only describes. Whether a value is valid is always the validator's to say.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import islice
from typing import Any
from urllib.parse import unquote

from handoffs.domain import jsontext, paths
from handoffs.domain.paths import MISSING, Path

Keywords = dict[str, Any]

MOST_VARIANTS = 300
_MOST_REFERENCES = 12
_SAMPLES = 20
_ANY_TYPE = ("string", "number", "boolean", "array", "object", "null")
_OBJECT_WORDS = ("properties", "additionalProperties", "patternProperties")
_ARRAY_WORDS = ("items", "prefixItems", "additionalItems")


def type_of(value: Any) -> str:
    match value:
        case None:
            return "null"
        case dict():
            return "object"
        case list():
            return "array"
        case str():
            return "string"
        case bool():
            return "boolean"
    return "number"


class Variant:
    """One thing that a value may be. `type` is a JSON Schema type, or `choice` for an enum."""

    def __init__(self, type: str, keywords: Keywords | None = None, root: Any = None) -> None:
        self.type, self.keywords, self._root = type, keywords or {}, root
        self.properties: Keywords = self.keywords.get("properties", {})
        self.required: Sequence[str] = self.keywords.get("required", ())
        rows = self.keywords.get("items")
        is_old_tuple = isinstance(rows, list)  # as drafts before 2020-12 wrote one
        self.positions: list[Any] = rows if is_old_tuple else self.keywords.get("prefixItems", [])  # type: ignore[assignment]
        self._rest = self.keywords.get("additionalItems") if is_old_tuple else rows
        if type == "object":
            others = [*self.keywords.get("patternProperties", {}).values()]
            others.append(self.keywords.get("additionalProperties", False))
            others = [other for other in others if other is not False]
            self._rest = {"anyOf": others} if others else self.keywords.get("additionalProperties")
        self._children: dict[int, Schema] = {}

    @property
    def takes_more(self) -> bool:
        """Whether it has rows past its positions, or entries that are named freely."""
        if self.type == "array":
            most = self.keywords.get("maxItems")
            return self._rest is not False and not (self.positions and most == len(self.positions))
        return self._rest is not False and (self._rest is not None or not self.properties)

    def child(self, key: str | None) -> "Schema | None":
        """None where the schema says nothing. A key of None is that of a new entry."""
        part = self.properties.get(key or "", self._rest) if key is not None else self._rest
        if self.type == "array" and key and key.isdecimal() and int(key) < len(self.positions):
            part = self.positions[int(key)]
        if part is None:
            return None
        if id(part) not in self._children:
            self._children[id(part)] = Schema(part, self._root)
        return self._children[id(part)]

    def constants(self) -> dict[str, list[Any]]:
        """The keys that have few possible values, such as the tag of a union."""
        children = ((key, self.child(key)) for key in self.properties)
        return {
            key: child.variants[0].keywords["enum"]
            for key, child in children
            if child and not child.nullable and [v.type for v in child.variants] == ["choice"]
        }

    def misfits(self, value: Any) -> int:
        """How many parts of an object or a list speak against its being this variant."""
        found = sum(key not in value for key in self.required) if self.type == "object" else 0
        found += max(len(self.positions) - len(value), 0)
        for key, item in islice(paths.children(value), MOST_VARIANTS):
            child = self.child(key)
            found += not child.takes(item) if child else bool(self.properties)
        return found


class Schema:
    is_guess = False

    def __init__(self, schema: Any, root: Any = None) -> None:
        self._schema, self._root = schema, schema if root is None else root

    @cached_property
    def _options(self) -> list[Keywords]:
        return _flattened(self._schema, self._root, ())

    @cached_property
    def nullable(self) -> bool:
        return any(
            "null" in option.get("type", ["null"]) and None in option.get("enum", [None])
            for option in self._options
        )

    @property
    def is_fixed(self) -> bool:
        """Whether it allows only the value that is there, and says that nobody is to set it."""
        own = self._schema
        return isinstance(own, dict) and "const" in own and own.get("readOnly") is True

    @cached_property
    def default(self) -> Any:
        """MISSING if there is none, or if it is not of a type that belongs here."""
        default = next((o["default"] for o in self._options if "default" in o), MISSING)
        return default if default is not MISSING and self.takes(default) else MISSING

    @cached_property
    def variants(self) -> list[Variant]:
        """Apart from null. Options that a form would draw alike are one variant."""
        found: dict[Any, tuple[str, Keywords]] = {}
        for option in self._options:
            if "enum" in option:
                if choices := [choice for choice in option["enum"] if choice is not None]:
                    earlier = found.get("choice", ("", {"enum": []}))[1]["enum"]
                    found["choice"] = "choice", {"enum": earlier + choices}
                continue
            for type in _types(option):
                words = {"object": _OBJECT_WORDS, "array": _ARRAY_WORDS}.get(type, ())
                key = type, jsontext.encode([option.get(word) for word in words])
                earlier = found.get(key, ("", option))[1]
                found[key] = type, {k: v for k, v in option.items() if earlier.get(k) == v}
        types = {type for type, _ in found.values()}
        covered = {"null", "integer"} if "number" in types else {"null"}
        return [Variant(*each, self._root) for each in found.values() if each[0] not in covered]

    def takes(self, value: Any) -> bool:
        """Judged by its type alone, or its place in an enum."""
        return self.nullable if value is None else bool(self._fitting(value))

    def variant_of(self, value: Any) -> Variant | None:
        fitting = self._fitting(value)
        if len(fitting) > 1 and fitting[0].type in ("object", "array"):
            return min(fitting, key=lambda variant: variant.misfits(value))
        return next(iter(fitting), None)

    def _fitting(self, value: Any) -> list[Variant]:
        for variant in self.variants:
            if any(jsontext.same(value, choice) for choice in variant.keywords.get("enum", ())):
                return [variant]
        type = type_of(value)
        return [v for v in self.variants if type == {"integer": "number"}.get(v.type, v.type)]


class Guess(Schema):
    """Where there is no schema, a new value is shaped like those in the same column."""

    is_guess = True

    def __init__(self, samples: Sequence[Any]) -> None:
        super().__init__({})
        present = [s for s in samples[:_SAMPLES] if s is not None and s is not MISSING]
        if present:
            type = type_of(present[0])
            self.nullable = any(sample is None for sample in samples[:_SAMPLES])
            self.variants = [_Alike(type, [s for s in present if type_of(s) == type])]


class _Alike(Variant):
    def __init__(self, type: str, samples: list[Any]) -> None:
        super().__init__(type)
        self._samples = samples
        if type == "object":
            self.properties = self.required = samples[0]

    @property
    def takes_more(self) -> bool:
        return self.type == "array"

    def child(self, key: str | None) -> Schema:
        if self.type == "array":
            return self._row
        return Guess([paths.get(sample, (key or "",)) for sample in self._samples])

    @cached_property
    def _row(self) -> Schema:
        return Guess([row for sample in self._samples for row in sample[:_SAMPLES]])


def _types(option: Keywords) -> Sequence[str]:
    if "type" in option:
        return option["type"]
    if any(word in option for word in _OBJECT_WORDS):
        return ["object"]
    return ["array"] if any(word in option for word in _ARRAY_WORDS) else _ANY_TYPE


def _flattened(schema: Any, root: Any, followed: tuple[str, ...]) -> list[Keywords]:
    """Alternatives, none of which has a reference or a combination at its top."""
    if not isinstance(schema, dict):
        return [] if schema is False else [{}]

    def inner(part: Any) -> list[Keywords]:
        return _flattened(part, root, followed)

    own = {word: value for word, value in schema.items() if word != "title"}
    if isinstance(own.get("type"), str):
        own["type"] = [own["type"]]
    if "const" in own:
        own["enum"] = [own["const"]]
    conditional = [schema.get("then"), schema.get("else")]
    for part in (*conditional, *schema.get("dependentSchemas", {}).values()):
        for option in inner(part):  # whatever may be needed can be filled in
            if extra := option.get("properties"):
                known = own.get("properties", {})
                own["properties"] = known | {k: v for k, v in extra.items() if k not in known}
    factors = [inner(part) for part in schema.get("allOf", ())]
    for word in ("anyOf", "oneOf"):
        if word in schema:
            factors.append([option for part in schema[word] for option in inner(part)])
    if (ref := schema.get("$ref")) and ref not in followed and len(followed) < _MOST_REFERENCES:
        factors.append(_flattened(_target(ref, root), root, (*followed, ref)))
    options = [own]
    for factor in factors:
        pairs = (_both(option, other) for option in options for other in factor)
        options = list(islice((pair for pair in pairs if pair is not None), MOST_VARIANTS))
    title = {"title": schema["title"]} if "title" in schema else {}
    return [title | option for option in options]


def _target(ref: str, root: Any) -> Any:
    if ref == "#" or ref.startswith("#/"):
        keys = (key.replace("~1", "/").replace("~0", "~") for key in unquote(ref).split("/")[1:])
        return paths.get(root, tuple(keys))
    named = (*root.get("$defs", {}).values(), *root.get("definitions", {}).values(), root)
    for part in named:
        if isinstance(part, dict) and ref in (part.get("$id"), f"#{part.get('$anchor')}"):
            return part
    return {}


def _both(one: Keywords, other: Keywords) -> Keywords | None:
    """None where no value can be both."""
    both = other | one
    for word in one.keys() & other.keys():
        ours, theirs = one[word], other[word]
        if word == "type":
            both[word] = [type for type in ours if type in theirs]
            if {"integer", "number"} <= {*ours, *theirs} and all(
                {"integer", "number"} & set(types) for types in (ours, theirs)
            ):
                both[word].append("integer")
        elif word == "enum":
            both[word] = [a for a in ours if any(jsontext.same(a, b) for b in theirs)]
        elif word == "required":
            both[word] = ours + theirs
        elif word == "properties":
            shared = {key: {"allOf": [ours[key], theirs[key]]} for key in ours if key in theirs}
            both[word] = ours | theirs | shared
        elif word in ("items", "additionalProperties") and isinstance(ours, dict):
            both[word] = {"allOf": [ours, theirs]}
    return None if [] in (both.get("type"), both.get("enum")) else both


def describes(schema: Any, value: Any, path: Path) -> bool:
    """Whether the schema of `value` says what may be at `path` within it."""
    place: Schema | None = Schema(schema)
    for key in path:
        variant = place and place.variant_of(value)
        place, value = variant.child(key) if variant else None, paths.get(value, (key,))
    return place is not None
