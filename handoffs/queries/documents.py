"""A handoff as the API and webhooks give it."""

from typing import Any

from django.conf import settings

from handoffs.domain import jsontext, votes
from handoffs.domain.callers import AgentCaller, Caller
from handoffs.domain.jsontext import Raw
from handoffs.domain.requirements import CAUSES
from handoffs.domain.states import ACCEPTED, PENDING, PRIORITIES, SKIPPED, WAITING
from handoffs.models import Content, Handoff
from handoffs.queries.clocks import open_questions
from handoffs.queries.handoffs import approved_payload, content_of, is_held_back
from handoffs.queries.kinds import route_of, rules_by_id

_ERASED = (
    '{"recommendation":null,"candidates":[],"sources":[],"context":null,"provenance_ref":null}'
)
_read_parts = jsontext.decoder(dict[str, Raw]).decode


def page_path(handoff: Handoff) -> str:
    return f"/handoffs/{handoff.id}/"


def shown_digest(content: Content, proposal: votes.Decision | None = None, answers: int = 0) -> str:
    """Covers all that the reviewer is shown. `answers` counts the questions that have one."""
    standing = [jsontext.dumps(proposal.substance())] if proposal else []
    standing += [f"{answers} answers"] if answers else []
    files = map(str, content.attachments)
    return votes.digest(content.salt, content.payload, content.evidence, *files, *standing)


def document(handoff: Handoff, *, resuming: bool = False) -> dict[str, Any]:
    """Only `resuming` adds the approved payload and the state: nothing else permits acting."""
    content = content_of(handoff)
    pending = handoff.status == PENDING
    chosen = (pending and handoff.rejection) or handoff.decision
    decision = Raw(chosen) if chosen else None
    stages = stage_documents(handoff)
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
        "input_schema": None,  # these five are stored only where the agent sent them
        "parent": None,
        "agent_version": None,
        "facts": {},
        "masked": [],
        **_read_parts(content.evidence if content else _ERASED),
        "attachments": content.attachments if content else [],
        "revises": handoff.revises_id,
        "similar_to": handoff.similar_to,
        "status": handoff.status,
        "void": handoff.void_cause
        and {"code": handoff.void_cause, "reason": CAUSES[handoff.void_cause]},
        "stage": next(s["id"] for s in stages if s["status"] == PENDING) if pending else None,
        "stages": stages,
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
        "answers_questions": bool(handoff.answers_questions),
        "question": next(iter(open_questions(handoff)), None),
        "held_until": handoff.held_until if pending else None,
        "final_at": handoff.final_at if pending else None,
        "correction": Raw(handoff.correction) if handoff.correction else None,
        "proposal": decision if pending else None,
        "decision": None if pending else decision,
        "resume": _resume(handoff, resuming) if handoff.status == ACCEPTED else None,
        "result": None
        if handoff.result_ok is None
        else {"ok": handoff.result_ok, "detail": handoff.result},
        "erased": content is None,
        "paused": handoff.paused and (pending or handoff.awaited or is_held_back(handoff)),
    }


def document_for(caller: Caller, handoff: Handoff) -> dict[str, Any]:
    found = document(handoff)
    if isinstance(caller, AgentCaller) and is_held_back(handoff):
        last = found["stages"][-1]
        last["status"] = found["status"] = PENDING
        found |= {"stage": last["id"], "decision": None, "resume": None, "ended_at": None}
    return found


def stage_documents(handoff: Handoff) -> list[dict[str, Any]]:
    """Each is accepted, has the handoff's own status if it got no further, or was not reached."""
    if handoff.route is None:  # most handoffs, so it builds no route
        rules = rules_by_id(handoff.definition_id)
        stage = rules.stages[0] if rules.stages else rules
        state = {"approvals": stage.approvals, "status": handoff.status, "by": handoff.voters}
        return [{"id": stage.id, "team": handoff.team, **state}]
    route, found = route_of(handoff), []
    for position, (id, progress) in enumerate(zip(route.ids, route.stages, strict=True)):
        team, by = progress.stage.team, list(progress.by)
        status = ACCEPTED if progress.agreed else WAITING if handoff.status == PENDING else SKIPPED
        stands = progress.agreed and handoff.voters  # an end in the undo window clears the voters
        if position == route.position and (handoff.status == PENDING or not stands):
            # In the undo window, the handoff's team may be that of a stage that an edit removed.
            team, status = team if stands else handoff.team, handoff.status
            by = by if status == PENDING else handoff.voters
        state = {"approvals": progress.stage.approvals, "status": status, "by": by}
        found.append({"id": id, "team": team, **state})
    return found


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
