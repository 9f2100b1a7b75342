"""The Slack process. One thread keeps the socket and says how things are, and another sends."""

import logging
import time
from collections.abc import Callable
from threading import Event, Thread

from django.db import connection

from handoffs import clock, db
from handoffs.actions.alerts import raise_alert, resolve_alerts
from handoffs.actions.timekeeping import keep_time
from handoffs.delivery.slack import api
from handoffs.delivery.slack.models import Installation
from handoffs.delivery.slack.setup import ALERT, wanted
from handoffs.encryption import decrypt
from handoffs.models import Alert
from handoffs.slack import sending
from handoffs.slack.sockets import Sockets

log = logging.getLogger(__name__)

LOOK_SECONDS = 1
REPORT_SECONDS = 5
TIDY_SECONDS = 900
ALERT_SECONDS = 120
HUNG_SECONDS = 600  # a batch of posts, each of whose calls times out


class Service:
    def __init__(self, app: Installation) -> None:
        keep_time()  # before anything reads the clock
        self._app = app
        self.stopping, self._wake = Event(), Event()
        bot_token = decrypt(app.bot_token)
        self._sender = sending.Sender(api.client(bot_token))
        self._sockets = Sockets(bot_token, decrypt(app.app_token), self._wake.set)
        self._thread = Thread(target=self._keep_sending, name="sending", daemon=True)
        now = time.monotonic()
        self._looked_at = self._sent_at = self._tidied_at = self._well_at = now
        self._reported: tuple[float, object] = (0, None)

    def run(self) -> None:
        """Returns when it is told to stop, or when its tokens are no longer the site's."""
        self._thread.start()
        try:
            while not self.stopping.wait(0.1):
                self._sockets.keep_open()
                if time.monotonic() > self._looked_at + LOOK_SECONDS:
                    _survive(self._look)
                    self._looked_at = time.monotonic()
        finally:
            self.stopping.set()
            self._wake.set()
            self._sockets.close()
            self._thread.join(3)

    def hung(self) -> str | None:
        idle = time.monotonic() - min(self._looked_at, self._sent_at)
        return f"Slack's work has stood still for {idle:.0f} s" if idle > HUNG_SECONDS else None

    def _current(self) -> Installation | None:
        app, ours = wanted(), (self._app.bot_token, self._app.app_token)
        if app and (app.bot_token, app.app_token) == ours:
            return app
        self.stopping.set()
        return None

    def _look(self) -> None:
        keep_time()
        if self._current() is None:
            return
        now, is_connected = time.monotonic(), self._sockets.is_connected
        problem = self._sender.problem if is_connected else self._sockets.problem
        if (is_connected, problem) == self._reported[1] and now < self._reported[
            0
        ] + REPORT_SECONDS:
            return
        seen = {"connected_at": clock.now()} if is_connected else {}
        Installation.objects.filter(bot_token=self._app.bot_token).update(problem=problem, **seen)
        self._reported = now, (is_connected, problem)
        if is_connected and not problem:
            self._well_at = now
            resolve_alerts(Alert.objects.filter(type=ALERT))
        elif now > self._well_at + ALERT_SECONDS:
            message = f"Slack is not working, so people must decide in the browser. {problem}"
            raise_alert(ALERT, about="site", message=message.strip())

    def _keep_sending(self) -> None:
        while not self.stopping.is_set():
            self._wake.clear()
            if not _survive(self._send):
                self._wake.wait(LOOK_SECONDS)
            self._sent_at = time.monotonic()
        connection.close()

    def _send(self) -> bool:
        if time.monotonic() > self._tidied_at + TIDY_SECONDS:
            self._tidied_at = time.monotonic()
            sending.tidy()
        app = self._current()
        return app is not None and self._sender.send_due(app)


def _survive(work: Callable[[], bool | None]) -> bool | None:
    try:
        db.drop_dead_connection()
        return work()
    except Exception as error:
        if not db.report_outage(error):
            log.exception("The Slack process ran into a fault.")
        return None
