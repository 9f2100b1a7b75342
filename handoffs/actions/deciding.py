"""A person's decision."""

from uuid import UUID

from django.conf import settings

from handoffs.accounts.keys import active_people
from handoffs.actions.changes import Change
from handoffs.actions.locking import as_person, require_reviewer, require_unheld
from handoffs.actions.opening import shown_digest
from handoffs.domain import jsontext, votes
from handoffs.domain.callers import Person
from handoffs.domain.errors import Conflict
from handoffs.domain.states import ACCEPTED, BY_PERSON, MET, REJECTED
from handoffs.domain.votes import Vote
from handoffs.models import Handoff
from handoffs.queries.handoffs import may_decide


def decide_handoff(id: UUID, vote: Vote, *, actor: Person) -> Handoff:
    """Ends the handoff, or leaves it pending with a proposal where a quorum needs more votes."""
    with as_person(id, actor) as (change, person):
        handoff, rules = change.handoff, change.rules
        require_reviewer(person, handoff)
        require_unheld(person, handoff)
        if vote.digest not in (None, handoff.digest):
            detail = "This handoff has changed since you saw it. Read it again, then decide."
            raise Conflict("stale_digest", detail)

        payload = jsontext.loads(handoff.content.payload)
        evidence = jsontext.loads(handoff.content.evidence)
        proposal = votes.read_decision(handoff.decision) if handoff.decision else None
        seen = proposal if vote.digest else None
        outcome, decision = votes.judge(
            rules, payload, evidence, vote, seen, max_depth=settings.MAX_JSON_DEPTH
        )
        said = {
            "rationale": decision.rationale,
            "edits": decision.edits,
            "answers": decision.answers,
        }
        decision.by, decision.at = [person.email], change.now
        if outcome.accepts:
            change.hook.check(change, votes.edited(payload, decision.edits), "decision")
            if proposal and votes.confirms(decision, proposal, payload, evidence):
                decision.by = [*_other_voters(handoff, person), person.email]
                decision.rationale = decision.rationale or proposal.rationale
                decision.edits, decision.answers = proposal.edits, proposal.answers
                decision.candidate = proposal.candidate
        handoff.decision, handoff.voters = jsontext.dumps(decision), decision.by

        if outcome.accepts and len(decision.by) < rules.approvals:
            handoff.digest = shown_digest(handoff.content, decision)
            change.drop_claim()
            tally = {"votes": len(decision.by), "needed": rules.approvals}
            change.record("voted", actor=person, content=said, outcome=outcome.id, **tally)
            return handoff

        handoff.outcome, handoff.origin, handoff.decided_by = outcome.id, BY_PERSON, person.email
        handoff.branch = outcome.branch if outcome.accepts else None
        handoff.agreement = votes.agreement(rules, evidence, decision)
        handoff.edited_fields = votes.edited_fields(payload, decision.edits)
        _stop_clock(change)
        change.end(
            ACCEPTED if outcome.accepts else REJECTED,
            actor=person,
            content=said,
            outcome=outcome.id,
            branch=handoff.branch,
            condition=decision.condition,
            by=decision.by,
            digest=handoff.digest,
        )
        return handoff


def _other_voters(handoff: Handoff, person: Person) -> list[str]:
    """The earlier voters who still count."""
    if person.email in handoff.voters:
        raise Conflict("already_voted", "You have approved this. It now needs someone else.")
    people = active_people(handoff.voters)
    return [email for email in handoff.voters if may_decide(people.get(email), handoff)]


def _stop_clock(change: Change) -> None:
    handoff = change.handoff
    handoff.decide_seconds = change.working_seconds()
    if handoff.sla_result is None:
        handoff.sla_result, handoff.sla_at, handoff.sla_team = MET, change.now, handoff.team
