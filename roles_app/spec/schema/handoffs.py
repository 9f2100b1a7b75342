"""Calendars, SLAs and handoffs, as written."""

import re
from datetime import date
from decimal import Decimal
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, WithJsonSchema

from handoffs.domain.days import parse_range
from handoffs.domain.kinds import Display
from roles_app.spec.schema.base import (
    Allowance,
    Branch,
    Flag,
    Id,
    Integer,
    Json,
    Many,
    Name,
    Node,
    Text,
    Window,
    WorkingTime,
    choice,
)

Rationale = Literal["required", "optional"]


def _days(value: Any) -> tuple[date, ...]:
    return parse_range(str(value))


def _share(value: Any) -> float:
    """`75%` or 0.75. A bare 75 can only be a percentage."""
    parts = re.fullmatch(r"([0-9]{0,3}\.?[0-9]{1,9})\s*(%?)", str(value).strip())
    if parts and (parts[2] or Decimal(parts[1]) != 1):
        share = Decimal(parts[1]) / (100 if parts[2] or Decimal(parts[1]) > 1 else 1)
        if 0 < share <= 1:
            return float(share)
    raise ValueError(f"'{value}' is not a share of the time. Write it as 75%, up to 100%.")


def _rationale(value: Any) -> Any:
    return {True: "required", False: "optional"}[value] if isinstance(value, bool) else value


def _periods(value: Any) -> Any:
    return () if value is None else value


def _rate(value: Any) -> float:
    """A bare number above 1 could be a count, or one in so many."""
    text = str(value).strip()
    try:
        if (rate := _share(text)) >= 0.0001 and (text.endswith("%") or Decimal(text) < 1):
            return rate
    except ValueError:
        pass
    raise ValueError(f"'{value}' is not a share of the calls. Write it as 10%, from 0.01% to 100%.")


Rate = Annotated[float, BeforeValidator(_rate), WithJsonSchema({"type": ["string", "number"]})]
Days = Annotated[tuple[date, ...], BeforeValidator(_days), WithJsonSchema({"type": "string"})]
Share = Annotated[float, BeforeValidator(_share), WithJsonSchema({"type": ["string", "number"]})]


class Holidays(Node):
    """Days on which the clock stops."""

    country: Text = ""
    subdivision: Text = ""
    dates: Many[Days] = ()
    half_days: dict[Name, Many[Text]] = {}
    working_days: Many[Days] = ()
    icalendar: str = ""


class Calendar(Node):
    """Working hours. Without `hours`, every day counts whole, apart from holidays."""

    time_zone: Name
    hours: dict[Name, Annotated[Many[Text], BeforeValidator(_periods)]] | None = None
    holidays: Holidays | None = None


class Escalation(Node):
    """Adds a team to those who may decide. `after` counts from the breach."""

    after: WorkingTime = 0
    to: Name


class Sla(Node):
    """Who decides, by when, and what follows a breach."""

    team: Name
    within: Allowance
    calendar: Name | None = None
    warn_at: Share = 0.75
    escalate: tuple[Escalation, ...] = ()
    expire_after: WorkingTime | None = None
    outside_hours: Text = ""
    max_hold: WorkingTime = 0
    due_from: Name | None = None


class PayloadField(Node):
    """A value in a payload, an answer, a brief or a deliverable. A bare name takes any JSON."""

    shorthand = "name"

    name: Text = Field()
    label: Text = ""
    help: Text = ""
    json_schema: Json = Field(default=None, alias="schema")
    optional: Flag = False
    editable: Flag = False
    display: Annotated[Display, choice(Display)] = "auto"


class Outcome(Node):
    """One of the reviewer's buttons."""

    shorthand = "id"

    id: Id
    label: Text = ""
    accepts: Flag | None = None
    resume_branch: Branch | None = None


class NotBy(Node):
    """Who may not decide: those whom the payload names, and those who decided other handoffs."""

    fields: Many[Name] = ()
    deciders_of: Many[Name] = ()


class Stage(Node):
    """A team that must agree, in its turn, where `when` holds."""

    id: Id
    when: Text = ""
    otherwise: Flag = False
    sla_ref: Text = ""
    approvals: Annotated[Integer, Field(ge=1, le=100)] = 1
    also: Many[Name] = ()
    not_by: NotBy | None = None
    assign_to: Text = ""


class Autonomy(Node):
    """Once `after` calls in a row were approved unchanged, people review only a `sample`."""

    when: Text = ""
    after: Annotated[Integer, Field(ge=1, le=1_000_000)]
    sample: Rate


class Handoff(Node):
    """A decision that the role hands to people."""

    handoff_id: Id
    title: Text = ""
    step: Many[Id] = ()
    trigger: Text = ""
    payload_to_human: Many[PayloadField] = ()
    acceptance_condition: Text = ""
    shows: Many[Name] = ()
    answers: Many[PayloadField] = ()
    rationale: Annotated[Rationale, choice(Rationale), BeforeValidator(_rationale)] = "optional"
    approvals: Annotated[Integer, Field(ge=1, le=100)] = 1
    outcomes: Many[Outcome] = ()
    resume_branch: Branch | None = None
    sla_ref: Text = ""
    stages: tuple[Stage, ...] = ()
    not_by: NotBy | None = None
    assign_to: Text = ""
    on_expiry: Id | None = None
    autonomy: Autonomy | None = None
    undo_window: Window = 0
