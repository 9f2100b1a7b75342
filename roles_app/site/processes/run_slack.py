"""The Slack process. It ends when its tokens change, and starts again for the new ones."""

import signal

from setproctitle import setproctitle

from roles_app.site import cli
from roles_app.site.processes import watchdog


def main() -> None:
    setproctitle("handrail slack")
    cli.set_up_django()
    from handoffs import db
    from handoffs.delivery.slack.setup import wanted
    from handoffs.slack.service import Service
    from roles_app.site.operations import monitor

    db.limit_waits(lock_seconds=2, statement_seconds=20)
    if app := wanted():
        service = Service(app)
        signal.signal(signal.SIGTERM, lambda *_: service.stopping.set())
        watchdog.start(service.hung)
        monitor.start()
        service.run()


if __name__ == "__main__":
    main()
