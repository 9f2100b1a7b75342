"""Giving work to another role: the check, the start, timeouts and retries."""

from datetime import timedelta
from typing import NamedTuple
from urllib.parse import quote, urlencode
from uuid import UUID

from django.db.models import Q
from msgspec.structs import replace

from handoffs import clock
from handoffs.actions import approvals
from handoffs.actions.alerts import raise_alert
from handoffs.actions.resuming import resume_handoff
from handoffs.domain.callers import SYSTEM, AgentCaller, Caller
from handoffs.domain.errors import Conflict, Invalid, NotFound
from handoffs.domain.states import ACCEPTED
from handoffs.queries.handoffs import with_content
from roles_app.actions.asking import ask_a_person
from roles_app.actions.inbox import close_items, post_item
from roles_app.actions.ledger import HELD, PAUSED, Draft, Work, in_run, lock_role
from roles_app.gate import judge
from roles_app.gate.delegations import alarms, judge_budget, require_contract
from roles_app.gate.requests import DelegationRequest
from roles_app.gate.rulings import ALLOW, DENY, PENDING, Ruling, Situation, deny
from roles_app.models import Delegation, Entry, InboxItem, Restore
from roles_app.queries.checks import request_of, sent
from roles_app.queries.delegations import (
    UNSTARTED,
    Status,
    get_delegation,
    returns_of,
    spending_of,
    working_on,
)
from roles_app.queries.pauses import activity_of
from roles_app.queries.restores import restored_since
from roles_app.queries.specs import current_spec, spec_of
from roles_app.spec import Budget, RetryPolicy, Spec

NO_LONGER_ALLOWED = "The current spec, or its approval, no longer allows it."
_STATUS = {ALLOW: Status.OPEN, PENDING: Status.PENDING, DENY: Status.DENIED}


def delegate(
    request: DelegationRequest, *, actor: AgentCaller, key: str | None = None
) -> Delegation:
    parent = _named_parent(request, actor)
    run_id = parent.run_id if parent else None
    draft = Draft(Entry.Type.DELEGATION, request.to, request, actor=actor, key=key, run_id=run_id)
    entry, spec = draft.entry, draft.spec
    if parent and (parent.to, parent.run_id) != (draft.role, draft.run_id):
        raise Invalid.one("parent", "This is not a delegation to this role in this run.")
    with in_run(actor.workflow, draft.run_id, activity_of(entry)) as work:
        parent = parent or working_on(actor.workflow, request.run_id, draft.role, work.now)
        depth = parent.depth + 1 if parent else 1
        if parent and parent.run_id != draft.run_id:
            parent = None  # It names no run, and the gate denies it.
        ruling = judge(spec, draft.role, request, Situation(completed=work.completed, depth=depth))
        rejoins = request.rejoin and ruling.verdict == PENDING
        if actor.held or work.paused:
            ruling = HELD if actor.held else PAUSED
        elif earlier := draft.begin(lambda: _rejoinable(draft, request) if rejoins else None):
            denied = earlier.verdict == DENY
            return (
                earlier.delegation if denied else catch_up(work, get_delegation(actor, earlier.id))
            )
        if ruling.verdict != DENY:
            require_live_parent(draft, request.parent)
            if edge := spec.roles[draft.role].edges.get(request.to):
                require_contract(edge.brief, request.brief, at="brief")
            ruling = _within_budget(work, draft, request, depth) or ruling
        if ruling.kind:
            entry.fingerprint = _equality(draft, request)
            shown = {"to": request.to, "task": request.task, "brief": request.brief}
            try:
                ask_a_person(ruling.kind, entry, shown, actor=actor)
            except Conflict as refusal:
                draft.refuse(refusal)
        delegation = Delegation(
            entry=work.add(draft, ruling),
            workflow=actor.workflow,
            run_id=draft.run_id,
            role=draft.role,
            to=request.to,
            parent=parent,
            depth=depth,
            created_at=work.now,
            timeout=ruling.timeout,
            status=_STATUS[ruling.verdict],
            retries_left=retry_policy(spec, draft.role).max_retries,
        )
        if ruling.verdict == ALLOW:
            offer(work, delegation)
        work.batch.insert(delegation)
        link = run_link(actor.workflow, draft.run_id)
        for type, message in alarms(spec, draft.role, request.to, depth, ruling.verdict):
            raise_alert(type, about=f"{actor.workflow}/{draft.role}", message=message, link=link)
        return delegation


