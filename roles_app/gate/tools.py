"""Tool calls. Every rule and policy that matches adds what it requires, and none lifts another's.

So any denial denies, each supervisor must confirm, and the people asked are the union of stages.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from handoffs.domain import paths
from handoffs.domain.exclusions import unknown_people
from handoffs.domain.kinds import Rules
from handoffs.domain.stages import Route, Stage, union
from roles_app.gate import policies
from roles_app.gate.access import access_of, is_within, may_be_within
from roles_app.gate.facts import case_fields
from roles_app.gate.requests import ToolCall
from roles_app.gate.rulings import ALLOW, DENY, PENDING, Ruling, Situation, deny, listed, sentences
from roles_app.gate.stages import (
    Unroutable,
    debt_stages,
    editable_by_all,
    policy_stage,
    rule_stages,
)
from roles_app.spec import Condition, Role, Spec, ToolRule
from roles_app.spec.model.autonomy import ReviewSample
from roles_app.spec.model.tools import SPAWNING_TOOLS, Invocation
from roles_app.spec.notation import is_glob

NOT_AGAIN = "Do not retry it, or try to get the same effect another way."


def judge_tool(spec: Spec, role: Role, call: ToolCall, situation: Situation) -> Ruling:
    rules = _rules_for(role, call.tool)
    if refusal := _unheld(role, call.tool, rules):
        return refusal
    values = values_of(call, role.id)
    access = access_of(spec, call)
    if refusal := _over_ceiling(rules, values) or _out_of_bounds(role, access.reads, access.writes):
        return refusal
    asking = _asking(rules, values)
    ruling = _unless_it_writes(_invocation(call.tool, rules, asking, values), spec, call, rules)
    ruling = policies.narrow(ruling, role, access, values, situation)
    owed = [kind for id in situation.owed if (kind := spec.declared_kind(id))]
    if owed and ruling.verdict != DENY and waits_for_debts(spec, role.id, call.tool):
        ruling = _while_owing(spec, ruling, role, owed)
    else:
        owed = []
    if ruling.kind is None:
        return ruling
    by_debt = [s for kind in owed for s in debt_stages(kind, situation.stated.get(kind.id, ()))]
    barring = (rule for stage in by_debt for rule in stage.not_by)
    if unknown := unknown_people(barring, call.facts | call.arguments):
        reason = (
            f"This run owes the handoff '{owed[0].id}', which '{unknown[0].field}' may not decide. "
            "Have that handoff accepted first, or send this email address in the call's `facts`."
        )
        return deny("handoff_owed", reason)
    return _with_route(spec, role, ruling, [rule for rule, _ in asking], by_debt, values)


def asking_rules(role: Role, tool: str, values: Mapping[str, Any]) -> list[ToolRule]:
    return [rule for rule, _ in _asking(_rules_for(role, tool), dict(values))]


def waits_for_debts(spec: Spec, role_id: str, tool: str) -> bool:
    """Whether a call of this tool goes to a handoff's team while the run owes that handoff."""
    role = spec.roles.get(role_id)
    if role is None or not spec.holding[role_id]:
        return False
    return any(rule.waits_for_debts for rule in _rules_for(role, tool))


def _while_owing(spec: Spec, ruling: Ruling, role: Role, owed: Sequence[Rules]) -> Ruling:
    if ruling.kind:
        return ruling
    ruling = ruling.with_(kind=role.confirmation_kind, asked_by=f"{owed[0].name} is owed")
    if ruling.supervisor:
        return ruling
    cause = f"This run owes the handoff '{owed[0].id}', so its team must approve this call."
    cause += " An acceptance lets each tool run once."
    trigger = spec.triggers[owed[0].id]
    if fields := [".".join(path) for path in case_fields(spec, trigger)]:
        cause += f" Each call should say which case it is about: {listed(fields)}."
    if (when := trigger.condition) and when.bands and owed[0].role == role.id:
        cause += (
            f" It is owed too until a step, or the call's `facts`, states {listed(when.bands)}."
        )
    return ruling.with_(verdict=PENDING, code="needs_approval", reason=f"{cause} {policies.RESUME}")


