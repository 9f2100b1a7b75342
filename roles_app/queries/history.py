"""Reads what the check of a step depends on.

This is a hot call, in raw SQL. Each statement skips through an index from one step or kind to the
next, so it reads a few rows for each, however often the run's loops have gone round.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta
from operator import itemgetter
from uuid import UUID

from msgspec.structs import replace

from handoffs import db
from handoffs.domain import jsontext, paths, votes
from handoffs.domain.kinds import NEEDS_INFO
from handoffs.domain.states import ACCEPTED, BY_FALLBACK, EARNED, EXPIRED, REJECTED
from handoffs.models import Handoff
from handoffs.queries.handoffs import approved_payload, content_of, with_content
from handoffs.queries.kinds import rules_of
from roles_app.gate.facts import facts_in, merged, named
from roles_app.gate.history import ALWAYS, NEVER, Acceptance, Firing, History, Taken
from roles_app.gate.locks import deciding_fields, guards
from roles_app.gate.results import Attempt
from roles_app.models import Entry
from roles_app.queries.assessments import assessed_for
from roles_app.queries.specs import current_spec
from roles_app.queries.statements import cases_for_step, fired_anew, fired_for_case
from roles_app.spec import Spec, Step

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
        SELECT id, at, finished_at, gate_id, awaits_result, version_id {rows}
          AND ({key}) = (k.a, k.b) AND at < %(before)s AND id <> %(without)s"""
    return f"""{_distinct(key, rows, extra=", owes")}
        SELECT k.a, id, at, coalesce(finished_at < %(before)s, false), owes,
            gate_id IS NOT NULL, coalesce(awaits_result, false), version_id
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
    workflow: str, run_id: str, *, before: datetime = NEVER, without: UUID | None = None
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
        since = taken[name].at if name in taken else ALWAYS
        if at >= since:
            firings |= {(name, kind): Firing(name, kind, since) for kind in owes}
    accepted = {kind: at for kind, _, at in answers if at}
    answered = {kind: at for kind, at, _ in sorted(answers, key=itemgetter(1))}
    return History(taken, tuple(firings.values()), accepted, answered)


def owes_handoff(workflow: str, run_id: str) -> bool:
    """Whether the run has yet to put something to a person, or to report what would show that."""
    history, spec = history_of(workflow, run_id), current_spec(workflow)
    return bool([*history.debts(spec), *history.unreported(spec)])


def history_for(
    spec: Spec, entry: Entry, *, before: datetime = NEVER, most: int | None = None
) -> History:
    """All that the check of an entry's step needs. `most` limits the acceptances of each kind."""
    if (step := spec.steps.get(entry.subject)) is None:
        return history_of(entry.workflow, entry.run_id, before=before)
    params = {"workflow": entry.workflow, "run_id": entry.run_id, "before": before, "most": most}
    params |= {"step": step.id, "kinds": list(step.resumed_by)}
    [rows] = _in_index_order((_UNUSED if before == NEVER else _UNUSED_THEN, params))
    history = history_of(entry.workflow, entry.run_id, before=before)
    unused = acceptances(spec, sorted(id for (id,) in rows), entry.agent_id, before)
    stated, firings, unanswered = merged(facts_in(entry.request)), [*history.firings], []
    anew = list(fired_anew(spec, entry, history, before))
    firings += [firing for firing, _ in anew]
    for trigger in spec.triggers.values():
        assessed = [each for firing, each in anew if firing.kind == trigger.kind]
        if cases := cases_for_step(spec, trigger, entry, stated, history, before, assessed):
            debt = Firing(trigger.sources[0], trigger.kind, NEVER)
            own = named(cases.fields, stated)
            if any(named(own, each.facts) for each in cases.unsettled(stated)):
                firings.append(debt)
            # A case that was accepted goes on while a later one waits.
            elif cases.is_in_doubt() and all(each.kind != trigger.kind for each in unused):
                unanswered.append(debt)
    fired = (
        t for t in guards(spec, step) if fired_for_case(spec, t, entry, stated, history, before)
    )
    history = replace(_with_facts(spec, step, history), fired_for_case=tuple(t.kind for t in fired))
    return replace(history, unused=unused, firings=tuple(firings), unanswered=tuple(unanswered))


def attempt_of(spec: Spec, step: Step, entry: Entry) -> Attempt:
    """An allowed step, in its run as it was then."""
    then = entry.at + timedelta(microseconds=1)
    past = history_of(entry.workflow, entry.run_id, before=then, without=entry.id)
    used = acceptances(spec, entry.gates, entry.agent_id, then)
    return Attempt(spec, step, facts_in(entry.request), used, _with_facts(spec, step, past))


def _with_facts(spec: Spec, step: Step, history: History) -> History:
    """Adds the facts of the earlier steps on which this one's triggers were evaluated."""
    sources = {
        history.taken[id].id: id
        for trigger in (*guards(spec, step), *(t for t in step.triggers if step.id in t.nodes))
        if trigger.condition and (not trigger.condition.always or deciding_fields(spec, trigger))
        for id in history.taken_since(trigger.sources, step.id)
    }
    taken = dict(history.taken)
    rows = Entry.objects.filter(id__in=sources).values_list("id", "request", "result", "branch")
    for id, request, result, branch in rows:
        facts = merged(facts_in(request), facts_in(result), {"branch": branch} if branch else {})
        taken[sources[id]] = replace(taken[sources[id]], facts=facts)
    return replace(history, taken=taken)


def acceptances(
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
        assessed = assessed_for(spec, handoff, trigger, [*map(paths.split, unshown)], before)
    return Acceptance(
        id=handoff.id,
        kind=handoff.kind,
        by_fallback=handoff.origin in (BY_FALLBACK, EARNED),
        resumed=handoff.agent_id == agent_id and (handoff.collected_at or NEVER) < before,
        condition=decision.condition,
        values=values,
        edited=tuple(edited),
        assessed=assessed,
    )
