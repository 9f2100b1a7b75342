"""What the evaluator answers about a handoff: who must agree, or why nobody can."""

from collections.abc import Callable
from typing import Any, Final, Literal, NamedTuple

from handoffs.domain.errors import Conflict
from handoffs.domain.stages import Stage

Cause = Literal[
    "spec_changed", "run_completed", "delegation_ended", "agent_revoked", "restored", "cleared"
]
SPEC_CHANGED: Final = "spec_changed"
NOT_BY: Final = "not_by"  # a cause for moving a handoff, and never for ending it
CLEARED: Final = "cleared"

CAUSES: dict[str, str] = {
    SPEC_CHANGED: "As things now stand, the spec does not allow this.",
    "run_completed": "Its run has been completed.",
    "delegation_ended": "The delegated work that it was part of has ended.",
    "agent_revoked": "Its agent was revoked, or lost the role in which it asked.",
    CLEARED: "A manager paused this work, and cancelled all that it had pending.",
    "restored": "Handrail was restored from a backup since this was approved.",
}


class Void(Conflict):
    """No vote can make this a permission to act."""

    CODE = "approval_voided"

    def __init__(self, cause: Cause, reason: str = "") -> None:
        super().__init__(self.CODE, f"{CAUSES[cause]} {reason}".strip())
        self.cause, self.reason = cause, reason


class Requirements(NamedTuple):
    stages: tuple[Stage, ...]  # empty where no rule asks for anyone
    declared: tuple[Stage, ...] = ()  # all that its rules could ask for, whatever the values
    fallback: tuple[str, str | None] | None = None  # the outcome and branch that silence may give
    refusals: frozenset[str] = frozenset()  # the outcomes that do not accept
    earned: bool = False  # the spot-check plan that accepted it has not started again since
    undo_window: int = 0  # the longest of the tool rules that ask


# For one handoff, given its payload with any edits. It raises Void.
Judge = Callable[[dict[str, Any]], Requirements]
