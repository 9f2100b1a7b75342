"""A role's policies, prohibited actions, behaviors and metrics."""

from roles_app.spec.checks.common import Checker
from roles_app.spec.checks.formulas import check_formula
from roles_app.spec.checks.policies import check_policies
from roles_app.spec.model.roles import Role
from roles_app.spec.schema import conduct as written
from roles_app.spec.schema.workflow import Role as Written

_CALLS = {"tool": ("arguments", "reads", "writes", "operation"), "step": (), "to": ("task",)}
_ACTION_KEYS = {"tool_call": "tool", "message": "message", "workflow": "workflow"}


def check_conduct(checker: Checker) -> None:
    for node, role in checker.roles():
        for what, key in (("policy", "policies"), ("behavior", "behaviors"), ("metric", "metrics")):
            checker.distinct_in(what, node, key)
        check_policies(checker, node.policies, role)
        _check_examples(checker, node)
        for behavior in node.behaviors:
            _check_behavior(checker, behavior, role)
        for metric in node.metrics:
            _check_metric(checker, metric)


def _check_examples(checker: Checker, role: Written) -> None:
    for example in (each for action in role.prohibited_actions for each in action.examples):
        keys = example.call().keys()
        if not any(name in keys and keys <= {name, "facts", *own} for name, own in _CALLS.items()):
            message = (
                "An example is one call. Give it a 'tool' (with 'arguments', 'reads', 'writes' "
                "or 'operation'), a 'step', or a role 'to' delegate to (with a 'task')."
            )
            checker.found.error("bad-value", example.line(), message)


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
