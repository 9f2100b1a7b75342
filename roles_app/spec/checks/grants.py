"""Tool rules that do less than they seem to, or grant more."""

from collections.abc import Mapping

from roles_app.spec import idle
from roles_app.spec.checks.common import Checker
from roles_app.spec.model.roles import Role
from roles_app.spec.model.tools import EDIT_TOOLS, ToolRule, globs_overlap
from roles_app.spec.schema import workflow as written

# Tools of Claude Code that run commands without a call of `Bash`.
_SHELLS = ("Skill", "Monitor")


def check_grants(
    checker: Checker, node: written.Role, role: Role, lines: Mapping[tuple[str, str], int]
) -> None:
    warn = checker.found.warning
    for rule in role.tool_rules:
        if rule.from_tier or rule.invocation == "blocked":
            continue
        line = lines[rule.id, rule.invocation]
        if rule.invocation == "confirm" and not _has_check(checker, role, rule):
            message = (
                f"Nothing confirms '{rule.id}': no supervisor, condition, policy or target applies "
                "to it, so it runs at once. Add 'confirmed_by: ROLE' or 'confirm_when', or use "
                "'human-approval'."
            )
            warn("nothing-confirms", line, message)
        ask, deny = rule.ask_when, rule.deny_when
        if deny and idle.never_true(ask, unless=deny) and not idle.never_true(ask):
            message = (
                f"Nobody is ever asked: `{deny}` denies every call for which `{ask}` is true. "
                "Lower 'ask_when', or raise 'deny_when'."
            )
            warn("idle-rule", line, message)
    if role.tier == "analyst" and (beyond := _held(role, "Bash", "Write", *EDIT_TOOLS)):
        message = (
            f"'{role.id}' is of the analyst tier, which only reads, and it holds "
            f"{', '.join(beyond)}. Remove those rules, or write 'tier: implementation'."
        )
        warn("exceeds-tier", node.line("tier"), message)
    bash = [rule for rule in role.tool_rules if rule.matches("Bash")]
    guarded = not bash or any(rule.invocation != "auto" or rule.deny_when for rule in bash)
    named = bash or role.tier or any(rule.id in _SHELLS for rule in role.tool_rules)
    if guarded and named and (shells := _held(role, *_SHELLS)):
        message = (
            f"In Claude Code, '{shells[0]}' runs shell commands that no rule for 'Bash' sees. "
            "Block it, put it under 'human-approval', or give it to a role "
            "that may have a shell."
        )
        warn("hidden-shell", node.line("tool_authorities"), message)


def _held(role: Role, *tools: str) -> list[str]:
    rules = ((tool, role.tool_rule(tool)) for tool in tools)
    return [tool for tool, rule in rules if rule and rule.invocation in ("auto", "confirm")]


def _has_check(checker: Checker, role: Role, rule: ToolRule) -> bool:
    tool = checker.spec.tool(rule.id)
    if rule.confirmed_by or rule.confirm_when or rule.deny_when or (tool and tool.targets):
        return True
    return any(
        each.restricts and (each.target_type != "tool" or globs_overlap(each.pattern, rule.id))
        for policy in role.policies
        if policy.mode in ("block", "confirm")
        for each in policy.rules
    )
