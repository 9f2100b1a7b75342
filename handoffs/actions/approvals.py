"""Whether an approval is still good. Nothing else in Handrail answers that.

A handoff is judged by today's spec at each vote and at its use, under its lock. `apply`, and the
end of a run, a delegation or an agent, run the same judgment at once so that people see its
result. So an answer never depends on whether they have reached a handoff yet.
"""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple, Protocol
from uuid import UUID

from django.db.models import Q
from msgspec.structs import replace

from handoffs import db, hooks
from handoffs.actions import routing
from handoffs.actions.changes import Change
from handoffs.actions.locking import changing
from handoffs.domain import jsontext, votes
from handoffs.domain.callers import SYSTEM
from handoffs.domain.errors import Conflict
from handoffs.domain.requirements import NOT_BY, SPEC_CHANGED, Judge, Requirements, Void
from handoffs.domain.stages import Route, Stage
from handoffs.domain.states import ACCEPTED, BY_FALLBACK, CANCELLED, EARNED, PENDING
from handoffs.models import Handoff
from handoffs.queries.eligibility import (
    barred_from,
    removed_by_barred,
    removed_for_also,
    route_under,
)
from handoffs.queries.handoffs import approved_payload, content_of
from handoffs.queries.kinds import route_of, rules_of
from handoffs.queries.timeline import timeline
from handoffs.queries.votes import standing_files

# Waiting for people, or accepted and not yet used.
UNUSED = Q(status=PENDING) | Q(awaited=True)
_REOPENED = {EARNED: "plan_restarted", BY_FALLBACK: "fallback_lost"}


class Standing(NamedTuple):
    """What a handoff comes to under a spec."""

    route: Route
    changed: bool  # it needs other people or more votes, or has lost its fallback
    keeps_proposal: bool = True
    cause: str = SPEC_CHANGED


def is_unused(handoff: Handoff) -> bool:
    return handoff.status == PENDING or handoff.awaited


def standing_of(handoff: Handoff, judge: Judge) -> Standing:
    """For one that is pending or accepted. Raises Void. It changes nothing."""
    before = route = route_of(handoff)
    decision = votes.read_decision(handoff.decision) if handoff.decision else None
    keeps_proposal = True
    try:
        required = judge(values := approved_payload(handoff))
        if decision:
            require_accepting(required, decision.outcome)
    except Void:
        if handoff.status != PENDING or decision is None:
            raise
        # Only a reviewer's proposal may be forbidden, and not what the agent asked for.
        required = judge(values := jsontext.loads(handoff.content.payload))
        route, keeps_proposal = route.unsigned(), False
    fallback = rules_of(handoff).outcome(route.on_expiry or "")
    if fallback is None or required.fallback != (fallback.id, fallback.branch):
        route = replace(route, on_expiry=None)
    if handoff.origin in (BY_FALLBACK, EARNED):
        if required.earned if handoff.origin == EARNED else route.on_expiry:
            return Standing(route, False)
        route = route.unsigned()
    elif handoff.status == ACCEPTED and not required.stages:
        return Standing(route, False)
    route, removed = route_under(handoff, route, required.stages, required.declared), []
    if decision and decision.edits and _say_can_be_lost(route, required):
        as_sent = stages_as_sent(handoff, judge)
        removed = removed_by_barred(handoff, route, as_sent)
        if back := removed + removed_for_also(handoff, route.keeping(removed), as_sent):
            route = route.keeping(back).under(required.stages, required.declared)
    is_review = rules_of(handoff).hook == "review"  # its call has run, whomever it names
    for field, _ in [] if is_review else route.unknown_people(values):
        raise Void(SPEC_CHANGED, f"It must name an email address as '{field}'. Ask again.")
    signers, route = route.signers, route.without(barred_from(handoff, route))
    cause = NOT_BY if removed or route.signers != signers else SPEC_CHANGED
    if handoff.status == ACCEPTED:
        return Standing(route, not route.agreed, cause=cause)
    same = _terms(route) == _terms(before) and not routing.ends_reassignment(handoff, route)
    return Standing(route, not (same and keeps_proposal), keeps_proposal, cause)


def _say_can_be_lost(route: Route, required: Requirements) -> bool:
    """Whether an editor may have removed a stage that they can no longer decide."""
    return bool(route.bypassed) or any(stage.not_by for stage in required.declared)


def stages_as_sent(handoff: Handoff, judge: Judge) -> tuple[Stage, ...]:
    """What the agent's own values need. None where only the edit is allowed."""
    try:
        return judge(jsontext.loads(handoff.content.payload)).stages
    except Void:
        return ()


def _terms(route: Route) -> list[object]:
    """Whom it waits for, whom it bars, and its fallback."""
    return [route.people, [set(p.stage.not_by) for p in route.stages], route.on_expiry]


def require_accepting(required: Requirements, outcome: str) -> None:
    if outcome in required.refusals:
        raise Void(SPEC_CHANGED, f"The outcome '{outcome}' no longer accepts.")


