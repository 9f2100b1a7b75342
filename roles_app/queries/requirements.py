"""What a spec says of a handoff that is already open: who must agree, or that nobody can.

A tool call or a delegation goes through `judge` again, as it did when it was first checked.
"""

from collections.abc import Collection
from typing import Any

from handoffs.domain import jsontext, paths, payloads
from handoffs.domain.kinds import Rules
from handoffs.domain.requirements import SPEC_CHANGED, Requirements, Void
from handoffs.domain.states import BY_FALLBACK, EARNED, PENDING
from handoffs.models import Handoff
from handoffs.queries.kinds import rules_by_id
from handoffs.queries.objections import may_fall_back
from roles_app.gate import judge
from roles_app.gate.edits import with_arguments
from roles_app.gate.requests import DelegationRequest, StepRequest, ToolCall
from roles_app.gate.rulings import DENY, Ruling, Situation, judge_role
from roles_app.gate.stages import Unroutable, stages_of
from roles_app.gate.steps import judge_turn
from roles_app.gate.tools import declared_stages, waits_for_debts
from roles_app.models import Entry
from roles_app.queries.autonomy import is_still_earned
from roles_app.queries.checks import request_of, unconfirmed
from roles_app.queries.history import history_for
from roles_app.queries.owed import owed_by, stated_for_debts
from roles_app.queries.specs import spec_of
from roles_app.spec import Spec

# The entries that ask for a handoff and are judged with it. A return is judged as its delegation.
ASKING = (Entry.Type.TOOL, Entry.Type.DELEGATION, Entry.Type.RETURN)


def requirements(
    spec: Spec, handoff: Handoff, entry: Entry | None, payload: dict[str, Any]
) -> Requirements:
    """`entry` is the check that asked for it, if one did. Raises Void."""
    opened = rules_by_id(handoff.definition_id)
    if opened.hook in ("anomaly", "finding"):
        kind = spec.anomaly_kind if opened.hook == "anomaly" else spec.finding_kind
        return Requirements(kind.all_stages)
    if opened.hook == "review":
        return Requirements((spec.kind(opened.role, opened.id) or opened).all_stages)
    _require_allowed(judge_role(spec, handoff.role))
    if opened.hook == "step":
        step = spec.steps.get(opened.steps[0])
        if step is None or step.kind is None:
            raise Void(SPEC_CHANGED, f"It has no step '{opened.steps[0]}' for a person.")
        if handoff.status == PENDING:
            _require_its_turn(spec, handoff)
        return Requirements(step.kind.all_stages)
    if opened.hook is None:
        earned = handoff.origin == EARNED and is_still_earned(spec, handoff)
        required = _of_declared(spec, opened, entry, payload)._replace(earned=earned)
        is_overruled = handoff.origin == BY_FALLBACK and not may_fall_back(handoff)
        return required._replace(fallback=None) if is_overruled else required
    if entry is None:
        raise Void(SPEC_CHANGED, "No check asked for this handoff.")
    if opened.hook == "delegation":
        request = request_of(entry, DelegationRequest).model_copy(update={"run_id": entry.run_id})
        ruling = judge(spec, entry.role, request, Situation(depth=entry.delegation.depth))
        _require_allowed(ruling)
        return Requirements(ruling.stages)
    ruling = _judge_call(spec, entry, payload)
    if ruling.kind and ruling.kind.hook is None:
        raise Void(SPEC_CHANGED, f"A person now answers in place of '{entry.subject}'.")
    declared = declared_stages(spec, entry.role, entry.subject)
    longest = ruling.route.undo_window if ruling.route else None
    window = longest or (ruling.kind.undo_window if ruling.kind else 0)
    return Requirements(ruling.stages, declared, undo_window=window)


def _require_allowed(ruling: Ruling | None) -> None:
    if ruling and ruling.verdict == DENY:
        raise Void(SPEC_CHANGED, ruling.reason)


def _require_its_turn(spec: Spec, handoff: Handoff) -> None:
    """A new version judges a person's step against its run as it was when they were asked."""
    entry = Entry.objects.filter(handoff=handoff.id, type=Entry.Type.STEP).first()
    if entry and Handoff.objects.filter(id__in=entry.gates, corrected_at__isnull=False).exists():
        raise Void(SPEC_CHANGED, "People have marked the approval behind it as wrong. Ask again.")
    if entry is None or (own := spec_of(entry.version_id)) is spec:
        return
    request = request_of(entry, StepRequest).model_copy(update={"run_id": entry.run_id})

    def turn(under: Spec) -> Ruling:
        history = history_for(under, entry, before=entry.at)
        return judge_turn(under, under.steps[entry.subject], request, history)

    if (ruling := turn(spec)).verdict == DENY and turn(own).verdict != DENY:
        raise Void(SPEC_CHANGED, ruling.reason)


