"""Applying a spec, and bringing open work into line with it."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple
from uuid import UUID

from django.db import transaction

from handoffs.accounts.keys import active_people
from handoffs.actions.approvals import UNUSED, is_unused, review_each, standing_of
from handoffs.actions.versions import Compiled, Published, hold_opens, publish_version
from handoffs.domain.errors import Conflict, FieldError, Invalid
from handoffs.domain.requirements import Void
from handoffs.domain.states import PENDING
from handoffs.models import Handoff, Version, Workflow
from handoffs.queries.handoffs import with_content
from roles_app.actions.spec_alerts import resolve_fault_alert
from roles_app.models import Entry
from roles_app.queries.requirements import ASKING, requirements
from roles_app.queries.specs import check_stored, spec_of
from roles_app.spec import Report, Spec, storing
from roles_app.spec.counters import carry_counters

_READ_AT_ONCE = 100  # with their content, which may be a megabyte each


class Effects(NamedTuple):
    """What a spec does to the handoffs that are pending, or accepted and unused."""

    moved: list[UUID]  # they need other people or more votes, or lose their fallback
    reopened: list[UUID]
    ended: list[UUID]
    voided: list[UUID]

    @property
    def lost(self) -> str:
        """Empty if nothing is."""
        counts = {"end": (self.ended, "pending handoff"), "void": (self.voided, "unused approval")}
        return " and ".join(
            f"{verb} {len(ids)} {noun}{'s' * (len(ids) > 1)}"
            for verb, (ids, noun) in counts.items()
            if ids
        )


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
    report: Report, *, actor: object, end_pending: bool = False, against: int | None = None
) -> Applied:
    """`against` is the number of the version that it is meant to follow, or 0 for none.

    Open work is reviewed after the commit, a handoff at a time, so that nothing waits for long.
    Meanwhile a vote or a resume reviews its own handoff first. If this is cut short, applying the
    same spec again finishes it.
    """
    spec = report.spec
    if spec is None:
        errors = (FieldError(f"line {error.line}", error.message) for error in report.errors)
        raise Invalid(errors, code="bad_spec")
    seen = [] if end_pending else _unused(spec)
    effects = effects_of(spec, seen)
    with transaction.atomic():
        published = _publish(spec, report.source, actor)
        version, previous, _ = published
        if previous != version:
            if against not in (None, previous.number if previous else 0):
                detail = "Another version was applied while you were looking."
                raise Conflict("stale_review", f"{detail} Check these changes again.")
            hold_opens(spec.workflow)
            if not end_pending:
                since = effects_of(spec, sorted({*_unused(spec)} - {*seen}))
                effects = Effects(*(a + b for a, b in zip(effects, since, strict=True)))
                if effects.lost:
                    raise EndsPendingWork(effects)
    ending = end_pending or previous != version
    return Applied(published, bring_into_line(spec_of(version.id), actor=actor, ending=ending))


def _publish(spec: Spec, source: str, actor: object) -> Published:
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
        return current.source == source or check_stored(current.source, spec.workflow).ok

    return publish_version(
        spec.workflow,
        source=source,
        compiled=compiled,
        means_the_same=means_the_same,
        actor=actor,
    )


def bring_into_line(spec: Spec, *, actor: object, ending: bool) -> Effects:
    """For the current spec. Without `ending`, what it forbids ends only at its vote or use."""
    effects = effects_of(spec)
    if not ending:
        effects = effects._replace(ended=[], voided=[])
    review_each(sorted(id for ids in effects for id in ids), actor=actor)
    return effects


def effects_of(spec: Spec, ids: list[UUID] | None = None) -> Effects:
    """On these handoffs, or on all that are unused. It changes nothing."""
    effects = Effects([], [], [], [])
    for handoff, entry in _with_entries(_unused(spec) if ids is None else ids):
        pending = handoff.status == PENDING
        try:
            if standing_of(handoff, partial(requirements, spec, handoff, entry)).changed:
                (effects.moved if pending else effects.reopened).append(handoff.id)
        except Void:
            (effects.ended if pending else effects.voided).append(handoff.id)
    return effects


def _unused(spec: Spec) -> list[UUID]:
    return list(Handoff.objects.filter(UNUSED, workflow=spec.workflow).values_list("id", flat=True))


def _with_entries(ids: list[UUID]) -> Iterator[tuple[Handoff, Entry | None]]:
    for start in range(0, len(ids), _READ_AT_ONCE):
        some = ids[start : start + _READ_AT_ONCE]
        entries = {e.handoff_id: e for e in Entry.objects.filter(handoff__in=some, type__in=ASKING)}
        yield from ((h, entries.get(h.id)) for h in with_content(some) if is_unused(h))


def compiled_form(spec: Spec) -> Compiled:
    return Compiled(storing.FORMAT, storing.to_json(spec), spec.digest, spec.kinds, spec.teams)


def empty_teams(spec: Spec) -> list[str]:
    """The teams of a spec in which nobody could decide a handoff."""
    staffed = {team for person in active_people().values() for team in person.teams}
    return sorted(spec.teams.keys() - staffed)
