"""Reads what the check of a step depends on.

This is a hot call, in raw SQL. Each statement skips through an index from one step or kind to the
next, so it reads a few rows for each, however often the run's loops have gone round.
"""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from operator import itemgetter
from typing import Any
from uuid import UUID

from django.db.models import Exists, F, Max, OuterRef, Q
from msgspec.structs import replace

from handoffs import db
from handoffs.domain import jsontext, paths, votes
from handoffs.domain.kinds import NEEDS_INFO
from handoffs.domain.states import ACCEPTED, BY_FALLBACK, EARNED, EXPIRED, REJECTED
from handoffs.models import Handoff
from handoffs.queries.handoffs import approved_payload, content_of, with_content
from handoffs.queries.kinds import rules_of
from roles_app.gate.facts import (
    Facts,
    differences,
    evaluate,
    fires_on_unstated_band,
    merged,
    stated_by,
    surely_fires,
)
from roles_app.gate.history import Acceptance, Firing, History, Taken
from roles_app.gate.locks import guards
from roles_app.gate.requests import ToolCall
from roles_app.gate.results import Attempt
from roles_app.gate.tools import waits_for_debts
from roles_app.models import Entry, PlannedHandoff
from roles_app.queries.assessments import assessed_for
from roles_app.queries.specs import current_spec
from roles_app.spec import Spec, Step, Trigger

_NEVER = datetime(9000, 1, 1, tzinfo=UTC)
_ALWAYS = datetime(1000, 1, 1, tzinfo=UTC)
_MOST_FIRINGS_READ = 20
_by_time = itemgetter(2, 1)
_IN_RUN = "run_id = %(run_id)s AND workflow = %(workflow)s"


def _distinct(key: str, rows: str, *, extra: str = "") -> str:
    """The table `keys(a, b, ...)`: each value of a two-column key, at one index probe each."""
    return f"""
        WITH RECURSIVE keys(a, b{extra}) AS (
            (SELECT {key}{extra} {rows} ORDER BY 1, 2 LIMIT 1)
            UNION ALL
            SELECT following.* FROM keys k, LATERAL (
                SELECT {key}{extra} {rows} AND ({key}) > (k.a, k.b) ORDER BY 1, 2 LIMIT 1
            ) following)"""


def _latest_steps(which: str) -> str:
    """For each step and set of triggers that fired: the latest entry, and the latest finished."""
    rows = f"FROM roles_app_entry e WHERE type = 'step' AND {which} AND {_IN_RUN}"
    key = "e.subject, hash_array_extended(e.owes, 0)"
    alike = f"""
        SELECT id, at, finished_at, gate_id, awaits_result {rows}
          AND ({key}) = (k.a, k.b) AND at < %(before)s AND id <> %(without)s"""
    return f"""{_distinct(key, rows, extra=", owes")}
        SELECT k.a, id, at, coalesce(finished_at < %(before)s, false), owes,
            gate_id IS NOT NULL, coalesce(awaits_result, false)
        FROM keys k, LATERAL (
            ({alike} ORDER BY at DESC, id DESC LIMIT 1)
            UNION ALL
            ({alike} AND k.owes <> '{{}}' AND finished_at < %(before)s
             ORDER BY at DESC, id DESC LIMIT 1)) latest"""


# A person's step that was marked as wrong counts as not done.
_STEPS = _latest_steps(
    """verdict = 'allow' AND (e.handoff_id IS NULL OR NOT EXISTS (
        SELECT FROM handoffs_handoff
        WHERE id = e.handoff_id AND corrected_at < %(before)s OFFSET 0))"""
)
_DENIED_STEPS = _latest_steps("verdict = 'deny' AND owes <> '{}'")
_ENDED = f"""
    FROM handoffs_handoff
    WHERE NOT hooked AND status IN ('{ACCEPTED}', '{REJECTED}', '{EXPIRED}') AND {_IN_RUN}"""
