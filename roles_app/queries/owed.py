"""The owed handoffs that a tool call must wait for, and the acceptances that it uses instead."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple
from uuid import UUID

from django.db.models import QuerySet

from handoffs.actions.approvals import objection
from handoffs.domain import paths
from handoffs.domain.paths import MISSING, Path
from handoffs.queries.handoffs import with_content
from roles_app.gate.facts import (
    Facts,
    approved_facts,
    case_fields,
    edits_what_is_read,
    evaluate,
    filled_in,
    fires_on_unstated_band,
    is_other_case,
    may_be_same_case,
    merged,
    paths_read,
    stated_by,
    surely_fires,
    values_at,
    values_read,
)
from roles_app.gate.history import ALWAYS, NEVER, History
from roles_app.gate.requests import ToolCall
from roles_app.gate.rulings import ALLOW
from roles_app.gate.tools import waits_for_debts
from roles_app.models import Entry
from roles_app.queries.bands import MOST_FIRINGS_READ, is_unanswered, was_doubted
from roles_app.queries.cases import case_is_owed
from roles_app.queries.history import attempt_of, facts_in, history_of
from roles_app.queries.specs import current, spec_of
from roles_app.queries.standing import Standing, standing_acceptances
from roles_app.spec import Spec, Trigger


class Owed(NamedTuple):
    kinds: list[str]  # the handoffs that a call waits for
    uses: list[UUID]  # the acceptances that spare it others, and that it uses up for its tool


def owed_by(
    spec: Spec, entry: Entry, call: ToolCall, *, before: datetime = NEVER, is_new: bool = False
) -> Owed:
    """A new call may take an unused acceptance. Judged again, it has only those that it took."""
    history = history_of(spec.workflow, entry.run_id, before=before)
    kinds, begun = _owed_by_steps(spec, history)
    uses = []
    for trigger in (each for each in spec.holding[entry.role] if each.kind not in kinds):
        check = _TriggerCheck(spec, entry, call, trigger, history, before)
        if check.waits(begun):
            kinds.add(trigger.kind)
        elif (needed := check.needs_one_of()) is not None:
            free = (
                each.acceptance.id
                for each in needed
                if not each.used and (is_new or each.acceptance.id in (entry.other_gates or ()))
            )
            if good := next((id for id in free if not _falls_short(spec, id, before)), None):
                uses.append(good)
            else:
                kinds.add(trigger.kind)
    return Owed(sorted(t.kind for t in spec.holding[entry.role] if t.kind in kinds), uses)


def _falls_short(spec: Spec, id: UUID, before: datetime) -> bool:
    """A resumed acceptance is never reopened or voided, though its work or its version may end."""
    [handoff], today = with_content([id]), current(spec.workflow)
    may_have_changed = before == NEVER or handoff.spec_version != today.number
    return today.spec is spec and may_have_changed and objection(handoff) is not None


def now_waits(spec: Spec, entry: Entry, call: ToolCall) -> bool:
    """Whether a call that asked no person would now have to wait for an owed handoff's team."""
    return waits_for_debts(spec, entry.role, call.tool) and bool(owed_by(spec, entry, call).kinds)


def _owed_by_steps(spec: Spec, history: History) -> tuple[set[str], dict[UUID, Facts]]:
    """The kinds that the run owes or is sure to, and the facts of its steps with no result."""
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
    return kinds, begun


