"""A reviewer asks the agent, and the agent answers, while the handoff stays pending."""

from collections.abc import Sequence
from uuid import UUID

from handoffs import clock
from handoffs.actions import clocks
from handoffs.actions.claims import assign, require_text
from handoffs.actions.holding import latest_pause_end
from handoffs.actions.locking import (
    as_agent,
    as_person,
    require_pending,
    require_reviewer,
    require_unheld,
)
from handoffs.actions.opening import attachment_errors
from handoffs.actions.routing import lose_fallback, set_proposal
from handoffs.domain import jsontext, votes
from handoffs.domain.callers import AgentCaller, Person
from handoffs.domain.clocks import QUESTION
from handoffs.domain.errors import Conflict, Invalid, NotFound
from handoffs.domain.questions import Question
from handoffs.models import Handoff, Notice
from handoffs.queries.clocks import open_questions
from handoffs.queries.eligibility import needed_later
from handoffs.queries.questions import exchanges

MOST_QUESTIONS = 50
MOST_OPEN = 5


def ask_question(id: UUID, *, actor: Person, text: str) -> Question:
    """The handoff is then the asker's until it is due, unless they cannot give its next vote."""
    with as_person(id, actor) as (change, person):
        handoff, waiting = change.handoff, open_questions(change.handoff)
        require_reviewer(person, handoff)
        require_unheld(person, handoff)
        if not handoff.answers_questions:
            detail = "This agent cannot answer questions. Send it back with needs-info instead."
            raise Conflict("cannot_answer", detail)
        if len(waiting) >= MOST_OPEN:
            raise Conflict("too_many_questions", f"The agent has yet to answer {MOST_OPEN}.")
        if len(waiting) + (handoff.answer_count or 0) >= MOST_QUESTIONS:
            detail = f"A handoff takes {MOST_QUESTIONS} questions. Decide it, or send it back."
            raise Conflict("too_many_questions", detail)
        question = Question(clock.new_id(), require_text("text", text), person.email)
        handoff.questions = jsontext.dumps([*waiting, question])
        handoff.answer_count = handoff.answer_count or 0
        lose_fallback(handoff)
        if until := latest_pause_end(change):
            clocks.pause(handoff, QUESTION, change.now, until)
        if not (person.email in handoff.voters or needed_later(handoff, person)):
            assign(change, person.email)
        change.record(
            "question_asked",
            actor=person,
            content={"text": question.text},
            question=question.id,
            stops_clock=until is not None,
        )
        change.publish("question_asked")
        change.batch.wake(handoff.id)
        return question


def answer_question(
    id: UUID, question_id: UUID, *, actor: AgentCaller, text: str, attachments: Sequence[UUID] = ()
) -> Handoff:
    """The same answer may be sent again. A vote that names the earlier digest is stale."""
    files = list(dict.fromkeys(attachments))
    with as_agent(id, actor) as change:
        handoff = change.handoff
        if (exchange := exchanges(handoff).get(question_id)) is None:
            raise NotFound("question")
        if given := exchange.answer:
            said = (given.data.get("text"), given.data["attachments"])
            if said == (text.strip(), list(map(str, files))):
                return handoff
            raise Conflict("already_answered", "This question has another answer.")
        require_pending(handoff)
        text = require_text("text", text)
        if errors := attachment_errors(list(attachments), actor):
            raise Invalid(errors)

        waiting = [each for each in open_questions(handoff) if each.id != question_id]
        handoff.questions = jsontext.dumps(waiting) if waiting else None
        handoff.answer_count = (handoff.answer_count or 0) + 1
        if files:
            handoff.answer_files = list(dict.fromkeys([*(handoff.answer_files or ()), *files]))
        set_proposal(handoff, votes.read_decision(handoff.decision) if handoff.decision else None)
        if not waiting:
            clocks.resume(handoff, QUESTION, change.now)
        asker = exchange.question.actor
        if handoff.claimed_by == asker:
            assign(change, asker)
        content = {"text": text}
        change.record(
            "question_answered",
            actor=actor,
            content=content,
            question=question_id,
            attachments=files,
        )
        for person in dict.fromkeys([asker, handoff.claimed_by or asker]):
            change.notify(Notice.Topic.ANSWER, person=person)
        return handoff
