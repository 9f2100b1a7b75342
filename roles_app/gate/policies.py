"""Policies, which only narrow what the tool rules grant.

Within a policy the first matching rule counts. Across policies the strictest result wins.
"""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

from roles_app.gate.rulings import DENY, PENDING, Meter, Ruling, Situation, deny, sentences
from roles_app.spec import Policy, PolicyRule, Role
from roles_app.spec.model.tools import glob_matches, is_edit_tool

RESUME = "Do not run it yet: resume the handoff, and run only the arguments that come back."


class Access(NamedTuple):
    tool: str
    operation: str | None
    verb: str | None  # read or write, where the spec or the targets tell
    targets: tuple[str, ...]


class Violation(NamedTuple):
    policy: Policy
    rule: PolicyRule
    code: str
    cause: str
    retry_after: int | None = None

    def __str__(self) -> str:
        policy = self.policy
        escalation = policy.escalation and f"Escalation: {policy.escalation}"
        return sentences(self.cause, self.rule.reason, policy.message, escalation)


def narrow(
    ruling: Ruling, role: Role, access: Access, values: dict[str, Any], situation: Situation
) -> Ruling:
    if ruling.verdict == DENY or not role.policies:
        return ruling
    meters: list[Meter] = []
    broken: list[Violation] = []
    for policy in role.policies:
        for rule, problem in _first_matches(policy, access, values):
            own = [Meter(policy.id, rule.id, limit) for limit in rule.limits]
            meters += own
            if full := next((meter for meter in own if meter in situation.full), None):
                broken.append(_past_limit(policy, rule, full, situation.full[full]))
            elif not own and policy.forbids(rule):
                broken.append(_forbidden(policy, rule, access, problem))
    flags = tuple(f"{v.policy.mode}:{v.policy.id}:{v.rule.id}" for v in broken)
    warnings = tuple(str(v) for v in broken if v.policy.mode == "warn")
    ruling = ruling.with_(meters=tuple(meters), flags=flags, warnings=warnings)
    if block := next((v for v in broken if v.policy.mode == "block"), None):
        waits = [v.retry_after for v in broken if v.policy.mode == "block"]
        wait = max(filter(None, waits)) if all(waits) else None
        return deny(block.code, str(block)).with_(flags=flags, warnings=warnings, retry_after=wait)
    ask = next((v for v in broken if v.policy.mode == "confirm"), None)
    if ask is None or ruling.kind:
        return ruling
    if role.confirmation_kind is None:
        return deny(ask.code, str(ask)).with_(flags=flags, warnings=warnings)
    ruling = ruling.with_(kind=role.confirmation_kind, asked_by=ask.policy.name)
    if ruling.supervisor:
        return ruling
    reason = f"A person must confirm this call. {ask} {RESUME}"
    return ruling.with_(verdict=PENDING, code="needs_approval", reason=reason)


def _first_matches(
    policy: Policy, access: Access, values: dict[str, Any]
) -> Iterator[tuple[PolicyRule, str]]:
    """Each target gets its own first match, so an allowed one cannot carry a denied one past."""
    unmatched: set[str | None] = {*access.targets} or {None}
    hit: set[str | None]
    for rule in policy.rules:
        restricts = bool(rule.limits) or policy.forbids(rule)
        matches = partial(glob_matches, rule.pattern, forbids=restricts)
        if rule.target_type in ("data", "resource"):
            hit = {name for name in unmatched if name is not None and matches(name)}
        else:
            hit = unmatched if any(map(matches, _names(rule, access, restricts))) else set()
        if not hit:
            continue
        value, problem = rule.condition.evaluate(values) if rule.condition else (True, "")
        # What cannot be evaluated never exempts a call, and always restricts it.
        if value is True or (value is None and restricts):
            yield rule, problem
            if not (unmatched := unmatched - hit):
                return


def _names(rule: PolicyRule, access: Access, restricts: bool) -> Iterator[str]:
    """An operation that the agent names cannot hide what the tool is, or what it does."""
    if rule.target_type == "tool":
        yield access.tool
        if restricts and is_edit_tool(access.tool, forbids=True):
            yield "Write"
    elif access.operation and not restricts:
        yield access.operation
    else:
        yield from filter(None, (access.operation, access.tool, access.verb))


def _forbidden(policy: Policy, rule: PolicyRule, access: Access, problem: str) -> Violation:
    what = "covers" if policy.type == "confirmation_required" else "forbids"
    cause = f"The policy '{policy.id}' {what} this call of '{access.tool}'"
    if rule.target_type != "tool":
        cause += f" ({rule.target_type} '{rule.pattern}')"
    if rule.condition:
        cause += f" when `{rule.condition}`"
    if problem:
        return Violation(
            policy, rule, "unevaluable", f"{cause}, which cannot be evaluated: {problem}"
        )
    return Violation(policy, rule, "policy", cause)


def _past_limit(policy: Policy, rule: PolicyRule, meter: Meter, wait: float | None) -> Violation:
    limit = meter.limit
    cause = f"The policy '{policy.id}' has reached its limit of {limit.count} per {limit.per}."
    if wait is None or policy.mode != "block":
        return Violation(policy, rule, "limit", cause)
    seconds = max(math.ceil(wait), 1)
    return Violation(policy, rule, "limit", f"{cause} Try again in {seconds} s.", seconds)
