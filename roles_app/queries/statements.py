"""Reads what a run has stated about a trigger's cases, in its steps, handoffs and tool calls.

Whether a run is older than its version is raw SQL, because most checks of a step ask that.
"""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from operator import attrgetter

from django.db.models import Exists, F, OuterRef, Q, QuerySet

from handoffs import db
from handoffs.domain import jsontext
from handoffs.domain.states import ACCEPTED, BY_FALLBACK, CANCELLED, EARNED, REJECTED
from handoffs.models import Event, Handoff
from handoffs.queries.handoffs import approved_payload, content_of
from handoffs.queries.objections import STOPS
from roles_app.gate import facts as fact
from roles_app.gate.facts import Facts, facts_in, merged
from roles_app.gate.history import ALWAYS, NEVER, Firing, History
from roles_app.gate.requests import ToolCall
from roles_app.gate.rulings import ALLOW
from roles_app.gate.statements import Cases, Source, Statement
from roles_app.models import Entry, PlannedHandoff
from roles_app.queries.assessments import MOST_READ
from roles_app.queries.specs import spec_of
from roles_app.spec import Spec, Trigger

MOST_CLEARED = 50  # steps that fired nothing. To forget one only makes a call wait

_BEGAN_EARLIER = """
    SELECT 1 FROM handoffs_run r, handoffs_version v
    WHERE r.workflow = %s AND r.key = %s AND v.id = %s AND r.started_at <= v.applied_at"""


def cases_for_call(
    spec: Spec, trigger: Trigger, call: Entry, history: History, before: datetime
) -> Cases:
    """An outcome with a branch of its own says to do something else, so it lets no call run."""
    good = _accepted(before) & Q(corrected_at=None)
    if trigger.main_branch:
        good &= Q(branch=trigger.main_branch)
    elif trigger.branches[1:]:
        good &= ~Q(origin=BY_FALLBACK)
    steps = _entries(call, Entry.Type.STEP, before)
    fired = Q(owes__contains=[trigger.kind])
    others = steps.filter(~fired, verdict=ALLOW, subject__in=(*trigger.sources, *trigger.branches))
    found = [
        [*_steps(spec, trigger, steps.filter(fired)[:MOST_READ], history, before)],
        [*_steps(spec, trigger, others[:MOST_CLEARED], history, before)],
        [*_handoffs(_own_handoffs(trigger, call, before), good)],
        [*_calls(trigger, _entries(call, Entry.Type.TOOL, before), before)],
    ]
    if any(len({each.id for each in some}) >= MOST_READ for some in found):
        found.append([Statement(call.id, "request", {}, ALWAYS, NEVER)])  # the rest are unknown
    return _cases(spec, trigger, *found)


def fired_anew(
    spec: Spec, step: Entry, history: History, before: datetime
) -> Iterator[tuple[Firing, Statement]]:
    """Where a new or changed trigger fires on what the run assessed under an earlier version."""
    triggers = [
        trigger
        for trigger in spec.triggers.values()
        if trigger.can_fire and history.taken.keys() & trigger.sources
    ]
    if not triggers or not _spans_versions(step, history):
        return
    steps = _entries(step, Entry.Type.STEP, before).exclude(version=step.version_id)
    sources = {id for trigger in triggers for id in trigger.sources}
    earlier = list(steps.filter(verdict=ALLOW, subject__in=sources)[:MOST_READ])
    for trigger in triggers:
        unjudged = {each.id: each for each in earlier if _is_new_to(trigger, each)}
        for each in _steps(spec, trigger, unjudged.values(), history, before):
            if each.owed_since:
                yield Firing(unjudged[each.id].subject, trigger.kind, each.at), each


def _spans_versions(step: Entry, history: History) -> bool:
    if any(taken.version != step.version_id for taken in history.taken.values()):
        return True
    return bool(db.query(_BEGAN_EARLIER, [step.workflow, step.run_id, step.version_id]))


def _is_new_to(trigger: Trigger, step: Entry) -> bool:
    then = spec_of(step.version_id).triggers.get(trigger.kind)
    was_judged = then and then.condition == trigger.condition and step.subject in then.sources
    return step.subject in trigger.sources and not was_judged


