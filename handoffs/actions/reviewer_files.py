"""A reviewer's own files. Each is uploaded first, and then goes on one handoff's record."""

from collections.abc import Sequence
from uuid import UUID

from django.db.models import Q

from handoffs.domain.callers import Person
from handoffs.domain.errors import FieldError, Invalid
from handoffs.models import Attachment, Handoff

MOST_FILES = 50


def share_files(handoff: Handoff, ids: Sequence[UUID], person: Person) -> list[UUID]:
    """In the transaction of a comment or a vote. From then on the handoff's readers see them."""
    if not ids:
        return []
    if len(ids) > MOST_FILES:
        raise Invalid.one("attachments", f"Attach at most {MOST_FILES} files.")
    own = Attachment.objects.filter(id__in=ids, person=person.email)
    own = own.filter(Q(handoff_id=None) | Q(handoff_id=handoff.id))
    found = set(own.order_by("id").select_for_update().values_list("id", flat=True))
    message = "You have uploaded no file with this id, or it is on another handoff."
    if missing := [row for row, id in enumerate(ids) if id not in found]:
        raise Invalid(FieldError(f"attachments.{row}", message) for row in missing)
    own.update(handoff_id=handoff.id, is_shared=True)
    return list(dict.fromkeys(ids))
