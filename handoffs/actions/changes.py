"""A change to one handoff, with its events and outbox rows."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any
from uuid import UUID

from handoffs import clock, hooks
from handoffs.actions.audit import record
from handoffs.actions.clocks import stop_waiting
from handoffs.db import Batch, Rows, new
from handoffs.domain import jsontext
from handoffs.domain.callers import Person
from handoffs.domain.kinds import REVIEW
from handoffs.domain.states import ACCEPTED, PENDING, PRIORITIES, Status
from handoffs.models import Callback, Handoff, Notice, Webhook
from handoffs.queries.callbacks import callbacks_to_tell
from handoffs.queries.clocks import running_calendar
from handoffs.queries.documents import document
from handoffs.queries.handoffs import is_held_back
from handoffs.queries.kinds import rules_of
from handoffs.queries.pauses import activity_of

# For a statement in which `h` is a handoff.
ENDPOINTS = (
    "ARRAY(SELECT id FROM handoffs_endpoint WHERE agent_id = h.agent_id AND disabled_at IS NULL"
    f" AND NOT is_prefix AND NOT starts_with(h.kind, '{REVIEW}'))"
)


def queue_rank(priority: int, *, breached: bool) -> int:
    return priority if breached else priority + len(PRIORITIES)


def queue_webhooks(
    batch: Batch,
    endpoints: Iterable[int],
    type: str,
    data: Any,
    *,
    handoff_id: UUID | None = None,
    callback_id: UUID | None = None,
) -> None:
    now = clock.now()
    body = jsontext.dumps({"type": type, "timestamp": now, "data": data})
    for id in endpoints:
        batch.insert(
            Webhook(
                endpoint_id=id,
                handoff_id=handoff_id,
                callback_id=callback_id,
                type=type,
                body=body,
                created_at=now,
                next_at=now,
            )
        )


class Change:
    """Whatever is changed in `handoff` is written with the batch.

    It reads the clock, so make one only once the handoff is locked.
    """

    caller: Person | None = None  # the person who asked for it, if one did

    def __init__(
        self, handoff: Handoff, endpoints: Sequence[int], batch: Batch, read: Sequence[Rows] = ()
    ) -> None:
        self.handoff = handoff
        self.endpoints = endpoints
        self.batch = batch
        self.read = read
        batch.watch(handoff)
        self.rules = rules_of(handoff)
        self.now: datetime = clock.now()

    @property
    def hook(self) -> hooks.Hook:
        return hooks.get(self.rules.hook)

    def record(
        self, verb: str, *, actor: object, content: dict[str, Any] | None = None, **data: Any
    ) -> None:
        if self.caller and str(actor) == self.caller.email:
            if self.caller.via:
                data["via"] = self.caller.via
            if self.caller.attempt:
                data["key_hash"], data["request_hash"] = self.caller.attempt
        record(
            f"handoff.{verb}",
            actor=actor,
            handoff_id=self.handoff.id,
            data=data,
            content=content,
            batch=self.batch,
        )
        hooks.autonomy.recorded(self, verb, data | (content or {}))

    def notify(self, topic: str, *, teams: Sequence[str] = (), person: str | None = None) -> None:
        self.batch.insert(
            new(
                Notice,
                at=self.now,
                topic=topic,
                handoff_id=self.handoff.id,
                teams=teams,
                person=person,
            )
        )

    def publish(self, verb: str) -> None:
        """Queues a webhook that shows the handoff as it is at this point."""
        if self.endpoints and not self._is_held_back():
            data, id = document(self.handoff), self.handoff.id
            queue_webhooks(self.batch, self.endpoints, f"handoff.{verb}", data, handoff_id=id)
        if self.handoff.has_callbacks and verb in (self.handoff.status, "voided"):
            # An engine that was told of an acceptance waits again if it then finds it pending: it
            # was taken back, or is paused. A plain voiding it learns of as it resumes.
            again = verb != "voided" or self.handoff.paused
            self.call_back(callbacks_to_tell(self.handoff, again=again))

    def call_back(self, callbacks: Iterable[Callback]) -> None:
        """Queues a webhook to each, if its agent would now read the handoff as ended."""
        handoff = self.handoff
        if handoff.status == PENDING or self._is_held_back():
            return
        verb = "voided" if handoff.status == ACCEPTED and handoff.void_cause else handoff.status
        type, data = f"handoff.{verb}", document(handoff)
        for each in callbacks:
            ids = {"handoff_id": handoff.id, "callback_id": each.id}
            queue_webhooks(self.batch, [each.endpoint_id], type, data, **ids)

    def _is_held_back(self) -> bool:
        """Lifting the pause will announce it. This asks afresh, in case that has just happened."""
        return is_held_back(self.handoff) and activity_of(self.handoff).is_paused()

    def working_seconds(self, until: datetime | None = None) -> float:
        """Since it opened, without the time for which it was held."""
        calendar = running_calendar(self.handoff)
        return max(calendar.between(self.handoff.opened_at, until or self.now), 0)

    def drop_claim(self) -> None:
        self.handoff.claimed_by = self.handoff.claimed_until = None

    def end(
        self, status: Status, *, actor: object, content: dict[str, Any] | None = None, **data: Any
    ) -> None:
        """Every way in which a handoff ends comes through here."""
        handoff = self.handoff
        handoff.status, handoff.ended_at = status, self.now
        handoff.awaited = status == ACCEPTED and self.hook.needs_resume
        if handoff.outcome is None:
            handoff.decision, handoff.voters = None, []  # a proposal that fell short is no decision
        self.drop_claim()
        handoff.barred = None
        stop_waiting(handoff, self.now)
        self.record(status, actor=actor, content=content, **data)
        self.publish(status)
        self.batch.wake(handoff.id)
        if handoff.hooked:
            self.batch.save()  # so that the follow-up reads the handoff as ended
            self.hook.follow_up(self)
