"""Finding handoffs, and who may see them."""

import sys
from collections.abc import Sequence
from typing import Any
from uuid import UUID

from django.db.models import Q, QuerySet

from handoffs import db
from handoffs.domain import jsontext, votes
from handoffs.domain.callers import AgentCaller, Caller, Person
from handoffs.domain.errors import NotFound
from handoffs.models import Content, Handoff

TABLES = "handoffs_handoff h LEFT JOIN handoffs_content c ON c.handoff_id = h.id"
# The size of `c`, read without fetching it.
SIZE = "coalesce(octet_length(c.payload) + octet_length(c.evidence) + octet_length(c.state), 0)"


class Selection:
    """Columns of TABLES. A field that is left out costs a query if it is used."""

    def __init__(self, handoff: Sequence[str], content: Sequence[str]) -> None:
        self._handoff, self._content = handoff, content
        self.columns = f"{db.columns(Handoff, 'h', handoff)}, {db.columns(Content, 'c', content)}"
        self._by_ids = f"""
            SELECT * FROM (
                SELECT found.*, place, sum(size) OVER (ORDER BY place) - size AS earlier
                FROM unnest(%s::text::uuid[]) WITH ORDINALITY AS wanted(id, place), LATERAL (
                    SELECT {self.columns}, {SIZE} AS size FROM {TABLES}
                    WHERE h.id = wanted.id OFFSET 0) found
            ) page WHERE earlier < %s ORDER BY place"""

    def handoff(self, row: Sequence[Any]) -> Handoff:
        """With its content."""
        handoff, rest = db.build(Handoff, row, self._handoff), row[len(self._handoff) :]
        # After a wait for the lock only the handoff's own row is read again, so content that was
        # erased meanwhile is still in `row`. Erasure blanks the fingerprint.
        kept = rest[0] and handoff.fingerprint
        content = db.build(Content, rest, self._content) if kept else None
        handoff._state.fields_cache = {"content": content}
        return handoff

    def by_ids(self, ids: Sequence[UUID], *, most_bytes: int = sys.maxsize) -> list[Handoff]:
        """In the order of `ids`. The list ends early, with the one that takes it past the limit."""
        if not ids:
            return []
        listed = "{" + ",".join([id.hex for id in ids]) + "}"
        return [self.handoff(row) for row in db.query(self._by_ids, [listed, most_bytes])]


WHOLE = Selection(db.attnames(Handoff), [n for n in db.attnames(Content) if n != "words"])
_BY_ID = f"SELECT {WHOLE.columns} FROM {TABLES} WHERE h.id = %s"


def with_content(ids: Sequence[UUID]) -> list[Handoff]:
    return WHOLE.by_ids(ids)


def content_of(handoff: Handoff) -> Content | None:
    """None once it has been erased."""
    return getattr(handoff, "content", None)


def approved_payload(handoff: Handoff) -> dict[str, Any]:
    """The payload with the edits of its decision, or of its standing proposal."""
    edits = votes.read_decision(handoff.decision).edits if handoff.decision else {}
    return votes.edited(jsontext.loads(handoff.content.payload), edits)


def may_decide(person: Person | None, handoff: Handoff) -> bool:
    return person is not None and not person.teams.isdisjoint(handoff.teams)


def can_see(caller: Caller, handoff: Handoff) -> bool:
    if isinstance(caller, AgentCaller):
        return handoff.agent_id == caller.id
    return caller.is_manager or may_decide(caller, handoff)


def visible(caller: Caller) -> QuerySet[Handoff]:
    """The handoffs for which `can_see` holds."""
    if isinstance(caller, AgentCaller):
        return Handoff.objects.filter(agent=caller.id)
    if caller.is_manager:
        return Handoff.objects.all()
    teams = sorted(caller.teams)
    return Handoff.objects.filter(Q(team__in=teams) | Q(escalated_to__overlap=teams))


def get_handoff(caller: Caller, id: UUID) -> Handoff:
    for handoff in map(WHOLE.handoff, db.glance((_BY_ID, [id]))[0]):
        if can_see(caller, handoff):
            return handoff
    raise NotFound("handoff")
