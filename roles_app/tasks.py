"""Each task is a tick: the work that is due is in PostgreSQL, never in a message."""

from handoffs.periodic import every
from roles_app.actions.open_work import finish_reviews
from roles_app.actions.rate_limits import prune_uses
from roles_app.actions.sweeping import sweep_roles


@every(1, queue="sweeps")
def sweep_timeouts() -> None:
    sweep_roles()


@every(10, queue="chores")
def finish_applying() -> None:
    finish_reviews()


@every(300, queue="chores")
def prune_rate_limits() -> None:
    prune_uses()
