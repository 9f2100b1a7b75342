"""A supervisor role's confirmation of a tool call."""

from uuid import UUID

from handoffs import clock
from handoffs.actions.approvals import take_once
from handoffs.domain import pauses
from handoffs.domain.callers import SYSTEM, AgentCaller
from handoffs.domain.errors import Conflict, Forbidden, NotFound, Refusal
from roles_app.actions.inbox import close_items
from roles_app.actions.ledger import Draft, Work, in_run
from roles_app.actions.rate_limits import give_back, judge_and_count
from roles_app.actions.relying import lock_acceptances, use_confirmation
from roles_app.actions.reviews import draw_reviews, open_reviews
from roles_app.actions.tool_calls import ask_for_approval, ask_supervisor
from roles_app.gate.policies import RESUME
from roles_app.gate.requests import Confirmation, ToolCall
from roles_app.gate.rulings import ALLOW, DENY, PENDING, Ruling, deny, sentences
from roles_app.gate.tools import needs_confirmation, waits_for_debts
from roles_app.models import Entry
from roles_app.queries.checks import (
    get_tool_call,
    meets_newer_limits,
    owed_since,
    request_of,
    unconfirmed,
    work_ended,
)
from roles_app.queries.owed import owed_by
from roles_app.queries.pauses import activity_of
from roles_app.queries.requirements import call_with, judge_again
from roles_app.queries.specs import spec_of


def read_tool_call(id: UUID, *, actor: AgentCaller) -> Entry:
    """As it is now, whether or not the sweep has seen its timeout."""
    entry = get_tool_call(actor, id)
    if entry.expires_at and entry.expires_at <= clock.now():
        time_out_confirmation(entry)
    return entry


def time_out_confirmation(entry: Entry) -> None:
    with in_run(entry.workflow, entry.run_id) as work:
        _catch_up(work, entry)


def _catch_up(work: Work, entry: Entry) -> None:
    entry.refresh_from_db()
    if entry.expires_at and entry.expires_at <= work.now:
        reason = f"The role '{entry.supervisor}' did not confirm this call in time. Do not run it."
        _settle(work, entry, deny("timed_out", reason), "tool.timed_out", SYSTEM)


def confirm_tool_call(
    id: UUID, answer: Confirmation, *, actor: AgentCaller, key: str | None = None
) -> Entry:
    entry = read_tool_call(id, actor=actor)
    if entry.supervisor is None:
        raise Conflict("not_waiting", "This call asked no role for a confirmation.")
    type, role = Entry.Type.CONFIRMATION, entry.supervisor
    draft = Draft(type, entry.subject, answer, actor=actor, key=key, role=role, about=entry)
    call = activity_of(entry)
    confirming = call._replace(agent=actor.id, roles=[role])
    with in_run(entry.workflow, entry.run_id, call, confirming) as work:
        _catch_up(work, entry)
        if draft.begin():
            return entry
        if draft.role != role or actor.id == entry.agent_id:
            detail = f"Only another agent, in the role '{role}', can confirm this call."
            draft.refuse(Forbidden("not_the_supervisor", detail))
        draft.require_standing(work)
        if entry.expires_at is None:
            raise Conflict("already_ended", "This call has been answered, or has timed out.")
        if work.paused and answer.confirmed:
            draft.refuse(pauses.refusal())
        work.add(draft, name="confirmation.given")
        if answer.confirmed:
            ruling = _confirmed(work, entry, draft)
        else:
            said = sentences(f"The role '{role}' refused this call", answer.reason or "")
            ruling = deny("refused", said)
        _settle(
            work,
            entry,
            ruling,
            "tool.refused" if ruling.verdict == DENY else "tool.confirmed",
            actor,
        )
        return entry