def run_link(workflow: str, run_id: str) -> str:
    return f"/workflows/{quote(workflow)}/runs/?{urlencode({'run_id': run_id})}"


def _named_parent(request: DelegationRequest, actor: AgentCaller) -> Delegation | None:
    if request.parent is None:
        return None
    begun = Delegation.objects.filter(workflow=actor.workflow, entry__verdict=ALLOW)
    if parent := begun.exclude(status__in=UNSTARTED).filter(entry=request.parent).first():
        return parent
    raise Invalid.one("parent", "This is not a delegation to this role in this run.")


def require_live_parent(draft: Draft, named: UUID | None) -> None:
    if named and Delegation.objects.filter(pk=named, status=Status.CANCELLED).exists():
        draft.refuse(Conflict("not_open", "Its parent was cancelled. Stop that work."))


def _equality(draft: Draft, request: DelegationRequest) -> str:
    return draft.equal_to(request.to, request.task, request.brief, request.facts)


def _rejoinable(draft: Draft, request: DelegationRequest) -> Entry | None:
    equal = Entry.objects.filter(fingerprint=_equality(draft, request), collected_at=None)
    over = [Status.DELIVERED, Status.FAILED, Status.CANCELLED]
    if restore := Restore.objects.order_by("at").last():
        equal = equal.exclude(verdict=ALLOW, handoff__ended_at__lt=restore.at)
    return equal.exclude(delegation__status__in=over).order_by("id").first()


def _within_budget(
    work: Work, draft: Draft, request: DelegationRequest, depth: int
) -> Ruling | None:
    budget = draft.spec.roles[draft.role].delegation.budget
    if budget == Budget(currency=budget.currency):
        return None
    lock_role(work.run.workflow, draft.role)
    spending = spending_of(work.run.workflow, draft.role, budget, clock.now())
    return judge(draft.spec, draft.role, request, Situation(depth=depth, spending=spending))


def retry_policy(spec: Spec, role: str) -> RetryPolicy:
    return spec.roles[role].delegation.retry_policy if role in spec.roles else RetryPolicy()


def ruling_today(delegation: Delegation) -> Ruling:
    """What the current spec says of its request, budgets apart."""
    if delegation.entry.request is None:
        return deny("erased", "Its brief has been erased.")
    request = request_of(delegation.entry, DelegationRequest)
    request = request.model_copy(update={"run_id": delegation.run_id})
    spec = current_spec(delegation.workflow)
    return judge(spec, delegation.role, request, Situation(depth=delegation.depth))


def objection(delegation: Delegation) -> Ruling | None:
    """Why work that has started may not go on, budgets apart."""
    ruling = ruling_today(delegation)
    first = delegation.entry.handoff_id
    # The approval of a correction is for the whole work, and takes the place of the first.
    latest = first and (_last_return(delegation) or delegation.entry).handoff_id
    if ruling.verdict == PENDING and latest is None:
        return deny("needs_approval", "It now needs a person's approval. Delegate it afresh.")
    if ruling.verdict == DENY:
        return ruling
    for approval in with_content([latest or first] if first else []):
        if refusal := approvals.objection(approval):
            return deny(refusal.code, refusal.detail)
    return None


def standing(delegation: Delegation, actor: AgentCaller) -> Ruling | None:
    """A host starts its sub-agent on `allow`, so an earlier version's is not simply repeated."""
    entry = delegation.entry
    if entry.verdict != ALLOW or entry.version_id == actor.version_id:
        return None
    if delegation.status in (Status.OPEN, Status.CANCELLED) and (why := objection(delegation)):
        return deny("voided", why.reason)
    return deny("voided", NO_LONGER_ALLOWED) if delegation.cause == NO_LONGER_ALLOWED else None


