"""Cancelling all that a paused agent left in the queue.

That may be hundreds of thousands of handoffs, so most are ended by raw SQL, a batch at a time. The
request that asks for it works for a few seconds, and a worker goes on until nothing is left.
"""

import time
from uuid import UUID

from django.db import transaction
from django.db.models import F

from handoffs import clock, db, hooks, periodic
from handoffs.actions.audit import record
from handoffs.actions.changes import ENDPOINTS, Change
from handoffs.actions.locking import changing
from handoffs.actions.pausing import get_pause, record_about
from handoffs.domain.callers import Person
from handoffs.domain.errors import Conflict
from handoffs.domain.requirements import CLEARED
from handoffs.domain.states import CANCELLED, PENDING
from handoffs.models import Pause
from handoffs.queries.handoffs import SIZE, with_content
from handoffs.queries.pauses import COVERS_HANDOFF

BATCH = 1000
REQUEST_SECONDS = 4
_ALONE_AT_ONCE = 50
_WITH_WEBHOOKS_AT_ONCE = 200

_LEFT = f"""
    FROM handoffs_handoff h
    WHERE h.status = '{PENDING}' AND h.agent_id = ANY(ARRAY(
            SELECT a.id FROM accounts_agent a, handoffs_pause p
            WHERE p.id = %(pause)s AND a.workflow = p.workflow
              AND a.id = coalesce(p.agent_id, a.id)))
      AND (SELECT {COVERS_HANDOFF}
               AND h.opened_at <= coalesce(p.clearing_since, p.ended_at, 'infinity')
           FROM handoffs_pause p WHERE p.id = %(pause)s)"""
_COUNT = f"SELECT count(*) {_LEFT}"
_SOME = f"SELECT h.id {_LEFT} LIMIT {_ALONE_AT_ONCE}"
# These leave out what needs more: a timer that is due, a clock that was stopped, a follow-up,
# a callback, a large webhook.
_PLAIN = f"""{_LEFT} AND coalesce(h.next_at > %(now)s, true) AND h.has_callbacks IS NULL
      AND coalesce(strpos(h.clock, '"pauses":'), 0) = 0
      AND (NOT h.hooked OR h.kind LIKE 'tool:%%' OR h.kind IN ('finding', 'anomaly'))
      AND (cardinality({ENDPOINTS}) = 0
           OR (SELECT {SIZE} FROM handoffs_content c WHERE c.handoff_id = h.id) < 32768)"""
# It leaves a row as `Change.end` would.
_CANCEL = f"""
    UPDATE handoffs_handoff h SET status = '{CANCELLED}', ended_at = %(now)s, next_at = NULL,
        void_cause = '{CLEARED}', decision = NULL, voters = '{{}}', claimed_by = NULL,
        claimed_until = NULL, barred = NULL, held_until = NULL, questions = NULL, rejection = NULL
    WHERE id = ANY(ARRAY(SELECT h.id {_PLAIN} LIMIT {BATCH} FOR NO KEY UPDATE SKIP LOCKED))
    RETURNING id, hooked, {ENDPOINTS}, pg_notify('{db.CHANNEL}', id::text)::text"""
_UNDER_WAY = "SELECT id FROM handoffs_pause WHERE clearing_since IS NOT NULL"


def count_pending(pause: Pause) -> int:
    count: int = db.query(_COUNT, {"pause": pause.id})[0][0]
    return count


def cancel_pending(id: UUID, *, actor: Person) -> Pause:
    """The pause still has its `clearing_since` if the work is not finished."""
    get_pause(id, actor=actor)
    with transaction.atomic():
        pause = Pause.objects.select_for_update(no_key=True).get(id=id)
        if pause.clearing_since is None:
            if pause.ended_at:
                detail = "This pause has been lifted. Pause the work again to cancel its handoffs."
                raise Conflict("not_paused", detail)
            if not (pending := count_pending(pause)):
                return pause
            pause.clearing_since, pause.clearing_for = clock.now(), actor.email
            pause.save(update_fields=["clearing_since", "clearing_for"])
            record_about(pause, "pause.clearing", actor=actor, pending=pending)
    _clear(id, until=time.monotonic() + REQUEST_SECONDS)
    pause.refresh_from_db()
    return pause


def finish_clearing() -> None:
    for (id,) in db.query(_UNDER_WAY):
        _clear(id, until=float("inf"))


def _clear(id: UUID, *, until: float) -> None:
    while time.monotonic() < until:
        periodic.still_working()
        pause = Pause.objects.get(id=id)
        if pause.clearing_since is None:
            return
        if not (_cancel_batch(pause) or _cancel_some_alone(pause)):
            _finish(pause)


@transaction.atomic
def _cancel_batch(pause: Pause) -> int:
    rows = db.query(_CANCEL, {"pause": pause.id, "now": clock.now()})
    batch = db.Batch()
    data = {"cause": CLEARED, "pause": pause.id}
    for id, *_ in rows:
        record("handoff.cancelled", actor=pause.clearing_for, handoff_id=id, data=data, batch=batch)
    endpoints = {id: listed for id, _, listed, _ in rows if listed}
    for start in range(0, len(endpoints), _WITH_WEBHOOKS_AT_ONCE):
        for handoff in with_content(list(endpoints)[start : start + _WITH_WEBHOOKS_AT_ONCE]):
            Change(handoff, endpoints[handoff.id], batch).publish(CANCELLED)
    batch.save()
    if hooked := [id for id, is_hooked, *_ in rows if is_hooked]:
        hooks.get("tool").follow_up_cancelled(hooked)
    _count(pause, len(rows))
    return len(rows)


def _cancel_some_alone(pause: Pause) -> int:
    """Returns how many it found. It waits for those that someone else has locked."""
    found = db.query(_SOME, {"pause": pause.id})
    for (id,) in found:
        with changing(id) as change:
            if change.handoff.status == PENDING:
                change.handoff.void_cause = CLEARED
                change.end(CANCELLED, actor=pause.clearing_for, cause=CLEARED, pause=pause.id)
                _count(pause, 1)
    return len(found)


def _count(pause: Pause, cancelled: int) -> None:
    if cancelled:
        Pause.objects.filter(id=pause.id).update(cancelled=F("cancelled") + cancelled)
        _wake(pause)


def _wake(pause: Pause) -> None:
    batch = db.Batch()
    batch.wake(pause.id)
    batch.save()


@transaction.atomic
def _finish(pause: Pause) -> None:
    unfinished = Pause.objects.filter(id=pause.id, clearing_since=pause.clearing_since)
    if unfinished.update(clearing_since=None, clearing_for=None):
        cancelled = Pause.objects.get(id=pause.id).cancelled
        record_about(pause, "pause.cleared", actor=pause.clearing_for, cancelled=cancelled)
        _wake(pause)
