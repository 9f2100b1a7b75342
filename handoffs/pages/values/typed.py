"""Single values as the text of a control, and back."""

import re
from decimal import Decimal
from typing import Any

from handoffs.domain import jsontext
from handoffs.pages.values.nodes import Node

_NUMBER = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]{1,4})?")
_DECIMAL_COMMA = re.compile(r"[+-]?([0-9]+,[0-9]{1,2}|0,[0-9]+)")
# Thousands, then perhaps a fraction behind another mark: 1,200.50 or 1.200,50 or 1 200.
_GROUPED = re.compile(
    r"(?P<whole>[+-]?[1-9][0-9]{0,2}(?P<mark>[,.' \xa0\u202f])[0-9]{3}((?P=mark)[0-9]{3})*)"
    r"((?!(?P=mark))[.,](?P<fraction>[0-9]+))?"
)
_EITHER_WAY = re.compile(r"[+-]?[1-9][0-9]{0,2}(,[0-9]{3}|\.[0-9]{2}0)")
_THREE_DECIMALS = re.compile(r"\.[0-9]{3}")
_LOOKS_LIKE = {
    "number": re.compile(r"-?(0|[1-9][0-9]*)([.,][0-9]+)*"),
    "boolean": re.compile("true|false", re.IGNORECASE),
}


def newlines(text: str) -> str:
    """Browsers send every line break as CRLF, whatever the page held."""
    return text.replace("\r\n", "\n").replace("\r", "\n")


def choices(node: Node) -> dict[str, Any]:
    """A select's values by their text. Plain words stand for themselves, and the rest are JSON."""
    options = [True, False] if node.shape == "boolean" else node.variant.keywords["enum"]
    words = all(isinstance(option, str) and option.isprintable() and option for option in options)
    return {str(option) if words else jsontext.dumps(option): option for option in options}


def text_of(node: Node) -> str:
    if node.is_blank:
        return ""
    if node.shape in ("boolean", "choice"):
        return next(k for k, option in choices(node).items() if jsontext.same(option, node.value))
    return newlines(node.value) if node.shape == "string" else jsontext.shown(node.value)


def value_of(node: Node, text: str) -> Any:
    """What `text` means here. Raises ValueError with a sentence for the reviewer."""
    text = newlines(text)
    if text == text_of(node):
        return node.value
    is_empty = not (text if node.shape == "string" else text.strip())
    if is_empty and (node.is_blank or node.blank_is_none):
        return node.value if node.is_blank else None
    if node.shape == "string":
        return _text(node, text)
    if node.shape == "number":
        number = _number(node, text.strip())
        return node.value if jsontext.same(number, node.value) else number
    if text not in choices(node):
        raise ValueError("Choose one of the options.")
    return choices(node)[text]


def _text(node: Node, text: str) -> str:
    if node.was_blank and not node.picked:  # nothing says which type is meant
        for variant in node.schema.variants:
            pattern = _LOOKS_LIKE.get("number" if variant.type == "integer" else variant.type)
            if pattern and pattern.fullmatch(text.strip()):
                raise ValueError("This could be text or another type. Choose its type beside it.")
    had_crlf = isinstance(node.value, str) and "\r\n" in node.value
    return text.replace("\n", "\r\n") if had_crlf else text


def _require_one_meaning(node: Node, text: str) -> None:
    """The last zero of 1.200 suggests thousands, unless the box came with three decimals."""
    if not _EITHER_WAY.fullmatch(text) or ("." in text and _THREE_DECIMALS.search(text_of(node))):
        return
    exact = text.replace(",", ".")
    fraction = exact.rstrip("0").rstrip(".")
    raise ValueError(f"This can be read in two ways. Enter {exact.replace('.', '')} or {fraction}.")


def _number(node: Node, text: str) -> int | Decimal:
    if not (is_whole := node.variant.type == "integer"):
        _require_one_meaning(node, text)
    if _DECIMAL_COMMA.fullmatch(text):
        text = text.replace(",", ".")
    elif not _NUMBER.fullmatch(text):
        if not (grouped := _GROUPED.fullmatch(text)):
            raise ValueError("Enter a number, such as 1250 or 12.50, without units.")
        text = f"{grouped['whole'].replace(grouped['mark'], '')}.{grouped['fraction'] or ''}"
    try:
        number = jsontext.loads(jsontext.shown(Decimal(text)))
    except ValueError:
        raise ValueError(f"Use at most {jsontext.MOST_DIGITS} digits.") from None
    # 1.000 is a thousand to some people, so it is not taken for 1.
    if is_whole and (number != int(number) or _GROUPED.fullmatch(text)):
        raise ValueError("Enter a whole number, in digits only.")
    return int(number) if is_whole else number
