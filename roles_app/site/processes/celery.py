"""The Celery app. Redis only carries ticks: each job finds its work in PostgreSQL."""

import logging
import os
from functools import cache
from typing import Any

from celery import Celery, beat, signals
from django.conf import settings

log = logging.getLogger(__name__)

QUEUE_OF = {"sweeper": "sweeps", "courier": "chores"}
_PURGE_EVERY = 60

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "roles_app.site.settings.main")
os.environ.setdefault("CELERY_SKIP_CHECKS", "1")
# These would be another program's, and Celery puts them before its settings.
for _name in ("BROKER_URL", "BROKER_READ_URL", "BROKER_WRITE_URL", "RESULT_BACKEND", "LOADER"):
    os.environ.pop(f"CELERY_{_name}", None)

app = Celery("handrail", broker=settings.REDIS_URL)
app.conf.update(
    # Redis sockets have no timeout by default, so a frozen Redis would hang a process for ever.
    broker_transport_options={"socket_timeout": 5, "socket_connect_timeout": 5},
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    task_default_queue="chores",
    task_ignore_result=True,
    task_publish_retry=False,
    worker_cancel_long_running_tasks_on_connection_loss=True,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    worker_redirect_stdouts=False,
    # No limit. Under one, a tick that Redis failed to acknowledge keeps its place for ever, and the
    # worker takes no more.
    worker_prefetch_multiplier=0,
    beat_scheduler=f"{__name__}:Ticker",
    # Otherwise Celery closes Django's connection around every task.
    CELERY_DB_REUSE_MAX=100_000,
)
app.autodiscover_tasks()


@signals.setup_logging.connect
def _leave_logging_alone(**_: Any) -> None:
    """Celery sets up its own unless this signal has a receiver."""


@cache
def runner() -> Any:
    from roles_app.site.processes.jobs import Runner

    return Runner()


@app.task(name="handrail.tick")
def tick(worker: str) -> None:
    runner().tick(worker)


class Ticker(beat.Scheduler):
    """Sends each worker a tick a second. Celery's own scheduler stops when the clock steps back."""

    _ticks = 0

    def tick(self, *_: Any, **__: Any) -> float:
        try:
            for worker, queue in QUEUE_OF.items():
                if self._ticks % _PURGE_EVERY == 0:  # They pile up while no worker runs.
                    self.producer.channel.queue_purge(queue)  # type: ignore[union-attr]
                tick.apply_async((worker,), queue=queue, producer=self.producer)
        except Exception:
            log.exception("Beat could not send a tick.")
        self._ticks += 1
        return 1
