"""Turns faults into log lines and alerts, on a thread that needs neither Redis nor a worker.

One process on each machine looks for faults, and resolves their alerts when they have gone. Every
process reports what it alone knows: that it was restarted, and the outages that it ran into. No
alert can be stored during an outage, so that one follows it.
"""

import logging
import os
import socket
import time
from contextlib import suppress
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

# Set for the process that looks for faults: a pipe, with a line for each private server's restart.
LOOKS = "_HANDRAIL_LOOKS_FOR_FAULTS"
RESTARTED = "_HANDRAIL_RESTARTED"  # the sentence that says why
OUTAGE, RESTART = "database_outage", "process_restarted"
EVERY_SECONDS = 5
STARTING_SECONDS = 30  # in which the workers have yet to catch up
PAST_FOR = timedelta(hours=1)  # how long an alert stays open after it last happened


class Monitor:
    def __init__(self) -> None:
        self._started_at = time.monotonic()
        self._restarts = os.environ.get(RESTARTED, "").splitlines()
        self._reported = dict(outages.last_seen)
        self._held: set[str] | None = None
        self._logged: set[tuple[str, str]] = set()

    def look(self) -> None:
        found = faults.find()
        is_starting = time.monotonic() - self._started_at < STARTING_SECONDS
        now = {
            (fault.type, fault.about): fault
            for fault in reversed(found)  # The first of each type says the most.
            if not (is_starting and fault.type.endswith("_stalled"))
        }
        for type, about in now.keys() - self._logged:
            log.error("%s", now[type, about].message, extra={"fields": {"fault": type}})
        self._logged |= now.keys()
        if is_complete := not faults.was_cut_short(found):
            for type, _ in self._logged - now.keys():
                log.info("The fault %s is over.", type)
            self._logged = set(now)
        holding = {f"{fault.type}:{fault.about}" for fault in found}
        for fault in now.values():
            if fault.type not in (outages.UNREACHABLE.type, outages.READ_ONLY.type):
                _raise_or_update(fault.type, fault.about, fault.message)
        if not is_complete:
            self._held = None if self._held is None else self._held | holding
            return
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
        if LOOKS in os.environ:
            with suppress(BlockingIOError):
                self._restarts += os.read(int(os.environ[LOOKS]), 2**16).decode().splitlines()
        while self._restarts:
            about = self._restarts[0].partition(",")[0]  # so that one that keeps dying is one alert
            _raise_or_update(RESTART, about, self._restarts[0], raised_at=clock.now())
            del self._restarts[0]
        for outage in (outages.UNREACHABLE, outages.READ_ONLY, outages.FULL, outages.SLOW):
            if (at := outages.last_seen.get(outage)) and at != self._reported.get(outage):
                when = clock.now() - timedelta(seconds=time.monotonic() - at)
                message = f"Work failed until {when:%H:%M:%S} UTC, with the cause: {outage.message}"
                _raise_or_update(OUTAGE, outage.type, message, raised_at=clock.now())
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


def _raise_or_update(type: str, about: str, message: str, **fields: object) -> None:
    """An alert that is already open must not go on naming an old session, size or time."""
    raise_alert(type, about=about, message=message)
    fields["message"] = message
    Alert.objects.filter(key=f"{type}:{about}", resolved_at=None).exclude(**fields).update(**fields)


def start() -> None:
    """In each process that serves."""
    connection_created.connect(keep_time_from_the_start)
    if watchdog.is_managed():
        options = {"looks": LOOKS in os.environ}
        Thread(target=Monitor().run, kwargs=options, name="monitor", daemon=True).start()
