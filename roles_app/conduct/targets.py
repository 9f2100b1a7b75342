"""How a metric's value stands against its target and thresholds."""

import operator
from decimal import Decimal
from typing import Literal

from roles_app.spec import Target

Status = Literal["no-target", "no-data", "collecting", "met", "missed", "warning", "critical"]

_BEST_FIRST = ("met", "missed", "warning", "critical")
_MEETS = {
    ">=": operator.ge,
    "<=": operator.le,
    "==": operator.eq,
    ">": operator.gt,
    "<": operator.lt,
}


def status_of(target: Target | None, value: Decimal | None) -> Status:
    if value is None:
        return "no-data"
    if target is None:
        return "no-target"
    if _past(target, target.critical_threshold, value):
        return "critical"
    if _past(target, target.warning_threshold, value):
        return "warning"
    return "met" if _MEETS[target.operator](value, target.value) else "missed"


def _past(target: Target, threshold: Decimal | None, value: Decimal) -> bool:
    if threshold is None:
        return False
    return value < threshold if is_floor(target, threshold) else value > threshold


def is_floor(target: Target, threshold: Decimal) -> bool:
    return threshold < target.value if target.operator == "==" else ">" in target.operator


def badness(target: Target, value: Decimal) -> tuple[int, Decimal]:
    """Sorts the worst value last."""
    excess = value - target.value
    worse = {">": -excess, "<": excess, "=": abs(excess)}[target.operator[0]]
    return _BEST_FIRST.index(status_of(target, value)), worse


def judged_percentile(target: Target | None) -> int:
    """A distribution meets its target when 95 values in 100 do."""
    return {">": 5, "<": 95, "=": 50}[target.operator[0]] if target else 95
