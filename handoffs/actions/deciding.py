"""A person's decision."""

from datetime import timedelta
from functools import partial
from typing import Any
from uuid import UUID

from django.conf import settings
from msgspec.structs import replace

from handoffs import hooks
from handoffs.actions import routing
from handoffs.actions.approvals import require_accepting, review, review_unused
from handoffs.actions.changes import Change
from handoffs.actions.concluding import conclude
from handoffs.actions.locking import as_person, require_pending, require_reviewer, require_unheld
from handoffs.actions.reviewer_files import share_files
from handoffs.domain import jsontext, votes
from handoffs.domain.callers import Person
from handoffs.domain.errors import Conflict, Forbidden, Invalid
from handoffs.domain.kinds import Outcome
from handoffs.domain.requirements import Judge, Void
from handoffs.domain.stages import Route, Stage
from handoffs.domain.votes import VOTER_LEFT, Decision, Vote
from handoffs.models import Handoff
from handoffs.queries.eligibility import (
    Barred,
    already_voted,
    barred_from,
    explain,
    kept_for,
    kinds_that_bar_deciders,
    stage_left_short,
)
from handoffs.queries.handoffs import approved_payload
from handoffs.queries.kinds import route_of
from handoffs.queries.seen import require_seen
from handoffs.queries.votes import standing_files, without_leavers


def decide_handoff(
    id: UUID, vote: Vote, *, actor: Person, bulk: bool = False, seen: list[str] | None = None
) -> Handoff:
    """Ends the handoff, or leaves it pending with a proposal while it needs more votes."""
    while True:
        with as_person(id, actor, hooks.evaluator.state_query(id)) as (change, person):
            require_pending(change.handoff)
            state = change.read[-1]
            if judge := review(change, state=state):
                _require_current(change.handoff, person, vote, seen)
                _decide(change, person, vote, judge, bulk)
                break
    handoff = change.handoff
    # After the commit, as a transaction locks only one handoff. Each vote and use checks anyway.
    if handoff.kind in kinds_that_bar_deciders(hooks.evaluator.version_in(state)):
        review_unused(workflow=handoff.workflow, run_id=handoff.run_id)
    return handoff


def _require_current(handoff: Handoff, person: Person, vote: Vote, seen: list[str] | None) -> None:
    """That it is theirs to decide, and is as they saw it."""
    require_reviewer(person, handoff)
    require_unheld(person, handoff)
    if vote.digest not in (None, handoff.digest):
        detail = "This handoff has changed since you saw it. Read it again, then decide."
        raise Conflict("stale_digest", detail)
    require_seen(handoff, seen)


def _decide(change: Change, person: Person, vote: Vote, judge: Judge, bulk: bool) -> None:
    handoff = change.handoff
    payload = jsontext.loads(handoff.content.payload)
    evidence = jsontext.loads(handoff.content.evidence)
    proposal = votes.read_decision(handoff.decision) if handoff.decision else None
    seen = proposal if vote.digest else None
    outcome, decision = votes.judge(
        change.rules, payload, evidence, vote, seen, max_depth=settings.MAX_JSON_DEPTH
    )
    said: dict[str, Any] = {
        "rationale": decision.rationale,
        "edits": decision.edits,
        "answers": decision.answers,
    }
    decision.by, decision.at = [person.email], change.now
    if files := share_files(handoff, vote.attachments, person):
        said["attachments"] = decision.attachments = files
    if bulk:
        decision.bulk = True
    if outcome.accepts:
        if proposal and proposal.edits:
            said["changed"] = votes.own_changes(payload, decision, proposal)
        cause = "vote"
        if proposal and votes.confirms(decision, proposal, payload, evidence):
            route = _confirmed(handoff, person)
            if route_of(handoff).stages[route.position].agreed:
                cause = VOTER_LEFT
            decision.rationale = decision.rationale or proposal.rationale
            decision.edits, decision.answers = proposal.edits, proposal.answers
            decision.candidate = proposal.candidate
            if earlier := standing_files(handoff, replace(proposal, by=route.signers)):
                decision.attachments = list(dict.fromkeys([*earlier, *files]))
        else:
            values = votes.edited(payload, decision.edits)
            route = _proposed(change, person, judge, outcome, values)
            if decision.edits:
                edited = jsontext.request_fingerprint(handoff.kind, values)
                handoff.edited_to = list(dict.fromkeys([*(handoff.edited_to or ()), edited]))
        said |= {"condition": decision.condition, "candidate": decision.candidate}
        _require_enough_people(handoff, route, person)
        if vote.grant:
            if bulk or not route.agreed or route.signers != [person.email]:
                message = "Only a single decision that needs nobody else can cover later calls."
                raise Invalid.one("grant", message)
            hooks.autonomy.check_grant(change, person)
        decision.by = route.signers or decision.by
        if not route.agreed:
            _go_on(change, person, replace(route, on_expiry=None), decision, said, cause)
            return
    agreed = route if outcome.accepts else None
    if window := (agreed and agreed.undo_window) or change.rules.undo_window:
        handoff.final_at = change.now + timedelta(seconds=window)
        _open_undo_window(change, person, agreed, decision, said)
    else:
        conclude(change, decision, agreed, by=person.email, content=said)


