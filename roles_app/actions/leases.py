"""One agent at a time holds an item of an inbox, under a lease. Leasing is hot, so raw SQL."""

from collections.abc import Sequence
from datetime import timedelta
from uuid import UUID

from django.db import transaction

from handoffs import clock, db
from handoffs.actions.audit import record
from handoffs.domain.callers import AgentCaller
from handoffs.domain.errors import Conflict, Forbidden, NotFound
from handoffs.queries.pauses import Activity, any_in_force, covers
from roles_app.actions.delegating import may_be_leased
from roles_app.actions.inbox import topic
from roles_app.gate.rulings import listed
from roles_app.models import InboxItem
from roles_app.queries.roles import live_roles

DEFAULT_SECONDS = 300
BRIEF = InboxItem.Type.BRIEF

# Work waits while the agent that asks for it is paused, and while whoever gave it is.
_ASKER = covers("%(workflow)s", "%(agent)s", "ARRAY[wanted.role]")
_GIVER = covers("e.workflow", "e.agent_id", "ARRAY[e.role]", "e.type || ':' || e.subject")
_FROM_PAUSED = f"""EXISTS (
    SELECT FROM roles_app_entry e WHERE e.id = i.ref AND e.type <> 'finding' AND {_GIVER})"""
# One probe for each role, so that a long backlog is never sorted.
_FREE = f"""
    SELECT item.id, wanted.role FROM unnest(%(roles)s::text[]) AS wanted(role), LATERAL (
        SELECT id, available_at FROM roles_app_inboxitem i
        WHERE workflow = %(workflow)s AND role = wanted.role AND done_at IS NULL
          AND available_at <= %(now)s AND type = ANY(%(types)s::text[])
          AND not_for IS DISTINCT FROM %(agent)s
          AND NOT {any_in_force(_ASKER)} AND NOT {any_in_force(_FROM_PAUSED)}
        ORDER BY available_at LIMIT %(limit)s FOR NO KEY UPDATE SKIP LOCKED) item
    ORDER BY item.available_at, item.id"""
_LEASE = f"""
    UPDATE roles_app_inboxitem i
    SET lease = gen_random_uuid(), leased_by = %(agent)s, announced = false, tries = tries + 1,
        available_at = greatest(%(until)s, (
            SELECT expires_at FROM roles_app_delegation WHERE %(whole)s AND entry_id = i.ref))
    WHERE id = ANY(%(ids)s) RETURNING {db.columns(InboxItem, "i")}"""


def leasing_roles(actor: AgentCaller, named: Sequence[str] | None) -> Sequence[str]:
    roles = live_roles(actor)
    if missing := [role for role in named or () if role not in roles]:
        raise Forbidden("role_not_held", f"This key does not hold the role {listed(missing)}.")
    return list(dict.fromkeys(named or roles))


def lease_items(
    roles: Sequence[str],
    *,
    actor: AgentCaller,
    types: Sequence[str],
    limit: int,
    seconds: float | None,
) -> list[InboxItem]:
    """With no `seconds`, a brief is held for its whole attempt, so slow work is not done twice."""
    while items := not actor.held and _lease(roles, actor, types, limit, seconds):
        # Only now, because calling a brief off locks its run, which comes before its item.
        if live := list(filter(_is_live, items)):
            return live
    return []


def _is_live(item: InboxItem) -> bool:
    return not (item.ref and item.type == BRIEF) or may_be_leased(item.ref, begun=item.tries > 1)


@transaction.atomic
def _lease(
    roles: Sequence[str],
    actor: AgentCaller,
    types: Sequence[str],
    limit: int,
    seconds: float | None,
) -> list[InboxItem]:
    now, batch = clock.now(), db.Batch()
    params = {
        "workflow": actor.workflow,
        "roles": list(roles),
        "types": list(types or InboxItem.Type.values),
        "agent": actor.id,
        "limit": limit,
        "now": now,
    }
    # The first statement is only for its lock, which a new pause waits for.
    _, free = db.together(Activity(actor.workflow, actor.id, roles).question, (_FREE, params))
    if not free:
        return []
    params["until"] = now + timedelta(seconds=seconds or DEFAULT_SECONDS)
    params |= {"whole": seconds is None, "ids": [id for id, _ in free[:limit]]}
    leased = (db.build(InboxItem, row) for row in db.query(_LEASE, params))
    items = sorted(leased, key=lambda item: item.id)
    # The rest are locked until this commits, so another agent may have passed them by.
    for role in {role for _, role in free[limit:]}:
        batch.wake(topic(actor.workflow, role))
    for item in items:
        data = {"role": item.role, "type": item.type, "try": item.tries}
        record("inbox.leased", actor=actor, subject=f"inbox:{item.id}", data=data, batch=batch)
    batch.save()
    return items


@transaction.atomic
def renew_lease(id: UUID, lease: str, *, actor: AgentCaller, seconds: float) -> InboxItem:
    """A lease that has lapsed can be renewed until another agent takes the item."""
    item = _leased(id, lease, actor)
    if item.done_at:
        raise Conflict("stale_lease", "This work has ended, or has been called off. Stop it.")
    item.available_at, item.announced = clock.now() + timedelta(seconds=seconds), False
    item.save(update_fields=["available_at", "announced"])
    return item


@transaction.atomic
def ack_item(id: UUID, lease: str, *, actor: AgentCaller) -> InboxItem:
    """A repeat of an ack that went through is answered as the first was."""
    item, now = _leased(id, lease, actor), clock.now()
    if item.done_at is None:
        if item.available_at <= now:
            raise _stale()
        item.done_at = now
        item.save(update_fields=["done_at"])
        record("inbox.acked", actor=actor, subject=f"inbox:{id}", data={"role": item.role})
    return item


def _leased(id: UUID, lease: str, actor: AgentCaller) -> InboxItem:
    own = InboxItem.objects.filter(id=id, workflow=actor.workflow, role__in=live_roles(actor))
    item = own.select_for_update(no_key=True).first()
    if item is None:
        raise NotFound("inbox item")
    if str(item.lease) != lease or item.leased_by != actor.id:
        raise _stale()
    return item


def _stale() -> Conflict:
    detail = "This lease has lapsed, or is not the item's. Another agent may have the work."
    return Conflict("stale_lease", detail)
