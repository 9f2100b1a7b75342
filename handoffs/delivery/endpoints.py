"""What an administrator does to webhook endpoints.

`actor` is a Person, who must be an administrator, or the name of a command.
"""

from uuid import UUID

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet

from handoffs import clock
from handoffs.actions.audit import record
from handoffs.delivery.circuit_breakers import FAILING, GIVEN_UP, GONE, reset_breaker
from handoffs.delivery.models import Attempt, CircuitBreaker, endpoint_destination
from handoffs.domain.callers import Person
from handoffs.domain.errors import Conflict, Forbidden, NotFound
from handoffs.models import Endpoint, Webhook


def require_admin(actor: Person | str) -> None:
    if not isinstance(actor, str) and not actor.is_admin:
        raise Forbidden("admins_only", "Only an administrator can do this.")


@transaction.atomic
def enable_endpoint(id: int, *, actor: Person | str) -> Endpoint:
    """The webhooks that were waiting when it was disabled go out."""
    endpoint = _lock(id, actor)
    if endpoint.disabled_at:
        endpoint.disabled_at = None
        endpoint.save(update_fields=["disabled_at"])
        _record("endpoint.enabled", endpoint, actor)
    reset_breaker(endpoint_destination(id), GONE, FAILING, actor=actor)
    return endpoint


@transaction.atomic
def disable_endpoint(id: int, *, actor: Person | str) -> Endpoint:
    endpoint = _lock(id, actor)
    if not endpoint.disabled_at:
        endpoint.disabled_at = clock.now()
        endpoint.save(update_fields=["disabled_at"])
        _record("endpoint.disabled", endpoint, actor)
    reset_breaker(endpoint_destination(id), FAILING, actor=actor)
    return endpoint


@transaction.atomic
def redeliver(id: UUID, *, actor: Person | str) -> Webhook:
    """Sends a webhook again, with the same id and body and a new round of retries."""
    require_admin(actor)
    webhooks = Webhook.objects.filter(id=id)
    if not (webhook := webhooks.first()):
        raise NotFound("webhook")
    endpoint = _lock(webhook.endpoint_id, actor)
    if not _requeue(endpoint, webhooks):
        raise Conflict("erased", "This webhook's body has been erased, so it cannot be sent.")
    _record("webhook.redelivered", endpoint, actor, webhook=str(id))
    return webhooks.get()


@transaction.atomic
def redeliver_failed(endpoint_id: int, *, actor: Person | str) -> int:
    """Sends now all that has failed at an endpoint, given up or not. Returns how many."""
    tried = Exists(Attempt.objects.filter(webhook=OuterRef("id")))
    failed = Webhook.objects.filter(tried, endpoint=endpoint_id, delivered_at=None)
    endpoint = _lock(endpoint_id, actor)
    count = _requeue(endpoint, failed)
    reset_breaker(endpoint_destination(endpoint_id), GIVEN_UP, FAILING, actor=actor)
    if count:
        _record("webhook.redelivered", endpoint, actor, count=count)
    return count


def _lock(id: int, actor: Person | str) -> Endpoint:
    require_admin(actor)
    if endpoint := Endpoint.objects.filter(id=id).select_for_update(no_key=True).first():
        return endpoint
    raise NotFound("endpoint")


def _record(type: str, endpoint: Endpoint, actor: Person | str, **data: object) -> None:
    data["endpoint"] = endpoint.id
    record(type, actor=actor, subject=endpoint.agent.subject, data=data)


def _requeue(endpoint: Endpoint, webhooks: QuerySet[Webhook]) -> int:
    if endpoint.disabled_at:
        raise Conflict("endpoint_disabled", "This endpoint is disabled. Enable it first.")
    if not endpoint.agent.is_active:
        raise Conflict(
            "deactivated", "Nothing is sent to a deactivated agent. Reactivate it first."
        )
    count = webhooks.exclude(body="").update(next_at=clock.now(), tries=0, delivered_at=None)
    CircuitBreaker.objects.filter(destination=endpoint_destination(endpoint.id)).update(
        paused_until=None
    )
    return count
