"""Moving a handoff between its stages: its teams, its clock and its notifications."""

from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from msgspec.structs import replace

from handoffs.actions import clocks
from handoffs.actions.changes import Change
from handoffs.domain import jsontext, votes
from handoffs.domain.calendars import OutOfReach
from handoffs.domain.callers import SYSTEM
from handoffs.domain.errors import Conflict
from handoffs.domain.stages import Route, Stage
from handoffs.domain.states import MET, PENDING
from handoffs.models import Handoff, Notice, Webhook
from handoffs.queries.clocks import running_calendar
from handoffs.queries.documents import shown_digest
from handoffs.queries.eligibility import assignee, barred_accounts, night_sla
from handoffs.queries.kinds import (
    current_site_hours_id,
    plain_route,
    route_of,
    site_hours,
)


def save_route(handoff: Handoff, route: Route) -> None:
    """Most handoffs follow their kind's rules to the end, and so store nothing."""
    # Those who may give the fresh vote must find it in their queues.
    again = route.current.by if route.current.needs_fresh_vote else ()
    handoff.voters = [email for email in route.signers if email not in again]
    handoff.route = None if route == plain_route(handoff) else jsontext.dumps(route)
    handoff.barred = barred_accounts(handoff, route) if handoff.status == PENDING else None


def lose_fallback(handoff: Handoff) -> None:
    """Once a person has acted on a handoff, silence no longer accepts it."""
    save_route(handoff, replace(route_of(handoff), on_expiry=None))


def begun(route: Route, at: datetime) -> Route:
    """With the SLA whose clock counts, if its current stage begins at that instant."""
    sla = route.current.stage.sla
    night = night_sla(sla, at)
    return replace(route, sla=night or sla, began_closed=night is not None)


def stage_columns(route: Route, now: datetime) -> dict[str, Any]:
    """A handoff's teams and deadlines, for a route that has `begun` its current stage now."""
    sla = route.sla
    hours_id = None if sla.calendar else current_site_hours_id()
    try:
        deadlines = sla.deadlines(now, sla.calendar or site_hours(hours_id))
    except OutOfReach:
        detail = f"The SLA '{sla.id}' would never be due. Its working hours are too few."
        raise Conflict("deadline_out_of_reach", f"{detail} Tell an administrator.") from None
    teams = {"team": route.current.stage.team, "escalated_to": route.other_teams}
    return {**teams, "site_hours_id": hours_id, **deadlines._asdict()}


def stop_clock(change: Change, at: datetime | None = None) -> None:
    """Its team has answered. That meets the SLA, unless it was already breached."""
    handoff = change.handoff
    if handoff.sla_result is None:
        handoff.sla_result, handoff.sla_at, handoff.sla_team = MET, at or change.now, handoff.team


def begin_stage(change: Change, route: Route, *, actor: object, cause: str) -> None:
    """Hands it to the route's current stage, on a new clock unless it has an old one."""
    handoff, before = change.handoff, change.handoff.team
    clocks.leave_stage(handoff, _keep_result(handoff), change.now)
    handoff.stage_began_at, handoff.warned, handoff.escalation_level = change.now, False, 0
    handoff.breached_at = handoff.sla_result = handoff.sla_at = handoff.sla_team = None
    route = start_clock(handoff, route, change.now, withdrawn=cause == "withdrawn")
    change.drop_claim()
    _announce(change, route, before, actor, cause)
    hand_to(change, assignee(handoff, route))


def start_clock(handoff: Handoff, route: Route, now: datetime, *, withdrawn: bool = False) -> Route:
    """Gives it this route, and the teams and deadlines of the route's current stage."""
    old = clocks.old_clock(handoff, route.current.stage, withdrawn=withdrawn)
    started_at = old.started_at if old else now
    route = begun(route, started_at)
    for name, value in stage_columns(route, started_at).items():
        setattr(handoff, name, value)
    save_route(handoff, route)
    clocks.enter_stage(handoff, old, now)
    return route


def hand_to(
    change: Change, email: str | None, *, actor: object = SYSTEM, cause: str = "assign_to"
) -> None:
    """To a person, who holds it until its deadline, or else to its team. It tells them."""
    handoff = change.handoff
    if email is None:
        change.notify(Notice.Topic.ARRIVAL, teams=announced_to(handoff, route_of(handoff)))
        return
    hold_until_due(handoff, email, change.now)
    change.record("assigned", actor=actor, person=email, cause=cause)
    change.notify(Notice.Topic.ASSIGNMENT, person=email)


