"""The built-in roles `Explore` and `Bash`, which never have more than the role that spawned them.

Such a sub-agent's tool call is recorded and judged as its parent's, so the parent's rules, limits
and approvals apply with no code of their own. The request still names the built-in role, and
`judge_sub_agent` narrows the call to that role's tools.
"""

from roles_app.gate.requests import ToolCall
from roles_app.gate.rulings import Ruling, deny, listed
from roles_app.spec import Role, Spec
from roles_app.spec.model.tools import SPAWNING_TOOLS


def judge_sub_agent(spec: Spec, parent: Role, call: ToolCall) -> Ruling | None:
    """A denial of what the built-in role may not do, whatever its parent may."""
    if call.role in (None, parent.id):
        return None
    role = spec.roles.get(str(call.role))
    if role is None or role.id not in parent.targets or blocked_spawning_tool(parent):
        return deny("no_edge", f"The role '{parent.id}' may no longer spawn '{call.role}'. Stop.")
    if role.tool_rule(call.tool) is None:
        held = listed(rule.id for rule in role.tool_rules)
        reason = f"The role '{role.id}' does not hold the tool '{call.tool}'."
        return deny("unlisted", f"{reason} Permitted tools: {held}.")
    return None


def blocked_spawning_tool(role: Role) -> str | None:
    """A spawn reaches the gate as a delegation, so blocking its tool by name blocks those."""
    blocked = (rule.id for rule in role.tool_rules if rule.invocation == "blocked")
    return next((id for id in blocked if id.casefold() in SPAWNING_TOOLS), None)