# Earned under spot checks, whose count started again before it was used. A person must decide it.
_LAPSED = f"""
    origin = '{EARNED}' AND coalesce(collected_at >= %(before)s, true) AND EXISTS (
        SELECT FROM roles_app_plannedhandoff p JOIN roles_app_planstate s ON s.id = p.state_id
        WHERE p.handoff_id = handoffs_handoff.id AND s.restarts <> p.restarts
          AND s.restarted_at < %(before)s OFFSET 0)"""
_ANSWERED = f"""
    SELECT opened_at {_ENDED} AND (kind, status) = (k.a, k.b) AND ended_at < %(before)s
      AND outcome IS DISTINCT FROM '{NEEDS_INFO.id}' AND void_cause IS NULL
      AND ({_LAPSED}) IS NOT TRUE"""
# The last column is the latest acceptance that stands. One marked as wrong counts as a refusal.
_ANSWERS = f"""{_distinct("kind, status", _ENDED)}
    SELECT k.a, opened_at, CASE WHEN k.b = '{ACCEPTED}' THEN (
        {_ANSWERED} AND (corrected_at IS NULL OR corrected_at >= %(before)s)
        ORDER BY opened_at DESC LIMIT 1) END
    FROM keys k, LATERAL ({_ANSWERED} ORDER BY opened_at DESC LIMIT 1) latest"""


def _unused(unused: str, lock: str = "") -> str:
    """An acceptance that 0.1.0 used has no `step_at`, so the entries are asked too."""
    return f"""
        SELECT id FROM unnest(%(kinds)s::text[]) AS wanted(kind), LATERAL (
            SELECT id FROM handoffs_handoff h
            WHERE NOT hooked AND status = '{ACCEPTED}' AND {unused} AND {_IN_RUN}
              AND kind = wanted.kind AND branch = %(step)s AND ended_at < %(before)s
              AND fingerprint <> '' AND void_cause IS NULL
              AND NOT EXISTS (
                  SELECT FROM roles_app_entry WHERE gate_id = h.id AND at < %(before)s OFFSET 0)
            ORDER BY id LIMIT %(most)s {lock}) oldest"""


# Locked, so that none is withdrawn between being judged and being used.
_UNUSED = _unused("step_at IS NULL", "FOR NO KEY UPDATE OF h")
_UNUSED_THEN = _unused("(step_at IS NULL OR step_at >= %(before)s)")


def _in_index_order(*calls: db.Call) -> list[db.Rows]:
    """The planner takes each run for a short one, and would as soon read it all and sort."""
    sorting = "SELECT set_config('enable_sort', %s, true)"
    return db.together((sorting, ["off"]), *calls, (sorting, ["on"]))[1:-1]


def history_of(
    workflow: str, run_id: str, *, before: datetime = _NEVER, without: UUID | None = None
) -> History:
    """What the run has taken and what it owes, now or at an earlier time."""
    params = {"workflow": workflow, "run_id": run_id, "before": before}
    params["without"] = without or UUID(int=0)
    steps, denied, answers = _in_index_order(
        (_STEPS, params), (_DENIED_STEPS, params), (_ANSWERS, params)
    )
    taken: dict[str, Taken] = {}
    firings: dict[tuple[str, str], Firing] = {}
    steps = sorted(steps, key=_by_time)
    latest = {name: id for name, id, *_ in steps}
    for name, id, at, finished, owes, *flags in steps:
        taken[name] = Taken(id, at, finished, tuple(owes) if finished else (), *flags)
        # The latest attempt owes nothing before its result. An abandoned one owes what it fired.
        if finished or id != latest[name]:
            firings |= {(name, kind): Firing(name, kind, at) for kind in owes}
    for name, _, at, _, owes, *_ in sorted(denied, key=_by_time):
        # The agent may have asked before it tried the step, so an earlier handoff settles this.
        since = taken[name].at if name in taken else _ALWAYS
        if at >= since:
            firings |= {(name, kind): Firing(name, kind, since) for kind in owes}
    accepted = {kind: at for kind, _, at in answers if at}
    answered = {kind: at for kind, at, _ in sorted(answers, key=itemgetter(1))}
    return History(taken, tuple(firings.values()), accepted, answered)


