"""A call's arguments as its tool will get them, and a reviewer's edits to them.

The model's arguments go through the tool's validators, and the result is what everybody sees.
Nothing goes through them again on its way to the tool: an edit replaces one validated value.
"""

import hashlib
import inspect
import json
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from typing import Any

from pydantic_core import to_jsonable_python

from handrail import asking, schemas, validate_call, values
from handrail.edits import validated_edit
from handrail.restoring import restore
from handrail.results import Verdict
from handrail.showing import in_full
from handrail.wire import Flow, Json

Validate = Callable[[Json], Json]
_SECRET_NAME = re.compile("key|token|secret|pass|pwd|auth|cred|cookie|header|dsn|salt|^pin$", re.I)
_PLAIN_WORDS = re.compile(r"[a-z_ ./-]{0,40}|[A-Z_]{1,12}|[A-Z][a-z ]{1,20}")


class Arguments:
    """`validate` turns `sent`, the model's JSON, into `validated`, the tool's keyword arguments.

    A parameter with an alias is shown under the alias, unless `by_alias` is false. `function` is
    the Python function that will get the values, if there is one, and `injected` names the
    parameters that its framework fills in.
    """

    def __init__(
        self,
        sent: Json,
        validated: Json,
        schema: Json,
        validate: Validate,
        *,
        by_alias: bool = True,
        function: Callable[..., Any] | None = None,
        injected: Collection[str] = (),
    ) -> None:
        validated = _with_lists(validated)
        validate_call.require_unconverted(function, validated)
        self._function = function
        self._sent, self._validated, self._validate = sent, validated, validate
        self._has_secrets = False  # wrapped here, where the tool expects plain values
        self._aliases = _aliases(validated, schema)
        self._names = {self._aliases[name] if by_alias else name: name for name in validated}
        self.shown = {label: self._show(name, validated) for label, name in self._names.items()}
        self._fixed = _other_defaults(function, {*validated, *self._names, *injected})
        self.schema = self._with_fixed(self._described(schema))
        self.shown |= self._fixed

    @property
    def fingerprint(self) -> str:
        """The same whenever the model's arguments are, though a default may differ each time."""
        return hashlib.sha256(json.dumps(self._sent, default=repr).encode()).hexdigest()

    @classmethod
    def of_schema(
        cls,
        sent: Json,
        schema: Json,
        function: Callable[..., Any] | None = None,
        injected: Collection[str] = (),
    ) -> "Arguments":
        """For a tool with no validator in this process. Raises BadArguments."""

        def validate(arguments: Json) -> Json:
            return schemas.for_gate(schema, arguments)

        arguments = cls(sent, validate(sent), {}, validate, function=function, injected=injected)
        arguments.schema, arguments._has_secrets = arguments._with_fixed(schema), True
        return arguments

    def _with_fixed(self, schema: Json) -> Json:
        fixed = {name: {"const": values.natural(item)} for name, item in self._fixed.items()}
        known = schema.get("properties", {})
        return _storable(schema | {"properties": known | fixed} if fixed else schema)

    def _show(self, name: str, validated: Json) -> Any:
        try:
            return in_full(validated[name])
        except (TypeError, ValueError):
            pass
        sent = self._sent.get(self._aliases[name], values.MASK)
        if isinstance(validated[name], Iterator):  # such as a file, which a dump would read
            return values.plain(sent)
        try:  # a URL, a duration and the like
            dump = to_jsonable_python(validated[name], by_alias=True, inf_nan_mode="strings")
            return in_full(validated[name], name, dump)
        except ValueError:
            # An object that a validator looked up is known by what the model called it.
            return values.plain(sent)

    def _described(self, schema: Json) -> Json:
        reader, known = schemas.Schema(schema), schema.get("properties", {})
        properties = {}
        for label, name in self._names.items():
            if (alias := self._aliases[name]) in known:
                sent = self._sent.get(alias, self.shown[label])
                properties[label] = _for_output(reader, known[alias], sent, self.shown[label])
        shared = {word: schema[word] for word in ("$defs", "definitions") if word in schema}
        return {"type": "object", "properties": properties, **shared}

    def apply(self, verdict: Verdict) -> Flow[Verdict]:
        """The verdict, with the keyword arguments to run the tool with, or as a denial."""
        if not verdict.allowed:
            return verdict
        try:
            approved = self._approved(values.plain(verdict.arguments))
        except Exception as error:  # a validator may raise anything
            return (yield from asking.unusable(verdict, error))
        unwrapped = schemas.for_tool(approved) if self._has_secrets else approved
        return replace(verdict, arguments=unwrapped, _wrapped=approved)

    def _approved(self, approved: Json) -> Json:
        if odd := approved.keys() ^ self.shown.keys():
            raise ValueError(f"'{min(odd)}' is not in both the approval and the call.")
        changed = [label for label in approved if approved[label] != self.shown[label]]
        if not changed:
            return self._validated
        if fixed := self._fixed.keys() & changed:
            raise ValueError(f"The tool's schema lacks '{min(fixed)}', so it cannot be edited.")
        names = {self._aliases[name]: label for label, name in self._names.items()}

        def show(made: Json) -> Json:
            return {
                self._aliases[name]: self._show(name, made)
                for name in made
                if name in self._aliases
            }

        checked = validated_edit(
            lambda sent: _with_lists(self._validate(sent)),
            show,
            self._sent,
            {alias: self.shown[label] for alias, label in names.items()},
            {alias: approved[label] for alias, label in names.items()},
        )
        edits = {self._names[n]: self._typed(self._names[n], approved[n], checked) for n in changed}
        validate_call.require_unconverted(self._function, edits)
        return self._validated | edits

    def _typed(self, name: str, approved: Any, checked: Json) -> Any:
        like = self._validated[name]
        if name in checked and not any(values.masked([self._show(name, self._validated)])):
            like = checked[name]
            if self._show(name, checked) == approved:
                return like
        values.plain(like, name)  # raises for a type that only its validator can make
        return restore(approved, like, is_checked=True)


