"""The brief that a worker is working on: its calls belong to it, and its lease is kept alive."""

import os
import threading
import weakref
from contextvars import ContextVar
from typing import NamedTuple

from handrail import wire
from handrail.connection import Connection
from handrail.errors import Refused
from handrail.results import Work

LEASE_SECONDS = 300


class Brief(NamedTuple):
    work: Work
    client: object  # the one that leased it
    key: str
    role: str | None  # that client's own


current: ContextVar[Brief | None] = ContextVar("handrail_brief", default=None)
# By delegation. A brief that the program has let go of drops out, and its lease then lapses.
_unanswered: "weakref.WeakValueDictionary[str, Work]" = weakref.WeakValueDictionary()


def begin(work: Work, connection: Connection, seconds: int) -> None:
    _unanswered[str(work.ref)] = work
    stop = threading.Event()
    weakref.finalize(work, stop.set)
    arguments = (weakref.ref(work), connection.copy(), seconds, stop)
    threading.Thread(target=_renew, args=arguments, name="handrail-lease", daemon=True).start()


def end(delegation: str) -> None:
    _unanswered.pop(delegation, None)


def is_unanswered(work: Work | None) -> bool:
    return work is not None and _unanswered.get(str(work.ref)) is work


def own_role(role: str | None) -> str | None:
    return role or os.environ.get("HANDRAIL_ROLE") or None


def _renew(
    held: "weakref.ref[Work]", connection: Connection, seconds: int, stop: threading.Event
) -> None:
    try:
        while not stop.wait(seconds / 3) and (work := held()) and is_unanswered(work):
            path = f"/inbox/{wire.segment(work.id)}/renew"
            body = {"lease": work.lease, "seconds": seconds}
            del work  # so that waiting does not keep it alive
            try:
                connection.run(wire.Session(patience=seconds / 3).post(path, body))
            except Refused:
                return  # It has ended, or another worker has it.
            except Exception as error:
                wire.warn("Could not renew the lease on a brief (%s). Trying again.", error)
    finally:
        connection.close()