def owes_handoff(workflow: str, run_id: str) -> bool:
    """Whether the run has yet to put something to a person, or to report what would show that."""
    history, spec = history_of(workflow, run_id), current_spec(workflow)
    return bool([*history.debts(spec), *history.unreported(spec)])


def owed_by(
    spec: Spec, role: str, run_id: str, call: ToolCall | None = None, *, before: datetime = _NEVER
) -> list[str]:
    """The kinds of handoff that a role owes in a run, or is sure to owe on what it has stated.

    `call` is the tool call that is being checked.
    """
    history = history_of(spec.workflow, run_id, before=before)
    kinds = {debt.kind for debt in history.debts(spec)}
    unreported = {history.taken[id].id: own for id, own in history.unreported(spec).items()}
    begun: dict[UUID, Facts] = {}
    for entry in Entry.objects.filter(id__in=unreported):
        begun[entry.id] = facts = _facts(entry.request)
        if entry.request is None:  # erased
            kinds |= {t.kind for t in unreported[entry.id] if t.kind in entry.owes}
        elif fired := {t.kind for t in unreported[entry.id] if surely_fires(t, facts)}:
            kinds |= (
                fired & attempt_of(spec, spec.steps[entry.subject], entry).owed(None, {}).keys()
            )
    for trigger in (spec.triggers[kind] for kind in spec.roles[role].handoffs):
        if call is None or not trigger.can_fire or trigger.kind in kinds:
            continue
        latest = [history.taken[id].id for id in history.taken_since(trigger.sources, "")[-1:]]
        awaited = [begun[id] for id in latest if trigger in unreported.get(id, ())]
        is_assessed = not awaited and bool(latest or trigger.kind in history.accepted)
        # Once people have approved some values, a call's arguments may not go beyond them.
        is_accepted = trigger.kind in history.accepted
        stated = [call.facts, call.arguments] if is_accepted else stated_by(call, trigger)
        fired_by = [facts for facts in stated if surely_fires(trigger, facts)]
        if fired_by:
            waits = not _was_approved(spec, run_id, trigger, [fired_by], before)
        else:
            waits = _is_unanswered(spec.workflow, run_id, trigger, before)
            waits = waits or _was_answered_otherwise(spec, run_id, trigger, call, history, before)
        if (
            waits
            or _was_doubted(spec.workflow, run_id, trigger, history, before)
            or (not is_assessed and fires_on_unstated_band(trigger, [*awaited, *stated]))
        ):
            kinds.add(trigger.kind)
    return sorted(kind for kind in kinds if spec.triggers[kind].role == role)


def _was_doubted(
    workflow: str, run_id: str, trigger: Trigger, history: History, before: datetime
) -> bool:
    """Whether an earlier call stated a band that fires it, which people have not approved.

    So an agent that has stated a low confidence cannot get through by stating a higher one. A
    call that was erased may have stated any.
    """
    if not trigger.tests_bands:
        return False
    calls = Entry.objects.filter(workflow=workflow, run_id=run_id, type=Entry.Type.TOOL)
    since = history.accepted.get(trigger.kind, _ALWAYS)
    held = calls.filter(owes__contains=[trigger.kind], at__gt=since, at__lt=before)
    held = held.exclude(
        handoff__status=ACCEPTED, handoff__corrected_at=None, handoff__ended_at__lt=before
    ).order_by("id")
    requests = list(held.values_list("request", flat=True)[:_MOST_FIRINGS_READ])
    if None in requests or len(requests) == _MOST_FIRINGS_READ:
        return True
    earlier = [ToolCall.model_validate(jsontext.loads(str(each))) for each in requests]
    return any(
        surely_fires(trigger, facts) for call in earlier for facts in stated_by(call, trigger)
    )