def _unless_it_writes(
    ruling: Ruling, spec: Spec, call: ToolCall, rules: Sequence[ToolRule]
) -> Ruling:
    """`auto` is for tools that only read, apart from those that a tier grants."""
    if not call.writes:
        return ruling
    if (tool := spec.tool(call.tool)) and not tool.writes:
        said = f"The spec says that '{call.tool}' does not write, and this call names `writes`."
        return deny("target", f"{said} Use a tool that may write.")
    if all(rule.invocation == "auto" and not rule.from_tier for rule in rules):
        warning = f"'{call.tool}' writes under `auto`, which is meant for tools that only read."
        return ruling.with_(warnings=(*ruling.warnings, warning))
    return ruling


def _rules_for(role: Role, tool: str) -> Sequence[ToolRule]:
    """A rule grants only the name as written, and restricts it in any letter case.

    Otherwise `Pay` would pass under `*` where `pay` needs a person.
    """
    granted, rules = False, []
    for rule in role.tool_rules if _is_plain(tool) else ():
        if rule.matches(tool):
            granted = True
            rules.append(rule)
        elif _restricts(rule) and rule.matches(tool, forbids=True):
            rules.append(rule)
    return rules if granted else ()


def _restricts(rule: ToolRule) -> bool:
    return rule.invocation != "auto" or rule.deny_when is not None


def _is_plain(name: str) -> bool:
    """A stray space or an invisible character would match `*`, and no rule that forbids."""
    return name.isprintable() and name == name.strip()


def _unheld(role: Role, tool: str, rules: Sequence[ToolRule]) -> Ruling | None:
    if rules and rules[0].invocation != "blocked":
        return None
    permitted = _permitted(tuple((rule.id, rule.invocation) for rule in role.tool_rules))
    if role.tier in ("analyst", "implementation"):
        permitted += " If the work needs more, send a finding up."
    if tool.casefold() in SPAWNING_TOOLS and role.targets:
        permitted += f" Spawning is a delegation. You may delegate to: {listed(role.targets)}."
    if rules:
        what = f"The tool '{tool}' is blocked for the role '{role.id}'."
        return deny("blocked", sentences(what, rules[0].scope_constraint, NOT_AGAIN, permitted))
    return deny("unlisted", f"The role '{role.id}' does not hold the tool '{tool}'. {permitted}")


@lru_cache(maxsize=1024)
def _permitted(rules: tuple[tuple[str, Invocation], ...]) -> str:
    """Cached, since it tries every block against every other rule."""
    blocks = [ToolRule(id=id, invocation=how) for id, how in rules if how == "blocked"]
    held = (id for id, how in rules if how != "blocked" and not any(b.matches(id) for b in blocks))
    return f"Permitted tools: {listed(held)}."


def _over_ceiling(rules: Sequence[ToolRule], values: dict[str, Any]) -> Ruling | None:
    for rule in rules:
        if rule.deny_when is None:
            continue
        answer = rule.deny_when.evaluate(values)
        said = f"'{values['tool']}' is denied when `{rule.deny_when}`"
        if answer.value is True:
            return deny("deny_when", f"{said}, which is so here. Nobody can approve this call.")
        if answer.value is None:
            return deny("unevaluable", f"{said}, which cannot be evaluated: {answer.reason}.")
    return None


def _out_of_bounds(role: Role, reads: Sequence[str], writes: Sequence[str]) -> Ruling | None:
    for name in writes:
        if _is_read_only(role, name):
            return deny("target", f"The role '{role.id}' may not write '{name}': it is read-only.")
    readable = (*role.read_only_sources, *role.write_targets)
    for verb, names, permitted in (
        ("write", writes, role.write_targets),
        ("read", reads, readable),
    ):
        for name in names:
            if not (_is_plain(name) and any(is_within(glob, name) for glob in permitted)):
                what = f"The role '{role.id}' may not {verb} '{name}'."
                return deny("target", f"{what} It may {verb}: {listed(permitted)}.")
    return None


