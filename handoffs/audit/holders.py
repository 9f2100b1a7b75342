"""Lets an app take part in erasing and restoring, for rows that this package cannot know of.

Register a holder from `AppConfig.ready`. Its methods run inside the caller's transaction.
"""

from collections.abc import Iterable, Sequence
from datetime import datetime
from uuid import UUID


class Holder:
    def erase_handoffs(self, ids: Sequence[UUID]) -> None:
        """Blanks its copies of what these ended handoffs held."""

    def erase_run(self, workflow: str, run_id: str) -> Sequence[str]:
        """Blanks what it holds of a run. Returns the subjects of its events about that run."""
        return ()

    def erase_before(self, cutoff: datetime) -> None:
        """Retention: blanks the content of its own finished records that are older than this."""

    def lists_attachment(self, id: UUID) -> bool:
        """Whether one of its records still shows this file."""
        return False

    def faults(self) -> Iterable[str]:
        """For `audit verify`: a sentence on each of its rows that does not match the log."""
        return ()

    def restored(self, at: datetime) -> None:
        """After a restore: voids any leave to act that may have been used since the backup."""


registered: list[Holder] = []


def register(holder: Holder) -> None:
    registered.append(holder)