@dataclass
class _TriggerCheck:
    """One trigger against one call. It reads the run's steps and acceptances only if it must."""

    spec: Spec
    entry: Entry
    call: ToolCall
    trigger: Trigger
    history: History
    before: datetime

    @cached_property
    def sent(self) -> list[Facts]:
        return stated_by(self.call)

    @cached_property
    def stated(self) -> list[Facts]:
        return _completed(self.spec, self.entry.run_id, self.trigger, self.sent, self.before)

    @cached_property
    def firing(self) -> list[Facts]:
        return [facts for facts in self.stated if surely_fires(self.trigger, facts)]

    @cached_property
    def assessments(self) -> list["_Assessment"]:
        return _assessments(self.spec, self.entry.run_id, self.trigger, self.before)

    @cached_property
    def accepted(self) -> list[Standing]:
        if self.trigger.kind not in self.history.accepted:
            return []
        return standing_acceptances(self.spec, self.trigger, self.entry, self.before)

    def approving(self, facts: Sequence[Facts], since: datetime = ALWAYS) -> list[Standing]:
        return [each for each in self.accepted if each.opened_at >= since and each.fits(facts)]

    def waits(self, begun: Mapping[UUID, Facts]) -> bool:
        spec, trigger, history, before = self.spec, self.trigger, self.history, self.before
        run_id = self.entry.run_id
        if self.firing:
            if not self.approving(self.firing):
                return True
        elif is_unanswered(spec.workflow, run_id, trigger, before) or self._answered_otherwise():
            return True
        if was_doubted(spec.workflow, run_id, trigger, history, before) or self._newly_fires():
            return True
        if case_is_owed(spec, run_id, trigger, self.sent, history, before):
            return True
        # A role need not know the band of another role's trigger, unless its step has begun.
        latest = history.taken_since(trigger.sources, "")[-1:]
        unreported = history.unreported(spec)
        awaited = [
            begun[history.taken[id].id] for id in latest if trigger in unreported.get(id, ())
        ]
        if awaited and fires_on_unstated_band(trigger, [*awaited, *self.sent]):
            return True
        if trigger.role == self.entry.role and fires_on_unstated_band(trigger, self.sent):
            return not ((latest and self._assessed_as_sure()) or self.approving(self.sent))
        return False

    def needs_one_of(self) -> list[Standing] | None:
        """For a call that does not wait: the acceptances of its case. None if it needs none."""
        trigger = self.trigger
        if self.firing:
            return self.approving(self.firing)
        is_below = all(evaluate(trigger, facts).value is False for facts in self.stated)
        if is_below and not any(edits_what_is_read(a.acceptance, trigger) for a in self.accepted):
            return None
        if not (paths_read(trigger) or self._named(_payload_fields(self.spec, trigger))):
            return None  # nothing ties it to what was approved, as with work under an approved plan
        if not self.accepted:
            return None
        named = self._named(case_fields(self.spec, trigger))
        cleared = (
            each.at
            for each in self.assessments
            if not each.fired
            and all(values_at(each.facts, path) for path in named)
            and not self._is_other_case(named, each.facts)
            and evaluate(trigger, merged(each.facts, *self.sent)).value is False
        )
        since = next(cleared, ALWAYS)
        later = [each for each in self.accepted if each.opened_at >= since]
        own = [a for a in later if not self._is_other_case(named, approved_facts(a.acceptance))]
        own = own or [a for a in later if self._may_be_about(named, approved_facts(a.acceptance))]
        if is_below and not (own and edits_what_is_read(own[0].acceptance, trigger)):
            return None  # only a value that people set for its case binds it
        # Where there are more than were read, its own may be among the rest.
        return self.approving(self.sent, since) if own or len(later) == MOST_FIRINGS_READ else None

    def _newly_fires(self) -> bool:
        """Whether it fires on a case that an earlier version assessed, and nobody has accepted."""
        trigger, history = self.trigger, self.history
        ids = history.taken_since(trigger.sources, trigger.main_branch or "")
        taken = [history.taken[id] for id in ids]
        if all(each.version is None or spec_of(each.version) is self.spec for each in taken):
            return False
        recent = [each for each in self.assessments if each.at >= taken[0].at]
        if any(each.fired for each in recent):
            return False  # the run's debts cover it
        facts = merged(*(each.facts for each in reversed(recent)))
        is_always = bool(trigger.condition and trigger.condition.always)
        fires = is_always or surely_fires(trigger, facts)
        return fires and not self.approving(self.firing or [facts], taken[0].at)

    def _named(self, fields: Sequence[Path]) -> list[Path]:
        return [path for path in fields if any(values_at(facts, path) for facts in self.sent)]

    def _is_other_case(self, fields: Sequence[Path], facts: Facts) -> bool:
        return any(is_other_case(fields, facts, sent) for sent in self.sent)

    def _may_be_about(self, fields: Sequence[Path], facts: Facts) -> bool:
        return any(may_be_same_case(fields, facts, sent) for sent in self.sent)

    def _assessed_as_sure(self) -> bool:
        """For a call with no band. One that names no payload field is about the latest case."""
        trigger, named = self.trigger, self._named(_payload_fields(self.spec, self.trigger))
        is_latest = True
        for facts, fired, _ in self.assessments:
            if not fired and fires_on_unstated_band(trigger, [facts, *self.sent]):
                continue  # such as a decision node, which carries on from an earlier step
            is_own = is_latest or any(values_at(facts, path) for path in named)
            is_sure = not (fired or surely_fires(trigger, merged(facts, *self.sent)))
            if is_sure and is_own and not self._is_other_case(named, facts):
                return True
            is_latest = False
        return False

    def _answered_otherwise(self) -> bool:
        """Whether the run's present case was accepted only for other values, or on another branch.

        The case lasts until the run assesses another, or takes the step that the handoff resumes.
        """
        trigger, history, before = self.trigger, self.history, self.before
        if (accepted_at := history.accepted.get(trigger.kind)) is None:
            return False
        resumed = (trigger.main_branch,) if trigger.main_branch else trigger.branches
        moves = history.taken_since((*trigger.sources, *resumed), "")
        moved_at = history.taken[moves[-1]].at if moves else ALWAYS
        steps = _steps(self.spec, self.entry.run_id).filter(at__gte=moved_at, at__lt=before)
        if step := steps.filter(owes__contains=[trigger.kind]).order_by("-at").first():
            is_finished = step.finished_at is not None and step.finished_at < before
            facts = merged(facts_in(step.request), facts_in(step.result) if is_finished else {})
            stated = merged(facts, self.call.facts, self.call.arguments)
            # A call that states values below the trigger need not equal the approved ones.
            cases = [facts], [] if evaluate(trigger, stated).value is False else [stated]
            return not any(self.approving(case, moved_at) for case in cases)
        return (
            trigger.tests_bands and accepted_at > moved_at and not self.approving([], accepted_at)
        )