def review(change: Change, *, actor: object = SYSTEM, state: db.Rows | None = None) -> Judge | None:
    """Moves, reopens or ends an unused handoff, as today's spec and the state of its work say.

    Returns its judge if it stands as it was. Otherwise the caller should let the change commit and
    begin again, so that a refusal of its own action does not undo this.
    """
    handoff = change.handoff
    try:
        judge = hooks.evaluator.judge_of(handoff, state)
        standing = standing_of(handoff, judge)
    except Void as void:
        make_void(change, void, actor=actor)
        return None
    if standing.changed:
        _move(change, standing, actor)
        _release_if_barred(change)
        return None
    if handoff.status == PENDING and not handoff.final_at:  # later stages take today's SLAs
        routing.save_route(handoff, standing.route)
        _release_if_barred(change)
    return judge


def _release_if_barred(change: Change) -> None:
    """Its holder would keep it from the team, who may never have been told of it."""
    if (holder := change.handoff.claimed_by) in (change.handoff.barred or ()):
        change.record("released", actor=SYSTEM, holder=holder, cause="ineligible")
        change.drop_claim()
        routing.hand_to(change, None)


def _move(change: Change, standing: Standing, actor: object) -> None:
    handoff, route, before = change.handoff, standing.route, route_of(change.handoff)
    proposal = votes.read_decision(handoff.decision) if handoff.decision else None
    if proposal and standing.keeps_proposal and (route.signers or proposal.edits):
        proposal.by = route.signers or proposal.by
        proposal.attachments = standing_files(handoff, proposal)
    else:
        proposal = None
    routing.set_proposal(handoff, proposal)
    if before.signers:  # who must still be able to take their votes back
        routing.keep_readers(handoff)
    if not (route.agreed or handoff.rejection):  # its last vote is no longer enough
        handoff.final_at = None
    if handoff.status == ACCEPTED:
        cause = _REOPENED.get(handoff.origin or "", standing.cause)
        routing.reopen(change, actor=actor, cause=cause)
        routing.begin_stage(
            change, replace(route, on_expiry=None), actor=actor, cause=standing.cause
        )
        return
    if before.on_expiry and not route.on_expiry:
        change.record("fallback_lost", actor=actor, cause=SPEC_CHANGED)
    if route.people == before.people and not routing.ends_reassignment(handoff, route):
        routing.save_route(handoff, route)
    else:
        routing.reroute(change, route, actor=actor, cause=standing.cause)


def make_void(change: Change, void: Void, *, actor: object = SYSTEM) -> None:
    handoff, content = change.handoff, {"reason": void.detail}
    handoff.void_cause = void.cause
    if handoff.status == PENDING:
        change.end(CANCELLED, actor=actor, content=content, cause=void.cause)
        return
    handoff.awaited = False
    change.record("voided", actor=actor, content=content, cause=void.cause)
    change.publish("voided")


def review_each(ids: Iterable[UUID], *, actor: object = SYSTEM) -> None:
    """Each in a transaction of its own, unless the caller has one."""
    for id in ids:
        with changing(id, hooks.evaluator.state_query(id)) as change:
            if is_unused(change.handoff):
                review(change, actor=actor, state=change.read[-1])


def review_unused(*, actor: object = SYSTEM, **equal: object) -> None:
    found = Handoff.objects.filter(UNUSED, **equal).order_by("id")
    review_each(list(found.values_list("id", flat=True)), actor=actor)


def objection(handoff: Handoff) -> Conflict | None:
    """Why this handoff is no permission to act now, if it is not. It changes nothing."""
    if handoff.status != ACCEPTED:
        return Conflict("not_accepted", f"This handoff is {handoff.status}.")
    if content_of(handoff) is None:
        return Conflict("erased", "This handoff has been erased. Open a new one.")
    if handoff.corrected_at:
        return Conflict(Void.CODE, "People have since marked this approval as wrong. Ask again.")
    if handoff.void_cause:
        said = [event.data for event in timeline(handoff) if event.type == "handoff.voided"]
        return Conflict(Void.CODE, said[-1]["reason"])
    if not hooks.get(rules_of(handoff).hook).permits:
        return None
    try:
        standing = standing_of(handoff, hooks.evaluator.judge_of(handoff))
    except Void as void:
        return void
    if standing.changed:
        team = standing.route.current.stage.team
        return Void(SPEC_CHANGED, f"It now needs the agreement of the team {team}. Ask again.")
    return None


def use_approval(id: UUID, *, actor: object, at: datetime) -> None:
    """For the step that it unlocks. From then on no `apply` reopens it, and nobody resumes it."""
    with changing(id) as change:
        _act_on(change, actor)
        change.handoff.step_at = at
        change.handoff.collected_at = change.handoff.collected_at or at


def rely_on_approval(id: UUID, *, actor: object) -> None:
    """For a tool call that it lets run. It is past withdrawing, and keeps its resume and step."""
    with changing(id) as change:
        _act_on(change, actor)


def _act_on(change: Change, actor: object) -> None:
    if refusal := objection(change.handoff):
        raise refusal
    if change.handoff.awaited:
        change.record("used", actor=actor)
    change.handoff.awaited = False


class Resumable(Protocol):
    collected_at: datetime | None
    resume_key: str | None


def take_once(row: Resumable, key: str | None, now: datetime) -> bool:
    """Gives a locked row's permission to one request. True where that request is repeated."""
    if row.collected_at is None:
        row.collected_at, row.resume_key = now, key
        return False
    if key is None or key != row.resume_key:
        raise Conflict(
            "already_resumed",
            "Another request has used this permission, so do not act on it."
            " To retry a resume, send the same Idempotency-Key each time.",
        )
    return True
