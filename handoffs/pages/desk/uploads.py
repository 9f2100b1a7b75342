"""Files that a reviewer picks in a form.

A browser cannot fill a file input in again. So each file is stored as it arrives, and a form that
is drawn again, after an error or to confirm, lists it as a ticked box.
"""

from collections.abc import Mapping
from contextlib import suppress
from uuid import UUID

from handoffs.actions.attachments import add_attachment
from handoffs.models import Attachment
from handoffs.pages.access import PageRequest
from handoffs.queries.handoffs import content_of, get_handoff

_TICKED = "file:"


def store(request: PageRequest, id: UUID) -> None:
    """Leaves `request.POST` as if the new files had been ticked."""
    files = request.FILES.getlist("files")
    if not files or content_of(get_handoff(request.person, id)) is None:
        return
    posted = request.POST.copy()
    for file in files:
        stored, _ = add_attachment(file.name or "", file, actor=request.person, handoff_id=id)
        posted[f"{_TICKED}{stored.id}"] = "on"
    request.POST = posted  # type: ignore[assignment]


def ticked(posted: Mapping[str, object]) -> list[UUID]:
    found = []
    for name in (name for name in posted if name.startswith(_TICKED)):
        with suppress(ValueError):
            found.append(UUID(name.removeprefix(_TICKED)))
    return sorted(found)


def unsent(request: PageRequest) -> list[Attachment]:
    if not (ids := ticked(request.POST)):
        return []
    own = Attachment.objects.filter(id__in=ids, person=request.person.email)
    return list(own.defer("data").order_by("id"))
