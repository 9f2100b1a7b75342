from typing import Any

from celery import signals

from handoffs.delivery.notices.dispatch import dispatch
from handoffs.delivery.pruning import prune
from handoffs.delivery.sending import courier
from handoffs.periodic import every


@every(1, queue="deliveries")
def deliver() -> None:
    try:
        dispatch()
    finally:
        courier.send_due(stay=not deliver.request.called_directly)


@every(60, queue="chores")
def prune_deliveries() -> None:
    prune()


@signals.worker_shutting_down.connect
def _stop_sending(**_: Any) -> None:
    """A worker waits for its tasks, and under load the courier's would never end."""
    courier.stopping.set()
