"""Declared handoffs and their SLAs."""

from handoffs.domain import payloads
from handoffs.domain.kinds import NEEDS_INFO, Rules
from roles_app.spec.checks.common import Checker, listed
from roles_app.spec.checks.fields import check_fields
from roles_app.spec.checks.formulas import check_formula, check_prose
from roles_app.spec.compiler.kinds import is_contradictory, is_unstated
from roles_app.spec.compiler.reserved import RESERVED_IDS
from roles_app.spec.notation import duration_text
from roles_app.spec.schema.handoffs import Handoff


def check_handoffs(checker: Checker) -> None:
    kinds = {kind.id: kind for kind in checker.spec.declared_kinds}
    for role, _ in checker.roles():
        if role.human and role.hitl_handoffs:
            message = (
                f"'{role.role_id}' is a person's role, so no agent can open its handoffs. "
                "Move them to the role that asks."
            )
            checker.found.warning("human-role", role.line("hitl_handoffs"), message)
        if role.sla_ref and not role.human:
            message = (
                "A role's own 'sla_ref' is for a person's steps, and this is an agent's role. "
                "Put it on the handoff or the tool rule."
            )
            checker.found.warning("unused-key", role.line("sla_ref"), message)
        for node in role.hitl_handoffs:
            if node.handoff_id in RESERVED_IDS:
                message = f"Handrail keeps the kind '{node.handoff_id}' for itself. Rename it."
                checker.found.error("reserved-id", node.line("handoff_id"), message)
                continue
            kind = kinds[node.handoff_id]
            _check_content(checker, node, kind)
            _check_outcomes(checker, node, kind)
            _check_stated(checker, node)
            _check_steps(checker, node, kind)
            _check_shown(checker, node, kind)
            _check_due_from(checker, node, kind)
            if kind.on_expiry:
                _check_fallback(checker, node, kind)
    _check_slas(checker)


def _check_content(checker: Checker, node: Handoff, kind: Rules) -> None:
    found = checker.found
    if not kind.fields:
        message = (
            f"'{kind.id}' has no payload, so a reviewer would have nothing to decide on. "
            "List its fields under 'payload_to_human'."
        )
        found.error("no-payload", node.line("payload_to_human"), message)
    check_fields(checker, node, "payload_to_human", kind.fields)
    check_fields(checker, node, "answers", kind.answers)
    names = [field.name for field in kind.fields]
    for row, answer in enumerate(kind.answers):
        if answer.name in names:
            message = (
                f"'{answer.name}' is both an answer and a payload field. A gate holds the agent to "
                "the payload's value, whatever the reviewer answers. Rename the answer, or drop "
                "it and make the field editable."
            )
            found.warning("shadowed-answer", node.line("answers", row), message)
    roots = {name.partition(".")[0] for name in names}
    check_formula(checker, node, "trigger", roots)
    _check_title(checker, node, names)
    check_prose(checker, node, "acceptance_condition")
    if not (node.sla_ref or node.stages):
        message = (
            f"'{kind.id}' names no SLA, so it goes to the team '{kind.sla.team}', with "
            f"{duration_text(kind.sla.within)} to decide. Add 'sla_ref: Finance - 30 min'."
        )
        found.warning("no-sla", node.line(), message)


def _check_outcomes(checker: Checker, node: Handoff, kind: Rules) -> None:
    found, spec = checker.found, checker.spec
    checker.distinct_in("outcome", node, "outcomes")
    unknown = {branch for branch in spec.triggers[kind.id].branches if branch not in spec.steps}
    for row, outcome in enumerate(kind.outcomes[:-1]):
        line = node.line("outcomes", row)
        own_branch = bool(node.outcomes and node.outcomes[row].resume_branch)
        if outcome.id == NEEDS_INFO.id:
            found.error("reserved-id", line, "Every handoff has 'needs-info'. Remove this one.")
        elif not outcome.accepts:
            if own_branch:
                message = (
                    f"'{outcome.id}' does not accept, and only an accepted handoff resumes. "
                    "Remove its 'resume_branch' or its 'accepts: false'."
                )
                found.error("unknown-branch", line, message)
        elif outcome.branch is None:
            message = (
                f"The outcome '{outcome.id}' of '{kind.id}' accepts, and has no branch to resume. "
                "Add 'resume_branch: STEP'."
            )
            found.error("no-branch", line, message)
        elif outcome.branch in unknown:
            message = f"'{kind.id}' resumes '{outcome.branch}', which is not in 'steps'."
            line = line if own_branch else node.line("resume_branch")
            found.error("unknown-branch", line, message + found.hint(outcome.branch, spec.steps))
    if not any(outcome.accepts for outcome in kind.outcomes):
        message = f"No outcome of '{kind.id}' accepts, so it never resumes. Add one that does."
        found.warning("no-acceptance", node.line("outcomes"), message)


