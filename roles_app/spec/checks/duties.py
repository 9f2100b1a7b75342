"""`not_by` and `assign_to`: that each names something that a handoff can have."""

from collections.abc import Collection

from handoffs.domain import paths
from roles_app.spec.checks.common import Checker
from roles_app.spec.checks.fields import check_path
from roles_app.spec.model.tools import glob_matches
from roles_app.spec.schema import handoffs as written
from roles_app.spec.schema.workflow import ToolAuthority


def check_duties(checker: Checker) -> None:
    for role, _ in checker.roles():
        for handoff in role.hitl_handoffs:
            if kind := checker.spec.kind(role.role_id, handoff.handoff_id):
                fields = {paths.split(field.name)[0] for field in kind.fields}
                _check(checker, handoff, fields)
                for stage in handoff.stages:
                    _check(checker, stage, fields)
        for rule in role.tool_authorities:
            if rule.not_by and rule.grants:
                message = (
                    "A grant would let its reviewer approve later calls that 'not_by' bars them "
                    "from. Remove one of the two."
                )
                checker.found.error("bad-value", rule.line("grants"), message)
            _check(checker, rule, None)
            for stage in rule.stages:
                _check(checker, stage, None)


def _check(
    checker: Checker,
    node: written.Handoff | written.Stage | ToolAuthority,
    fields: Collection[str] | None,
) -> None:
    """A tool's arguments are not declared, so it has no `fields`."""
    found, not_by = checker.found, node.not_by or written.NotBy()
    if node.has("not_by") and not (not_by.fields or not_by.deciders_of):
        message = "'not_by' bars nobody. Give it 'fields' or 'deciders_of', or remove it."
        found.error("bad-value", node.line("not_by"), message)
    named = [(path, not_by.line("fields", row)) for row, path in enumerate(not_by.fields)]
    named += [(node.assign_to, node.line("assign_to"))] if node.has("assign_to") else []
    for path, line in named:
        check_path(checker, path, line)
        first, *rest = paths.split(path)
        if first in (("arguments", "facts") if fields is None else ()) and rest:
            message = f"'{path}' is read inside the call's arguments. Write {paths.join(rest)}."
            found.error("unknown-field", line, message)
        elif fields is not None and first not in fields:
            message = f"'{path}' is not in the payload.{found.hint(first, sorted(fields))}"
            found.error("unknown-field", line, message)
    kinds = sorted({kind.id for kind in checker.spec.kinds} - {"tool:*"})
    for row, kind in enumerate(not_by.deciders_of):
        if "*" in kind or not any(glob_matches(known, kind) for known in kinds):
            hint = found.hint(f"tool:{kind}" if f"tool:{kind}" in kinds else kind, kinds)
            if "*" in kind:
                hint = " It takes no pattern. Name each tool, as tool:NAME."
            message = f"There is no handoff '{kind}', so this would bar nobody.{hint}"
            found.error("unknown-handoff", not_by.line("deciders_of", row), message)
