"""Applying a spec."""

from handoffs.accounts.keys import active_people
from handoffs.actions.versions import Published, publish_version
from handoffs.domain.errors import FieldError, Invalid
from roles_app.spec import Report, Spec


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


def empty_teams(spec: Spec) -> list[str]:
    """The teams of a spec in which nobody could decide a handoff."""
    staffed = {team for person in active_people().values() for team in person.teams}
    return sorted(spec.teams.keys() - staffed)