def _payload_fields(spec: Spec, trigger: Trigger) -> list[Path]:
    kind = spec.declared_kind(trigger.kind)
    return [paths.split(field.name) for field in kind.fields] if kind else []


def _steps(spec: Spec, run_id: str) -> QuerySet[Entry]:
    return Entry.objects.filter(workflow=spec.workflow, run_id=run_id, type=Entry.Type.STEP)


def _completed(
    spec: Spec, run_id: str, trigger: Trigger, stated: list[Facts], before: datetime
) -> list[Facts]:
    """Where these state only some of what the trigger reads, the run's steps give the rest."""

    def is_partial(facts: Facts) -> bool:
        left_out = [value is MISSING for value in values_read(trigger, facts)]
        return any(left_out) and not all(left_out)

    if not any(map(is_partial, stated)):
        return stated
    earlier = merged(
        *(each.facts for each in reversed(_assessments(spec, run_id, trigger, before)))
    )
    return [filled_in(trigger, facts, earlier) if is_partial(facts) else facts for facts in stated]


class _Assessment(NamedTuple):
    facts: Facts
    fired: bool
    at: datetime


def _assessments(spec: Spec, run_id: str, trigger: Trigger, before: datetime) -> list[_Assessment]:
    """The steps that it was evaluated on, latest first."""
    steps = _steps(spec, run_id).filter(verdict=ALLOW, subject__in=trigger.sources, at__lt=before)
    rows = steps.order_by("-at").values_list("request", "result", "finished_at", "owes", "at")
    return [
        _Assessment(
            merged(facts_in(sent), facts_in(result) if finished and finished < before else {}),
            trigger.kind in owes,
            at,
        )
        for sent, result, finished, owes, at in rows[:MOST_FIRINGS_READ]
    ]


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
    steps = _steps(spec, call.run_id)
    unreported = steps.filter(id__in=[history.taken[id].id for id in history.unreported(spec)])
    own = [facts for each in sent for facts in stated_by(each)]
    claims = [*own, *map(facts_in, unreported.values_list("request", flat=True))]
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
        found[id] += [merged(facts, claim) for facts in found[id] for claim in own]
        if len(rows) == MOST_FIRINGS_READ:
            found[id].append({})  # the rest are unknown
    return found


def may_owe_somewhere(spec: Spec, role: str) -> bool:
    """For a call that names no run. Where there are too many runs to tell, it may."""
    kinds = [trigger.kind for trigger in spec.holding[role]]
    fired = Entry.objects.filter(workflow=spec.workflow, type=Entry.Type.STEP, owes__overlap=kinds)
    latest = fired.exclude(owes=[]).order_by("-id").values_list("run_id", flat=True)
    runs = list(latest[:MOST_FIRINGS_READ])
    owed = (_owed_by_steps(spec, history_of(spec.workflow, run))[0] for run in set(runs))
    return len(runs) == MOST_FIRINGS_READ or any(each.intersection(kinds) for each in owed)
