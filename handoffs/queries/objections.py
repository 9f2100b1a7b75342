"""Whether a person has stopped this same request before, so that only a person may allow it.

It uses raw SQL, because each call that a plan or a grant allows asks here.
"""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta

from django.conf import settings

from handoffs import clock, db, hooks
from handoffs.domain.kinds import NEEDS_INFO
from handoffs.domain.states import ACCEPTED, CANCELLED, REJECTED
from handoffs.models import Handoff

STOPS = ("handoff.withdrawn", "handoff.held", "handoff.question_asked")  # until it is approved
# Erasure blanks the fingerprint, so an erased request stands for all of its kind in the run.
# `rejection` is one in its undo window, and `final_at` outlasts a cancellation in that window.
_IS_STOPPED = f"""(fingerprint <> '' OR (kind = ANY(%s::text[]) AND ended_at >= %s)) AND (
    status = '{REJECTED}' OR corrected_at IS NOT NULL OR rejection IS NOT NULL
    OR (status = '{CANCELLED}' AND final_at IS NOT NULL)
    OR (status <> '{ACCEPTED}' AND EXISTS (
        SELECT FROM handoffs_event WHERE handoff_id = h.id AND type IN {STOPS} OFFSET 0)))"""
_IN_RUN = "SELECT FROM handoffs_handoff h WHERE run_id = %s AND workflow = %s"
# Two lookups, each by its own index. With one, PostgreSQL would read all of the run's handoffs.
_OBJECTED = f"""
    SELECT WHERE EXISTS ({_IN_RUN} AND fingerprint = ANY(%s::text[]) AND {_IS_STOPPED})
        OR EXISTS ({_IN_RUN} AND edited_to && %s::text[] AND {_IS_STOPPED})"""
# The outcome with which people turned down the handoff `h`, or null. A cancellation in an undo
# window leaves only the last vote to say what the decision was.
REFUSED_AS = f"""CASE
    WHEN status = '{REJECTED}' THEN outcome
    WHEN status <> '{ACCEPTED}' AND final_at IS NOT NULL THEN (
        SELECT (array_agg(
            CASE WHEN data ->> 'rejects' = 'true' THEN data ->> 'outcome' END ORDER BY id DESC))[1]
        FROM handoffs_event WHERE handoff_id = h.id AND type = 'handoff.voted') END"""
_SENT_BACK = f"""
    SELECT WHERE EXISTS (
        SELECT FROM handoffs_handoff h
        WHERE run_id = %s AND workflow = %s AND kind = %s AND {REFUSED_AS} = '{NEEDS_INFO.id}')"""


def objection_query(workflow: str, run_id: str, fingerprints: Mapping[str, str]) -> db.Call:
    """Gives a row if a person has stopped one of these requests, given by kind, in that run.

    That is: rejected or marked as wrong, or else withdrawn, held or questioned and never approved.
    A request counts both as it was sent and as any reviewer edited it.
    """
    wanted = [*fingerprints.values(), ""]
    return _OBJECTED, [run_id, workflow, wanted, list(fingerprints), _remembered_since()] * 2


def _remembered_since() -> datetime:
    """What retention erased is forgotten, or a run that never ends would need people for ever."""
    days = min(filter(None, (settings.RETENTION_DAYS, settings.RECORD_DAYS)), default=0)
    return clock.now() - timedelta(days) if days else datetime.fromtimestamp(0, UTC)


def may_fall_back(handoff: Handoff) -> bool:
    """An agent cannot turn a person's no into a yes by asking again, even without `revises`."""
    if handoff.restored_at:  # it may have been rejected, or done, since the backup was made
        return False
    objection = objection_query(
        handoff.workflow, handoff.run_id, {handoff.kind: handoff.fingerprint}
    )
    if db.query(*objection) or _follows_sending_back(handoff):
        return False
    return not hooks.evaluator.case_was_refused(handoff)


def _follows_sending_back(handoff: Handoff) -> bool:
    """Whether a person has asked for more information on any handoff of its kind in its run."""
    return bool(db.query(_SENT_BACK, [handoff.run_id, handoff.workflow, handoff.kind]))
