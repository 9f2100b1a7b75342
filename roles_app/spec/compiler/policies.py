"""A role's policies, with their limits read out of `attributes`."""

import re
from decimal import Decimal
from typing import Any

from msgspec.structs import replace

from roles_app.spec.compiler.common import condition, named
from roles_app.spec.findings import Findings
from roles_app.spec.model.conduct import Limit, Mode, Policy, PolicyRule, Sum
from roles_app.spec.model.tools import globs_overlap
from roles_app.spec.schema import conduct as written

_WINDOWS: dict[Any, int | None] = {"minute": 60, "hour": 3600, "day": 86400, "run": None}
_COUNTS = {f"max_per_{per}": per for per in _WINDOWS}
LIMITS = dict.fromkeys([*_COUNTS, "max_sum"])
_CALL_PATH = re.compile(r"(arguments|facts)(\.[\w-]+)+")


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
        rules = [
            _confirming(rule, rules[row + 1 :], node.rules[row].line(), found)
            for row, rule in enumerate(rules)
        ]
    return Policy(
        **named(node.id, node),
        type=node.type,
        priority=node.priority,
        rules=tuple(rules),
        mode=enforcement.mode or usual,
        message=enforcement.message,
        escalation=enforcement.escalation,
    )


def _confirming(
    rule: PolicyRule, later: list[PolicyRule], line: int, found: Findings
) -> PolicyRule:
    """In a stored spec, an `allow` with no later denial to exempt from names calls to confirm.

    A new spec may not have one, since adding a denial would turn it into an exemption.
    """
    exempts = (
        other.action == "deny" and not other.limits and overlap(rule, other) for other in later
    )
    if rule.restricts or any(exempts):
        return rule
    message = (
        "This 'allow' has no later rule to exempt from. To have a person confirm these calls, "
        "remove 'action: allow'. To have a person confirm all others, add '- {action: deny}' last."
    )
    found.error("unclear-rule", line, message)
    return replace(rule, action="deny")


def overlap(one: PolicyRule, other: PolicyRule) -> bool:
    """Whether one call may match both."""
    return one.target_type != other.target_type or globs_overlap(one.pattern, other.pattern)


def _rule(
    policy: written.Policy, node: written.PolicyRule, number: int, found: Findings
) -> PolicyRule:
    target = node.target or written.PolicyTarget()
    limits = []
    for key, per in _COUNTS.items():
        count = target.attributes.get(key)
        if type(count) is int and 0 <= count <= 10**15:
            limits.append(Limit(per=per, count=count, seconds=_WINDOWS[per]))
        elif key in target.attributes:
            message = f"'{key}' is not a count. Write a whole number, such as 10."
            found.error("bad-value", target.line("attributes", key), message)
    if "max_sum" in target.attributes and (cap := _cap(target, found)):
        limits.append(cap)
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


def _cap(target: written.PolicyTarget, found: Findings) -> Limit | None:
    given = target.attributes["max_sum"]
    keys = given if isinstance(given, dict) else {}
    of, by, value = keys.get("of"), keys.get("by"), keys.get("value")
    per: Any = str(keys.get("per")).strip().lower()
    faults = {
        "It takes only 'of', 'value', 'per' and 'by'": keys.keys() - {"of", "value", "per", "by"},
        "'of' must name an argument or a fact": not _CALL_PATH.fullmatch(str(of)),
        "'value' must be a number, 0 or more": not (
            type(value) in (int, Decimal)
            and Decimal(str(value)).is_finite()
            and 0 <= Decimal(str(value)) <= 10**30
        ),
        "'per' must be run, minute, hour or day": per not in _WINDOWS,
        "'by' must name an argument or a fact": "by" in keys and not _CALL_PATH.fullmatch(str(by)),
    }
    if fault := next((text for text, holds in faults.items() if holds), None):
        example = "{of: arguments.amount, value: 300, per: day, by: arguments.user_id}"
        message = f"'max_sum' cannot be read. {fault}, as in {example}."
        found.error("bad-value", target.line("attributes", "max_sum"), message)
        return None
    cap = Sum(of=str(of), value=Decimal(str(value)), by=by or "")
    return Limit(per=per, seconds=_WINDOWS[per], sum=cap)
