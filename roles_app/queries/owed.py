"""The owed handoffs that a tool call must wait for."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from uuid import UUID

from django.db.models import Exists, F, OuterRef, Q

from handoffs.domain import jsontext, paths
from handoffs.domain.paths import MISSING
from handoffs.domain.states import ACCEPTED, BY_FALLBACK, EARNED
from handoffs.models import Handoff
from roles_app.gate.facts import (
    Facts,
    differences,
    evaluate,
    filled_in,
    fires_on_unstated_band,
    merged,
    stated_by,
    surely_fires,
    values_at,
    values_read,
)
from roles_app.gate.history import ALWAYS, NEVER, History
from roles_app.gate.requests import ToolCall
from roles_app.gate.rulings import ALLOW
from roles_app.gate.tools import waits_for_debts
from roles_app.models import Entry, PlannedHandoff
from roles_app.queries.bands import MOST_FIRINGS_READ, is_unanswered, was_doubted
from roles_app.queries.cases import case_is_owed
from roles_app.queries.history import acceptances, attempt_of, facts_in, history_of
from roles_app.spec import Spec, Trigger


def owed_by(
    spec: Spec, role: str, run_id: str, call: ToolCall | None = None, *, before: datetime = NEVER
) -> list[str]:
    """The kinds of handoff that hold a role's calls: those that the run owes, or is sure to.

    `call` is the tool call that is being checked.
    """
    history = history_of(spec.workflow, run_id, before=before)
    kinds = {debt.kind for debt in history.debts(spec)}
    unreported = {history.taken[id].id: own for id, own in history.unreported(spec).items()}
    begun: dict[UUID, Facts] = {}
    for entry in Entry.objects.filter(id__in=unreported):
        begun[entry.id] = facts = facts_in(entry.request)
        if entry.request is None:  # erased
            kinds |= {t.kind for t in unreported[entry.id] if t.kind in entry.owes}
        elif fired := {t.kind for t in unreported[entry.id] if surely_fires(t, facts)}:
            kinds |= (
                fired & attempt_of(spec, spec.steps[entry.subject], entry).owed(None, {}).keys()
            )
    for trigger in spec.holding[role]:
        if call is None or trigger.kind in kinds:
            continue
        latest = [history.taken[id].id for id in history.taken_since(trigger.sources, "")[-1:]]
        awaited = [begun[id] for id in latest if trigger in unreported.get(id, ())]
        sent = stated_by(call)
        stated = _completed(spec, run_id, trigger, sent, before)
        if fired_by := [facts for facts in stated if surely_fires(trigger, facts)]:
            waits = not _was_approved(spec, run_id, trigger, [fired_by], before)
        else:
            waits = is_unanswered(spec.workflow, run_id, trigger, before)
            waits = waits or _was_answered_otherwise(spec, run_id, trigger, call, history, before)
        waits = waits or was_doubted(spec.workflow, run_id, trigger, history, before)
        waits = waits or case_is_owed(spec, run_id, trigger, sent, history, before)
        # A role need not know the band of another role's trigger, unless its step has begun.
        waits = waits or bool(awaited and fires_on_unstated_band(trigger, [*awaited, *sent]))
        if not waits and trigger.role == role and fires_on_unstated_band(trigger, sent):
            is_known = bool(latest or trigger.kind in history.accepted)
            waits = not (is_known and _is_covered(spec, run_id, trigger, sent, before))
        if waits:
            kinds.add(trigger.kind)
    return sorted(trigger.kind for trigger in spec.holding[role] if trigger.kind in kinds)


def _completed(
    spec: Spec, run_id: str, trigger: Trigger, stated: list[Facts], before: datetime
) -> list[Facts]:
    """Where these state only some of what the trigger reads, the run's steps give the rest."""

    def is_partial(facts: Facts) -> bool:
        left_out = [value is MISSING for value in values_read(trigger, facts)]
        return any(left_out) and not all(left_out)

    if not any(map(is_partial, stated)):
        return stated
    earlier = merged(*(facts for facts, _ in reversed(_assessments(spec, run_id, trigger, before))))
    return [filled_in(trigger, facts, earlier) if is_partial(facts) else facts for facts in stated]


def _assessments(
    spec: Spec, run_id: str, trigger: Trigger, before: datetime
) -> list[tuple[Facts, bool]]:
    """The facts of the steps that it was evaluated on, latest first, and whether each fired it."""
    steps = Entry.objects.filter(workflow=spec.workflow, run_id=run_id, type=Entry.Type.STEP)
    steps = steps.filter(verdict=ALLOW, subject__in=trigger.sources, at__lt=before).order_by("-at")
    rows = steps.values_list("request", "result", "finished_at", "owes")[:MOST_FIRINGS_READ]
    return [
        (
            merged(facts_in(sent), facts_in(result) if at and at < before else {}),
            trigger.kind in owes,
        )
        for sent, result, at, owes in rows
    ]


def _is_covered(
    spec: Spec, run_id: str, trigger: Trigger, stated: Sequence[Facts], before: datetime
) -> bool:
    """For a call that states no band: whether its case was assessed as sure, or was approved.

    The handoff's payload fields tell cases apart. A call that names none is about the latest case.
    """
    kind = spec.declared_kind(trigger.kind)
    fields = [paths.split(field.name) for field in kind.fields] if kind else []
    is_latest = True
    for facts, fired in _assessments(spec, run_id, trigger, before):
        if not fired and fires_on_unstated_band(trigger, [facts, *stated]):
            continue  # such as a decision node, which carries on from an earlier step
        same = [
            jsontext.same(own, other)
            for path in fields
            for own in values_at(facts, path)
            for each in stated
            for other in values_at(each, path)
        ]
        is_sure = not (fired or surely_fires(trigger, merged(facts, *stated)))
        if is_sure and all(same) and (same or is_latest):
            return True
        is_latest = False
    return _was_approved(spec, run_id, trigger, [stated], before)