def cases_for_step(
    spec: Spec,
    trigger: Trigger,
    step: Entry,
    stated: Facts,
    history: History,
    before: datetime,
    anew: Sequence[Statement],
) -> Cases | None:
    """None where the run's debts already say all. Requests count only on a confidence band."""
    fields = fact.case_fields(spec, trigger)
    names_a_case = bool(fact.named(fields, stated))
    has_fired = bool(anew) or any(firing.kind == trigger.kind for firing in history.firings)
    owing: list[Statement] = []
    if names_a_case and has_fired and trigger.kind in history.accepted:
        fired = _entries(step, Entry.Type.STEP, before).filter(owes__contains=[trigger.kind])
        owing += [*anew, *_steps(spec, trigger, fired[:MOST_READ], history, before)]
        owing = [each for each in owing if fact.may_be_same_case(fields, each.facts, stated)]
    good = _accepted(before) & ~Q(corrected_at__lt=before)
    handoffs = _own_handoffs(trigger, step, before)
    if trigger.tests_bands:
        since = ALWAYS if names_a_case else history.accepted.get(trigger.kind, ALWAYS)
        owing += _handoffs(handoffs.filter(opened_at__gt=since).exclude(good), good)
        owing += _calls(
            trigger, _entries(step, Entry.Type.TOOL, before).filter(at__gt=since), before
        )
    if not owing:
        return None
    earliest = min(each.owed_since or each.at for each in owing)
    accepted = _handoffs(handoffs.filter(good, opened_at__gte=earliest), good)
    return _cases(spec, trigger, owing, [*accepted])


def fired_for_case(
    spec: Spec, trigger: Trigger, step: Entry, stated: Facts, history: History, before: datetime
) -> bool:
    """Whether it fired on the latest assessment of the case that a step names."""
    fields = fact.named(fact.case_fields(spec, trigger), fact.without_nulls(stated))
    if not fields or all(firing.kind != trigger.kind for firing in history.firings):
        return False

    def of_its_case(steps: QuerySet[Entry]) -> Iterator[Statement]:
        for each in _steps(spec, trigger, steps, history, before):
            is_named = fact.named(fields, fact.without_nulls(each.facts))
            if is_named and fact.may_be_same_case(fields, each.facts, stated):
                yield each

    sources = [id for id in trigger.sources if id != step.subject]
    steps = _entries(step, Entry.Type.STEP, before).filter(verdict=ALLOW, subject__in=sources)
    fired = next(of_its_case(steps.filter(owes__contains=[trigger.kind])[:MOST_READ]), None)
    if fired is None:
        return False
    since = of_its_case(steps.filter(at__gt=fired.at)[:MOST_CLEARED])
    return all(each.owed_since or each.awaits_result for each in since)


def case_was_refused(spec: Spec, handoff: Handoff) -> bool:
    """Whether people refused its case, in a handoff of its kind, or stopped a call that it held."""
    if (trigger := spec.triggers.get(handoff.kind)) is None or not content_of(handoff):
        return False
    calls = _entries(handoff, Entry.Type.TOOL, NEVER).filter(owes__contains=[handoff.kind])
    stops = Event.objects.filter(handoff=OuterRef("handoff"), type__in=STOPS)
    stopped = Q(Exists(stops)) & ~Q(handoff__status=ACCEPTED)
    stopped |= Q(handoff__status=CANCELLED, handoff__final_at__isnull=False)
    calls = calls.filter(_refused(NEVER) | Q(handoff__rejection__isnull=False) | stopped)
    stated = [
        facts for sent in calls.values_list("request", flat=True) for facts in _stated_in(sent)
    ]
    said_no = Q(status=REJECTED) | Q(rejection__isnull=False) | Q(corrected_at__isnull=False)
    said_no |= Q(status=CANCELLED, final_at__isnull=False)  # within a decision's undo window
    refused = _own_handoffs(trigger, handoff, NEVER).filter(said_no, content__isnull=False)
    payloads = refused.values_list("content__payload", flat=True)
    stated += [merged(jsontext.loads(payload)) for payload in payloads]
    fields, case = fact.case_fields(spec, trigger), merged(approved_payload(handoff))
    return any(fact.may_be_same_case(fields, case, facts) for facts in stated)


def _cases(spec: Spec, trigger: Trigger, *found: list[Statement]) -> Cases:
    statements = (each for some in found for each in some)
    return Cases(spec, trigger, sorted(statements, key=attrgetter("at"), reverse=True))