def _is_unanswered(workflow: str, run_id: str, trigger: Trigger, before: datetime) -> bool:
    """Whether the handoff of a confidence band was opened, and none has been accepted since.

    To open it is to state a band that fires it, even if it is then cancelled or sent back.
    """
    if not trigger.tests_bands:
        return False
    own = Handoff.objects.filter(workflow=workflow, run_id=run_id, kind=trigger.kind, hooked=False)
    accepted = Q(status=ACCEPTED, void_cause=None, ended_at__lt=before)
    latest = own.aggregate(
        asked=Max("opened_at", filter=Q(opened_at__lt=before) & ~accepted, default=_ALWAYS),
        accepted=Max("ended_at", filter=accepted, default=_ALWAYS),
    )
    return bool(latest["asked"] > latest["accepted"])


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
    moved_at = max(moves, default=_ALWAYS)
    steps = Entry.objects.filter(workflow=spec.workflow, run_id=run_id, type=Entry.Type.STEP)
    fired = steps.filter(owes__contains=[trigger.kind], at__gte=moved_at, at__lt=before)
    if entry := fired.order_by("-at").first():
        is_finished = entry.finished_at is not None and entry.finished_at < before
        facts = merged(_facts(entry.request), _facts(entry.result) if is_finished else {})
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
    since: datetime = _ALWAYS,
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
    ids = standing.order_by("-opened_at").values_list("id", flat=True)[:_MOST_FIRINGS_READ]
    return any(
        not any(name for facts in stated for name in differences(acceptance, facts))
        for acceptance in _acceptances(spec, list(ids), 0, before)
        for stated in cases
    )


def now_waits(spec: Spec, entry: Entry, call: ToolCall) -> bool:
    """Whether a call that asked no person would now have to wait for an owed handoff's team."""
    waits = waits_for_debts(spec, entry.role, call.tool)
    return waits and bool(owed_by(spec, entry.role, entry.run_id, call))


def stated_for_debts(spec: Spec, call: Entry, facts: Facts) -> dict[str, list[Facts]]:
    """For each kind with stages that a tool call waits for: every set of facts that made it owed.

    It reads the run as it was at the call, so the answer is the same when that is judged again.
    """
    staged = [id for id in call.owes if (kind := spec.kind(call.role, id)) and kind.stages]
    if not staged:
        return {}
    then = call.at + timedelta(microseconds=1)
    history = history_of(call.workflow, call.run_id, before=then)
    steps = Entry.objects.filter(workflow=call.workflow, run_id=call.run_id, type=Entry.Type.STEP)
    unreported = steps.filter(id__in=[history.taken[id].id for id in history.unreported(spec)])
    claims = [facts, *map(_facts, unreported.values_list("request", flat=True))]
    found: dict[str, list[Facts]] = {}
    for id in staged:
        since = history.accepted.get(id, _ALWAYS)
        fired = steps.filter(owes__contains=[id], at__gt=since, at__lt=then)
        rows = list(fired.values_list("request", "result", "finished_at")[:_MOST_FIRINGS_READ])
        found[id] = [merged(each) for each in claims if surely_fires(spec.triggers[id], each)]
        for request, result, finished_at in rows:
            asked, reported = _facts(request), _facts(result)
            if finished_at and finished_at < then:  # where the two disagree, both count
                found[id] += [merged(asked, reported), merged(reported, asked)]
            elif surely_fires(spec.triggers[id], asked):
                found[id].append(merged(asked))
        if len(rows) == _MOST_FIRINGS_READ:
            found[id].append({})  # the rest are unknown
    return found


def may_owe_somewhere(spec: Spec, role: str) -> bool:
    """For a call that names no run. Where there are too many runs to tell, it may."""
    kinds = list(spec.roles[role].handoffs)
    fired = Entry.objects.filter(workflow=spec.workflow, type=Entry.Type.STEP, owes__overlap=kinds)
    latest = fired.exclude(owes=[]).order_by("-id").values_list("run_id", flat=True)
    runs = list(latest[:_MOST_FIRINGS_READ])
    return len(runs) == _MOST_FIRINGS_READ or any(owed_by(spec, role, run) for run in set(runs))


