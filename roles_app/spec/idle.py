"""Rules that can never count. `check` reports them, and no page marks them as enforced."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import product
from typing import Any

from handoffs.domain import paths
from roles_app.spec.cel import dates
from roles_app.spec.cel.bands import BANDS
from roles_app.spec.cel.tree import Node
from roles_app.spec.conditions import Condition
from roles_app.spec.model.conduct import Policy, PolicyRule
from roles_app.spec.model.roles import Role
from roles_app.spec.model.tools import BUILT_IN_TOOLS, EDIT_TOOLS, glob_covers, globs_overlap

MOST_SAMPLES = 200

_LOGIC = ("_&&_", "_||_", "!_")
_COMPARISONS = ("_==_", "_!=_", "_<_", "_<=_", "_>_", "_>=_", "@in")


@lru_cache(maxsize=4096)
def never_true(condition: Condition | None, *, unless: Condition | None = None) -> bool:
    """Whether no values make it true while `unless` is false. False where that is hard to tell.

    It knows conditions that only compare names with literals, and tries the values around those.
    """
    trees = [each.tree for each in (condition, unless) if each and each.tree]
    if not (condition and condition.tree) or (unless and not unless.tree):
        return False
    options: dict[str, list[Any]] = defaultdict(lambda: [None])
    if condition.names or unless:
        for test in (test for tree in trees for test in _tests(tree)):
            if test is None:
                return False
            options[test[0]] += _around(test[1])
    nested = any(
        f"{name}.".startswith(f"{other}.") for name in options for other in {*options} - {name}
    )
    if nested or math.prod(map(len, options.values())) > MOST_SAMPLES:
        return False
    for sample in product(*options.values()):
        values: dict[str, Any] = {}
        for name, value in zip(options, sample, strict=True):
            paths.put(values, paths.split(name), value)
        excluded = unless and unless.evaluate(values).value is not False
        if condition.evaluate(values).value is True and not excluded:
            return False
    return True


def _tests(node: Node) -> Iterator[tuple[str, tuple[Any, ...]] | None]:
    """Each name with the literals that it is compared with, and None for any other test."""
    if node.op == "call" and node.value in _LOGIC:
        for child in node.args:
            yield from _tests(child)
    elif _is_name(node):
        yield node.label, (True,)
    elif node.op == "call" and node.value in _COMPARISONS:
        name, other = (
            node.args if node.value == "@in" or _is_name(node.args[0]) else node.args[::-1]
        )
        literals = other.literals if (other.op == "list") == (node.value == "@in") else None
        ordered_text = node.value[1] in "<>" and isinstance(other.value, str)
        ordered_text = ordered_text and not dates.neighbours(other.value)
        plain = all(isinstance(each, str | int | float | None) for each in literals or ())
        known = _is_name(name) and literals is not None and plain and not ordered_text
        yield (name.label, literals or ()) if known else None
    else:
        yield None


def _is_name(node: Node) -> bool:
    return all(part.op in ("name", "select") for part in node.walk())


def _around(literals: Iterable[Any]) -> Iterator[Any]:
    for literal in literals:
        if isinstance(literal, bool):
            yield from (True, False)
        elif isinstance(literal, str):
            yield from (*(BANDS if literal in BANDS else (literal,)), f"{literal}?")
            yield from dates.neighbours(literal)
        elif literal is None:
            yield 0
        else:
            yield from (literal, *(math.nextafter(literal, end) for end in (-math.inf, math.inf)))


def exempted_by(policy: Policy, rule: PolicyRule) -> PolicyRule | None:
    """An earlier `allow` that exempts every call which this rule matches."""
    for earlier in policy.rules:
        if earlier is rule:
            break
        if earlier.restricts or not (earlier.condition is None or _same_test(earlier, rule)):
            continue
        if earlier.target_type == rule.target_type:
            if glob_covers(earlier.pattern, rule.pattern):
                return earlier
        elif earlier.pattern == "*" and earlier.target_type in ("tool", "operation"):
            return earlier
    return None


def _same_test(earlier: PolicyRule, rule: PolicyRule) -> bool:
    test = earlier.condition
    return bool(test and (test.always or (rule.condition and rule.condition.cel == test.cel)))


def callable_tools(role: Role) -> list[str]:
    """The names and globs of the tools that the role, or its built-in sub-agents, may call."""
    own = [rule.id for rule in role.tool_rules]
    spawned = [tool for to in role.targets for tool in BUILT_IN_TOOLS.get(to, ())]
    return [*own, *spawned, *(EDIT_TOOLS if "Write" in own else ())]


def matches_no_tool(role: Role, rule: PolicyRule) -> bool:
    held = callable_tools(role)
    if not {*held}.isdisjoint(EDIT_TOOLS):
        held.append("Write")
    return rule.target_type == "tool" and not any(globs_overlap(rule.pattern, id) for id in held)


def is_idle(role: Role, policy: Policy, rule: PolicyRule) -> bool:
    hidden = exempted_by(policy, rule) is not None
    return hidden or never_true(rule.condition) or matches_no_tool(role, rule)
