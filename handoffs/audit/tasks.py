from collections.abc import Callable

from django.db import connection

from handoffs import db
from handoffs.audit.chain import seal_events
from handoffs.audit.retention import apply_retention
from handoffs.periodic import every


@every(2, queue="chores", follows_changes=True)
def seal() -> None:
    _unless_running(seal_events)


@every(600, queue="chores")
def erase_expired() -> None:
    _unless_running(apply_retention)


def _unless_running(work: Callable[[], None]) -> None:
    """Over a backlog, other workers would only queue for its locks."""
    if db.query("SELECT pg_try_advisory_lock(hashtext(%s))", [work.__name__])[0][0]:
        try:
            work()
        except Exception:
            connection.close()  # Frees the lock, whatever state the connection is in.
            raise
        db.query("SELECT pg_advisory_unlock(hashtext(%s))", [work.__name__])
