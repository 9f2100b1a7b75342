"""Stopping a handoff's clock while somebody outside is awaited, and moving its deadline."""

from datetime import UTC, datetime, timedelta
from uuid import UUID

from msgspec.structs import replace

from handoffs.actions import clocks
from handoffs.actions.changes import Change
from handoffs.actions.claims import require_text
from handoffs.actions.locking import (
    as_person,
    require_impartial,
    require_reviewer,
    require_undecided,
    require_unheld,
)
from handoffs.actions.routing import lose_fallback
from handoffs.domain import durations
from handoffs.domain.calendars import OutOfReach
from handoffs.domain.callers import Person
from handoffs.domain.clocks import HOLD, Extension
from handoffs.domain.errors import Conflict, Forbidden, Invalid
from handoffs.models import Handoff
from handoffs.queries.clocks import clock_of, hold_left
from handoffs.queries.kinds import calendar_of

MOST_CHANGES = 100  # pauses, and extensions: each is counted whenever a deadline is derived
FURTHEST = timedelta(days=5 * 365)  # half of a calendar's horizon, to leave room for holds


def hold_handoff(id: UUID, *, actor: Person, reason: str, until: datetime | None = None) -> Handoff:
    """The hold ends at `until`, or sooner if the SLA's `max_hold` is used up by then."""
    with as_person(id, actor) as (change, person):
        handoff, sla = change.handoff, change.rules.sla
        _require_holder(person, handoff)
        if not sla.max_hold:
            detail = f"The SLA '{sla.id}' has no max_hold, so its clock cannot be stopped."
            raise Conflict("no_max_hold", detail)
        if handoff.held_until:
            raise Conflict("on_hold", "This handoff is on hold already. End that hold first.")
        if (latest := latest_pause_end(change)) is None:
            detail = "Its clock has stood still for as long, or as often, as its SLA allows."
            raise Conflict("max_hold_used", detail)
        said = {"reason": require_text("reason", reason)}
        if until and until <= change.now:
            raise Invalid.one("until", "Give a time in the future.")
        handoff.held_until = until = min(until or latest, latest).astimezone(UTC)
        lose_fallback(handoff)
        clocks.pause(handoff, HOLD, change.now, until)
        change.record("held", actor=person, content=said, until=until, due_at=handoff.due_at)
        return handoff


def latest_pause_end(change: Change) -> datetime | None:
    """Until when the clock may stand still from now, if it may at all."""
    left = hold_left(change.handoff, change.now)
    if not left or len(clock_of(change.handoff).pauses) >= MOST_CHANGES:
        return None
    return calendar_of(change.handoff).add(change.now, left)


def end_hold(id: UUID, *, actor: Person, shown_at: datetime | None = None) -> Handoff:
    """Does nothing where the hold has ended already.

    A page gives `shown_at`, so that it cannot end a hold which it did not show.
    """
    with as_person(id, actor) as (change, person):
        handoff = change.handoff
        _require_holder(person, handoff)
        if handoff.held_until:
            starts = [pause.start for pause in clock_of(handoff).pauses if pause.cause == HOLD]
            if shown_at and any(start > shown_at for start in starts):
                detail = "A newer hold has taken the place of the one that you saw."
                raise Conflict("stale_page", f"{detail} It is still on hold.")
            handoff.held_until = None
            clocks.resume(handoff, HOLD, change.now)
            change.record("hold_ended", actor=person, due_at=handoff.due_at)
        return handoff


def _require_holder(person: Person, handoff: Handoff) -> None:
    require_undecided(handoff)
    if person.is_manager:
        require_impartial(person, handoff)
    else:
        require_reviewer(person, handoff)
        require_unheld(person, handoff)


def extend_deadline(
    id: UUID, *, actor: Person, by: str | int, reason: str, shown_due: datetime | None = None
) -> Handoff:
    """`by` is working time: seconds, or words such as `2 h`. A breach stays a breach."""
    with as_person(id, actor) as (change, person):
        handoff, clock = change.handoff, clock_of(change.handoff)
        if not person.is_manager:
            raise Forbidden("managers_only", "Only a manager can move a deadline.")
        require_undecided(handoff)
        require_impartial(person, handoff)
        if shown_due not in (None, handoff.due_at):
            detail = "The deadline has changed since you saw it. Check it, then move it if need be."
            raise Conflict("stale_page", detail)
        if len(clock.extensions) >= MOST_CHANGES:
            raise Conflict("too_many_extensions", "This deadline has been moved too often.")
        said, was = {"reason": require_text("reason", reason)}, handoff.due_at
        try:
            text, days = by if isinstance(by, str) else f"{by} s", not calendar_of(handoff).week
            seconds = durations.whole_seconds(text, days=days, least=1)
            extensions = (*clock.extensions, Extension(change.now, seconds))
            clocks.set_clock(handoff, replace(clock, extensions=extensions), change.now)
            if handoff.due_at > change.now + FURTHEST:
                raise OutOfReach
        except OutOfReach:
            raise Invalid.one("by", "It would be due in over five years. Give less.") from None
        except ValueError as error:
            raise Invalid.one("by", str(error)) from None
        moved = {"seconds": seconds, "was_due_at": was, "due_at": handoff.due_at}
        change.record("extended", actor=person, content=said, **moved)
        return handoff
