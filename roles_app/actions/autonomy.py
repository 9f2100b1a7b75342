"""Where a plan or a grant stands in for a person, and what people's decisions do to them.

Such a call is a hot one, so what it reads is raw SQL.
"""

from collections.abc import Callable
from typing import Any

from django.db import transaction

from handoffs import hooks
from handoffs.actions.changes import Change
from handoffs.actions.clocks import due_from_errors
from handoffs.actions.locking import changing
from handoffs.domain import jsontext, votes
from handoffs.domain.callers import SYSTEM, AgentCaller, Person
from handoffs.domain.errors import Refusal
from handoffs.domain.grants import GrantTerms
from handoffs.domain.kinds import NEEDS_INFO, Outcome, Rules
from handoffs.domain.requests import OpenRequest
from handoffs.domain.states import (
    ACCEPTED,
    BY_PERSON,
    CANCELLED,
    EARNED,
    EDITED,
    EXPIRED,
    GRANTED,
    OVERRULED,
    PENDING,
    REJECTED,
)
from handoffs.models import Handoff, Notice
from handoffs.queries.kinds import rules_of
from handoffs.queries.objections import may_fall_back
from roles_app.actions import grants, plans, reviews
from roles_app.actions.ledger import Draft, Work, lock_role
from roles_app.actions.rate_limits import give_back
from roles_app.gate.requests import ToolCall
from roles_app.gate.rulings import ALLOW, DENY, Ruling, deny
from roles_app.gate.tools import values_of
from roles_app.gate.trials import wants_a_person
from roles_app.models import Entry, Grant, PlannedHandoff, PlanState
from roles_app.queries.checks import request_of
from roles_app.queries.objections import objection_to_call
from roles_app.queries.specs import current_spec, spec_of
from roles_app.spec import Spec
from roles_app.spec.autonomy import is_overruled, may_be_earned, obstacle, streak_name

_ENDINGS = (ACCEPTED, REJECTED, EXPIRED, CANCELLED)
_TAKEN_BACK = ("withdrawn", "corrected")
_FAULTS = (REJECTED, "sent_back", EDITED, "corrected")  # found in the call itself


def may_stand_in(draft: Draft, ruling: Ruling) -> bool:
    """For a call that waits. Only its own rule may be asking, and only for one person."""
    kind = ruling.sole_rule and ruling.sole_rule.kind
    if not (kind and (kind.has_plan or kind.grants) and kind.id == f"tool:{draft.entry.subject}"):
        return False
    return obstacle(draft.spec, kind) is None


def allow_or_ask(
    work: Work, draft: Draft, call: ToolCall, ruling: Ruling, ask: Callable[[], Ruling]
) -> Ruling:
    """`ask` sends the call to people. It may deny it, or raise a Refusal."""
    entry, spec, kind = draft.entry, draft.spec, f"tool:{call.tool}"
    if _is_unreadable(call, ruling):
        return ask()  # which refuses it
    if wants_a_person(call, ruling):
        return ask()
    plan, search = spec.plans.get((entry.role, kind)), grants.Search(spec, entry, call)
    state = [plans.state_query(draft.actor, entry.role, kind)] if plan else []
    reads = objection_to_call(entry, call), *search.queries, *state
    objection, *read = lock_role(entry.workflow, entry.role, *reads)
    state_rows = read.pop() if plan else []
    needs_person = bool(call.revises or objection)
    if not needs_person and (grant := search.use(read, ruling.stages[0], work.batch)):
        entry.person = grant.granted_by
        reason = f"A person's standing approval covers this call. Call '{call.tool}'."
        return Ruling(ALLOW, GRANTED, reason, ruling.warnings, ruling.flags)
    if plan is None or not plan.covers(values_of(call, entry.role)):
        return ask()
    draw = plans.Draw(spec, entry.role, kind, draft.actor, call.agent_version, state_rows)
    draw.is_earned &= not needs_person
    if draw.is_earned:
        draw.count_unreviewed(work.batch)
        reason = f"This agent has earned spot checks, and no person saw this. Call '{call.tool}'."
        return Ruling(ALLOW, EARNED, reason, ruling.warnings, ruling.flags)
    ruling = _ask_about_pick(ask) if draw.is_sampling else ask()
    if ruling.verdict == DENY:
        entry.fingerprint = entry.handoff_id = None
        work.batch.save()
        give_back(entry)
        plans.fall_behind(draw.state, plan.after)
    else:
        draw.follow(entry.handoff_id, work.batch)
    return ruling