def _confirmed(work: Work, entry: Entry, draft: Draft) -> Ruling:
    """The call passes the current spec again, and goes on to whoever else it needs."""
    if void := work_ended(entry):
        return deny("voided", void.detail)
    spec = draft.spec
    call = call_with(spec, entry, request_of(entry, ToolCall).arguments)
    if waits_for_debts(spec, entry.role, entry.subject):  # the run may have come to owe one since
        entry.owes = sorted({*entry.owes, *owed_by(spec, entry, call).kinds})
    ruling = judge_and_count(spec, entry, call, completed=work.completed, batch=work.batch)
    work.batch.save()  # so that a denial below gives back what was just counted
    if ruling.verdict != DENY:
        entry.flags = list(dict.fromkeys([*entry.flags, *ruling.flags]))
        ruling = judge_again(spec, entry, call)
    if ruling.verdict == DENY:
        return ruling
    entry.version_id = draft.actor.version_id
    if missing := unconfirmed(entry, ruling):
        rules = tuple(rule for rule in ruling.supervisors if rule.confirmed_by in missing)
        return ruling.with_(reason=needs_confirmation(missing[0], entry.subject), supervisors=rules)
    said = f"The role '{entry.supervisor}' confirmed this call."
    caller = AgentCaller(
        entry.agent_id, entry.agent_name, entry.workflow, (entry.role,), entry.version_id
    )
    if ruling.kind is None:
        open_reviews(draw_reviews(spec, entry), spec, entry, call, caller)
        return Ruling(ALLOW, "confirmed", f"{said} Call '{entry.subject}' with these arguments.")
    try:
        ask_for_approval(ruling, entry, call, actor=caller)
    except Refusal as refusal:
        return deny(refusal.code, refusal.detail)
    code = "needs_approval" if ruling.kind.hook else "stand_in"
    return Ruling(PENDING, code, f"{said} Now it needs a person. {RESUME}")


def _settle(work: Work, entry: Entry, ruling: Ruling, event: str, actor: object) -> None:
    entry.verdict, entry.code, entry.reason = ruling.verdict, ruling.code, ruling.reason
    entry.expires_at = None
    close_items(entry.id, work.now)
    if ruling.supervisor:
        ask_supervisor(work, entry, ruling.supervisor)
    entry.save()
    if ruling.verdict == DENY:
        give_back(entry)
    work.log(event, entry, actor=actor, **({"owes": entry.owes} if entry.owes else {}))
    work.batch.wake(entry.id)


def resume_tool_call(id: UUID, *, actor: AgentCaller, key: str | None = None) -> tuple[Entry, bool]:
    """Takes a supervisor's answer, and says whether this request is a repeat.

    Of the callers that share a call, one gets permission to run it.
    """
    entry, repeat = read_tool_call(id, actor=actor), False
    if entry.agent_id != actor.id:
        raise NotFound("tool call")
    if entry.supervisor and entry.verdict != PENDING:
        with in_run(entry.workflow, entry.run_id, activity_of(entry)) as work:
            entry.refresh_from_db()
            # A call with a result has been run, whether or not anyone resumed it.
            entry.collected_at = entry.collected_at or entry.finished_at
            if work.paused and entry.verdict == ALLOW and entry.collected_at is None:
                return entry, False
            is_unused = entry.verdict == ALLOW and entry.collected_at is None
            lock_acceptances(entry)
            if is_unused and (void := owed_since(entry, actor) or _past_a_limit(entry, actor)):
                _settle(work, entry, void, "tool.refused", SYSTEM)
            elif is_unused:
                use_confirmation(entry, actor=actor)
            if entry.collected_at is None:
                work.log("tool.resumed", entry, actor=actor)
            if entry.verdict != DENY or entry.collected_at is None:
                repeat = take_once(entry, key, work.now)
                entry.save(update_fields=["collected_at", "resume_key"])
    return entry, repeat


def _past_a_limit(entry: Entry, actor: AgentCaller) -> Ruling | None:
    """A version that came after the confirmation may leave no room for the call."""
    if not meets_newer_limits(entry, actor):
        return None
    spec, call = spec_of(actor.version_id), request_of(entry, ToolCall)
    ruling = judge_and_count(spec, entry, call, completed=False, batch=None)
    if ruling.verdict == DENY or ruling.kind:
        return deny("voided", "A new version's limit leaves no room for this call. Ask again.")
    return None
