"""This app's part in erasure and retention. A metric's numbers stay, as the reports' figures do."""

from collections.abc import Sequence
from datetime import datetime

from django.db.models import QuerySet

from handoffs.audit.erasure import forget_requests
from handoffs.hooks import RecordsHook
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


def _blank(announcements: QuerySet[Announcement], samples: QuerySet[Sample]) -> None:
    announcements = announcements.filter(facts__isnull=False)
    samples = samples.filter(labels__isnull=False)
    for rows in (announcements, samples):
        if rows.exists():
            forget_requests(rows.values("id"))
    announcements.update(name=None, facts=None, skipped=None)
    samples.update(labels=None)
