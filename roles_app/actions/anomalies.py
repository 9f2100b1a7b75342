"""Steps that are invented, or not the role's. A looping agent cannot flood the queue with them."""

from django.db.models import F

from handoffs.domain.errors import Refusal
from handoffs.domain.states import CANCELLED, EXPIRED, PENDING
from roles_app.actions.asking import ask_a_person
from roles_app.actions.ledger import Draft, Work, lock_role
from roles_app.gate.requests import StepRequest
from roles_app.gate.steps import INVENTED, NOT_OWNER
from roles_app.models import Anomaly

MOST_OPEN = 20
ORIGIN = "escalation"
_OTHERS = ""


def report_anomaly(work: Work, draft: Draft, request: StepRequest, code: str) -> None:
    """For a denial with this code, if it is one that people should hear of.

    Attempts at one step share a handoff. Past a cap, so do the attempts at all new steps.
    """
    entry, name, title = draft.entry, request.step.casefold(), ""
    if code == NOT_OWNER:
        step = draft.spec.steps[request.step]
        if not step.owner and set(step.resumed_by) & set(draft.spec.roles[draft.role].handoffs):
            return  # The step is the role's own as soon as it has resumed its handoff.
        name, title = f"{draft.role}\n{name}", "The role {role} tried a step of another's: {step}"
    elif code != INVENTED:
        return
    lock_role(entry.workflow, "\nanomalies")
    own = Anomaly.objects.filter(workflow=entry.workflow)
    anomaly = _standing(draft, name)
    if anomaly is None and own.filter(handoff__status=PENDING).count() >= MOST_OPEN:
        name = _OTHERS
        anomaly = _standing(draft, name)
    if anomaly:
        entry.handoff_id = anomaly.handoff_id
        own.filter(id=anomaly.id).update(count=F("count") + 1, last_at=work.now)
        return
    payload = {
        "step": request.step,
        "role": entry.role,
        "decision_origin": ORIGIN,
        **({"facts": request.facts} if request.facts else {}),
    }
    context = None
    if name == _OTHERS:
        context = f"{MOST_OPEN} anomalies are open, so this one stands for all further new steps."
    try:
        handoff = ask_a_person(
            draft.spec.anomaly_kind, entry, payload, actor=draft.actor, context=context, title=title
        )
    except Refusal:
        return  # The agent is past a limit on its handoffs. The denial is on the record anyway.
    Anomaly.objects.create(
        version_id=entry.version_id,
        workflow=entry.workflow,
        step=name,
        handoff=handoff,
        count=1,
        last_at=work.now,
    )


def _standing(draft: Draft, name: str) -> Anomaly | None:
    """One that is open, or that a person has dealt with since the spec last changed."""
    same = Anomaly.objects.filter(workflow=draft.entry.workflow, step=name)
    anomaly = same.select_related("handoff").order_by("id").last()
    if anomaly is None or anomaly.handoff.status == PENDING:
        return anomaly
    unanswered = anomaly.handoff.status in (EXPIRED, CANCELLED)
    stale = anomaly.version_id != draft.entry.version_id
    return None if unanswered or stale or name == _OTHERS else anomaly
