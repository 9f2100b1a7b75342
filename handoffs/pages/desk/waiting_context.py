"""What a handoff's page says of questions, holds and taking back, and which of them it offers."""

from typing import Any, NamedTuple
from uuid import UUID

from handoffs import clock
from handoffs.domain import jsontext, votes
from handoffs.models import Attachment, Event
from handoffs.pages.desk.review import Review
from handoffs.queries import desk
from handoffs.queries.clocks import clock_of, hold_left
from handoffs.queries.decisions import outcome_label
from handoffs.queries.questions import exchanges
from handoffs.queries.timeline import Entry, entries
from handoffs.queries.votes import is_in_undo_window, may_correct, voters_of
from handoffs.wording import times
from handoffs.wording.names import Names


class Turn(NamedTuple):
    who: str
    question: Entry
    answer: Entry | None
    files: list[Attachment]


def waiting_context(review: Review, names: Names) -> dict[str, Any]:
    """A handoff that uses none of this costs no query."""
    handoff, person = review.handoff, review.person
    undecided = review.is_pending and not handoff.final_at
    may_hold = undecided and (review.manages if person.is_manager else review.can_decide)
    left = hold_left(handoff, clock.now()) if undecided else 0
    found: dict[str, Any] = {
        "turns": _turns(review, names) if review.content else [],
        "may_ask": review.can_decide and handoff.answers_questions,
        "hold_left": left >= 1 and times.duration(left, days=False),
        "may_hold": may_hold,
        "shown_at": clock.now().isoformat(),
        "has_own_deadline": clock_of(handoff).due_by is not None,
        "may_extend": undecided and review.manages,
        "may_correct": may_correct(person, handoff)
        and (review.manages or person.email in handoff.voters),
    }
    if undecided and handoff.held_until:
        held = Event.objects.filter(handoff=handoff, type="handoff.held").order_by("-id")
        [found["hold"]] = entries(held[:1])
        found["holder"] = names.actor(found["hold"].actor)
    if handoff.correction:
        found["correction"] = jsontext.loads(handoff.correction)
    if (review.is_pending or handoff.awaited) and (handoff.decision or handoff.rejection):
        found |= _taking_back(review, names)
    return found


def _turns(review: Review, names: Names) -> list[Turn]:
    files = {file.id: file for file in desk.attachments(review.handoff.answer_files or ())}

    def attached(answer: Entry | None) -> list[Attachment]:
        ids = map(UUID, answer.data["attachments"] if answer else ())
        return [files[id] for id in ids if id in files]

    return [
        Turn(names.actor(question.actor), question, answer, attached(answer))
        for question, answer in exchanges(review.handoff).values()
    ]


def _taking_back(review: Review, names: Names) -> dict[str, Any]:
    handoff, person = review.handoff, review.person
    voters = voters_of(handoff)
    if is_in_undo_window(handoff):
        decision = votes.read_decision(str(handoff.rejection or handoff.decision))
        undoers = decision.by if handoff.rejection else voters
        undo = {
            "who": names.actor(voters[-1]),
            "outcome": outcome_label(review.rules, decision.outcome),
            "rationale": decision.rationale,
            "allowed": review.manages or person.email in undoers,
            "voter": person.email if person.email in undoers else voters[-1],
        }
        return {"undo": undo}
    if review.manages and voters != [person.email]:
        # A manager who has come to decide is not offered a colleague's vote in the heading.
        return {
            "may_withdraw": voters or handoff.awaited,
            "voters": voters[::-1],
            "only_others": review.can_decide and person.email not in voters,
        }
    return {"may_withdraw": person.email in voters}
