"""Whether a person has stopped this same request before, so that only a person may allow it.

It uses raw SQL, because each call that a plan or a grant allows asks here.
"""

from handoffs import db
from handoffs.domain.states import ACCEPTED, CANCELLED, REJECTED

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


def was_objected_to(workflow: str, run_id: str, fingerprint: str) -> bool:
    """Rejected or marked as wrong, or else withdrawn, held or questioned and never approved."""
    return bool(db.query(_OBJECTED, [run_id, workflow, fingerprint]))
