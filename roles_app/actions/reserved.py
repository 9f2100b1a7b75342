"""The hooks for the reserved kinds of handoff. Their checks read the current spec."""

from functools import partial
from typing import Any

from handoffs import hooks
from handoffs.accounts.models import Agent
from handoffs.actions.changes import Change
from handoffs.actions.opening import Opened, open_handoff
from handoffs.domain import jsontext
from handoffs.domain.callers import SYSTEM, AgentCaller
from handoffs.domain.errors import Conflict, Forbidden, Invalid, TooMany
from handoffs.domain.requests import OpenRequest
from handoffs.domain.states import ACCEPTED, CANCELLED
from handoffs.models import Handoff, Run
from handoffs.queries.kinds import StoredKind
from roles_app.actions import delegating
from roles_app.actions.asking import require_unrestored, voided
from roles_app.actions.ledger import Draft, in_run, rule
from roles_app.actions.rate_limits import give_back, judge_and_count
from roles_app.actions.steps import judge_and_unlock
from roles_app.gate import judge
from roles_app.gate.requests import StepRequest, ToolCall
from roles_app.gate.rulings import ALLOW, DENY, PENDING, Ruling, judge_role
from roles_app.gate.steps import judge_turn
from roles_app.models import Delegation, Entry
from roles_app.queries.checks import refusal_of, request_of
from roles_app.queries.delegations import Status
from roles_app.queries.roles import live_roles
from roles_app.queries.specs import current_spec, spec_of
from roles_app.spec import Spec


def register_hooks() -> None:
    hooks.register("tool", ToolApproval())
    hooks.register("step", HumanStep())
    hooks.register("delegation", DelegationApproval())
    hooks.register("anomaly", AnomalyReview())
    hooks.register("finding", Notification())
    hooks.role_checks.append(_require_live_role)


def _require_live_role(actor: AgentCaller, role: str) -> None:
    if denial := judge_role(spec_of(actor.version_id), role):
        raise voided(denial.reason)


def _entry(handoff: Handoff) -> Entry:
    if entry := Entry.objects.filter(handoff=handoff.id).first():
        return entry
    raise Conflict("not_enforceable", "No check asked for this handoff, so it can only be refused.")


def _decider(handoff: Handoff) -> str:
    return handoff.decided_by or SYSTEM


class ToolApproval(hooks.Hook):
    def check(self, change: Change, payload: dict[str, Any], stage: hooks.Stage) -> None:
        handoff = change.handoff
        entry, spec = _entry(handoff), current_spec(handoff.workflow)
        call = request_of(entry, ToolCall)
        approved = call.model_copy(update={"arguments": payload})
        # A restore asks again for each approval that is awaited, which a voided one is not.
        if stage == "resume":
            require_unrestored(handoff)
        if reason := self._objection(change, spec, entry, approved, count=stage == "resume"):
            edited = stage == "decision" and not jsontext.same(payload, call.arguments)
            if edited and not self._objection(change, spec, entry, call, count=False):
                raise Invalid.one(
                    "edits", f"The edited call is not allowed. {reason}", code="edit_denied"
                )
            raise voided(reason)

    def _objection(
        self, change: Change, spec: Spec, entry: Entry, call: ToolCall, *, count: bool
    ) -> str | None:
        if not Agent.objects.filter(id=entry.agent_id, roles__contains=[entry.role]).exists():
            return f"The agent no longer holds the role '{entry.role}'."
        completed = Run.objects.get(workflow=entry.workflow, key=entry.run_id).completed_at
        batch = change.batch if count else None
        ruling = judge_and_count(spec, entry, call, completed=bool(completed), batch=batch)
        if ruling.retry_after:
            # A window that is full just now delays the resume. It does not undo a person's answer.
            if count:
                raise TooMany("limit", ruling.reason)
            ruling = judge(spec, entry.role, call)
        if ruling.verdict == DENY:
            return ruling.reason
        needed, asked = ruling.kind, change.rules
        if needed is None or needed.id == asked.id:
            return None
        if needed.hook is None:
            return f"A person now answers in place of '{call.tool}'."
        # The arguments fall under another rule, whose approval is not this one's to give.
        if needed.sla.team not in change.handoff.teams or needed.approvals > asked.approvals:
            return f"This call needs the approval '{needed.name}' of the team {needed.sla.team}."
        return None

    def follow_up(self, change: Change) -> None:
        if change.handoff.status != ACCEPTED:
            for entry in Entry.objects.filter(handoff=change.handoff.id):
                give_back(entry)


