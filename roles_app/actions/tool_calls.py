"""Checking a tool call. One that is plainly allowed takes no transaction: see `allowed_calls`."""

from collections.abc import Callable
from datetime import timedelta
from functools import partial
from typing import Any, cast
from uuid import UUID

from django.conf import settings
from django.db.models import Q
from msgspec.structs import replace

from handoffs.actions import callbacks
from handoffs.actions.approvals import rely_on_approval
from handoffs.actions.rejoining import MOST_COMPARED, can_rejoin, surroundings
from handoffs.domain import jsontext, states
from handoffs.domain.callers import AgentCaller
from handoffs.domain.errors import Conflict, FieldError, Invalid, NotFound
from handoffs.domain.kinds import Rules, humanize
from handoffs.domain.requests import Evidence
from handoffs.domain.stages import Route
from handoffs.models import Handoff
from roles_app.actions.allowed_calls import record_allowed, try_to_record
from roles_app.actions.asking import ask_a_person
from roles_app.actions.autonomy import allow_or_ask, may_stand_in
from roles_app.actions.inbox import post_item
from roles_app.actions.ledger import (
    PAUSED,
    Draft,
    Outdated,
    Work,
    add_result,
    deny_while_held,
    in_run,
)
from roles_app.actions.rate_limits import judge_and_count
from roles_app.actions.relying import lock_acceptances, use_confirmation
from roles_app.actions.reviews import draw_reviews, open_reviews
from roles_app.gate import judge
from roles_app.gate.requests import ToolCall, ToolResult
from roles_app.gate.rulings import ALLOW, DENY, PENDING, Ruling, deny
from roles_app.gate.tools import waits_for_debts
from roles_app.models import AllowedCall, Entry, InboxItem
from roles_app.queries.checks import call_document, get_tool_call, request_of, work_ended
from roles_app.queries.owed import may_owe_somewhere, owed_by
from roles_app.queries.pauses import activity_of
from roles_app.spec import ToolRule

_RUN_ID_REQUIRED = deny(
    "run_id_required", "This call waits while its run owes a handoff. Send the `run_id`."
)
_DECIDERS_NEED_A_RUN = deny(
    "run_id_required", "Who may approve this call depends on its run. Send the `run_id`."
)
_ASKED_TOO_OFTEN = deny(
    "asked_too_often",
    "This same call is already waiting for an answer many times over in this run. Do not ask"
    " again: wait for those answers.",
)
_FOR_THE_REVIEWER = (
    *Evidence.model_fields,
    *("priority", "state", "attachments", "revises", "facts", "answers_questions"),
)


def check_tool_call(call: ToolCall, *, actor: AgentCaller, key: str | None = None) -> Entry:
    callback = callbacks.check_callback(call.callback_url, actor=actor)
    try:
        entry = _check(call, actor, key)
    except Outdated as outdated:
        return check_tool_call(call, actor=replace(actor, version_id=outdated.version_id), key=key)
    if callback and entry.handoff_id:
        callbacks.add_callback(entry.handoff_id, callback, actor=actor)
    elif callback and entry.verdict == PENDING:  # it rejoined one that waits for a supervisor
        raise _no_callback()
    return entry


def _no_callback() -> Invalid:
    message = (
        "This call waits for a supervising role, and only a handoff calls back. Leave this out,"
        " and wait at /tool-calls/{id}."
    )
    return Invalid.one(callbacks.FIELD, message)


