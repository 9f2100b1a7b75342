"""The one seam to the app above: all that `roles_app` adds to handoffs, it registers here.

Register from `AppConfig.ready`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal
from uuid import UUID

from handoffs.domain.errors import Conflict

if TYPE_CHECKING:
    from django.db.models import QuerySet

    from handoffs.actions.changes import Change
    from handoffs.actions.opening import Opened
    from handoffs.audit.retention import Expired
    from handoffs.db import Call, Rows
    from handoffs.domain.callers import AgentCaller, Person
    from handoffs.domain.kinds import Rules
    from handoffs.domain.reasons import Reason
    from handoffs.domain.requests import OpenRequest
    from handoffs.domain.requirements import Judge
    from handoffs.domain.stages import Stage
    from handoffs.models import Handoff, Run
    from handoffs.queries.kinds import StoredKind


class Evaluator(ABC):
    """Reads the current spec for the handoff engine, which knows only stored kinds."""

    @abstractmethod
    def stages_of(self, rules: "Rules", payload: dict[str, Any]) -> Sequence["Stage"]:
        """Those of a kind's declared stages that a payload needs. Raises Invalid."""

    @abstractmethod
    def state_query(self, id: UUID) -> "Call":
        """What `judge_of` must read, so that it can share the round trip of the handoff's lock."""

    @abstractmethod
    def version_in(self, read: "Rows") -> int:
        """The id of today's version of the spec, from the result of `state_query`."""

    @abstractmethod
    def judge_of(self, handoff: "Handoff", read: "Rows | None" = None) -> "Judge":
        """Raises Void where the work that asked for the handoff has ended.

        `read` is the result of `state_query`, if that has run since the handoff was locked.
        """

    @abstractmethod
    def reasons_for(self, handoff: "Handoff") -> Sequence["Reason"]:
        """Why people are asked. The handoff has not been erased."""

    @abstractmethod
    def case_was_refused(self, handoff: "Handoff") -> bool:
        """Whether people said no to its case, in other words or in a tool call that it held."""

    @abstractmethod
    def require_live_work(self, handoff: "Handoff", version_id: int) -> None:
        """Before an open. Raises Conflict where nobody's answer could be used."""


class Autonomy(ABC):
    """Keeps the counts behind spot checks and standing approvals, for the kinds that have them."""

    @abstractmethod
    def opened(self, handoff: "Handoff", request: "OpenRequest", actor: "AgentCaller") -> None:
        """In the transaction that opened a declared handoff. It may accept it at once."""

    @abstractmethod
    def check_grant(self, change: "Change", person: "Person") -> None:
        """Raises Invalid where this person's approval cannot cover later calls."""

    @abstractmethod
    def recorded(self, change: "Change", verb: str, data: dict[str, Any]) -> None:
        """Hears each event of every handoff, since a later version may give its kind either."""


class Hook:
    """Follow-ups for a reserved kind of handoff.

    They run inside the action's transaction, with the run and the handoff locked. Where a kind
    names a hook that nobody registered, the action is refused.
    """

    # False where the follow-up does all that an acceptance means, and no agent need resume it.
    needs_resume = True
    # False where an acceptance only records what a person did, and lets an agent do nothing.
    permits = True

    def open(
        self, request: "OpenRequest", *, actor: "AgentCaller", key: str | None, kind: "StoredKind"
    ) -> "Opened":
        """Opens a reserved kind that an agent asked for by name."""
        raise Conflict("not_enforceable", f"Only Handrail opens '{request.kind}' handoffs.")

    def before_edit(self, change: "Change", payload: dict[str, Any]) -> None:
        """Runs before a reviewer's new values are judged. It may raise Void."""

    def use(self, change: "Change") -> None:
        """Runs at the first resume of a good approval. It may raise Void, or another Refusal."""

    def proposal_dropped(self, change: "Change") -> None:
        """Runs when a withdrawal has left the request as it was sent, with no edits."""

    def follow_up(self, change: "Change") -> None:
        """Runs when the handoff has ended, whatever its status."""

    def follow_up_cancelled(self, ids: Sequence[UUID]) -> None:
        """In place of `follow_up`, for many that were cancelled at once. No run is locked."""


class RecordsHook:
    """An app's part in erasure, retention, restores and `audit verify`, for its own tables.

    Its methods run inside the caller's transaction, apart from `delete_expired`.
    """

    def erase_handoffs(self, ids: Sequence[UUID]) -> None:
        """Blanks its copies of what these ended handoffs held."""

    def erase_run(self, workflow: str, run_id: str) -> Sequence[str]:
        """Blanks what it holds of a run. Returns the subjects of its events about that run."""
        return ()

    def owes_handoff(self, workflow: str, run_id: str) -> bool:
        """Whether the run has yet to put something to a person."""
        return False

    def rename_run(self, workflow: str, old: str, new: str) -> None:
        """Replaces a run's id in its own rows, once the run is erased."""

    def run_ids(self, records: Sequence[str]) -> dict[str, str]:
        """For an export: the run of each of these that is the id of one of its own records."""
        return {}

    def erase_before(self, cutoff: datetime) -> None:
        """Retention: blanks the content of its own finished records that are older than this."""

    def delete_expired(self, expired: "Expired") -> None:
        """Retention: deletes its old records that need not wait for their run."""

    def runs_in_use(self, runs: "QuerySet[Run]", cutoff: datetime) -> Iterable[int]:
        """Those that retention must keep, for something in them that is open, owed or recent."""
        return ()

    def events_of(self, runs: Sequence["Run"]) -> Iterable[tuple[int, int]]:
        """The run's and the event's id, for each event of the records that `delete_runs` takes."""
        return ()

    def delete_runs(self, runs: Sequence["Run"], expired: "Expired") -> None:
        """Retention: deletes what it holds of these runs."""

    def lists_attachment(self, id: UUID) -> bool:
        """Whether one of its records still shows this file."""
        return False

    def faults(self) -> Iterable[str]:
        """For `audit verify`: a sentence on each of its rows that does not match the log."""
        return ()

    def restored(self, at: datetime) -> None:
        """After a restore: voids any permission to act that may have been used since the backup."""


evaluator: Evaluator
autonomy: Autonomy
records: list[RecordsHook] = []
# The addresses of pages that the app above serves, and that pages and alerts here link to.
page_urls: dict[Literal["admin", "agent", "run"], Callable[..., str]] = {}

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
