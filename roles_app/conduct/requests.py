"""What agents send."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Annotated, Any

from pydantic import AwareDatetime, BeforeValidator, Field, WithJsonSchema

from handoffs import clock
from handoffs.domain.errors import Invalid
from handoffs.domain.requests import Name
from roles_app.gate.requests import InRole, Number
from roles_app.spec.model.conduct import Context

LARGEST = 10**18
YEAR = timedelta(days=366)


def _instant(value: Any) -> datetime:
    try:
        return datetime.fromisoformat(value.upper())
    except (AttributeError, ValueError):
        raise ValueError("write an instant such as 2027-03-01T09:30:00Z") from None


Instant = Annotated[AwareDatetime, BeforeValidator(_instant)]
Value = Annotated[
    Decimal,
    Field(ge=-LARGEST, le=LARGEST),
    Number,
    WithJsonSchema({"type": "number", "minimum": -LARGEST, "maximum": LARGEST}),
]


class Announcing(InRole):
    event: Name
    facts: dict[str, Any] = Field(
        {}, description="For conditions, and for the roles that it fires."
    )
    context: Context | None = Field(None, description="Left out, each role's own counts.")
    at: Instant | None = Field(None, description="When it happens. Default: now.")
    run_id: Name | None = None


class Recording(InRole):
    metric: Name
    value: Value | None = Field(None, description="A counter adds it, and 1 if it is left out.")
    labels: Annotated[dict[Name, Name], Field(max_length=20)] = {}
    at: Instant | None = Field(None, description="When it was measured. Default: now.")
    run_id: Name | None = None


def instant_within(at: datetime | None, *, ahead: timedelta, words: str) -> datetime:
    now = clock.now()
    if at and not now - YEAR <= at <= now + ahead:
        raise Invalid.one("at", f"This must lie between a year ago and {words}.")
    return at.astimezone(UTC) if at else now
