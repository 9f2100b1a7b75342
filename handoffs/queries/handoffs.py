"""Finding handoffs, and who may see them.

It uses raw SQL, because agents poll and resume through here.
"""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from django.db.models import Q, QuerySet

from handoffs import db
from handoffs.domain import jsontext, votes
from handoffs.domain.callers import AgentCaller, Caller, Person
from handoffs.domain.errors import NotFound
from handoffs.domain.kinds import REVIEW
from handoffs.domain.states import ACCEPTED
from handoffs.models import Content, Handoff
from handoffs.queries.pauses import HANDOFF_IS_PAUSED

_NAMES = (*db.attnames(Handoff), "paused")
_WIDTH = len(_NAMES)

OWN_COLUMNS = f"{db.columns(Handoff, 'h')}, {HANDOFF_IS_PAUSED}"
COLUMNS = f"{OWN_COLUMNS}, {db.columns(Content, 'c')}"
TABLES = "handoffs_handoff h LEFT JOIN handoffs_content c ON c.handoff_id = h.id"
# The size of `c`, read without fetching it.
SIZE = "coalesce(octet_length(c.payload) + octet_length(c.evidence) + octet_length(c.state), 0)"
_BY_ID = f"SELECT {COLUMNS} FROM {TABLES} WHERE h.id = %s"
_BY_IDS = f"""
    SELECT found.* FROM unnest(%s::uuid[]) WITH ORDINALITY AS wanted(id, place), LATERAL (
        SELECT {COLUMNS} FROM {TABLES} WHERE h.id = wanted.id OFFSET 0) found
    ORDER BY place"""


def from_own_row(row: Sequence[Any]) -> Handoff:
    """A handoff without its content, from OWN_COLUMNS."""
    return db.build(Handoff, row, _NAMES)


def from_row(row: Sequence[Any]) -> Handoff:
    """A handoff with its content, from COLUMNS."""
    handoff = from_own_row(row)
    # After a wait for the lock only the handoff's own row is read again, so content that was
    # erased meanwhile is still in `row`. Erasure blanks the fingerprint.
    kept = row[_WIDTH] and handoff.fingerprint
    content = db.build(Content, row[_WIDTH:]) if kept else None
    handoff._state.fields_cache = {"content": content}
    return handoff


def with_content(ids: Sequence[UUID]) -> list[Handoff]:
    """In the order of `ids`."""
    return [from_row(row) for row in db.query(_BY_IDS, [list(ids)])] if ids else []


def content_of(handoff: Handoff) -> Content | None:
    """None once it has been erased."""
    return getattr(handoff, "content", None)


def named_parent(handoff: Handoff) -> UUID | None:
    """The delegation that its request said it was part of."""
    content = content_of(handoff)
    parent = jsontext.loads(content.evidence).get("parent") if content else None
    return UUID(parent) if parent else None


def approved_payload(handoff: Handoff) -> dict[str, Any]:
    """The payload with the edits of its decision, or of its standing proposal."""
    edits = votes.read_decision(handoff.decision).edits if handoff.decision else {}
    return votes.edited(jsontext.loads(handoff.content.payload), edits)


def is_held_back(handoff: Handoff) -> bool:
    """An unused acceptance under a pause. To its agent it reads as pending."""
    if not handoff.paused or handoff.status != ACCEPTED:
        return False
    return handoff.awaited or (handoff.kind == "delegation" and handoff.collected_at is None)


def may_decide(person: Person | None, handoff: Handoff) -> bool:
    if person is None or person.email in (handoff.barred or ()):
        return False
    return not person.teams.isdisjoint(handoff.teams)


def can_see(caller: Caller, handoff: Handoff) -> bool:
    if isinstance(caller, AgentCaller):
        return handoff.agent_id == caller.id and not handoff.kind.startswith(REVIEW)
    earlier = getattr(handoff, "earlier_teams", None) or ()  # a list's rows do not have them
    return caller.is_manager or not caller.teams.isdisjoint([*handoff.teams, *earlier])


def visible(caller: Caller) -> QuerySet[Handoff]:
    """The handoffs for which `can_see` holds."""
    if isinstance(caller, AgentCaller):
        return Handoff.objects.filter(agent=caller.id).exclude(kind__startswith=REVIEW)
    if caller.is_manager:
        return Handoff.objects.all()
    teams = sorted(caller.teams)
    return Handoff.objects.filter(
        Q(team__in=teams) | Q(escalated_to__overlap=teams) | Q(earlier_teams__overlap=teams)
    )


def get_handoff(caller: Caller, id: UUID) -> Handoff:
    for handoff in map(from_row, db.query(_BY_ID, [id])):
        if can_see(caller, handoff):
            return handoff
    raise NotFound("handoff")
