"""Which of this app's records retention may delete, and deleting them."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from uuid import UUID

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet

from handoffs import clock
from handoffs.audit import pruning
from handoffs.audit.retention import IN_RUN, Expired, of_runs
from handoffs.domain import run_ids
from handoffs.hooks import RecordsHook
from handoffs.models import Event, Handoff, Run
from handoffs.models.events import RECORD_ID
from roles_app.models import AllowedCall, Delegation, Entry, InboxItem, Use
from roles_app.models.autonomy import Grant
from roles_app.queries.delegations import ACTIVE
from roles_app.queries.history import owes_handoff

_FOR_ITS_RUN = Use.objects.filter(until=None)  # what a limit for each run has counted


class RolesRetention(RecordsHook):
    def delete_expired(self, expired: Expired) -> None:
        """Tool calls that asked nobody, so that a run which never ends does not grow for ever."""
        done = Q(finished_at=None) | Q(finished_at__lt=expired.cutoff)
        free = done & ~Exists(_FOR_ITS_RUN.filter(entry=OuterRef("id")))
        every = AllowedCall.objects.all()
        for calls in expired.batches(every, expired.after_event, key="event_id"):
            with transaction.atomic():
                found = calls.filter(free).select_for_update().values_list("id", "event_id")
                _delete_calls(AllowedCall, dict(found), expired)
        for events in expired.batches(Event.objects.all(), expired.after_event):
            checks = events.filter(type__in=["tool.allowed", "tool.denied"])
            first = {UUID(call): id for call, id in checks.values_list(RECORD_ID, "id")}
            with transaction.atomic():
                entries = Entry.objects.filter(free, id__in=first, handoff=None, supervisor=None)
                ids = entries.select_for_update().values_list("id", flat=True)
                _delete_calls(Entry, {id: first[id] for id in ids}, expired)
        # Briefs and confirmations go with their run.
        types = [InboxItem.Type.BEHAVIOR, InboxItem.Type.FINDING]
        for items in expired.batches(InboxItem.objects.all(), expired.after_id, at="created_at"):
            expired.delete(items.filter(type__in=types, done_at__lt=expired.cutoff))

    def runs_in_use(self, runs: QuerySet[Run], cutoff: datetime) -> Iterator[int]:
        recent = Q(id__gte=clock.first_id(cutoff))
        waiting = Q(expires_at__isnull=False)
        unfinished = Q(status__in=ACTIVE) | Q(ended_at__gte=cutoff) | Q(spent_at__gte=cutoff)
        # An anomaly is shared by every run that tried the same step.
        sharing = Entry.objects.filter(handoff=OuterRef("id")).exclude(run_id=OuterRef("run_id"))
        standing = Grant.objects.filter(handoff=OuterRef("id"), expires_at__gte=cutoff)
        busy = runs.filter(
            Exists(AllowedCall.objects.filter(recent, run=OuterRef("id")))
            | Exists(Entry.objects.filter(recent, **IN_RUN))
            | Exists(Entry.objects.filter(waiting, **IN_RUN))
            | Exists(Delegation.objects.filter(unfinished, **IN_RUN))
            | Exists(InboxItem.objects.filter(done_at=None, **IN_RUN))
            | Exists(Handoff.objects.filter(Exists(standing), hooked=True, **IN_RUN))
            | Exists(Handoff.objects.filter(Exists(sharing), hooked=True, **IN_RUN))
        )
        in_use = list(busy.values_list("id", flat=True))
        yield from in_use
        steps = Entry.objects.filter(type=Entry.Type.STEP, **IN_RUN)
        for run in runs.filter(Exists(steps), completed_at=None).exclude(id__in=in_use):
            if owes_handoff(run.workflow, run.key):
                yield run.id

    def events_of(self, runs: Sequence[Run]) -> Iterator[tuple[int, int]]:
        by_key = {(run.workflow, run.key): run.id for run in runs}
        entries = Entry.objects.filter(of_runs(runs)).values_list("id", "workflow", "run_id")
        run_of = {str(id): by_key[workflow, key] for id, workflow, key in entries}
        unseen = set(run_of)
        calls = AllowedCall.objects.filter(run__in=runs).values_list("id", "run", "event_id")
        for call, run_id, id in calls:
            run_of[str(call)] = run_id
            yield run_id, id
        subjects = [each for run in runs for each in run_ids.subjects(run.workflow, run.key)]
        of_entries = Event.objects.filter(data__has_keys=["id", "role", "name", "code"])
        found = dict(of_entries.filter(subject__in=subjects).values_list("id", RECORD_ID))
        # The events of 0.1.0 name a run by its id, which an erased run no longer has.
        if unseen := unseen - set(found.values()):
            lost = of_entries.alias(record=RECORD_ID).filter(record__in=unseen)
            found |= dict(lost.values_list("id", RECORD_ID))
        yield from ((run_of[record], id) for id, record in found.items() if record in run_of)

    def delete_runs(self, runs: Sequence[Run], expired: Expired) -> None:
        # A run that was never completed keeps its counts, so that its id gets no fresh allowance.
        completed = [run for run in runs if run.completed_at]
        for model in (Entry, AllowedCall):
            counted = _records(model, completed).values("id")
            expired.delete(_FOR_ITS_RUN.filter(entry__in=counted))
            ids = list(_records(model, runs).values_list("id", flat=True))
            expired.delete_records(model, ids)
        expired.delete(Delegation.objects.filter(of_runs(runs)))
        expired.delete(InboxItem.objects.filter(of_runs(runs)))


def _records(
    model: type[Entry | AllowedCall], runs: Sequence[Run]
) -> QuerySet[Entry | AllowedCall]:
    return model.objects.filter(of_runs(runs) if model is Entry else Q(run__in=runs))


def _delete_calls(
    model: type[Entry | AllowedCall], first_events: dict[UUID, int], expired: Expired
) -> None:
    if not first_events:
        return
    events = {call: [id] for call, id in first_events.items()}
    results = Event.objects.filter(type="tool.result").alias(call=RECORD_ID)
    results = results.filter(call__in=[str(call) for call in events])
    for call, id in results.values_list(RECORD_ID, "id"):
        events[UUID(call)].append(id)
    expired.delete_records(model, pruning.delete_events(events, expired.cutoff))
