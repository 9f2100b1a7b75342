"""The owed handoffs that a tool call must wait for, and the acceptances that it uses instead."""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from django.db.models import Q

from handoffs.actions.approvals import objection
from handoffs.domain.states import ACCEPTED, PENDING
from handoffs.queries.handoffs import with_content
from roles_app.gate import facts as fact
from roles_app.gate.facts import Facts, facts_in, merged, stated_by
from roles_app.gate.history import ALWAYS, NEVER, Acceptance, History
from roles_app.gate.requests import ToolCall
from roles_app.gate.rulings import DENY
from roles_app.gate.statements import Cases
from roles_app.gate.tools import waits_for_debts
from roles_app.models import Entry
from roles_app.queries.history import acceptances, attempt_of, history_of
from roles_app.queries.objections import was_stopped
from roles_app.queries.specs import current
from roles_app.queries.statements import cases_for_call
from roles_app.spec import Spec

MOST_ACCEPTANCES = 20  # of one case, that a call may choose from
MOST_RUNS = 20


class Owed(NamedTuple):
    kinds: list[str]  # the handoffs that a call waits for
    uses: list[UUID]  # the acceptances that spare it others, and that it uses up for its tool


def owed_by(
    spec: Spec, entry: Entry, call: ToolCall, *, before: datetime = NEVER, is_new: bool = False
) -> Owed:
    """A new call may take an unused acceptance. Judged again, it has only those that it took."""
    history, sent = history_of(spec.workflow, entry.run_id, before=before), stated_by(call)
    debts, owed = _debts(spec, history), Owed([], [])
    for trigger in spec.holding[entry.role]:
        cases = None
        if trigger.kind not in debts:
            cases = cases_for_call(spec, trigger, entry, history, before)
        if cases is None or any(any(cases.unsettled(facts)) for facts in sent):
            owed.kinds.append(trigger.kind)
            continue
        accepted = _acceptances_for(cases, sent, before)
        unedited = {each.id for each in accepted if not fact.edits_what_is_read(each, trigger)}
        if any(cases.needs_acceptance(entry.role, facts, unedited=unedited) for facts in sent):
            values = [cases.values_of(facts) for facts in sent]
            standing = _good_for(entry, call, accepted) if before == NEVER else accepted
            fitting = [each.id for each in standing if fact.approves(each, values)]
            own = [id for id in fitting if is_new or id in (entry.other_gates or ())]
            if good := next(_usable(spec, own, entry, before), None):
                owed.uses.append(good)
            else:
                owed.kinds.append(trigger.kind)
        elif cases.is_in_doubt():
            owed.kinds.append(trigger.kind)
    return Owed(sorted(owed.kinds), owed.uses)


def _good_for(entry: Entry, call: ToolCall, accepted: Sequence[Acceptance]) -> Sequence[Acceptance]:
    """No plan or fallback frees a call that a person has stopped."""
    by_people = [each for each in accepted if not each.by_fallback]
    if len(by_people) < len(accepted) and not entry.handoff_id and was_stopped(entry, call):
        return by_people
    return accepted


def now_waits(spec: Spec, entry: Entry, call: ToolCall) -> bool:
    """Whether a call that asked no person would now have to wait for an owed handoff's team."""
    return waits_for_debts(spec, entry.role, call.tool) and bool(owed_by(spec, entry, call).kinds)


def _debts(spec: Spec, history: History) -> set[str]:
    """The kinds that the run owes, or is sure to once its steps have their results."""
    kinds = {debt.kind for debt in history.debts(spec)}
    unreported = {history.taken[id].id: own for id, own in history.unreported(spec).items()}
    for entry in Entry.objects.filter(id__in=unreported):
        facts = facts_in(entry.request)
        if entry.request is None:  # erased
            kinds |= {t.kind for t in unreported[entry.id] if t.kind in entry.owes}
        elif fired := {t.kind for t in unreported[entry.id] if fact.surely_fires(t, facts)}:
            attempt = attempt_of(spec, spec.steps[entry.subject], entry)
            kinds |= fired & attempt.owed(None, {}).keys()
    return kinds