def _of_declared(
    spec: Spec, opened: Rules, entry: Entry | None, payload: dict[str, Any]
) -> Requirements:
    kind = spec.kind(opened.role, opened.id)
    if kind is None:
        raise Void(SPEC_CHANGED, f"The role '{opened.role}' has no handoff '{opened.id}'.")
    # The form stays as it was, so a field that is new or gone is no fault. A limit on a value is.
    for field in kind.fields:
        value = paths.get(payload, paths.split(field.name))
        if field.schema is not None and value is not paths.MISSING:
            for name, message in payloads.schema_errors(field.schema, value, at=field.name):
                raise Void(SPEC_CHANGED, f"{name}: {message}")
    try:
        stages, declared = tuple(stages_of(kind, payload)), kind.all_stages
    except Unroutable as error:
        raise Void(SPEC_CHANGED, str(error)) from None
    silent = kind.outcome(kind.on_expiry or "")
    fallback = (silent.id, silent.branch) if silent else None
    if entry:  # it stands in for a tool, whose other rules count too
        ruling = _judge_call(spec, entry, payload)
        if ruling.kind and ruling.kind.id == kind.id:
            stages, declared = ruling.stages, declared_stages(spec, entry.role, entry.subject)
            fallback = fallback if ruling.route and ruling.route.on_expiry else None
    refusals = frozenset(outcome.id for outcome in kind.outcomes if not outcome.accepts)
    return Requirements(stages, declared, fallback, refusals)


def call_with(spec: Spec, entry: Entry, arguments: dict[str, Any]) -> ToolCall:
    call = request_of(entry, ToolCall).model_copy(update={"run_id": entry.run_id})
    return with_arguments(spec.roles.get(entry.role), call, arguments)


def _judge_call(spec: Spec, entry: Entry, arguments: dict[str, Any]) -> Ruling:
    ruling = judge_again(spec, entry, call_with(spec, entry, arguments))
    _require_allowed(ruling)
    if missing := unconfirmed(entry, ruling):
        raise Void(SPEC_CHANGED, f"The role '{missing[0]}' must confirm this call. Ask again.")
    return ruling


def _newly_owed(spec: Spec, entry: Entry, call: ToolCall) -> set[str]:
    """The handoffs that this version makes the call wait for, and its own version did not."""

    def owed(under: Spec) -> set[str]:
        waits = waits_for_debts(under, entry.role, call.tool)
        return set(owed_by(under, entry, call).kinds if waits else ())

    own = spec_of(entry.version_id)
    return set() if own is spec or not (now := owed(spec)) else now - owed(own)


def judge_while_owing(spec: Spec, entry: Entry, call: ToolCall) -> Ruling | None:
    """With all that its run has come to owe since the call. None if it owes nothing."""
    if not waits_for_debts(spec, entry.role, call.tool):
        return None
    owed = owed_by(spec, entry, call).kinds
    return judge_again(spec, entry, call, owed_now=owed) if owed else None


def judge_again(
    spec: Spec, entry: Entry, call: ToolCall, *, owed_now: Collection[str] = ()
) -> Ruling:
    """A call that is counted already. A limit that sent it to a person still asks for one."""
    kinds = {*entry.owes, *owed_now, *_newly_owed(spec, entry, call)}
    sent = request_of(entry, ToolCall)
    is_edited = not jsontext.same(call.arguments, sent.arguments)
    if is_edited and waits_for_debts(spec, entry.role, call.tool):
        kinds |= {*owed_by(spec, entry, call, before=entry.at).kinds}
    owed = tuple(sorted(kinds))
    stated = stated_for_debts(spec, entry, owed, sent, call)
    for kind, since in stated_for_debts(spec, entry, owed_now, call, as_of_now=True).items():
        stated[kind] += since
    ruling = judge(spec, entry.role, call, Situation(owed=owed, stated=stated))
    if not ruling.meters:
        return ruling
    asking = {policy.id for policy in spec.roles[entry.role].policies if policy.mode == "confirm"}
    # By policy, since a rule with no id is numbered by its place, which a new version may change.
    passed = {flag.split(":")[1] for flag in entry.flags if flag.startswith("confirm:")} & asking
    full = {m: None for m in ruling.meters if m.limit.count == 0 or m.policy in passed}
    situation = Situation(full=full, owed=owed, stated=stated)
    return judge(spec, entry.role, call, situation) if full else ruling
