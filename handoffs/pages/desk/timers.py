"""A handoff's clock in words: the time left, what follows, and how the deadline was reached."""

from datetime import datetime, timedelta
from itertools import islice
from typing import NamedTuple
from zoneinfo import ZoneInfo

from django.utils.html import format_html
from django.utils.safestring import SafeString

from handoffs import clock
from handoffs.domain.clocks import HOLD
from handoffs.domain.hours import format_period
from handoffs.domain.kinds import NEEDS_INFO
from handoffs.domain.states import ACCEPTED, BY_FALLBACK, EARNED, PENDING, REJECTED
from handoffs.models import Handoff
from handoffs.pages.icons import icon
from handoffs.queries.clocks import clock_of, clock_start, running_calendar
from handoffs.queries.decisions import outcome_label, status_words
from handoffs.queries.kinds import calendar_of, rules_of
from handoffs.queries.objections import may_fall_back
from handoffs.wording import times
from handoffs.wording.names import Names

MOST_PERIODS = 20
TONES = {ACCEPTED: "ok", REJECTED: "danger"}


def timer(handoff: Handoff, now: datetime, names: Names) -> SafeString:
    """`data-left` and `data-runs` let the page count down until the clock next stops."""
    if handoff.status != PENDING:
        return _ending(handoff)
    if handoff.final_at:
        return format_html(
            '<span class="timer">{}<b>Decided, not yet final</b></span>', icon("check")
        )
    if now >= handoff.due_at:
        late = (now - handoff.due_at).total_seconds()
        return format_html(
            '<span class="timer danger">{}<b data-left="{}">Overdue by {}</b></span>'
            '<span class="then">{}</span>',
            icon("triangle-alert"),
            -int(late),
            times.duration(late),
            _next_step(handoff, names),
        )
    calendar = calendar_of(handoff)
    # No hold stops the time to a deadline that the payload set.
    is_fixed = clock_of(handoff).payload_deadline(calendar, clock_start(handoff), handoff.due_at)
    running = calendar if is_fixed else running_calendar(handoff)
    left = running.between(now, handoff.due_at)
    opens, closes = next(running.periods(now))
    paused, at_risk = opens > now, now >= handoff.warn_at
    pause = format_html('<span class="paused"> (paused until {})</span>', times.instant(opens))
    return format_html(
        '<span class="timer {}">{}{}<b data-left="{}" data-runs="{}"{}>{} left</b></span>{}'
        '<span class="then"><span class="comma">, </span>then {}</span>',
        "warn" if at_risk else "",
        icon("pause" if paused else "clock"),
        "At risk: " if at_risk else "",
        int(left),
        0 if paused else int((closes - now).total_seconds()),
        " data-working" if calendar.week else "",
        times.duration(left, days=not calendar.week),
        pause if paused else "",
        _after_the_deadline(handoff, names),
    )


def _after_the_deadline(handoff: Handoff, names: Names) -> str:
    sla = rules_of(handoff).sla
    if ahead := sla.escalate[handoff.escalation_level :]:
        step = ahead[0]
        return f"goes to {names.team(step.to)}{_later(step.after)}"
    if sla.expire_after is not None:
        return _expiry(handoff) + _later(sla.expire_after)
    return "it is overdue again" if handoff.breached_at else "the managers are told"


def _later(seconds: int) -> str:
    return f" {times.duration(seconds, days=False)} later" if seconds else ""


def _expiry(handoff: Handoff) -> str:
    rules = rules_of(handoff)
    if rules.on_expiry and may_fall_back(handoff):
        return f"falls back to “{outcome_label(rules, rules.on_expiry)}”"
    return "expires"


def _steps_ahead(handoff: Handoff, names: Names) -> list[tuple[datetime, str]]:
    steps = zip(handoff.escalate_at, rules_of(handoff).sla.escalate, strict=False)
    ahead = [(at, f"goes to {names.team(step.to)}") for at, step in steps]
    ahead = ahead[handoff.escalation_level :]
    if handoff.expires_at:
        ahead = [step for step in ahead if step[0] <= handoff.expires_at]
        ahead.append((handoff.expires_at, _expiry(handoff)))
    return ahead


