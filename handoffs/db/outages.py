"""Why the database could not do something, in words for callers, the log and alerts."""

import logging
import time
from typing import NamedTuple

import psycopg
from django import db

logger = logging.getLogger(__name__)


class Outage(NamedTuple):
    type: str
    message: str


UNREACHABLE = Outage("database_unreachable", "The database does not answer.")
READ_ONLY = Outage("database_read_only", "The database is read-only, as after a failover.")
FULL = Outage("disk_full", "The database's disk is full.")
LOCKED = Outage("database_locked", "Another transaction holds a lock that this needs.")
SLOW = Outage("database_slow", "The database took too long.")
ALL = (UNREACHABLE, READ_ONLY, FULL, LOCKED, SLOW)

_BY_STATE = {"25006": READ_ONLY, "53100": FULL, "55P03": LOCKED, "40P01": LOCKED, "57014": SLOW}
_LOST = (db.OperationalError, db.InterfaceError, psycopg.OperationalError, psycopg.InterfaceError)

last_seen: dict[Outage, float] = {}  # in this process, on the monotonic clock


def outage_of(error: BaseException | None) -> Outage | None:
    """None for an error that trying again would not mend."""
    cause = error
    while isinstance(cause, db.Error | psycopg.Error):
        if outage := _BY_STATE.get(getattr(cause, "sqlstate", None) or ""):
            return outage
        cause = cause.__cause__
    if not isinstance(error, _LOST):
        return None
    # A refused connection has no SQLSTATE.
    text = str(error)
    return READ_ONLY if "read-only" in text else FULL if "No space left" in text else UNREACHABLE


def report_outage(error: BaseException | None) -> Outage | None:
    """Logs and remembers the outage, if the error is one."""
    if outage := outage_of(error):
        last_seen[outage] = time.monotonic()
        logger.warning(outage.message, exc_info=error, extra={"fields": {"fault": outage.type}})
    return outage


def raise_if_outage(error: Exception) -> None:
    """For a loop over rows. Any other error, even a busy lock, must not stop the other rows."""
    if outage_of(error) not in (None, LOCKED):
        raise error
