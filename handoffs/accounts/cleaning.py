"""Checks on what people type, shared by the commands and the pages."""

import re
import unicodedata
import zoneinfo
from functools import cache

from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.core.validators import validate_email

from handoffs.accounts.models import User
from handoffs.domain.errors import FieldError, Invalid
from handoffs.domain.kinds import ID

NAME_LENGTH = 100
_EMAIL_LENGTH = 254
# Controls, surrogates and line breaks. Joiners are left alone, since some scripts need them.
_UNWRITABLE = ("Cc", "Cs", "Zl", "Zp")
_REORDERING = re.compile("[\u202a-\u202e\u2066-\u2069]")


def email(text: str) -> str:
    text = text.strip()
    try:
        # Only ASCII, so that no two addresses look alike, or become one in lower case.
        if len(text) <= _EMAIL_LENGTH and text.isascii() and text.isprintable():
            validate_email(text)
            return text.lower()
    except ValidationError:
        pass
    raise Invalid.one("email", "Enter an email address, such as clerk@example.org.")


def line(text: str, field: str, *, required: bool = False, length: int = NAME_LENGTH) -> str:
    """A name or a label."""
    text = " ".join(text.split())
    if required and not text:
        raise Invalid.one(field, "Write something here.")
    if len(text) > length:
        raise Invalid.one(field, f"Use at most {length} characters.")
    if _REORDERING.search(text) or any(unicodedata.category(c) in _UNWRITABLE for c in text):
        raise Invalid.one(field, "Leave out control characters.")
    return text


def team_id(text: str, field: str) -> str:
    text = text.strip()
    if not ID.fullmatch(text):
        message = "Write a team as a spec does, such as finance-leads: letters, digits, - _ and ."
        raise Invalid.one(field, message)
    return text


@cache
def time_zones() -> list[str]:
    return sorted(zoneinfo.available_timezones() - {"Factory", "localtime"})


def time_zone(text: str) -> str:
    if text and text not in time_zones():
        raise Invalid.one("time_zone", "Choose a time zone from the list.")
    return text


def password(text: str, user: User) -> str:
    try:
        validate_password(text, user)
    except ValidationError as error:
        raise Invalid(FieldError("password", message) for message in error.messages) from None
    return text
