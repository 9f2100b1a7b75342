"""What has happened in a run, as far as its gates care."""

from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from typing import Any
from uuid import UUID

import msgspec

from handoffs.domain.paths import Path
from roles_app.spec import Spec, Step, Trigger


class Taken(msgspec.Struct, frozen=True):
    """The latest time that a step was taken."""

    id: UUID
    at: datetime
    finished: bool
    owes: tuple[str, ...] = ()


class Firing(msgspec.Struct, frozen=True):
    step: str
    kind: str
    at: datetime  # when the step began: a handoff opened before that is about something else


class EndedHandoff(msgspec.Struct, frozen=True):
    """A handoff of a declared kind that was accepted, or refused for good."""

    id: UUID
    kind: str
    opened_at: datetime
    accepted: bool = True
    branch: str | None = None
    spent: bool = False  # it cannot open the step that is asked for
    by_fallback: bool = False
    resumed: bool = False  # by the agent that is asking
    condition: str | None = None
    values: Mapping[Path, Any] = {}  # as approved; read only for those that could open this step


class History(msgspec.Struct, frozen=True):
    taken: Mapping[str, Taken] = {}
    firings: tuple[Firing, ...] = ()
    answers: tuple[EndedHandoff, ...] = ()

    def debts(self, spec: Spec, *, or_refused: bool = False) -> Iterator[Firing]:
        """The handoffs that the run owes. With `or_refused`, a refusal settles one too."""
        settles = self._settler(or_refused)
        for firing in self.firings:
            if firing.kind in spec.triggers and not settles(firing.kind, firing.at):
                yield firing

    def unreported(self, spec: Spec, *, or_refused: bool = False) -> dict[str, list[Trigger]]:
        """Steps with no result, and those of their triggers that a result could still make owed.

        An agent that went straight to a person has done all that such a trigger could ask.
        """
        settles = self._settler(or_refused)
        unsettled = {
            id: [t for t in spec.steps[id].triggers if not settles(t.kind, taken.at)]
            for id, taken in self.taken.items()
            if not taken.finished and id in spec.steps
        }
        return {id: triggers for id, triggers in unsettled.items() if triggers}

    def standing_before(self, spec: Spec, step: Step) -> dict[str, bool]:
        """The kinds that the latest results set off and that resume `step`, and which are due.

        Another step with no result sets off all of its kinds. Once `step` has been taken and the
        run comes to it again by another route, only that route's kinds are due.
        """
        last = self.taken.get(step.id)
        fresh: dict[str, bool] = {}
        for id, taken in self.taken.items():
            kinds = taken.owes
            if not taken.finished and id != step.id and id in spec.steps:
                kinds = tuple(trigger.kind for trigger in spec.steps[id].triggers)
            for kind in kinds:
                if kind in step.resumed_by:
                    fresh[kind] = fresh.get(kind) or last is None or taken.at >= last.at
        return fresh if any(fresh.values()) else dict.fromkeys(fresh, True)

    def _settler(self, or_refused: bool) -> Callable[[str, datetime], bool]:
        """Tells whether a handoff of a kind, opened since a time, has been accepted."""
        latest: dict[str, datetime] = {}
        for answer in self.answers:
            if answer.accepted or or_refused:
                opened = answer.opened_at
                latest[answer.kind] = max(opened, latest.get(answer.kind, opened))
        return lambda kind, since: kind in latest and latest[kind] >= since
