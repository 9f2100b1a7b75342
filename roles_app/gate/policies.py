"""Policies, which only narrow what the tool rules grant.

Every rule that matches counts, so the order of restrictions never matters. Only an `allow` exempts,
and only from the later rules of its own policy. What is not known (a condition's value, a call's
targets, operation or run) never exempts a call, and always restricts it.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from roles_app.gate import sums
from roles_app.gate.access import Access, is_within, may_be_within
from roles_app.gate.rulings import DENY, PENDING, Meter, Ruling, Situation, deny, sentences
from roles_app.spec import Limit, Policy, PolicyRule, Role
from roles_app.spec.model.tools import glob_matches, is_edit_tool

RESUME = "Do not run it yet: resume the handoff, and run only the arguments that come back."

# Policies judge each target of a call apart. A call with no named target has the one target None.
Targets = set[str | None]


class Unknown(NamedTuple):
    """Why a rule is taken to match, where nobody can tell whether it does."""

    code: str
    words: str


_NO_TARGETS = Unknown(
    "targets_required",
    "and the call does not say what it touches. Send `reads` and `writes`, with [] for none.",
)
_NO_OPERATION = Unknown(
    "operation_required", "and the call does not say what it does. Send its `operation`."
)


class Violation(NamedTuple):
    policy: Policy
    rule: PolicyRule
    code: str
    cause: str
    retry_after: int | None = None
    uncountable: bool = False

    def __str__(self) -> str:
        policy = self.policy
        escalation = policy.escalation and f"Escalation: {policy.escalation}"
        return sentences(self.cause, self.rule.reason, policy.message, escalation)

    @property
    def denies(self) -> bool:
        # A person cannot make up for a missing run or amount: the call would never be counted.
        mode = self.policy.mode
        return mode == "block" or (mode == "confirm" and self.uncountable)


def narrow(
    ruling: Ruling, role: Role, access: Access, values: dict[str, Any], situation: Situation
) -> Ruling:
    """The ruling's `flags` name every rule that the call breaks, as MODE:POLICY:RULE."""
    if ruling.verdict == DENY or not role.policies:
        return ruling
    meters: list[Meter] = []
    broken: list[Violation] = []
    for policy in role.policies:
        for rule, unknown in restrictions(policy, access, values):
            if not rule.limits:
                broken.append(_forbidden(policy, rule, access, unknown))
            for limit in rule.limits:
                if limit.per == "run" and access.run_id is None:
                    broken.append(_no_run(policy, rule, limit))
                    continue
                try:
                    meter = _meter(policy, rule, limit, values)
                except sums.Uncountable as error:
                    cause = f"The policy '{policy.id}' has a limit of {limit}. {error}"
                    broken.append(Violation(policy, rule, "unevaluable", cause, uncountable=True))
                    continue
                meters.append(meter)
                if meter in situation.full or (limit.sum and meter.amount > limit.sum.value):
                    broken.append(_past_limit(policy, rule, meter, situation.full.get(meter)))
    flags = tuple(dict.fromkeys(f"{v.policy.mode}:{v.policy.id}:{v.rule.id}" for v in broken))
    warnings = tuple(str(v) for v in broken if v.policy.mode == "warn")
    if blocks := [v for v in broken if v.denies]:
        # The model hears first of what waiting will not lift, or else of the longest wait.
        worst = max(blocks, key=lambda v: (v.retry_after or math.inf, v.code == "policy"))
        return Ruling(DENY, worst.code, str(worst), warnings, flags, retry_after=worst.retry_after)
    ruling = ruling.with_(
        meters=tuple(meters), flags=ruling.flags + flags, warnings=ruling.warnings + warnings
    )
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


def _meter(policy: Policy, rule: PolicyRule, limit: Limit, values: dict[str, Any]) -> Meter:
    if (cap := limit.sum) is None:
        return Meter(policy.id, rule.id, limit)
    return Meter(policy.id, rule.id, limit, sums.amount_of(cap, values), sums.group_of(cap, values))


