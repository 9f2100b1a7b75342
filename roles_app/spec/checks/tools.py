"""The four invocation rules, judged against what each tool does."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from contextlib import suppress

from handoffs.domain.payloads import PLACEHOLDER
from roles_app.spec import conditions
from roles_app.spec.checks.common import Checker, listed
from roles_app.spec.checks.fields import check_path
from roles_app.spec.checks.formulas import CALL_NAMES, check_formula, check_prose
from roles_app.spec.checks.grants import check_grants
from roles_app.spec.checks.tool_names import check_tool_name
from roles_app.spec.findings import Level
from roles_app.spec.model.roles import Role
from roles_app.spec.model.tools import EDIT_TOOLS, Tool, ToolRule, glob_matches, globs_overlap
from roles_app.spec.notation import is_glob
from roles_app.spec.schema import workflow as written

_CONDITIONS = ("deny_when", "ask_when", "confirm_when")
_BELONGS = {
    **dict.fromkeys(("ask_when", "handoff", "approvals", "stages", "not_by"), "human-approval"),
    **dict.fromkeys(("sla_ref", "title", "editable", "shows", "assign_to"), "human-approval"),
    "undo_window": "human-approval",
    **dict.fromkeys(("confirm_when", "confirmed_by", "timeout"), "confirm"),
}
# Ignoring one of these would let a call through that its author meant to stop.
_GUARDS = (*_CONDITIONS, "confirmed_by", "handoff", "approvals", "stages", "not_by")


def check_tools(checker: Checker) -> None:
    tools = checker.spec.tools
    for tool_node in checker.doc.tools:
        if is_glob(tool_node.id):
            message = f"'{tool_node.id}' is a pattern. Under 'tools', list each tool by its name."
            checker.found.error("bad-value", tool_node.line("id"), message)
    ids, folded = sorted(tools), {id.casefold(): id for id in tools}
    for node, role in checker.roles():
        lines = _check_repeats(checker, node)
        for authority in node.tool_authorities:
            checker.pattern(authority.tool_id, authority.line("tool_id"))
            if authority.invocation_rule != "auto" or authority.deny_when:
                check_tool_name(checker, role, authority.tool_id, authority.line("tool_id"))
            _check_keys(checker, authority)
            _check_references(checker, authority, role)
            _check_facts(checker, authority, role)
            _check_own_names(checker, authority, role)
            _check_edited_facts(checker, authority, role)
            check_prose(checker, authority, "scope_constraint")
            twin = folded.get(authority.tool_id.casefold())
            if twin and authority.tool_id not in tools:
                message = f"Under 'tools' this is spelt '{twin}'. Use the same letter case."
                checker.found.error("unknown-tool", authority.line("tool_id"), message)
        if not role.human:
            check_grants(checker, node, role, lines)
        for id in () if role.human else dict.fromkeys(_reachable(role, ids)):
            if (tool := tools.get(id)) and (rule := role.tool_rule(id)):
                line = node.line("tier") if rule.from_tier else lines[rule.id, rule.invocation]
                _judge(checker, role, rule, tool, line)


def _reachable(role: Role, ids: list[str]) -> Iterator[str]:
    """The tools among the sorted `ids` that one of the role's rules may grant."""
    for rule in role.tool_rules:
        if rule.invocation != "blocked":
            prefix = re.split(r"[*?[]", rule.id)[0]
            end = prefix + "\U0010ffff" if is_glob(rule.id) else prefix
            yield from ids[bisect_left(ids, prefix) : bisect_right(ids, end)]
    yield from EDIT_TOOLS


def _check_repeats(checker: Checker, role: written.Role) -> dict[tuple[str, str], int]:
    lines: dict[tuple[str, str], int] = {}
    first: dict[str, int] = {}
    for node in role.tool_authorities:
        id, line = node.tool_id, node.line("invocation_rule")
        if id in first:
            message = f"'{id}' also has a rule on line {first[id]}. Keep one of the two."
            # Two approvals of one tool would be two kinds with one id.
            clash = node.invocation_rule == "human-approval" and (id, "human-approval") in lines
            checker.found.add("error" if clash else "warning", "duplicate-id", line, message)
        first.setdefault(id, line)
        lines.setdefault((id, node.invocation_rule), line)
    return lines


