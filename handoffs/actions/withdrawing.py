"""Taking back a vote or an unused acceptance, and marking a used decision as wrong.

A withdrawal and every use of an approval take the handoff's lock, so exactly one of them wins.
"""

from datetime import datetime
from uuid import UUID

from msgspec.structs import replace

from handoffs.actions import clocks, routing
from handoffs.actions.approvals import review, review_unused, stages_as_sent
from handoffs.actions.changes import Change
from handoffs.actions.claims import require_text
from handoffs.actions.locking import as_person, require_impartial
from handoffs.actions.timers import catch_up
from handoffs.domain import jsontext, votes
from handoffs.domain.callers import Person
from handoffs.domain.errors import Conflict, Forbidden, Invalid
from handoffs.domain.requirements import Judge
from handoffs.domain.stages import Progress, Route
from handoffs.domain.states import ACCEPTED, MET, PENDING
from handoffs.domain.votes import Decision
from handoffs.models import Handoff, Notice
from handoffs.queries.handoffs import content_of
from handoffs.queries.kinds import route_of
from handoffs.queries.votes import (
    has_voted_since,
    is_in_undo_window,
    standing_files,
    standing_votes,
    voters_of,
    was_acted_on,
)

WITHDRAWN = "withdrawn"


def withdraw_vote(
    id: UUID,
    *,
    actor: Person,
    reason: str = "",
    voter: str | None = None,
    undo: bool = False,
    shown_at: datetime | None = None,
) -> Handoff:
    """The actor's own vote. For a manager who has none, that of `voter`, or else the latest.

    It needs no reason in the undo window, or from someone who pressed Undo just too late.
    A page gives `shown_at`, so that it cannot take back a vote which it did not show.
    """
    while True:
        with as_person(id, actor) as (change, person):
            handoff = change.handoff
            _require_unused(handoff)
            if judge := review(change):
                whose = _whose(handoff, person, voter and voter.strip().lower())
                if whose != person.email:
                    require_impartial(person, handoff)
                if shown_at and whose and has_voted_since(handoff, whose, shown_at):
                    detail = "A newer vote has taken the place of the one that you saw."
                    raise Conflict("stale_page", f"{detail} Nothing was taken back.")
                if reason.strip() or not (undo or is_in_undo_window(handoff)):
                    require_text("reason", reason)
                _withdraw(change, person, whose, reason.strip(), judge)
                review(change)  # without its edits, the spec may forbid it
                catch_up(change)
                return handoff


def _require_unused(handoff: Handoff) -> None:
    if handoff.status == PENDING or handoff.awaited:
        return
    advice = "You can still mark it as wrong, with a correction."
    if not was_acted_on(handoff) or content_of(handoff) is None:
        raise Conflict("already_ended", "This handoff has ended, and has nothing to take back.")
    if handoff.status == ACCEPTED:
        raise Conflict("already_used", f"This approval has been used, so it stands. {advice}")
    raise Conflict("already_ended", f"This handoff has ended, and the agent was told. {advice}")


def _whose(handoff: Handoff, person: Person, named: str | None) -> str | None:
    """None for an acceptance that no person gave, such as a fallback's."""
    voters = voters_of(handoff)
    if not voters and handoff.status == PENDING:
        raise Conflict("no_vote", "Nobody's vote stands on this handoff.")
    if named in (None, person.email) and person.email in voters:
        return person.email
    if not person.is_manager:
        detail = "Only a manager can take back someone else's vote."
        if person.email not in voters:
            detail = f"No vote of yours stands on this handoff. {detail}"
        raise Forbidden("not_eligible", detail)
    if named and named not in voters:
        who = "You have" if named == person.email else "This person has"
        raise Invalid.one("voter", f"{who} no vote on it.")
    return named or next(reversed(voters), None)


