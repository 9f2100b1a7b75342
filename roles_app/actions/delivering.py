"""What becomes of delegated work: it is delivered, fails, is sent back or is called off."""

from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from uuid import UUID

import msgspec

from handoffs.actions.opening import attachment_errors
from handoffs.actions.resuming import cancel_handoff
from handoffs.domain.callers import AgentCaller
from handoffs.domain.errors import Conflict, Forbidden, Invalid
from roles_app.actions import delegating
from roles_app.actions.ledger import Draft, Work, in_run, lock_role
from roles_app.gate.delegations import judge_budget, require_contract
from roles_app.gate.requests import Deliverable, Failure, InRole, Return, Spent, Withdrawal
from roles_app.models import Delegation, Entry
from roles_app.queries.delegations import ACTIVE, Status, spending_of
from roles_app.queries.specs import spec_of

_BY_THE_DELEGATE = (Entry.Type.DELIVERABLE, Entry.Type.FAILURE)
_SMALLEST_COST = Decimal("1e-12")


@contextmanager
def _answering(
    id: UUID, type: str, request: InRole, actor: AgentCaller, key: str | None
) -> Iterator[tuple[Work, Delegation, Draft | None]]:
    """The draft is None for a repeat. The delegation is saved afterwards."""
    found = delegating.read_delegation(id, actor=actor)
    role = found.to if type in _BY_THE_DELEGATE else found.role
    draft = Draft(type, found.to, request, actor=actor, key=key, role=role, about=found.entry)
    with in_run(found.workflow, found.run_id) as work:
        delegation = delegating.catch_up(work, found)
        if draft.begin():
            yield work, delegation, None
            return
        if draft.role != role:
            draft.refuse(Forbidden("wrong_role", f"Only the role '{role}' can do this."))
        draft.require_standing(work)
        yield work, delegation, draft
        work.batch.update(delegation, _CHANGING)


_CHANGING = (
    *("status", "attempt", "retries_left", "expires_at", "ended_at"),
    *("latest_id", "attachments", "tokens", "cost", "spent_at"),
)


def _require(delegation: Delegation, status: str) -> None:
    if delegation.status != status:
        raise Conflict(f"not_{status}", f"This delegation is {delegation.status}, not {status}.")


def _spend(work: Work, delegation: Delegation, spent: Spent) -> None:
    if spent.tokens or spent.cost:
        delegation.tokens += spent.tokens
        delegation.cost += spent.cost.quantize(_SMALLEST_COST)
        delegation.spent_at = work.now


def deliver(
    id: UUID, request: Deliverable, *, actor: AgentCaller, key: str | None = None
) -> Delegation:
    with _answering(id, Entry.Type.DELIVERABLE, request, actor, key) as (work, delegation, draft):
        if draft:
            _require(delegation, Status.OPEN)
            giver = spec_of(delegation.entry.version_id).roles[delegation.role]
            if edge := giver.edges.get(delegation.to):
                require_contract(edge.deliverable, request.deliverable, at="deliverable")
            if errors := attachment_errors(request.attachments, actor):
                raise Invalid(errors)
            delegation.latest = work.add(draft, name="delegation.delivered")
            delegation.attachments = list({*delegation.attachments, *request.attachments})
            _spend(work, delegation, request)
            delegating.end(work, delegation, Status.DELIVERED)
    return delegation


def report_failure(
    id: UUID, request: Failure, *, actor: AgentCaller, key: str | None = None
) -> Delegation:
    """The work is offered again, as often as the delegating role's retry policy allows."""
    with _answering(id, Entry.Type.FAILURE, request, actor, key) as (work, delegation, draft):
        if draft:
            _require(delegation, Status.OPEN)
            delegation.latest = work.add(draft, name="delegation.attempt_failed")
            _spend(work, delegation, request)
            correction = delegating.last_correction(delegation)
            delegating.retry_or_fail(work, delegation, correction=correction)
    return delegation


def send_back(
    id: UUID, request: Return, *, actor: AgentCaller, key: str | None = None
) -> Delegation:
    """The work is under way again, so it must fit the current spec and the budget."""
    with _answering(id, Entry.Type.RETURN, request, actor, key) as (work, delegation, draft):
        if draft:
            _require(delegation, Status.DELIVERED)
            budget = draft.spec.roles[draft.role].delegation.budget
            budget = msgspec.structs.replace(budget, max_daily=None)  # it has been counted
            lock_role(delegation.workflow, draft.role)
            spending = spending_of(delegation.workflow, draft.role, budget, work.now)
            if denial := delegating.objection(delegation) or judge_budget(budget, spending):
                draft.refuse(Conflict(denial.code, denial.reason))
            delegation.latest = work.add(draft, name="delegation.returned")
            delegation.attempt += 1
            delegating.offer(work, delegation, correction=request.reason)
    return delegation


def call_off(
    id: UUID, request: Withdrawal, *, actor: AgentCaller, key: str | None = None
) -> Delegation:
    with _answering(id, Entry.Type.CANCELLATION, request, actor, key) as (work, delegation, draft):
        if draft:
            if delegation.status not in (*ACTIVE, Status.CANCELLED):
                raise Conflict("already_ended", f"This delegation is {delegation.status}.")
            entry = delegation.entry
            if delegation.status == Status.PENDING and entry.handoff_id:
                asker = msgspec.structs.replace(actor, id=entry.agent_id)
                cancel_handoff(entry.handoff_id, actor=asker, reason=request.reason)
                entry.refresh_from_db()
            delegation.latest = work.add(draft, name="delegation.cancelled")
            delegating.end(work, delegation, Status.CANCELLED)
    return delegation