def _check_stated(checker: Checker, node: Handoff) -> None:
    """In `outcomes: [approve, fraud]`, a reviewer's Fraud would let the agent go ahead."""
    for row, outcome in enumerate(node.outcomes):
        if is_unstated(outcome) and outcome.id != NEEDS_INFO.id:
            message = (
                f"Nothing says whether '{outcome.id}' lets the agent go ahead. Write "
                f"{{id: {outcome.id}, accepts: true}} or {{id: {outcome.id}, accepts: false}}."
            )
            checker.found.error("unclear-outcome", node.line("outcomes", row), message)
        elif is_contradictory(outcome):
            message = (
                f"'{outcome.label or outcome.id}' reads as a refusal, but the agent would be told "
                "that it was accepted. Give it 'accepts: false' and no 'resume_branch', or "
                "'accepts: true' if that is meant."
            )
            checker.found.error("unclear-outcome", node.line("outcomes", row), message)


def _check_title(checker: Checker, node: Handoff, names: list[str]) -> None:
    for name in map(str.strip, payloads.PLACEHOLDER.findall(node.title)):
        if not any(f"{a}.".startswith(f"{b}.") for n in names for a, b in ((name, n), (n, name))):
            fix = checker.found.hint(name, names) or " Add it to 'payload_to_human'."
            message = f"The title uses {{{name}}}, which is not in the payload.{fix}"
            checker.found.error("unknown-field", node.line("title"), message)


def _check_shown(checker: Checker, node: Handoff, kind: Rules) -> None:
    """Under `amount > 500`, a reviewer who sees no amount cannot tell 600 from 90,000."""
    trigger = checker.spec.triggers[kind.id]
    tree = trigger.condition.tree if trigger.condition else None
    limited = {
        part.label.removeprefix("facts.")
        for test in (tree.walk() if tree else ())
        if test.op == "call" and test.value in ("_<_", "_<=_", "_>_", "_>=_")
        for part in test.walk()
    }
    for name in trigger.unshown(kind):
        if name in limited:
            message = (
                f"The trigger puts a limit on {name}, which the reviewers of '{kind.id}' are not "
                "shown. Add it to 'payload_to_human' under that name."
            )
            checker.found.warning("unshown-value", node.line("trigger"), message)


def _check_due_from(checker: Checker, node: Handoff, kind: Rules) -> None:
    names = [field.name for field in kind.fields]
    for sla in {stage.sla.id: stage.sla for stage in kind.all_stages}.values():
        if sla.due_from and not any(f"{sla.due_from}.".startswith(f"{name}.") for name in names):
            fix = checker.found.hint(sla.due_from, names) or " Add it to 'payload_to_human'."
            message = (
                f"The SLA '{sla.id}' takes its deadline from '{sla.due_from}', which is not in "
                f"the payload of '{kind.id}'.{fix}"
            )
            checker.found.error("unknown-field", node.line("payload_to_human"), message)


