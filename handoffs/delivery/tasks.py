from typing import Any

from celery import signals

from handoffs.delivery.notices.dispatch import dispatch
from handoffs.delivery.notices.rotas import refresh_due
from handoffs.delivery.pruning import prune
from handoffs.delivery.sending import courier
from handoffs.periodic import every


def deliver(*, stay: bool = False) -> None:
    try:
        dispatch()
    finally:
        courier.send_due(stay=stay)


# One call may stay to send, while the others dispatch.
@every(1, queue="deliveries", at_once=2)
def keep_delivering() -> None:
    deliver(stay=True)


@every(10, queue="chores")
def read_rotas() -> None:
    refresh_due()


@every(60, queue="chores")
def prune_deliveries() -> None:
    prune()


@signals.worker_shutting_down.connect
def _stop_sending(**_: Any) -> None:
    """A worker waits for its tasks, and under load the courier's would never end."""
    courier.stopping.set()
