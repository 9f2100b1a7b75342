"""Whether a person has stopped this same request before, so that only a person may allow it.

It uses raw SQL, because each call that a plan or a grant allows asks here.
"""

from handoffs import db
from handoffs.domain.kinds import NEEDS_INFO
from handoffs.domain.states import ACCEPTED, CANCELLED, REJECTED
from handoffs.models import Handoff

# `rejection` is one in its undo window, and `final_at` outlasts a cancellation in that window.
_OBJECTED = f"""
    SELECT WHERE EXISTS (
        SELECT FROM handoffs_handoff h
        WHERE run_id = %s AND workflow = %s AND fingerprint = %s AND (
            status = '{REJECTED}' OR corrected_at IS NOT NULL OR rejection IS NOT NULL
            OR (status = '{CANCELLED}' AND final_at IS NOT NULL)
            OR (status <> '{ACCEPTED}' AND EXISTS (
                SELECT FROM handoffs_event WHERE handoff_id = h.id AND type IN (
                    'handoff.withdrawn', 'handoff.held', 'handoff.question_asked') OFFSET 0))))"""
_OR_SENT_BACK = f"""{_OBJECTED} OR EXISTS (
    SELECT FROM handoffs_handoff WHERE run_id = %s AND workflow = %s AND kind = %s
      AND status = '{REJECTED}' AND outcome = '{NEEDS_INFO.id}')"""


def objection_query(workflow: str, run_id: str, fingerprint: str) -> db.Call:
    """Gives a row if a person has stopped that request in that run.

    That is: rejected or marked as wrong, or else withdrawn, held or questioned and never approved.
    """
    return _OBJECTED, [run_id, workflow, fingerprint]


def may_fall_back(handoff: Handoff) -> bool:
    """An agent cannot turn a person's no into a yes by asking again, even without `revises`."""
    if handoff.restored_at:  # it may have been rejected, or done, since the backup was made
        return False
    run = [handoff.run_id, handoff.workflow]
    return not db.query(_OR_SENT_BACK, [*run, handoff.fingerprint, *run, handoff.kind])
