"""Separation of duties: the rules of `not_by`, and the email addresses in a payload."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from handoffs.domain import paths
from handoffs.domain.errors import FieldError

_SEPARATORS = re.compile(r'[\s<>(),;:"\[\]]+')
_UNUSUAL = re.compile(r"[^a-z0-9@.'_+-]+")


class Exclusion(msgspec.Struct, frozen=True, kw_only=True):
    """It has a `field` or a `deciders_of`."""

    field: str = ""  # a path in the payload, in which `*` is any row
    deciders_of: str = ""  # a kind of handoff
    every_stage: bool = False  # it is a whole rule's, so it binds the stages of other rules too
    owed: str = ""  # on a call that waits while a handoff is owed: that kind, whose rule this is

    def __str__(self) -> str:
        return self.field or f"the deciders of {self.deciders_of}"


def addresses(text: str) -> list[str]:
    """As accounts spell them. `Ann <ANN@example.org>` gives one, and a mere name none.

    `a/b@example.org` may be an address, or a label and an address, so it gives both.
    """
    normal = unicodedata.normalize("NFKC", text).lower()
    plain = "".join(c for c in normal if c.isprintable() or c.isspace())
    words = (*_SEPARATORS.split(plain), *_UNUSUAL.split(plain))
    return list(dict.fromkeys(word.strip(".'") for word in words if "@" in word[1:-1]))


def _values(value: Any, path: paths.Path) -> Iterator[Any]:
    if not path:
        yield from value if isinstance(value, list) else [value]
    elif path[0] == "*" and isinstance(value, list | dict):
        for _, item in paths.children(value):
            yield from _values(item, path[1:])
    else:
        yield from _values(paths.get(value, path[:1]), path[1:])


def emails_at(payload: dict[str, Any], field: str) -> list[str]:
    texts = (value for value in _values(payload, paths.split(field)) if isinstance(value, str))
    return [email for text in texts for email in addresses(text)]


def unknown_people(rules: Iterable[Exclusion], payload: dict[str, Any]) -> list[FieldError]:
    """The fields that do not say whom they exclude. An empty list says nobody."""
    message = "Give an email address here, because that person may not decide this handoff."
    return [
        FieldError(field, message)
        for field in dict.fromkeys(rule.field for rule in rules if rule.field)
        if not all(
            isinstance(value, str) and addresses(value)
            for value in _values(payload, paths.split(field))
        )
    ]
