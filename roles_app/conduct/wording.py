"""A spec's rules as sentences, for the system prompt and for pages alike."""

from decimal import Decimal

from roles_app.gate.rulings import listed
from roles_app.spec import Action, Behavior, Budget, Metric, Policy, PolicyRule, ToolRule

MODES = {
    "block": "is denied",
    "confirm": "needs a person's confirmation",
    "warn": "is allowed with a warning",
    "audit": "is allowed and noted",
}
_OPERATORS = {">=": "at least", "<=": "at most", "==": "exactly", ">": "over", "<": "under"}
_UNITS = ((86_400, "d"), (3600, "h"), (60, "min"), (1, "s"))


def trimmed(value: Decimal) -> Decimal:
    """Without trailing zeros, and without rounding."""
    text = f"{value:f}"
    return Decimal(text.rstrip("0").rstrip(".") if "." in text else text)


def span(seconds: int) -> str:
    """Exact, in the largest unit that fits."""
    size, unit = next(pair for pair in _UNITS if seconds % pair[0] == 0)
    return f"{seconds // size} {unit}"


def tool_terms(rule: ToolRule) -> str:
    if rule.invocation == "blocked":
        return "Blocked."
    if rule.invocation == "human-approval":
        terms = "A person approves each call"
        if not rule.runs:
            terms = "A person answers in its place"
        elif rule.kind is None:
            terms = "A person uses it"
        terms += f" when `{rule.ask_when}`." if rule.ask_when else "."
        if rule.autonomy:
            terms += f" Spot checks can be earned: {rule.autonomy.terms}"
        if rule.kind and rule.kind.grants:
            terms += " One approval may also cover later calls in its run."
    elif rule.invocation == "auto":
        terms = "Runs without approval."
    elif rule.confirm_when:
        otherwise = f"{rule.confirmed_by} decides" if rule.confirmed_by else "it is denied"
        terms = f"Confirmed when `{rule.confirm_when}`; otherwise {otherwise}."
    elif rule.confirmed_by:
        terms = f"The role {rule.confirmed_by} confirms each call."
    else:
        terms = "Nobody confirms it: it runs unless a policy or a target forbids the call."
    return f"{terms} Denied when `{rule.deny_when}`." if rule.deny_when else terms


def policy_rule(policy: Policy, rule: PolicyRule) -> str:
    subject = f"the {rule.target_type} {rule.pattern}"
    if rule.pattern == "*":
        subject = f"any {rule.target_type}"
    when = f" when `{rule.condition}`" if rule.condition else ""
    if rule.limits:
        limits = " or ".join(map(str, rule.limits))
        return f"Past {limits}, use of {subject} {MODES[policy.mode]}{when}."
    if not rule.restricts:
        return f"Use of {subject} is exempt from this policy's later rules{when}."
    return f"Use of {subject} {MODES[policy.mode]}{when}."


def behavior_trigger(behavior: Behavior) -> str:
    schedule = behavior.schedule
    if behavior.trigger == "condition":
        return f"When `{behavior.condition}`"
    if schedule and schedule.cron:
        words = f"On the schedule `{schedule.cron}` ({schedule.time_zone or 'site time'})"
    elif schedule and schedule.event:
        side = "before" if schedule.offset < 0 else "after"
        words = f"{span(abs(schedule.offset))} {side} the event {schedule.event}"
    elif schedule:
        words = f"Never: {schedule.text} names no event"
    else:
        words = f"On the event {behavior.event}" if behavior.trigger == "event" else "On request"
    return f"{words}, if `{behavior.condition}`" if behavior.condition else words


def behavior_action(action: Action) -> str:
    if action.type == "tool_call":
        return f"Call {action.tool}"
    return f"Carry out {action.workflow}" if action.type == "workflow" else action.message


def metric_target(metric: Metric) -> str:
    if (target := metric.target) is None:
        return ""
    words = f"{_OPERATORS[target.operator]} {trimmed(target.value):,f} {metric.unit}".strip()
    return f"{words} over {span(target.period)}" if target.period else words


def budget_terms(budget: Budget) -> str:
    limits = (
        (budget.max_concurrent, "at a time"),
        (budget.max_daily, "in 24 hours"),
        (budget.max_tokens, "tokens in 24 hours"),
        (budget.max_cost, f"{budget.currency or 'in cost'} in 24 hours"),
    )
    terms = [f"{most:,} {words}" for most, words in limits if most is not None]
    return listed(terms) if terms else ""