def offer(
    work: Work, delegation: Delegation, *, delay: float = 0, correction: str | None = None
) -> None:
    """Opens an attempt, and puts the brief in the inbox of the role that is to do it."""
    starts_at = work.now + timedelta(seconds=delay)
    delegation.status, delegation.ended_at = Status.OPEN, None
    delegation.expires_at = starts_at + timedelta(seconds=delegation.timeout)
    asked = sent(delegation.entry)
    # The contract is that of the version under which the work was given.
    edge = spec_of(delegation.entry.version_id).roles[delegation.role].edges.get(delegation.to)
    body = {
        "from": delegation.role,
        "task": asked.get("task", ""),
        "brief": asked.get("brief"),
        "deliverable_fields": edge.deliverable if edge else (),
        "attempt": delegation.attempt,
        "correction": correction,
        "expires_at": delegation.expires_at,
    }
    item = post_item(
        work.batch,
        workflow=delegation.workflow,
        role=delegation.to,
        type=InboxItem.Type.BRIEF,
        run_id=delegation.run_id,
        ref=delegation.entry_id,
        body=body,
        available_at=starts_at if delay else None,
    )
    if delegation.attempt > 1:
        item.restored = restored_since(delegation.created_at)


def end(work: Work, delegation: Delegation, status: str) -> None:
    delegation.status, delegation.ended_at, delegation.expires_at = status, work.now, None
    close_items(delegation.entry_id, work.now)
    work.batch.wake(delegation.entry_id)


def retry_or_fail(work: Work, delegation: Delegation) -> None:
    entry = delegation.entry
    if delegation.retries_left and (cause := _cannot_go_on(work, delegation)):
        delegation.cause = f"It was not tried again. {cause}"
    if delegation.retries_left == 0 or delegation.cause:
        end(work, delegation, Status.FAILED)
        work.log("delegation.failed", entry, actor=SYSTEM, attempts=delegation.attempt)
        return
    policy = retry_policy(spec_of(entry.version_id), delegation.role)
    retried = policy.max_retries - delegation.retries_left
    delay = policy.initial_delay * policy.multiplier**retried
    delegation.retries_left -= 1
    delegation.attempt += 1
    close_items(entry.id, work.now)
    offer(work, delegation, delay=min(delay, policy.max_delay), correction=_correction(delegation))
    work.log("delegation.retried", entry, actor=SYSTEM, attempt=delegation.attempt)


def _cannot_go_on(work: Work, delegation: Delegation) -> str | None:
    if objection(delegation):
        return NO_LONGER_ALLOWED
    delegation.save()  # so that what this attempt spent counts
    denial = over_budget(delegation, reported_only=False)
    return denial.reason if denial else None


def over_budget(delegation: Delegation, *, reported_only: bool = True) -> Ruling | None:
    """Why no attempt may begin, if the budget for tokens or cost has been spent meanwhile.

    By default only reported spending counts, so that a restore cancels no waiting work.
    """
    if (role := current_spec(delegation.workflow).roles.get(delegation.role)) is None:
        return None
    # It has its place in the other two budgets already.
    budget = replace(role.delegation.budget, max_concurrent=None, max_daily=None)
    if budget == Budget(currency=budget.currency):
        return None
    now = clock.now()
    spent = spending_of(delegation.workflow, role.id, budget, now, reported_only=reported_only)
    return judge_budget(budget, spent)


def _cannot_be_leased(delegation: Delegation, *, begun: bool) -> str | None:
    if objection(delegation):
        return NO_LONGER_ALLOWED
    denial = None if begun else over_budget(delegation)
    return denial.reason if denial else None


