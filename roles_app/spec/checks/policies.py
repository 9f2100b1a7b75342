"""A role's policies: each rule must be able to count, and must get what it needs from a call."""

from roles_app.spec import idle
from roles_app.spec.checks.common import Checker
from roles_app.spec.checks.formulas import CALL_NAMES, check_formula
from roles_app.spec.checks.tool_names import check_tool_name
from roles_app.spec.compiler.policies import LIMITS, overlap
from roles_app.spec.findings import Level
from roles_app.spec.model.conduct import Policy, PolicyRule
from roles_app.spec.model.roles import Role
from roles_app.spec.notation import is_glob
from roles_app.spec.schema import conduct as written


def check_policies(checker: Checker, nodes: tuple[written.Policy, ...], role: Role) -> None:
    enabled = {policy.id: policy for policy in role.policies}
    for node in nodes:
        distinct = checker.distinct("rule", ((id, rule.line()) for id, rule in _with_ids(node)))
        for rule_node in node.rules:
            _check_target(checker, rule_node)
        if not distinct or not (policy := enabled.get(node.id)):
            continue
        lines = {id: rule.line() for id, rule in _with_ids(node)}
        if lines.keys() >= {rule.id for rule in policy.rules}:  # else it is a twin's, and reported
            _check_policy(checker, policy, role, node, lines)


def _with_ids(node: written.Policy) -> list[tuple[str, written.PolicyRule]]:
    return [(rule.id or f"rule-{number}", rule) for number, rule in enumerate(node.rules, 1)]


def _check_target(checker: Checker, rule: written.PolicyRule) -> None:
    found, target = checker.found, rule.target or written.PolicyTarget()
    check_formula(checker, rule, "condition", CALL_NAMES)
    checker.pattern(target.pattern, target.line("pattern"))
    for key in (key for key in target.attributes if key not in LIMITS):
        line, hint = target.line("attributes", key), found.hint(key, LIMITS)
        if "Did you" in hint:
            found.error("unknown-key", line, f"There is no limit called '{key}'.{hint}")
        else:
            message = f"The attribute '{key}' is shown, and not enforced. Use a 'condition'."
            found.warning("unused-key", line, message)


def _check_policy(
    checker: Checker, policy: Policy, role: Role, node: written.Policy, lines: dict[str, int]
) -> None:
    found, restrictions = checker.found, [rule for rule in policy.rules if rule.restricts]
    limits = any(LIMITS.keys() & rule.target.attributes for rule in node.rules if rule.target)
    # A rule that was dropped, or whose limit is faulty, has been reported already.
    if not restrictions and not limits and len(policy.rules) == len(node.rules):
        message = (
            f"The policy '{policy.id}' denies nothing, and a policy cannot grant anything. Add a "
            "limit, or end it with '- {action: deny}' to deny all that it does not allow."
        )
        found.error("idle-policy", node.line(), message)
    for row, rule in enumerate(policy.rules):
        line = lines[rule.id]
        if rule.restricts and (earlier := idle.exempted_by(policy, rule)):
            message = (
                f"This rule can never count: the 'allow' on line {lines[earlier.id]} exempts "
                "every call that it matches. Move it above that one, or into a policy of its own."
            )
            found.error("unreachable-rule", line, message)
        elif restrictions and not rule.restricts:
            if not any(later.restricts and overlap(rule, later) for later in policy.rules[row:]):
                message = (
                    "This 'allow' does nothing: it exempts only from later rules, and none of "
                    "those matches the same calls. Move it above the rule that it should lift."
                )
                found.warning("idle-rule", line, message)
        elif rule.restricts and idle.matches_no_tool(role, rule):
            _report_unheld(checker, role, rule, line)
        elif rule.restricts and rule.target_type == "tool":
            check_tool_name(checker, role, rule.pattern, line)
    _check_needs(checker, policy, role, node.line())


def _report_unheld(checker: Checker, role: Role, rule: PolicyRule, line: int) -> None:
    """A misspelt name restricts nothing, and the tool that was meant stays open."""
    if not (held := idle.callable_tools(role)):
        return
    hint = checker.found.hint(rule.pattern, held)
    misspelt = "Did you" in hint
    level: Level = "error" if misspelt and not is_glob(rule.pattern) else "warning"
    fix = hint if misspelt else " Name one of its tools, or remove the rule."
    message = f"'{role.id}' has no tool '{rule.pattern}', so this rule can never count.{fix}"
    checker.found.add(level, "unknown-tool", line, message)


def _check_needs(checker: Checker, policy: Policy, role: Role, line: int) -> None:
    # A rule about reading or writing is answered by the tool's `effect`.
    rules = [r for r in policy.rules if r.restricts and r.target_type != "tool"]
    on_data = any(rule.target_type != "operation" for rule in rules)
    operations = {r.pattern.casefold() for r in rules if r.target_type == "operation"} - {"*"}
    if on_data and not (role.read_only_sources or role.write_targets):
        message = (
            f"'{role.id}' may touch no data, so any call that names some is denied before the "
            f"policy '{policy.id}' is reached. List what it may read under "
            "'read_only_sources' (\"*\" for anything): a policy only narrows that."
        )
        checker.found.warning("idle-policy", line, message)
    held = [rule.id for rule in role.tool_rules if rule.invocation != "blocked"] if rules else []
    tools = {id: checker.spec.tool(id) for id in held}
    if on_data:
        vague = [id for id, tool in tools.items() if not tool or tool.targets is None]
        _ask_for(checker, policy, vague, "targets", "'reads' or 'writes'", line)
    if operations:
        named = operations - {"read", "write"}
        vague = [
            id for id, tool in tools.items() if not tool or (named and tool.operations is None)
        ]
        _ask_for(checker, policy, vague, "operations", "'operation'", line)


def _ask_for(
    checker: Checker, policy: Policy, tools: list[str], key: str, sent: str, line: int
) -> None:
    if tools:
        names = ", ".join(tools[:8]) + (f" and {len(tools) - 8} more" if tools[8:] else "")
        example = next((id for id in tools if not is_glob(id)), "NAME")
        message = (
            f"The policy '{policy.id}' depends on the {key} of {names}, so it restricts every "
            f"call of those that sends no {sent}. List each under 'tools', as in "
            f"{{id: {example}, effect: read, {key}: [NAME]}}, with [] for none."
        )
        checker.found.warning(f"missing-{key}", line, message)
