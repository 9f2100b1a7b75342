"""A handoff as the API and webhooks give it."""

from typing import Any

from django.conf import settings

from handoffs.domain import jsontext, votes
from handoffs.domain.jsontext import Raw
from handoffs.domain.states import ACCEPTED, PENDING, PRIORITIES
from handoffs.models import Handoff
from handoffs.queries.handoffs import approved_payload, content_of

_ERASED = (
    '{"recommendation":null,"candidates":[],"sources":[],"context":null,"provenance_ref":null}'
)
_read_parts = jsontext.decoder(dict[str, Raw]).decode


def page_path(handoff: Handoff) -> str:
    return f"/handoffs/{handoff.id}/"


def document(handoff: Handoff, *, resuming: bool = False) -> dict[str, Any]:
    """Only `resuming` adds the approved payload and the state: nothing else is leave to act."""
    content = content_of(handoff)
    pending = handoff.status == PENDING
    decision = Raw(handoff.decision) if handoff.decision else None
    return {
        "id": handoff.id,
        "url": settings.BASE_URL + page_path(handoff),
        "workflow": handoff.workflow,
        "spec_version": handoff.spec_version,
        "role": handoff.role,
        "agent": handoff.agent_name,
        "kind": handoff.kind,
        "run_id": handoff.run_id,
        "title": handoff.title,
        "priority": PRIORITIES[handoff.priority],
        "payload": Raw(content.payload) if content else None,
        "input_schema": None,  # these two are stored only where the agent sent them
        "masked": [],
        **_read_parts(content.evidence if content else _ERASED),
        "attachments": content.attachments if content else [],
        "revises": handoff.revises_id,
        "status": handoff.status,
        "digest": handoff.digest,
        "opened_at": handoff.opened_at,
        "warn_at": handoff.warn_at,
        "due_at": handoff.due_at,
        "breached_at": handoff.breached_at,
        "expires_at": handoff.expires_at,
        "ended_at": handoff.ended_at,
        "restored_at": handoff.restored_at,
        "escalation_level": handoff.escalation_level,
        "teams": handoff.teams,
        "claimed_by": handoff.claimed_by,
        "proposal": decision if pending else None,
        "decision": None if pending else decision,
        "resume": _resume(handoff, resuming) if handoff.status == ACCEPTED else None,
        "result": None
        if handoff.result_ok is None
        else {"ok": handoff.result_ok, "detail": handoff.result},
        "erased": content is None,
    }


def _resume(handoff: Handoff, resuming: bool) -> dict[str, Any]:
    decision = votes.read_decision(handoff.decision) if handoff.decision else None
    resume = {
        "branch": handoff.branch,
        "condition": decision and decision.condition,
        "resumed_at": handoff.collected_at,
    }
    if resuming:
        content = handoff.content
        payload = approved_payload(handoff) if decision and decision.edits else Raw(content.payload)
        resume |= {"payload": payload, "state": Raw(content.state)}
    return resume