def _is_unreadable(call: ToolCall, ruling: Ruling) -> bool:
    """It lacks what the spec reads in it: whom `not_by` bars, or when it is due."""
    if not (ruling.route and ruling.kind):
        return False
    unknown = ruling.route.unknown_people(call.arguments)
    return bool(unknown or due_from_errors(ruling.kind, ruling.route, call.arguments))


def _ask_about_pick(ask: Callable[[], Ruling]) -> Ruling:
    """An error would undo the pick, and an agent could then draw again for free."""
    try:
        with transaction.atomic():
            return ask()
    except Refusal as refusal:
        said = (f"{field}: {message}" for field, message in refusal.errors)
        return deny(refusal.code, " ".join(said) or refusal.detail)


class SpecAutonomy(hooks.Autonomy):
    def opened(self, handoff: Handoff, request: OpenRequest, actor: AgentCaller) -> None:
        spec, rules = spec_of(actor.version_id), rules_of(handoff)
        plan, outcome = spec.plans[handoff.role, handoff.kind], _advised(rules, request)
        advice = request.recommendation
        if not (advice and outcome and may_be_earned(spec, outcome)):
            return
        if not plan.covers(request.payload):
            return
        rule = handoff.role, handoff.kind
        if handoff.status != PENDING or obstacle(spec, rules) or actor.held:
            return
        if current_spec(spec.workflow).rule_digests.get(rule) != spec.rule_digests[rule]:
            return
        with changing(handoff.id) as change:
            [rows] = lock_role(handoff.workflow, handoff.role, plans.state_query(actor, *rule))
            name = streak_name(advice.model_dump())
            draw = plans.Draw(spec, *rule, actor, request.agent_version, rows, name)
            draw.is_earned = draw.is_earned and not request.revises and may_fall_back(handoff)
            draw.follow(handoff.id, change.batch)
            if draw.is_earned:
                draw.count_unreviewed(change.batch)
                _accept(change, outcome, advice.condition)

    def check_grant(self, change: Change, person: Person) -> None:
        grants.check_grant(change, person)

    def recorded(self, change: Change, verb: str, data: dict[str, Any]) -> None:
        handoff, rules = change.handoff, change.rules
        if rules.hook == "review":
            if verb == REJECTED or (verb == "corrected" and handoff.status == ACCEPTED):
                reviews.found_wrong(handoff)
            return
        if rules.hook not in (None, "tool"):
            return
        cause = _mistake(handoff, verb, data)
        if cause in _FAULTS and rules.hook == "tool":
            grants.revoke_covering(current_spec(handoff.workflow), handoff, str(cause))
        if rules.grants:
            _follow_grant(change, rules.grants, verb, data)
        is_answer = verb in (*_ENDINGS, "voted") and handoff.origin != EARNED
        if rules.has_plan and (is_answer or verb in (*_TAKEN_BACK, "reopened")):
            _count(handoff, verb, cause)
        elif cause:
            _restart_if_covered(handoff, cause)


def _follow_grant(change: Change, terms: GrantTerms, verb: str, data: dict[str, Any]) -> None:
    handoff = change.handoff
    decision = votes.read_decision(handoff.decision) if handoff.decision else None
    is_approval = verb == ACCEPTED or (verb == "voted" and not data.get("rejects"))
    if is_approval and decision and decision.grant is True:
        lock_role(handoff.workflow, handoff.role)
        if verb == ACCEPTED:
            grants.give(change, terms, was_promised=bool(data.get("after_undo_window")))
        else:
            grants.promise(change, terms, decision.by[0])
    elif verb in (ACCEPTED, *_TAKEN_BACK, "reopened", "voided"):
        cause = "reopened" if verb == ACCEPTED else verb  # its promise went to another vote
        grants.revoke_each(Grant.objects.filter(handoff=handoff.id), cause)


