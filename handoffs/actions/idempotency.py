"""Idempotency keys: one request makes one record, however often it is sent.

Raw SQL, because an open and a tool check build it into their own statements.
"""

from typing import Any
from uuid import UUID

from django.utils.crypto import salted_hmac
from msgspec.structs import replace

from handoffs import db
from handoffs.actions.audit import salted_hash
from handoffs.domain import jsontext
from handoffs.domain.callers import AgentCaller, Person
from handoffs.domain.errors import Invalid
from handoffs.models import Event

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


class Repeated(Exception):
    """A person's call was carried out before. `data` is that of the event which it recorded."""

    def __init__(self, data: dict[str, Any]) -> None:
        self.data = data


def with_key(person: Person, what: str, key: str | None, request: Any) -> Person:
    """For a call on one handoff. The hashes are keyed, because its events keep them for ever."""
    if key is None:
        return person
    key_hash, request_hash = (
        salted_hmac("handrail.attempt", jsontext.dumps(parts), algorithm="sha256").hexdigest()[:32]
        for parts in ([person.email, what, key], [person.email, what, key, request])
    )
    return replace(person, attempt=(key_hash, request_hash))


def require_first_attempt(person: Person, handoff_id: UUID) -> None:
    """With the handoff locked."""
    if person.attempt:
        key_hash, request_hash = person.attempt
        if event := Event.objects.filter(handoff=handoff_id, data__key_hash=key_hash).first():
            raise (
                Repeated(event.data) if event.data["request_hash"] == request_hash else key_reused()
            )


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
