"""A check as the API gives it."""

from copy import copy
from typing import Any, TypeVar
from uuid import UUID

from pydantic import BaseModel

from handoffs.domain import jsontext, pauses, votes
from handoffs.domain.callers import AgentCaller
from handoffs.domain.errors import Conflict, NotFound
from handoffs.domain.requirements import CAUSES, Void
from handoffs.domain.states import ACCEPTED, BY_FALLBACK, EARNED, EXPIRED, GRANTED
from handoffs.domain.states import PENDING as UNDECIDED
from handoffs.models import Handoff, Run, Version
from roles_app.gate import judge
from roles_app.gate.requests import StepRequest, ToolCall
from roles_app.gate.rulings import (
    ALLOW,
    DENY,
    PENDING,
    RUN_COMPLETED,
    Ruling,
    Situation,
    deny,
    judge_role,
    sentences,
)
from roles_app.models import Entry
from roles_app.queries.allowed_calls import find_call
from roles_app.queries.history import history_for
from roles_app.queries.lifetimes import Asker, ending, state_of
from roles_app.queries.objections import was_stopped
from roles_app.queries.owed import now_waits
from roles_app.queries.pauses import activity_of
from roles_app.queries.roles import live_roles
from roles_app.queries.specs import spec_of

R = TypeVar("R", bound=BaseModel)

ERASED = "The reason has been erased."
_HELD_BACK = Ruling(PENDING, pauses.CODE, pauses.DETAIL)
_MARKED_WRONG = deny("voided", "People have since marked its approval as wrong. Ask again.")
_CALL = ("arguments", "facts", "reads", "writes", "operation", "context")


def sent(entry: Entry) -> dict[str, Any]:
    """The request's fields. Empty once erased."""
    return jsontext.loads(entry.request) if entry.request else {}


def request_of(entry: Entry, type: type[R]) -> R:
    if entry.request is None:
        raise Conflict("erased", "This request has been erased. Ask again.")
    return type.model_validate(sent(entry))


def get_tool_call(actor: AgentCaller, id: UUID) -> Entry:
    """An agent sees its own calls, and those that one of its roles was asked to confirm."""
    entry = Entry.objects.filter(id=id, type=Entry.Type.TOOL, workflow=actor.workflow).first()
    entry = entry or find_call(id=id, agent=actor.id)
    if entry and (entry.agent_id == actor.id or entry.supervisor in live_roles(actor)):
        return entry
    # It has confirmed the call, which then went on to a second supervisor.
    if entry and Entry.objects.filter(about=id, agent=actor.id, verdict=ALLOW).exists():
        return entry
    raise NotFound("tool call")


def parent_of(entry: Entry) -> UUID | None:
    """The delegation that the request said it was part of."""
    return UUID(parent) if (parent := sent(entry).get("parent")) else None


def work_ended(entry: Entry, *, done: bool = False) -> Void | None:
    """Why no supervisor or person can let this call go ahead any more, if none can."""
    asker = Asker(entry.workflow, entry.run_id, entry.agent_id, entry.role, entry.at)
    state = state_of(asker)
    given_at = entry.at if entry.verdict == ALLOW and not entry._state.adding else None
    if done:  # that its work has ended since does not change what was allowed
        state = state._replace(completed_at=None, has_delegations=False)
    return ending(
        asker, state, given_at=given_at, sub_agent=entry.sub_agent, parent=parent_of(entry)
    )


def call_document(entry: Entry) -> dict[str, Any]:
    fields = sent(entry)
    fields.setdefault("arguments", {} if entry.request else None)
    return {"tool": entry.subject, **{name: fields.get(name) for name in _CALL}}


def check_document(entry: Entry, now: Ruling | None = None) -> dict[str, Any]:
    """`now` is its standing, where that has changed since it was recorded."""
    said = now or entry
    return {
        "id": entry.id,
        "verdict": said.verdict,
        "code": said.code,
        "reason": said.reason or ERASED,
        "warnings": entry.warnings,
        "handoff": entry.handoff_id,
        "run_id": entry.run_id,
        "role": entry.sub_agent or entry.role,
        "decision_origin": entry.origin,
    }


