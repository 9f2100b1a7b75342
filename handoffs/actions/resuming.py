"""The agent's side of an open handoff: resuming it, cancelling it, and saying how it went."""

from uuid import UUID

from handoffs import clock, hooks
from handoffs.actions.locking import as_agent, require_pending
from handoffs.domain.callers import AgentCaller
from handoffs.domain.errors import Conflict
from handoffs.domain.states import ACCEPTED, CANCELLED, PENDING
from handoffs.models import Handoff
from handoffs.queries.handoffs import approved_payload, content_of, get_handoff


def resume_handoff(id: UUID, *, actor: AgentCaller, key: str | None = None) -> Handoff:
    """If it returns an accepted handoff, this caller, and no other, has permission to act."""
    handoff = get_handoff(actor, id)
    if handoff.status == PENDING and (handoff.next_at is None or handoff.next_at > clock.now()):
        return handoff  # Waiting agents ask often, and a mere read needs no lock.
    try:
        return _collect(id, actor, key)
    except Conflict as refusal:
        if refusal.code == "approval_voided":
            _stop_awaiting(id, actor)
        raise


def _stop_awaiting(id: UUID, actor: AgentCaller) -> None:
    """The agent came, and was told not to act, so the managers need not look for it."""
    with as_agent(id, actor) as change:
        if change.handoff.hooked and change.handoff.awaited:
            change.handoff.awaited = False
            change.record("voided", actor=actor)


def _collect(id: UUID, actor: AgentCaller, key: str | None) -> Handoff:
    with as_agent(id, actor) as change:
        handoff = change.handoff
        if handoff.status != ACCEPTED:
            if handoff.status != PENDING and handoff.collected_at is None:
                handoff.collected_at = change.now
            return handoff
        if handoff.collected_at and (key is None or key != handoff.resume_key):
            raise Conflict(
                "already_resumed",
                "Another request has resumed this handoff, so do not act on it."
                " To retry a resume, send the same Idempotency-Key each time.",
            )
        if content_of(handoff) is None:
            raise Conflict("erased", "This handoff has been erased. Open a new one.")
        if handoff.collected_at is None:
            for check in hooks.role_checks:
                check(actor, handoff.role)
            if handoff.hooked:
                change.hook.check(change, approved_payload(handoff), "resume")
            handoff.collected_at, handoff.resume_key, handoff.awaited = change.now, key, False
            change.record("resumed", actor=actor, branch=handoff.branch)
        return handoff


def cancel_handoff(id: UUID, *, actor: AgentCaller, reason: str | None = None) -> Handoff:
    with as_agent(id, actor) as change:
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