def history_for(
    spec: Spec, entry: Entry, *, before: datetime = _NEVER, most: int | None = None
) -> History:
    """All that the check of an entry's step needs. `most` limits the acceptances of each kind."""
    if (step := spec.steps.get(entry.subject)) is None:
        return history_of(entry.workflow, entry.run_id, before=before)
    params = {"workflow": entry.workflow, "run_id": entry.run_id, "before": before, "most": most}
    params |= {"step": step.id, "kinds": list(step.resumed_by)}
    [rows] = _in_index_order((_UNUSED if before == _NEVER else _UNUSED_THEN, params))
    history = history_of(entry.workflow, entry.run_id, before=before)
    unused = _acceptances(spec, sorted(id for (id,) in rows), entry.agent_id, before)
    doubts = (
        Firing(trigger.sources[0], trigger.kind, _NEVER)
        for trigger in spec.triggers.values()
        if _was_doubted(entry.workflow, entry.run_id, trigger, history, before)
    )
    unanswered = tuple(
        Firing(trigger.sources[0], trigger.kind, _NEVER)
        for trigger in spec.triggers.values()
        # A case that was accepted goes on while a later one waits.
        if all(acceptance.kind != trigger.kind for acceptance in unused)
        and _is_unanswered(entry.workflow, entry.run_id, trigger, before)
    )
    firings = (*history.firings, *doubts)
    history = _with_facts(spec, step, history)
    return replace(history, unused=unused, firings=firings, unanswered=unanswered)


def attempt_of(spec: Spec, step: Step, entry: Entry) -> Attempt:
    """An allowed step, in its run as it was then."""
    then = entry.at + timedelta(microseconds=1)
    past = history_of(entry.workflow, entry.run_id, before=then, without=entry.id)
    used = _acceptances(spec, entry.gates, entry.agent_id, then)
    return Attempt(spec, step, _facts(entry.request), used, _with_facts(spec, step, past))


def _with_facts(spec: Spec, step: Step, history: History) -> History:
    """Adds the facts of the earlier steps on which this one's triggers were evaluated."""
    sources = {
        history.taken[id].id: id
        for trigger in (*guards(spec, step), *(t for t in step.triggers if step.id in t.nodes))
        if trigger.condition and not trigger.condition.always
        for id in history.taken_since(trigger.sources, step.id)
    }
    taken = dict(history.taken)
    rows = Entry.objects.filter(id__in=sources).values_list("id", "request", "result", "branch")
    for id, request, result, branch in rows:
        facts = merged(_facts(request), _facts(result), {"branch": branch} if branch else {})
        taken[sources[id]] = replace(taken[sources[id]], facts=facts)
    return replace(history, taken=taken)


def _facts(body: str | None) -> dict[str, Any]:
    return dict(jsontext.loads(body).get("facts", {})) if body else {}


def _acceptances(
    spec: Spec, ids: Sequence[UUID], agent_id: int, before: datetime
) -> tuple[Acceptance, ...]:
    """Leaves out any that was erased, since nothing shows what it approved."""
    kept = (handoff for handoff in with_content(ids) if content_of(handoff) and handoff.decision)
    return tuple(_acceptance(spec, handoff, agent_id, before) for handoff in kept)


def _acceptance(spec: Spec, handoff: Handoff, agent_id: int, before: datetime) -> Acceptance:
    rules, decision = rules_of(handoff), votes.read_decision(str(handoff.decision))
    asked, approved = jsontext.loads(handoff.content.payload), approved_payload(handoff)
    fields = [paths.split(field.name) for field in rules.fields]
    values = {path: paths.get(approved, path) for path in fields}
    edited = [path for path in fields if not jsontext.same(values[path], paths.get(asked, path))]
    for path in (paths.split(field.name) for field in rules.answers):
        answer = paths.get(decision.answers, path)
        if answer is not paths.MISSING and values.get(path, paths.MISSING) is paths.MISSING:
            values[path] = answer
    assessed = None
    if (trigger := spec.triggers.get(handoff.kind)) and (unshown := trigger.unshown(rules)):
        assessed = assessed_for(handoff, trigger, [*map(paths.split, unshown)], before)
    return Acceptance(
        id=handoff.id,
        kind=handoff.kind,
        by_fallback=handoff.origin in (BY_FALLBACK, EARNED),
        resumed=handoff.agent_id == agent_id and (handoff.collected_at or _NEVER) < before,
        condition=decision.condition,
        values=values,
        edited=tuple(edited),
        assessed=assessed,
    )
