"""What colleagues can do to a handoff that leaves its digest as it was, but that a voter must see.

A page carries a fingerprint of each such thing that it showed.
"""

from handoffs.domain import jsontext
from handoffs.domain.errors import Conflict
from handoffs.models import Handoff


def fingerprints(handoff: Handoff) -> dict[str, str]:
    """Each with the words for what happened."""
    found = (
        (handoff.held_until, "This was put on hold"),
        (handoff.questions, "The agent was asked about this"),
        (handoff.withdrawn_at, "A vote on this was taken back"),
    )
    return {jsontext.fingerprint(str(value))[:16]: words for value, words in found if value}


def require_seen(handoff: Handoff, seen: list[str] | None) -> None:
    """`seen` is None for a vote that came from no page."""
    for fingerprint, words in fingerprints(handoff).items():
        if seen is not None and fingerprint not in seen:
            raise Conflict("stale_page", f"{words} since you saw it. Look at it again.")
