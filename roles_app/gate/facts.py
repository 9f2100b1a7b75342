"""A step's facts: combining them, and comparing them with what a person approved."""

from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any

from handoffs.domain import jsontext, paths
from handoffs.domain.paths import MISSING, Path
from roles_app.gate.history import Acceptance
from roles_app.gate.requests import ToolCall
from roles_app.gate.sums import plain_name
from roles_app.spec import Spec, Trigger
from roles_app.spec.cel.bands import BANDS
from roles_app.spec.conditions import Evaluation

Facts = Mapping[str, Any]

MOST_DOTS = 32  # a key with more is only a key, so that none can nest without limit


def facts_in(body: str | None) -> dict[str, Any]:
    return dict(jsontext.loads(body).get("facts", {})) if body else {}


def merged(*layers: Facts) -> dict[str, Any]:
    """Later layers win, inside nested objects too. The key `a.b` stands for `b` inside `a`."""
    result: dict[str, Any] = {}
    for layer in layers:
        _overlay(result, layer)
        for name, value in layer.items():
            if 0 < name.count(".") <= MOST_DOTS:
                _overlay(result, nested(paths.split(name), value))
    return result


def nested(path: Path, value: Any) -> Any:
    for key in reversed(path):
        value = {key: value}
    return value


def _overlay(target: dict[str, Any], layer: Facts) -> None:
    for name, value in layer.items():
        if not isinstance(value, dict):
            target[name] = value
            continue
        if not isinstance(target.get(name), dict):
            target[name] = {}
        _overlay(target[name], value)


def evaluate(trigger: Trigger, facts: Facts) -> Evaluation:
    if trigger.condition is None:
        return Evaluation(False)
    return trigger.condition.evaluate({**facts, "facts": facts, "role": trigger.role})


def paths_read(trigger: Trigger) -> list[Path]:
    names = trigger.condition.names if trigger.condition else ()
    return [paths.split(name.removeprefix("facts.")) for name in names if name != "role"]


def values_read(trigger: Trigger, facts: Facts) -> list[Any]:
    """For each name, the list of its values in any letter case, or MISSING if it is left out."""
    return [
        [facts] if path == ("facts",) else values_at(facts, path) or MISSING
        for path in paths_read(trigger)
    ]


def values_at(value: Any, path: Path) -> list[Any]:
    """Whatever has that path, in any letter case."""
    if path and isinstance(value, dict):
        alike = (inner for name, inner in value.items() if _plain(name) == _plain(path[0]))
        return [found for inner in alike for found in values_at(inner, path[1:])]
    return [] if (found := paths.get(value, path)) is MISSING else [found]


def _plain(name: str) -> str:
    return name.strip().casefold()


def case_fields(spec: Spec, trigger: Trigger) -> list[Path]:
    """The payload fields that tell cases apart: those that nobody edits and it does not read."""
    kind = spec.declared_kind(trigger.kind)
    fixed = [paths.split(field.name) for field in kind.fields if not field.editable] if kind else []
    return [own for own in fixed if not _reads(trigger, own)]


def payload_fields(spec: Spec, trigger: Trigger) -> list[Path]:
    kind = spec.declared_kind(trigger.kind)
    return [paths.split(field.name) for field in kind.fields] if kind else []


def named(fields: Sequence[Path], facts: Facts) -> tuple[Path, ...]:
    """Those of the fields that the facts state."""
    return tuple(path for path in fields if values_at(facts, path))


def without_nulls(facts: Facts) -> dict[str, Any]:
    return {
        name: without_nulls(value) if isinstance(value, dict) else value
        for name, value in facts.items()
        if value is not None
    }


def edits_what_is_read(acceptance: Acceptance, trigger: Trigger) -> bool:
    return any(_reads(trigger, field) for field in acceptance.edited)


def _reads(trigger: Trigger, field: Path) -> bool:
    return any(field[: len(path)] == path[: len(field)] for path in paths_read(trigger))


def is_other_case(fields: Sequence[Path], one: Facts, other: Facts) -> bool:
    """Whether both state one of these fields, and differ in it."""
    return any(
        not jsontext.same(own, theirs)
        for path in fields
        for own in values_at(one, path)
        for theirs in values_at(other, path)
    )


def may_be_same_case(fields: Sequence[Path], one: Facts, other: Facts) -> bool:
    """Whether they differ only in how these fields are written, as 1001 and "1001" do."""
    return all(
        _may_be_same(own, theirs)
        for path in fields
        for own in values_at(one, path)
        for theirs in values_at(other, path)
    )


def _may_be_same(one: Any, other: Any) -> bool:
    if isinstance(one, dict) and isinstance(other, dict):
        return all(_may_be_same(one[key], other[key]) for key in one.keys() & other.keys())
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_may_be_same, one, other))
    if isinstance(one, bool) and isinstance(other, bool):
        return one == other
    names = plain_name(one), plain_name(other)
    return None in names or names[0] == names[1]


def mentions(trigger: Trigger, facts: Facts) -> bool:
    """Whether the facts have anything that the trigger reads."""
    names = {_plain(name.partition(".")[0]) for name in facts} | ({"facts"} if facts else set())
    return any(_plain(path[0]) in names for path in paths_read(trigger))


def surely_fires(trigger: Trigger, facts: Facts) -> bool:
    """Whether these facts fire it, whatever is added to them later."""
    facts = merged(facts)
    if not mentions(trigger, facts):
        return False
    value = evaluate(trigger, facts).value
    return value is True or (value is None and MISSING not in values_read(trigger, facts))


