"""What every object in a spec shares, and the types of its values."""

import re
from decimal import Decimal
from typing import Annotated, Any, ClassVar, TypeVar, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    Strict,
    WithJsonSchema,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from handoffs.domain import durations
from handoffs.domain.kinds import ID
from handoffs.domain.payloads import suggestion
from roles_app.spec import notation
from roles_app.spec.reader import line_of, plain

T = TypeVar("T")

# No file can set this key, because the reader refuses NUL.
_ORIGIN = "\0origin"


def _text(value: Any) -> Any:
    """`version: 1.10` and `condition_id: true` mean their spelling."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | Decimal):
        return str(value)
    return value.strip() if isinstance(value, str) else value


def _name(text: str) -> str:
    if not text:
        raise ValueError("It is empty. Give it a value.")
    if len(text) > 200:
        raise ValueError("It is over 200 characters long. Shorten it.")
    if not text.isprintable():
        raise ValueError(f"'{text}' holds an invisible character. Type it again.")
    return text


def identifier(text: str) -> str:
    if not ID.fullmatch(text):
        example = notation.slug(text)[:100] or "approve-refund"
        raise ValueError(
            f"'{text}' is not an id. Use up to 100 letters, digits, '-', '_' and '.', "
            f"as in {example}."
        )
    return text


def _branch(text: str) -> str:
    identifier(notation.split_note(text)[0])
    return text


def _flag(value: Any) -> Any:
    words = {"true": True, "false": False}
    return words.get(value.strip().lower(), value) if isinstance(value, str) else value


def _number(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("It is true or false. Write a number.")
    return value


def _listed(value: Any) -> Any:
    """One name may stand for a list of one."""
    return [value] if isinstance(value, str) else value


def choice(literal: Any) -> BeforeValidator:
    """Letter case, spaces, hyphens and underscores do not matter."""

    def bare(text: str) -> str:
        return re.sub(rf"[{notation.DASHES}\s_]", "", text).casefold()

    options = {bare(option): option for option in get_args(literal)}

    def pick(value: Any) -> str:
        text = _text(value) if not isinstance(value, dict | list) else "…"
        if bare(text) not in options:
            hint = suggestion(text.lower(), get_args(literal))
            raise ValueError(f"'{text}' is not one of its values.{hint}")
        return str(options[bare(text)])

    return BeforeValidator(pick)


def duration(*, days: bool = True, least: int = 0) -> BeforeValidator:
    def parse(value: Any) -> int:
        return durations.whole_seconds(str(_text(value)), days=days, least=least)

    return BeforeValidator(parse)


_SCALAR = WithJsonSchema({"type": ["string", "number", "boolean"]})
_DURATION = WithJsonSchema({"type": "string", "examples": ["30 min", "4 h"]})

Text = Annotated[str, BeforeValidator(_text), _SCALAR]
Name = Annotated[Text, AfterValidator(_name)]
Id = Annotated[Text, AfterValidator(identifier)]
Branch = Annotated[Text, AfterValidator(_branch)]
Flag = Annotated[bool, Strict(), BeforeValidator(_flag)]
Integer = Annotated[int, Field(ge=-(10**15), le=10**15), BeforeValidator(_number)]
Count = Annotated[int, Field(ge=0, le=10**15), BeforeValidator(_number)]
Number = Annotated[Decimal, Field(ge=-(10**30), le=10**30), WithJsonSchema({"type": "number"})]
Json = Annotated[Any, AfterValidator(plain)]
Object = Annotated[dict[str, Any], AfterValidator(plain)]
Many = Annotated[
    tuple[T, ...], BeforeValidator(_listed), Field(json_schema_extra={"type": ["array", "string"]})
]

Timeout = Annotated[int, duration(least=1), _DURATION]
WorkingTime = Annotated[int, duration(days=False), _DURATION]
Allowance = Annotated[int, duration(days=False, least=1), _DURATION]
Window = Annotated[int, duration(), Field(le=24 * 3600), _DURATION]
Delay = Annotated[float, BeforeValidator(lambda value: durations.seconds(str(value))), _DURATION]


class Node(BaseModel):
    """A key with no value counts as left out."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    # The key that a bare value stands for, where the object may be written as one.
    shorthand: ClassVar[str | None] = None

    origin: SkipJsonSchema[Any] = Field(default=None, alias=_ORIGIN, exclude=True, repr=False)
    name: Text = ""
    description: Text = ""

    @model_validator(mode="before")
    @classmethod
    def _prepare(cls, value: Any) -> Any:
        if isinstance(value, dict):
            known = cls.keys()
            kept = {k: item for k, item in value.items() if item is not None or k not in known}
            return {**kept, _ORIGIN: value}
        if cls.shorthand and value is not None and not isinstance(value, list):
            return {cls.shorthand: value}
        return value

    @classmethod
    def keys(cls) -> dict[str, Any]:
        """Each key's type."""
        if cls not in _keys:
            fields = cls.model_fields.items()
            _keys[cls] = {f.alias or name: f.annotation for name, f in fields if name != "origin"}
        return _keys[cls]

    @classmethod
    def __get_pydantic_json_schema__(cls, core_schema: Any, handler: Any) -> Any:
        schema = handler(core_schema)
        if cls.shorthand:
            handler.resolve_ref_schema(schema)["type"] = ["object", "string"]
        return schema

    def line(self, *path: str | int) -> int:
        return line_of(self.origin, path)

    def has(self, key: str) -> bool:
        """Whether the file has the key, even with no value."""
        return key in (self.origin or ())


_keys: dict[type, dict[str, Any]] = {}
