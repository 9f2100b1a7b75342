"""An agent's callback prefix, and the addresses that wait for a handoff."""

from django.db.models import Q, QuerySet

from handoffs.models import Callback, Endpoint, Handoff, Webhook


def prefix_of(agent_id: int) -> Endpoint | None:
    return Endpoint.objects.filter(agent=agent_id, is_prefix=True).first()


def callbacks_to_tell(handoff: Handoff, *, again: bool) -> QuerySet[Callback]:
    """For one that has ended. With `again`, also those that have been told so before."""
    told = Q(next_at__isnull=False)  # its webhook is on its way
    if not again:
        told |= Q(created_at__gte=handoff.ended_at)
    webhooks = Webhook.objects.filter(told, handoff=handoff, callback_id__isnull=False)
    allowed = Callback.objects.filter(handoff=handoff, endpoint__is_prefix=True)
    return allowed.exclude(id__in=webhooks.values("callback_id"))
