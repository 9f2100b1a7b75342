"""The team of roles: who owns each question and completion, and where work may go."""

import re

from roles_app.spec.checks.common import Checker, listed
from roles_app.spec.checks.fields import check_fields
from roles_app.spec.checks.formulas import CALL_NAMES, check_formula
from roles_app.spec.findings import Level
from roles_app.spec.model.roles import Role
from roles_app.spec.model.tools import BUILT_IN_TOOLS, SPAWNING_TOOLS, TIER_CEILINGS
from roles_app.spec.schema import workflow as written


def check_teams(checker: Checker) -> None:
    doc = checker.doc
    _check_questions(checker)
    _check_completion(checker)
    if doc.default_role:
        checker.agent_role(doc.default_role, doc.line("default_role"), to="make calls")
    for node, role in checker.roles():
        for name, line in listed(node, "reads"):
            checker.known("role", name, checker.spec.roles, line)
        _check_edges(checker, node, role)
        _check_rules(checker, node, role)
        _check_overridden_rules(checker, node, role)
        _check_spawning(checker, node, role)


def _check_questions(checker: Checker) -> None:
    checker.distinct("question", listed(checker.doc, "questions"))
    questions = dict(listed(checker.doc, "questions"))
    owners: dict[str, tuple[str, int]] = {}
    for role in checker.doc.agent_roles:
        for question, line in listed(role, "owns"):
            if questions:
                checker.known("question", question, questions, line)
            owner, first = owners.setdefault(question, (role.role_id, line))
            if owner != role.role_id:
                message = (
                    f"The question '{question}' is owned by '{role.role_id}' here and by "
                    f"'{owner}' on line {first}, so they could disagree. Give it one owner."
                )
                checker.found.error("twice-owned-question", line, message)
    for question, line in questions.items():
        if question not in owners:
            message = (
                f"No role owns the question '{question}', so that work would be dropped. "
                "Add it to one role's 'owns'."
            )
            checker.found.error("unowned-question", line, message)


def _check_completion(checker: Checker) -> None:
    doc, spec = checker.doc, checker.spec
    if doc.completion_owner is None:
        if doc.questions or spec.questions:
            message = (
                "The roles own questions, and none owns completion, so nobody decides when a run "
                "is done. Add 'completion_owner: ROLE'."
            )
            checker.found.error("no-completion-owner", doc.line("questions"), message)
        return
    if not checker.agent_role(doc.completion_owner, doc.line("completion_owner"), to="end a run"):
        return
    reached, waiting = {doc.completion_owner}, [doc.completion_owner]
    while waiting:
        new = set(spec.roles[waiting.pop()].targets) - reached
        reached |= new
        waiting += new
    for node, role in checker.roles():
        if role.owns and role.id not in reached and not role.human:
            message = (
                f"'{role.id}' owns '{role.owns[0]}', and no edge brings it work from "
                f"'{doc.completion_owner}'. Add one."
            )
            checker.found.warning("unreachable-role", node.line("owns"), message)


def _check_target(checker: Checker, role: Role, to: str, line: int) -> None:
    ceiling = TIER_CEILINGS.get(role.tier)
    if checker.agent_role(to, line, to="take work") and ceiling and to not in ceiling:
        message = (
            f"'{role.id}' is of the {role.tier} tier, which may spawn only {' and '.join(ceiling)}"
            f", and nothing lifts that for '{to}'. Remove this and send a finding to an "
            "orchestrator, or change the tier."
        )
        checker.found.error("exceeds-tier", line, message)


def _check_edges(checker: Checker, node: written.Role, role: Role) -> None:
    if not checker.distinct_in("edge to", node, "edges", by="to"):
        return
    for row, edge in enumerate(node.edges or ()):
        _check_target(checker, role, edge.to, node.line("edges", row))
        check_fields(checker, edge, "brief", role.edges[edge.to].brief)
        check_fields(checker, edge, "deliverable", role.edges[edge.to].deliverable)
    if role.edges and (role.human or not role.delegation.enabled):
        why = "is a person's role" if role.human else "has its delegation switched off"
        message = f"'{role.id}' {why}, so no work moves along these edges. Remove them."
        checker.found.warning("unused-key", node.line("edges"), message)


def _check_rules(checker: Checker, node: written.Role, role: Role) -> None:
    if node.delegation is None:
        return
    checker.distinct_in("delegation rule", node.delegation, "rules")
    for rule in node.delegation.rules:
        check_formula(checker, rule, "condition", (*CALL_NAMES, "task", "to", "brief"))
        for to, line in listed(rule, "target_roles"):
            _check_target(checker, role, to, line)
        for key in ("task_patterns", "target_roles"):
            if not getattr(rule, key):
                message = f"'{key}' is empty, so the rule '{rule.id}' matches nothing. Fill it in."
                level: Level = "warning" if rule.autonomous else "error"
                checker.found.add(level, "idle-rule", rule.line(key), message)
        for pattern, line in listed(rule, "task_patterns"):
            # A task is free text, which may well hold commas and brackets.
            if re.search(r"\||^\^|\.[*+]$", pattern):
                checker.pattern(pattern, line)


def _check_overridden_rules(checker: Checker, node: written.Role, role: Role) -> None:
    asking = [rule for rule in role.delegation.rules if not (rule.autonomous or rule.condition)]
    for rule in node.delegation.rules if node.delegation else ():
        tasks = [(to, task) for to in rule.target_roles for task in rule.task_patterns]
        over = (other for other in asking if all(other.matches(*task) for task in tasks))
        if rule.autonomous and tasks and (other := next(over, None)):
            message = (
                f"The rule '{other.id}' asks a person about every task of '{rule.id}', and every "
                f"rule that matches counts, whatever its priority. Narrow the 'task_patterns' of "
                f"'{other.id}', or give it a 'condition' on 'task'."
            )
            checker.found.warning("unreachable-rule", rule.line("autonomous"), message)


def _check_spawning(checker: Checker, node: written.Role, role: Role) -> None:
    for rule in node.tool_authorities if role.targets else ():
        restricts = rule.deny_when or rule.invocation_rule in ("confirm", "human-approval")
        if rule.tool_id.casefold() in SPAWNING_TOOLS and restricts:
            message = (
                f"A spawn is a delegation, so this rule for '{rule.tool_id}' never sees one. To "
                "have a person approve spawns, add a rule under 'delegation' with 'target_roles'."
            )
            checker.found.warning("idle-rule", rule.line("tool_id"), message)
    for row, edge in enumerate(node.edges or ()):
        target, tools = checker.spec.roles.get(edge.to), BUILT_IN_TOOLS.get(edge.to, ())
        if target and target.built_in and not any(map(role.tool_rule, tools)):
            message = (
                f"'{edge.to}' has no more than the role that spawns it, and '{role.id}' holds "
                f"none of its tools. Add {' or '.join(tools)} to 'tool_authorities'."
            )
            checker.found.warning("idle-rule", node.line("edges", row), message)
