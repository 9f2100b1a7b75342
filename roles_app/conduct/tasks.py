"""Each task is a tick: the work that is due is in PostgreSQL, never in a message."""

from handoffs.periodic import every
from roles_app.conduct.metrics import judge_due_metrics
from roles_app.conduct.scheduling import fire_due_behaviors


@every(1, queue="chores")
def fire_behaviors() -> None:
    fire_due_behaviors()


@every(5, queue="chores")
def judge_metrics() -> None:
    judge_due_metrics()
