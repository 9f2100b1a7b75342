"""What has happened in a run, as far as the check of a step depends on it.

It holds only the latest of each thing, so it does not grow with the run.
"""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

import msgspec

from handoffs.domain.paths import Path
from roles_app.spec import Spec, Trigger

ALWAYS = datetime(1000, 1, 1, tzinfo=UTC)  # earlier than anything in a run
NEVER = datetime(9000, 1, 1, tzinfo=UTC)  # later than anything


class Taken(msgspec.Struct, frozen=True):
    """The latest time that a step was taken."""

    id: UUID
    at: datetime
    finished: bool
    owes: tuple[str, ...] = ()  # the kinds whose triggers its result fired
    used_acceptance: bool = False
    awaits_result: bool = False  # for a decision node: its triggers cannot be cleared without one
    version: int | None = None  # the id of the spec's version that judged it
    facts: Mapping[str, Any] = {}  # with its result's; read only where a trigger needs them

    def is_after(self, other: "Taken | None") -> bool:
        return other is None or (self.at, self.id) > (other.at, other.id)


class Firing(msgspec.Struct, frozen=True):
    """The latest time that a trigger fired at a step."""

    step: str
    kind: str
    since: datetime  # a handoff that was opened before this is about something else


class Assessed(msgspec.Struct, frozen=True):
    """The values that a trigger read at a run's steps, and that its handoff's payload lacks."""

    trigger: Trigger
    values: Mapping[Path, Sequence[Any]]  # only MISSING where they have been erased


class Acceptance(msgspec.Struct, frozen=True):
    """An accepted handoff of a declared kind."""

    id: UUID
    kind: str
    by_fallback: bool = False  # or under a spot-check plan: no person decided it
    resumed: bool = False  # by the agent that is asking
    condition: str | None = None  # the branch that the reviewer picked
    values: Mapping[Path, Any] = {}  # as approved; MISSING for a field that the payload left out
    edited: tuple[Path, ...] = ()  # the fields that a reviewer changed
    assessed: Assessed | None = None


class History(msgspec.Struct, frozen=True):
    taken: Mapping[str, Taken] = {}
    firings: tuple[Firing, ...] = ()
    # By kind: when the latest handoff was opened that was accepted, or that got any final answer.
    accepted: Mapping[str, datetime] = {}
    answered: Mapping[str, datetime] = {}
    unused: tuple[Acceptance, ...] = ()  # those for the step that is asked for, oldest first
    unanswered: tuple[Firing, ...] = ()  # handoffs on a confidence band: opened, and not accepted
    fired_for_case: tuple[str, ...] = ()  # kinds, by the latest assessment of the step's own case

    def debts(self, spec: Spec, *, or_refused: bool = False) -> Iterator[Firing]:
        """The handoffs that the run owes. With `or_refused`, a refusal settles one too."""
        owed = set()
        for firing in self.firings:
            settled = self._settled(firing.kind, firing.since, or_refused)
            if firing.kind in spec.triggers and not settled:
                owed.add(firing.kind)
                yield firing
        # To open the handoff of a confidence band is to state a band that fires it.
        for kind, opened_at in self.answered.items():
            trigger = spec.triggers.get(kind)
            is_open = kind not in owed and not self._settled(kind, opened_at, or_refused)
            if trigger and trigger.tests_bands and is_open:
                yield Firing(trigger.sources[0], kind, opened_at)

    def unreported(self, spec: Spec, *, or_refused: bool = False) -> dict[str, list[Trigger]]:
        """Steps with no result, and those of their triggers that a result could still make owed.

        An agent that went straight to a person has done all that such a trigger could ask.
        """
        unsettled = {
            id: [
                trigger
                for trigger in spec.steps[id].triggers
                if self.lacks_result(id, trigger)
                and not self._settled(trigger.kind, taken.at, or_refused)
            ]
            for id, taken in self.taken.items()
            if id in spec.steps
        }
        return {id: triggers for id, triggers in unsettled.items() if triggers}

    def lacks_result(self, step: str, trigger: Trigger) -> bool:
        taken = self.taken[step]
        return not taken.finished and (taken.awaits_result or step not in trigger.nodes)

    def taken_since(self, steps: tuple[str, ...], other: str) -> list[str]:
        """Those of `steps` that were taken after `other` last was, in the order of the run."""
        last = self.taken.get(other)
        since = [id for id in steps if id in self.taken and self.taken[id].is_after(last)]
        return sorted(since, key=lambda id: (self.taken[id].at, self.taken[id].id))

    def _settled(self, kind: str, since: datetime, or_refused: bool) -> bool:
        latest = self.answered if or_refused else self.accepted
        return kind in latest and latest[kind] >= since
