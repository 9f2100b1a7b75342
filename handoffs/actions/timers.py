"""What happens to a handoff when time passes.

The sweep and every action apply these same steps under the handoff's lock, in the order of their
times. So each step happens once, and no result depends on when the sweep runs.
"""

from collections.abc import Callable
from datetime import datetime, timedelta

from django.conf import settings

from handoffs.actions.alerts import raise_alert
from handoffs.actions.changes import Change, queue_rank
from handoffs.actions.concluding import close_undo_window
from handoffs.domain import jsontext
from handoffs.domain.callers import SYSTEM
from handoffs.domain.slas import MANAGERS
from handoffs.domain.states import (
    ACCEPTED,
    BREACHED,
    BY_FALLBACK,
    EXPIRED,
    PENDING,
)
from handoffs.domain.votes import Decision
from handoffs.models import Handoff, Notice, Site
from handoffs.queries.kinds import calendar_of, rules_of
from handoffs.queries.objections import may_fall_back
from handoffs.queries.site import site_state

HELD_RECHECK = timedelta(minutes=1)
UNRESUMED = "unresumed"

Step = tuple[datetime, Callable[[Change], None]]


def next_step(handoff: Handoff) -> Step | None:
    steps: list[Step] = []
    if handoff.status == PENDING and handoff.final_at:  # people have answered, so no deadline runs
        steps.append((handoff.final_at, close_undo_window))
    elif handoff.status == PENDING:
        if handoff.held_until:
            steps.append((handoff.held_until, _end_hold))
        if not handoff.warned:
            steps.append((handoff.warn_at, _warn))
        if handoff.breached_at is None:
            steps.append((handoff.due_at, _breach))
        if handoff.escalation_level < len(handoff.escalate_at):
            steps.append((handoff.escalate_at[handoff.escalation_level], _escalate))
        if handoff.claimed_until:
            steps.append((handoff.claimed_until, _lapse))
        if handoff.expires_at:
            steps.append((handoff.expires_at, _expire))
    elif handoff.awaited and handoff.ended_at and not handoff.stalled:
        steps.append((handoff.ended_at + timedelta(seconds=settings.UNRESUMED_SECONDS), _stall))
    # Of steps at the same instant, the one listed first goes first.
    return min(steps, key=lambda step: step[0], default=None)


def schedule(handoff: Handoff) -> None:
    """Sets the columns that follow from the others, before the row is written."""
    step = next_step(handoff)
    handoff.next_at = step[0] if step else None
    handoff.rank = queue_rank(handoff.priority, breached=handoff.breached_at is not None)


def catch_up(change: Change) -> bool:
    """Applies each step that is overdue. False if none was."""
    applied = False
    while (step := next_step(change.handoff)) and step[0] <= change.now:
        step[1](change)
        applied = True
    return applied


def _end_hold(change: Change) -> None:
    """The deadlines have counted on this since the hold began."""
    change.record("hold_ended", actor=SYSTEM, scheduled_at=change.handoff.held_until)
    change.handoff.held_until = None


def _warn(change: Change) -> None:
    handoff = change.handoff
    handoff.warned = True
    change.record("warned", actor=SYSTEM, scheduled_at=handoff.warn_at)
    if change.now < handoff.due_at:  # otherwise the breach's notice follows at once
        change.notify(Notice.Topic.WARNING, teams=handoff.teams)


def _breach(change: Change) -> None:
    handoff = change.handoff
    handoff.breached_at = handoff.due_at
    handoff.sla_result, handoff.sla_at, handoff.sla_team = BREACHED, handoff.due_at, handoff.team
    change.record("breached", actor=SYSTEM, scheduled_at=handoff.due_at, team=handoff.team)
    managers = [] if handoff.escalate_at or handoff.team == MANAGERS else [MANAGERS]
    change.notify(Notice.Topic.BREACH, teams=[handoff.team, *managers])


def _escalate(change: Change) -> None:
    handoff = change.handoff
    # Not `change.rules`: a withdrawal in this change may have brought it to another stage.
    team = rules_of(handoff).sla.escalate[handoff.escalation_level].to
    scheduled_at = handoff.escalate_at[handoff.escalation_level]
    handoff.escalation_level += 1
    handoff.escalated_to = [*handoff.escalated_to, team]
    level = handoff.escalation_level
    change.record("escalated", actor=SYSTEM, scheduled_at=scheduled_at, to=team, level=level)
    change.notify(Notice.Topic.ESCALATION, teams=[team])
    change.publish("escalated")


def _lapse(change: Change) -> None:
    change.record("released", actor=SYSTEM, holder=change.handoff.claimed_by, cause="idle")
    change.drop_claim()


def _expire(change: Change) -> None:
    handoff, site = change.handoff, site_state()
    fallback = change.rules.outcome(rules_of(handoff).on_expiry or "")
    if site.held_since:
        handoff.expires_at = change.now + HELD_RECHECK
    elif fallback is None or not may_fall_back(handoff):
        change.end(EXPIRED, actor=SYSTEM, scheduled_at=handoff.expires_at)
    elif until := _grace(change, site):
        handoff.expires_at = until
        change.record("grace_given", actor=SYSTEM, until=until)
    else:
        decision = Decision(outcome=fallback.id, decision_origin=BY_FALLBACK, at=change.now)
        handoff.decision = jsontext.dumps(decision)
        handoff.outcome, handoff.branch, handoff.origin = fallback.id, fallback.branch, BY_FALLBACK
        change.end(
            ACCEPTED, actor=SYSTEM, outcome=fallback.id, branch=fallback.branch, origin=BY_FALLBACK
        )


def _grace(change: Change, site: Site) -> datetime | None:
    """Until when a fallback must wait, because downtime took some of the reviewers' time."""
    handoff, gap = change.handoff, timedelta(seconds=settings.DOWNTIME_SECONDS)
    is_down = site.swept_at is None or abs(change.now - site.swept_at) > gap
    back_at = change.now if is_down else site.recovered_at
    if back_at is None or back_at < min(
        handoff.clock_started_at + gap, handoff.expires_at or back_at
    ):
        return None
    until = calendar_of(handoff).add(back_at, settings.GRACE_SECONDS)
    return until if until > change.now else None


def _stall(change: Change) -> None:
    handoff = change.handoff
    handoff.stalled = True
    change.record("stalled", actor=SYSTEM)
    raise_unresumed(handoff.agent_id, handoff.agent_name)


def raise_unresumed(agent_id: int, name: str) -> None:
    message = f"The agent {name} has not resumed work that people accepted."
    link = "/dashboard/handoffs/?figure=unresumed"  # which stays right as it resumes some
    raise_alert(UNRESUMED, about=str(agent_id), message=message, link=link)
