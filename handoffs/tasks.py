"""The work that is due is in PostgreSQL, never in a message."""

from handoffs.actions.clearing import finish_clearing
from handoffs.actions.indexing import update_index
from handoffs.actions.monitoring import watch
from handoffs.actions.sweeping import sweep
from handoffs.actions.timekeeping import keep_time
from handoffs.periodic import every, note_newest_event
from handoffs.queries.events import newest_event_id


@every(1, queue="sweeps")
def sweep_deadlines() -> None:
    sweep()


@every(3, queue="sweeps")
def keep_sweepers_time() -> None:
    keep_time()


@every(1, queue="chores")
def notice_changes() -> None:
    note_newest_event(newest_event_id())


@every(5, queue="chores")
def keep_couriers_time() -> None:
    keep_time()


@every(3, queue="chores", follows_changes=True)
def watch_conditions() -> None:
    watch()


@every(1, queue="chores", follows_changes=True)
def clear_paused_work() -> None:
    finish_clearing()


@every(1, queue="chores", at_once=2, follows_changes=True)
def index_for_search() -> None:
    """While one run makes a segment, another indexes what is new."""
    update_index()