def _check_keys(checker: Checker, node: written.ToolAuthority) -> None:
    found, rule = checker.found, node.invocation_rule
    for key in filter(node.has, dict.fromkeys((*_CONDITIONS, *_BELONGS))):
        line = node.line(key)
        if key in _GUARDS and not getattr(node, key):
            found.error("bad-value", line, f"'{key}' is empty. Fill it in or remove it.")
        elif _BELONGS.get(key, rule) != rule:
            message = (
                f"'{key}' belongs to '{_BELONGS[key]}', and does nothing under '{rule}'. "
                "Change the invocation rule, or remove it."
            )
            serious = key in _GUARDS and rule != "blocked"
            found.add("error" if serious else "warning", "unused-key", line, message)
        elif key in _CONDITIONS:
            check_formula(checker, node, key, CALL_NAMES)
        elif node.handoff and key != "handoff":
            message = f"The handoff '{node.handoff}' has its own settings. Move '{key}' to it."
            found.add("error" if key in _GUARDS else "warning", "unused-key", line, message)
    for path, line in listed(node, "editable"):
        check_path(checker, path, line)
        _check_argument(checker, path, line)
    for path in PLACEHOLDER.findall(node.title):
        _check_placeholder(checker, path.strip(), node.line("title"))


def _check_facts(checker: Checker, node: written.ToolAuthority, role: Role) -> None:
    """No spec declares a call's facts, so its conditions are the only sign of their names."""
    shown = [path.strip() for path in PLACEHOLDER.findall(node.title)]
    if not (shown := [path[6:] for path in shown if path.startswith("facts.")]):
        return
    of_role = [
        *(getattr(rule, key) for rule in role.tool_rules for key in _CONDITIONS),
        *(rule.condition for policy in role.policies for rule in policy.rules),
    ]
    read = {name.removeprefix("facts.") for each in of_role if each for name in each.names}
    staged = " ".join(stage.when for stage in node.stages)
    for name in shown:
        if name not in read and name not in re.findall(r"(?:facts\.)?([\w.]+)", staged):
            message = (
                f"The title uses {{facts.{name}}}, which no condition of this role reads. "
                "Check its spelling, or name it in a condition such as 'ask_when' or 'deny_when'."
            )
            checker.found.error("unknown-field", node.line("title"), message)


def _conditions(*texts: str) -> Iterator[conditions.Condition]:
    """Leaves out those that are empty or faulty, which are reported elsewhere."""
    for text in filter(None, texts):
        with suppress(conditions.BadCondition):
            yield conditions.parse(text)


def _check_own_names(checker: Checker, node: written.ToolAuthority, role: Role) -> None:
    """A rule's role is known already, and so is its tool, unless the rule covers several."""
    known = {"role": role.id}
    if not is_glob(node.tool_id) and node.tool_id != "Write":
        known["tool"] = node.tool_id
    for key in _CONDITIONS:
        for condition in _conditions(getattr(node, key)):
            if known.keys() & condition.names and condition.evaluate(known).value is False:
                message = (
                    f"`{condition}` is never true in a rule of '{role.id}' for '{node.tool_id}'. "
                    "Check the name that it compares, or move it to that role's or tool's rule."
                )
                checker.found.error("never-true", node.line(key), message)


def _check_edited_facts(checker: Checker, node: written.ToolAuthority, role: Role) -> None:
    """An edit changes an argument, so a limit on the fact of that name would not see it."""
    if not node.editable:
        return
    rules = [rule for rule in role.tool_rules if globs_overlap(rule.id, node.tool_id)]
    of_policies = [
        rule
        for policy in role.policies
        for rule in policy.rules
        if rule.target_type != "tool" or globs_overlap(rule.pattern, node.tool_id)
    ]
    found = [
        *(getattr(rule, key) for rule in rules for key in _CONDITIONS),
        *_conditions(*(stage.when for stage in node.stages)),
        *(rule.condition for rule in of_policies),
    ]
    read = {name for condition in found if condition for name in condition.names}
    facts = {n.removeprefix("facts.") for n in read if not n.startswith("arguments.")}
    caps = (limit.sum for rule in of_policies for limit in rule.limits if limit.sum)
    readers = {
        name: "condition" for name in facts - {*CALL_NAMES} if f"arguments.{name}" not in read
    } | {
        name.removeprefix("facts."): "cap"
        for cap in caps
        for name in (cap.of, cap.by)
        if name.startswith("facts.")
    }
    for path, line in listed(node, "editable"):
        if name := min((name for name in readers if f"{name}.".startswith(f"{path}.")), default=""):
            message = (
                f"A reviewer may edit '{path}', but a {readers[name]} reads the fact '{name}', "
                f"which an edit does not change. Write arguments.{name} in that {readers[name]}."
            )
            checker.found.error("unknown-name", line, message)


