"""`shows`: the earlier decisions that a handoff's page has."""

from roles_app.spec.checks.common import Checker, listed
from roles_app.spec.schema.handoffs import Handoff
from roles_app.spec.schema.workflow import ToolAuthority


def check_shows(checker: Checker) -> None:
    spec = checker.spec
    declared = [kind.id for kind in spec.declared_kinds]
    rules = [rule for role in spec.roles.values() for rule in role.tool_rules]
    asking = [rule for rule in rules if rule.kind and rule.runs]
    for role, _ in checker.roles():
        nodes: list[Handoff | ToolAuthority] = [*role.hitl_handoffs, *role.tool_authorities]
        for id, line in (entry for node in nodes for entry in listed(node, "shows")):
            is_call = id.startswith("tool:") and any(rule.matches(id[5:]) for rule in asking)
            if not (is_call or id in declared):
                fix = checker.found.hint(id, [*declared, *(f"tool:{rule.id}" for rule in asking)])
                message = f"'shows' names '{id}', which is not a handoff of this workflow.{fix}"
                checker.found.error("unknown-handoff", line, message)
