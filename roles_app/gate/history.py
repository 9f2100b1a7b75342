"""What has happened in a run, as far as its gates care."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any
from uuid import UUID

import msgspec

from handoffs.domain.paths import Path
from roles_app.spec import Spec


class Taken(msgspec.Struct, frozen=True):
    """The latest time that a step was taken."""

    id: UUID
    finished: bool
    owes: tuple[str, ...] = ()


class Firing(msgspec.Struct, frozen=True):
    step: str
    kind: str
    at: datetime  # when the step began: a handoff opened before that is about something else


class Answer(msgspec.Struct, frozen=True):
    """A handoff of a declared kind that was accepted, or refused for good."""

    id: UUID
    kind: str
    opened_at: datetime
    accepted: bool = True
    branch: str | None = None
    spent: bool = False
    by_fallback: bool = False
    resumed: bool = False  # by the agent that is asking
    condition: str | None = None
    values: Mapping[Path, Any] = {}  # as approved; read only for those that could open this step


class History(msgspec.Struct, frozen=True):
    taken: Mapping[str, Taken] = {}
    firings: tuple[Firing, ...] = ()
    answers: tuple[Answer, ...] = ()

    def debts(self, spec: Spec, *, or_refused: bool = False) -> Iterator[Firing]:
        """The handoffs that the run owes. With `or_refused`, a refusal settles one too."""
        settled: dict[str, datetime] = {}
        for answer in self.answers:
            if answer.accepted or or_refused:
                settled[answer.kind] = max(
                    answer.opened_at, settled.get(answer.kind, answer.opened_at)
                )
        for firing in self.firings:
            paid = firing.kind in settled and settled[firing.kind] >= firing.at
            if firing.kind in spec.triggers and not paid:
                yield firing

    def unreported(self, spec: Spec) -> list[str]:
        """Steps whose triggers have yet to be evaluated."""
        return [
            id
            for id, taken in self.taken.items()
            if not taken.finished and id in spec.steps and spec.steps[id].triggers
        ]