def _advised(rules: Rules, request: OpenRequest) -> Outcome | None:
    advice = request.recommendation
    outcome = rules.outcome(advice.outcome) if advice else None
    return None if outcome is None or outcome.id in rules.unclear_outcomes else outcome


def _accept(change: Change, outcome: Outcome, condition: str | None) -> None:
    """`condition` is the route that the agent advised, and that reviewers have been approving."""
    handoff = change.handoff
    Notice.objects.filter(dispatched=False, handoff=handoff.id).delete()  # nobody has been asked
    decision = votes.Decision(
        outcome=outcome.id, condition=condition, decision_origin=EARNED, at=change.now
    )
    handoff.decision = jsontext.dumps(decision)
    handoff.outcome, handoff.branch, handoff.origin = outcome.id, outcome.branch, EARNED
    chosen: dict[str, Any] = {
        "outcome": outcome.id,
        "branch": outcome.branch,
        "condition": condition,
    }
    change.end(ACCEPTED, actor=SYSTEM, origin=EARNED, **chosen)


def _mistake(handoff: Handoff, verb: str, data: dict[str, Any]) -> str | None:
    """A vote counts before it is final, or an agent could cancel to escape it."""
    if verb in _TAKEN_BACK:
        return verb
    if verb == REJECTED or data.get("rejects"):
        return "sent_back" if data.get("outcome", handoff.outcome) == NEEDS_INFO.id else REJECTED
    if data.get("edits") or (verb == ACCEPTED and handoff.edited_fields):
        return EDITED
    if verb not in (ACCEPTED, "voted") or not handoff.decision:
        return None
    decision = votes.read_decision(handoff.decision)
    if not decision.by:  # a fallback
        return None
    evidence = jsontext.loads(handoff.content.evidence)
    return OVERRULED if is_overruled(rules_of(handoff), evidence, decision) else None


def _restart_if_covered(handoff: Handoff, cause: str) -> None:
    """A request that adds nothing to the count can still end it.

    Something else asked about it too, or it is from before the plan.
    """
    spec = current_spec(handoff.workflow)
    plan = spec.plans.get((handoff.role, handoff.kind))
    if plan and (values := _values_for_plan(spec, handoff)) is not None and plan.covers(values):
        own = PlanState.objects.filter(agent=handoff.agent_id, role=handoff.role, kind=handoff.kind)
        plans.restart_each(own, cause)


def _values_for_plan(spec: Spec, handoff: Handoff) -> dict[str, Any] | None:
    """None if it was erased, or is a handoff with advice that no plan would follow."""
    if handoff.hooked:
        entry = Entry.objects.filter(handoff=handoff.id, type=Entry.Type.TOOL).first()
        call = request_of(entry, ToolCall) if entry and entry.request else None
        return values_of(call, handoff.role) if call else None
    if not handoff.fingerprint:
        return None
    advice = jsontext.loads(handoff.content.evidence)["recommendation"]
    outcome = rules_of(handoff).outcome(advice["outcome"]) if advice else None
    is_earnable = outcome and may_be_earned(spec, outcome)
    return jsontext.loads(handoff.content.payload) if is_earnable else None


def _count(handoff: Handoff, verb: str, cause: str | None) -> None:
    lock_role(handoff.workflow, handoff.role)
    planned = PlannedHandoff.objects.filter(handoff=handoff.id).select_related("state").first()
    if planned is None:
        if cause:
            _restart_if_covered(handoff, cause)
        return
    if planned.earned and verb != "corrected":
        plans.take_back_saving(planned)
    state, is_first_end = planned.state, verb in _ENDINGS and not planned.counted
    by_person = is_first_end and handoff.origin == BY_PERSON
    if is_first_end:
        state.reviewed += by_person
        state.save(update_fields=["reviewed"])
        planned.counted = True
        planned.save(update_fields=["counted"])
    plan = current_spec(handoff.workflow).plans.get((state.role, state.kind))
    decision = votes.read_decision(handoff.decision) if handoff.decision else None
    is_single = decision is not None and True not in (decision.bulk, decision.grant)
    if cause:
        plans.restart(state, cause)
    elif plan and by_person and is_single and planned.restarts == state.restarts:
        plans.count_approval(state, plan.after, handoff)
    elif plan and is_first_end and planned.picked and not by_person:
        plans.fall_behind(state, plan.after)
