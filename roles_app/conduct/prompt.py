"""A role's system prompt. It tells the model the rules; the gate holds it to them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from handoffs.domain import jsontext
from handoffs.domain.kinds import Field, Rules, humanize
from roles_app.conduct import holdings, wording
from roles_app.gate.rulings import sentences
from roles_app.spec import Behavior, Role, Spec
from roles_app.spec.model.conduct import Named

_GROUND_RULES = (
    "Use only the tools, steps and roles named here. Anything else is denied and recorded.",
    "A denial comes with a reason. Follow it, and do not seek the same effect another way.",
    "While a request is pending, wait. One approval is permission to act once, on the values that"
    " come back, including any edits.",
    "Never invent a step. If the work seems to need more than this role has, send a finding.",
)


def system_prompt(spec: Spec, role: Role, behaviors: Sequence[Behavior]) -> str:
    card = role.card
    opening = f"You are {role.name} (the role {role.id}) in the workflow {spec.name}."
    sections: dict[str, Iterable[str]] = {
        "Goals": card.goals,
        "Responsibilities": (_about(duty, duty.phase) for duty in card.responsibilities),
        "Manner": _pairs(card.persona),
        "What you own": _ownership(spec, role),
        "Tools": _tools(role),
        "Policies": (
            f"{policy.id}: "
            + sentences(wording.policy_rule(policy, rule), rule.reason, *_pairs(rule.attributes))
            for policy in role.policies
            for rule in policy.rules
        ),
        "When to hand over to a person": (
            _handoff(spec, kind) for kind in holdings.kinds_held(spec, role)
        ),
        "Delegation": _delegation(spec, role),
        "Behaviors": map(_behavior, behaviors),
        "What to produce": (
            _about(artifact, artifact.format, "required" if artifact.required else "")
            for artifact in card.artifacts
        ),
        "Rules for your output": card.output_constraints,
        "Prohibited": card.prohibited_actions,
        "Metrics to record": (
            sentences(
                f"{id} ({metric.type})", metric.description, _aim(wording.metric_target(metric))
            )
            for id, metric in role.metrics.items()
        ),
        "Ground rules": _GROUND_RULES,
    }
    parts = [sentences(opening, role.description, card.purpose), card.instructions.strip()]
    for heading, lines in sections.items():
        if items := [f"- {' '.join(line.split())}" for line in lines]:
            parts.append("\n".join([f"## {heading}", *items]))
    return "\n\n".join(filter(None, parts))


def _aim(target: str) -> str:
    return target and f"Target: {target}"


def _about(thing: Named, *notes: str) -> str:
    note = ", ".join(filter(None, notes))
    return sentences(f"{thing.name} ({note})" if note else thing.name, thing.description)


def _pairs(values: Mapping[str, Any]) -> Iterator[str]:
    for key, value in values.items():
        yield f"{humanize(key)}: {value if isinstance(value, str) else jsontext.dumps(value)}"


def _fields(fields: Sequence[Field]) -> str:
    return ", ".join(field.name + (" (optional)" if field.optional else "") for field in fields)


def _ownership(spec: Spec, role: Role) -> Iterator[str]:
    for step in spec.steps.values():
        if role.id in step.recorders:
            branches = [name for name, owner in step.branches.items() if owner == role.id]
            yield sentences(
                f"The step {step.id}",
                step.description,
                f"It comes after {' or '.join(step.previous)}" if step.previous else "",
                f"Its branches: {', '.join(branches)}" if branches else "",
                "Each time, it needs an accepted handoff first" if step.gated else "",
            )
    if role.owns:
        yield f"Questions that only you answer: {', '.join(role.owns)}."
    if spec.completion_owner == role.id:
        yield "You alone decide that a run is complete. Hold the result against the task first."


def _tools(role: Role) -> Iterator[str]:
    held = holdings.held_tools(role)
    for rule in held:
        terms = wording.tool_terms(rule)
        yield f"{rule.id}: {sentences(rule.description, terms, rule.scope_constraint)}"
    if not held:
        yield "You hold no tools."
    if blocked := holdings.blocked_tools(role):
        yield f"Never call: {', '.join(rule.id for rule in blocked)}."
    if role.read_only_sources:
        yield f"You may read: {', '.join(role.read_only_sources)}."
    if role.write_targets:
        yield f"You may write: {', '.join(role.write_targets)}."


def _handoff(spec: Spec, kind: Rules) -> str:
    if (trigger := spec.triggers.get(kind.id)) is None:
        return f"{kind.id}: Only a person takes this step. Hand over what you have prepared."
    when = f"when `{trigger.condition}`" if trigger.condition else "when you see fit"
    if trigger.condition and trigger.condition.always:
        when = "every time"
    after = f" after {' or '.join(trigger.steps)}," if trigger.steps else ""
    return f"{kind.id}: " + sentences(
        f"Ask {'people' if kind.stages else kind.sla.team}{after} {when}",
        f"Send {_fields(kind.fields)}",
        "Add your recommendation and your sources, each with a confidence band" * kind.judgment,
        f"An acceptance resumes {' or '.join(trigger.branches)}" if trigger.branches else "",
    )


def _delegation(spec: Spec, role: Role) -> Iterator[str]:
    for to in role.targets:
        edge, other = role.edges.get(to), spec.roles[to]
        yield f"{to}: " + sentences(
            (edge and edge.description) or other.description or other.name,
            f"It answers {', '.join(other.owns)}" if other.owns else "",
            f"Brief it with {_fields(edge.brief)}" if edge and edge.brief else "",
            f"It delivers {_fields(edge.deliverable)}" if edge and edge.deliverable else "",
            *(
                f"It takes tasks matching {', '.join(rule.task_patterns)}"
                + (f" when `{rule.condition}`" if rule.condition else "")
                + ("" if rule.autonomous else ", once a person approves")
                for rule in holdings.rules_for(role, to)
            ),
        )
    if budget := wording.budget_terms(role.delegation.budget):
        yield f"Your budget for delegations: {budget}."
    for other in spec.roles.values():
        if (edge := other.edges.get(role.id)) and edge.deliverable:
            yield f"For work from {other.id}, deliver {_fields(edge.deliverable)}."


def _behavior(behavior: Behavior) -> str:
    actions = map(wording.behavior_action, behavior.actions)
    return f"{behavior.id}: {sentences(wording.behavior_trigger(behavior), *actions)}"
