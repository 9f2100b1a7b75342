"""Applying a spec."""

from handoffs.actions.versions import Published, publish_version
from handoffs.domain.errors import FieldError, Invalid
from roles_app.spec import Report


def apply_spec(report: Report, *, actor: object) -> Published:
    spec = report.spec
    if spec is None:
        errors = (FieldError(f"line {error.line}", error.message) for error in report.errors)
        raise Invalid(errors, code="bad_spec")
    return publish_version(
        spec.workflow,
        source=report.source,
        digest=spec.digest,
        kinds=spec.kinds,
        teams=spec.teams,
        actor=actor,
    )