def tool_document(entry: Entry, actor: AgentCaller, *, resuming: bool = False) -> dict[str, Any]:
    return check_document(entry, _standing(entry, actor, resuming)) | {
        "tool": entry.subject,
        "supervisor": entry.supervisor,
        "runs": entry.code != "stand_in",
        **({"granted_by": entry.person} if entry.code == GRANTED else {}),
    }


def _standing(entry: Entry, actor: AgentCaller, resuming: bool) -> Ruling | None:
    """Only a resume is permission to run a call that needed a person, or that callers may share."""
    if entry.verdict == DENY or entry._state.adding:
        return None
    if entry.handoff_id:
        return _of_handoff(entry, Handoff.objects.get(id=entry.handoff_id))
    if entry.verdict != ALLOW:
        return None
    if entry.version_id != actor.version_id and (advice := _objection(entry, actor.version_id)):
        return deny("voided", f"The spec has changed since this check. {advice}")
    if _had_a_stand_in(entry) and _was_stopped(entry):
        return deny("voided", "A person has stopped this call since the check. Ask again.")
    if _rests_on_a_mistake(entry):
        return _MARKED_WRONG
    if entry.supervisor:
        return _of_confirmation(entry, actor, resuming)
    if entry.finished_at is None and activity_of(entry).is_paused():
        return deny(pauses.CODE, pauses.DETAIL)
    return None


def _rests_on_a_mistake(entry: Entry) -> bool:
    used = entry.gates or entry.other_gates or []
    return bool(used) and Handoff.objects.filter(id__in=used).exclude(corrected_at=None).exists()


def _had_a_stand_in(entry: Entry) -> bool:
    """Whether a plan, a grant or a fallback took a person's place for this call."""
    if entry.code in (EARNED, GRANTED):
        return True
    unseen = Handoff.objects.filter(origin__in=(BY_FALLBACK, EARNED))
    return bool(entry.other_gates and unseen.filter(id__in=entry.other_gates).exists())


def _was_stopped(entry: Entry) -> bool:
    return entry.request is not None and was_stopped(entry, request_of(entry, ToolCall))


def _objection(entry: Entry, version_id: int) -> str | None:
    """What a later version has against a call that was allowed."""
    if entry.request is None:
        return "Ask again."
    ruling = judge(spec_of(version_id), entry.role, request_of(entry, ToolCall))
    if ruling.verdict == DENY:
        return ruling.reason
    if entry.code in (EARNED, GRANTED) and ruling.sole_rule:
        rule = entry.role, f"tool:{entry.subject}"
        digests = {spec_of(id).rule_digests.get(rule) for id in (entry.version_id, version_id)}
        return None if len(digests) == 1 else "Ask again."
    return "Ask again." if ruling.kind or unconfirmed(entry, ruling) else None


def _of_confirmation(entry: Entry, actor: AgentCaller, resuming: bool) -> Ruling | None:
    ended = Run.objects.get(workflow=entry.workflow, key=entry.run_id).completed_at
    used = entry.finished_at or entry.collected_at
    if ended and not (used and used <= ended):
        return RUN_COMPLETED
    if entry.request is None and entry.finished_at is None:
        return deny("voided", "This call has been erased. Ask again.")
    if void := work_ended(entry, done=bool(ended or entry.finished_at)):
        return deny("voided", void.detail)
    if entry.finished_at is None and _was_outdated(entry, actor.version_id):
        return deny("voided", "The spec has changed since this check. Ask again.")
    if not used and (owing := owed_since(entry, actor)):
        return owing
    # A resume that has not taken it was stopped by a pause, even if that has just been lifted.
    if not used and (resuming or activity_of(entry).is_paused()):
        return _HELD_BACK
    if not resuming and (entry.shared or (not used and meets_newer_limits(entry, actor))):
        if entry.collected_at:
            return deny("used", "This confirmation has been used. To call again, ask again.")
        return Ruling(PENDING, "confirmed", f"Confirmed. Take it at /tool-calls/{entry.id}/resume.")
    return None


