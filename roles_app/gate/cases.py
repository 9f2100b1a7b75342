"""A spec's own tests: example calls and handoffs, each with the answer that its author expects."""

from collections.abc import Iterator
from typing import Annotated, Any, NamedTuple

from pydantic import Field, TypeAdapter, ValidationError

from handoffs.domain import payloads
from handoffs.domain.kinds import Rules
from handoffs.domain.requests import Name, Strict
from handoffs.domain.stages import Route
from roles_app.gate import judge
from roles_app.gate.facts import fired_by_call, stated_by
from roles_app.gate.requests import Targets, ToolCall
from roles_app.gate.rulings import DENY, PENDING, Ruling, Situation, Verdict, listed
from roles_app.gate.stages import Unroutable, rule_stages, stages_of
from roles_app.spec import MAX_BYTES, Condition, Role, Spec, ToolRule, reader
from roles_app.spec.findings import Findings, Unreadable
from roles_app.spec.notation import slug
from roles_app.spec.schema.base import Many


class Expected(Strict):
    verdict: Verdict | None = None
    code: str | None = None
    teams: Annotated[Many[str], Field(strict=False)] | None = None


class _Case(Strict):
    name: Annotated[str, Field(min_length=1)]
    role: Name | None = None
    expect: Expected


class ToolCase(_Case):
    tool: Name
    arguments: dict[str, Any] = {}
    facts: dict[str, Any] = {}
    reads: Targets | None = None
    writes: Targets | None = None
    operation: Name | None = None


class KindCase(_Case):
    kind: Name
    payload: dict[str, Any] = {}


class Result(NamedTuple):
    name: str
    line: int
    misses: list[str]
    reason: str
    reached: set[str]


def run_cases(spec: Spec, data: bytes) -> list[Result]:
    """Each is the first call of a new run. Raises Unreadable for a file that is not cases."""
    found = Findings()
    text = reader.decode(data, max_bytes=MAX_BYTES)
    cases = reader.read(text, found, max_weight=2 * MAX_BYTES, bare_keys=False)
    for finding in found.in_order():
        if finding.level == "error":
            raise Unreadable(finding.code, finding.line, finding.message)
    if not isinstance(cases, list) or not cases:
        raise Unreadable("not-cases", 1, "Write a YAML list with at least one case.")
    return [_run(spec, cases, number) for number in range(len(cases))]


def _run(spec: Spec, cases: list[Any], number: int) -> Result:
    written, line = reader.plain(cases[number]), reader.line_of(cases, [number])
    shape = KindCase if isinstance(written, dict) and "kind" in written else ToolCase
    try:
        case: Any = TypeAdapter(shape).validate_python(written)
        if not (expected := case.expect.model_dump(exclude_none=True)):
            raise ValueError("`expect` needs `verdict`, `code` or `teams`.")
        ruling, reached = (_ask if shape is KindCase else _call)(spec, case)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "A case"
        line = reader.line_of(cases, [number, *first["loc"]])
        raise Unreadable("bad-case", line, f"{where}: {first['msg']}.") from None
    except ValueError as error:
        raise Unreadable("bad-case", line, str(error)) from None
    if "teams" in expected:
        expected["teams"] = [
            team if team in spec.teams else slug(team) for team in expected["teams"]
        ]
    teams = [stage.team for stage in ruling.stages] if ruling.verdict == PENDING else []
    got = {"verdict": ruling.verdict, "code": ruling.code, "teams": teams}
    misses = [
        f"{key} is {_shown(got[key])}, not {_shown(value)}"
        for key, value in expected.items()
        if got[key] != value
    ]
    return Result(case.name, line, misses, ruling.reason, set(reached))


def _shown(value: object) -> object:
    return f"[{', '.join(value)}]" if isinstance(value, list) else value


def _call(spec: Spec, case: ToolCase) -> tuple[Ruling, Iterator[str]]:
    role = _role(spec, case.role)
    sent = case.model_dump(exclude={"name", "role", "expect"})
    call = ToolCall(run_id="case", **sent)
    owed = tuple(t.kind for t in spec.holding[role.id] if fired_by_call(t, role.id, call))
    stated = dict.fromkeys(owed, stated_by(call))
    ruling = judge(spec, role.id, call, Situation(owed=owed, stated=stated))
    return ruling, _reached_by_call(role, case, ruling)


