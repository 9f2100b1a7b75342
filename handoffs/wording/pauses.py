"""A pause in words."""

from handoffs.models import Pause

NO_REASON = "No reason given"  # stored for a pause that was made with one button


def given_reason(reason: str | None) -> str:
    return "" if reason == NO_REASON else reason or ""


def what_is_paused(pause: Pause) -> str:
    """As in `the tool refund for the agent bot in airline-desk`."""
    named = (("tool", pause.tool), ("role", pause.role), ("agent", pause.agent))
    parts = [f"the {sort} {name}" for sort, name in named if name]
    return f"{' for '.join(parts)} in {pause.workflow}" if parts else f"all of {pause.workflow}"
