"""Storing a workflow's rules, and the site's working hours."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import msgspec
from django.db import transaction

from handoffs import clock
from handoffs.accounts.models import Team
from handoffs.actions.audit import record
from handoffs.domain import jsontext
from handoffs.domain.calendars import Calendar
from handoffs.domain.kinds import Rules
from handoffs.domain.slas import MANAGERS
from handoffs.models import Kind, SiteHours, Version, Workflow


class Published(NamedTuple):
    version: Version
    previous: Version | None  # the same as `version` where nothing changed
    new_teams: list[str]


@transaction.atomic
def publish_version(
    name: str,
    *,
    source: str,
    digest: str,
    kinds: Iterable[Rules],
    teams: Mapping[str, str],
    actor: object,
) -> Published:
    """Makes a new version current, unless the current one has this digest."""
    Workflow.objects.bulk_create([Workflow(name=name)], ignore_conflicts=True)
    workflow = Workflow.objects.select_for_update(no_key=True).get(name=name)
    previous = workflow.current
    known = {MANAGERS, *Team.objects.values_list("slug", flat=True)}
    new_teams = sorted(teams.keys() - known)
    Team.objects.bulk_create([Team(slug, teams[slug]) for slug in new_teams], ignore_conflicts=True)
    if previous and previous.digest == digest:
        return Published(previous, previous, new_teams)
    version = workflow.current = Version.objects.create(
        workflow=workflow,
        number=previous.number + 1 if previous else 1,
        source=source,
        digest=digest,
        applied_at=clock.now(),
        applied_by=str(actor),
    )
    Kind.objects.bulk_create(
        Kind(version=version, rules=jsontext.dumps(rules), approvals=rules.approvals)
        for rules in kinds
    )
    workflow.save()
    data = {"version": version.number, "digest": digest, "new_teams": new_teams}
    record("spec.applied", actor=actor, subject=f"workflow:{name}", data=data)
    return Published(version, previous, new_teams)


@transaction.atomic
def set_site_hours(calendar: Calendar, *, actor: object) -> None:
    """Counts for handoffs that open from now on."""
    SiteHours.objects.create(calendar=jsontext.dumps(calendar))
    record("site.hours_changed", actor=actor, subject="site", data=msgspec.to_builtins(calendar))
