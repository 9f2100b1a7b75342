"""A person's calls on a handoff that must not happen twice when they are sent twice."""

from collections.abc import Callable
from uuid import UUID

from pydantic import BaseModel

from handoffs.actions.idempotency import Repeated, with_key
from handoffs.api.http import ApiResponse, Request, idempotency_key, person_of
from handoffs.domain.callers import Person
from handoffs.models import Handoff
from handoffs.queries.documents import document
from handoffs.queries.handoffs import get_handoff


def keyed_person(request: Request, body: BaseModel) -> Person:
    """An action of theirs raises `Repeated` if it has been done with this Idempotency-Key."""
    key, what = idempotency_key(request), request.path.rstrip("/").rpartition("/")[2]
    return with_key(person_of(request), what, key, body.model_dump(mode="json"))


def once(
    action: Callable[..., Handoff], request: Request, id: UUID, body: BaseModel
) -> ApiResponse:
    """A repeat gets the handoff as it is now."""
    actor = keyed_person(request, body)
    try:
        return ApiResponse(document(action(id, actor=actor, **body.model_dump())))
    except Repeated:
        return ApiResponse(document(get_handoff(actor, id)))
