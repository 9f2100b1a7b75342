"""Hearing of a new webhook as its transaction commits.

A trigger on the table sends a NOTIFY, so an action that queues none pays nothing. It is only a hint
to look now: the courier finds all that is due without it.
"""

from contextlib import AbstractContextManager

from handoffs import db
from handoffs.models import Endpoint

CHANNEL = "handrail_webhooks"


def is_wanted() -> bool:
    """Every NOTIFY in a database wakes each of its listeners, whatever their channel."""
    return Endpoint.objects.filter(disabled_at=None, agent__is_active=True).exists()


def listening() -> AbstractContextManager[db.Listener]:
    return db.listening(CHANNEL)
