"""What a version of a spec does to the handoffs that are pending, or accepted and unused.

They are reviewed after the version commits, one at a time, so that nothing waits for long. Until
then a vote or a resume reviews its own handoff first, so only the queues can lag behind.

It uses raw SQL, because the sweep keeps asking whether a review is unfinished.
"""

import time
from collections.abc import Iterator, Sequence
from datetime import timedelta
from functools import partial
from typing import NamedTuple
from uuid import UUID

from handoffs import clock, db
from handoffs.actions.approvals import UNUSED, is_unused, review_each, standing_of
from handoffs.domain.callers import SYSTEM
from handoffs.domain.requirements import Void
from handoffs.domain.states import PENDING
from handoffs.models import Handoff, Workflow
from handoffs.periodic import still_working
from handoffs.queries.handoffs import with_content
from roles_app.models import Entry
from roles_app.queries.requirements import ASKING, requirements
from roles_app.queries.specs import spec_of
from roles_app.spec import Spec

_READ_AT_ONCE = 100  # with their content, which may be a megabyte each
_LEFT_TO_APPLY = timedelta(seconds=15)
# Raw SQL, because an idle worker asks this again and again.
_UNREVIEWED = """
    SELECT w.current_id FROM handoffs_workflow w JOIN handoffs_version v ON v.id = w.current_id
    WHERE w.unreviewed AND v.applied_at < %s"""


class Effects(NamedTuple):
    """The handoffs that a spec changes, by how."""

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


def settled_spec(workflow: str) -> Spec | None:
    """The current spec, if all of its open work is known to be in line with it."""
    row = Workflow.objects.filter(name=workflow, unreviewed=False).first()
    return spec_of(row.current_id) if row and row.current_id else None


def at_stake(spec: Spec, settled: Spec | None = None) -> list[UUID]:
    """The open handoffs, less those that `spec` is sure to judge as `settled` does."""
    found = Handoff.objects.filter(UNUSED, workflow=spec.workflow)
    if settled:
        read_by_the_gate = ("roles", "tools", "steps", "oversight", "max_depth")
        same_gate = all(getattr(spec, key) == getattr(settled, key) for key in read_by_the_gate)
        same_gate = same_gate and _owed_stages(spec) == _owed_stages(settled)
        stand_ins = {
            rule.kind.id
            for role in (*spec.roles.values(), *settled.roles.values())
            for rule in role.tool_rules
            if rule.kind and not same_gate
        }
        same = [k.id for k in spec.declared_kinds if k == settled.kind(k.role, k.id)]
        found = found.exclude(hooked=False, kind__in=set(same) - stand_ins)
        found = found.exclude(hooked=True) if same_gate else found
    return list(found.values_list("id", flat=True))


def _owed_stages(spec: Spec) -> list[object]:
    """Those that a call waits for while its run owes their handoff."""
    return [(kind.role, kind.id, kind.all_stages) for kind in spec.declared_kinds]


def effects_of(spec: Spec, ids: Sequence[UUID]) -> Effects:
    """It changes nothing."""
    effects = Effects([], [], [], [])
    for handoff, entry in _with_entries(ids):
        pending = handoff.status == PENDING
        try:
            if standing_of(handoff, partial(requirements, spec, handoff, entry)).changed:
                (effects.moved if pending else effects.reopened).append(handoff.id)
        except Void:
            (effects.ended if pending else effects.voided).append(handoff.id)
    return effects


def _with_entries(ids: Sequence[UUID]) -> Iterator[tuple[Handoff, Entry | None]]:
    for start in range(0, len(ids), _READ_AT_ONCE):
        still_working()
        some = ids[start : start + _READ_AT_ONCE]
        asking = Entry.objects.filter(handoff__in=some, type__in=ASKING)
        entries = {e.handoff_id: Entry.objects.get(id=e.about) if e.about else e for e in asking}
        yield from ((h, entries.get(h.id)) for h in with_content(some) if is_unused(h))


def bring_into_line(
    version_id: int,
    *,
    actor: object,
    ending: bool = True,
    settled: Spec | None = None,
    until: float = float("inf"),
) -> Effects:
    """For the current version. Without `ending`, what it forbids ends only at its vote or use.

    At `until`, a time on the monotonic clock, it leaves the rest to `finish_reviews`.
    """
    spec = spec_of(version_id)
    effects = effects_of(spec, at_stake(spec, settled))
    if not ending:
        effects = effects._replace(ended=[], voided=[])
    for id in sorted(id for ids in effects for id in ids):
        if time.monotonic() > until:
            return effects
        still_working()
        review_each([id], actor=actor)
    if ending:
        Workflow.objects.filter(name=spec.workflow, current=version_id).update(unreviewed=False)
    return effects


def finish_reviews() -> None:
    """Goes on where an `apply` was cut short, or ran out of time."""
    for (version_id,) in db.query(_UNREVIEWED, [clock.now() - _LEFT_TO_APPLY]):
        bring_into_line(version_id, actor=SYSTEM)
