"""Storing a workflow's rules, and the site's working hours."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import msgspec
from django.db import transaction

from handoffs import clock, db
from handoffs.accounts.models import Team
from handoffs.actions.audit import record
from handoffs.domain import jsontext
from handoffs.domain.calendars import Calendar
from handoffs.domain.callers import SYSTEM
from handoffs.domain.kinds import Rules
from handoffs.domain.slas import MANAGERS
from handoffs.models import CompiledSpec, Kind, SiteHours, Version, Workflow


class Compiled(NamedTuple):
    """What a spec's source means, in one format."""

    format: int
    spec: str  # JSON, which this app stores and never reads
    digest: str
    kinds: Iterable[Rules]
    teams: Mapping[str, str]


class Published(NamedTuple):
    version: Version
    previous: Version | None  # the same as `version` where nothing changed
    new_teams: list[str]


def hold_opens(name: str) -> None:
    """Until the transaction ends, nothing opens or is allowed here. Waits for those under way.

    The other side of this lock is the SQL function `handrail_current_version`.
    """
    db.lock(f"handrail.apply {name}")


@transaction.atomic
def publish_version(
    name: str,
    *,
    source: str,
    compiled: Compiled,
    means_the_same: Callable[[Version], bool],
    actor: object,
) -> Published:
    """Makes a new version current, unless the current one means the same."""
    Workflow.objects.bulk_create([Workflow(name=name)], ignore_conflicts=True)
    workflow = Workflow.objects.select_for_update(no_key=True).get(name=name)
    previous = workflow.current
    new_teams = _add_teams(compiled.teams)
    if previous and means_the_same(previous):
        return Published(previous, previous, new_teams)
    version = workflow.current = Version.objects.create(
        workflow=workflow,
        number=previous.number + 1 if previous else 1,
        source=source,
        digest=compiled.digest,
        applied_at=clock.now(),
        applied_by=str(actor),
    )
    _store(version, compiled)
    workflow.unreviewed = previous is not None
    workflow.save()
    data = {"version": version.number, "digest": compiled.digest, "new_teams": new_teams}
    record("spec.applied", actor=actor, subject=f"workflow:{name}", data=data)
    return Published(version, previous, new_teams)


@transaction.atomic
def upgrade_version(version: Version, compiled: Compiled, *, from_format: int) -> None:
    """Adds the version's meaning in a newer format. The older rows stay, as the record."""
    _store(version, compiled)
    data = {
        "version": version.number,
        "from_format": from_format,
        "to_format": compiled.format,
        "digest": compiled.digest,
        "new_teams": _add_teams(compiled.teams),
    }
    record("spec.upgraded", actor=SYSTEM, subject=f"workflow:{version.workflow_id}", data=data)


def lock_teams() -> list[str]:
    """Every team's id. Nobody else makes a team until this transaction ends."""
    db.lock("handrail.teams")
    return list(Team.objects.values_list("slug", flat=True))


def _add_teams(teams: Mapping[str, str]) -> list[str]:
    """Returns those that were missing."""
    if Team.objects.filter(slug__in=teams).count() == len(teams.keys() - {MANAGERS}):
        return []
    new_teams = sorted(teams.keys() - {MANAGERS, *lock_teams()})
    Team.objects.bulk_create(Team(slug, teams[slug]) for slug in new_teams)
    return new_teams


def _store(version: Version, compiled: Compiled) -> None:
    row = {"version": version, "format": compiled.format}
    CompiledSpec.objects.create(**row, spec=compiled.spec)
    Kind.objects.bulk_create(
        Kind(
            **row, rules=jsontext.dumps(rules), approvals=max(s.approvals for s in rules.all_stages)
        )
        for rules in compiled.kinds
    )


@transaction.atomic
def set_site_hours(calendar: Calendar, *, actor: object) -> None:
    """Counts for handoffs that open from now on."""
    SiteHours.objects.create(calendar=jsontext.dumps(calendar))
    record("site.hours_changed", actor=actor, subject="site", data=msgspec.to_builtins(calendar))
