"""Checking and recording a step, and its result."""

from collections.abc import Callable
from uuid import UUID

from msgspec.structs import replace

from handoffs.actions.approvals import objection, use_approval
from handoffs.domain import jsontext
from handoffs.domain.callers import AgentCaller
from handoffs.domain.errors import Conflict, Forbidden, Invalid, NotFound
from handoffs.queries import pauses
from handoffs.queries.handoffs import with_content
from roles_app.actions.anomalies import report_anomaly
from roles_app.actions.ledger import PAUSED, Draft, Work, add_result, deny_while_held, in_run
from roles_app.gate import judge
from roles_app.gate.history import History
from roles_app.gate.locks import GATE_SHUT, NOT_AS_APPROVED
from roles_app.gate.requests import InRole, StepRequest, StepResult
from roles_app.gate.results import Attempt, owed_by_attempt
from roles_app.gate.rulings import ALLOW, Ruling, Situation, judge_role
from roles_app.models import Entry
from roles_app.queries.history import attempt_of, history_for
from roles_app.queries.pauses import activity_of

# A run that pays its approved cases in order never has to read the whole backlog of acceptances.
ACCEPTANCES_TRIED_FIRST = 8


def check_step(request: StepRequest, *, actor: AgentCaller, key: str | None = None) -> Entry:
    draft = Draft(Entry.Type.STEP, request.step, request, actor=actor, key=key)
    if actor.held:
        return deny_while_held(draft)
    spec, entry = draft.spec, draft.entry
    with in_run(actor.workflow, draft.run_id, activity_of(entry)) as work:
        if work.paused:
            return work.add(draft, PAUSED)
        if earlier := draft.begin():
            return earlier

        def judge_in(history: History) -> Ruling:
            situation = Situation(completed=work.completed, history=history)
            return judge(spec, draft.role, request, situation)

        ruling, history = judge_and_unlock(work, draft, judge_in)
        if ruling.verdict == ALLOW:
            step = spec.steps[request.step]
            used = [acceptance for acceptance in history.unused if acceptance.id in entry.gates]
            attempt = Attempt(spec, step, request.facts, used, history)
            entry.owes = attempt.sure_to_owe()
            if any(step.id in trigger.nodes for trigger in step.triggers):
                entry.awaits_result = bool(attempt.owed(None, {}))
        elif ruling.code == GATE_SHUT:
            entry.owes = owed_by_attempt(spec, spec.steps[request.step], request.facts, history)
            entry.finished_at = work.now if entry.owes else None
        else:
            report_anomaly(work, draft, request, ruling.code)
        return work.add(draft, ruling)


def judge_and_unlock(
    work: Work, draft: Draft, judge_in: Callable[[History], Ruling]
) -> tuple[Ruling, History]:
    """Judges the draft's step, and uses up the acceptances that unlock it."""
    entry = draft.entry
    for most in (ACCEPTANCES_TRIED_FIRST, None):
        history = history_for(draft.spec, entry, most=most)
        has_more = len(history.unused) >= ACCEPTANCES_TRIED_FIRST
        ruling, history = _with_good_approvals(history, judge_in)
        if ruling.verdict == ALLOW or not has_more:
            break
    entry.gate_id, entry.other_gates = ruling.gate, ruling.other_gates
    for id in entry.gates:
        use_approval(id, actor=draft.actor, at=work.now)
    return ruling, history


def _with_good_approvals(
    history: History, judge_in: Callable[[History], Ruling]
) -> tuple[Ruling, History]:
    """Sets aside each acceptance that the gate picks and that is no longer good, and asks again."""
    cause = ""
    while True:
        ruling = judge_in(history)
        ids = (ruling.gate, *(ruling.other_gates or ())) if ruling.gate else ruling.tried
        picked = with_content(list(ids))
        void = {handoff.id: why for handoff in picked if (why := objection(handoff))}
        # The acceptance may be another agent's, so the step's own check does not cover it.
        if not void and any(h.awaited and pauses.activity_of(h).is_paused() for h in picked):
            return PAUSED, history
        if not void:
            denied = ruling.verdict != ALLOW
            return ruling.with_(reason=ruling.reason + cause) if denied else ruling, history
        cause = f" An earlier acceptance no longer counts. {next(iter(void.values())).detail}"
        history = replace(history, unused=tuple(a for a in history.unused if a.id not in void))


def report_step(id: UUID, result: StepResult, *, actor: AgentCaller) -> Entry:
    """Evaluates the step's triggers. A step has one result, which may be sent again."""
    entry = Entry.objects.filter(id=id, type=Entry.Type.STEP, agent=actor.id).first()
    if entry is None:
        raise NotFound("step")
    as_role = InRole(role=entry.role)
    draft = Draft(
        Entry.Type.BRANCH, result.branch or "", as_role, actor=actor, key=None, about=entry
    )
    spec, said = draft.spec, result.model_dump()
    with in_run(entry.workflow, entry.run_id) as work:
        entry.refresh_from_db()
        if entry.verdict != ALLOW or entry.handoff_id:
            raise Conflict("not_allowed", "You were not allowed this step, so it has no result.")
        if entry.finished_at:
            if entry.result and jsontext.same(jsontext.loads(entry.result), said):
                return entry
            detail = "This step has another result. To do it again, record the step again."
            raise Conflict("already_reported", detail)
        if denial := judge_role(spec, entry.role):
            raise Forbidden(denial.code, denial.reason)
        if work.completed:
            raise Conflict("run_completed", "This run has been completed, so it takes no result.")
        if (step := spec.steps.get(entry.subject)) is None:
            raise Conflict("step_removed", f"The current spec has no step '{entry.subject}'.")
        draft.begin()
        attempt = attempt_of(spec, step, entry)
        if denial := attempt.judge_result(entry.role, result.branch, result.facts):
            field = "facts" if denial.code == NOT_AS_APPROVED else "branch"
            draft.refuse(Invalid.one(field, denial.reason, code=denial.code))

        entry.branch = result.branch or attempt.chosen
        owed = attempt.owed(entry.branch, result.facts)
        if entry.request is None:
            owed = dict.fromkeys(entry.owes, "the step's own facts fired it") | owed
        entry.owes, entry.finished_at = list(owed), work.now
        debts = (f"Open the handoff '{kind}': {cause}." for kind, cause in owed.items())
        shut = ["The steps after this one are shut until a person accepts."] if owed else []
        entry.reason = " ".join(["Recorded.", *debts, *shut])
        digest = add_result(entry, said)
        entry.save()
        work.log(
            "step.finished", entry, actor=actor, branch=entry.branch, owes=entry.owes, digest=digest
        )
        return entry
