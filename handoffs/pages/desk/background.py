"""What a reviewer is shown around the request: why they are asked, and what led up to it."""

from typing import Any

from handoffs import hooks
from handoffs.domain import masking
from handoffs.domain.paths import MISSING
from handoffs.pages.desk.review import Review
from handoffs.pages.desk.sign_offs import sign_offs
from handoffs.pages.values import chat
from handoffs.pages.values.render import Renderer, show
from handoffs.queries.kinds import route_of

_VALUES_A_READING = 12
_FACTS_BUDGET = 200


def background(review: Review) -> dict[str, Any]:
    """For a handoff that has not been erased."""
    messages, _ = chat.split(review.evidence["context"])
    found: dict[str, Any] = {
        "reasons": reasons(review),
        "why_heading": _why_heading(review),
        "sign_offs": sign_offs(review),
        "chat": chat.chat(messages, review.evidence),
    }
    if facts := review.evidence.get("facts"):
        form = review.to_read("facts", masking.hidden(facts, review.evidence))
        found["claimed_facts"] = Renderer(form).html(_FACTS_BUDGET)
    return found


def _why_heading(review: Review) -> str:
    if not review.is_pending:
        return "Why it was asked"
    # With several stages, a reason may be about somebody else's.
    is_theirs = review.is_eligible and len(route_of(review.handoff).stages) == 1
    return "Why you are asked" if is_theirs else "Why people are asked"


def reasons(review: Review) -> list[Any]:
    """Each with its readings, and those with their HTML: None for a value that was not sent."""

    def drawn(value: Any) -> str | None:
        return None if value is MISSING else show(value, budget=_VALUES_A_READING)

    return [
        (reason, [(reading, drawn(reading.value)) for reading in reason.readings])
        for reason in hooks.evaluator.reasons_for(review.handoff)
    ]
