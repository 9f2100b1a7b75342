"""Seals events into a chain, off the request path.

Each seal is signed with a key that is not in the database, and covers the seal before it. The
newest, the head, is also written to a file, because a chain with its end cut off is still a chain.
Every event passes through here, so they are read in raw SQL.
"""

import hashlib
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from django.conf import settings
from django.db import transaction

from handoffs import audit_keys, db
from handoffs.actions.alerts import raise_alert
from handoffs.audit.models import Seal
from handoffs.models import Event, LogEvent
from handoffs.queries.events import newest_event_id, writers_finish

EVENTS_IN_A_SEAL = 1000
LINK = struct.Struct(">q32s")

# `data` is read as text, so that its hash does not depend on a parser.
EVENT_COLUMNS = db.columns(Event, "e").replace('e."data"', "e.data::text")
_EVENTS = f"""
    SELECT {EVENT_COLUMNS} FROM handoffs_log e
    WHERE id > %s AND id <= %s ORDER BY id LIMIT %s"""


class Head(NamedTuple):
    number: int
    signature: str

    def __str__(self) -> str:
        return f"{self.number}:{self.signature}"

    @classmethod
    def parse(cls, text: str) -> "Head":
        number, signature = text.strip().lower().split(":")
        return cls(int(number), signature)

    def is_in_chain(self) -> bool:
        """Or was, until retention deleted its seal."""
        seal = Seal.objects.filter(number__gte=self.number).order_by("number").first()
        if seal is None or seal.number == self.number:
            return seal is not None and seal.signature == self.signature
        key = audit_keys.known().get(seal.key_id)
        return bool(key and number_before(seal) < self.number and is_signed(key, seal, ""))


def event_hash(event: Event | LogEvent) -> bytes:
    """For an event that was read with EVENT_COLUMNS."""
    rest = f"\0{event.id}\0{event.mark}\0{event.data}"
    return hashlib.sha256(audit_keys.identity(event) + rest.encode()).digest()


def signature(key: audit_keys.Key, seal: Seal, previous: str) -> str:
    numbers = struct.pack(">qq", seal.number, seal.last_event)
    return key.sign(b"seal", previous.encode(), numbers, bytes(seal.links))


def pruned_signature(key: audit_keys.Key, seal: Seal) -> str:
    numbers = struct.pack(">qqq", number_before(seal), seal.number, seal.last_event)
    return key.sign(b"pruned", seal.signature.encode(), numbers, bytes(seal.links))


def is_signed(key: audit_keys.Key, seal: Seal, previous: str) -> bool:
    if seal.follows is not None:
        return pruned_signature(key, seal) == seal.pruned
    return signature(key, seal, previous) == seal.signature


def number_before(seal: Seal) -> int:
    return seal.number - 1 if seal.follows is None else seal.follows


def links_of(seal: Seal) -> Iterator[tuple[int, bytes]]:
    links = bytes(seal.links)
    return LINK.iter_unpack(links[: len(links) - len(links) % LINK.size])


def newest_seal() -> Seal | None:
    return Seal.objects.defer("links").order_by("number").last()


def lock() -> None:
    """Until the commit, nobody else seals, prunes or moves the head."""
    db.lock("handrail.seal")


@contextmanager
def locked() -> Iterator[None]:
    with transaction.atomic():
        lock()
        yield


def seal_events(*, patience: float = 3) -> None:
    """Seals all that is committed. It leaves that to a later call if a writer takes too long."""
    newest = newest_seal()
    horizon = newest_event_id()
    if horizon > (newest.last_event if newest else 0) and writers_finish(patience):
        while _add_seal(horizon):
            pass
    _advance_head()


def _add_seal(horizon: int) -> bool:
    with locked():
        previous = newest_seal() or Seal(number=0, last_event=0, signature="")
        rows = db.query(_EVENTS, [previous.last_event, horizon, EVENTS_IN_A_SEAL])
        events = [db.build(Event, row) for row in rows]
        if not events:
            return False
        key = audit_keys.current()
        links = b"".join(LINK.pack(event.id, event_hash(event)) for event in events)
        seal = Seal(previous.number + 1, events[-1].id, links, key.id)
        seal.signature = signature(key, seal, previous.signature)
        seal.save(force_insert=True)
        return True


def _advance_head() -> None:
    """Only after the seals have committed: a head that ran ahead would look like a cut."""
    with locked():
        head = kept_head()
        if head and not head.is_in_chain():
            # The head stays as it is: it is the evidence.
            message = "The end of the audit log is missing. Run `handrail audit verify`."
            raise_alert("audit_broken", about="head", message=message)
        elif (newest := newest_seal()) and (not head or newest.number > head.number):
            keep_head(Head(newest.number, newest.signature))


def kept_head() -> Head | None:
    try:
        return Head.parse(settings.AUDIT_HEAD_FILE.read_text())
    except FileNotFoundError:
        return None
    except ValueError:
        return Head(0, "unreadable")


def keep_head(head: Head | None) -> None:
    path = settings.AUDIT_HEAD_FILE
    if head is None:
        path.unlink(missing_ok=True)
        return
    draft = path.with_suffix(".new")
    with draft.open("w") as file:
        file.write(f"{head}\n")
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
