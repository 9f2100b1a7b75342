"""This app's part in erasure and retention. Erasure leaves a metric's numbers."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet

from handoffs.audit.erasure import forget_requests
from handoffs.audit.retention import IN_RUN, Expired
from handoffs.hooks import RecordsHook
from handoffs.models import Run
from roles_app.conduct.models import Announcement, Firing, Sample


class ConductRecords(RecordsHook):
    def erase_run(self, workflow: str, run_id: str) -> Sequence[str]:
        own = {"workflow": workflow, "run_id": run_id}
        _blank(Announcement.objects.filter(**own), Sample.objects.filter(**own))
        return ()

    def rename_run(self, workflow: str, old: str, new: str) -> None:
        for model in (Announcement, Firing, Sample):
            model.objects.filter(workflow=workflow, run_id=old).update(run_id=new)

    def run_ids(self, records: Sequence[str]) -> dict[str, str]:
        rows = (model.objects.filter(id__in=records) for model in (Announcement, Sample))
        found = (row for each in rows for row in each.values_list("id", "run_id"))
        return {str(id): run_id for id, run_id in found if run_id}

    def erase_before(self, cutoff: datetime) -> None:
        old = Announcement.objects.filter(needed_until__lt=cutoff)
        _blank(old, Sample.objects.filter(at__lt=cutoff))

    def delete_expired(self, expired: Expired) -> None:
        after, cutoff = expired.after_id, expired.cutoff
        for samples in expired.batches(Sample.objects.all(), after):
            with transaction.atomic():
                expired.delete_records(Sample, list(samples.values_list("id", flat=True)))
        ahead = Q(status=Firing.Status.SCHEDULED) | Q(
            item__created_at__isnull=False, item__done_at=None
        )
        for firings in expired.batches(Firing.objects.all(), after, at="due_at"):
            expired.delete(firings.exclude(id__in=firings.filter(ahead).values("id")))
        unused = ~Exists(Firing.objects.filter(announcement=OuterRef("id")))
        for events in expired.batches(Announcement.objects.all(), after, at="announced_at"):
            with transaction.atomic():
                over = events.filter(unused, needed_until__lt=cutoff)
                expired.delete_records(Announcement, list(over.values_list("id", flat=True)))

    def runs_in_use(self, runs: QuerySet[Run], cutoff: datetime) -> Iterable[int]:
        scheduled = Firing.objects.filter(status=Firing.Status.SCHEDULED, **IN_RUN)
        return runs.filter(Exists(scheduled)).values_list("id", flat=True)


def _blank(announcements: QuerySet[Announcement], samples: QuerySet[Sample]) -> None:
    announcements = announcements.filter(facts__isnull=False)
    samples = samples.filter(labels__isnull=False)
    for rows in (announcements, samples):
        if rows.exists():
            forget_requests(rows.values("id"))
    announcements.update(name=None, facts=None, skipped=None)
    samples.update(labels=None)
