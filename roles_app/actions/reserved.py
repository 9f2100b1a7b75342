"""The hooks for the reserved kinds of handoff. What may be approved is for `evaluator` to say."""

from collections.abc import Sequence
from functools import partial
from typing import Any
from uuid import UUID

from handoffs import db, hooks
from handoffs.actions.approvals import take_once
from handoffs.actions.changes import Change
from handoffs.actions.opening import Opened, open_handoff
from handoffs.domain import pauses
from handoffs.domain.callers import SYSTEM, AgentCaller
from handoffs.domain.errors import Conflict, Forbidden, TooMany
from handoffs.domain.requests import OpenRequest
from handoffs.domain.requirements import SPEC_CHANGED, Void
from handoffs.domain.states import ACCEPTED, CANCELLED
from handoffs.models import Handoff
from handoffs.queries.eligibility import barred_from, route_under
from handoffs.queries.handoffs import approved_payload
from handoffs.queries.kinds import StoredKind, route_of
from roles_app.actions import delegating, delivering
from roles_app.actions.autonomy import SpecAutonomy
from roles_app.actions.evaluator import SpecEvaluator, review_after
from roles_app.actions.ledger import Draft, in_run, listen, rule
from roles_app.actions.rate_limits import give_back, judge_and_count, leave_other_sums
from roles_app.actions.relying import lock_acceptances, rely_on_acceptances, require_not_taken_back
from roles_app.actions.steps import judge_and_unlock
from roles_app.gate import judge
from roles_app.gate.requests import StepRequest, ToolCall
from roles_app.gate.rulings import ALLOW, DENY, PENDING, Ruling
from roles_app.gate.steps import judge_turn
from roles_app.models import AllowedCall, Delegation, Entry
from roles_app.queries.checks import refusal_of, request_of
from roles_app.queries.delegations import Status
from roles_app.queries.pauses import activity_of
from roles_app.queries.requirements import call_with, judge_while_owing
from roles_app.queries.roles import live_roles
from roles_app.queries.specs import hold_current
from roles_app.spec import Spec

_PAST_LIMIT = "A limit has been reached meanwhile, and past it someone else must agree. Ask again."
_NOW_OWED = "This run has come to owe a handoff, whose team must agree too. Ask again."


def register_hooks() -> None:
    hooks.register("tool", ToolApproval())
    hooks.register("step", HumanStep())
    hooks.register("delegation", DelegationApproval())
    hooks.register("anomaly", AnomalyReview())
    hooks.register("finding", Notification())
    hooks.register("review", Notification())
    hooks.autonomy = SpecAutonomy()
    hooks.evaluator = SpecEvaluator()
    listen(review_after)


def _decider(handoff: Handoff) -> str:
    return handoff.decided_by or SYSTEM


def _entry_and_spec(handoff: Handoff) -> tuple[Entry, Spec]:
    return Entry.objects.get(handoff=handoff.id), hold_current(handoff.workflow).spec


def _is_capped(ruling: Ruling) -> bool:
    return any(meter.limit.sum for meter in ruling.meters)


def _limits_newly_asking(entry: Entry, ruling: Ruling) -> list[str]:
    """The flags of limits that send the call to a person now, and did not when it was made."""
    limited = {meter.policy for meter in ruling.meters}
    asking = (f for f in ruling.flags if f.startswith("confirm:") and f.split(":")[1] in limited)
    return [flag for flag in asking if flag not in entry.flags]


def _require_signed(handoff: Handoff, ruling: Ruling, advice: str) -> None:
    if ruling.verdict == DENY:
        raise Void(SPEC_CHANGED, ruling.reason)
    if ruling.stages:
        route = route_under(handoff, route_of(handoff), ruling.stages, ())
        if not route.without(barred_from(handoff, route)).agreed:
            raise Void(SPEC_CHANGED, advice)


class ToolApproval(hooks.Hook):
    def before_edit(self, change: Change, payload: dict[str, Any]) -> None:
        """The new values may come under a limit that is full, which denies or asks for a person."""
        handoff = change.handoff
        entry, spec = _entry_and_spec(handoff)
        call = call_with(spec, entry, payload)
        ruling = judge_and_count(spec, entry, call, completed=False, batch=None)
        if ruling.verdict == DENY and not ruling.retry_after:
            raise Void(SPEC_CHANGED, ruling.reason)
        if flags := _limits_newly_asking(entry, ruling):
            entry.flags += flags
            entry.save(update_fields=["flags"])

    def proposal_dropped(self, change: Change) -> None:
        """A cap on a sum counts what was asked for again, if there is still room for it."""
        handoff = change.handoff
        entry, spec = _entry_and_spec(handoff)
        call = request_of(entry, ToolCall)
        change.batch.save()  # so that a recount of its run reads it without the edits
        leave_other_sums(spec, entry, call)
        ruling = judge_and_count(spec, entry, call, completed=False, batch=None)
        if _is_capped(ruling) and not _limits_newly_asking(entry, ruling):
            judge_and_count(spec, entry, call, completed=False, batch=change.batch)

    def use(self, change: Change) -> None:
        """Counts the call again where it has waited for longer than a limit's window."""
        handoff = change.handoff
        entry, spec = _entry_and_spec(handoff)
        call, counting = call_with(spec, entry, approved_payload(handoff)), db.Batch()
        ruling = judge_and_count(spec, entry, call, completed=False, batch=counting)
        if ruling.retry_after:
            # A window that is full just now delays the resume. It does not undo a person's answer.
            raise TooMany("limit", ruling.reason)
        _require_signed(handoff, ruling, _PAST_LIMIT)
        require_not_taken_back(entry, lock_acceptances(entry))
        if owing := judge_while_owing(spec, entry, call):
            _require_signed(handoff, owing, _NOW_OWED)
        rely_on_acceptances(spec, entry, call, actor=SYSTEM)
        counting.save()

    def follow_up(self, change: Change) -> None:
        handoff = change.handoff
        if handoff.status != ACCEPTED:
            for entry in Entry.objects.filter(handoff=handoff.id):
                give_back(entry)
        elif handoff.edited_fields or handoff.withdrawn_at:  # a cap counts what is approved now
            entry, spec = _entry_and_spec(handoff)
            call = call_with(spec, entry, approved_payload(handoff))
            if _is_capped(judge(spec, entry.role, call)):
                ruling = judge_and_count(spec, entry, call, completed=False, batch=None)
                if route_under(handoff, route_of(handoff), ruling.stages, ()).agreed:
                    judge_and_count(spec, entry, call, completed=False, batch=change.batch)
            else:
                leave_other_sums(spec, entry, call)

    def follow_up_cancelled(self, ids: Sequence[UUID]) -> None:
        entries = Entry.objects.filter(handoff__in=ids)
        for workflow in sorted(set(entries.values_list("workflow", flat=True))):
            hold_current(workflow)  # an `apply` that is under way may be counting them
        counted = entries.filter(use__isnull=False).distinct()
        for entry in counted.only("workflow", "role").order_by("role", "-id"):
            give_back(entry)