def _acceptances_for(
    cases: Cases, sent: Sequence[Facts], before: datetime
) -> tuple[Acceptance, ...]:
    """The latest that may be of the call's case."""
    fields = cases.fields
    ids = [
        each.id
        for each in cases.statements
        if each.source == "acceptance"
        and any(fact.may_be_same_case(fields, each.facts, facts) for facts in sent)
    ]
    return acceptances(cases.spec, ids[:MOST_ACCEPTANCES], 0, before)


def _usable(spec: Spec, ids: Sequence[UUID], call: Entry, before: datetime) -> Iterator[UUID]:
    """Those that no other call of the tool has taken, and that are still good.

    A call that waits for someone keeps its acceptance, and gives it back if it can never run.
    """
    if not ids:
        return
    calls = Entry.objects.filter(workflow=call.workflow, run_id=call.run_id, type=Entry.Type.TOOL)
    same_tool = Q(subject__iexact=call.subject) | Q(subject="")  # or erased
    may_run = Q(handoff__status__in=(PENDING, ACCEPTED), handoff__void_cause=None)
    may_run |= Q(handoff=None) | Q(handoff__collected_at__isnull=False)
    calls = calls.filter(same_tool, may_run, at__lt=before, other_gates__overlap=ids)
    taken = calls.exclude(Q(id=call.id) | Q(verdict=DENY)).values_list("other_gates", flat=True)
    used = {id for some in taken for id in some or ()}
    yield from (id for id in ids if id not in used and not _falls_short(spec, id, before))


def _falls_short(spec: Spec, id: UUID, before: datetime) -> bool:
    """A resumed acceptance is never reopened or voided, though its work or its version may end."""
    [handoff], today = with_content([id]), current(spec.workflow)
    may_have_changed = before == NEVER or handoff.spec_version != today.number
    return today.spec is spec and may_have_changed and objection(handoff) is not None


def stated_for_debts(
    spec: Spec, call: Entry, owed: Collection[str], *versions: ToolCall, as_of_now: bool = False
) -> dict[str, list[Facts]]:
    """For each kind with stages that a tool call waits for: every set of facts that made it owed.

    Unless `as_of_now`, it reads the run as it was at the call, so the answer does not change.
    `versions` is the call, before and after any edit.
    """
    staged = [id for id in owed if (kind := spec.declared_kind(id)) and kind.stages]
    if not staged:
        return {}
    before = NEVER if as_of_now else call.at
    history = history_of(call.workflow, call.run_id, before=before)
    sent = [facts for each in versions for facts in stated_by(each)]
    found: dict[str, list[Facts]] = {}
    for id in staged:
        trigger, accepted_at = spec.triggers[id], history.accepted.get(id, ALWAYS)
        cases = cases_for_call(spec, trigger, call, history, before)
        recent = (each for each in cases.statements if each.owed_since and each.at > accepted_at)
        unsettled = (each for facts in sent for each in cases.unsettled(facts))
        causes = [each.facts for each in (*recent, *unsettled)]
        for facts in sent:
            if cases.needs_acceptance(call.role, facts, unedited=set()):
                causes.append(cases.values_of(facts))
        found[id] = causes + [merged(cause, facts) for cause in causes for facts in sent]
    return found


def may_owe_somewhere(spec: Spec, role: str) -> bool:
    """For a call that names no run. Where there are too many runs to tell, it may."""
    kinds = [trigger.kind for trigger in spec.holding[role]]
    fired = Entry.objects.filter(workflow=spec.workflow, type=Entry.Type.STEP, owes__overlap=kinds)
    runs = list(fired.exclude(owes=[]).order_by("-id").values_list("run_id", flat=True)[:MOST_RUNS])
    owed = (_debts(spec, history_of(spec.workflow, run)) for run in set(runs))
    return len(runs) == MOST_RUNS or any(each.intersection(kinds) for each in owed)