def _open_undo_window(
    change: Change, person: Person, agreed: Route | None, decision: Decision, said: dict[str, Any]
) -> None:
    """The handoff stays pending, and its timers conclude it. Until then it is only a vote."""
    handoff = change.handoff
    route = replace(agreed or route_of(handoff), on_expiry=None)
    if agreed:
        routing.set_proposal(handoff, decision)
    else:  # The standing proposal and its votes are kept, for an undo to come back to.
        handoff.rejection = jsontext.dumps(decision)
    _record_vote(
        change, person, route, decision, said, final_at=handoff.final_at, rejects=not agreed
    )
    change.drop_claim()
    # Stored even if it is plain, because `voters` alone would read as approvals.
    handoff.route = jsontext.dumps(route)
    handoff.voters = list(dict.fromkeys([*route.signers, person.email]))


def _confirmed(handoff: Handoff, person: Person) -> Route:
    """With this vote for the standing proposal, and without those whose voters have left."""
    route = route_of(handoff)
    current = route.current
    if person.email in route.signers and not (
        current.needs_fresh_vote and person.email in current.by
    ):
        raise already_voted()
    position = route.position
    route = without_leavers(handoff, route)
    others = [email for email in route.stages[position].by if email != person.email]
    route = route.signed(position, [*others, person.email], _acting_for(handoff, person))
    out_of_turn = route.agreed and position < len(route.stages) - 1
    return replace(route, agreed_last=current.stage.key if out_of_turn else None)


def _acting_for(handoff: Handoff, person: Person) -> frozenset[str]:
    """Their teams that have its present stage. Without stages, reassigning ends a team's say."""
    teams = handoff.teams if route_of(handoff).is_staged else handoff.escalated_to
    return person.teams.intersection(teams)


def _proposed(
    change: Change, person: Person, judge: Judge, outcome: Outcome, values: dict[str, Any]
) -> Route:
    """The stages for a new proposal, with this vote on the earliest that the voter fits."""
    handoff, before = change.handoff, route_of(change.handoff)
    is_edit = not jsontext.same(values, approved_payload(handoff))
    try:
        if is_edit and handoff.hooked:
            change.hook.before_edit(change, values)
            judge = hooks.evaluator.judge_of(handoff)
        required = judge(values)
    except Void as void:
        message = f"The edited request is not allowed. {void.reason}"
        raise Invalid.one("edits", message, code="edit_denied") from None
    require_accepting(required, outcome.id)
    could = partial(_may_sign, person, barred_from(handoff, before))
    route = before.edited(required.stages, could) if is_edit else before.unsigned()
    route = route.bypassing(before, person.teams)
    if is_edit and required.undo_window > change.rules.undo_window:
        route = replace(route, undo_window=required.undo_window)
    if change.rules.hook != "review" and (unknown := route.unknown_people(values)):
        raise Invalid(error._replace(field=f"edits.{error.field}") for error in unknown)
    barred = barred_from(handoff, route, values)
    # They may decide the present stage even if it came to them by escalation or reassignment.
    present = route.find(before.current.stage)
    if present is not None and (
        rule := barred.get(route.stages[present].stage.key, {}).get(person.email)
    ):
        raise Forbidden("not_eligible", explain(rule))
    # The edit may have shut out their own team, or brought stages, which end a reassignment.
    if could(before.current.stage) or (route.is_staged and not _acting_for(handoff, person)):
        present = None
    for position, progress in enumerate(route.stages):
        if position == present:
            return route.signed(position, [person.email], _acting_for(handoff, person))
        if _may_sign(person, barred, progress.stage):
            return route.signed(position, [person.email])
    return route


def _may_sign(person: Person, barred: Barred, stage: Stage) -> bool:
    return not (person.teams.isdisjoint(stage.teams) or person.email in barred.get(stage.key, ()))


def _require_enough_people(handoff: Handoff, route: Route, person: Person) -> None:
    if stage := stage_left_short(handoff, route, person):
        raise kept_for(stage)


def _go_on(
    change: Change,
    person: Person,
    route: Route,
    proposal: Decision,
    said: dict[str, Any],
    cause: str,
) -> None:
    """Records a vote that does not end the handoff, and hands it to whoever is next."""
    handoff, before = change.handoff, route_of(change.handoff)
    routing.set_proposal(handoff, proposal)
    _record_vote(change, person, route, proposal, said)
    change.drop_claim()
    if route.find(before.current.stage) != route.position:
        routing.keep_readers(handoff)
        routing.stop_clock(change)
        routing.begin_stage(change, route, actor=person, cause=cause)
    elif routing.ends_reassignment(handoff, route):
        routing.keep_readers(handoff)
        routing.reroute(change, route, actor=person, cause="vote")
    elif route.unsigned().people != before.unsigned().people:
        routing.reroute(change, route, actor=person, cause="vote")
    else:
        routing.save_route(handoff, route)


def _record_vote(
    change: Change, person: Person, route: Route, vote: Decision, said: dict[str, Any], **data: Any
) -> None:
    signed = next((p for p in route.stages if person.email in p.by), None)
    change.record(
        "voted",
        actor=person,
        content=said,
        outcome=vote.outcome,
        stage=route.ids[route.stages.index(signed)] if signed else None,
        votes=len(signed.by) if signed else 0,
        needed=(signed or route.current).stage.approvals,
        **data,
    )
