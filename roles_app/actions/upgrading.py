"""Bringing stored versions to today's format. Nothing else changes what a version means."""

from django.db.models import Max
from msgspec.structs import replace

from handoffs.actions.versions import upgrade_version
from handoffs.domain.callers import SYSTEM
from handoffs.domain.errors import Conflict
from handoffs.models import CompiledSpec, Version, Workflow
from roles_app.actions.applying import compiled_form
from roles_app.actions.open_work import bring_into_line
from roles_app.actions.spec_alerts import alert_on_faults
from roles_app.spec import Policy, Spec, Unreadable, restore, storing


def outdated_versions() -> dict[int, int]:
    """The format of each version that is not in today's, by its id."""
    versions = Version.objects.values_list("id").annotate(format=Max("compiled__format", default=1))
    outdated = dict(versions.exclude(format=storing.FORMAT))
    if any(format > storing.FORMAT for format in outdated.values()):
        message = "The stored specs belong to a newer Handrail. Upgrade this one."
        raise Conflict("newer_format", message)
    return outdated


def upgrade_versions() -> list[str]:
    """Compiles each outdated version from its source, and returns their names.

    Each is a transaction of its own, so a run that is cut short goes on where it stopped. The
    caller holds the migration lock.
    """
    names = []
    for id, format in sorted(outdated_versions().items()):
        version = Version.objects.get(id=id)
        name = f"version {version.number} of {version.workflow_id}"
        try:
            spec = restore(version.source, name=version.workflow_id)
        except Unreadable as error:
            message = f"This Handrail cannot read {name}, so it cannot upgrade it: {error.message}"
            raise Conflict("unreadable_version", message) from error
        if format == 1 or version.kinds.filter(format=1).exists():
            spec = _without_rate_limit_exemptions(spec)
        for earlier in CompiledSpec.objects.filter(version=id, format=format):
            spec = storing.with_counters_of(earlier.spec, spec)
        upgrade_version(version, compiled_form(spec), from_format=format)
        names.append(name)
    if names:
        alert_on_faults()
    # Today's gate may ask for people whom the last one did not. An upgrade ends nothing.
    current = Workflow.objects.exclude(current=None).values_list("current", flat=True)
    for version_id in current if names else ():
        bring_into_line(version_id, actor=SYSTEM, ending=False)
    return names


def _without_rate_limit_exemptions(spec: Spec) -> Spec:
    """0.1.0 ignored a plain `allow` in a `rate_limit` policy, and an upgrade lifts no limit."""

    def as_it_was(policy: Policy) -> Policy:
        kept = (rule for rule in policy.rules if rule.restricts or policy.type != "rate_limit")
        return replace(policy, rules=tuple(kept))

    roles = {
        id: replace(role, policies=tuple(map(as_it_was, role.policies)))
        for id, role in spec.roles.items()
    }
    return replace(spec, roles=roles)
