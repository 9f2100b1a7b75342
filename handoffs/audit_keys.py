"""The audit key, which is kept outside the database, and the mark that it puts on each event."""

import hashlib
import hmac
import os
from functools import cache
from typing import TYPE_CHECKING

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

if TYPE_CHECKING:
    from handoffs.models import Event, LogEvent


class Key:
    def __init__(self, secret: str) -> None:
        self._secret = hashlib.sha256(secret.encode()).digest()
        self.id = self.sign(b"id")[:8]

    def sign(self, *parts: bytes) -> str:
        message = b"\0".join(parts)
        return hashlib.blake2b(message, key=self._secret, digest_size=32).hexdigest()


_key = cache(Key)


def current() -> Key:
    if not settings.AUDIT_KEY:
        raise ImproperlyConfigured("There is no audit key. Run any `handrail` command to make one.")
    return _key(settings.AUDIT_KEY)


def known() -> dict[str, Key]:
    return {key.id: key for key in (current(), *map(_key, settings.OLD_AUDIT_KEYS))}


def new_mark(event: "Event") -> str:
    """Shows that Handrail wrote the event. Without it, the next seal would bless any new row."""
    return _mark(current(), os.urandom(8).hex(), event)


def key_id(mark: str) -> str:
    return mark[:8]


def is_marked_by(key: Key, event: "Event | LogEvent") -> bool:
    return hmac.compare_digest(_mark(key, event.mark[8:24], event).encode(), event.mark.encode())


def _mark(key: Key, nonce: str, event: "Event | LogEvent") -> str:
    # `data` is left to the seal, which reads it as PostgreSQL has stored it.
    return key.id + nonce + key.sign(b"mark", nonce.encode(), identity(event))[:24]


def identity(event: "Event | LogEvent") -> bytes:
    """No text in PostgreSQL holds a NUL, so it can part the fields."""
    named = (event.type, event.actor, event.handoff_id, event.subject, event.content_hash)
    parts = ["" if value is None else f"={value}" for value in named]
    return "\0".join([f"{event.at.timestamp():.6f}", *parts]).encode()
