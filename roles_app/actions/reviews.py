"""Reviews after the fact: a share of the calls that no person saw."""

from handoffs.actions.alerts import raise_alert
from handoffs.actions.opening import open_review
from handoffs.domain import jsontext
from handoffs.domain.callers import AgentCaller
from handoffs.domain.kinds import REVIEW, Rules, humanize
from handoffs.domain.requests import OpenRequest
from handoffs.models import Handoff
from handoffs.queries.documents import page_path
from handoffs.queries.kinds import kinds_of
from roles_app.actions import grants, plans
from roles_app.gate.requests import ToolCall
from roles_app.gate.tools import review_samples
from roles_app.models import Entry, PlanState
from roles_app.queries.autonomy import unrevoked_grants
from roles_app.queries.objections import review_payload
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
        payload = review_payload(call)
        request = OpenRequest.model_construct(
            # A name that the spec lacks is the agent's own word, and a kind is never erased.
            kind=REVIEW + entry.subject if entry.subject in spec.names else rules.id,
            payload=payload,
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
            fingerprint=jsontext.request_fingerprint(REVIEW + entry.subject, payload),
        )


def _tool_of(review: Handoff) -> str:
    """If the spec did not name the tool, its context does. An agent's own context could too."""
    context = jsontext.loads(review.content.evidence)["context"]
    if isinstance(context, dict) and isinstance(tool := context.get("tool"), str):
        payload = jsontext.loads(review.content.payload)
        if review.fingerprint == jsontext.request_fingerprint(REVIEW + tool, payload):
            return tool
    return review.kind.removeprefix(REVIEW)


def found_wrong(review: Handoff) -> None:
    whose = {"agent": review.agent_id, "role": review.role, "kind": f"tool:{_tool_of(review)}"}
    plans.restart_each(PlanState.objects.filter(**whose), "reviewed_wrong")
    in_run = {f"handoff__{name}": to for name, to in (whose | {"run_id": review.run_id}).items()}
    grants.revoke_each(unrevoked_grants().filter(**in_run), "reviewed_wrong")
    message = (
        f"A review found that the agent {review.agent_name} made a wrong call that nobody had "
        f"seen: {humanize(review.kind.removeprefix(REVIEW))}. It has not been undone."
    )
    raise_alert("wrong_call", about=str(review.id), message=message, link=page_path(review))
