"""The gate inventory and the exception register. Each line says whether a machine holds to it."""

from collections.abc import Iterator
from typing import NamedTuple

from handoffs.domain import jsontext
from handoffs.domain.kinds import Rules
from handoffs.domain.stages import Stage
from roles_app.conduct import holdings, wording
from roles_app.gate.prohibitions import is_forbidden, try_example
from roles_app.gate.rulings import sentences
from roles_app.pages.workflows.maps import stage_condition, team_name
from roles_app.spec import Condition, Policy, PolicyRule, Role, Spec, idle
from roles_app.spec.notation import duration_text


class Force(NamedTuple):
    label: str
    tone: str
    icon: str


ENFORCED = Force("Enforced", "ok", "shield-check")
RECORDED = Force("Recorded only", "info", "flag")
SHOWN = Force("Shown only", "warn", "info")
IDLE = Force("Never applies", "warn", "triangle-alert")
EXEMPTION = Force("Exemption", "info", "info")
TESTED = Force("Tested", "ok", "shield-check")
FAILING = Force("Fails a test", "warn", "triangle-alert")


class Gate(NamedTuple):
    name: str
    id: str
    role: Role | None
    when: str
    force: Force
    decider: str
    terms: list[str]
    kind: Rules | None = None
    resumes: tuple[str, ...] = ()
    when_note: str = ""  # the author's notes in brackets
    resumes_note: str = ""


class Restriction(NamedTuple):
    sort: str
    text: str
    force: Force


def _gate(spec: Spec, kind: Rules, role: Role | None, when: str) -> Gate:
    teams = ", ".join(dict.fromkeys(team_name(spec, stage.team) for stage in kind.all_stages))
    terms = [*_stage_terms(spec, kind)] or [*_terms(spec, kind, kind.all_stages[0])]
    return Gate(kind.name, kind.id, role, when, ENFORCED, teams, terms, kind)


def _stage_terms(spec: Spec, kind: Rules) -> Iterator[str]:
    for number, stage in enumerate(kind.stages, 1):
        teams = " or ".join(team_name(spec, team) for team in stage.teams)
        yield ". ".join(
            [f"Stage {number}, {stage_condition(stage)}: {teams}", *_terms(spec, kind, stage)]
        )


def _terms(spec: Spec, kind: Rules, stage: Stage) -> Iterator[str]:
    sla = stage.sla
    clock = " of the site's working time"
    if sla.calendar:
        clock = f" on the calendar {sla.calendar.name}" if sla.calendar.name else ""
    yield f"Within {duration_text(sla.within)}{clock}"
    if stage.approvals > 1:
        yield f"{stage.approvals} different people"
    for step in sla.escalate:
        late = f"{duration_text(step.after)} late" if step.after else "Once late"
        yield f"{late}: also {team_name(spec, step.to)}"
    if sla.expire_after is not None:
        ending = f"falls back to {kind.on_expiry}" if kind.on_expiry else "expires"
        yield f"{duration_text(sla.expire_after)} late: {ending}"


def gates_of(spec: Spec, role: Role) -> Iterator[Gate]:
    for kind in spec.declared_kinds:
        if kind.role == role.id:
            yield _declared(spec, role, kind)
    for rule in role.tool_rules:
        if rule.kind:
            gate = _gate(spec, rule.kind, role, f"{rule.id}: {wording.tool_terms(rule)}")
            yield gate._replace(force=_force(rule.ask_when, unless=rule.deny_when))
        elif rule.confirmed_by:
            when, terms = wording.tool_terms(rule), [f"Within {duration_text(rule.timeout)}"]
            decider = f"An agent: {spec.roles[rule.confirmed_by].name}"
            yield Gate(f"Confirm {rule.id}", "", role, when, ENFORCED, decider, terms)
    names = ", ".join(policy.id for policy in role.policies if policy.mode == "confirm")
    if names and (asking := role.confirmation_kind):
        gate = _gate(spec, asking, role, f"A call falls under the policy {names}.")
        live = any(policy_force(role, p) is ENFORCED for p in role.policies if p.mode == "confirm")
        yield gate._replace(force=ENFORCED if live else IDLE)
    for each in role.delegation.rules:
        if each.kind:
            tasks, to = ", ".join(each.task_patterns), ", ".join(each.target_roles)
            condition = f" when `{each.condition}`" if each.condition else ""
            gate = _gate(spec, each.kind, role, f"A task matching {tasks} goes to {to}{condition}.")
            yield gate._replace(force=_force(each.condition) if tasks and to else IDLE)
    yield from _steps_of_people(spec, role)