def _check(call: ToolCall, actor: AgentCaller, key: str | None) -> Entry:
    draft = Draft(Entry.Type.TOOL, call.tool, call, actor=actor, key=key)
    if actor.held:
        return deny_while_held(draft)
    entry, ruling = draft.entry, judge(draft.spec, draft.role, call)
    may_wait = ruling.verdict != DENY and waits_for_debts(draft.spec, draft.role, call.tool)
    reviews = draw_reviews(draft.spec, entry) if ruling.verdict != DENY else []
    is_plain = ruling.verdict == ALLOW and not (ruling.meters or may_wait or reviews)
    if is_plain and draft.role in actor.roles and try_to_record(draft, ruling):
        return entry

    doing = activity_of(entry)
    with in_run(entry.workflow, entry.run_id, doing, version_id=actor.version_id) as work:
        if work.paused:  # before the idempotency key, so that a repeat is denied too
            return work.add(draft, PAUSED)
        rejoins = call.rejoin and ruling.verdict != DENY and not work.completed
        if earlier := draft.begin(lambda: _rejoinable(draft, call) if rejoins else None):
            return earlier
        if may_wait and not call.run_id and may_owe_somewhere(draft.spec, draft.role):
            return work.add(draft, _RUN_ID_REQUIRED)
        if may_wait:
            entry.owes, uses = owed_by(draft.spec, entry, call, is_new=True)
            entry.other_gates = uses or None
        ruling = judge_and_count(
            draft.spec, entry, call, completed=work.completed, batch=work.batch
        )
        if ruling.verdict == ALLOW and not entry.other_gates:
            open_reviews(reviews, draft.spec, entry, call, actor)
            return record_allowed(draft, ruling)
        draft.attempt.reserve(entry.id)
        if ruling.route and not call.run_id and _depends_on_run(ruling.route):
            ruling = _DECIDERS_NEED_A_RUN
        if ruling.verdict == PENDING and (void := work_ended(entry)):
            ruling = deny(void.cause, void.detail)
        if ruling.verdict == PENDING:
            ask = partial(_ask, work, draft, call, ruling)
            try:
                relaxed = may_stand_in(draft, ruling)
                ruling = allow_or_ask(work, draft, call, ruling, ask) if relaxed else ask()
            except Conflict as refusal:
                draft.refuse(refusal)
        if ruling.verdict == ALLOW:
            for id in sorted(entry.other_gates or ()):
                rely_on_approval(id, actor=actor)
            open_reviews(reviews, draft.spec, entry, call, actor)
        elif ruling.verdict == DENY:
            entry.other_gates = None
        return work.add(draft, ruling)


def _ask(work: Work, draft: Draft, call: ToolCall, ruling: Ruling) -> Ruling:
    """Sends a call to its supervisor, or else to people."""
    entry, fingerprint = draft.entry, _equality(draft, call)
    if _count_waiting(fingerprint) >= settings.MAX_EQUAL_CALLS:
        return _ASKED_TOO_OFTEN
    entry.fingerprint, entry.shared = fingerprint, call.rejoin
    if ruling.supervisor:
        if call.callback_url:
            raise _no_callback()
        ask_supervisor(work, entry, ruling.supervisor)
    elif ruling.kind:
        ask_for_approval(ruling, entry, call, actor=draft.actor)
    return ruling


def _depends_on_run(route: Route) -> bool:
    return any(rule.deciders_of for each in route.stages for rule in each.stage.not_by)


def _equality(
    draft: Draft, call: ToolCall, hash: Callable[[Any], str] = jsontext.value_fingerprint
) -> str:
    parts = (call.tool, call.arguments, call.facts, call.reads, call.writes, call.operation)
    return draft.equal_to(*parts, hash=hash)


def _count_waiting(fingerprint: str) -> int:
    waiting = Q(handoff__status=states.PENDING) | Q(handoff=None, verdict=PENDING)
    return Entry.objects.filter(waiting, fingerprint=fingerprint).count()


