"""The one seam to the app above: checks and follow-ups for reserved kinds of handoff.

Both run inside the action's transaction, with the run and the handoff locked. Where a kind names
a hook that nobody registered, the action is refused.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal

from handoffs.domain.errors import Conflict

if TYPE_CHECKING:
    from handoffs.actions.changes import Change
    from handoffs.actions.opening import Opened
    from handoffs.domain.callers import AgentCaller
    from handoffs.domain.requests import OpenRequest
    from handoffs.queries.kinds import StoredKind

Stage = Literal["decision", "resume"]


class Hook:
    # False where the follow-up does all that an acceptance means, and no agent need resume it.
    needs_resume = True

    def open(
        self, request: "OpenRequest", *, actor: "AgentCaller", key: str | None, kind: "StoredKind"
    ) -> "Opened":
        """Opens a reserved kind that an agent asked for by name."""
        raise Conflict("not_enforceable", f"Only Handrail opens '{request.kind}' handoffs.")

    def check(self, change: "Change", payload: dict[str, Any], stage: Stage) -> None:
        """Raises a Refusal unless the current spec allows `payload`, edits included."""

    def follow_up(self, change: "Change") -> None:
        """Runs when the handoff has ended, whatever its status."""


# Each raises a Refusal where the current spec no longer lets an agent act in a role.
role_checks: list[Callable[["AgentCaller", str], None]] = []

_ORDINARY = Hook()
_registered: dict[str, Hook] = {}


def register(name: str, hook: Hook) -> None:
    _registered[name] = hook


def get(name: str | None) -> Hook:
    if name is None:
        return _ORDINARY
    if name not in _registered:
        raise Conflict("not_enforceable", f"Nothing here can enforce '{name}' handoffs.")
    return _registered[name]
