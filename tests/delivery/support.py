"""Shorthand for filling the outbox, and for running a worker's tick in this process."""

import base64
from datetime import timedelta

from handoffs import clock, db
from handoffs.actions.changes import queue_webhooks
from handoffs.delivery.tasks import deliver
from handoffs.encryption import encrypt
from handoffs.models import Endpoint, Webhook

SECRET = "whsec_" + base64.b64encode(b"a secret of thirty-two bytes....").decode()


def endpoint_at(url, agent):
    return Endpoint.objects.create(agent=agent, url=encrypt(url), secret=encrypt(SECRET))


def queue(endpoint, count=1):
    """Queues webhooks, and returns the last."""
    batch = db.Batch()
    queue_webhooks(batch, [endpoint.id] * count, "handoff.accepted", {"note": "x" * 2000})
    batch.save()
    return Webhook.objects.filter(endpoint=endpoint).latest("id")


def tick(**later):
    """`tick(hours=1)` runs an hour from now. Returns the time at which it ran."""
    with clock.pretend(clock.now() + timedelta(**later)):
        deliver()
        return clock.now()