def _declared(spec: Spec, role: Role, kind: Rules) -> Gate:
    trigger = spec.triggers[kind.id]
    condition, after = trigger.condition, " or ".join(trigger.sources)
    recorded = any(id in spec.steps and spec.steps[id].recorders for id in trigger.sources)
    gated = [id for id in trigger.branches if id in spec.steps and kind.id in spec.steps[id].gates]
    force = _force(condition) if condition and condition.checked and recorded else SHOWN
    if trigger.mandatory:
        when = f"Every time, before {' or '.join(gated or trigger.branches)}."
    elif condition:
        test = f"`{condition}`" if condition.checked else f"“{condition}”"
        when = f"After {after}, when {test}" if after else f"When {test}"
    else:
        when = "When the agent sees fit."
    return _gate(spec, kind, role, when)._replace(
        force=ENFORCED if gated else force,
        resumes=trigger.branches,
        when_note=condition.note if condition else "",
        resumes_note=trigger.branch_note,
    )


def _steps_of_people(spec: Spec, role: Role | None) -> Iterator[Gate]:
    for step in spec.steps.values():
        if step.kind and step.owner == (role and role.id):
            yield _gate(spec, step.kind, role, "Always: no agent may take this step.")


def gate_inventory(spec: Spec) -> Iterator[Gate]:
    for role in spec.roles.values():
        yield from gates_of(spec, role)
    yield from _steps_of_people(spec, None)
    yield _gate(spec, spec.anomaly_kind, None, "An agent tries a step that the spec lacks.")
    yield _gate(spec, spec.finding_kind, None, "A finding has no orchestrator to go to.")


def _force(condition: Condition | None, *, unless: Condition | None = None) -> Force:
    return IDLE if idle.never_true(condition, unless=unless) else ENFORCED


def _rule_force(role: Role, policy: Policy, rule: PolicyRule) -> Force:
    if idle.is_idle(role, policy, rule) or not any(each.restricts for each in policy.rules):
        return IDLE
    if not rule.restricts:
        return EXEMPTION
    return ENFORCED if policy.mode in ("block", "confirm") else RECORDED


def policy_force(role: Role, policy: Policy) -> Force:
    forces = (_rule_force(role, policy, rule) for rule in policy.rules if rule.restricts)
    return next((force for force in forces if force is not IDLE), IDLE)


def _prohibition(spec: Spec, role: Role, text: str) -> Restriction:
    examples = [each for each in role.examples if each.prohibition == text]
    if not examples:
        return Restriction("Prohibition", sentences(text, "It has no example calls"), SHOWN)
    failing = [each for each in examples if not is_forbidden(try_example(spec, role.id, each))]
    names = ", ".join(dict.fromkeys(each.name for each in failing or examples))
    said = sentences(text, f"{'Not denied' if failing else 'Denied'}: {names}")
    return Restriction("Prohibition", said, FAILING if failing else TESTED)


def restrictions_of(spec: Spec, role: Role) -> Iterator[Restriction]:
    if role.human:
        yield Restriction("A person's role", "No agent can act in it.", ENFORCED)
    for rule in holdings.blocked_tools(role):
        yield Restriction("Blocked tool", sentences(rule.id, rule.scope_constraint), ENFORCED)
    for rule in role.tool_rules:
        if rule.deny_when:
            text = f"{rule.id} is denied when `{rule.deny_when}`"
            yield Restriction("Ceiling", text, _force(rule.deny_when))
    if not role.delegation.enabled:
        yield Restriction("Delegation", "It may give work to nobody.", ENFORCED)
    if budget := wording.budget_terms(role.delegation.budget):
        yield Restriction("Delegation budget", sentences(budget), ENFORCED)
    for policy in role.policies:
        for each in policy.rules:
            text = sentences(wording.policy_rule(policy, each), each.reason)
            yield Restriction(f"Policy {policy.id}", text, _rule_force(role, policy, each))
            for name, value in each.attributes.items():
                text = f"{each.pattern}: {name} is {jsontext.dumps(value)}"
                yield Restriction(f"Policy {policy.id}", text, SHOWN)
    for text in role.card.prohibited_actions:
        yield _prohibition(spec, role, text)
    for rule in role.tool_rules:
        if rule.scope_constraint and rule.invocation != "blocked":
            yield Restriction("Tool scope", f"{rule.id}: {rule.scope_constraint}", SHOWN)
    for text in role.card.output_constraints:
        yield Restriction("Output", text, SHOWN)
