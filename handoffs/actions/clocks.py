"""Changing a handoff's clock. Its deadline columns are then derived again, never adjusted."""

from datetime import datetime
from typing import Any

from django.conf import settings
from msgspec.structs import replace

from handoffs.domain import jsontext, paths
from handoffs.domain.clocks import Cause, Clock, StageClock, read_instant
from handoffs.domain.errors import FieldError
from handoffs.domain.kinds import NEEDS_INFO, Rules
from handoffs.domain.stages import Route, Stage
from handoffs.domain.states import BREACHED
from handoffs.models import Handoff
from handoffs.queries.clocks import clock_of, clock_start, running_calendar
from handoffs.queries.kinds import calendar_of, route_of, rules_of


def set_clock(handoff: Handoff, clock: Clock, now: datetime) -> None:
    """For the stage that it is at. Time that was granted before expiry is kept."""
    sla, calendar, expires_at = rules_of(handoff).sla, calendar_of(handoff), handoff.expires_at
    derived = clock_of(handoff).deadlines(sla, calendar, clock_start(handoff)).expires_at
    was_put_off = expires_at and derived and expires_at > derived
    left = running_calendar(handoff).between(now, expires_at) if expires_at and was_put_off else 0
    _derive(handoff, clock)
    if left:
        _put_off_expiry(handoff, now, left)
    if handoff.warn_at > now and handoff.breached_at is None:
        handoff.warned = False


def _derive(handoff: Handoff, clock: Clock) -> None:
    handoff.clock = None if clock == Clock() else jsontext.dumps(clock)
    found = clock.deadlines(rules_of(handoff).sla, calendar_of(handoff), clock_start(handoff))
    done = handoff.escalation_level  # those that have happened stay as they were
    handoff.escalate_at = [*handoff.escalate_at[:done], *found.escalate_at[done:]]
    handoff.warn_at, handoff.due_at = found.warn_at, found.due_at
    handoff.expires_at = found.expires_at


def _put_off_expiry(handoff: Handoff, now: datetime, seconds: float) -> None:
    if handoff.expires_at:
        handoff.expires_at = max(handoff.expires_at, running_calendar(handoff).add(now, seconds))


def give_grace(handoff: Handoff, now: datetime) -> None:
    """One that comes back on an old clock must not expire before anyone has seen it."""
    _put_off_expiry(handoff, now, settings.GRACE_SECONDS)


def pause(handoff: Handoff, cause: Cause, now: datetime, until: datetime) -> None:
    set_clock(handoff, clock_of(handoff).paused(cause, now, until), now)


def resume(handoff: Handoff, cause: Cause | None, now: datetime) -> None:
    if (clock := clock_of(handoff)) != (resumed := clock.resumed(now, cause)):
        set_clock(handoff, resumed, now)


def stop_waiting(handoff: Handoff, now: datetime) -> None:
    """When it ends, nobody is waited for any more."""
    handoff.held_until = handoff.questions = handoff.rejection = None
    if clock_of(handoff).pauses:
        resume(handoff, None, now)
        held = clock_of(handoff).held(calendar_of(handoff), handoff.opened_at, now)
        handoff.held_seconds = held or None


def stage_key(stage: Stage) -> str:
    return f"{stage.rule}/{stage.id}/{stage.team}"


def leave_stage(handoff: Handoff, result: str | None, now: datetime) -> None:
    """Keeps its clock, in case a withdrawal brings the handoff back to this stage."""
    clock, key = clock_of(handoff).resumed(now), stage_key(route_of(handoff).current.stage)
    escalated = tuple(handoff.escalate_at[: handoff.escalation_level])
    kept = StageClock(
        clock_start(handoff), clock.extensions, handoff.breached_at, result, escalated
    )
    others = clock.other_stages | {key: kept}
    handoff.clock = jsontext.dumps(Clock(pauses=clock.pauses, other_stages=others))
    handoff.held_until = None


def old_clock(handoff: Handoff, stage: Stage, *, withdrawn: bool) -> StageClock | None:
    """The clock that this stage carries on, if it does not get a new one."""
    old = clock_of(handoff).other_stages.get(stage_key(stage))
    return old if old and (withdrawn or old.sent_back) else None


def enter_stage(handoff: Handoff, old: StageClock | None, now: datetime) -> None:
    """Once the handoff has its new stage's route, teams and calendar."""
    clock, stage = clock_of(handoff), route_of(handoff).current.stage
    others = {key: kept for key, kept in clock.other_stages.items() if key != stage_key(stage)}
    clock = replace(clock, other_stages=others)
    if named := list(filter(None, (stage.sla.due_from, rules_of(handoff).sla.due_from))):
        # As sent, so that nobody can edit their way out of a breach.
        payload = jsontext.loads(handoff.content.payload)
        sent = (read_instant(paths.get(payload, paths.split(path))) for path in named)
        clock = replace(clock, due_by=min(filter(None, sent), default=None))
    if old:
        clock = replace(clock, started_at=old.started_at, extensions=old.extensions)
    _derive(handoff, clock)
    if old is None:
        return
    # They are overdue, so the timers add those teams again, whatever was extended since.
    happened = old.escalated_at[: len(handoff.escalate_at)]
    handoff.escalate_at = [*happened, *handoff.escalate_at[len(happened) :]]
    give_grace(handoff, now)
    if handoff.stage_results:  # the reports count this clock in its own columns again
        handoff.stage_results = [item for item in handoff.stage_results if item != old.result]
    if old.breached_at:
        handoff.warned, handoff.breached_at = True, old.breached_at
        handoff.sla_result, handoff.sla_at = BREACHED, old.breached_at
        handoff.sla_team = handoff.team


def carry_on(handoff: Handoff, earlier: Handoff) -> None:
    """A revision takes the clock of the stage that sent it back, when it reaches that stage."""
    if (earlier.outcome, earlier.kind) != (NEEDS_INFO.id, handoff.kind):
        return
    was, now, clock = route_of(earlier), route_of(handoff), clock_of(earlier)
    # With other values it may start at another first stage.
    stage = was.current.stage if was.position else now.current.stage
    others = {key: kept for key, kept in clock.other_stages.items() if kept.sent_back}
    others[stage_key(stage)] = StageClock(clock_start(earlier), clock.extensions, sent_back=True)
    handoff.clock = jsontext.dumps(Clock(pauses=clock.pauses, other_stages=others))


def due_from_errors(rules: Rules, route: Route, payload: dict[str, Any]) -> list[FieldError]:
    """A deadline that cannot be read must not pass for a later one. Null says there is none."""
    if rules.hook not in (None, "tool"):  # Handrail wrote these payloads itself
        return []
    own = (p.stage for p in route.stages if not p.stage.rule.startswith(("policy:", "owed:")))
    slas = (sla for stage in own for sla in (stage.sla, stage.sla.outside_hours) if sla)
    optional = {field.name for field in rules.fields if field.optional}
    errors = []
    for path in dict.fromkeys(filter(None, (sla.due_from for sla in slas))):
        sent = paths.get(payload, paths.split(path))
        if not (sent is None or read_instant(sent) or (sent is paths.MISSING and path in optional)):
            message = (
                "The deadline is taken from this field. Give a date and time with its offset, "
                "as in 2030-06-01T17:00:00+02:00, or null for none."
            )
            errors.append(FieldError(f"payload.{path}", message))
    return errors
