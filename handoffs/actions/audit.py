"""Writing to the audit log."""

import hashlib
import os
from typing import Any
from uuid import UUID

from handoffs import clock
from handoffs.audit_keys import new_mark
from handoffs.db import Batch, new
from handoffs.domain import jsontext
from handoffs.models import Event, EventContent


def new_salt() -> str:
    return os.urandom(16).hex()


def salted_hash(salt: str, text: str) -> str:
    return hashlib.sha256((salt + text).encode()).hexdigest()


def record(
    type: str,
    *,
    actor: object,
    subject: str | None = None,
    handoff_id: UUID | None = None,
    data: dict[str, Any] | None = None,
    content: dict[str, Any] | None = None,
    batch: Batch | None = None,
) -> None:
    """Adds an event, at once or with `batch`.

    `data` stays for ever. Anything that a person or an agent wrote belongs in `content`, which can
    be erased: the event keeps only its salted hash.
    """
    writes = batch or Batch()
    content_hash = None
    if content := {
        name: value for name, value in (content or {}).items() if value not in (None, {})
    }:
        salt, text = new_salt(), jsontext.dumps(content)
        content_hash = salted_hash(salt, text)
        writes.insert(new(EventContent, hash=content_hash, salt=salt, text=text))
    event = new(
        Event,
        at=clock.now(),
        type=type,
        actor=str(actor),
        handoff_id=handoff_id,
        subject=subject,
        data=data or {},
        content_hash=content_hash,
    )
    event.mark = new_mark(event)
    writes.insert(event)
    if batch is None:
        writes.save()
