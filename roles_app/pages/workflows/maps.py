"""A spec as two diagrams, the process map and the org chart, and as tables that say the same."""

from collections.abc import Iterator
from typing import Any

from handoffs.domain.kinds import Rules, humanize
from handoffs.domain.stages import Stage
from handoffs.queries.teams import team_label
from roles_app.conduct.holdings import rules_for
from roles_app.pages.workflows.drawing.diagrams import MOST_BOXES, Drawing, Link, Node, draw
from roles_app.spec import Role, Spec, Step
from roles_app.spec.notation import duration_text

OWNERSHIP = {
    "human": "A person's",
    "joint": "The agent prepares, and a person decides",
    "conditional": "The agent's, with a conditional handoff",
    "agent": "The agent's",
    "unowned": "Whoever resumed its handoff",
}
_ANYONE = " anyone"  # no role's id has a space


def team_name(spec: Spec, slug: str) -> str:
    return team_label(spec.teams, slug)


def process_map(spec: Spec) -> list[Drawing]:
    nodes = [_step_node(spec, step) for step in spec.steps.values()]
    links = []
    for step in spec.steps.values():
        for id in step.next:
            # Where a mandatory gate stands between two steps, the only way leads through it.
            if not any(step.id in spec.triggers[kind].steps for kind in spec.steps[id].gates):
                links.append(Link(step.id, id))
        links += (Link(step.id, id, dashed=True) for id in _decided_in(spec, step))
    for kind in spec.declared_kinds:
        trigger, id = spec.triggers[kind.id], f"handoff {kind.id}"
        nodes.append(_handoff_node(spec, kind, id))
        links += (Link(step, id, dashed=not trigger.mandatory) for step in trigger.steps)
        last = _add_stages(spec, kind, id, nodes, links)
        links += (Link(last, step) for step in trigger.branches)
    for role in spec.roles.values():
        for rule in role.tool_rules:
            if rule.kind and rule.runs and rule.kind.stages:
                id = f"tool {role.id} {rule.id}"
                when = _briefly(f"When {rule.ask_when}") if rule.ask_when else "Every call"
                nodes.append(Node(id, "agent", role.name, rule.kind.name, when))
                _add_stages(spec, rule.kind, id, nodes, links)
    return draw(nodes, links)


def _decided_in(spec: Spec, step: Step) -> list[str]:
    """A decision that is nobody's unit is taken in the course of its owner's units."""
    role = spec.roles.get(step.owner or "")
    if role is None or step.id not in role.units or step.next or step.id in role.branches:
        return []
    return [id for id in role.branches if id not in role.units and not spec.steps[id].previous]


def _own_branches(spec: Spec, step: Step) -> list[str]:
    """Those of the step itself, and not of a decision that is taken in its course."""
    return [name for name, role in step.branches.items() if step.id in spec.roles[role].branches]


def _step_node(spec: Spec, step: Step) -> Node:
    owner = spec.roles[step.owner].name if step.owner else "No owner"
    branches = _own_branches(spec, step)
    notes = ["A person's step"] if step.kind else []
    notes += ["Cannot be undone"] if step.irreversible else []
    notes += [" | ".join(branches)] if branches else []
    shape = "person" if step.kind else "decision" if branches else "agent"
    return Node(step.id, shape, owner, step.name, ". ".join(notes))


def _handoff_node(spec: Spec, kind: Rules, id: str) -> Node:
    trigger = spec.triggers[kind.id]
    when = f"When {trigger.condition}" if trigger.condition else "When the agent sees fit"
    who = "In stages" if kind.stages else _who(spec, kind.all_stages[0])
    return Node(id, "gate", who, kind.name, "Mandatory gate" if trigger.mandatory else when)


def _who(spec: Spec, stage: Stage) -> str:
    return f"{team_name(spec, stage.team)} · {duration_text(stage.sla.within)}"


