"""A worker or beat, as its argument says: `sweeper`, `courier` or `beat`."""

import os
import sys
import warnings

from roles_app.site import cli
from roles_app.site.processes import on_demand, watchdog

# Seconds for a lock, and for a statement. A sweep passes over what is locked, and comes back.
_WAITS = {"sweeper": (0.5, 20), "courier": (5, 1800)}


def main(kind: str) -> None:
    cli.set_up_django()
    from handoffs import db, periodic
    from roles_app.site.operations import monitor
    from roles_app.site.processes import celery

    if kind == "beat":
        db.limit_waits(lock_seconds=5, statement_seconds=8)
        watchdog.start(lambda: None)
        monitor.start()
        celery.app.Beat(quiet=True).run()
        return
    periodic.every(2, queue="chores", follows_changes=True)(on_demand.ask_for_slack)
    lock_seconds, statement_seconds = _WAITS[kind]
    db.limit_waits(lock_seconds=lock_seconds, statement_seconds=statement_seconds)
    watchdog.start(celery.runner().hung)
    monitor.start()
    # It advises a Celery option that `serve` does not have. `doctor --deploy` speaks of root.
    warnings.filterwarnings("ignore", "You're running the worker with superuser privileges")
    identity = ("--hostname", f"{kind}-{os.getpid()}@%h", "--queues", celery.QUEUE_OF[kind])
    alone = ("--without-gossip", "--without-mingle", "--without-heartbeat")
    celery.app.start(["--quiet", "worker", "--pool=solo", *identity, *alone])


if __name__ == "__main__":
    main(sys.argv[1])
