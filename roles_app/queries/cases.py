"""In a run with several cases, a yes to one does not settle what another owes."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import islice

from django.db.models import Q

from handoffs.domain import jsontext
from handoffs.domain.states import ACCEPTED, REJECTED
from handoffs.models import Handoff
from handoffs.queries.handoffs import approved_payload, content_of, with_content
from roles_app.gate.facts import (
    Facts,
    case_fields,
    is_other_case,
    may_be_same_case,
    merged,
    stated_by,
    values_at,
)
from roles_app.gate.history import ALWAYS, History
from roles_app.gate.requests import ToolCall
from roles_app.gate.rulings import ALLOW
from roles_app.models import Entry
from roles_app.queries.assessments import MOST_READ
from roles_app.spec import Spec, Trigger

READ_AT_ONCE = 20


def case_is_owed(
    spec: Spec,
    run_id: str,
    trigger: Trigger,
    stated: Sequence[Facts],
    history: History,
    before: datetime,
) -> bool:
    """Whether these name a case that fired the trigger, and only other cases were accepted."""
    has_fired = any(firing.kind == trigger.kind for firing in history.firings)
    if not has_fired or trigger.kind not in history.accepted:
        return False
    fields = case_fields(spec, trigger)
    if not any(values_at(facts, path) for facts in stated for path in fields):
        return False
    steps = Entry.objects.filter(workflow=spec.workflow, run_id=run_id, type=Entry.Type.STEP)
    fired = steps.filter(owes__contains=[trigger.kind], at__lt=before).order_by("-at")
    rows = fired.values_list("verdict", "at", "finished_at", "request", "result")[:MOST_READ]
    for verdict, at, finished_at, *bodies in rows:
        sent = bodies if finished_at and finished_at < before else bodies[:1]
        case = merged(*(jsontext.loads(body).get("facts", {}) for body in sent if body))
        for facts in stated:
            named = [path for path in fields if values_at(case, path) and values_at(facts, path)]
            if named and may_be_same_case(named, case, facts):
                # The agent may have asked before it tried a step that was denied.
                since = at if verdict == ALLOW else ALWAYS
                accepted = _accepted_payloads(spec.workflow, run_id, trigger.kind, since, before)
                if all(is_other_case(named, own, p) for p in accepted for own in (case, facts)):
                    return True
                if not is_other_case(named, case, facts):
                    return False
    return False


def was_refused_in_a_call(spec: Spec, handoff: Handoff) -> bool:
    """Whether people refused a tool call that waited for this kind, and may be about its case."""
    if (trigger := spec.triggers.get(handoff.kind)) is None or not content_of(handoff):
        return False
    calls = Entry.objects.filter(
        Q(handoff__status=REJECTED)
        | Q(handoff__rejection__isnull=False)
        | Q(handoff__corrected_at__isnull=False),
        workflow=handoff.workflow,
        run_id=handoff.run_id,
        type=Entry.Type.TOOL,
        owes__contains=[handoff.kind],
    )
    fields, case = case_fields(spec, trigger), merged(approved_payload(handoff))
    return any(
        sent is None  # erased
        or any(
            may_be_same_case(fields, case, facts)
            for facts in stated_by(ToolCall.model_validate(jsontext.loads(sent)))
        )
        for sent in calls.values_list("request", flat=True)
    )


def _accepted_payloads(
    workflow: str, run_id: str, kind: str, since: datetime, before: datetime
) -> Iterator[Facts]:
    own = Handoff.objects.filter(workflow=workflow, run_id=run_id, kind=kind, hooked=False)
    own = own.filter(status=ACCEPTED, void_cause=None, opened_at__gte=since, ended_at__lt=before)
    standing = own.exclude(corrected_at__lt=before).order_by("opened_at")
    ids = iter(standing.values_list("id", flat=True))
    while some := list(islice(ids, READ_AT_ONCE)):
        yield from (merged(approved_payload(h)) for h in with_content(some) if content_of(h))
