"""Plans, grants and reviews after the fact: each must be safe, and must be able to count."""

from collections.abc import Collection

from handoffs.domain.kinds import Rules
from roles_app.spec.autonomy import obstacle, plan_id
from roles_app.spec.checks.common import Checker, listed
from roles_app.spec.checks.fields import check_path
from roles_app.spec.checks.formulas import CALL_NAMES, check_formula
from roles_app.spec.model.roles import Role
from roles_app.spec.schema.handoffs import Autonomy, Handoff
from roles_app.spec.schema.workflow import Grants, ToolAuthority


def check_autonomy(checker: Checker) -> None:
    for role_node, role in checker.roles():
        for node in role_node.tool_authorities:
            _check_rule(checker, node, role)
        for handoff in role_node.hitl_handoffs:
            kind = checker.spec.kind(role.id, handoff.handoff_id)
            if handoff.autonomy and kind:
                _check_kind(checker, handoff, "autonomy", kind)
                names = {field.name.partition(".")[0] for field in kind.fields}
                _check_when(checker, handoff.autonomy, names)
                _check_fields_read(checker, handoff.autonomy, kind, names)


def _check_rule(checker: Checker, node: ToolAuthority, role: Role) -> None:
    found, kind = checker.found, checker.spec.kind(role.id, f"tool:{node.tool_id}")
    for key in (key for key in ("autonomy", "grants") if getattr(node, key)):
        if node.invocation_rule != "human-approval" or node.handoff or kind is None:
            message = (
                f"'{key}' stands in for a person who approves the call, so it needs an agent's "
                "'human-approval' rule with no 'handoff'. Change the rule, or remove it."
            )
            found.error(f"bad-{key}", node.line(key), message)
        else:
            _check_kind(checker, node, key, kind)
            if other := _other_rule_that_always_asks(role, kind):
                message = (
                    f"'{key}' never counts: the rule '{other}' sends each of these calls to a "
                    "person too. Narrow that rule, or give it an 'ask_when'."
                )
                found.warning("idle-rule", node.line(key), message)
    if node.autonomy:
        _check_when(checker, node.autonomy, CALL_NAMES)
    if node.grants:
        _check_paths(checker, node.grants)
    unseen = node.ask_when or node.autonomy or node.grants
    asks = node.invocation_rule == "human-approval"
    if node.review_sample and (node.invocation_rule == "blocked" or (asks and not unseen)):
        message = "No call passes this rule without a person, so 'review_sample' finds none."
        found.warning("unused-key", node.line("review_sample"), message)


def _other_rule_that_always_asks(role: Role, kind: Rules) -> str | None:
    tool = plan_id(kind.id)
    asking = (r for r in role.tool_rules if r.invocation == "human-approval" and not r.ask_when)
    return next((rule.id for rule in asking if rule.id != tool and rule.matches(tool)), None)


def _check_kind(checker: Checker, node: ToolAuthority | Handoff, key: str, kind: Rules) -> None:
    if why := obstacle(checker.spec, kind):
        message = f"'{kind.id}' cannot have '{key}': {why}. Change that, or remove '{key}'."
        checker.found.error(f"bad-{key}", node.line(key), message)


def _check_when(checker: Checker, node: Autonomy, names: Collection[str]) -> None:
    if node.has("when") and not node.when:
        checker.found.error(
            "bad-value", node.line("when"), "'when' is empty. Fill it in or remove it."
        )
    check_formula(checker, node, "when", names, strict=True)


def _check_fields_read(checker: Checker, node: Autonomy, kind: Rules, fields: set[str]) -> None:
    plan = checker.spec.plans.get((kind.role, kind.id))
    for name in plan.when.names if plan and plan.when and not kind.any_payload else ():
        if name.partition(".")[0] not in fields:
            message = (
                f"'when' reads {name}, which '{kind.id}' does not have, so the plan may never "
                f"apply. Use its fields by their own names: {', '.join(sorted(fields))}."
            )
            checker.found.warning("unknown-name", node.line("when"), message)


def _check_paths(checker: Checker, node: Grants) -> None:
    for key in ("any", "at_most"):
        for path, line in listed(node, key):
            check_path(checker, path, line)
    free = {path.removeprefix("arguments.") for path in node.any}
    for path, line in listed(node, "at_most"):
        if path.removeprefix("arguments.") in free:
            message = f"'any' makes '{path}' free, and 'at_most' limits it. Keep one of the two."
            checker.found.error("bad-grants", line, message)
