"""The copies of content that deliveries leave. Notices hold ids alone, so they need no erasing."""

from collections.abc import Sequence
from datetime import datetime
from uuid import UUID

from handoffs.delivery.models import Attempt
from handoffs.domain import jsontext
from handoffs.hooks import RecordsHook
from handoffs.models import Callback, Webhook


class Deliveries(RecordsHook):
    def erase_handoffs(self, ids: Sequence[UUID]) -> None:
        # The lock waits for an attempt that is being recorded.
        webhooks = Webhook.objects.filter(handoff__in=ids).select_for_update(no_key=True)
        _erase_answers(list(webhooks.values_list("id", flat=True)))
        Callback.objects.filter(handoff__in=ids).delete()

    def erase_run(self, workflow: str, run_id: str) -> Sequence[str]:
        """Webhooks that are about no handoff, such as an inbox's, name their run in their body."""
        likely = Webhook.objects.filter(handoff=None, body__contains=jsontext.dumps(run_id))
        ids = []
        for id, body in likely.values_list("id", "body").iterator():
            data = jsontext.loads(body)["data"]
            if (data.get("workflow"), data.get("run_id")) == (workflow, run_id):
                ids.append(id)
        Webhook.objects.filter(id__in=ids).update(body="", next_at=None)
        _erase_answers(ids)
        return ()

    def erase_before(self, cutoff: datetime) -> None:
        Attempt.objects.filter(at__lt=cutoff).exclude(response="").update(response="")
        finished = Webhook.objects.filter(handoff=None, next_at=None, created_at__lt=cutoff)
        finished.exclude(body="").update(body="")


def _erase_answers(webhooks: Sequence[UUID]) -> None:
    Attempt.objects.filter(webhook__in=webhooks).exclude(response="").update(response="")