def _is_read_only(role: Role, name: str) -> bool:
    """A write target lifts a source that the spec names only if it is itself within that source."""
    granting = [glob for glob in role.write_targets if is_within(glob, name)]
    return any(
        may_be_within(source, name) and not any(may_be_within(source, glob) for glob in granting)
        for source in role.read_only_sources
        if not is_glob(source)
    )


def _asking(rules: Sequence[ToolRule], values: dict[str, Any]) -> list[tuple[ToolRule, str]]:
    """The rules that ask for people, each with why its `ask_when` is unknown, if it is.

    The first gives the handoff its form: one that stands in for the tool, or else the narrowest.
    """
    found = []
    for rule in rules:
        if rule.invocation == "human-approval":
            value, problem = rule.ask_when.evaluate(values) if rule.ask_when else (True, "")
            if value is not False:
                found.append((rule, problem))
    return sorted(found, key=lambda f: (f[0].runs, is_glob(f[0].id), -len(f[0].id), f[0].id))


def _invocation(
    tool: str,
    rules: Sequence[ToolRule],
    asking: Sequence[tuple[ToolRule, str]],
    values: dict[str, Any],
) -> Ruling:
    ruling = allowed(tool)
    if confirming := [rule for rule in rules if rule.invocation == "confirm"]:
        ruling = _confirmation(tool, confirming, values)
    if ruling.verdict == DENY or not asking:
        return ruling
    if any(rule.kind is None for rule, _ in asking):
        return deny("blocked", f"'{tool}' needs a person, and the spec names no handoff.")
    rule, problem = asking[0]
    if ruling.supervisors:
        return ruling.with_(kind=rule.kind)
    if not rule.runs:
        reason = f"A person answers in place of '{tool}'. Do not run it: resume the handoff."
        return Ruling(PENDING, "stand_in", reason, kind=rule.kind)
    why = f" `{rule.ask_when}` cannot be evaluated: {problem}." if problem else ""
    reason = f"A person must approve this call of '{tool}'.{why} {policies.RESUME}"
    return Ruling(PENDING, "needs_approval", reason, kind=rule.kind)


def _with_route(
    spec: Spec,
    role: Role,
    ruling: Ruling,
    asking: Sequence[ToolRule],
    by_debt: Sequence[Stage],
    values: dict[str, Any],
) -> Ruling:
    flagged = {flag.split(":")[1] for flag in ruling.flags if flag.startswith("confirm:")}
    by_policy = [policy_stage(spec, policy) for policy in role.policies if policy.id in flagged]
    try:
        by_rule = [stage for rule in asking for stage in rule_stages(rule, values)]
    except Unroutable as error:
        return deny("unevaluable", str(error)).with_(flags=ruling.flags, warnings=ruling.warnings)
    kinds = [rule.kind for rule in asking if rule.kind]
    # A policy has no `editable`. It may borrow the form of a rule for `*`, but not that rule's.
    borrowed = not kinds and ruling.kind is not None and bool(ruling.kind.editable)
    route = Route.of(
        union([*by_rule, *by_policy, *by_debt]),
        editable=editable_by_all(kinds) if kinds[1:] else () if borrowed else None,
        undo_window=max(kind.undo_window for kind in kinds) if kinds[1:] else None,
        # Silence may answer for a rule that says so, and never for another.
        on_expiry=kinds[0].on_expiry if len(kinds) == 1 and not (by_policy or by_debt) else None,
    )
    alone = len(asking) == 1 and not (by_policy or by_debt or ruling.supervisors)
    return ruling.with_(route=route, sole_rule=asking[0] if alone else None)