def stated_by(call: ToolCall) -> list[Facts]:
    """Its facts and its arguments together. Where the two disagree, each counts."""
    return [merged(call.facts, call.arguments), merged(call.arguments, call.facts)]


def filled_in(fields: Sequence[Path], stated: Facts, earlier: Facts) -> Facts:
    """Adds those of the fields that a call leaves out, from the facts of earlier steps."""
    known = ((path, paths.get(earlier, path)) for path in fields)
    return merged(*(nested(path, value) for path, value in known if value is not MISSING), stated)


def fires_on_unstated_band(trigger: Trigger, statements: Sequence[Facts]) -> bool:
    """Whether a confidence band that none of these states could fire it.

    Another fact may not have been found out yet. A band always has a value, if only `unknown`.
    """
    stated = merged(*statements)
    names = trigger.condition.bands if trigger.condition else ()
    bands = (paths.split(name.removeprefix("facts.")) for name in names)
    unstated = [path for path in bands if paths.get(stated, path) is MISSING]
    return bool(unstated) and any(
        surely_fires(trigger, merged(stated, *(nested(path, band) for path in unstated)))
        for band in BANDS
    )


def fires_for(trigger: Trigger, role: str, sent: Facts, values: Facts) -> bool:
    """Whether a call needs an acceptance for its values, which add earlier facts to those it sent.

    A call that states anything that the trigger reads must show it to be false. A role need not
    know the band of another role's trigger.
    """
    if mentions(trigger, sent) and evaluate(trigger, values).value is not False:
        return True
    is_unsure = trigger.role == role and fires_on_unstated_band(trigger, [values])
    return is_unsure or surely_fires(trigger, values)


def fired_by_call(trigger: Trigger, role: str, call: ToolCall) -> bool:
    """For the first thing that a run does."""
    return any(fires_for(trigger, role, sent, sent) for sent in stated_by(call))


def approved_facts(acceptance: Acceptance) -> dict[str, Any]:
    given = ((path, value) for path, value in acceptance.values.items() if value is not MISSING)
    return merged(*(nested(path, value) for path, value in given))


def differences(acceptance: Acceptance, facts: Facts) -> Iterator[str]:
    """The facts that contradict the approved values. Null agrees with a field that was left out."""
    whole = merged(facts)
    for path, approved in acceptance.values.items():
        shown = None if approved is MISSING else approved
        stated = (*_given(facts, path), *_in_any_spelling(whole, path))
        if any(not jsontext.same(fact, shown) for fact in stated):
            yield ".".join(path)
    yield from _beyond_assessed(acceptance, whole)


def approves(acceptance: Acceptance, statements: Sequence[Facts]) -> bool:
    return not any(name for facts in statements for name in differences(acceptance, facts))


def _beyond_assessed(acceptance: Acceptance, facts: Facts) -> list[str]:
    """People who were not shown a value have approved only the case that was assessed."""
    if (assessed := acceptance.assessed) is None:
        return []
    edits = [acceptance.values[path] for path in acceptance.edited]

    def fits(fact: Any, known: Sequence[Any]) -> bool:
        if any(jsontext.same(fact, value) for value in (*known, *edits) if value is not MISSING):
            return True
        # An edit may have lowered a total that the agent works out from the payload.
        return bool(edits) and _is_number(fact) and any(_is_number(n) and fact < n for n in known)

    changed = [
        ".".join(path)
        for path, known in assessed.values.items()
        if not all(fits(fact, known) for fact in values_at(facts, path))
    ]
    if not changed:
        return []
    latest = (
        nested(path, own[0]) for path, own in assessed.values.items() if own[0] is not MISSING
    )
    whole = merged(*latest, approved_facts(acceptance), facts)
    return [] if evaluate(assessed.trigger, whole).value is False else changed


def _is_number(value: Any) -> bool:
    return type(value) in (int, float, Decimal)


def _in_any_spelling(value: Any, path: Path) -> Iterator[Any]:
    """What is sent for a path in any letter case, or in place of an object on the way to it."""
    if not path or not isinstance(value, dict | list):
        yield value
    elif isinstance(value, dict):
        # Two fields may differ only in case, and each is then compared with its own.
        alike = (name for name in value if _plain(name) == _plain(path[0]))
        for name in path[:1] if path[0] in value else alike:
            yield from _in_any_spelling(value[name], path[1:])
    elif (row := paths.get(value, path[:1])) is not MISSING:
        yield from _in_any_spelling(row, path[1:])
    else:
        yield value


def changes_left_out(
    acceptance: Acceptance, fields: Sequence[Path], earlier: Facts, facts: Facts
) -> Iterator[str]:
    """The fields that were assessed as one value and approved as another, and are not stated."""
    approved, stated = approved_facts(acceptance), merged(facts)
    for path in fields:
        values = paths.get(earlier, path), paths.get(approved, path)
        if MISSING not in values and not jsontext.same(*values) and not _given(stated, path):
            yield ".".join(path)


def edits_left_out(acceptance: Acceptance, facts: Facts) -> Iterator[str]:
    """An agent that leaves an edited value out may be about to use its own."""
    return (".".join(path) for path in acceptance.edited if not _given(facts, path))


def _given(facts: Facts, path: Path) -> list[Any]:
    spellings = (paths.get(facts, path), facts.get(".".join(path), MISSING))
    return [fact for fact in spellings if fact is not MISSING]