def _withdraw(change: Change, person: Person, voter: str | None, reason: str, judge: Judge) -> None:
    handoff, before = change.handoff, route_of(change.handoff)
    rejection = votes.read_decision(handoff.rejection) if handoff.rejection else None
    proposal = votes.read_decision(handoff.decision) if handoff.decision else None
    if rejection and voter in rejection.by:
        outcome, route = rejection.outcome, before
    elif rejection:
        detail = f"{rejection.by[0]} has just turned this down, so no approval counts."
        raise Conflict("undo_window", detail)
    else:
        assert proposal
        outcome = proposal.outcome
        route, proposal = _without(handoff, voter, proposal, judge)
    was = ACCEPTED if handoff.status == ACCEPTED else "undo_window" if handoff.final_at else "vote"
    change.record(
        WITHDRAWN,
        actor=person,
        content={"reason": reason or None},
        voter=voter,
        outcome=outcome,
        was=was,
        proposal_dropped=proposal is None,
    )
    if was == ACCEPTED:
        routing.make_pending(handoff)
    if handoff.sla_result == MET:
        handoff.sla_result = handoff.sla_at = handoff.sla_team = None
    handoff.final_at = handoff.rejection = None
    handoff.withdrawn_at = change.now
    routing.set_proposal(handoff, proposal)
    _go_back(change, person, before, replace(route, on_expiry=None), was)
    clocks.give_grace(handoff, change.now)
    change.publish(WITHDRAWN)
    if proposal is None:
        change.hook.proposal_dropped(change)


def _without(
    handoff: Handoff, voter: str | None, proposal: Decision, judge: Judge
) -> tuple[Route, Decision | None]:
    """An edit goes with its author's vote, and so do later stages' votes that followed it."""
    route, cast = route_of(handoff), standing_votes(handoff)
    order = [vote.actor for vote in cast]
    if voter is None or (proposal.edits and voter == order[0]):
        return _as_sent(handoff, judge), None
    own = next(n for n, progress in enumerate(route.stages) if voter in progress.by)
    followed = set(order[order.index(voter) :])
    for position, progress in enumerate(route.stages):
        gone = followed if position > own else {voter}
        if not gone.isdisjoint(progress.by):
            by = tuple(email for email in progress.by if email not in gone)
            stages = list(route.stages)
            stages[position] = replace(progress, by=by, agreed=False)
            route = replace(route, stages=tuple(stages))
    if not (route.signers or proposal.edits):
        return route, None
    proposal.by = route.signers or order[:1]
    proposal.attachments = standing_files(handoff, proposal)
    last = [vote for vote in cast if vote.actor in proposal.by][-1]
    proposal.at, proposal.rationale = last.at, last.data.get("rationale")
    return route, proposal


def _as_sent(handoff: Handoff, judge: Judge) -> Route:
    """With no votes, and the stages that the agent's own values need."""
    route = route_of(handoff)
    stages = stages_as_sent(handoff, judge) or [progress.stage for progress in route.stages]
    return replace(route, stages=tuple(map(Progress, stages)))


def _go_back(change: Change, person: Person, before: Route, route: Route, was: str) -> None:
    handoff, stage = change.handoff, route.current.stage
    if route.find(before.current.stage) != route.position:
        routing.keep_readers(handoff)
    if clocks.old_clock(handoff, stage, withdrawn=True):
        routing.begin_stage(change, route, actor=person, cause=WITHDRAWN)
    elif route.current.stage.teams != before.current.stage.teams:
        routing.reroute(change, route, actor=person, cause=WITHDRAWN)
    else:
        routing.save_route(handoff, route)
        if was == ACCEPTED:
            change.notify(Notice.Topic.ARRIVAL, teams=handoff.teams)


def correct_decision(id: UUID, *, actor: Person, reason: str) -> Handoff:
    """The decision stays on the record. If it was an acceptance, it permits nothing further."""
    with as_person(id, actor) as (change, person):
        handoff = change.handoff
        if handoff.status == PENDING or handoff.awaited:
            raise Conflict("not_used", "Nothing has been acted on yet. Withdraw the vote instead.")
        if content_of(handoff) is None:
            raise Conflict("erased", "This handoff has been erased, so it takes no correction.")
        if not was_acted_on(handoff):
            raise Conflict("not_used", "This handoff ended with no decision that took effect.")
        if not (person.is_manager or person.email in handoff.voters):
            raise Forbidden("not_eligible", "Only its voter or a manager can correct a decision.")
        if person.email not in handoff.voters:
            require_impartial(person, handoff)
        if handoff.corrected_at:
            raise Conflict("already_corrected", "This decision is already marked as wrong.")
        said = {"reason": require_text("reason", reason)}
        handoff.corrected_at = change.now
        handoff.correction = jsontext.dumps({"by": person.email, "at": change.now, **said})
        change.record(
            "corrected", actor=person, content=said, outcome=handoff.outcome, by=handoff.voters
        )
        change.publish("corrected")
    # Nobody should still be asked to take a step that it unlocked.
    review_unused(workflow=handoff.workflow, run_id=handoff.run_id, kind__startswith="step:")
    return handoff
