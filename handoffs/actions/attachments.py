"""Storing an agent's or a reviewer's files, a chunk at a time.

In raw SQL: the ORM would put the bytes in the statement as hex, which is three times slower.
"""

import hashlib
import re
from typing import IO
from uuid import UUID

from django.conf import settings
from django.db import transaction

from handoffs import clock, db
from handoffs.actions.audit import record
from handoffs.actions.idempotency import Attempt
from handoffs.domain.callers import AgentCaller, Caller
from handoffs.domain.errors import NotFound, TooLarge
from handoffs.models import Attachment
from handoffs.models.attachments import CHUNK_BYTES

# The only types that are ever shown in a browser. SVG and HTML can run script, so they download.
_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
    "application/pdf": rb"%PDF-",
}
OPAQUE = "application/octet-stream"
_COLUMNS = db.attnames(Attachment)
_INSERT = f"""
    INSERT INTO handoffs_attachment ({", ".join(_COLUMNS)})
    VALUES ({", ".join(f"%({name})s" for name in _COLUMNS)})"""
_ADD_CHUNK = "INSERT INTO handoffs_attachmentchunk (attachment_id, start, data) VALUES (%s, %s, %s)"


def too_large() -> TooLarge:
    detail = f"An attachment may have at most {settings.MAX_ATTACHMENT_BYTES} bytes."
    return TooLarge("too_large", detail)


@transaction.atomic
def add_attachment(
    name: str,
    file: IO[bytes],
    *,
    actor: Caller,
    key: str | None = None,
    handoff_id: UUID | None = None,
) -> tuple[Attachment, bool]:
    """The attachment, and whether it is new."""
    digest = hashlib.sha256()
    while chunk := file.read(CHUNK_BYTES):
        digest.update(chunk)
    id, sha256, size = clock.new_id(), digest.hexdigest(), file.tell()
    if size > settings.MAX_ATTACHMENT_BYTES:
        raise too_large()
    agent = actor if isinstance(actor, AgentCaller) else None
    if agent and (earlier := Attempt(agent, "attachment", key, [name, sha256]).reserve(id)):
        if found := Attachment.objects.defer("data").filter(id=earlier).first():
            return found, False
        raise NotFound("attachment")
    file.seek(0)
    data = file.read(CHUNK_BYTES)
    types = (type for type, start in _SIGNATURES.items() if re.match(start, data, re.DOTALL))
    attachment = Attachment(
        id=id,
        agent_id=agent.id if agent else None,
        person=None if isinstance(actor, AgentCaller) else actor.email,
        handoff_id=handoff_id,
        is_shared=False,
        name="".join(filter(str.isprintable, name)) or "file",
        content_type=next(types, OPAQUE),
        size=size,
        sha256=sha256,
        created_at=clock.now(),
        data=data,
    )
    db.query(_INSERT, vars(attachment))
    for start in range(CHUNK_BYTES, size, CHUNK_BYTES):
        db.query(_ADD_CHUNK, [id, start, file.read(CHUNK_BYTES)])
    record("attachment.added", actor=actor, subject=f"attachment:{id}", data={"size": size})
    return attachment, True
