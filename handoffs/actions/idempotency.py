"""Idempotency keys: one request makes one record, however often it is sent.

Raw SQL, because an open and a tool check build it into their own statements.
"""

from typing import Any
from uuid import UUID

from handoffs import db
from handoffs.actions.audit import salted_hash
from handoffs.domain import jsontext
from handoffs.domain.callers import AgentCaller, Person
from handoffs.domain.errors import Invalid
from handoffs.models import Event, Handoff
from handoffs.queries.timeline import Entry, entries

_OWN = "handoffs_receipt WHERE agent_id = %(agent)s AND what = %(what)s"
# A key may be personal data, so only its hash is kept. 0.1.0 kept the key itself.
MATCHING = f"{_OWN} AND key IN (%(key_hash)s, %(key)s)"


def insert_receipt(condition: str = "true") -> str:
    """SQL that returns a row if the key is new. It waits for a request that is using the key."""
    return f"""
        INSERT INTO handoffs_receipt (agent_id, what, key, record_id, request_hash)
        SELECT %(agent)s, %(what)s, %(key_hash)s, %(record)s, %(request_hash)s
        WHERE {condition} AND NOT EXISTS (SELECT FROM {_OWN} AND key = %(key)s)
        ON CONFLICT DO NOTHING RETURNING 1"""


_INSERT = insert_receipt()
_FIND = f"SELECT record_id, request_hash FROM {MATCHING}"


def key_reused() -> Invalid:
    message = "This key was used with a different body. Use a new key for a new request."
    return Invalid.one("Idempotency-Key", message, code="idempotency_key_reused")


class Attempt:
    """One try at making a record of type `what`. `request` is any JSON value."""

    def __init__(self, actor: AgentCaller, what: str, key: str | None, request: Any) -> None:
        self.key = key
        self._request = request
        self.key_hash = key and salted_hash(f"{actor.id}:", key)[:32]
        self.scope = {"agent": actor.id, "what": what, "key": key, "key_hash": self.key_hash}

    def params(self, record_id: UUID) -> dict[str, Any]:
        request_hash = self._hash(record_id) if self.key else None
        return {**self.scope, "record": record_id, "request_hash": request_hash}

    def earlier(self) -> UUID | None:
        """The record that this key already made. The same key with another body is refused."""
        for record_id, request_hash in db.query(_FIND, self.scope) if self.key else ():
            if request_hash not in ("", self._hash(record_id)):
                raise key_reused()
            return record_id
        return None

    def reserve(self, record_id: UUID) -> UUID | None:
        """In the transaction that makes the record: takes the key, or gives the earlier record."""
        if self.key is None or db.query(_INSERT, self.params(record_id)):
            return None
        return self.earlier()

    def _hash(self, record_id: UUID) -> str:
        return jsontext.fingerprint(self._request, salt=str(record_id))


class Remark:
    """One try at a person's question or comment. Its event keeps the key: record `data` in it."""

    def __init__(self, handoff: Handoff, person: Person, key: str | None) -> None:
        self._events = Event.objects.filter(handoff=handoff, actor=person.email)
        self.data = {"key_hash": salted_hash(f"{handoff.id}:", key)[:32]} if key else {}

    def earlier(self, verb: str, **said: Any) -> Entry | None:
        """The event that this key already made. The same key with another body is refused."""
        if not self.data:
            return None
        for entry in entries(self._events.filter(type=f"handoff.{verb}", data__contains=self.data)):
            if any((entry.data.get(name) or None) != (said[name] or None) for name in said):
                raise key_reused()
            return entry
        return None
