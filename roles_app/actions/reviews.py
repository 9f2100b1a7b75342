"""Reviews after the fact: a share of the calls that no person saw."""

from uuid import UUID

from django.db.models import Q

from handoffs.actions.alerts import raise_alert
from handoffs.actions.opening import open_review
from handoffs.domain import jsontext, masking
from handoffs.domain.callers import AgentCaller
from handoffs.domain.kinds import REVIEW, Rules, humanize
from handoffs.domain.requests import OpenRequest
from handoffs.models import Handoff
from handoffs.queries.documents import page_path
from handoffs.queries.handoffs import content_of
from handoffs.queries.kinds import kinds_of
from roles_app.actions import grants, plans
from roles_app.gate.requests import ToolCall
from roles_app.gate.tools import review_samples
from roles_app.models import Entry, PlannedHandoff, PlanState
from roles_app.queries.allowed_calls import find_call
from roles_app.queries.autonomy import unrevoked_grants
from roles_app.spec import Spec


def draw_reviews(spec: Spec, entry: Entry) -> list[Rules]:
    """The kinds of review that this call gets, if it is allowed with no person."""
    samples = review_samples(spec, entry.role, entry.subject)
    return [sample.kind for sample in samples if plans.is_drawn(sample.rate)]


def open_reviews(
    kinds: list[Rules], spec: Spec, entry: Entry, call: ToolCall, actor: AgentCaller
) -> None:
    """With the run locked. It copies only what cannot make the opening fail."""
    named = {"tool": entry.subject} | ({} if call.context is None else {"context": call.context})
    for rules in kinds:
        request = OpenRequest.model_construct(
            # A name that the spec lacks is the agent's own word, and a kind is never erased.
            kind=REVIEW + entry.subject if entry.subject in spec.names else rules.id,
            payload=masking.hidden(call.arguments, {"masked": call.masked}),
            context=call.context if entry.subject in spec.names else named,
            provenance_ref=f"urn:uuid:{entry.id}",
            run_id=entry.run_id,
            role=entry.role,
            priority="low",
        )
        open_review(
            request,
            actor=actor,
            kind=kinds_of(actor.version_id)[rules.id][rules.role],
            fingerprint=jsontext.request_fingerprint(REVIEW + entry.subject, call.arguments),
        )


def _call_of(review: Handoff) -> Entry | None:
    """None once the review is erased, or the call is deleted."""
    if not content_of(review):
        return None
    id = UUID(jsontext.loads(review.content.evidence)["provenance_ref"])
    return Entry.objects.filter(id=id).first() or find_call(id=id, agent=review.agent_id)


def found_wrong(review: Handoff) -> None:
    """It counts against the tool's plan, and against any whose acceptance let the call run."""
    call = _call_of(review)
    tool = (call and call.subject) or review.kind.removeprefix(REVIEW)  # which may be a pattern
    whose = {"agent": review.agent_id, "role": review.role, "kind": f"tool:{tool}"}
    used = PlannedHandoff.objects.filter(handoff__in=(call and call.other_gates) or (), earned=True)
    at_fault = Q(**whose) | Q(id__in=used.values("state"))
    plans.restart_each(PlanState.objects.filter(at_fault), "reviewed_wrong")
    in_run = {f"handoff__{name}": to for name, to in (whose | {"run_id": review.run_id}).items()}
    grants.revoke_each(unrevoked_grants().filter(**in_run), "reviewed_wrong")
    message = (
        f"A review found that the agent {review.agent_name} made a wrong call that nobody had "
        f"seen: {humanize(review.kind.removeprefix(REVIEW))}. It has not been undone."
    )
    raise_alert("wrong_call", about=str(review.id), message=message, link=page_path(review))
