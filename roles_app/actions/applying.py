"""Applying a spec."""

import time
from typing import NamedTuple

from django.db import transaction

from handoffs.accounts.keys import active_people
from handoffs.actions.versions import Compiled, Published, hold_opens, publish_version
from handoffs.domain.errors import Conflict, FieldError, Invalid
from handoffs.models import Version, Workflow
from roles_app.actions import grants, plans
from roles_app.actions.open_work import Effects, at_stake, bring_into_line, effects_of, settled_spec
from roles_app.actions.recounting import Recount
from roles_app.actions.spec_alerts import resolve_fault_alert
from roles_app.queries.specs import check_stored, current_spec, spec_of
from roles_app.spec import Report, Spec, storing
from roles_app.spec.counters import carry_counters


class Applied(NamedTuple):
    published: Published
    effects: Effects


class EndsPendingWork(Conflict):
    def __init__(self, effects: Effects) -> None:
        detail = (
            f"This version would {effects.lost}: it forbids what they ask for, or drops their "
            "kind or role. Nothing was applied."
        )
        super().__init__("ends_pending", detail)


def apply_spec(
    report: Report,
    *,
    actor: object,
    end_pending: bool = False,
    against: int | None = None,
    patience: float = float("inf"),
) -> Applied:
    """`against` is the number of the version that it is meant to follow, or 0 for none.

    After `patience` seconds, a worker takes over bringing open work into line.
    """
    until = time.monotonic() + patience
    spec = report.spec
    if spec is None:
        errors = (FieldError(f"line {error.line}", error.message) for error in report.errors)
        raise Invalid(errors, code="bad_spec")
    seen = [] if end_pending else at_stake(spec, settled_spec(spec.workflow))
    effects = effects_of(spec, seen)
    with transaction.atomic():
        # Under the workflow's lock, since another version may have been applied meanwhile.
        Workflow.objects.select_for_update(no_key=True).filter(name=spec.workflow).first()
        settled = settled_spec(spec.workflow)
        published = _publish(spec, report.source, actor)
        version, previous, _ = published
        if previous != version:
            if against not in (None, previous.number if previous else 0):
                detail = "Another version was applied while you were looking."
                raise Conflict("stale_review", f"{detail} Check these changes again.")
            recount = Recount(published)
            recount.begin()
            hold_opens(spec.workflow)
            if not end_pending:
                since = effects_of(spec, sorted({*at_stake(spec, settled)} - {*seen}))
                effects = Effects(*(a + b for a, b in zip(effects, since, strict=True)))
                if effects.lost:
                    raise EndsPendingWork(effects)
            recount.finish()
    plans.restart_changed(current := current_spec(spec.workflow))
    grants.revoke_changed(current)
    if previous == version and not end_pending:
        return Applied(published, Effects([], [], [], []))
    settled = None if previous == version else settled
    return Applied(
        published, bring_into_line(version.id, actor=actor, settled=settled, until=until)
    )


def _publish(spec: Spec, source: str, actor: object) -> Published:
    workflow = Workflow.objects.filter(name=spec.workflow)
    if earlier := workflow.values_list("current", flat=True).first():
        spec = carry_counters(spec_of(earlier), spec, old_version=earlier)
    resolve_fault_alert(spec.workflow)
    compiled = compiled_form(spec)

    def means_the_same(current: Version) -> bool:
        # Not `current.digest`, which is from the day that it was applied, before any upgrade.
        if spec_of(current.id).digest != compiled.digest:
            return False
        # A source that today's `check` refuses gives way to a mended one, even of equal meaning.
        return current.source == source or check_stored(current.source, spec.workflow).ok

    return publish_version(
        spec.workflow,
        source=source,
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