def _with_lists(validated: Json) -> Json:
    """pydantic makes an `Iterable` an iterator, which would be empty once it had been shown."""
    return {
        name: list(item) if type(item).__name__ == "ValidatorIterator" else item
        for name, item in validated.items()
    }


def _defaults(function: Any) -> Json:
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return {}
    return {each.name: each.default for each in parameters if each.default is not each.empty}


def defaults_of(function: Any, schema: Json) -> Json:
    """The signature's defaults for what the schema names."""
    known = schema.get("properties", {})
    return {name: default for name, default in _defaults(function).items() if name in known}


def _other_defaults(function: Any, given: Collection[str]) -> Json:
    """The defaults that the function will supply itself, as the gate and the reviewer see them."""
    shown = {}
    for name, default in _defaults(function).items():
        if name not in given and default is not None:
            with suppress(TypeError, ValueError):  # an object such as a connection is no argument
                shown[name] = _without_credentials(name, in_full(default))
    return shown


def _without_credentials(name: str, value: Any) -> Any:
    """A schema may omit a parameter to keep it secret, so text shows only if it is plain words."""
    if _SECRET_NAME.search(name) and not isinstance(value, bool):
        return values.MASK
    if isinstance(value, dict):
        return {key: _without_credentials(key, item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_credentials(name, row) for row in value]
    return values.MASK if isinstance(value, str) and not _PLAIN_WORDS.fullmatch(value) else value


def with_defaults(schema: Json, function: Any) -> Json:
    """A hand-written schema, with the defaults that only its function's signature has."""
    properties = dict(schema.get("properties", {}))
    for name, default in defaults_of(function, schema).items():
        if isinstance(default, int | float | str | list | dict) and properties[name] is not False:
            own = {} if properties[name] is True else properties[name]
            properties[name] = {"default": default} | own
    return schema | {"properties": properties} if properties else schema


def _storable(schema: Json) -> Json:
    """A schema may hold what JSON cannot, such as a default of infinity."""
    stored: Json = json.loads(json.dumps(schema, default=str), parse_constant=str)
    return stored


def _aliases(validated: Json, schema: Json) -> dict[str, str]:
    """Each parameter's name in the schema. Both are in the order of the tool's signature."""
    known = list(schema.get("properties", {}))
    if len(known) == len(validated) and set(known) != set(validated):
        return dict(zip(validated, known, strict=True))
    return {name: name for name in validated}


def _for_output(reader: schemas.Schema, schema: Any, sent: Any, shown: Any) -> Any:
    """The schema without its limits wherever a validator has changed a number or a type.

    They are limits on the model's euros, say, and the reviewer edits the tool's cents.
    """
    if not _is_converted(sent, shown):
        return schema
    merged = reader.merged(schema, sent)
    if isinstance(sent, dict) and isinstance(shown, dict):
        return merged | {
            "properties": {
                key: _for_output(reader, part, sent.get(key, shown.get(key)), shown.get(key))
                for key, part in merged.get("properties", {}).items()
            }
        }
    if isinstance(sent, list) and isinstance(shown, list):
        pair = next(pair for pair in zip(sent, shown, strict=False) if _is_converted(*pair))
        return merged | {"items": _for_output(reader, merged.get("items", {}), *pair)}
    whole = {"type": "integer"} if type(shown) is int else {}
    return whole | {word: merged[word] for word in ("title",) if word in merged}


def _is_converted(sent: Any, shown: Any) -> bool:
    if isinstance(sent, dict) and isinstance(shown, dict):
        return any(_is_converted(sent[key], shown[key]) for key in sent.keys() & shown.keys())
    if isinstance(sent, list) and isinstance(shown, list):
        return any(map(_is_converted, sent, shown))
    if isinstance(shown, int | Decimal) and not isinstance(shown, bool):
        try:
            return bool(Decimal(str(sent)) != shown)
        except ArithmeticError:
            return True
    return isinstance(shown, dict | list) or (isinstance(shown, str) and type(sent) is not str)