def _role_at_work(actor: AgentCaller, run_id: str | None) -> str:
    """Of a key's several roles, the one in which it last acted in this run."""
    roles = live_roles(actor) or actor.roles
    if len(roles) > 1 and run_id:
        own = Entry.objects.filter(workflow=actor.workflow, run_id=run_id, agent=actor.id)
        calls = AllowedCall.objects.filter(run__workflow=actor.workflow, run__key=run_id)
        acts = (rows.filter(role__in=roles) for rows in (own, calls.filter(agent=actor.id)))
        if last := [
            act for rows in acts for act in rows.order_by("-id").values_list("id", "role")[:1]
        ]:
            return max(last)[1]
    return roles[0]


class HumanStep(hooks.Hook):
    """The gates are checked when it opens, for by its decision the person has taken the step."""

    needs_resume = permits = False

    def open(
        self, request: OpenRequest, *, actor: AgentCaller, key: str | None, kind: StoredKind
    ) -> Opened:
        step = kind.rules.steps[0]
        role = request.role or _role_at_work(actor, request.run_id)
        asked = StepRequest(step=step, role=role, run_id=request.run_id, facts=request.payload)
        draft = Draft(Entry.Type.STEP, step, asked, actor=actor, key=key)
        request = request.model_copy(update={"run_id": draft.run_id})
        with in_run(actor.workflow, draft.run_id, activity_of(draft.entry)) as work:
            opened = open_handoff(request, actor=actor, key=key, kind=kind)
            if not opened.created:
                return opened
            if work.paused:
                draft.refuse(pauses.refusal())
            draft.require_standing(work)
            turn = partial(judge_turn, draft.spec, draft.spec.steps[step], asked)
            ruling, _ = judge_and_unlock(work, draft, turn)
            if ruling.verdict == DENY:
                draft.refuse(Conflict(ruling.code, ruling.reason))
            draft.entry.handoff_id = opened.handoff.id
            work.add(draft, Ruling(PENDING, "human_step", "A person has been asked to take it."))
            return opened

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

    def use(self, change: Change) -> None:
        """Its delegation has an address of its own for the resume, and the two are one use."""
        entry = Entry.objects.get(handoff=change.handoff.id)
        delegation = Delegation.objects.get(pk=entry.about or entry.id)
        if delegation.status != Status.OPEN:
            raise Conflict("not_open", f"This delegation is {delegation.status}.")
        if entry.collected_at is None and (denial := delegating.over_budget(delegation)):
            raise Conflict(denial.code, denial.reason)
        take_once(entry, None, change.now)
        entry.save(update_fields=["collected_at"])

    def follow_up(self, change: Change) -> None:
        handoff = change.handoff
        with in_run(handoff.workflow, handoff.run_id) as work:
            for returned in Entry.objects.filter(handoff=handoff.id, type=Entry.Type.RETURN):
                delivering.settle_correction(work, returned, handoff, actor=_decider(handoff))
            for delegation in Delegation.objects.filter(
                entry__handoff=handoff.id, status=Status.PENDING
            ):
                entry = delegation.entry
                name = "approved" if handoff.status == ACCEPTED else "rejected"
                if handoff.status == ACCEPTED and (denial := delegating.over_budget(delegation)):
                    name = "denied"
                    rule(entry, denial)
                    delegating.end(work, delegation, Status.DENIED)
                elif handoff.status == ACCEPTED:
                    rule(entry, Ruling(ALLOW, "approved", f"Delegated to '{delegation.to}'."))
                    delegating.offer(work, delegation)
                    work.batch.wake(entry.id)
                else:
                    rule(entry, refusal_of(handoff))
                    delegating.end(work, delegation, Status.REJECTED)
                entry.save()
                delegation.save()
                work.log(f"delegation.{name}", entry, actor=_decider(handoff))


class Notification(hooks.Hook):
    """Accepting it allows nothing, so there is nothing to check or to resume."""

    needs_resume = permits = False


class AnomalyReview(Notification):
    def follow_up(self, change: Change) -> None:
        if change.handoff.status == CANCELLED:
            raise Forbidden("people_only", "Only a person can close an anomaly.")
