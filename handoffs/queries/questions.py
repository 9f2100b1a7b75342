"""A handoff's questions and answers. Their words are in its events, and are erased with them."""

from typing import NamedTuple
from uuid import UUID

from handoffs.models import Event, Handoff
from handoffs.queries.timeline import Entry, entries

ASKED, ANSWERED = "handoff.question_asked", "handoff.question_answered"


class Exchange(NamedTuple):
    question: Entry
    answer: Entry | None


def exchanges(handoff: Handoff) -> dict[UUID, Exchange]:
    """By the question's id, oldest first."""
    if not (handoff.answers_questions and handoff.answer_count is not None):
        return {}
    events = Event.objects.filter(handoff=handoff, type__in=(ASKED, ANSWERED)).order_by("id")
    found: dict[UUID, Exchange] = {}
    for entry in entries(events):
        id = UUID(entry.data["question"])
        found[id] = Exchange(entry, None) if entry.type == ASKED else Exchange(found[id][0], entry)
    return found