def restrictions(
    policy: Policy, access: Access, values: dict[str, Any]
) -> Iterator[tuple[PolicyRule, Unknown | None]]:
    """Each target is exempted apart, so an allowed one cannot carry a denied one past."""
    left: Targets = {*access.reads, *access.writes} or {None}
    rationed: list[tuple[PolicyRule, Targets]] = []  # what `allow` rules with a limit have matched
    for rule in policy.rules:
        if rule.restricts:
            targets = left.difference(*(hit for own, hit in rationed if rule.shuts_out(own)))
            matched, unknown = _may_match(rule, access, targets)
            if matched:
                value, problem = rule.condition.evaluate(values) if rule.condition else (True, "")
                if value is None:
                    unknown = Unknown("unevaluable", f"which cannot be evaluated: {problem}")
                if value is not False:
                    yield rule, unknown
        if rule.action != "allow" or not (hit := _surely_matched(rule, access, left)):
            continue
        if rule.condition and rule.condition.evaluate(values).value is not True:
            continue
        if rule.limits:
            rationed.append((rule, hit))
        elif not (left := left - hit):
            return


def may_cover(rule: PolicyRule, tool: str) -> bool:
    """Whether it could restrict some call of this tool. A blank name could be any."""
    names = [tool, "Write"] if is_edit_tool(tool, forbids=True) else [tool]
    by_name = any(glob_matches(rule.pattern, name, forbids=True) for name in names)
    return by_name or not tool or rule.target_type != "tool"


def _may_match(rule: PolicyRule, access: Access, targets: Targets) -> tuple[bool, Unknown | None]:
    """For a rule that restricts. Naming an operation cannot hide what the tool is, or does."""
    if not targets:
        return False, None
    unknown, pattern = None, rule.pattern
    names: list[str | None] = [access.tool]
    if rule.target_type == "tool":
        if access.edits:
            names.append("Write")
    elif rule.target_type == "operation":
        names += [access.verb, *(access.operations or ())]
        answered = access.verb and pattern.casefold() in ("read", "write")
        unknown = None if answered or access.operations is not None else _NO_OPERATION
    else:
        if any(name and may_be_within(pattern, name) for name in targets):
            return True, None
        names, unknown = [], None if access.targets_known else _NO_TARGETS
    for name in names:
        if name and glob_matches(pattern, name, forbids=True):
            return True, None
    return unknown is not None, unknown


def _surely_matched(rule: PolicyRule, access: Access, targets: Targets) -> Targets:
    """For a rule that exempts."""
    if rule.target_type in ("data", "resource"):
        return {name for name in targets if name and is_within(rule.pattern, name)}
    if rule.target_type == "tool":
        sure = glob_matches(rule.pattern, access.tool)
    elif access.operations:
        sure = all(glob_matches(rule.pattern, name) for name in access.operations)
    elif access.operations is None:
        sure = rule.pattern == "*"
    else:
        sure = any(glob_matches(rule.pattern, name) for name in (access.tool, access.verb) if name)
    return targets if sure else set()


def _forbidden(
    policy: Policy, rule: PolicyRule, access: Access, unknown: Unknown | None
) -> Violation:
    what = "covers" if policy.type == "confirmation_required" else "forbids"
    cause = f"The policy '{policy.id}' {what} this call of '{access.tool}'"
    if rule.target_type != "tool":
        cause += f" ({rule.target_type} '{rule.pattern}')"
    if rule.condition:
        cause += f" when `{rule.condition}`"
    if unknown:
        return Violation(policy, rule, unknown.code, f"{cause}, {unknown.words}")
    return Violation(policy, rule, "policy", cause)


def _no_run(policy: Policy, rule: PolicyRule, limit: Limit) -> Violation:
    cause = (
        f"The policy '{policy.id}' has a limit of {limit}, and this call names no run. "
        "Send the same `run_id` with every call of one job."
    )
    return Violation(policy, rule, "run_id_required", cause, uncountable=True)


def _past_limit(policy: Policy, rule: PolicyRule, meter: Meter, wait: float | None) -> Violation:
    limit = meter.limit
    cause = f"The policy '{policy.id}' has reached its limit of {limit}."
    if limit.sum:
        cause = f"With this call, the policy '{policy.id}' would pass its limit of {limit}."
    if wait is None or policy.mode != "block":
        return Violation(policy, rule, "limit", cause)
    seconds = max(math.ceil(wait), 1)
    return Violation(policy, rule, "limit", f"{cause} Try again in {seconds} s.", seconds)