def review_samples(spec: Spec, role_id: str, tool: str) -> list[ReviewSample]:
    """Those of every rule that matches."""
    rules = spec.roles[role_id].tool_rules
    return [r.review_sample for r in rules if r.review_sample and r.matches(tool, forbids=True)]


def values_of(call: ToolCall, role: str) -> dict[str, Any]:
    """What a condition on a call can read."""
    own = {"facts": call.facts, "arguments": call.arguments, "tool": call.tool, "role": role}
    return call.facts | own


def conditions_on(role: Role, tool: str) -> list[Condition]:
    """Those of the rules for this tool, and of every policy of the role."""
    rules = _rules_for(role, tool)
    found = [
        *(each for rule in rules for each in (rule.ask_when, rule.deny_when, rule.confirm_when)),
        *(rule.autonomy.when for rule in rules if rule.autonomy),
        *(rule.condition for policy in role.policies for rule in policy.rules),
    ]
    return [condition for condition in found if condition]


def facts_read(role: Role, call: ToolCall) -> dict[str, Any]:
    """The call's facts that a rule for its tool, or any policy of its role, reads. By path."""
    in_policies = [rule for policy in role.policies for rule in policy.rules]
    names = [name for condition in conditions_on(role, call.tool) for name in condition.names]
    caps = (limit.sum for rule in in_policies for limit in rule.limits if limit.sum)
    names += [name for cap in caps for name in (cap.of, cap.by) if name]
    values = values_of(call, role.id)
    read = {name: paths.get(values, paths.split(name)) for name in names}
    return {
        name: value
        for name, value in read.items()
        if value is not paths.MISSING and paths.split(name)[0] not in ("arguments", "tool", "role")
    }


def declared_stages(spec: Spec, role_id: str, tool: str) -> tuple[Stage, ...]:
    """Every stage that some call of this tool could need."""
    role = spec.roles[role_id]
    by_rule = (stage for rule in _rules_for(role, tool) for stage in rule_stages(rule))
    by_policy = (policy_stage(spec, p) for p in role.policies if p.mode == "confirm")
    holding = spec.holding[role_id] if waits_for_debts(spec, role_id, tool) else ()
    kinds = filter(None, (spec.declared_kind(trigger.kind) for trigger in holding))
    return (*by_rule, *by_policy, *(stage for kind in kinds for stage in debt_stages(kind)))


def _confirmation(tool: str, rules: Sequence[ToolRule], values: dict[str, Any]) -> Ruling:
    supervised: dict[str, ToolRule] = {}
    for rule in sorted(rules, key=lambda rule: (rule.timeout, rule.id)):
        value, problem = rule.confirm_when.evaluate(values) if rule.confirm_when else (None, "")
        if value is True:
            continue
        if rule.confirmed_by:
            supervised.setdefault(rule.confirmed_by, rule)
        elif rule.confirm_when:
            why = f"cannot be evaluated: {problem}" if problem else "is not so here"
            said = f"'{tool}' is confirmed only when `{rule.confirm_when}`, which {why}."
            return deny("unevaluable" if problem else "not_confirmed", said)
    if supervised:
        reason = needs_confirmation(next(iter(supervised)), tool)
        return Ruling(PENDING, "needs_confirmation", reason, supervisors=(*supervised.values(),))
    if any(rule.confirm_when for rule in rules):
        return Ruling(ALLOW, "confirmed_by_condition", f"Confirmed by its rule. Call '{tool}'.")
    reason = f"No policy or target forbids this call. Call '{tool}'."
    return Ruling(ALLOW, "confirmed_by_policy", reason)


def needs_confirmation(supervisor: str, tool: str) -> str:
    return (
        f"The role '{supervisor}' must confirm this call of '{tool}'. "
        "Do not run it yet: wait for the confirmation."
    )


def allowed(tool: str) -> Ruling:
    return Ruling(ALLOW, "allowed", f"You may call '{tool}'.")