def may_be_leased(id: UUID, *, begun: bool) -> bool:
    """Whether a brief is still to be done. One that the spec or the budget denies is called off."""
    delegation = Delegation.objects.select_related("entry").get(pk=id)
    overdue = delegation.expires_at and delegation.expires_at <= clock.now()
    is_open = delegation.status == Status.OPEN and not overdue
    if is_open and not _cannot_be_leased(delegation, begun=begun):
        return True
    with in_run(delegation.workflow, delegation.run_id) as work:
        delegation = catch_up(work, delegation)
        is_open = delegation.status == Status.OPEN
        if is_open and (cause := _cannot_be_leased(delegation, begun=begun)):
            delegation.cause = cause
            end(work, delegation, Status.CANCELLED)
            delegation.save()
            work.log("delegation.cancelled", delegation.entry, actor=SYSTEM)
    return False


def _last_return(delegation: Delegation) -> Entry | None:
    """The latest that took effect."""
    return returns_of(delegation).filter(Q(handoff=None) | Q(handoff__status=ACCEPTED)).last()


def _correction(delegation: Delegation) -> str | None:
    """Why it was last sent back, if it was."""
    last = _last_return(delegation)
    return sent(last).get("reason") if last else None


def catch_up(work: Work, delegation: Delegation) -> Delegation:
    """The delegation as it is under the run's lock, with any timeout applied."""
    delegation = Delegation.objects.select_related("entry", "latest").get(pk=delegation.pk)
    overdue = delegation.expires_at and delegation.expires_at <= work.now
    if overdue and activity_of(delegation.entry).is_paused():  # nobody could have done it
        delegation.expires_at = work.now + timedelta(seconds=delegation.timeout)
        delegation.save(update_fields=["expires_at"])
    elif overdue:
        work.log("delegation.timed_out", delegation.entry, actor=SYSTEM, attempt=delegation.attempt)
        delegation.latest = None
        retry_or_fail(work, delegation)
        delegation.save()
        work.batch.save()
    return delegation


def time_out_delegation(delegation: Delegation) -> Delegation:
    with in_run(delegation.workflow, delegation.run_id) as work:
        return catch_up(work, delegation)


def read_delegation(id: UUID, *, actor: Caller) -> Delegation:
    """As it is now, whether or not the sweep has seen its timeout."""
    delegation = get_delegation(actor, id)
    if delegation.expires_at and delegation.expires_at <= clock.now():
        return time_out_delegation(delegation)
    return delegation


class Resumed(NamedTuple):
    delegation: Delegation
    repeat: bool = False  # the same request has taken this approval before
    held_back: bool = False  # a pause kept it from being taken


def is_held_back(delegation: Delegation) -> bool:
    """Approved, not yet taken, and paused. To an agent it reads as pending."""
    entry = delegation.entry
    is_unused = entry.handoff_id and delegation.status == Status.OPEN and not entry.collected_at
    return bool(is_unused) and activity_of(entry).is_paused()


def _is_unleased(delegation: Delegation) -> bool:
    leased = InboxItem.objects.filter(ref=delegation.pk, tries__gt=0)
    is_untaken = delegation.status == Status.OPEN and delegation.entry.collected_at is None
    return is_untaken and not leased.exists()


def resume_delegation(id: UUID, *, actor: AgentCaller, key: str | None = None) -> Resumed:
    """Takes a person's answer, for a host that runs the sub-agent itself and must run just one."""
    delegation, repeat = read_delegation(id, actor=actor), False
    entry = delegation.entry
    if entry.agent_id != actor.id:
        raise NotFound("delegation")
    if entry.version_id != actor.version_id and _is_unleased(delegation) and objection(delegation):
        may_be_leased(id, begun=False)  # its giver is told to ask again, so it must never start
        delegation = get_delegation(actor, id)
    if entry.handoff_id and delegation.status != Status.PENDING:
        if entry.verdict == ALLOW:
            if is_held_back(delegation):
                return Resumed(delegation, held_back=True)
            approval, repeat = resume_handoff(entry.handoff_id, actor=actor, key=key)
            if approval.collected_at is None:  # a pause came first
                return Resumed(delegation, held_back=True)
        if not repeat and entry.collected_at is None:
            with in_run(delegation.workflow, delegation.run_id) as work:
                Entry.objects.filter(id=id, collected_at=None).update(collected_at=work.now)
                work.log("delegation.resumed", entry, actor=actor)
    return Resumed(delegation, repeat)