def _check_steps(checker: Checker, node: Handoff, kind: Rules) -> None:
    found, steps, trigger = checker.found, checker.spec.steps, checker.spec.triggers[kind.id]
    for id, line in listed(node, "step"):
        if not checker.known("step", id, steps, line) or kind.role in steps[id].recorders:
            continue
        if steps[id].recorders:
            message = (
                f"The step '{id}' belongs to '{steps[id].owner}', not to '{kind.role}'. "
                "Move the handoff to that role, or name one of this role's steps."
            )
            found.error("not-owner", line, message)
        else:
            message = (
                f"'{kind.role}' does not own the step '{id}', so it cannot record it, and the "
                "trigger is not evaluated. Name one of its 'owned_units'."
            )
            found.warning("not-owner", line, message)
    if trigger.condition is None or not trigger.condition.checked:
        return
    line = node.line("trigger")
    if trigger.condition.always:
        if again := sorted({*trigger.steps} & {*trigger.branches}):
            message = (
                f"'{kind.id}' always follows '{again[0]}' and is also the gate before it, so that "
                "step can never be taken first. Name the step that prepares it as 'step'."
            )
            found.warning("gate-loop", line, message)
    elif trigger.mandatory:
        message = (
            f"'{kind.id}' resumes an irreversible step, so AO5 makes it mandatory there even when "
            "its trigger is false. Write 'trigger: always', or give small cases a reversible step."
        )
        found.warning("ao5-overrides-trigger", line, message)
    elif not trigger.steps:
        message = (
            f"'{kind.role}' owns no step on whose result this trigger could be evaluated, so the "
            "agent asks when it sees fit. Add 'owned_units' to have it enforced."
        )
        found.warning("trigger-without-step", line, message)


def _check_fallback(checker: Checker, node: Handoff, kind: Rules) -> None:
    found, line = checker.found, node.line("on_expiry")
    outcome = kind.outcome(kind.on_expiry or "")
    if outcome is None:
        hint = found.hint(kind.on_expiry or "", [o.id for o in kind.outcomes if o.accepts])
        found.error("bad-fallback", line, f"'{kind.id}' has no outcome '{kind.on_expiry}'.{hint}")
        return
    step = checker.spec.steps.get(outcome.branch or "")
    obstacles = {
        f"'{outcome.id}' does not accept, and an expired handoff already resumes nothing": (
            not outcome.accepts
        ),
        "this is a mandatory gate, which only a person opens": (
            checker.spec.triggers[kind.id].mandatory or (step and step.gated)
        ),
        "it has stages, to each of which a person must agree": kind.stages,
        "its deadline comes from the payload, so the agent could make it expire": kind.sla.due_from
        or (kind.sla.outside_hours and kind.sla.outside_hours.due_from),
        f"it needs {kind.approvals} approvals, and silence is none": kind.approvals > 1,
        "it has answers, which only a reviewer can give": kind.answers,
        "the reviewer must pick the branch's condition": kind.condition_required,
        f"'{outcome.branch}' is a person's step": step and step.ownership == "human",
    }
    if obstacle := next((text for text, holds in obstacles.items() if holds), None):
        message = f"'{kind.id}' cannot have a fallback: {obstacle}. Remove 'on_expiry'."
        found.error("bad-fallback", line, message)
    elif step is None or not step.reversible:
        message = (
            f"A fallback resumes '{outcome.branch}' with nobody's approval. Declare that step "
            "under 'steps' with 'irreversible: false', or remove 'on_expiry'."
        )
        found.error("bad-fallback", line, message)
    elif kind.sla.expire_after is None:
        message = (
            f"The SLA '{kind.sla.id}' never expires, so this fallback never happens. "
            "Give the SLA an 'expire_after'."
        )
        found.warning("idle-fallback", line, message)


def _check_slas(checker: Checker) -> None:
    slas = (stage.sla for kind in checker.spec.kinds for stage in kind.all_stages)
    used = {sla.calendar.name for sla in slas if sla.calendar}
    used |= {
        checker.doc.default_calendar or "",
        *(s.calendar or "" for s in checker.doc.slas.values()),
    }
    for name, calendar in checker.doc.calendars.items():
        if name not in used and (checker.doc.slas or checker.spec.declared_kinds):
            message = (
                f"No SLA counts on the calendar '{name}', so its hours stop no clock. "
                f"Add 'default_calendar: {name}', or name it as an SLA's 'calendar'."
            )
            checker.found.warning("unused-key", calendar.line(), message)
    for sla in checker.doc.slas.values():
        if (path := sla.due_from or "").startswith(("arguments.", "facts.")):
            message = (
                "'due_from' is a path in the payload, which for a tool is its arguments. "
                f"If that is what you mean, write {path.partition('.')[2]}."
            )
            checker.found.warning("unknown-field", sla.line("due_from"), message)
        for step in sla.escalate:
            if sla.expire_after is not None and step.after >= sla.expire_after:
                message = (
                    f"The handoff has expired by the time it would go to '{step.to}'. "
                    "Escalate sooner, or expire later."
                )
                checker.found.warning("late-escalation", step.line(), message)
