"""Deletes old records, so that the database stops growing.

A run goes whole, once nothing in it is open or recent: its handoffs and steps explain each other.
What no later check depends on, such as a finished tool call, goes by its own age.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.db.models import Exists, ManyToOneRel, Model, OuterRef, Q, QuerySet

from handoffs import clock, db, hooks
from handoffs.actions import indexing
from handoffs.actions.audit import record
from handoffs.audit import erasure, pruning
from handoffs.audit.models import Upgrade
from handoffs.domain import run_ids
from handoffs.domain.callers import SYSTEM
from handoffs.models import ADMINISTRATIVE, Alert, Event, Handoff, IdempotencyRecord, Run, Webhook

ROWS_AT_ONCE = 2000
RUNS_AT_ONCE = 200
IN_RUN = {"workflow": OuterRef("workflow"), "run_id": OuterRef("key")}  # for a subquery on runs

# These go with their run or record, and not by their own age.
_OF_A_RECORD = Q(subject__startswith="run:") & (
    Q(data__has_keys=["id", "role", "name", "code"]) | Q(type=erasure.SUBJECT_ERASED)
)
# They are few, and they explain how the site is set up today.
_CHANGES_TO_THE_SITE = ADMINISTRATIVE & ~Q(type__startswith="user.sign")


def apply_retention() -> None:
    now = clock.now()
    if settings.RECORD_DAYS:
        kept = None if settings.DELETES_OLDER_RECORDS else Upgrade.objects.first()
        delete_before(now - timedelta(settings.RECORD_DAYS), kept=kept)
    if days := min(filter(None, (settings.RETENTION_DAYS, settings.RECORD_DAYS)), default=0):
        erasure.erase_before(now - timedelta(days), actor=SYSTEM, reason=f"kept for {days} days")


class Expired:
    """What is older than `cutoff`, apart from what was there at the upgrade `kept`."""

    def __init__(self, cutoff: datetime, kept: Upgrade | None) -> None:
        self.cutoff = cutoff
        self.after_event = kept.last_event if kept else 0
        self.after_run = kept.last_run if kept else 0
        self.after_id = clock.first_id(kept.at) if kept else UUID(int=0)
        self.deleted = 0

    def batches(
        self,
        rows: QuerySet[Any],
        after: int | UUID,
        *,
        key: str = "id",
        at: str = "at",
        size: int = ROWS_AT_ONCE,
    ) -> Iterator[QuerySet[Any]]:
        """The old rows, from the low end of `key`, so that no table needs an index on time."""
        ordered = rows.order_by(key).values_list(key, at)
        while found := list(ordered.filter(**{f"{key}__gt": after})[:size]):
            old = [id for id, time in found if time < self.cutoff]
            if not old:
                return
            yield rows.filter(**{f"{key}__in": old})
            after = found[-1][0]

    def delete(self, rows: QuerySet[Any]) -> None:
        self.deleted += db.delete(rows)

    def delete_records(self, model: type[Model], ids: Sequence[UUID]) -> None:
        """With the idempotency keys that made them."""
        db.delete(IdempotencyRecord.objects.filter(record_id__in=ids))
        self.delete(model._default_manager.filter(pk__in=ids))


def of_runs(runs: Iterable[Run]) -> Q:
    """For a table with `workflow` and `run_id`."""
    keys = defaultdict(list)
    for run in runs:
        keys[run.workflow].append(run.key)
    each = (Q(workflow=workflow, run_id__in=own) for workflow, own in keys.items())
    return Q(Q(pk__in=[]), *each, _connector=Q.OR)


def delete_before(cutoff: datetime, *, kept: Upgrade | None = None) -> int:
    """Returns how many records went. Each batch commits by itself."""
    expired = Expired(cutoff, kept)
    for hook in hooks.records:
        hook.delete_expired(expired)
    _delete_other_events(expired)
    every = Run.objects.all()
    for runs in expired.batches(every, expired.after_run, at="started_at", size=RUNS_AT_ONCE):
        _delete_runs(runs, expired)
    alerts = Alert.objects.filter(resolved_at__lt=cutoff)
    expired.delete(alerts.filter(raised_at__gt=kept.at) if kept else alerts)
    pruning.delete_empty_seals()
    if expired.deleted:
        data = {"older_than": cutoff, "records": expired.deleted}
        record("records.deleted", actor=SYSTEM, subject=erasure.RETENTION, data=data)
    return expired.deleted


def _delete_other_events(expired: Expired) -> None:
    """Sign-ins, exports and the like. The latest erasure by age still explains missing content."""
    by_age = Event.objects.filter(subject=erasure.RETENTION).values_list("data__before", "id")
    cutoffs = [(datetime.fromisoformat(before), id) for before, id in by_age if before]
    needed = Q(id=max(cutoffs)[1] if cutoffs else 0)
    for events in expired.batches(Event.objects.all(), expired.after_event):
        others = events.filter(handoff=None).exclude(_OF_A_RECORD | _CHANGES_TO_THE_SITE | needed)
        if groups := {id: [id] for id in others.values_list("id", flat=True)}:
            with transaction.atomic():
                pruning.delete_events(groups, expired.cutoff)


def _idle(runs: QuerySet[Run], cutoff: datetime) -> QuerySet[Run]:
    unsent = Webhook.objects.filter(handoff=OuterRef("id"), next_at__isnull=False)
    live = Q(ended_at=None) | Q(ended_at__gte=cutoff) | Q(awaited=True) | Q(Exists(unsent))
    live |= Q(next_at__isnull=False)  # the sweep has something left to do
    runs = runs.filter(~Exists(Handoff.objects.filter(live, **IN_RUN)))
    for hook in hooks.records:
        runs = runs.exclude(id__in=list(hook.runs_in_use(runs, cutoff)))
    return runs


@transaction.atomic
def _delete_runs(old: QuerySet[Run], expired: Expired) -> None:
    # Asked twice: a run in use must not be locked, and an idle one may wake before it is.
    idle = _idle(old, expired.cutoff).select_for_update(skip_locked=True)
    locked = Run.objects.filter(id__in=list(idle.values_list("id", flat=True)))
    if not (runs := list(_idle(locked, expired.cutoff))):
        return
    handoffs = Handoff.objects.filter(of_runs(runs)).order_by("id").select_for_update()
    by_key = {(run.workflow, run.key): run.id for run in runs}
    run_of = {
        id: by_key[workflow, key]
        for id, workflow, key in handoffs.values_list("id", "workflow", "run_id")
    }
    events: dict[int, list[int]] = {run.id: [] for run in runs}
    for id, handoff in Event.objects.filter(handoff__in=run_of).values_list("id", "handoff"):
        events[run_of[handoff]].append(id)
    erased = {run_ids.subject(r.workflow, r.key): r.id for r in runs if run_ids.is_erased(r.key)}
    erasures = Event.objects.filter(subject__in=erased, type=erasure.SUBJECT_ERASED)
    for id, subject in erasures.values_list("id", "subject"):
        events[erased[str(subject)]].append(id)
    for hook in hooks.records:
        for run_id, id in hook.events_of(runs):
            events[run_id].append(id)

    going = set(pruning.delete_events(events, expired.cutoff))
    for hook in hooks.records:
        hook.delete_runs([run for run in runs if run.id in going], expired)
    _delete_handoffs([id for id, run_id in run_of.items() if run_id in going], expired)
    expired.delete(Run.objects.filter(id__in=going))


def _delete_handoffs(ids: Sequence[UUID], expired: Expired) -> None:
    """With every row that cannot be without its handoff. Erasure then finds their files unused."""
    if not ids:
        return
    indexing.forget(ids)
    db.delete(Webhook.objects.filter(handoff__in=ids))
    for relation in Handoff._meta.get_fields(include_hidden=True):
        if isinstance(relation, ManyToOneRel) and not relation.field.null:
            rows = relation.field.model._default_manager
            db.delete(rows.filter(**{f"{relation.field.name}__in": ids}))
    expired.delete_records(Handoff, ids)
