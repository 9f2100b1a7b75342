"""The fixed words of a handoff."""

from typing import Final, Literal, get_args

Status = Literal["pending", "accepted", "rejected", "expired", "cancelled"]
PENDING: Final = "pending"
ACCEPTED: Final = "accepted"
REJECTED: Final = "rejected"
EXPIRED: Final = "expired"
CANCELLED: Final = "cancelled"

# A stage has its handoff's statuses, and two more for when it has not been reached.
StageStatus = Literal[Status, "waiting", "skipped"]
WAITING: Final = "waiting"
SKIPPED: Final = "skipped"

Origin = Literal["agent", "human-override", "fallback", "escalation", "earned", "granted"]
BY_PERSON: Final = "human-override"
BY_FALLBACK: Final = "fallback"
EARNED: Final = "earned"
GRANTED: Final = "granted"

Priority = Literal["urgent", "high", "normal", "low"]
PRIORITIES: tuple[Priority, ...] = get_args(Priority)  # stored as the position in this list

Band = Literal["high", "medium", "low", "unknown"]

MET: Final = "met"
BREACHED: Final = "breached"

# How a decision compares with the agent's recommendation.
UNCHANGED: Final = "unchanged"
EDITED: Final = "edited"
OVERRULED: Final = "overruled"
