"""A role's policies, with their limits read out of `attributes`."""

from typing import Any

from msgspec.structs import replace

from roles_app.spec.compiler.common import condition, named
from roles_app.spec.findings import Findings
from roles_app.spec.model.conduct import Limit, Mode, Policy, PolicyRule
from roles_app.spec.model.tools import globs_overlap
from roles_app.spec.schema import conduct as written

_WINDOWS: dict[Any, int | None] = {"minute": 60, "hour": 3600, "day": 86400, "run": None}
LIMITS = {f"max_per_{per}": per for per in _WINDOWS}


def compile_policies(nodes: tuple[written.Policy, ...], found: Findings) -> tuple[Policy, ...]:
    # One that is switched off is still compiled, so that its faults show before it is needed.
    policies = [(node.enabled, _policy(node, found)) for node in nodes]
    enabled = (policy for on, policy in policies if on)
    return tuple(sorted(enabled, key=lambda policy: -policy.priority))


def _policy(node: written.Policy, found: Findings) -> Policy:
    enforcement = node.enforcement or written.Enforcement()
    usual: Mode = "confirm" if node.type == "confirmation_required" else "block"
    rules = []
    for number, rule_node in enumerate(node.rules, 1):
        rule = _rule(node, rule_node, number, found)
        # In a rate limit, a rule that says nothing else has lost its limit, and is no denial.
        meant = (rule_node.has("action") or rule.condition) and not rule.attributes
        if node.type != "rate_limit" or rule.limits or meant:
            rules.append(rule)
        else:
            message = (
                f"This rule of the rate limit '{node.id}' has no limit, so it does nothing. "
                "Add max_per_minute, max_per_hour or max_per_day to its target's attributes, "
                "or write 'action: deny' and no attributes."
            )
            found.error("no-limit", rule_node.line(), message)
    if node.type == "confirmation_required":
        rules = [_confirming(rule, rules[row:]) for row, rule in enumerate(rules, 1)]
    return Policy(
        **named(node.id, node),
        type=node.type,
        priority=node.priority,
        rules=tuple(rules),
        mode=enforcement.mode or usual,
        message=enforcement.message,
        escalation=enforcement.escalation,
    )


def _confirming(rule: PolicyRule, later: list[PolicyRule]) -> PolicyRule:
    """An `allow` that has no later denial to exempt from means "allow once confirmed"."""
    exempts = (
        other.action == "deny" and not other.limits and overlap(rule, other) for other in later
    )
    return rule if rule.restricts or any(exempts) else replace(rule, action="deny")


def overlap(one: PolicyRule, other: PolicyRule) -> bool:
    """Whether one call may match both."""
    return one.target_type != other.target_type or globs_overlap(one.pattern, other.pattern)


def _rule(
    policy: written.Policy, node: written.PolicyRule, number: int, found: Findings
) -> PolicyRule:
    target = node.target or written.PolicyTarget()
    limits = []
    for key, per in LIMITS.items():
        count = target.attributes.get(key)
        if type(count) is int and 0 <= count <= 10**15:
            limits.append(Limit(per=per, count=count, seconds=_WINDOWS[per]))
        elif key in target.attributes:
            message = f"'{key}' is not a count. Write a whole number, such as 10."
            found.error("bad-value", target.line("attributes", key), message)
    return PolicyRule(
        **named(node.id or f"rule-{number}", node),
        action=node.action,
        target_type=target.type or ("data" if policy.type == "data_access" else "tool"),
        pattern=target.pattern,
        limits=tuple(limits),
        attributes={key: value for key, value in target.attributes.items() if key not in LIMITS},
        condition=condition(node, "condition", found),
        reason=node.reason,
    )
