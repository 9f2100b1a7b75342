"""A pause as a person names it. The spec says whether those names would stop anything."""

import re
from uuid import UUID

from handoffs import clock
from handoffs.accounts.models import Agent
from handoffs.actions import pausing
from handoffs.domain.callers import Person
from handoffs.domain.errors import FieldError, Invalid
from handoffs.domain.payloads import suggestion
from handoffs.models import Pause
from roles_app.actions.agents import current_spec
from roles_app.models import InboxItem
from roles_app.spec import Spec, ToolRule
from roles_app.spec.model.tools import EDIT_TOOLS, globs_overlap

REASON_LENGTH = 500


def pause_work(
    workflow: str,
    *,
    reason: str,
    agent: str | None = None,
    role: str | None = None,
    tool: str | None = None,
    actor: Person,
) -> tuple[Pause, bool]:
    """The pause, and whether it is new."""
    pausing.require_overseer(actor)
    spec, reason = current_spec(workflow), reason.strip()
    agents = {each.name: each for each in Agent.objects.filter(workflow=workflow)}
    # A role that has left the spec may still have handoffs to clear.
    roles = [*spec.agent_roles, *(held for each in agents.values() for held in each.roles)]
    errors = []
    if not 0 < len(reason) <= REASON_LENGTH:
        errors.append(FieldError("reason", f"Say why, in 1 to {REASON_LENGTH} characters."))
    for field, name, known in (("agent", agent, list(agents)), ("role", role, roles)):
        if name is not None and name not in known:
            message = f"{workflow} has no {field} '{name}'.{suggestion(name, known)}"
            errors.append(FieldError(field, message))
    pause = Pause(workflow=workflow, agent=agents.get(agent or ""), role=role, tool=tool)
    if pause.agent and role in roles and role not in pause.agent.roles:
        errors.append(FieldError("role", f"The agent {agent} does not hold the role '{role}'."))
    if tool is not None and not errors:
        pause.kinds = _kinds_pattern(spec, role, tool)
    if errors:
        raise Invalid(errors)
    return pausing.start_pause(pause, reason, actor=actor)


def _kinds_pattern(spec: Spec, role: str | None, tool: str) -> str:
    """Matched in any letter case, as a rule that restricts a tool is."""
    rules = [r for each in spec.roles.values() if role in (None, each.id) for r in each.tool_rules]
    matching = [rule for rule in rules if _may_match(rule, tool)]
    if "[" in tool or tool != tool.strip() or not tool.isprintable():
        raise Invalid.one("tool", "Give the tool's name, or a pattern with * and ? only.")
    if not matching:
        hint = suggestion(tool, [rule.id for rule in rules])
        raise Invalid.one("tool", f"No rule of {role or spec.workflow} matches '{tool}'.{hint}")
    wildcards = {"*": ".*", "?": "."}
    names = [tool, *(EDIT_TOOLS if tool.lower() == "write" else ())]
    calls = ["tool:" + "".join(wildcards.get(c) or re.escape(c) for c in name) for name in names]
    stand_ins = [re.escape(rule.kind.id) for rule in matching if rule.kind and not rule.runs]
    return f"^({'|'.join([*calls, *stand_ins])})$"


def _may_match(rule: ToolRule, tool: str) -> bool:
    return rule.matches(tool, forbids=True) or globs_overlap(rule.id, tool)


def lift_pause(id: UUID, *, actor: Person) -> Pause:
    pause = pausing.lift_pause(id, actor=actor)
    # The sweep tells their roles of them again.
    waiting = InboxItem.objects.filter(workflow=pause.workflow, done_at=None, announced=True)
    free = waiting.filter(available_at__lte=clock.now())
    free.update(announced=False)
    return pause
