"""Making people's decision final: at once, or when its undo window has passed."""

from typing import Any

from handoffs.actions import routing
from handoffs.actions.changes import Change
from handoffs.domain import jsontext, votes
from handoffs.domain.callers import SYSTEM
from handoffs.domain.stages import Route
from handoffs.domain.states import ACCEPTED, BY_PERSON, REJECTED
from handoffs.domain.votes import VOTER_LEFT, Decision
from handoffs.models import Event
from handoffs.queries.kinds import route_of
from handoffs.queries.votes import standing_files, without_leavers


def conclude(
    change: Change, decision: Decision, route: Route | None, *, by: str, **event: Any
) -> None:
    """`route` has every stage agreed, and is None for a rejection. `by` is the last voter."""
    handoff, at = change.handoff, decision.at or change.now
    outcome = change.rules.outcome(decision.outcome)
    payload, evidence = map(jsontext.loads, (handoff.content.payload, handoff.content.evidence))
    handoff.decision = jsontext.dumps(decision)
    handoff.outcome, handoff.origin, handoff.decided_by = decision.outcome, BY_PERSON, by
    handoff.branch = outcome.branch if outcome and route else None
    handoff.agreement = votes.agreement(change.rules, evidence, decision)
    handoff.edited_fields = votes.edited_fields(payload, decision.edits)
    handoff.decide_seconds = change.working_seconds(at)
    routing.stop_clock(change, at)
    if route:
        handoff.status = ACCEPTED
        routing.save_route(handoff, route)
    handoff.voters = decision.by
    change.end(
        ACCEPTED if route else REJECTED,
        actor=by,
        outcome=decision.outcome,
        branch=handoff.branch,
        condition=decision.condition,
        by=decision.by,
        digest=handoff.digest,
        **event,
    )


def close_undo_window(change: Change) -> None:
    handoff = change.handoff
    decision = votes.read_decision(str(handoff.rejection or handoff.decision))
    last = Event.objects.filter(handoff=handoff, type="handoff.voted").latest("id")
    route = None if handoff.rejection else route_of(handoff)
    if route:
        route = without_leavers(handoff, route)
        decision.by = route.signers or decision.by
        decision.attachments = standing_files(handoff, decision)
        if not route.agreed:
            _ask_again(change, decision, route)
            return
    said = {"rationale": decision.rationale, "edits": decision.edits, "answers": decision.answers}
    conclude(change, decision, route, by=last.actor, content=said, after_undo_window=True)


def _ask_again(change: Change, proposal: Decision, route: Route) -> None:
    handoff = change.handoff
    handoff.final_at = None
    routing.set_proposal(handoff, proposal if route.signers or proposal.edits else None)
    if route.is_staged:
        routing.keep_readers(handoff)
    routing.begin_stage(change, route, actor=SYSTEM, cause=VOTER_LEFT)
