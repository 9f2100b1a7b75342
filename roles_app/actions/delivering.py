"""What becomes of delegated work: it is delivered, fails, is sent back or is called off."""

from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Generic, TypeVar
from uuid import UUID

import msgspec

from handoffs.actions.opening import attachment_errors
from handoffs.actions.resuming import cancel_handoff
from handoffs.domain import pauses
from handoffs.domain.callers import AgentCaller
from handoffs.domain.errors import Conflict, Forbidden, Invalid
from handoffs.domain.states import ACCEPTED, PENDING
from handoffs.models import Handoff
from roles_app.actions import delegating
from roles_app.actions.asking import ask_a_person
from roles_app.actions.ledger import Draft, Work, in_run, lock_role
from roles_app.gate.delegations import judge_budget, require_contract
from roles_app.gate.requests import Deliverable, Failure, InRole, Return, Spent, Withdrawal
from roles_app.models import Delegation, Entry
from roles_app.queries.checks import sent
from roles_app.queries.delegations import ACTIVE, PARENT_CANCELLED, Status, returns_of, spending_of
from roles_app.queries.pauses import activity_of
from roles_app.queries.specs import spec_of

R = TypeVar("R", bound=InRole)

_BY_THE_DELEGATE = (Entry.Type.DELIVERABLE, Entry.Type.FAILURE)
_SMALLEST_COST = Decimal("1e-12")
_CHANGING = (
    *("status", "attempt", "retries_left", "expires_at", "ended_at", "cause"),
    *("latest_id", "attachments", "tokens", "cost", "spent_at"),
)


class _Answer(Generic[R]):
    """An action that makes `change` once, as the right role, and records it as `event`."""

    def __init__(
        self, type: str, event: str, change: Callable[[Work, Delegation, Draft, R], None]
    ) -> None:
        self.type, self.event, self.change = type, event, change

    def __call__(
        self, id: UUID, request: R, *, actor: AgentCaller, key: str | None = None
    ) -> Delegation:
        found = delegating.read_delegation(id, actor=actor)
        role = found.to if self.type in _BY_THE_DELEGATE else found.role
        draft = Draft(
            self.type, found.to, request, actor=actor, key=key, role=role, about=found.entry
        )
        with in_run(found.workflow, found.run_id) as work:
            delegation = delegating.catch_up(work, found)
            if draft.begin():
                return delegation
            if draft.role != role:
                draft.refuse(Forbidden("wrong_role", f"Only the role '{role}' can do this."))
            draft.require_standing(work)
            delegation.latest = work.add(draft, name=self.event)
            self.change(work, delegation, draft, request)
            work.batch.update(delegation, _CHANGING)
            return delegation


def _require(delegation: Delegation, status: str) -> None:
    if delegation.status != status:
        raise Conflict(f"not_{status}", f"This delegation is {delegation.status}, not {status}.")


def _spend(work: Work, delegation: Delegation, spent: Spent) -> None:
    if spent.tokens or spent.cost:
        delegation.tokens += spent.tokens
        delegation.cost += spent.cost.quantize(_SMALLEST_COST)
        delegation.spent_at = work.now


def _deliver(work: Work, delegation: Delegation, draft: Draft, request: Deliverable) -> None:
    _require(delegation, Status.OPEN)
    giver = spec_of(delegation.entry.version_id).roles[delegation.role]
    if edge := giver.edges.get(delegation.to):
        require_contract(edge.deliverable, request.deliverable, at="deliverable")
    if errors := attachment_errors(request.attachments, draft.actor):
        raise Invalid(errors)
    delegation.attachments = list({*delegation.attachments, *request.attachments})
    _spend(work, delegation, request)
    delegating.end(work, delegation, Status.DELIVERED)


def _fail(work: Work, delegation: Delegation, draft: Draft, request: Failure) -> None:
    """The work is offered again, as often as the delegating role's retry policy allows."""
    _require(delegation, Status.OPEN)
    _spend(work, delegation, request)
    delegating.retry_or_fail(work, delegation)


