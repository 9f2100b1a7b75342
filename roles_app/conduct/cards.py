"""The role card: all that an agent needs in order to play a role."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import asdict

from handoffs.domain.kinds import Rules
from roles_app.conduct import holdings, wording
from roles_app.conduct.contracts import schema_of
from roles_app.conduct.prompt import system_prompt
from roles_app.conduct.skills import missing_skills
from roles_app.queries.specs import Applied
from roles_app.spec import Behavior, Edge, Role, Spec, ToolRule


def is_active(behavior: Behavior, context: str) -> bool:
    return behavior.context in ("always", context)


def active_behaviors(role: Role, context: str) -> list[Behavior]:
    return [behavior for behavior in role.behaviors if is_active(behavior, context)]


def role_summary(spec: Spec, role: Role) -> dict[str, Any]:
    return {
        "role": role.id,
        "workflow": spec.workflow,
        "name": role.name,
        "description": role.description,
        "tier": role.tier,
        "accountability_attribution": role.attribution,
    }


def role_card(
    applied: Applied, role: Role, *, context: str, skills: Sequence[str] | None = None
) -> dict[str, Any]:
    """`skills` are the agent's own. Without them nothing is known to be missing."""
    spec, needs = applied.spec, role.card.skills
    behaviors = active_behaviors(role, context)
    return {
        **role_summary(spec, role),
        "spec_version": applied.number,
        "default_role": spec.default_role,
        "context": context,
        "system_prompt": system_prompt(spec, role, behaviors),
        "tools": [_tool(spec, rule) for rule in holdings.held_tools(role)],
        "tool_rules": [_tool(spec, rule) for rule in holdings.tool_rules(role)],
        "read_only_sources": role.read_only_sources,
        "write_targets": role.write_targets,
        "steps": [step.id for step in spec.steps.values() if role.id in step.recorders],
        "branches": role.branches,
        "owns": role.owns,
        "reads": role.reads,
        "owns_completion": spec.completion_owner == role.id,
        "may_complete": spec.completion_owner in (None, role.id),
        "handoffs": [_handoff(spec, kind) for kind in holdings.kinds_held(spec, role)],
        "edges": [_edge(spec, role, to) for to in role.targets],
        "briefs_from": [_giver(r, role) for r in spec.roles.values() if role.id in r.targets],
        "behaviors": [_behavior(behavior) for behavior in behaviors],
        "metrics": list(role.metrics.values()),
        **asdict(role.card),
        "missing_skills": None if skills is None else [*missing_skills(needs.required, skills)],
        "missing_optional_skills": (
            None if skills is None else [*missing_skills(needs.optional, skills)]
        ),
    }


def _tool(spec: Spec, rule: ToolRule) -> dict[str, Any]:
    tool = spec.tools.get(rule.id)
    return {
        "tool_id": rule.id,
        "invocation_rule": rule.invocation,
        "description": rule.description or (tool.description if tool else ""),
        "scope_constraint": rule.scope_constraint,
        "deny_when": str(rule.deny_when) if rule.deny_when else None,
        "terms": wording.tool_terms(rule),
    }


def _handoff(spec: Spec, kind: Rules) -> dict[str, Any]:
    trigger = spec.triggers.get(kind.id)
    return {
        "kind": kind.id,
        "name": kind.name,
        "description": (trigger and trigger.description) or kind.acceptance_condition,
        "trigger": str(trigger.condition) if trigger and trigger.condition else None,
        "team": kind.sla.team,
        "teams": list(dict.fromkeys(stage.team for stage in kind.all_stages)),
        "judgment": kind.judgment,
        "payload_schema": schema_of(kind.fields, closed=not kind.any_payload),
        "answers_schema": schema_of(kind.answers),
        "outcomes": kind.outcomes,
        "conditions": kind.conditions,
    }


def _edge(spec: Spec, role: Role, to: str) -> dict[str, Any]:
    edge = role.edges.get(to) or Edge(to=to)
    return {
        "to": to,
        "description": edge.description or spec.roles[to].description,
        "brief_schema": schema_of(edge.brief, closed=bool(edge.brief)),
        "deliverable_schema": schema_of(edge.deliverable, closed=bool(edge.deliverable)),
        "any_task": to in role.spawns,
        "rules": [
            {
                "id": rule.id,
                "task_patterns": rule.task_patterns,
                "autonomous": rule.autonomous,
                "condition": str(rule.condition) if rule.condition else None,
            }
            for rule in holdings.rules_for(role, to)
        ],
    }


def _giver(giver: Role, role: Role) -> dict[str, Any]:
    fields = (giver.edges.get(role.id) or Edge(to=role.id)).deliverable
    return {"role": giver.id, "deliverable_schema": schema_of(fields, closed=bool(fields))}


def _behavior(behavior: Behavior) -> dict[str, Any]:
    return {
        "id": behavior.id,
        "name": behavior.name,
        "description": behavior.description,
        "context": behavior.context,
        "priority": behavior.priority,
        "trigger": {
            "type": behavior.trigger,
            "event": behavior.event or None,
            "schedule": behavior.schedule.text if behavior.schedule else None,
            "condition": str(behavior.condition) if behavior.condition else None,
            "parameters": behavior.parameters,
        },
        "actions": behavior.actions,
    }
