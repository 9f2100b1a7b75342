"""A handoff's clock, and what it waits for."""

from datetime import datetime

from handoffs.domain import jsontext
from handoffs.domain.calendars import Calendar
from handoffs.domain.clocks import Clock
from handoffs.domain.questions import Question, read_questions
from handoffs.domain.states import PENDING
from handoffs.models import Handoff
from handoffs.queries.kinds import calendar_of, rules_of

_PLAIN = Clock()
_read_clock = jsontext.decoder(Clock).decode


def clock_of(handoff: Handoff) -> Clock:
    return _read_clock(handoff.clock) if handoff.clock else _PLAIN


def clock_start(handoff: Handoff) -> datetime:
    """From when the deadlines of its current stage count."""
    return clock_of(handoff).started_at or handoff.clock_started_at


def running_calendar(handoff: Handoff) -> Calendar:
    """Its working time, without its holds and questions."""
    return clock_of(handoff).running(calendar_of(handoff))


def hold_left(handoff: Handoff, now: datetime) -> float:
    """The working seconds for which its clock may still stand still."""
    if not (most := rules_of(handoff).sla.max_hold):
        return 0
    used = clock_of(handoff).held(calendar_of(handoff), clock_start(handoff), now)
    return max(round(most - used, 6), 0)


def open_questions(handoff: Handoff) -> list[Question]:
    """Oldest first."""
    if handoff.questions and handoff.status == PENDING:
        return read_questions(handoff.questions)
    return []
