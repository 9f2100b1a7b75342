"""Whether a run has stated a low confidence band that people have yet to approve."""

from datetime import datetime

from django.db.models import Max, Q

from handoffs.domain import jsontext
from handoffs.domain.states import ACCEPTED, REJECTED
from handoffs.models import Handoff
from roles_app.gate.facts import (
    stated_by,
    surely_fires,
)
from roles_app.gate.history import ALWAYS, History
from roles_app.gate.requests import ToolCall
from roles_app.models import Entry
from roles_app.spec import Trigger

MOST_FIRINGS_READ = 20


def was_doubted(
    workflow: str, run_id: str, trigger: Trigger, history: History, before: datetime
) -> bool:
    """Whether an earlier call stated a band that fires it, which people have not approved.

    So an agent that has stated a low confidence cannot get through by stating a higher one. A
    call that was erased may have stated any, and one that people refused counts whatever it stated.
    """
    if not trigger.tests_bands:
        return False
    calls = Entry.objects.filter(workflow=workflow, run_id=run_id, type=Entry.Type.TOOL)
    since = history.accepted.get(trigger.kind, ALWAYS)
    held = calls.filter(owes__contains=[trigger.kind], at__gt=since, at__lt=before)
    held = held.exclude(
        handoff__status=ACCEPTED, handoff__corrected_at=None, handoff__ended_at__lt=before
    ).order_by("id")
    refused = Q(handoff__status=REJECTED, handoff__ended_at__lt=before)
    refused |= Q(handoff__corrected_at__lt=before)
    rows = list(
        held.annotate(refused=refused).values_list("request", "refused")[:MOST_FIRINGS_READ]
    )
    if len(rows) == MOST_FIRINGS_READ or any(was or sent is None for sent, was in rows):
        return True
    earlier = [ToolCall.model_validate(jsontext.loads(str(sent))) for sent, _ in rows]
    return any(surely_fires(trigger, facts) for call in earlier for facts in stated_by(call))


def is_unanswered(workflow: str, run_id: str, trigger: Trigger, before: datetime) -> bool:
    """Whether the handoff of a confidence band was opened, and none has been accepted since.

    To open it is to state a band that fires it, even if it is then cancelled or sent back.
    """
    if not trigger.tests_bands:
        return False
    own = Handoff.objects.filter(workflow=workflow, run_id=run_id, kind=trigger.kind, hooked=False)
    accepted = Q(status=ACCEPTED, void_cause=None, ended_at__lt=before)
    latest = own.aggregate(
        asked=Max("opened_at", filter=Q(opened_at__lt=before) & ~accepted, default=ALWAYS),
        accepted=Max("ended_at", filter=accepted, default=ALWAYS),
    )
    return bool(latest["asked"] > latest["accepted"])
