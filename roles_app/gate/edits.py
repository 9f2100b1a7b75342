"""A tool call as it stands after a reviewer's edit."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from handoffs.domain import jsontext, paths
from handoffs.domain.paths import MISSING
from roles_app.gate.requests import ToolCall
from roles_app.gate.stages import condition_of, rule_stages
from roles_app.gate.tools import conditions_on
from roles_app.spec import Condition, Role


def with_arguments(role: Role | None, call: ToolCall, arguments: dict[str, Any]) -> ToolCall:
    """A fact that only repeats an argument follows its edit, so a limit on either sees the edit.

    A condition that reads both, as in `arguments.amount > facts.amount`, shows that they differ.
    """
    facts = deepcopy(call.facts)
    read = [condition.names for condition in _conditions(role, call.tool)] if role else []
    apart = {
        paths.split(fact)
        for names in read
        for fact in (name.removeprefix("facts.") for name in names)
        if f"arguments.{fact}" in names
    }

    def follow(own: dict[str, Any], path: paths.Path) -> None:
        for key, fact in own.items():
            at = (*path, key)
            sent, edited = paths.get(call.arguments, at), paths.get(arguments, at)
            if sent is MISSING or edited is MISSING or at in apart:
                continue
            if isinstance(fact, dict) and isinstance(edited, dict):
                follow(fact, at)
            elif jsontext.same(fact, sent):
                own[key] = edited

    follow(facts, ())
    reads, writes = (_targets(own, call.arguments, arguments) for own in (call.reads, call.writes))
    changes = {"arguments": arguments, "facts": facts, "reads": reads, "writes": writes}
    return call.model_copy(update=changes)


def _targets(
    named: list[str] | None, sent: dict[str, Any], edited: dict[str, Any]
) -> list[str] | None:
    """Where an argument was one of these targets, what it is edited to is one too."""
    if not named:
        return named
    before = set(_texts(sent))
    places = {place for place, text in before if text in named}
    added = (own for own in _texts(edited) if own not in before)
    return list(dict.fromkeys([*named, *(text for place, text in added if place in places)]))


def _texts(value: Any, place: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], str]]:
    """Each text, with the keys that lead to it. The rows of a list share a place."""
    if isinstance(value, str):
        yield place, value
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield from _texts(inner, (*place, key))
    elif isinstance(value, list):
        for row in value:
            yield from _texts(row, place)


def _conditions(role: Role, tool: str) -> list[Condition]:
    rules = (rule for rule in role.tool_rules if rule.matches(tool, forbids=True))
    of_stages = (condition_of(stage) for rule in rules for stage in rule_stages(rule))
    return [*conditions_on(role, tool), *filter(None, of_stages)]
