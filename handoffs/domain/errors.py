"""Refusals. Actions raise them; `api/` and `web/` each translate them in one place."""

from collections.abc import Iterable
from typing import NamedTuple

MOST_ERRORS = 100


class FieldError(NamedTuple):
    field: str
    message: str


class Refusal(Exception):
    """A request that Handrail declines: `code` is stable, and `detail` says what to do."""

    status = 400

    def __init__(self, code: str, detail: str, errors: Iterable[FieldError] = ()) -> None:
        super().__init__(detail)
        self.code = code
        self.detail = detail
        self.errors = list(errors)


class Unauthorized(Refusal):
    status = 401


class Forbidden(Refusal):
    status = 403


class NotFound(Refusal):
    status = 404

    def __init__(self, what: str) -> None:
        super().__init__("not_found", f"There is no such {what}, or it is not yours to see.")


class Conflict(Refusal):
    status = 409


class TooLarge(Refusal):
    status = 413


class Invalid(Refusal):
    status = 422

    def __init__(self, errors: Iterable[FieldError], *, code: str = "invalid") -> None:
        errors = list(errors)
        detail = " ".join(f"{field}: {message}" for field, message in errors[:3])
        if len(errors) > 3:
            detail += f" And {len(errors) - 3} more."
        super().__init__(code, detail, errors[:MOST_ERRORS])

    @classmethod
    def one(cls, field: str, message: str, *, code: str = "invalid") -> "Invalid":
        return cls([FieldError(field, message)], code=code)


class TooMany(Refusal):
    status = 429