def _role(spec: Spec, named: str | None) -> Role:
    """A misspelt role is denied everything, so a case that expects a denial would pass."""
    own = [id for id, role in spec.roles.items() if not role.built_in]
    id = named or (own[0] if len(own) == 1 else spec.default_role)
    if id not in own:
        raise ValueError(f"`role` must be one of: {listed(own)}.")
    return spec.roles[str(id)]


def _ask(spec: Spec, case: KindCase) -> tuple[Ruling, Iterator[str]]:
    role = case.role and _role(spec, case.role).id
    known = [kind for kind in _declared(spec) if role in (None, kind.role)]
    kind = next((kind for kind in known if kind.id == case.kind), None)
    if kind is None:
        raise ValueError(f"`kind` must be one of: {listed(kind.id for kind in known)}.")
    closed, name = not kind.any_payload, f"{kind.role}: handoff {kind.id}"
    for field, message in payloads.field_errors(
        kind.fields, case.payload, at="payload", closed=closed
    ):
        return Ruling(DENY, "invalid", f"{field}: {message}"), iter(())
    try:
        stages = stages_of(kind, case.payload)
    except Unroutable as error:
        return Ruling(DENY, "unevaluable", str(error)), iter(())
    ruling = Ruling(PENDING, "needs_approval", "People must agree.", route=Route.of(stages))
    return ruling, iter([name, *(f"{name}, stage {stage.id}" for stage in stages)])


def _declared(spec: Spec) -> list[Rules]:
    return [kind for kind in spec.kinds if kind.hook is None]


def _reached_by_call(role: Role, case: ToolCase, ruling: Ruling) -> Iterator[str]:
    values = case.facts | {"facts": case.facts, "arguments": case.arguments}
    values |= {"tool": case.tool, "role": role.id}
    for rule in role.tool_rules:
        if not rule.matches(case.tool):
            continue
        yield (name := f"{role.id}: tool {rule.id}")
        held = [key for key, test in _conditions(rule) if test.evaluate(values).value]
        yield from (f"{name}, {key}" for key in held)
        if ruling.verdict == PENDING and rule.kind and ("ask_when" in held or not rule.ask_when):
            stages = rule_stages(rule, values)
            prefix = name if rule.runs else f"{role.id}: handoff {rule.kind.id}"
            yield from (prefix, *(f"{prefix}, stage {stage.id}" for stage in stages))
    for policy in role.policies:
        for each in policy.rules:
            counted = any((m.policy, m.rule) == (policy.id, each.id) for m in ruling.meters)
            if counted or f"{policy.mode}:{policy.id}:{each.id}" in ruling.flags:
                yield f"{role.id}: policy {policy.id}, rule {each.id}"


def _conditions(rule: ToolRule) -> list[tuple[str, Condition]]:
    keys = ("deny_when", "ask_when", "confirm_when")
    return [(key, test) for key in keys if (test := getattr(rule, key))]


def unreached(spec: Spec, results: list[Result]) -> list[str]:
    """The rules, conditions and stages that no case set off."""
    reached = {name for result in results for name in result.reached}
    return [name for name in dict.fromkeys(_rules(spec)) if name not in reached]


def _rules(spec: Spec) -> Iterator[str]:
    def with_stages(name: str, kind: Rules | None) -> list[str]:
        return [name, *(f"{name}, stage {stage.id}" for stage in (kind.stages if kind else ()))]

    for kind in _declared(spec):
        yield from with_stages(f"{kind.role}: handoff {kind.id}", kind)
    for role in spec.roles.values():
        for rule in role.tool_rules:
            if not (rule.from_tier or role.built_in or role.human):
                name = f"{role.id}: tool {rule.id}"
                yield from with_stages(name, rule.kind if rule.runs else None)
                yield from (f"{name}, {key}" for key, _ in _conditions(rule))
        for policy in role.policies:
            restricting = (each.id for each in policy.rules if each.restricts)
            yield from (f"{role.id}: policy {policy.id}, rule {id}" for id in restricting)
