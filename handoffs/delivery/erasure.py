"""The copies of content that deliveries leave. Notices hold ids alone, so they need no erasing."""

from collections.abc import Sequence
from datetime import datetime
from uuid import UUID

from handoffs.audit.holders import Holder
from handoffs.delivery.models import Attempt
from handoffs.models import Webhook


class Deliveries(Holder):
    def erase_handoffs(self, ids: Sequence[UUID]) -> None:
        # The lock waits for an attempt that is being recorded.
        webhooks = Webhook.objects.filter(handoff__in=ids).select_for_update(no_key=True)
        attempts = Attempt.objects.filter(webhook__in=list(webhooks.values_list("id", flat=True)))
        attempts.exclude(response="").update(response="")

    def erase_before(self, cutoff: datetime) -> None:
        Attempt.objects.filter(at__lt=cutoff).exclude(response="").update(response="")
        finished = Webhook.objects.filter(handoff=None, next_at=None, created_at__lt=cutoff)
        finished.exclude(body="").update(body="")
