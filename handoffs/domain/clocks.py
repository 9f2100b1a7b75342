"""A handoff's clock, where it departs from its SLA: pauses, extensions and an earlier start.

A pause is stored as an interval, and every deadline is derived from the intervals. It has an end
from the moment that it begins, so the deadlines are right even if nobody comes back to end it.
These structs are stored as JSON, so a new field needs a default.
"""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, Final, Literal

import msgspec
from msgspec.structs import replace

from handoffs.domain.calendars import Calendar, Period
from handoffs.domain.slas import Deadlines, Sla

Cause = Literal["hold", "question"]
HOLD: Final = "hold"
QUESTION: Final = "question"


class Pause(msgspec.Struct, frozen=True):
    cause: Cause
    start: datetime
    end: datetime


class Extension(msgspec.Struct, frozen=True):
    at: datetime
    seconds: int  # of working time


class Paused(Calendar, frozen=True, kw_only=True):
    """The working time of `calendar`, without the pauses."""

    calendar: Calendar
    pauses: tuple[Pause, ...]  # in order of their starts; they may overlap

    def periods(self, start: datetime) -> Iterator[Period]:
        for opens, closes in self.calendar.periods(start):
            for pause in self.pauses:
                if pause.start < closes and pause.end > opens:
                    if pause.start > opens:
                        yield opens, pause.start
                    opens = pause.end
            if opens < closes:
                yield opens, closes


class StageClock(msgspec.Struct, frozen=True, omit_defaults=True):
    """What is kept of a stage's clock when the handoff leaves that stage."""

    started_at: datetime
    extensions: tuple[Extension, ...] = ()
    breached_at: datetime | None = None
    result: str | None = None  # its item in the handoff's `stage_results`
    escalated_at: tuple[datetime, ...] = ()  # the escalations that had happened
    sent_back: bool = False  # it belongs to the handoff that this one revises


class Clock(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    started_at: datetime | None = None  # where it carries on an older clock
    due_by: datetime | None = None  # from the payload; no pause moves it
    pauses: tuple[Pause, ...] = ()  # of every stage so far
    extensions: tuple[Extension, ...] = ()
    other_stages: dict[str, StageClock] = {}

    @property
    def extended(self) -> int:
        return sum(extension.seconds for extension in self.extensions)

    def running(self, calendar: Calendar) -> Calendar:
        """The time in which this clock runs."""
        return Paused(calendar=calendar, pauses=self.pauses) if self.pauses else calendar

    def held(self, calendar: Calendar, start: datetime, end: datetime) -> float:
        """The working seconds between two instants for which it stood still."""
        return calendar.between(start, end) - self.running(calendar).between(start, end)

    def paused(self, cause: Cause, start: datetime, end: datetime) -> "Clock":
        pauses = sorted([*self.pauses, Pause(cause, start, end)], key=lambda pause: pause.start)
        return replace(self, pauses=tuple(pauses))

    def resumed(self, now: datetime, cause: Cause | None = None) -> "Clock":
        """With the pauses of one cause, or all of them, ended by now."""
        ended = (
            replace(pause, end=min(pause.end, now)) if cause in (None, pause.cause) else pause
            for pause in self.pauses
        )
        return replace(self, pauses=tuple(pause for pause in ended if pause.start < pause.end))

    def payload_deadline(
        self, calendar: Calendar, start: datetime, latest: datetime
    ) -> datetime | None:
        """`due_by` with the extensions, unless that is after `latest`. Pauses do not count."""
        if self.due_by is None or self.due_by > latest:
            return None
        due_at = calendar.add(max(self.due_by, start), self.extended)
        return due_at if due_at <= latest else None

    def deadlines(self, sla: Sla, calendar: Calendar, start: datetime) -> Deadlines:
        running, allowed = self.running(calendar), sla.within + self.extended
        warn_at, due_at = running.add(start, allowed * sla.warn_at), running.add(start, allowed)
        if sooner := self.payload_deadline(calendar, start, due_at):
            warning = calendar.add(start, calendar.between(start, sooner) * sla.warn_at)
            warn_at, due_at = min(warn_at, warning), sooner
        return Deadlines(
            warn_at,
            due_at,
            [running.add(due_at, step.after) for step in sla.escalate],
            None if sla.expire_after is None else running.add(due_at, sla.expire_after),
        )


def read_instant(value: Any) -> datetime | None:
    """None unless it is an ISO 8601 date and time with an offset."""
    try:
        instant = datetime.fromisoformat(value.strip().upper())
        return instant.astimezone(UTC) if instant.tzinfo else None
    except (AttributeError, ValueError, OverflowError):
        return None