def stage_condition(stage: Stage) -> str:
    return (
        "if no other applies"
        if stage.otherwise
        else f"when `{stage.when}`"
        if stage.when
        else "always"
    )


def _briefly(condition: str) -> str:
    """For a box, which has two short lines. The gate inventory gives it in full."""
    return condition.replace("`", "").replace("arguments.", "")


def _add_stages(spec: Spec, kind: Rules, id: str, nodes: list[Node], links: list[Link]) -> str:
    """Chains its stages after the box `id`, with a dashed line to each that may be passed over.

    Returns the id of the last box.
    """
    last = id
    for number, stage in enumerate(kind.stages, 1):
        note = _briefly(stage_condition(stage))
        note = note[0].upper() + note[1:]
        name = f"{number}. {stage.name or humanize(stage.id)}"
        name += f" ({stage.approvals} people)" if stage.approvals > 1 else ""
        nodes.append(Node(box := f"{id} stage {stage.id}", "gate", _who(spec, stage), name, note))
        links.append(Link(last, box, dashed=bool(stage.when or stage.otherwise)))
        last = box
    return last


def step_rows(spec: Spec) -> Iterator[dict[str, Any]]:
    raised: dict[str, list[str]] = {}
    for trigger in spec.triggers.values():
        for id in trigger.steps:
            raised.setdefault(id, []).append(trigger.kind)
    for step in spec.steps.values():
        yield {
            "step": step,
            "owner": spec.roles.get(step.owner or ""),
            "ownership": OWNERSHIP[step.ownership],
            "rules": ", ".join(filter(None, (step.rule, "AO5" * step.feeds_irreversible))),
            "branches": _own_branches(spec, step),
            "next": [*step.next, *_decided_in(spec, step)],
            "handoffs": raised.get(step.id, []),
        }


def spawns_anyone(spec: Spec, role: Role) -> bool:
    """Only where naming them all would say less."""
    many = len(role.spawns) > MOST_BOXES // 2
    return many and {*spec.agent_roles} <= {*role.spawns, role.id}


def org_chart(spec: Spec) -> list[Drawing]:
    """Empty where no role may delegate."""
    if not any(role.targets for role in spec.roles.values()):
        return []
    # In a large team, a line from every role to the built-in ones would hide all the others.
    crowded = len(spec.roles) > MOST_BOXES
    roles = {id: role for id, role in spec.roles.items() if not (crowded and role.built_in)}
    nodes, links = [_role_node(spec, role) for role in roles.values()], []
    for role in roles.values():
        if spawns_anyone(spec, role):
            links.append(Link(role.id, _ANYONE))
        else:
            links += (Link(role.id, to, _asks(role, to)) for to in role.targets if to in roles)
    if any(link.target == _ANYONE for link in links):
        nodes.append(Node(_ANYONE, "elsewhere", "", "Any agent role"))
    return draw(nodes, links)


def _asks(role: Role, to: str) -> bool:
    return any(not rule.autonomous for rule in rules_for(role, to))


def _role_node(spec: Spec, role: Role) -> Node:
    sort = (
        "Person" if role.human else "Built in" if role.built_in else humanize(role.tier or "agent")
    )
    notes = ["Decides when a run is done"] if spec.completion_owner == role.id else []
    notes += [f"Answers {', '.join(role.owns)}"] if role.owns else []
    shape = "person" if role.human else "elsewhere" if role.built_in else "agent"
    return Node(role.id, shape, sort, role.name, ". ".join(notes))


def permissions_of(spec: Spec, role: Role) -> dict[str, Any]:
    anyone = spawns_anyone(spec, role)
    edges = [
        {"to": to, "contract": role.edges.get(to), "rules": rules_for(role, to)}
        for to in role.targets
    ]
    return {
        "role": role,
        "anyone": anyone,
        "edges": [edge for edge in edges if not anyone or edge["contract"] or edge["rules"]],
        "completes": spec.completion_owner == role.id,
    }
