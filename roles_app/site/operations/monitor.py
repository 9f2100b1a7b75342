"""Turns faults into log lines and alerts, on a thread that needs neither Redis nor a worker.

One process on each machine looks for faults, and resolves their alerts when they have gone. Every
process reports what it alone knows: that it was restarted, and the outages that it ran into. No
alert can be stored during an outage, so that one follows it.
"""

import logging
import os
import socket
import time
from datetime import timedelta
from threading import Thread

from django.db import connection
from django.db.backends.signals import connection_created

from handoffs import clock, db
from handoffs.actions.alerts import raise_alert, resolve_alerts
from handoffs.actions.timekeeping import keep_time_from_the_start
from handoffs.db import outages
from handoffs.models import Alert
from roles_app.site.operations import faults
from roles_app.site.processes import watchdog

log = logging.getLogger(__name__)

LOOKS = "_HANDRAIL_LOOKS_FOR_FAULTS"
RESTARTED = "_HANDRAIL_RESTARTED"  # the sentence that says why
OUTAGE, RESTART = "database_outage", "process_restarted"
EVERY_SECONDS = 5
STARTING_SECONDS = 30  # in which the workers have yet to catch up
PAST_FOR = timedelta(hours=1)  # how long an alert about something that is over stays open


class Monitor:
    def __init__(self) -> None:
        self._started_at = time.monotonic()
        self._restart = os.environ.get(RESTARTED)
        self._reported = dict(outages.last_seen)
        self._held: set[str] | None = None
        self._logged: set[tuple[str, str]] = set()

    def look(self) -> None:
        found = faults.find()
        is_starting = time.monotonic() - self._started_at < STARTING_SECONDS
        now = {
            (fault.type, fault.about): fault
            for fault in found
            if not (is_starting and fault.type.endswith("_stalled"))
        }
        for key in now.keys() - self._logged:
            log.error("%s", now[key].message, extra={"fields": {"fault": key[0]}})
        for type, _ in self._logged - now.keys():
            log.info("The fault %s is over.", type)
        self._logged = set(now)
        holding = {f"{fault.type}:{fault.about}" for fault in found}
        for fault in now.values():
            if fault.type not in (outages.UNREACHABLE.type, outages.READ_ONLY.type):
                raise_alert(fault.type, about=fault.about, message=fault.message)
        unresolved = Alert.objects.filter(resolved_at=None)
        for id, name, type, raised_at in unresolved.values_list("id", "key", "type", "raised_at"):
            is_ours = type in faults.TYPES and name.endswith((":site", f":{socket.gethostname()}"))
            is_past = type in (OUTAGE, RESTART) and clock.now() - raised_at > PAST_FOR
            # Another process may see a fault that this one cannot, and would only raise it again.
            was_seen = self._held is None or name in self._held
            if is_past or (is_ours and was_seen and name not in holding):
                resolve_alerts(Alert.objects.filter(id=id))
        self._held = holding

    def report(self) -> None:
        if self._restart:
            about = self._restart.partition(",")[0]  # so that one that keeps dying is one alert
            raise_alert(RESTART, about=about, message=self._restart)
            self._restart = None
        for outage in (outages.UNREACHABLE, outages.READ_ONLY, outages.FULL):
            if (at := outages.last_seen.get(outage)) and at != self._reported.get(outage):
                when = clock.now() - timedelta(seconds=time.monotonic() - at)
                message = f"Work failed until {when:%H:%M:%S} UTC, with the cause: {outage.message}"
                raise_alert(OUTAGE, about=outage.type, message=message)
                self._reported[outage] = at

    def run(self, *, looks: bool) -> None:
        while True:
            time.sleep(EVERY_SECONDS)
            try:
                db.drop_dead_connection()
                if looks:
                    self.look()
                self.report()
            except Exception as error:
                if not db.report_outage(error):
                    log.exception("Could not look for faults.")
            if not looks:
                connection.close()


def start() -> None:
    """In each process that serves."""
    connection_created.connect(keep_time_from_the_start)
    if watchdog.is_managed():
        options = {"looks": LOOKS in os.environ}
        Thread(target=Monitor().run, kwargs=options, name="monitor", daemon=True).start()