def _role_at_work(actor: AgentCaller, run_id: str | None) -> str:
    """Of a key's several roles, the one in which it last acted in this run."""
    roles = live_roles(actor) or actor.roles
    if len(roles) > 1 and run_id:
        own = Entry.objects.filter(workflow=actor.workflow, run_id=run_id, agent=actor.id)
        if last := own.filter(role__in=roles).order_by("id").values_list("role").last():
            return last[0]
    return roles[0]


class HumanStep(hooks.Hook):
    """The gates are checked when it opens, for by its decision the person has taken the step."""

    needs_resume = False

    def open(
        self, request: OpenRequest, *, actor: AgentCaller, key: str | None, kind: StoredKind
    ) -> Opened:
        step = kind.rules.steps[0]
        role = request.role or _role_at_work(actor, request.run_id)
        asked = StepRequest(step=step, role=role, run_id=request.run_id, facts=request.payload)
        draft = Draft(Entry.Type.STEP, step, asked, actor=actor, key=key)
        request = request.model_copy(update={"run_id": draft.run_id})
        with in_run(actor.workflow, draft.run_id) as work:
            opened = open_handoff(request, actor=actor, key=key, kind=kind)
            if not opened.created:
                return opened
            draft.require_standing(work)
            turn = partial(judge_turn, draft.spec, draft.spec.steps[step], asked)
            ruling, _ = judge_and_unlock(work, draft, turn)
            if ruling.verdict == DENY:
                draft.refuse(Conflict(ruling.code, ruling.reason))
            draft.entry.handoff_id = opened.handoff.id
            work.add(draft, Ruling(PENDING, "human_step", "A person has been asked to take it."))
            return opened

    def check(self, change: Change, payload: dict[str, Any], stage: hooks.Stage) -> None:
        [step] = change.rules.steps
        if stage == "decision" and step not in current_spec(change.handoff.workflow).steps:
            raise voided(f"It has no step '{step}'.")

    def follow_up(self, change: Change) -> None:
        handoff = change.handoff
        with in_run(handoff.workflow, handoff.run_id) as work:
            for entry in Entry.objects.filter(handoff=handoff.id):
                if handoff.status == ACCEPTED:
                    rule(entry, Ruling(ALLOW, "done_by_person", "A person took this step."))
                    entry.person, entry.finished_at = handoff.decided_by, work.now
                else:
                    rule(entry, refusal_of(handoff))
                    # The step was not taken, so its acceptances are unused.
                    Handoff.objects.filter(id__in=entry.gates).update(step_at=None)
                    entry.gate_id = entry.other_gates = None
                entry.save()
                name = "step.finished" if handoff.status == ACCEPTED else "step.not_done"
                work.log(name, entry, actor=_decider(handoff))


class DelegationApproval(hooks.Hook):
    needs_resume = False

    def check(self, change: Change, payload: dict[str, Any], stage: hooks.Stage) -> None:
        if stage == "resume":
            require_unrestored(change.handoff)
        if denial := delegating.objection(_entry(change.handoff).delegation):
            raise voided(denial.reason)

    def follow_up(self, change: Change) -> None:
        handoff = change.handoff
        with in_run(handoff.workflow, handoff.run_id) as work:
            for delegation in Delegation.objects.filter(
                entry__handoff=handoff.id, status=Status.PENDING
            ):
                entry = delegation.entry
                if handoff.status == ACCEPTED:
                    rule(entry, Ruling(ALLOW, "approved", f"Delegated to '{delegation.to}'."))
                    delegating.offer(work, delegation)
                    work.batch.wake(entry.id)
                else:
                    rule(entry, refusal_of(handoff))
                    delegating.end(work, delegation, Status.REJECTED)
                entry.save()
                delegation.save()
                name = (
                    "delegation.approved" if handoff.status == ACCEPTED else "delegation.rejected"
                )
                work.log(name, entry, actor=_decider(handoff))


class Notification(hooks.Hook):
    """Accepting it allows nothing, so there is nothing to check or to resume."""

    needs_resume = False


class AnomalyReview(Notification):
    def follow_up(self, change: Change) -> None:
        if change.handoff.status == CANCELLED:
            raise Forbidden("people_only", "Only a person can close an anomaly.")
