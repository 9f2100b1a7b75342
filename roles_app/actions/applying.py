"""Applying a spec."""

from django.db import transaction

from handoffs.accounts.keys import active_people
from handoffs.actions.versions import Compiled, Published, publish_version
from handoffs.domain.errors import FieldError, Invalid
from handoffs.models import Version, Workflow
from roles_app.actions.spec_alerts import resolve_fault_alert
from roles_app.queries.specs import check_stored, spec_of
from roles_app.spec import Report, Spec, storing
from roles_app.spec.counters import carry_counters


@transaction.atomic
def apply_spec(report: Report, *, actor: object) -> Published:
    spec = report.spec
    if spec is None:
        errors = (FieldError(f"line {error.line}", error.message) for error in report.errors)
        raise Invalid(errors, code="bad_spec")
    workflows = Workflow.objects.select_for_update(no_key=True)
    if earlier := workflows.filter(name=spec.workflow).values_list("current", flat=True).first():
        spec = carry_counters(spec_of(earlier), spec)
    resolve_fault_alert(spec.workflow)
    compiled = compiled_form(spec)

    def means_the_same(current: Version) -> bool:
        # Not `current.digest`, which is from the day that it was applied, before any upgrade.
        if spec_of(current.id).digest != compiled.digest:
            return False
        # A source that today's `check` refuses gives way to a mended one, even of equal meaning.
        return current.source == report.source or check_stored(current.source, spec.workflow).ok

    return publish_version(
        spec.workflow,
        source=report.source,
        compiled=compiled,
        means_the_same=means_the_same,
        actor=actor,
    )


def compiled_form(spec: Spec) -> Compiled:
    return Compiled(storing.FORMAT, storing.to_json(spec), spec.digest, spec.kinds, spec.teams)


def empty_teams(spec: Spec) -> list[str]:
    """The teams of a spec in which nobody could decide a handoff."""
    staffed = {team for person in active_people().values() for team in person.teams}
    return sorted(spec.teams.keys() - staffed)
