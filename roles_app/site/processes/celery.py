"""The Celery app. Redis is only its broker: each task finds its work in PostgreSQL."""

import os
from typing import Any

from celery import Celery, signals
from django.conf import settings

from handoffs.periodic import SCHEDULE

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
    worker_prefetch_multiplier=1,
    # Beat needs no memory of past ticks, so it writes no file.
    beat_scheduler="celery.beat:Scheduler",
    beat_schedule=SCHEDULE,
    beat_max_loop_interval=1,
    # Otherwise Celery closes Django's connection around every task.
    CELERY_DB_REUSE_MAX=100_000,
)
app.autodiscover_tasks()


@signals.task_prerun.connect
def _reconnect(**_: Any) -> None:
    from handoffs.db import drop_dead_connection

    drop_dead_connection()