def _entries(of: Entry | Handoff, type: str, before: datetime) -> QuerySet[Entry]:
    own = Entry.objects.filter(workflow=of.workflow, run_id=of.run_id, type=type, at__lt=before)
    return own.order_by("-id")


def _steps(
    spec: Spec, trigger: Trigger, steps: Iterable[Entry], history: History, before: datetime
) -> Iterator[Statement]:
    """Where a step's request and its result disagree, each reading counts."""
    resumed = history.taken.get(trigger.main_branch)
    for step in steps:
        asked, is_reported = facts_in(step.request), (step.finished_at or NEVER) < before
        reported = facts_in(step.result) if is_reported else {}
        readings = merged(asked, reported), merged(reported, asked)
        source: Source = "assessment" if step.subject in trigger.sources else "resumed"
        fired = trigger.kind in step.owes and (
            is_reported or step.request is None or fact.surely_fires(trigger, asked)
        )
        # A new version's trigger counts for what was assessed, and not yet acted on.
        if source == "assessment" and not fired and (not resumed or step.at > resumed.at):
            is_always = bool(trigger.condition and trigger.condition.always)
            is_older = spec_of(step.version_id) is not spec
            fired = is_older and (is_always or fact.surely_fires(trigger, readings[0]))
        # The agent may have asked before it tried a step that was denied.
        since = (step.at if step.verdict == ALLOW else ALWAYS) if fired else None
        is_node = step.subject in trigger.nodes and not step.awaits_result
        awaits = source == "assessment" and not (is_reported or is_node)
        for facts in readings[: 1 if readings[0] == readings[1] else 2]:
            yield Statement(step.id, source, facts, step.at, since, awaits)


def _own_handoffs(trigger: Trigger, of: Entry | Handoff, before: datetime) -> QuerySet[Handoff]:
    own = Handoff.objects.filter(workflow=of.workflow, run_id=of.run_id, kind=trigger.kind)
    return own.filter(hooked=False, opened_at__lt=before).order_by("-opened_at")


def _accepted(before: datetime) -> Q:
    """One that a plan gave lapses if the plan's count starts again before it is used."""
    restarted = PlannedHandoff.objects.filter(
        handoff=OuterRef("id"), restarts__lt=F("state__restarts"), state__restarted_at__lt=before
    )
    stands = ~Q(origin=EARNED) | Q(collected_at__lt=before) | ~Exists(restarted)
    return Q(stands, status=ACCEPTED, void_cause=None, ended_at__lt=before)


def _handoffs(handoffs: QuerySet[Handoff], good: Q) -> Iterator[Statement]:
    """Nobody edits a field that tells cases apart, so the payload as it was sent will do."""
    rows = handoffs.annotate(good=good).values_list("id", "opened_at", "content__payload", "good")
    for id, at, payload, is_good in rows[:MOST_READ]:
        facts = merged(jsontext.loads(payload)) if payload else {}
        if is_good:
            yield Statement(id, "acceptance", facts, at)
        else:
            yield Statement(id, "request", facts, at, owed_since=at)


def _refused(before: datetime) -> Q:
    rejected = Q(handoff__status=REJECTED, handoff__ended_at__lt=before)
    return rejected | Q(handoff__corrected_at__lt=before)


def _calls(trigger: Trigger, calls: QuerySet[Entry], before: datetime) -> Iterator[Statement]:
    """Those that people refused, and those that stated a low band and have not been approved."""
    held = calls.filter(owes__contains=[trigger.kind]).annotate(refused=_refused(before))
    if trigger.tests_bands:
        held = held.exclude(
            handoff__status=ACCEPTED, handoff__corrected_at=None, handoff__ended_at__lt=before
        )
    else:
        held = held.filter(refused=True)
    for id, at, request, refused in held.values_list("id", "at", "request", "refused")[:MOST_READ]:
        for facts in _stated_in(request):
            if refused or request is None or fact.surely_fires(trigger, facts):
                yield Statement(id, "request", facts, at, owed_since=at)


def _stated_in(request: str | None) -> list[Facts]:
    """A call that was erased may have been about any case."""
    return fact.stated_by(ToolCall.model_validate(jsontext.loads(request))) if request else [{}]
