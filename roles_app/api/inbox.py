"""The inbox."""

from typing import Annotated, Any
from uuid import UUID

from ninja import Router
from pydantic import Field

from handoffs.api.http import ApiResponse, Request, Wait, agent_of, responses
from handoffs.domain.jsontext import Raw
from handoffs.domain.pauses import LIFTED
from handoffs.domain.requests import Name, Strict
from roles_app.actions import inbox, leases
from roles_app.api import schemas
from roles_app.models import InboxItem

router = Router(tags=["Roles: the inbox"])

Seconds = Annotated[int, Field(ge=1, le=86_400)]


class Leasing(Strict):
    role: Name | None = None
    roles: Annotated[list[Name], Field(max_length=1000)] = Field([], description="Default: all.")
    types: Annotated[list[schemas.ItemType], Field(max_length=4)] = []
    limit: Annotated[int, Field(ge=1, le=100)] = 1
    seconds: Seconds | None = Field(
        None, description="The lease's length. Default: 300, and for a brief its whole attempt."
    )


class Ack(Strict):
    lease: Name


class Renewal(Ack):
    seconds: Seconds = Field(leases.DEFAULT_SECONDS, description="From now.")


def _document(item: InboxItem) -> dict[str, Any]:
    named = [name for name in schemas.Item.model_fields if name != "leased_until"]
    return {name: getattr(item, name) for name in named} | {
        "body": Raw(item.body) if item.body else None,
        "leased_until": item.available_at,
    }


@router.post("/inbox/lease", response=responses({200: schemas.Items}))
def lease_work(request: Request, body: Leasing | None = None, wait: Wait = 0) -> ApiResponse:
    """The oldest work for the key's roles. Unless acked in time, it is offered again."""
    actor, body = agent_of(request), body or Leasing()
    roles = leases.leasing_roles(actor, [body.role, *body.roles] if body.role else body.roles)
    items = leases.lease_items(
        roles, actor=actor, types=body.types, limit=body.limit, seconds=body.seconds
    )
    topics = (inbox.topic(actor.workflow, role) for role in roles)
    answer = ApiResponse({"items": [_document(item) for item in items], "next": None})
    return answer.waiting(0 if items else wait, LIFTED, *topics)


@router.post("/inbox/{uuid:id}/ack", response=responses({200: schemas.Item}))
def ack_work(request: Request, id: UUID, body: Ack) -> ApiResponse:
    """409 where the lease has lapsed."""
    return ApiResponse(_document(leases.ack_item(id, body.lease, actor=agent_of(request))))


@router.post("/inbox/{uuid:id}/renew", response=responses({200: schemas.Item}))
def renew_a_lease(request: Request, id: UUID, body: Renewal) -> ApiResponse:
    """Keeps the item from other agents for longer. 409 once another has it, or it has ended."""
    item = leases.renew_lease(id, body.lease, actor=agent_of(request), seconds=body.seconds)
    return ApiResponse(_document(item))
