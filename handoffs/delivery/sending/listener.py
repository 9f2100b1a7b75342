"""Hearing of a new webhook as its transaction commits.

A trigger on the table sends a NOTIFY, so an action that queues none pays nothing. It is only a hint
to look now: the courier finds all that is due without it.
"""

from contextlib import AbstractContextManager

from handoffs import db

CHANNEL = "handrail_webhooks"

_WANTED = """
    SELECT FROM handoffs_endpoint e JOIN accounts_agent a ON a.id = e.agent_id
    WHERE e.disabled_at IS NULL AND a.is_active LIMIT 1"""


def is_wanted() -> bool:
    """Every NOTIFY in a database wakes each of its listeners, whatever their channel."""
    return bool(db.query(_WANTED))


def listening() -> AbstractContextManager[db.Listener]:
    return db.listening(CHANNEL)
