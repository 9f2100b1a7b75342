"""What an agent is told while it is paused. The manager's reason is for people only."""

from handoffs.domain.errors import Conflict

CODE = "paused"
DETAIL = (
    "A manager has paused this work, and nothing goes ahead until the pause is lifted. "
    "Do not try to get the same effect another way."
)
# A long poll that a pause holds back also waits on this.
LIFTED = "pauses"


def refusal() -> Conflict:
    return Conflict(CODE, DETAIL)
