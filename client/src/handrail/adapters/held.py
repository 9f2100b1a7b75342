"""Answers that have been waited for, and are taken only at the moment that the agent acts.

A framework saves what it is resumed with, and gives that out again on each replay or retry. So it
is resumed with a ticket and never with a permission. A ticket works once, and in this process.
Without one the question is put again, which rejoins an unused approval or else asks anew.
"""

import threading
from collections import OrderedDict
from collections.abc import Hashable
from typing import Any, Generic

from handrail.asking import Question
from handrail.wire import Flow, Session, T, new_key

_MOST_KEPT = 4096


class Recent(Generic[T]):
    """A mapping that forgets its oldest entries, for what an abandoned run would leave behind."""

    def __init__(self) -> None:
        self._items: OrderedDict[Hashable, T] = OrderedDict()
        self._lock = threading.Lock()

    def setdefault(self, key: Hashable, value: T) -> T:
        with self._lock:
            value = self._items.setdefault(key, value)
            self._items.move_to_end(key)
            if len(self._items) > _MOST_KEPT:
                self._items.popitem(last=False)
            return value

    def get(self, key: Hashable) -> T | None:
        return self._items.get(key)

    def pop(self, key: Hashable) -> T | None:
        with self._lock:
            return self._items.pop(key, None)


_questions: Recent[Question] = Recent()


def hold(question: Question) -> str:
    _questions.setdefault(ticket := new_key(), question)
    return ticket


def claim(session: Session, ticket: str | None, again: Question) -> Flow[Question]:
    """The question under a ticket, or else `again`, once it has been put."""
    question = _questions.pop(ticket)
    if question is None or question.body.get("tool") != again.body.get("tool"):
        yield from (question := again).put(session)
    return question


def take(session: Session, ticket: str | None, again: Question) -> Flow[Any]:
    question = yield from claim(session, ticket, again)
    return (yield from question.take(session))