def hold_until_due(handoff: Handoff, email: str, now: datetime) -> None:
    handoff.claimed_by = email
    handoff.claimed_until = max(handoff.due_at, now + timedelta(seconds=settings.CLAIM_SECONDS))


def announced_to(handoff: Handoff, route: Route) -> list[str]:
    return list(dict.fromkeys([handoff.team, *([route.night.team] if route.night else [])]))


def _keep_result(handoff: Handoff) -> str | None:
    """The reports go on counting a stage's clock after the next has taken its columns."""
    if handoff.sla_at is None:
        return None
    parts = [handoff.sla_at.isoformat(), handoff.sla_result, handoff.sla_team]
    if handoff.escalation_level:
        parts += [handoff.escalate_at[0].isoformat(), handoff.escalated_to[-1]]
    result = "|".join(map(str, parts))
    handoff.stage_results = [*(handoff.stage_results or ()), result]
    return result


def keep_readers(handoff: Handoff) -> None:
    """Those who have it now may still read it once it has gone to another stage."""
    handoff.earlier_teams = list(dict.fromkeys([*(handoff.earlier_teams or ()), *handoff.teams]))


def reroute(change: Change, route: Route, *, actor: object, cause: str) -> None:
    """Gives it other stages or other people. The running deadlines stay as they are."""
    handoff, stage, before = change.handoff, route.current.stage, change.handoff.team
    old = route_of(handoff)
    moved = stage.team != old.current.stage.team
    sla = route.night or stage.sla
    if moved or sla.escalates_to != old.sla.escalates_to:
        # Those to whom the old SLA escalated have no say in this stage.
        calendar, steps = running_calendar(handoff), sla.escalate
        handoff.escalate_at = [calendar.add(handoff.due_at, step.after) for step in steps]
        handoff.escalation_level = 0
        route = replace(route, sla=replace(old.sla, team=stage.team, escalate=steps))
    handoff.escalated_to = [*route.other_teams, *route.sla.escalates_to[: handoff.escalation_level]]
    if moved or (route.is_staged and handoff.team not in reassignable_to(stage)):
        handoff.team = stage.team
    save_route(handoff, route)
    if handoff.team != before:
        change.drop_claim()
    if handoff.team != before or route.current.needs_fresh_vote:
        change.notify(Notice.Topic.ARRIVAL, teams=[handoff.team])
    _announce(change, route, before, actor, cause)


def _announce(change: Change, route: Route, before: str, actor: object, cause: str) -> None:
    handoff, ids = change.handoff, route.ids
    data = {"from_team": before, "team": handoff.team, "due_at": handoff.due_at, "cause": cause}
    change.record("moved", actor=actor, content=None, stage=ids[route.position], stages=ids, **data)
    change.publish("moved")


def reassignable_to(stage: Stage) -> list[str]:
    return list(dict.fromkeys([*stage.teams, *stage.sla.escalates_to]))


def ends_reassignment(handoff: Handoff, route: Route) -> bool:
    """Whether this route gives it stages, while it is with a team to which none could be sent."""
    gains_stages = route.is_staged and not route_of(handoff).is_staged
    return gains_stages and handoff.team not in reassignable_to(route.current.stage)


def set_proposal(handoff: Handoff, proposal: votes.Decision | None) -> None:
    handoff.decision = jsontext.dumps(proposal) if proposal else None
    handoff.digest = shown_digest(handoff.content, proposal, handoff.answer_count or 0)


def reopen(change: Change, *, actor: object, **data: Any) -> None:
    """Makes an unused acceptance pending again. The caller sets its proposal and its route."""
    handoff = change.handoff
    change.record("reopened", actor=actor, outcome=handoff.outcome, by=handoff.voters, **data)
    make_pending(handoff)


def make_pending(handoff: Handoff) -> None:
    Webhook.objects.filter(handoff=handoff, type="handoff.accepted").update(next_at=None)
    handoff.status = PENDING
    handoff.outcome = handoff.origin = handoff.branch = None
    handoff.ended_at = handoff.decided_by = handoff.decide_seconds = handoff.agreement = None
    handoff.final_at = handoff.held_seconds = None
    handoff.edited_fields = []
    handoff.awaited = handoff.stalled = False
