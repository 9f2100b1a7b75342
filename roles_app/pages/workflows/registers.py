"""The gate inventory and the exception register. Each line says whether a machine holds to it."""

from collections.abc import Iterator
from typing import NamedTuple

from handoffs.domain import jsontext
from handoffs.domain.kinds import Rules
from roles_app.conduct import holdings, wording
from roles_app.gate.rulings import sentences
from roles_app.pages.workflows.maps import team_name
from roles_app.spec import Policy, Role, Spec
from roles_app.spec.notation import duration_text


class Force(NamedTuple):
    label: str
    tone: str
    icon: str


ENFORCED = Force("Enforced", "ok", "shield-check")
RECORDED = Force("Recorded only", "info", "flag")
SHOWN = Force("Shown only", "warn", "info")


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
    team = team_name(spec, kind.sla.team)
    return Gate(kind.name, kind.id, role, when, ENFORCED, team, [*_terms(spec, kind)], kind)


def _terms(spec: Spec, kind: Rules) -> Iterator[str]:
    sla = kind.sla
    clock = " of the site's working time"
    if sla.calendar:
        clock = f" on the calendar {sla.calendar.name}" if sla.calendar.name else ""
    yield f"Within {duration_text(sla.within)}{clock}"
    if kind.approvals > 1:
        yield f"{kind.approvals} different people"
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
            yield _gate(spec, rule.kind, role, f"{rule.id}: {wording.tool_terms(rule)}")
        elif rule.confirmed_by:
            when, terms = wording.tool_terms(rule), [f"Within {duration_text(rule.timeout)}"]
            decider = f"An agent: {spec.roles[rule.confirmed_by].name}"
            yield Gate(f"Confirm {rule.id}", "", role, when, ENFORCED, decider, terms)
    if asking := role.confirmation_kind:
        names = ", ".join(policy.id for policy in role.policies if policy.mode == "confirm")
        yield _gate(spec, asking, role, f"A call falls under the policy {names}.")
    for each in role.delegation.rules:
        if each.kind:
            tasks, to = ", ".join(each.task_patterns), ", ".join(each.target_roles)
            condition = f" when `{each.condition}`" if each.condition else ""
            yield _gate(spec, each.kind, role, f"A task matching {tasks} goes to {to}{condition}.")
    yield from _steps_of_people(spec, role)


def _declared(spec: Spec, role: Role, kind: Rules) -> Gate:
    trigger = spec.triggers[kind.id]
    condition, after = trigger.condition, " or ".join(trigger.steps)
    checked = bool(condition and condition.checked and trigger.steps)
    if trigger.mandatory:
        gated = [id for id in trigger.branches if kind.id in spec.steps[id].gates]
        when = f"Every time, before {' or '.join(gated or trigger.branches)}."
    elif condition:
        test = f"`{condition}`" if condition.checked else f"“{condition}”"
        when = f"After {after}, when {test}" if after else f"When {test}"
    else:
        when = "When the agent sees fit."
    return _gate(spec, kind, role, when)._replace(
        force=ENFORCED if trigger.mandatory or checked else SHOWN,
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


def policy_force(policy: Policy) -> Force:
    return ENFORCED if policy.mode in ("block", "confirm") else RECORDED


def restrictions_of(role: Role) -> Iterator[Restriction]:
    if role.human:
        yield Restriction("A person's role", "No agent can act in it.", ENFORCED)
    for rule in holdings.blocked_tools(role):
        yield Restriction("Blocked tool", sentences(rule.id, rule.scope_constraint), ENFORCED)
    for rule in role.tool_rules:
        if rule.deny_when:
            yield Restriction("Ceiling", f"{rule.id} is denied when `{rule.deny_when}`", ENFORCED)
    if not role.delegation.enabled:
        yield Restriction("Delegation", "It may give work to nobody.", ENFORCED)
    if budget := wording.budget_terms(role.delegation.budget):
        yield Restriction("Delegation budget", sentences(budget), ENFORCED)
    for policy in role.policies:
        for each in policy.rules:
            text = sentences(wording.policy_rule(policy, each), each.reason)
            yield Restriction(f"Policy {policy.id}", text, policy_force(policy))
            for name, value in each.attributes.items():
                text = f"{each.pattern}: {name} is {jsontext.dumps(value)}"
                yield Restriction(f"Policy {policy.id}", text, SHOWN)
    for text in role.card.prohibited_actions:
        yield Restriction("Prohibition", text, SHOWN)
    for rule in role.tool_rules:
        if rule.scope_constraint and rule.invocation != "blocked":
            yield Restriction("Tool scope", f"{rule.id}: {rule.scope_constraint}", SHOWN)
    for text in role.card.output_constraints:
        yield Restriction("Output", text, SHOWN)
