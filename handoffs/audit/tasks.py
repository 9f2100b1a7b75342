"""Each runs in one worker at a time: over a backlog, others would only queue for its locks."""

from handoffs import db
from handoffs.audit.chain import seal_events
from handoffs.audit.retention import apply_retention
from handoffs.periodic import every


@every(2, queue="chores", follows_changes=True)
def seal() -> None:
    db.run_exclusively(seal_events)


@every(600, queue="chores")
def erase_expired() -> None:
    db.run_exclusively(apply_retention)
