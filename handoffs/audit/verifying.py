"""Checks the log against its seals, and content against the log, a few rows at a time.

It is a report over every event, so it is raw SQL.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from django.db import connection, transaction

from handoffs import audit_keys, db, hooks
from handoffs.audit import chain, erasure
from handoffs.audit.chain import Head
from handoffs.audit.models import Seal
from handoffs.models import Content, Event
from handoffs.queries.documents import shown_digest

_CONTENT = ("salt", "payload", "evidence", "attachments")
_EVENTS = f"""
    SELECT {chain.EVENT_COLUMNS}, said.salt || said.text, {db.columns(Content, "c", _CONTENT)},
        CASE WHEN (e.content_hash IS NOT NULL AND said.hash IS NULL)
               OR (e.type = 'handoff.opened' AND c.salt IS NULL)
        THEN EXISTS (SELECT FROM handoffs_event x
                     WHERE x.handoff_id = e.handoff_id AND x.type = '{erasure.HANDOFF_ERASED}')
          OR EXISTS (SELECT FROM handoffs_event x
                     WHERE x.subject = e.subject AND x.type = '{erasure.SUBJECT_ERASED}'
                       AND x.id > e.id) END
    FROM handoffs_log e
    LEFT JOIN LATERAL (
        SELECT * FROM handoffs_eventcontent WHERE hash = e.content_hash LIMIT 1) said ON true
    LEFT JOIN LATERAL (
        SELECT * FROM handoffs_content
        WHERE e.type = 'handoff.opened' AND handoff_id = e.handoff_id LIMIT 1) c ON true
    ORDER BY e.id"""
_COPIES = """
    SELECT min(id), max(id) FROM handoffs_log
    WHERE mark <> '' GROUP BY mark HAVING count(*) > 1"""
_WIDTH = len(db.attnames(Event))


@contextmanager
def snapshot() -> Iterator[None]:
    """A transaction that sees the database as it was at one moment, and reads to the end."""
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        cursor.execute("SET LOCAL statement_timeout = 0")
        yield


def rows(sql: str, step: int = 200) -> Iterator[tuple[Any, ...]]:
    """Through a cursor on the server, in small steps because one row may be a megabyte."""
    with connection.chunked_cursor() as cursor:
        cursor.execute(sql)
        while batch := cursor.fetchmany(step):
            yield from batch


class Verification:
    """Iterate for the faults, inside a `snapshot`; the counts then hold."""

    def __init__(self, heads: Sequence[Head]) -> None:
        self.events = self.unsealed = 0
        self.head: Head | None = None
        self.pruned_to = 0  # the last seal from which retention has deleted events
        self.whole_since: datetime | None = None  # the first event after that seal
        self._heads = heads
        self._pruned_to_event = 0
        self._keys = audit_keys.known()
        self._strangers: Counter[str] = Counter()
        self._sealed_to = 0
        self._faults: list[str] = []

    def __iter__(self) -> Iterator[str]:
        links, cutoff = self._links(), erasure.last_cutoff()
        link = next(links, None)
        for row in rows(_EVENTS):
            event = db.build(Event, row)
            self.events += 1
            while link and link[0] < event.id:
                yield f"Event {link[0]} was removed."
                link = next(links, None)
            if link and link[0] == event.id:
                fault = self._sealed_fault(event, link[1])
                if event.id > self._pruned_to_event:
                    self.whole_since = self.whole_since or event.at
                link = next(links, None)
            elif event.id <= self._sealed_to:
                fault = "was inserted: no seal covers it"
            else:
                self.unsealed += 1
                fault = self._mark_fault(event)
            if fault := fault or _content_fault(event, row[_WIDTH:], cutoff):
                yield f"Event {event.id} {fault}."
            while self._faults:
                yield self._faults.pop(0)
        while link:
            yield f"Event {link[0]} was removed."
            link = next(links, None)
        yield from self._faults
        yield from self._whole_log_faults()
        for hook in hooks.records:
            yield from hook.faults()

    def _links(self) -> Iterator[tuple[int, bytes]]:
        previous = Head(0, "")
        for row in rows(f"SELECT {db.columns(Seal, 's')} FROM audit_seal s ORDER BY number", 10):
            seal = db.build(Seal, row)
            key = self._keys.get(seal.key_id)
            if chain.number_before(seal) != previous.number:
                self._faults.append(
                    f"The seals between {previous.number} and {seal.number} are gone."
                )
            elif key is None:
                self._strangers[seal.key_id] += 1
            elif not chain.is_signed(key, seal, previous.signature):
                self._faults.append(
                    f"Seal {seal.number} was altered: its signature does not match."
                )
            self.head = previous = Head(seal.number, seal.signature)
            self._sealed_to = seal.last_event
            if seal.follows is not None:
                self.pruned_to, self._pruned_to_event = seal.number, seal.last_event
                self.whole_since = None
            yield from chain.links_of(seal)

    def _sealed_fault(self, event: Event, sealed_hash: bytes) -> str | None:
        if chain.event_hash(event) != sealed_hash:
            return "was altered after it was sealed"
        return self._mark_fault(event)

    def _mark_fault(self, event: Event) -> str | None:
        key = self._keys.get(audit_keys.key_id(event.mark))
        if key is None:
            return "was inserted, or written with another audit key: its mark is not ours"
        if not audit_keys.is_marked_by(key, event):
            return "was inserted or altered: its mark does not match"
        return None

    def _whole_log_faults(self) -> Iterator[str]:
        for first, last in rows(_COPIES):
            yield f"Event {last} was inserted: it is a copy of event {first}."
        for key_id, count in self._strangers.items():
            yield (
                f"{count} seals were signed with another audit key ({key_id}). If it is yours, "
                "add it to HANDRAIL_OLD_AUDIT_KEYS."
            )
        for head in self._heads:
            if not head.is_in_chain():
                yield f"The end of the log was cut off or replaced: it does not reach {head}."


def _content_fault(event: Event, joined: Sequence[Any], cutoff: datetime | None) -> str | None:
    said, *sent, erased = joined
    if erased is False and not (event.handoff_id is None and cutoff and event.at < cutoff):
        return "has lost its content, with no erasure on the record"
    if said is not None and hashlib.sha256(said.encode()).hexdigest() != event.content_hash:
        return "has content that was altered"
    if sent[0] is not None:
        digest = shown_digest(db.build(Content, sent, _CONTENT))
        if digest != json.loads(event.data).get("digest"):
            return f"opened the handoff {event.handoff_id}, whose payload or evidence was altered"
    return None
