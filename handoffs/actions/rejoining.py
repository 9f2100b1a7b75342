"""`rejoin`: finding the unused handoff that asked for the very same thing."""

from collections.abc import Sequence
from typing import Any, NamedTuple
from uuid import UUID

from handoffs import hooks
from handoffs.domain import jsontext
from handoffs.domain.requests import OpenRequest
from handoffs.domain.states import ACCEPTED
from handoffs.models import Attachment, Handoff
from handoffs.queries.handoffs import content_of, named_parent, with_content
from handoffs.queries.kinds import rules_of

# Each is read in full, so a looping agent's many variants are not all compared.
MOST_COMPARED = 50


class Earlier(NamedTuple):
    equal: Handoff | None
    similar: UUID | None  # the first with this kind and payload, whatever else differs


def find_earlier(new: Handoff, request: OpenRequest) -> Earlier:
    # Version 0.1 told 5.0 from 5, and its handoffs keep those fingerprints.
    as_written = jsontext.fingerprint([request.kind, request.payload])[:32]
    alike = Handoff.objects.filter(
        run_id=new.run_id,
        workflow=new.workflow,
        fingerprint__in={new.fingerprint, as_written},
        agent=new.agent_id,
        role=new.role,
        collected_at=None,
    )
    ids = list(alike.order_by("-opened_at").values_list("id", flat=True)[:MOST_COMPARED])[::-1]
    wanted = surroundings(request.context, request.attachments)
    for id in ids:
        [handoff] = with_content([id])
        if (content := content_of(handoff)) and can_rejoin(handoff):
            context = jsontext.loads(content.evidence)["context"]
            same_work = named_parent(handoff) == request.parent
            if same_work and jsontext.same(surroundings(context, content.attachments), wanted):
                return Earlier(handoff, None)
    first = alike.order_by("opened_at").values_list("id", flat=True).first() if ids else None
    return Earlier(None, first)


def can_rejoin(handoff: Handoff) -> bool:
    """Not if it was used or is void. A refusal that the agent has yet to hear is its answer."""
    if handoff.collected_at or handoff.void_cause:
        return False
    if handoff.status == ACCEPTED and hooks.get(rules_of(handoff).hook).needs_resume:
        return handoff.awaited
    return True


def surroundings(context: Any, attachments: Sequence[UUID]) -> list[Any]:
    """What must be equal besides the payload. A conversation grows with each retry."""
    if isinstance(context, dict):
        context = {name: value for name, value in context.items() if name != "messages"} or None
    files = Attachment.objects.filter(id__in=attachments).values_list("sha256", flat=True)
    return [context, sorted(set(files))]
