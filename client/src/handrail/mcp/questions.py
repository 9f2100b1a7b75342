"""Reviewers' questions, which the model reads in the result of `wait` and answers in the next."""

from collections import Counter

from handrail.client import AsyncHandrail
from handrail.errors import HandrailError
from handrail.questions import ReviewerQuestion, answer_if_open
from handrail.wire import Json

_MOST_SHOWINGS = 3
_MOST_WATCHED = 20
_ASKED = (
    "A reviewer has a question. Do not go ahead. Call `wait` again with this handle, the"
    " `question_id` and your `answer`."
)
UNANSWERED = "The agent was shown this question, and gave no answer."


class Questions:
    def __init__(self, handrail: AsyncHandrail) -> None:
        self._handrail = handrail
        self._pending: list[str] = []  # the latest handoffs that this server opened
        self._handoffs: dict[str, str] = {}  # by the id of a question that was shown
        self._showings: Counter[str] = Counter()

    def watch(self, handoff: str) -> None:
        if handoff not in self._pending:
            self._pending = [*self._pending, handoff][-_MOST_WATCHED:]

    async def answer(self, question: object, text: object) -> None:
        if not isinstance(text, str) or str(question) not in self._handoffs:
            raise HandrailError("Send `answer` as text, with the `question_id` that `wait` gave.")
        handoff, session = self._handoffs[str(question)], self._handrail.session()
        await self._handrail.connection.arun(answer_if_open(session, handoff, str(question), text))

    async def show(self, handoff: str, question: ReviewerQuestion) -> Json:
        """For the result of `wait`. A reviewer whom the model goes on ignoring is told so."""
        self._handoffs[question.id] = handoff
        self._showings[question.id] += 1
        if self._showings[question.id] > _MOST_SHOWINGS:
            await self.answer(question.id, UNANSWERED)
            return {}
        about = {"kind": question.kind, "payload": question.payload}
        asked = {"question": question.text, "question_id": question.id, "about": about}
        return {"message": _ASKED, **asked}

    async def show_other(self, waited_for: str) -> Json:
        """A model waits for one thing at a time, and a reviewer may ask about another."""
        for id in [id for id in self._pending if id != waited_for]:
            handoff = await self._handrail.get(id)
            if handoff.status != "pending":
                self._pending = [each for each in self._pending if each != id]
            elif handoff.question:
                return await self.show(id, handoff.question)
        return {}
