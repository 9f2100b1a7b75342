"""Answering a reviewer's questions while a handoff is pending."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, NotRequired, Self, TypedDict

from handrail import values
from handrail.errors import Refused
from handrail.wire import Flow, Json, Session, segment


class ReviewerQuestion(str):
    """The words of a question, with its `id`, who asked as `by`, and what it is about."""

    id: str
    by: str
    kind: str  # the handoff's, which for a tool call is `tool:NAME`
    payload: Json

    @property
    def text(self) -> str:
        return str(self)

    @classmethod
    def read(cls, handoff: Json) -> Self | None:
        if not (asked := handoff.get("question")):
            return None
        question = cls(asked["text"])
        question.id, question.by = asked["id"], asked["by"]
        question.kind, question.payload = handoff["kind"], values.natural(handoff["payload"])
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


def answer_open_question(session: Session, handoff: Json, on_question: OnQuestion) -> Flow[bool]:
    """Gives whether the handoff had one."""
    if not (question := ReviewerQuestion.read(handoff)):
        return False
    answer: Any = on_question(question)
    if isinstance(answer, Awaitable):
        answer = yield answer
    # An outage ends this no sooner than it would end the wait.
    patient = Session(max(session.patience, session.left))
    yield from answer_if_open(patient, handoff["id"], question.id, answer)
    return True


def answer_if_open(
    session: Session, handoff: str, question: str, answer: str | Answer
) -> Flow[None]:
    try:
        yield from send_answer(session, handoff, question, answer)
    except Refused as refusal:  # people may have decided, or a twin answered, meanwhile
        if refusal.code not in ("already_ended", "already_answered"):
            raise
