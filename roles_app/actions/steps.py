"""Checking and recording a step, and its result."""

from uuid import UUID

from handoffs.domain import jsontext, votes
from handoffs.domain.callers import AgentCaller
from handoffs.domain.errors import Conflict, Forbidden, Invalid, NotFound
from handoffs.models import Handoff
from roles_app.actions.anomalies import report_anomaly
from roles_app.actions.ledger import Draft, add_result, in_run
from roles_app.gate import judge
from roles_app.gate.requests import InRole, StepRequest, StepResult
from roles_app.gate.rulings import ALLOW, Situation, judge_role
from roles_app.gate.steps import INVENTED, fired, judge_branch
from roles_app.models import Entry
from roles_app.queries.checks import sent
from roles_app.queries.history import history_of


def check_step(request: StepRequest, *, actor: AgentCaller, key: str | None = None) -> Entry:
    draft = Draft(Entry.Type.STEP, request.step, request, actor=actor, key=key)
    with in_run(actor.workflow, draft.run_id) as work:
        if earlier := draft.begin():
            return earlier
        history = history_of(actor.workflow, draft.run_id, agent_id=actor.id, step=request.step)
        situation = Situation(completed=work.completed, history=history)
        ruling = judge(draft.spec, draft.role, request, situation)
        draft.entry.gate_id, draft.entry.other_gates = ruling.gate, ruling.other_gates
        if ruling.code == INVENTED:
            report_anomaly(work, draft, request)
        return work.add(draft, ruling)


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
        chosen = _chosen_branch(entry)
        if denial := judge_branch(step, entry.role, result.branch, chosen):
            draft.refuse(Invalid.one("branch", denial.reason, code=denial.code))

        entry.branch = result.branch or (chosen if chosen in step.branches else None)
        owed = fired(step, entry.role, sent(entry).get("facts", {}) | result.facts, entry.branch)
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


def _chosen_branch(entry: Entry) -> str | None:
    """The condition that the reviewer picked, when accepting the handoff that opened this step."""
    decision = entry.gate_id and Handoff.objects.get(id=entry.gate_id).decision
    return votes.read_decision(decision).condition if decision else None
