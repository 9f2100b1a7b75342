"""Serving an attachment, for the API and the browser alike.

In raw SQL, which reads bytes as they are, where the ORM would read them as hex.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any
from uuid import UUID

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

from handoffs import db
from handoffs.actions.attachments import OPAQUE
from handoffs.domain import votes
from handoffs.domain.callers import Caller, Person
from handoffs.domain.errors import NotFound
from handoffs.models import Attachment, Handoff
from handoffs.models.attachments import CHUNK_BYTES
from handoffs.queries.handoffs import content_of, get_handoff

_CHUNK = f"""
    SELECT coalesce(c.data, substring(a.data FROM %(start)s::int + 1 FOR {CHUNK_BYTES}))
    FROM handoffs_attachment a
    LEFT JOIN handoffs_attachmentchunk c ON c.attachment_id = a.id AND c.start = %(start)s
    WHERE a.id = %(id)s"""


class Download(StreamingHttpResponse):
    """The web server calls `chunks` itself, after the view's thread has gone on to other work."""

    def __init__(self, chunks: Callable[[], Iterator[bytes]], **options: Any) -> None:
        super().__init__(chunks(), **options)
        self.chunks = chunks


def handoff_attachment(caller: Caller, handoff_id: UUID, id: UUID) -> Download:
    handoff = get_handoff(caller, handoff_id)
    content = content_of(handoff)
    agents = (*content.attachments, *(handoff.answer_files or ())) if content else ()
    if content is None or not (id in agents or _is_reviewers(caller, handoff, id)):
        raise NotFound("attachment")
    return attachment_response(id)


def _is_reviewers(caller: Caller, handoff: Handoff, id: UUID) -> bool:
    """The agent gets the files of the decision, and none of those on comments."""
    if isinstance(caller, Person):
        return Attachment.objects.filter(id=id, handoff_id=handoff.id, is_shared=True).exists()
    decision = votes.read_decision(handoff.decision) if handoff.decision else None
    return decision is not None and id in (decision.attachments or ())


def attachment_response(id: UUID) -> Download:
    """For a caller who may see it. Whatever the file holds, it can run no script on this site."""
    attachment = Attachment.objects.defer("data").filter(id=id).first()
    if attachment is None:
        raise NotFound("attachment")
    saves = attachment.content_type == OPAQUE
    return Download(
        partial(chunks_of, attachment),
        content_type=attachment.content_type,
        headers={
            "Content-Length": attachment.size,
            "Content-Disposition": content_disposition_header(saves, attachment.name),
            "Content-Security-Policy": "sandbox; default-src 'none'; frame-ancestors 'self'",
            "X-Content-Type-Options": "nosniff",
            "X-Frame-Options": "SAMEORIGIN",
            "Cache-Control": "private, no-store",
        },
    )


def chunks_of(attachment: Attachment) -> Iterator[bytes]:
    """It holds no transaction, so each chunk may be read on another thread."""
    for start in range(0, attachment.size, CHUNK_BYTES):
        db.drop_dead_connection()
        rows = db.query(_CHUNK, {"id": attachment.id, "start": start})
        if not rows:
            raise NotFound("attachment")  # erased meanwhile: the download must not look whole
        yield rows[0][0]
