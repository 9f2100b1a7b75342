"""Delegations: who may see them, how the API gives them, and what a role has spent."""

from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

from django.db.models import Count, Q, QuerySet, Sum

from handoffs import clock
from handoffs.domain.callers import AgentCaller, Caller
from handoffs.domain.errors import NotFound
from roles_app.gate.rulings import ALLOW, PENDING, Ruling, Spending
from roles_app.models import Delegation, Entry
from roles_app.queries.checks import check_document, sent
from roles_app.queries.restores import limits_used_up_at
from roles_app.queries.roles import live_roles
from roles_app.queries.specs import spec_of
from roles_app.spec import Budget

Status = Delegation.Status
ACTIVE = [Status.PENDING, Status.OPEN]
UNSTARTED = [Status.DENIED, Status.REJECTED]
PARENT_CANCELLED = "The work that it was part of was cancelled."
BUDGET_PERIOD = timedelta(hours=24)
_CORRECTION_WAITS = Ruling(PENDING, "needs_approval", "A person must approve its correction.")


def visible_delegations(caller: Caller) -> QuerySet[Delegation]:
    """A role sees what it gave, what it was given, and what the roles that it `reads` delivered."""
    every = Delegation.objects.select_related("entry", "latest")
    if not isinstance(caller, AgentCaller):
        return every if caller.is_manager else every.none()
    roles, spec = live_roles(caller), spec_of(caller.version_id)
    read = [other for role in roles for other in spec.roles[role].reads]
    return every.filter(
        Q(role__in=roles)
        | (Q(to__in=roles) & ~Q(entry__verdict__in=["deny", "pending"]))
        | Q(to__in=read, status=Status.DELIVERED),
        workflow=caller.workflow,
    )


def get_delegation(caller: Caller, id: UUID) -> Delegation:
    if found := visible_delegations(caller).filter(entry=id).first():
        return found
    raise NotFound("delegation")


def delegation_document(delegation: Delegation, caller: Caller) -> dict[str, Any]:
    entry, latest = delegation.entry, delegation.latest
    party = not isinstance(caller, AgentCaller) or {delegation.role, delegation.to} & {
        *live_roles(caller)
    }
    asked = sent(entry) if party else {}
    said = sent(latest) if latest else {}
    delivered = delegation.status == Status.DELIVERED
    waits = delegation.status == Status.PENDING and entry.verdict == ALLOW
    # Nobody may act on a correction that people have yet to approve.
    returned = latest and latest.type == Entry.Type.RETURN and not waits
    return check_document(entry, _CORRECTION_WAITS if waits else None) | {
        **({"handoff": latest.handoff_id} if latest and latest.handoff_id else {}),
        "status": delegation.status,
        "to": delegation.to,
        "task": asked.get("task"),
        "brief": asked.get("brief"),
        "parent": delegation.parent_id,
        "depth": delegation.depth,
        "attempt": delegation.attempt,
        "deliverable": said.get("deliverable") if delivered else None,
        "attachments": said.get("attachments", []) if delivered else [],
        "correction": said.get("reason") if returned else None,
        "cause": _cause(delegation, said),
        "tokens": delegation.tokens,
        "cost": Decimal(f"{Decimal(delegation.cost).normalize():f}"),
        "created_at": delegation.created_at,
        "expires_at": delegation.expires_at,
        "ended_at": delegation.ended_at,
    }


def _cause(delegation: Delegation, said: dict[str, Any]) -> str | None:
    if delegation.cause or delegation.status not in (Status.FAILED, Status.CANCELLED):
        return delegation.cause
    if delegation.latest_id:
        return said.get("reason")
    return PARENT_CANCELLED if delegation.status == Status.CANCELLED else "It timed out."


def returns_of(delegation: Delegation) -> QuerySet[Entry]:
    """Each time that it was sent back, oldest first. One has a handoff if people were asked."""
    own = Entry.objects.filter(about=delegation.entry_id, type=Entry.Type.RETURN, verdict=ALLOW)
    return own.order_by("id")


def under_way(now: datetime) -> QuerySet[Delegation]:
    """One whose last attempt has timed out is over, whether or not the sweep has seen it."""
    return Delegation.objects.filter(status__in=ACTIVE).exclude(expires_at__lte=now, retries_left=0)


def spawners(actor: AgentCaller, role: str, run_id: str, parent: UUID | None = None) -> list[str]:
    """The roles in which this agent has spawned a built-in role, whose work is still open.

    A built-in role has no key: only the agent that spawned it acts for it.
    """
    found = spec_of(actor.version_id).roles.get(role)
    if found is None or not found.built_in:
        return []
    spawned = under_way(clock.now()).filter(
        workflow=actor.workflow, run_id=run_id, to=role, status=Status.OPEN
    )
    own = spawned.filter(role__in=live_roles(actor), entry__agent=actor.id)
    if parent:
        own = own.filter(entry=parent)
    return sorted(set(own.values_list("role", flat=True)))


def working_on(workflow: str, run_id: str | None, role: str, now: datetime) -> Delegation | None:
    """The deepest open delegation to a role in a run, or in any run if none is named."""
    own = under_way(now).filter(workflow=workflow, to=role, status=Status.OPEN)
    return (own.filter(run_id=run_id) if run_id else own).order_by("depth", "entry").last()


def spending_of(
    workflow: str, role: str, budget: Budget, now: datetime, *, reported_only: bool = False
) -> Spending:
    """Reads only what the budget limits. A restore uses it all up, unless `reported_only`."""
    own, since = Q(workflow=workflow, role=role), now - BUDGET_PERIOD
    used: dict[str, Any] = {}
    if budget.max_concurrent is not None:
        used["concurrent"] = under_way(now).filter(own).count()
    if not reported_only and (restored := limits_used_up_at()) and restored > since:
        most = {"daily": budget.max_daily, "tokens": budget.max_tokens, "cost": budget.max_cost}
        used |= {name: amount for name, amount in most.items() if amount is not None}
        return Spending(**used)
    if budget.max_daily is not None:
        begun = Delegation.objects.filter(own, created_at__gt=since).exclude(status__in=UNSTARTED)
        used |= begun.aggregate(daily=Count("*"))
    if budget.max_tokens is not None or budget.max_cost is not None:
        spent = Delegation.objects.filter(own, spent_at__gt=since)
        totals = spent.aggregate(t=Sum("tokens", default=0), c=Sum("cost", default=0))
        used |= {"tokens": totals["t"], "cost": totals["c"]}
    return Spending(**used)