def _was_outdated(entry: Entry, version_id: int) -> bool:
    """Whether a version that has since been replaced voided this confirmation before its use."""
    if entry.version_id == version_id:
        return False
    between = Version.objects.filter(
        workflow__name=entry.workflow, id__gt=entry.version_id, id__lt=version_id
    )
    if entry.collected_at:
        between = between.filter(applied_at__lte=entry.collected_at)
    return any(_objection(entry, id) for id in between.values_list("id", flat=True))


def meets_newer_limits(entry: Entry, actor: AgentCaller) -> bool:
    """Only a resume counts, so only a resume can say whether such a call still fits."""
    if entry.version_id == actor.version_id or entry.request is None:
        return False
    return bool(judge(spec_of(actor.version_id), entry.role, request_of(entry, ToolCall)).meters)


def owed_since(entry: Entry, actor: AgentCaller) -> Ruling | None:
    """For a confirmed call that is still unused: its run may have come to owe a handoff."""
    if entry.request and now_waits(spec_of(actor.version_id), entry, request_of(entry, ToolCall)):
        return deny(
            "voided", "This run has come to owe a handoff since the confirmation. Ask again."
        )
    return None


def _of_handoff(entry: Entry, handoff: Handoff) -> Ruling | None:
    if handoff.status == UNDECIDED:
        return None
    if handoff.status != ACCEPTED:
        return refusal_of(handoff, "Do not run this call: its handoff")
    if handoff.void_cause:
        return deny("voided", CAUSES[handoff.void_cause])
    if handoff.collected_at:
        return deny("used", "This approval has been used. To call again, ask again.")
    if activity_of(entry).is_paused():
        return _HELD_BACK
    return Ruling(PENDING, "approved", f"Approved. Take it at /handoffs/{handoff.id}/resume.")


def refusal_of(handoff: Handoff, naming: str = "Its handoff") -> Ruling:
    """For one that has ended without an acceptance."""
    why = votes.read_decision(handoff.decision).rationale if handoff.decision else None
    ended = "has expired" if handoff.status == EXPIRED else f"was {handoff.status}"
    why = why or CAUSES.get(handoff.void_cause or "")
    return deny(handoff.status, sentences(f"{naming} {ended}", why or ""))


def step_document(entry: Entry, actor: AgentCaller) -> dict[str, Any]:
    denial = judge_role(spec_of(actor.version_id), entry.role)
    if entry.verdict == ALLOW and not (denial or entry._state.adding or entry.finished_at):
        denial = _MARKED_WRONG if _rests_on_a_mistake(entry) else _outdated(entry, actor.version_id)
    return check_document(entry, denial) | {
        "step": entry.subject,
        "gate": entry.gate_id,
        "other_gates": entry.other_gates or [],
        "branch": entry.branch,
        "owes": entry.owes if entry.finished_at else [],
    }


def _outdated(step: Entry, version_id: int) -> Ruling | None:
    """A denial where a later version would not have allowed the step, in its run as it was then."""
    if step.version_id == version_id:
        return None
    advice = "Ask again."
    if step.request is not None:
        spec, again = spec_of(version_id), copy(step)
        again.version_id = version_id
        situation = Situation(history=history_for(spec, again, before=step.at))
        ruling = judge(spec, step.role, request_of(step, StepRequest), situation)
        if ruling.verdict == ALLOW:
            return None
        advice = ruling.reason
    return deny("voided", f"The spec has changed since this check. {advice}")


def unconfirmed(entry: Entry, ruling: Ruling) -> list[str]:
    """The supervisors that the ruling asks for, and that have not confirmed this call."""
    if not ruling.supervisors:
        return []
    answers = Entry.objects.filter(about=entry.id, type=Entry.Type.CONFIRMATION, verdict=ALLOW)
    confirmed = set(answers.values_list("role", flat=True))
    return [
        role for rule in ruling.supervisors if (role := str(rule.confirmed_by)) not in confirmed
    ]
