"""Who owns each step, and the ownership rules AO1-AO5."""

from roles_app.spec.checks.common import Checker, listed
from roles_app.spec.model.workflow import Step
from roles_app.spec.notation import split_note
from roles_app.spec.schema import workflow as written
from roles_app.spec.schema.handoffs import Handoff, Outcome


def check_steps(checker: Checker) -> None:
    _check_owners(checker)
    _check_resumed(checker)
    handoff_steps = {step for trigger in checker.spec.triggers.values() for step in trigger.steps}
    for row, node in enumerate(checker.doc.steps):
        step, line = checker.spec.steps[node.id], checker.doc.line("steps", row)
        for following, at in listed(node, "next"):
            checker.known("step", following, checker.spec.steps, at)
        if step.ownership == "unowned" and not step.resumed_by and step.id not in handoff_steps:
            message = (
                f"No role owns the step '{step.id}', so nobody could take it. "
                "Add it to one role's 'owned_units', or remove it."
            )
            checker.found.error("unowned-step", line, message)
        if step.classification == "judgment" and step.ownership == "agent":
            message = (
                f"'{step.id}' is a judgment, and no handoff follows it. AO2 and AO3 give it one: "
                f"add a handoff with 'step: {step.id}' and a trigger."
            )
            checker.found.warning("ao3-no-handoff", line, message)
        if step.irreversible and step.ownership != "human" and not step.gates:
            _report_missing_gate(checker, step, line)
    _check_reachable(checker)
    _check_order_of_people(checker)


def _check_owners(checker: Checker) -> None:
    owners: dict[tuple[str, str | None], tuple[str, int]] = {}

    def claim(role: written.Role, id: str, condition: str | None, line: int) -> None:
        step = checker.spec.steps.get(id)
        if step is None:
            code = "unknown-step" if condition is None else "unknown-branch"
            message = f"'{role.role_id}' owns '{id}', which is not in 'steps'."
            checker.found.error(code, line, message + checker.found.hint(id, checker.spec.steps))
            return
        owner, first = owners.setdefault((id, condition), (role.role_id, line))
        if owner != role.role_id:
            what = f"step '{id}'" if condition is None else f"branch '{condition}' of '{id}'"
            message = (
                f"The {what} is owned by '{role.role_id}' here and by '{owner}' on line {first}. "
                "Give it one owner."
            )
            checker.found.error("twice-owned", line, message)
        if step.classification == "unsafe-to-automate" and not role.human:
            message = (
                f"'{id}' is unsafe-to-automate, so by AO1 it is a person's, and '{role.role_id}' "
                "is an agent's role. Move it to a role with 'accountability_attribution: human'; "
                f"the agent then opens 'step:{id}' with what it has prepared."
            )
            checker.found.error("ao1-agent-owned", line, message)

    for role in checker.doc.agent_roles:
        for id, line in listed(role, "owned_units"):
            claim(role, id, None, line)
        for branch in role.owned_branches:
            claim(role, branch.node_id, branch.condition_id, branch.line())


def _check_resumed(checker: Checker) -> None:
    # A spec of handoffs alone models no steps, and has nothing to mend.
    if not checker.doc.steps and not any(step.owner for step in checker.spec.steps.values()):
        return
    for role in checker.doc.agent_roles:
        for handoff in role.hitl_handoffs:
            nodes: list[Handoff | Outcome] = [handoff, *handoff.outcomes]
            for node in nodes:
                step = checker.spec.steps.get(split_note(node.resume_branch or "")[0])
                if step and step.ownership == "unowned":
                    message = (
                        f"No role owns the resume branch '{step.id}', so whoever resumes may "
                        "record it. Add it to one role's 'owned_units'."
                    )
                    checker.found.warning("unowned-branch", node.line("resume_branch"), message)


def _report_missing_gate(checker: Checker, step: Step, line: int) -> None:
    fix = f"Add a handoff with 'resume_branch: {step.id}', or make the step a person's."
    if step.previous:
        message = (
            f"'{step.previous[0]}' feeds the irreversible step '{step.id}', so AO5 puts a gate "
            f"between them, and no handoff opens it. {fix}"
        )
        checker.found.error("ao5-no-gate", line, message)
    else:
        message = (
            f"'{step.id}' is irreversible, and no step leads to it and no handoff resumes it, so "
            f"AO5 gives it no gate. {fix}"
        )
        checker.found.error("ao5-no-gate", line, message)


def _check_order_of_people(checker: Checker) -> None:
    """A person's step that nothing leads to can be asked for before the approval that it needs."""
    steps = checker.spec.steps.values()
    last = [step for step in steps if step.ownership != "human" and not step.next]
    if not (before := [step for step in last if step.gated] or last):
        return
    lines = {
        id: line for role in checker.doc.agent_roles for id, line in listed(role, "owned_units")
    }
    lines |= {node.id: checker.doc.line("steps", row) for row, node in enumerate(checker.doc.steps)}
    for step in steps:
        if step.ownership == "human" and not (step.previous or step.resumed_by or step.next):
            listing = "" if checker.doc.steps else "list every step there and "
            message = (
                f"Nothing orders the person's step '{step.id}', so an agent can ask for it at the "
                f"start of a run. If it follows '{before[-1].id}', then under 'steps' {listing}"
                f"write {{id: {before[-1].id}, next: [{step.id}]}}."
            )
            checker.found.warning("unordered-step", lines.get(step.id, 1), message)


def _check_reachable(checker: Checker) -> None:
    steps = checker.spec.steps
    reached = {id for id, step in steps.items() if not step.previous or step.resumed_by}
    waiting = list(reached)
    while waiting:
        new = set(steps[waiting.pop()].next) - reached
        reached |= new
        waiting += new
    for row, node in enumerate(checker.doc.steps):
        if node.id not in reached:
            message = (
                f"'{node.id}' is reached only through a loop that nothing enters. "
                "Add a first step whose 'next' leads into it."
            )
            checker.found.warning("unreachable-step", checker.doc.line("steps", row), message)
            return