def _rejoinable(draft: Draft, call: ToolCall) -> Entry | None:
    """An equal call that waited for someone, and whose answer nobody has taken."""
    wanted = surroundings(call.context, call.attachments)
    # Version 0.1 told 5.0 from 5, and its calls keep those fingerprints.
    fingerprints = [_equality(draft, call), _equality(draft, call, jsontext.fingerprint)]
    alike = Entry.objects.filter(
        fingerprint__in=fingerprints, collected_at=None, handoff__collected_at=None
    )
    for entry in reversed(alike.select_related("handoff").order_by("-id")[:MOST_COMPARED]):
        if entry.handoff:
            is_open = can_rejoin(entry.handoff)
        else:
            is_open = entry.shared and not (entry.finished_at or work_ended(entry))
        asked = request_of(entry, ToolCall)
        is_open = is_open and asked.parent == call.parent  # an approval ends with its own work
        if is_open and jsontext.same(surroundings(asked.context, asked.attachments), wanted):
            return entry
    return None


def _first_similar(entry: Entry, call: ToolCall) -> UUID | None:
    """The unused handoff for these arguments, which the call did not rejoin."""
    alike = Handoff.objects.filter(
        run_id=entry.run_id,
        workflow=entry.workflow,
        fingerprint=jsontext.request_fingerprint(f"tool:{call.tool}", call.arguments),
        agent=entry.agent_id,
        collected_at=None,
    )
    return alike.order_by("opened_at").values_list("id", flat=True).first()


def ask_supervisor(work: Work, entry: Entry, rule: ToolRule) -> None:
    entry.supervisor = str(rule.confirmed_by)
    entry.expires_at = work.now + timedelta(seconds=rule.timeout)
    post_item(
        work.batch,
        workflow=entry.workflow,
        role=entry.supervisor,
        type=InboxItem.Type.CONFIRMATION,
        run_id=entry.run_id,
        ref=entry.id,
        not_for=entry.agent_id,
        body={"from": entry.role, **call_document(entry), "expires_at": entry.expires_at},
    )


def ask_for_approval(ruling: Ruling, entry: Entry, call: ToolCall, *, actor: AgentCaller) -> None:
    rules, why = cast(Rules, ruling.kind), ruling.asked_by
    shown = {
        name: getattr(call, name) for name in _FOR_THE_REVIEWER if name in call.model_fields_set
    }
    if rules.hook and rules.id != f"tool:{call.tool}":
        title = humanize(call.tool) + (f" ({why})" if why else "")
        shown |= {"name": f"tool:{call.tool}", "title": title}
    if call.rejoin:
        shown["similar_to"] = _first_similar(entry, call)
    try:
        ask_a_person(rules, entry, call.arguments, actor=actor, route=ruling.route, **shown)
    except Invalid as refusal:
        errors = (
            FieldError("arguments" + field[7:] if field.startswith("payload") else field, message)
            for field, message in refusal.errors
        )
        raise Invalid(errors, code=refusal.code) from None


def report_call(id: UUID, result: ToolResult, *, actor: AgentCaller) -> Entry:
    """How an allowed call went. A later report replaces an earlier one."""
    entry = get_tool_call(actor, id)
    if entry.agent_id != actor.id:
        raise NotFound("tool call")
    with in_run(entry.workflow, entry.run_id) as work:
        entry = get_tool_call(actor, id)
        if entry.verdict != ALLOW:
            where = f" Report to /handoffs/{entry.handoff_id}/result." if entry.handoff_id else ""
            raise Conflict("not_allowed", f"Only a call that was allowed has a result.{where}")
        if entry.supervisor and not (entry.collected_at or entry.finished_at):
            lock_acceptances(entry)
            use_confirmation(entry, actor=actor)
        if entry.result != jsontext.dumps(said := result.model_dump()):
            work.log(
                "tool.result", entry, actor=actor, ok=result.ok, digest=add_result(entry, said)
            )
            entry.finished_at = work.now
            changes = {"result": entry.result, "finished_at": work.now}
            if not (
                AllowedCall.objects.filter(id=id).update(salt=bytes.fromhex(entry.salt), **changes)
                or Entry.objects.filter(id=id).update(salt=entry.salt, **changes)
            ):
                raise NotFound("tool call")  # retention has just deleted it
        return entry