def _check_placeholder(checker: Checker, path: str, line: int) -> None:
    meant = re.sub(r"^(arguments|args)\.", "", re.sub(r"\[([0-9]+)\]", r".\1", path))
    if meant != path or re.search(r"[:|*(\[]", path):
        name = re.sub(r"\s*[:|(\[].*|\.?\*.*", "", meant) or "amount"
        message = (
            f"The title uses {{{path}}}, which would show as a dash. "
            f"It takes the call's arguments by name, as in {{{name}}}."
        )
        checker.found.error("unknown-field", line, message)


def _check_argument(checker: Checker, path: str, line: int) -> None:
    """A path starts inside the arguments, which is not how a condition names them."""
    meant = re.sub(r"\[(\*|[0-9]*)\]", lambda row: f".{row[1] or '*'}", path)
    if (meant := meant.removeprefix("arguments.")) != path:
        message = f"'{path}' is unlikely to name an argument of the call. Write {meant}."
        checker.found.warning("unknown-field", line, message)


def _check_references(checker: Checker, node: written.ToolAuthority, role: Role) -> None:
    found = checker.found
    if node.handoff and node.handoff not in role.handoffs:
        fix = found.hint(node.handoff, role.handoffs) or " Declare it under 'hitl_handoffs'."
        message = f"'{role.id}' has no handoff called '{node.handoff}'.{fix}"
        found.error("unknown-handoff", node.line("handoff"), message)
    if node.confirmed_by == role.id:
        message = f"'{role.id}' cannot confirm its own calls. Name another agent role."
        found.error("self-confirmation", node.line("confirmed_by"), message)
    elif node.confirmed_by:
        checker.agent_role(node.confirmed_by, node.line("confirmed_by"), to="confirm a call")


def _judge(checker: Checker, role: Role, rule: ToolRule, tool: Tool, line: int) -> None:
    """`rule` is the strictest that matches `tool`."""
    found, invocation = checker.found, rule.invocation
    if invocation == "blocked":
        return
    has = f"'{role.id}' holds it under '{invocation}'" + (" by its tier" if rule.from_tier else "")
    if tool.effect == "irreversible" and invocation != "human-approval":
        message = f"'{tool.id}' is irreversible, and {has}. Use 'human-approval' or 'blocked'."
        found.error("needs-human-approval", line, message)
    elif tool.effect == "irreversible" and rule.ask_when:
        message = (
            f"'{tool.id}' is irreversible, so a person approves every call. Remove 'ask_when'."
        )
        found.error("needs-human-approval", line, message)
    elif tool.writes and invocation == "auto":
        message = (
            f"'{tool.id}' writes, and {has}, which is only for reading and transforming. "
            "Use 'confirm' or 'human-approval'."
        )
        found.error("auto-writes", line, message)
    key = "write_targets" if tool.writes else "read_only_sources"
    scope = role.write_targets if tool.writes else (*role.read_only_sources, *role.write_targets)
    outside = [t for t in tool.targets or () if not any(glob_matches(p, t) for p in scope)]
    if outside and rule.runs:
        message = (
            f"'{tool.id}' {'writes' if tool.writes else 'reads'} '{outside[0]}', which is not "
            f"among the '{key}' of '{role.id}'. Add it there, or block the tool."
        )
        level: Level = "warning" if invocation == "human-approval" else "error"
        found.add(level, "out-of-scope", line, message)