def _next_step(handoff: Handoff, names: Names) -> SafeString:
    if ahead := _steps_ahead(handoff, names):
        words = f"{ahead[0][1]} {times.instant(ahead[0][0])}"
    else:
        words = f"now with {names.team(handoff.teams[-1])}"
    return format_html('<span class="comma">, </span>{}', words)


_NO_PERSON = {BY_FALLBACK: " by fallback", EARNED: " with no review"}


def _ending(handoff: Handoff) -> SafeString:
    outcome = outcome_label(rules_of(handoff), handoff.outcome) if handoff.outcome else ""
    is_sent_back = handoff.outcome == NEEDS_INFO.id
    is_void = handoff.status == ACCEPTED and handoff.void_cause
    return format_html(
        '<span class="badge ended {}">{}{}</span> <span class="then">{}{}{}</span>',
        "warn" if is_void or is_sent_back else TONES.get(handoff.status, ""),
        status_words(handoff).capitalize(),
        ", now void" if is_void else _NO_PERSON.get(handoff.origin or "", ""),
        f"{outcome}, " if outcome and not is_sent_back else "",
        times.instant(handoff.ended_at or handoff.due_at),
        ", late" if handoff.breached_at else "",
    )


class Working(NamedTuple):
    """How the deadline was reached. Its periods are in the calendar's own time zone."""

    allowed: str
    time_zone: str | None  # None where the clock never stops
    lines: list[tuple[str, str, str]]  # the day, its hours or holiday, and what they count for
    is_cut: bool
    ahead: list[tuple[datetime, str]]
    start: datetime
    changes: list[str]  # whatever else has moved it


def working(handoff: Handoff, names: Names) -> Working:
    calendar = calendar_of(handoff)
    allowed = times.duration(rules_of(handoff).sla.within, days=not calendar.week)
    ahead = (
        _steps_ahead(handoff, names) if handoff.status == PENDING and not handoff.final_at else []
    )
    began, changes = clock_start(handoff), _changes(handoff)
    if calendar.week is None:
        return Working(allowed, None, [], False, ahead, began, changes)
    zone, lines = ZoneInfo(calendar.time_zone), []
    periods = list(
        islice(running_calendar(handoff).worked(began, handoff.due_at), MOST_PERIODS + 1)
    )
    day = began.astimezone(zone).date()
    for opens, closes in periods[:MOST_PERIODS]:
        start, end = opens.astimezone(zone), closes.astimezone(zone)
        while day < start.date():
            if calendar.week[day.weekday()] and (holiday := calendar.holiday(day)):
                lines.append((times.day_name(day), holiday, "–"))
            day += timedelta(days=1)
        hours = format_period((start.hour * 60 + start.minute, end.hour * 60 + end.minute))
        lines.append((times.day_name(start), hours, times.duration(closes - opens)))
    is_cut = len(periods) > MOST_PERIODS
    return Working(allowed, calendar.time_zone, lines, is_cut, ahead, began, changes)


def _changes(handoff: Handoff) -> list[str]:
    own, calendar, began = clock_of(handoff), calendar_of(handoff), clock_start(handoff)
    found = []
    if began < handoff.opened_at:
        found.append("It carries on the clock of the request that was sent back.")
    for pause in (pause for pause in own.pauses if pause.end > began):
        length = times.duration(calendar.between(pause.start, pause.end), days=False)
        span = f"from {times.instant(pause.start)} to {times.instant(pause.end)}"
        cause = "A hold" if pause.cause == HOLD else "A question to the agent"
        if pause.end > clock.now():
            found.append(f"{cause} stops the clock {span} at the latest: up to {length}.")
        else:
            found.append(f"{cause} stopped the clock {span}: {length}.")
    if own.due_by:
        found.append(
            f"The request itself says {times.instant(own.due_by)}. "
            "The earlier of the two counts, and no hold moves this one."
        )
    for each in own.extensions:
        length = times.duration(each.seconds, days=not calendar.week)
        found.append(f"A manager added {length}, {times.instant(each.at)}.")
    return found
