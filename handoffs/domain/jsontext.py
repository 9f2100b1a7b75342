"""The one JSON codec. It keeps key order, big integers and every digit of a decimal."""

import hashlib
import re
from collections.abc import Iterator
from decimal import Decimal, InvalidOperation
from typing import Any

import msgspec

from handoffs.domain import paths
from handoffs.domain.errors import FieldError, Invalid

# Arithmetic on 1e999999999 would take minutes, and no quantity needs more than this.
MOST_DIGITS = 1000
_TOO_LONG = f"a number may have at most {MOST_DIGITS} digits, counting its signs and exponent"
_MOST_ZEROS = 15

Raw = msgspec.Raw

_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")


def _decimal(text: str) -> Decimal:
    try:
        number = Decimal(text)
    except InvalidOperation:
        raise ValueError(_TOO_LONG) from None
    stored = str(number)
    # Decimal would write 1e0 as 1, which the agent would read back as an integer.
    if stored.lstrip("-").isdigit():
        number = Decimal(stored := f"{stored}.0")
    # The stored form may be the longer one, and must pass when it is read again.
    if len(text) > MOST_DIGITS or len(stored) > MOST_DIGITS or abs(number.adjusted()) > MOST_DIGITS:
        raise ValueError(_TOO_LONG)
    return number


def _shortest(number: Decimal) -> Raw:
    digits = f"{number:f}" if number else "0"
    return Raw(digits.rstrip("0").rstrip(".") if "." in digits else digits)


_encoder = msgspec.json.Encoder(decimal_format="number")
_value_encoder = msgspec.json.Encoder(decimal_format=_shortest, order="sorted")
_sorting_encoder = msgspec.json.Encoder(decimal_format="number", order="sorted")
_decoder = msgspec.json.Decoder(float_hook=_decimal)

encode = _encoder.encode
loads = _decoder.decode


def dumps(value: Any) -> str:
    return encode(value).decode()


def shown(value: Any) -> str:
    """For people to read: 1E+3 is 1000, unless the zeros would be too many to count."""
    if isinstance(value, Decimal) and abs(value.adjusted()) <= _MOST_ZEROS:
        return f"{value:f}"
    return dumps(value)


def decoder(type: Any) -> "msgspec.json.Decoder[Any]":
    """Reads JSON into `type`, with the same care for the numbers in its untyped parts."""
    return msgspec.json.Decoder(type, float_hook=_decimal)


def fingerprint(value: Any, *, salt: str = "") -> str:
    """A hash that ignores key order."""
    return hashlib.sha256(salt.encode() + _sorting_encoder.encode(value)).hexdigest()


def request_fingerprint(kind: str, payload: Any) -> str:
    return value_fingerprint([kind, payload])[:32]


def value_fingerprint(value: Any) -> str:
    """A hash that also ignores how a number is written: 5.0 equals 5."""
    return hashlib.sha256(_value_encoder.encode(value)).hexdigest()


def parse(body: bytes, *, max_depth: int, field: str = "body") -> Any:
    """Reads JSON from outside, refusing what could not be stored or shown."""
    too_deep = f"Nested more than {max_depth} levels deep. Flatten it."
    try:
        value = loads(body.removeprefix(b"\xef\xbb\xbf"))
    except RecursionError:
        raise Invalid.one(field, too_deep, code="too_deep") from None
    except ValueError as error:
        # The parser says "truncated" for this too.
        halved = " Or it holds half of a surrogate pair." if _SURROGATE.search(body) else ""
        message = f"Not valid UTF-8 JSON: {error}.{halved}"
        raise Invalid.one(field, message, code="bad_json") from None
    # Both walks are skipped where the text shows that they can find nothing.
    if body.count(b"[") + body.count(b"{") > max_depth and depth(value) > max_depth:
        raise Invalid.one(field, too_deep, code="too_deep")
    if b"\\u0000" in body and (place := next(_nuls(value, ()), None)) is not None:
        message = "Holds a NUL character. Remove it, or send binary data as base64."
        raise Invalid([FieldError(paths.join(place).replace("\0", "\\0") or field, message)])
    return value


def depth(value: Any) -> int:
    levels, layer = 0, [value]
    while layer := [item for item in layer if isinstance(item, dict | list)]:
        levels += 1
        layer = [v for item in layer for v in (item.values() if isinstance(item, dict) else item)]
    return levels


def _nuls(value: Any, place: paths.Path) -> Iterator[paths.Path]:
    if isinstance(value, str) and "\0" in value:
        yield place
    for key, item in paths.children(value):
        if "\0" in key:
            yield (*place, key)
        yield from _nuls(item, (*place, key))


def type_name(value: Any) -> str:
    """A JSON type, in the words of an error message."""
    match value:
        case None:
            return "null"
        case bool():
            return "true or false"
        case str():
            return "text"
        case list():
            return "a list"
        case dict():
            return "an object"
    return "a number"


def same(left: Any, right: Any) -> bool:
    """Equality as JSON means it: 1 equals 1.0, and neither equals true."""
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(same(v, right[k]) for k, v in left.items())
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(same, left, right))
    return isinstance(left, bool) == isinstance(right, bool) and bool(left == right)
