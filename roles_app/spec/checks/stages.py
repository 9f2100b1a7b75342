"""Stages: that some stage always applies, and that each key written for one has an effect."""

from collections.abc import Collection

from handoffs.domain.kinds import Rules
from handoffs.domain.stages import Stage
from roles_app.spec import conditions
from roles_app.spec.checks.common import Checker
from roles_app.spec.checks.formulas import CALL_NAMES, check_formula
from roles_app.spec.schema import handoffs as written
from roles_app.spec.schema.workflow import ToolAuthority

MOST_STAGES = 20

Staged = written.Handoff | ToolAuthority


def check_stages(checker: Checker) -> None:
    for role, _ in checker.roles():
        for handoff in role.hitl_handoffs:
            kind = checker.spec.kind(role.role_id, handoff.handoff_id)
            if kind and handoff.has("stages"):
                fields = {field.name.partition(".")[0] for field in kind.fields}
                _check(checker, handoff, kind, fields)
        for rule in role.tool_authorities:
            kind = checker.spec.kind(role.role_id, f"tool:{rule.tool_id}")
            asks = rule.invocation_rule == "human-approval" and not rule.handoff
            # Two approvals of one tool are an error of their own, and share one kind.
            if kind and asks and rule.stages and len(kind.stages) == len(rule.stages):
                _check(checker, rule, kind, CALL_NAMES)


def _check(checker: Checker, node: Staged, kind: Rules, names: Collection[str]) -> None:
    found, line = checker.found, node.line("stages")
    if not 0 < len(node.stages) <= MOST_STAGES:
        message = f"There are too few or too many. List 1 to {MOST_STAGES} stages, or remove them."
        found.error("bad-stages", line, message)
        return
    checker.distinct_in("stage", node, "stages")
    for key in filter(node.has, ("sla_ref", "approvals")):
        message = f"With 'stages', '{key}' would count for nothing. Move it into each stage."
        found.error("bad-stages", node.line(key), message)
    fallbacks = [stage for stage in node.stages if stage.otherwise]
    for stage in fallbacks[1:]:
        message = f"'{fallbacks[0].id}' already has 'otherwise'. Give this stage a 'when'."
        found.error("bad-stages", stage.line("otherwise"), message)
    always = [stage.id for stage in kind.stages if not (stage.when or stage.otherwise)]
    if not (always or fallbacks):
        message = (
            "Every stage has a 'when', so some values might match none. Add a stage for those, "
            "as in {id: rest, otherwise: true, sla_ref: Leads - 30 min}."
        )
        found.error("stage-gap", line, message)
    elif always and fallbacks:
        message = (
            f"'{always[0]}' has no 'when', so it always applies and 'otherwise' never does. "
            f"Give '{always[0]}' a 'when', or remove 'otherwise'."
        )
        found.error("bad-stages", fallbacks[0].line("otherwise"), message)
    for stage, compiled in zip(node.stages, kind.stages, strict=True):
        _check_stage(checker, stage, compiled, names)
        if isinstance(node, written.Handoff):
            _check_fields_read(checker, stage, kind, names)


def _check_stage(
    checker: Checker, node: written.Stage, stage: Stage, names: Collection[str]
) -> None:
    found = checker.found
    if node.has("when") and not node.when:
        found.error("bad-value", node.line("when"), "'when' is empty. Fill it in or remove it.")
    elif node.when and node.otherwise:
        message = "'otherwise' applies when no 'when' does. Remove one of the two from this stage."
        found.error("bad-stages", node.line("when"), message)
    check_formula(checker, node, "when", names)
    if not node.sla_ref:
        message = (
            f"The stage '{stage.id}' does not say which team decides it. "
            "Add 'sla_ref: Finance - 30 min'."
        )
        found.error("no-sla", node.line(), message)
    # An SLA brings its team in, so a name that only `also` uses is likely to be misspelt.
    slas = [*checker.spec.slas.values(), checker.spec.oversight]
    known = {team for sla in slas for team in (sla.team, *sla.escalates_to)}
    for team in stage.also:
        if team not in known and "Did you" in (hint := found.hint(team, sorted(known))):
            message = f"No SLA names the team '{team}', so 'apply' would create it.{hint}"
            found.warning("unknown-team", node.line("also"), message)


def _check_fields_read(
    checker: Checker, node: written.Stage, kind: Rules, fields: Collection[str]
) -> None:
    """A `when` that reads what no payload may hold would refuse every open."""
    try:
        names = conditions.parse(node.when).names
    except conditions.BadCondition:
        return  # left out, or already reported
    for name in names:
        if name.partition(".")[0] not in fields:
            bare = name.partition(".")[2]
            fix = f" Write {bare}." if bare.partition(".")[0] in fields else ""
            message = f"'when' reads {name}, which is not in the payload of '{kind.id}'."
            hint = fix or checker.found.hint(name, sorted(fields))
            checker.found.error("unknown-field", node.line("when"), message + hint)
