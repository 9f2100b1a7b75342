"""A role's policies, behaviors and metrics."""

from roles_app.spec.checks.common import Checker
from roles_app.spec.checks.formulas import CALL_NAMES, check_formula
from roles_app.spec.compiler.policies import LIMITS
from roles_app.spec.model.roles import Role
from roles_app.spec.notation import is_glob
from roles_app.spec.schema import conduct as written

_ACTION_KEYS = {"tool_call": "tool", "message": "message", "workflow": "workflow"}


def check_conduct(checker: Checker) -> None:
    for node, role in checker.roles():
        for what, key in (("policy", "policies"), ("behavior", "behaviors"), ("metric", "metrics")):
            checker.distinct_in(what, node, key)
        for policy in node.policies:
            _check_policy(checker, policy)
            _check_policy_tools(checker, policy, role)
        _check_data_policies(checker, node.policies, role)
        for behavior in node.behaviors:
            _check_behavior(checker, behavior, role)
        for metric in node.metrics:
            _check_metric(checker, metric)


def _check_policy(checker: Checker, policy: written.Policy) -> None:
    found = checker.found
    checker.distinct_in("rule", policy, "rules")
    restricts = policy.type == "rate_limit"  # the compiler has reported any that has no limit
    catch_all: set[str | None] = set()
    for rule in policy.rules:
        target = rule.target or written.PolicyTarget()
        check_formula(checker, rule, "condition", CALL_NAMES)
        checker.pattern(target.pattern, target.line("pattern"))
        limited = not LIMITS.keys().isdisjoint(target.attributes)
        restricts = restricts or limited or rule.action == "deny"
        for key in target.attributes:
            if key in LIMITS:
                continue
            line, hint = target.line("attributes", key), found.hint(key, LIMITS)
            if "Did you" in hint:
                found.error("unknown-key", line, f"There is no limit called '{key}'.{hint}")
            else:
                message = f"The attribute '{key}' is shown, and not enforced. Use a 'condition'."
                found.warning("unused-key", line, message)
        if target.type in catch_all:
            message = (
                "An earlier rule of this policy matches everything, and the first match counts. "
                "Move this one above it, or into a policy of its own."
            )
            found.warning("unreachable-rule", rule.line(), message)
        elif target.pattern == "*" and not rule.condition:
            catch_all.add(target.type)
    if not policy.rules or not (restricts or policy.type == "confirmation_required"):
        message = (
            f"The policy '{policy.id}' denies nothing, and a policy cannot grant anything. "
            "Add a rule with 'action: deny' or a limit."
        )
        found.warning("idle-policy", policy.line(), message)


def _check_policy_tools(checker: Checker, policy: written.Policy, role: Role) -> None:
    """A misspelt name restricts nothing, and the tool that was meant stays open."""
    held = [rule.id for rule in role.tool_rules]
    for target in (rule.target for rule in policy.rules if rule.target):
        kind = target.type or ("data" if policy.type == "data_access" else "tool")
        if kind != "tool" or is_glob(target.pattern):
            continue
        if not any(rule.matches(target.pattern, forbids=True) for rule in role.tool_rules):
            hint = checker.found.hint(target.pattern, held)
            if "Did you" in hint:
                message = (
                    f"'{role.id}' has no tool '{target.pattern}' for this rule to match.{hint}"
                )
                checker.found.warning("unknown-tool", target.line("pattern"), message)


def _check_data_policies(checker: Checker, nodes: tuple[written.Policy, ...], role: Role) -> None:
    if role.read_only_sources or role.write_targets:
        return
    for policy in role.policies:
        if any(rule.target_type in ("data", "resource") for rule in policy.rules):
            message = (
                f"'{role.id}' may touch no data, so any call that names some is denied before the "
                f"policy '{policy.id}' is reached. List what it may read under "
                "'read_only_sources' (\"*\" for anything): a policy only narrows that."
            )
            line = next(node.line() for node in nodes if node.id == policy.id)
            checker.found.warning("idle-policy", line, message)
            return


def _check_behavior(checker: Checker, behavior: written.Behavior, role: Role) -> None:
    warn = checker.found.warning
    checker.distinct_in("action", behavior, "actions")
    check_formula(checker, behavior.trigger, "condition")
    if role.human:
        message = (
            f"'{role.id}' is a person's role and has no inbox, so '{behavior.id}' never fires. "
            "Move it to an agent's role."
        )
        warn("idle-behavior", behavior.line(), message)
    if not behavior.actions:
        message = f"The behavior '{behavior.id}' has no actions. Add one under 'actions'."
        warn("idle-behavior", behavior.line(), message)
    for action in behavior.actions:
        key = _ACTION_KEYS.get(action.type or "")
        if key and not getattr(action, key):
            message = f"This action is of type {action.type}, and has no '{key}'. Add it."
            warn("idle-behavior", action.line(), message)
        rule = role.tool_rule(action.tool)
        if action.tool and (rule is None or rule.invocation == "blocked"):
            message = (
                f"'{role.id}' may not call '{action.tool}', so this action would be denied. "
                "Add the tool to its 'tool_authorities'."
            )
            warn("blocked-action", action.line("tool"), message)


def _check_metric(checker: Checker, metric: written.Metric) -> None:
    warn, target = checker.found.warning, metric.target
    if metric.buckets and metric.type != "histogram":
        message = f"Only a histogram has buckets, and '{metric.id}' is a {metric.type}. Drop them."
        warn("unused-key", metric.line("buckets"), message)
    if target is None or target.operator == "==":
        return
    warning, critical = target.warning_threshold, target.critical_threshold
    higher_is_better = target.operator.startswith(">")
    if warning is None or critical is None or warning == critical:
        return
    if (critical > warning) == higher_is_better:
        message = (
            f"With the target {target.operator} {target.value}, '{metric.id}' would turn critical "
            "before it warns. Swap the two thresholds."
        )
        warn("threshold-order", target.line("critical_threshold"), message)
