"""Answering a reviewer's questions while a handoff is pending."""

from collections.abc import Awaitable, Callable, Sequence
from typing import NotRequired, Self, TypedDict

from handrail.wire import Flow, Json, Session, segment


class ReviewerQuestion(str):
    """The words of a question. It also has their `id`, and who asked as `by`."""

    id: str
    by: str

    @property
    def text(self) -> str:
        return str(self)

    @classmethod
    def read(cls, handoff: Json) -> Self | None:
        if not (asked := handoff.get("question")):
            return None
        question = cls(asked["text"])
        question.id, question.by = asked["id"], asked["by"]
        return question


class Answer(TypedDict):
    text: str
    attachments: NotRequired[Sequence[str]]


OnQuestion = Callable[[ReviewerQuestion], str | Answer | Awaitable[str | Answer]]


def send_answer(session: Session, handoff: str, question: str, answer: str | Answer) -> Flow[Json]:
    if not isinstance(answer, str | dict):
        raise TypeError(f"An answer is text, or a dict with `text`, and not {answer!r}.")
    path = f"/handoffs/{segment(handoff)}/questions/{segment(question)}/answer"
    return session.post(path, {"text": answer} if isinstance(answer, str) else dict(answer))
