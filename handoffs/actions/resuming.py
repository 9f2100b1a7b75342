"""The agent's side of an open handoff: resuming it, cancelling it, and saying how it went."""

from typing import NamedTuple
from uuid import UUID

from handoffs import clock, db, hooks
from handoffs.actions.approvals import make_void, objection, review, take_once
from handoffs.actions.changes import Change
from handoffs.actions.locking import as_agent, require_pending
from handoffs.actions.routing import make_pending
from handoffs.domain.callers import AgentCaller
from handoffs.domain.errors import Conflict
from handoffs.domain.requirements import Void
from handoffs.domain.states import ACCEPTED, CANCELLED, PENDING
from handoffs.models import Handoff
from handoffs.queries import pauses
from handoffs.queries.handoffs import content_of, get_handoff, is_held_back


class Resumed(NamedTuple):
    handoff: Handoff
    repeat: bool = False  # the same request has taken this acceptance before


def resume_handoff(
    id: UUID, *, actor: AgentCaller, key: str | None = None, has_changed: bool = False
) -> Resumed:
    """An accepted handoff is permission for this caller alone, unless it `is_held_back`.

    Waiting agents ask often, so unless the handoff `has_changed` this first reads it with no lock.
    """
    if not has_changed:
        handoff = get_handoff(actor, id)
        if handoff.status == PENDING and (handoff.next_at is None or handoff.next_at > clock.now()):
            return Resumed(handoff)
    reads = pauses.question_about(id), hooks.evaluator.state_query(id)
    while True:
        with as_agent(id, actor, *reads) as change:
            [(change.handoff.paused,)], state = change.read
            if resumed := _resume(change, actor, key, state):
                return resumed


def _resume(change: Change, actor: AgentCaller, key: str | None, state: db.Rows) -> Resumed | None:
    """None where it was reopened or voided just now, which must commit before any refusal."""
    handoff = change.handoff
    if is_held_back(handoff):
        return Resumed(handoff)
    if handoff.status != ACCEPTED:
        if handoff.status != PENDING and handoff.collected_at is None:
            handoff.collected_at = change.now
        return Resumed(handoff)
    if handoff.collected_at:
        if content_of(handoff) is None:
            raise Conflict("erased", "This handoff has been erased. Open a new one.")
        if handoff.corrected_at and (refusal := objection(handoff)):
            raise refusal
        take_once(handoff, key, change.now)
        return Resumed(handoff, repeat=True)
    if handoff.awaited:
        if not review(change, state=state):
            return None
    elif refusal := objection(handoff):
        raise refusal
    try:
        change.hook.use(change)
    except Void as void:
        make_void(change, void)
        return None
    take_once(handoff, key, change.now)
    handoff.awaited = False
    change.record("resumed", actor=actor, branch=handoff.branch)
    return Resumed(handoff)


def cancel_handoff(id: UUID, *, actor: AgentCaller, reason: str | None = None) -> Handoff:
    with as_agent(id, actor) as change:
        if change.handoff.awaited and is_held_back(change.handoff):  # its agent sees it as pending
            make_pending(change.handoff)
        if change.handoff.status != CANCELLED:
            require_pending(change.handoff)
            change.end(CANCELLED, actor=actor, content={"reason": reason})
        return change.handoff


def report_result(id: UUID, *, actor: AgentCaller, ok: bool, detail: str | None = None) -> Handoff:
    """A later report, as after a retry, replaces an earlier one. The timeline keeps both."""
    with as_agent(id, actor) as change:
        handoff = change.handoff
        if handoff.status != ACCEPTED or handoff.collected_at is None:
            raise Conflict("not_resumed", "Only a handoff that was resumed has a result.")
        if content_of(handoff) is None:
            raise Conflict("erased", "This handoff has been erased, so it takes no result.")
        if (handoff.result_ok, handoff.result) != (ok, detail):
            handoff.result_ok, handoff.result = ok, detail
            change.record("result", actor=actor, content={"detail": detail}, ok=ok)
        return handoff
