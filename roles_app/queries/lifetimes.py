"""Whether the work that asked for a permission still lives: its agent, run and delegation.

It uses raw SQL, because every vote and every resume asks this.
"""

from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from handoffs import clock, db
from handoffs.domain.requirements import Void
from roles_app.models import Delegation, Entry, InboxItem

Status = Delegation.Status

_CANCELLED = "It was cancelled. Stop that work."
_GIVEN_UP = "It was given up. Stop that work."
_MAYBE_CANCELLED = (
    "The request named no `parent`, and one of the delegations that it may belong to was "
    "cancelled. If yours is still open, ask again, with its id as `parent`."
)

_STATE = """
    SELECT w.current_id, a.is_active AND h.role = ANY(a.roles), a.reactivated_at,
        (SELECT completed_at FROM handoffs_run WHERE workflow = w.name AND key = h.run_id),
        (SELECT max(at) FROM roles_app_restore),
        EXISTS (SELECT FROM roles_app_delegation WHERE run_id = h.run_id AND workflow = w.name),
        (SELECT coalesce(about, id) FROM roles_app_entry
         WHERE handoff_id = h.id AND type IN ('tool', 'delegation', 'return') LIMIT 1)
    FROM ({}) h(id, agent_id, role, run_id)
    JOIN accounts_agent a ON a.id = h.agent_id JOIN handoffs_workflow w ON w.name = a.workflow"""
_OF_ASKER = _STATE.format("SELECT %s::uuid, %s::int8, %s::text, %s::text")
_OF_HANDOFF = _STATE.format("SELECT id, agent_id, role, run_id FROM handoffs_handoff WHERE id = %s")


class Asker(NamedTuple):
    workflow: str
    run_id: str
    agent_id: int
    role: str
    asked_at: datetime


class State(NamedTuple):
    version_id: int  # the workflow's current one
    holds_role: bool
    reactivated_at: datetime | None
    completed_at: datetime | None
    restored_at: datetime | None
    has_delegations: bool
    entry_id: UUID | None  # the check that asked for the handoff


def state_of(asker: Asker, handoff_id: UUID | None = None) -> State:
    return State(*db.query(*asker_query(asker, handoff_id))[0])


def asker_query(asker: Asker, handoff_id: UUID | None = None) -> db.Call:
    return _OF_ASKER, [handoff_id, asker.agent_id, asker.role, asker.run_id]


def state_query(handoff_id: UUID) -> db.Call:
    """Its row is the `State` of a stored handoff that has not been read yet."""
    return _OF_HANDOFF, [handoff_id]


def ending(
    asker: Asker,
    state: State,
    *,
    given_at: datetime | None,
    used: bool = False,
    sub_agent: str | None = None,
    parent: UUID | None = None,
) -> Void | None:
    """What has ended that work, if anything has. `given_at` is when the permission was given."""
    if not state.holds_role or (state.reactivated_at and asker.asked_at < state.reactivated_at):
        return Void("agent_revoked", "Ask again.")
    if state.completed_at:
        return Void("run_completed", "Ask again in a new run.")
    # It may have been used since the backup was made.
    if given_at and state.restored_at and given_at < state.restored_at:
        return Void("restored", "Ask again.")
    if state.has_delegations:
        for role in filter(None, (sub_agent, asker.role)):
            if how := _delegation_ended(asker._replace(role=role), parent, used=used):
                return Void("delegation_ended", how)
    return None


def _delegation_ended(asker: Asker, parent: UUID | None, *, used: bool) -> str | None:
    """A request need not name its delegation, so it may be part of any that its role then had.

    Delivery ends what is unused. What the worker has resumed may still open another role's step.
    """
    given = Delegation.objects.filter(
        workflow=asker.workflow,
        run_id=asker.run_id,
        to=asker.role,
        entry__verdict="allow",
        created_at__lte=asker.asked_at,
    )
    every = list(given.order_by("created_at"))
    every = [work for work in every if work.pk == parent] or every
    if every[1:]:
        leases = InboxItem.objects.filter(ref__in=[w.pk for w in every], leased_by=asker.agent_id)
        leased = set(leases.values_list("ref", flat=True))
        every = [work for work in every if work.pk in leased] or every
    then_open = [work for work in every if not _had_ended(work, asker.asked_at)]
    if not then_open:
        # A worker that has not heard of the ending goes on asking.
        if every and every[-1].pk == parent and every[-1].status in (Status.FAILED, Status.OPEN):
            return _GIVEN_UP
        return _CANCELLED if every and every[-1].status == Status.CANCELLED else None
    statuses = {_status_since(work, asker.asked_at) for work in then_open}
    if Status.CANCELLED in statuses:
        return _MAYBE_CANCELLED if Status.OPEN in statuses else _CANCELLED
    # One that is pending here was delivered, and its correction waits for a person.
    delivered = not statuses.isdisjoint((Status.DELIVERED, Status.PENDING))
    if Status.OPEN in statuses or (used and delivered):
        return None
    return "It was delivered. Stop that work." if delivered else _GIVEN_UP


def _status_since(work: Delegation, asked_at: datetime) -> str:
    """Sending work back does not revive what its delivery ended."""
    if _timed_out(work, clock.now()):
        return Status.FAILED
    if work.status == Status.OPEN and work.attempt > 1:
        deliveries = Entry.objects.filter(about=work.pk, type=Entry.Type.DELIVERABLE)
        if deliveries.filter(verdict="allow", at__gt=asked_at).exists():
            return Status.DELIVERED
    return work.status


def _had_ended(work: Delegation, at: datetime) -> bool:
    return work.ended_at < at if work.ended_at else _timed_out(work, at)


def _timed_out(work: Delegation, at: datetime) -> bool:
    """Its last attempt had, whether or not the sweep has seen that."""
    return work.retries_left == 0 and work.expires_at is not None and work.expires_at <= at
