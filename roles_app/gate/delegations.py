"""Delegations: tier, edges and rules, then depth, then budget. Contracts are checked apart."""

from collections.abc import Iterator, Sequence
from typing import Any

from handoffs.domain.errors import FieldError, Invalid
from handoffs.domain.kinds import Field
from handoffs.domain.payloads import field_errors
from roles_app.gate.requests import DelegationRequest
from roles_app.gate.rulings import ALLOW, DENY, PENDING, Ruling, Situation, Spending, deny, listed
from roles_app.gate.sub_agents import blocked_spawning_tool
from roles_app.spec import ALERT_DEPTH, Budget, Role, Spec
from roles_app.spec.model.conduct import DelegationRule
from roles_app.spec.model.tools import TIER_CEILINGS
from roles_app.spec.model.workflow import DEFAULT_MAX_DEPTH


def judge_delegation(
    spec: Spec, role: Role, request: DelegationRequest, situation: Situation
) -> Ruling:
    ruling = _route(role, request)
    if ruling.verdict == DENY:
        return ruling
    if not (request.run_id or request.parent) and _may_be_nested(spec, role, situation):
        reason = (
            "Delegations may only nest so deep, and this one names no run. Send the `run_id` of "
            "your work, and the delegation that you are working on as `parent`."
        )
        return deny("run_id_required", reason)
    if situation.depth > spec.max_depth:
        reason = f"Delegations nest at most {spec.max_depth} deep. Do this work yourself."
        return deny("too_deep", reason)
    if refusal := judge_budget(role.delegation.budget, situation.spending):
        return refusal
    if situation.depth > ALERT_DEPTH:
        warning = f"This delegation is {situation.depth} deep, so the managers have been alerted."
        return ruling.with_(warnings=(warning,))
    return ruling


def _may_be_nested(spec: Spec, role: Role, situation: Situation) -> bool:
    """The role has delegated work in some run, or could have under a depth that the spec chose."""
    if situation.depth > 1:
        return True
    chosen = spec.max_depth != DEFAULT_MAX_DEPTH
    return chosen and any(role.id in giver.targets for giver in spec.roles.values())


def _route(role: Role, request: DelegationRequest) -> Ruling:
    to = request.to
    if to not in role.targets:
        reason = (
            f"The role '{role.id}' cannot delegate to '{to}'. Permitted: {listed(role.targets)}."
        )
        if role.tier in TIER_CEILINGS and to not in TIER_CEILINGS[role.tier]:
            return deny("tier", f"{reason} If the work needs more, send a finding up.")
        return deny("no_edge", reason)
    if tool := blocked_spawning_tool(role):
        reason = f"The tool '{tool}' is blocked for the role '{role.id}', so it delegates nothing."
        return deny("blocked", f"{reason} Do the work yourself, or send a finding up.")
    return _by_rules(role, request)


def _by_rules(role: Role, request: DelegationRequest) -> Ruling:
    """Every rule that matches counts, so one that asks a person is never passed by another."""
    to, task = request.to, request.task
    rules = [rule for rule in role.delegation.rules if to in rule.target_roles]
    ours = {"facts": request.facts, "role": role.id, "to": to, "task": task, "brief": request.brief}
    if not "".join(filter(str.isprintable, task)).strip() and any(map(_asks_by_task, rules)):
        reason = f"A person approves some tasks for '{to}'. Say what the work is in `task`."
        return deny("task_required", reason)
    asking, granting, unmet = [], [], []
    for rule in (rule for rule in rules if rule.matches(to, task)):
        condition = rule.condition
        value, problem = condition.evaluate(request.facts | ours) if condition else (True, "")
        if not rule.autonomous and value is not False:
            asking.append(rule)
        elif value is True:
            granting.append(rule)
        else:
            why = f"cannot be evaluated: {problem}" if problem else "is not so here"
            unmet.append(f"The rule '{rule.id}' needs `{condition}`, which {why}.")
    if asking:
        reason = f"A person must approve this delegation to '{to}'. It starts once they do."
        first = asking[0]
        return Ruling(PENDING, "needs_approval", reason, kind=first.kind, timeout=first.timeout)
    if granting or to in role.spawns:
        timeout = granting[0].timeout if granting else role.delegation.default_timeout
        return Ruling(ALLOW, "allowed", f"Delegated to '{to}'.", timeout=timeout)
    patterns = (pattern for rule in rules for pattern in rule.task_patterns)
    reason = f"No rule lets '{role.id}' give this task to '{to}'."
    return deny("no_rule", f"{reason} {' '.join(unmet) or f'Permitted tasks: {listed(patterns)}.'}")


def _asks_by_task(rule: DelegationRule) -> bool:
    reads_task = rule.condition is not None and "task" in rule.condition.names
    return not rule.autonomous and (reads_task or "*" not in rule.task_patterns)


def judge_budget(budget: Budget, spending: Spending) -> Ruling | None:
    later = "Do the work yourself, or try later."
    money = budget.currency or "in cost"
    for name, most, used, words in (
        ("concurrent", budget.max_concurrent, spending.concurrent, "delegations at a time"),
        ("daily", budget.max_daily, spending.daily, "delegations in 24 hours"),
        ("tokens", budget.max_tokens, spending.tokens, "tokens in 24 hours"),
        ("cost", budget.max_cost, spending.cost, f"{money} in 24 hours"),
    ):
        if most is not None and used >= most:
            advice = "Wait for one to end." if name == "concurrent" and most else later
            return deny(f"budget_{name}", f"The budget of {most} {words} is used up. {advice}")
    return None


def require_contract(fields: Sequence[Field], value: Any, *, at: str) -> None:
    if not fields:
        return
    value = {} if value is None else value
    if not isinstance(value, dict):
        names = listed(field.name for field in fields)
        errors = [FieldError(at, f"This must be an object with the fields: {names}.")]
    else:
        errors = field_errors(fields, value, at=at)
    if errors:
        raise Invalid(errors, code="contract")


def alarms(spec: Spec, role: str, to: str, depth: int, verdict: str) -> Iterator[tuple[str, str]]:
    """The monitoring alerts that an attempt sets off. They name only what the spec declares."""
    tier = spec.roles[role].tier if role in spec.roles else None
    who = f"In {spec.workflow}, the {tier or 'role'}{' role' if tier else ''} {role}"
    if tier == "analyst" and to.casefold() == "bash":
        yield "analyst_spawned_bash", f"{who} tried to spawn Bash, and was refused."
    if tier == "implementation" and to in spec.roles and spec.roles[to].tier == "orchestrator":
        yield (
            "orchestrator_spawned",
            f"{who} tried to spawn the orchestrator {to}, and was refused.",
        )
    if depth > ALERT_DEPTH and role in spec.roles and to in spec.roles[role].targets:
        did = "tried to delegate" if verdict == DENY else "delegated"
        yield "deep_delegation", f"{who} {did} at a depth of {depth}, which may be a runaway."