def _return(work: Work, delegation: Delegation, draft: Draft, request: Return) -> None:
    """The work is under way again, so it must fit the current spec and the budget.

    A correction changes the work. So where people approve the delegation, they approve that too.
    """
    _require(delegation, Status.DELIVERED)
    if activity_of(delegation.entry)._replace(agent=draft.actor.id).is_paused():
        draft.refuse(pauses.refusal())
    if sent(delegation.entry).get("parent"):
        delegating.require_live_parent(draft, delegation.parent_id)
    budget = draft.spec.roles[draft.role].delegation.budget
    budget = msgspec.structs.replace(budget, max_daily=None)  # it has been counted
    lock_role(delegation.workflow, draft.role)
    spending = spending_of(delegation.workflow, draft.role, budget, work.now)
    if denial := delegating.objection(delegation) or judge_budget(budget, spending):
        draft.refuse(Conflict(denial.code, denial.reason))
    delegation.cause = None
    if (kind := delegating.ruling_today(delegation).kind) is None:
        delegation.attempt += 1
        delegating.offer(work, delegation, correction=request.reason)
        return
    asked = sent(delegation.entry)
    shown = {"to": delegation.to, "task": asked.get("task", ""), "correction": request.reason}
    work.batch.save()
    ask_a_person(kind, draft.entry, shown | {"brief": asked.get("brief")}, actor=draft.actor)
    draft.entry.save(update_fields=["handoff"])
    delegation.status = Status.PENDING


def settle_correction(work: Work, returned: Entry, handoff: Handoff, *, actor: object) -> None:
    """Its handoff has ended. Unless people approved the correction, the deliverable stands."""
    delegation = Delegation.objects.select_related("entry").get(pk=returned.about)
    if delegation.status != Status.PENDING:
        return
    denial = delegating.over_budget(delegation)
    if handoff.status == ACCEPTED and not denial:
        delegation.attempt += 1
        delegating.offer(work, delegation, correction=sent(returned).get("reason"))
        name = "delegation.approved"
    else:
        why = denial.reason if denial else f"Its handoff ended as {handoff.status}."
        delegation.status, delegation.cause = Status.DELIVERED, f"It was not sent back. {why}"
        own = Entry.objects.filter(about=delegation.pk, type=Entry.Type.DELIVERABLE)
        delegation.latest = own.filter(verdict="allow").order_by("id").last()
        name = "delegation.not_returned"
    delegation.save()
    work.batch.wake(delegation.pk)
    work.log(name, delegation.entry, actor=actor)


def _cancel(work: Work, delegation: Delegation, draft: Draft, request: Withdrawal) -> None:
    if delegation.status not in (*ACTIVE, Status.CANCELLED):
        raise Conflict("already_ended", f"This delegation is {delegation.status}.")
    _call_off(work, delegation, draft.actor, request.reason)
    for child in _work_below(delegation):
        child.latest = None
        _call_off(work, child, draft.actor, PARENT_CANCELLED)
        work.log("delegation.cancelled", child.entry, actor=draft.actor)
        work.batch.update(child, _CHANGING)


def _work_below(cancelled: Delegation) -> Iterator[Delegation]:
    """A child that named no parent goes on while its giver has other work that it could be for."""
    own = Delegation.objects.filter(workflow=cancelled.workflow, run_id=cancelled.run_id)
    active = own.filter(status__in=ACTIVE).exclude(pk=cancelled.pk).select_related("entry")
    gone, at_work = {*own.filter(status=Status.CANCELLED).values_list("pk", flat=True)}, set()
    gone.add(cancelled.pk)
    for child in active.order_by("created_at", "pk"):  # a parent is older than its child
        is_named = bool(sent(child.entry).get("parent"))
        if child.parent_id in gone and (is_named or child.role not in at_work):
            gone.add(child.pk)
            yield child
        else:
            at_work.add(child.to)


def _call_off(work: Work, delegation: Delegation, actor: AgentCaller, reason: str | None) -> None:
    entry = delegation.entry
    if delegation.status == Status.PENDING and entry.handoff_id:
        waiting = returns_of(delegation).filter(handoff__status=PENDING).last() or entry
        asker = msgspec.structs.replace(actor, id=waiting.agent_id)
        cancel_handoff(waiting.handoff_id or entry.handoff_id, actor=asker, reason=reason)
        entry.refresh_from_db()
    delegating.end(work, delegation, Status.CANCELLED)


deliver = _Answer(Entry.Type.DELIVERABLE, "delegation.delivered", _deliver)
report_failure = _Answer(Entry.Type.FAILURE, "delegation.attempt_failed", _fail)
send_back = _Answer(Entry.Type.RETURN, "delegation.returned", _return)
call_off = _Answer(Entry.Type.CANCELLATION, "delegation.cancelled", _cancel)
