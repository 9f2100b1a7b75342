"""What is wrong with the installation now, for health checks, metrics, alerts and `doctor`.

It uses raw SQL, because it reads PostgreSQL's own clock, state and locks.
"""

import shutil
import socket
import time
from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import NamedTuple

from handoffs import clock, db
from handoffs.db import outages
from handoffs.models import Notice
from handoffs.queries.site import site_state, sweep_has_stalled
from roles_app.site.settings import deployment

# docs/run/troubleshooting.md has a section for each.
TYPES = {
    **dict([outages.UNREACHABLE, outages.READ_ONLY, outages.SLOW]),
    "database_locked": "A transaction has held locks for too long.",
    "schema_changed": "The database was migrated after this process started.",
    "disk_full": "A disk is full.",
    "disk_low": "The data folder's disk is nearly full.",
    "key_missing": "A key's file has gone from the data folder.",
    "sweep_stalled": "No worker has swept the deadlines lately.",
    "deliveries_stalled": "Notifications are not being sent.",
    "clock_skew": "A machine's clock differs from the database's.",
    "clock_stepped": "The database's clock has stepped.",
}
_CAN_WAIT = {"disk_low", "key_missing", "deliveries_stalled", "clock_skew", "clock_stepped"}
URGENT = TYPES.keys() - _CAN_WAIT

LOW_BYTES, FULL_BYTES = 2**30, 2**24
CLOCK_SECONDS = 5
LOCK_SECONDS = 10
RECENT_SECONDS = 30  # for which a failed statement counts, since others go on working
LATE_NOTICE = timedelta(minutes=1)

# Reading and vacuuming block no change. Of another role's session, PostgreSQL shows no state.
_LOCK_HOLDERS = """
    SELECT DISTINCT l.virtualtransaction, a.pid, a.usename::text, CASE
        WHEN a.state LIKE 'idle%%' THEN date_part('epoch', statement_timestamp() - a.state_change)
        WHEN a.state IS NULL THEN NULL
        WHEN a.pid IN (SELECT unnest(pg_blocking_pids(pid)) FROM pg_locks WHERE NOT granted)
            THEN coalesce(date_part('epoch', statement_timestamp() - a.xact_start), 0)
        ELSE 0 END
    FROM pg_locks l JOIN pg_stat_activity a USING (pid)
    WHERE l.locktype = 'relation' AND l.granted AND a.datname = current_database()
      AND l.mode NOT IN ('AccessShareLock', 'ShareUpdateExclusiveLock')
      AND a.usename IS NOT NULL AND a.pid <> pg_backend_pid()"""

_holding_since: dict[str, float] = {}
_migration_at_start: int | None = None


class Fault(NamedTuple):
    type: str
    message: str
    is_local: bool = False  # to this machine

    @property
    def about(self) -> str:
        return socket.gethostname() if self.is_local else "site"


def free_bytes() -> int:
    return shutil.disk_usage(deployment.data_dir()).free


def clock_skew() -> float:
    """How far this machine's clock is ahead of the database's."""
    before = time.time()
    theirs = db.query("SELECT date_part('epoch', clock_timestamp())")[0][0]
    return min(max(0, before - theirs), time.time() - theirs)


def was_seen_lately(outage: outages.Outage) -> bool:
    """By this process."""
    seen_at = outages.last_seen.get(outage)
    return seen_at is not None and time.monotonic() - seen_at < RECENT_SECONDS


def disk() -> Iterator[Fault]:
    free = free_bytes()
    if free < LOW_BYTES:
        where = f"{deployment.data_dir()} on {socket.gethostname()}"
        message = f"The disk of {where} has {free // 2**20:,} MiB free. Make room."
        yield Fault("disk_full" if free < FULL_BYTES else "disk_low", message, is_local=True)
    if was_seen_lately(outages.FULL):
        yield Fault("disk_full", f"{outages.FULL.message} Make room.")


def key_files() -> Iterator[Fault]:
    """A running process has its keys in memory, so nothing else shows this until a restart."""
    if missing := [file for name, file in deployment.GENERATED.items() if not deployment.key(name)]:
        message = (
            f"Missing or empty in {deployment.data_dir()} on {socket.gethostname()}:"
            f" {', '.join(missing)}. Put each back, or Handrail will not start again."
        )
        yield Fault("key_missing", message, is_local=True)


def schema() -> Iterator[Fault]:
    global _migration_at_start
    sql = "SELECT max(id), current_setting('transaction_read_only') FROM django_migrations"
    [(newest, read_only)] = db.query(sql)
    if read_only == "on":
        yield Fault(*outages.READ_ONLY)
    _migration_at_start = _migration_at_start or newest
    if newest != _migration_at_start:
        message = f"The database was migrated while Handrail ran on {socket.gethostname()}."
        yield Fault("schema_changed", f"{message} Restart it with the new version.", is_local=True)


def locks() -> Iterator[Fault]:
    global _holding_since
    now, rows = time.monotonic(), db.query(_LOCK_HOLDERS)
    since = _holding_since = {row[0]: _holding_since.get(row[0], now) for row in rows}
    for transaction, pid, role, seconds in rows:
        if (now - since[transaction] if seconds is None else seconds) > LOCK_SECONDS:
            message = (
                f"A transaction of the role {role} has held locks for over {LOCK_SECONDS} s."
                f" Finish it, or end it with: SELECT pg_terminate_backend({pid})"
            )
            yield Fault("database_locked", message)


def clocks() -> Iterator[Fault]:
    if abs(skew := clock_skew()) > CLOCK_SECONDS:
        way = "ahead of" if skew > 0 else "behind"
        message = f"The clock of {socket.gethostname()} is {abs(skew):,.0f} s {way} the database's."
        yield Fault("clock_skew", f"{message} Synchronize both.", is_local=True)
    if abs(offset := site_state().clock_offset) > CLOCK_SECONDS:
        message = (
            f"The database's clock has stepped by {-offset:+,.0f} s, and deadlines have not"
            " followed it. Put it back, or if it is now right, run: handrail accept-clock"
        )
        yield Fault("clock_stepped", message)


def workers() -> Iterator[Fault]:
    advice = "Check that the workers, beat and Redis are running."
    if sweep_has_stalled():
        swept_at = site_state().swept_at
        last = f"since {swept_at:%Y-%m-%d %H:%M:%S} UTC" if swept_at else "yet"
        yield Fault("sweep_stalled", f"No sweep {last}, so nothing escalates. {advice}")
    waiting = Notice.objects.filter(dispatched=False).order_by("id").values_list("at")[:1]
    if any(clock.now() - at > LATE_NOTICE for (at,) in waiting):
        yield Fault("deliveries_stalled", f"Notifications are waiting to be sent. {advice}")


def find(*checks: Callable[[], Iterator[Fault]]) -> list[Fault]:
    """With no argument, by every check. If the database fails, that is the last fault."""
    found: list[Fault] = []
    try:
        for check in checks or (disk, key_files, schema, locks, clocks, workers):
            found += check()
    except Exception as error:
        if not (outage := db.report_outage(error)):
            if not found:
                raise
        else:
            found.append(Fault(*outage))
    return found


def was_cut_short(found: list[Fault]) -> bool:
    """Whether the database failed in `find`, so that a fault which is not listed may remain."""
    return any((fault.type, fault.message) in outages.ALL for fault in found)
