"""Single values as the text of a control, and back."""

import re
from decimal import Decimal
from typing import Any

from handoffs.domain import jsontext
from handoffs.domain.paths import MISSING
from handoffs.pages.values.nodes import Node

_NUMBER = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]{1,4})?")


def newlines(text: str) -> str:
    """Browsers send every line break as CRLF, whatever the page held."""
    return text.replace("\r\n", "\n").replace("\r", "\n")


def choices(node: Node) -> dict[str, Any]:
    """A select's values by their text. Plain words stand for themselves, and the rest are JSON."""
    options = [True, False] if node.shape == "boolean" else node.schema["enum"]
    if not node.is_blank:
        options = [*options, node.value]
    options = [option for option in options if option is not None]
    words = all(isinstance(option, str) and option.isprintable() and option for option in options)
    return {str(option) if words else jsontext.dumps(option): option for option in options}


def text_of(node: Node) -> str:
    if node.is_blank:
        return ""
    if node.shape in ("boolean", "choice"):
        return next(k for k, option in choices(node).items() if jsontext.same(option, node.value))
    return newlines(node.value) if node.shape == "string" else jsontext.dumps(node.value)


def value_of(node: Node, text: str) -> Any:
    """What `text` means here. Raises ValueError with a sentence for the reviewer."""
    text, shape = newlines(text), node.shape
    if text == text_of(node):
        return node.value
    if shape == "string":
        had_crlf = isinstance(node.value, str) and "\r\n" in node.value
        return text.replace("\n", "\r\n") if had_crlf else text
    if not text.strip() and (node.is_blank or node.nullable):
        return MISSING if node.value is MISSING else None
    if shape == "pairs":
        return _pairs(text)
    if shape == "number":
        number = _number(text.strip())
        return node.value if jsontext.same(number, node.value) else number
    if text not in choices(node):
        raise ValueError("Choose one of the options.")
    return choices(node)[text]


def _number(text: str) -> int | Decimal:
    if not _NUMBER.fullmatch(text):
        raise ValueError("Enter a number, such as 1250 or 12.50, without commas or units.")
    try:
        return jsontext.loads(str(Decimal(text)))
    except ValueError:
        raise ValueError(f"Use at most {jsontext.MOST_DIGITS} digits.") from None


def _pairs(text: str) -> dict[str, str]:
    lines = [line.partition(":") for line in text.split("\n") if line.strip()]
    pairs = {name.strip(): value.strip() for name, colon, value in lines if colon}
    if len(pairs) < len(lines):
        raise ValueError("Write each line as a different name, a colon and a value.")
    return pairs
