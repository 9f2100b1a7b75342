"""Serving an attachment, for the API and the browser alike."""

from uuid import UUID

from django.http import HttpResponse
from django.utils.http import content_disposition_header

from handoffs.actions.attachments import OPAQUE
from handoffs.domain.callers import Caller
from handoffs.domain.errors import NotFound
from handoffs.models import Attachment
from handoffs.queries.handoffs import content_of, get_handoff


def handoff_attachment(caller: Caller, handoff_id: UUID, id: UUID) -> HttpResponse:
    content = content_of(get_handoff(caller, handoff_id))
    if content is None or id not in content.attachments:
        raise NotFound("attachment")
    return attachment_response(id)


def attachment_response(id: UUID) -> HttpResponse:
    """For a caller who may see it. Whatever the file holds, it can run no script on this site."""
    attachment = Attachment.objects.filter(id=id).first()
    if attachment is None:
        raise NotFound("attachment")
    download = attachment.content_type == OPAQUE
    return HttpResponse(
        attachment.data,
        content_type=attachment.content_type,
        headers={
            "Content-Disposition": content_disposition_header(download, attachment.name),
            "Content-Security-Policy": "sandbox; default-src 'none'; frame-ancestors 'self'",
            "X-Content-Type-Options": "nosniff",
            "X-Frame-Options": "SAMEORIGIN",
            "Cache-Control": "private, no-store",
        },
    )
