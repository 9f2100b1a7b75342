"""What a role holds: its tools, its kinds of handoff and its edges."""

from msgspec.structs import replace

from handoffs.domain.kinds import Rules
from roles_app.spec import DelegationRule, Role, Spec, ToolRule
from roles_app.spec.model.tools import EDIT_TOOLS


def tool_rules(role: Role) -> list[ToolRule]:
    """Strictest first, with `Write` followed by the edit tools that it covers."""
    return [
        replace(rule, id=id)
        for rule in role.tool_rules
        for id in (rule.id, *(EDIT_TOOLS if rule.id == "Write" else ()))
    ]


def held_tools(role: Role) -> list[ToolRule]:
    """Each name or pattern once, under the strictest rule that covers it, unless that blocks it."""
    held = {}
    for id in dict.fromkeys(rule.id for rule in tool_rules(role)):
        # A pattern with brackets does not match its own text.
        rule = next(each for each in role.tool_rules if each.id == id or each.matches(id))
        if rule.invocation != "blocked":
            held[id] = replace(rule, id=id)
    return list(held.values())


def blocked_tools(role: Role) -> list[ToolRule]:
    return [rule for rule in role.tool_rules if rule.invocation == "blocked"]


def kinds_held(spec: Spec, role: Role) -> list[Rules]:
    """Its own, and each person's step, which any agent role may prepare."""
    if role.human or role.built_in:
        return []
    return [kind for kind in spec.kinds if kind.direct and kind.role in (role.id, "")]


def rules_for(role: Role, to: str) -> list[DelegationRule]:
    return [rule for rule in role.delegation.rules if to in rule.target_roles]
