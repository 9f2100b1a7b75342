"""An SLA, and the instants at which it acts."""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from handoffs.domain.calendars import ALWAYS, Calendar
from handoffs.domain.hours import parse_week

# The team that every manager is in. It is never stored as a membership.
MANAGERS = "managers"

DEFAULT_SITE_HOURS = Calendar(name="site", week=parse_week({"mon-fri": ["09:00-17:00"]}))


class Escalation(msgspec.Struct, frozen=True, kw_only=True):
    after: int  # working seconds from the breach
    to: str


class Deadlines(NamedTuple):
    warn_at: datetime
    due_at: datetime
    escalate_at: list[datetime]
    expires_at: datetime | None


class Sla(msgspec.Struct, frozen=True, kw_only=True):
    """Durations are working seconds. A `calendar` of None stands for the site's working hours."""

    id: str
    team: str
    within: int
    calendar: Calendar | None = ALWAYS
    warn_at: float = 0.75  # the share of `within`
    escalate: tuple[Escalation, ...] = ()  # in order of `after`
    expire_after: int | None = None  # from the breach
    outside_hours: "Sla | None" = None  # counts instead, for a stage that begins while closed
    max_hold: int = 0  # the most that holds and questions may stop its clock, in all
    due_from: str | None = None  # the path of an instant in the payload, which may come sooner

    @property
    def escalates_to(self) -> list[str]:
        return [step.to for step in self.escalate]

    def narrowed(self, other: "Sla", also: Collection[str]) -> "Sla":
        """Adding only teams that the other SLA adds too, or that its stage has as `also`."""
        night, others = self.outside_hours, other.outside_hours
        shared = None
        if night and others and night.team == others.team:
            shared = night.narrowed(others, [other.team, *also])
        allowed = {other.team, *other.escalates_to, *also}
        steps = tuple(step for step in self.escalate if step.to in allowed)
        return replace(self, escalate=steps, outside_hours=shared)

    def deadlines(self, opened_at: datetime, calendar: Calendar) -> Deadlines:
        due_at = calendar.add(opened_at, self.within)
        return Deadlines(
            calendar.add(opened_at, self.within * self.warn_at),
            due_at,
            [calendar.add(due_at, step.after) for step in self.escalate],
            None if self.expire_after is None else calendar.add(due_at, self.expire_after),
        )