def _was_answered_otherwise(
    spec: Spec, run_id: str, trigger: Trigger, call: ToolCall, history: History, before: datetime
) -> bool:
    """Whether the run's present case was accepted only for other values, or on another branch.

    The case lasts until the run assesses another, or takes the step that the handoff resumes.
    """
    if (accepted_at := history.accepted.get(trigger.kind)) is None:
        return False
    resumed = (trigger.main_branch,) if trigger.main_branch else trigger.branches
    moves = [history.taken[id].at for id in history.taken_since((*trigger.sources, *resumed), "")]
    moved_at = max(moves, default=ALWAYS)
    steps = Entry.objects.filter(workflow=spec.workflow, run_id=run_id, type=Entry.Type.STEP)
    fired = steps.filter(owes__contains=[trigger.kind], at__gte=moved_at, at__lt=before)
    if entry := fired.order_by("-at").first():
        is_finished = entry.finished_at is not None and entry.finished_at < before
        facts = merged(facts_in(entry.request), facts_in(entry.result) if is_finished else {})
        stated = merged(facts, call.facts, call.arguments)
        # A call that states values below the trigger need not equal the approved ones.
        cases = [[facts], [] if evaluate(trigger, stated).value is False else [stated]]
        return not _was_approved(spec, run_id, trigger, cases, before, since=moved_at)
    if trigger.tests_bands and accepted_at > moved_at:
        return not _was_approved(spec, run_id, trigger, [[]], before, since=accepted_at)
    return False


def _was_approved(
    spec: Spec,
    run_id: str,
    trigger: Trigger,
    cases: Sequence[Sequence[Facts]],
    before: datetime,
    *,
    since: datetime = ALWAYS,
) -> bool:
    """Whether one of the run's latest acceptances says yes to all the facts of one of these cases.

    An outcome with a branch of its own says to do something else.
    """
    own = Handoff.objects.filter(workflow=spec.workflow, run_id=run_id, kind=trigger.kind)
    own = own.filter(hooked=False, opened_at__gte=since)
    if trigger.main_branch:
        own = own.filter(branch=trigger.main_branch)
    elif trigger.branches[1:]:
        own = own.exclude(origin=BY_FALLBACK)
    standing = own.filter(status=ACCEPTED, void_cause=None, corrected_at=None, ended_at__lt=before)
    lapsed = PlannedHandoff.objects.filter(
        handoff=OuterRef("id"), restarts__lt=F("state__restarts"), state__restarted_at__lt=before
    )
    standing = standing.exclude(Exists(lapsed), ~Q(collected_at__lt=before), origin=EARNED)
    ids = standing.order_by("-opened_at").values_list("id", flat=True)[:MOST_FIRINGS_READ]
    return any(
        not any(name for facts in stated for name in differences(acceptance, facts))
        for acceptance in acceptances(spec, list(ids), 0, before)
        for stated in cases
    )


def now_waits(spec: Spec, entry: Entry, call: ToolCall) -> bool:
    """Whether a call that asked no person would now have to wait for an owed handoff's team."""
    waits = waits_for_debts(spec, entry.role, call.tool)
    return waits and bool(owed_by(spec, entry.role, entry.run_id, call))


def stated_for_debts(
    spec: Spec, call: Entry, owed: Sequence[str], *sent: ToolCall
) -> dict[str, list[Facts]]:
    """For each kind with stages that a tool call waits for: every set of facts that made it owed.

    It reads the run as it was at the call, so the answer is the same when that is judged again.
    `sent` is the call, before and after any edit.
    """
    staged = [id for id in owed if (kind := spec.declared_kind(id)) and kind.stages]
    if not staged:
        return {}
    then = call.at + timedelta(microseconds=1)
    history = history_of(call.workflow, call.run_id, before=then)
    steps = Entry.objects.filter(workflow=call.workflow, run_id=call.run_id, type=Entry.Type.STEP)
    unreported = steps.filter(id__in=[history.taken[id].id for id in history.unreported(spec)])
    claims = [facts for each in sent for facts in stated_by(each)]
    claims += map(facts_in, unreported.values_list("request", flat=True))
    found: dict[str, list[Facts]] = {}
    for id in staged:
        since = history.accepted.get(id, ALWAYS)
        fired = steps.filter(owes__contains=[id], at__gt=since, at__lt=then)
        rows = list(fired.values_list("request", "result", "finished_at")[:MOST_FIRINGS_READ])
        trigger = spec.triggers[id]
        whole = _completed(spec, call.run_id, trigger, claims, call.at)
        found[id] = [merged(each) for each in whole if surely_fires(trigger, each)]
        for request, result, finished_at in rows:
            asked, reported = facts_in(request), facts_in(result)
            if finished_at and finished_at < then:  # where the two disagree, both count
                found[id] += [merged(asked, reported), merged(reported, asked)]
            elif surely_fires(trigger, asked):
                found[id].append(merged(asked))
        if len(rows) == MOST_FIRINGS_READ:
            found[id].append({})  # the rest are unknown
    return found


def may_owe_somewhere(spec: Spec, role: str) -> bool:
    """For a call that names no run. Where there are too many runs to tell, it may."""
    kinds = [trigger.kind for trigger in spec.holding[role]]
    fired = Entry.objects.filter(workflow=spec.workflow, type=Entry.Type.STEP, owes__overlap=kinds)
    latest = fired.exclude(owes=[]).order_by("-id").values_list("run_id", flat=True)
    runs = list(latest[:MOST_FIRINGS_READ])
    return len(runs) == MOST_FIRINGS_READ or any(owed_by(spec, role, run) for run in set(runs))
