"""How an attempt went, and when the next one is due: the one rule for webhooks, mail and chat."""

import random
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from typing import NamedTuple

MINUTE, HOUR = 60, 3600
# Quick at first, since an agent may be waiting. Together, a little over three days.
DELAYS = (
    *(2, 5, 10, 30),
    *(minutes * MINUTE for minutes in (1, 5, 30)),
    *(hours * HOUR for hours in (2, 5, 10, 14, 20, 24)),
)
JITTER = 0.15
LONGEST_WAIT = 24 * HOUR
EXCERPT = 500


class Outcome(NamedTuple):
    detail: str
    ok: bool = False
    status: int | None = None
    response: str = ""
    outage: bool = False  # the receiver is down or overloaded, so others to it would fail too
    final: bool = False  # trying this one again cannot help
    gone: bool = False  # the receiver wants no more
    retry_after: float = 0
    seconds: float = 0


def next_try(tries: int, outcome: Outcome, now: datetime) -> datetime | None:
    if outcome.ok or outcome.final:
        return None
    if outcome.gone:
        return now  # it waits with the others, in case the endpoint is enabled again
    if tries > len(DELAYS):
        return None
    delay = DELAYS[tries - 1] * random.uniform(1 - JITTER, 1 + JITTER)
    return now + timedelta(seconds=max(delay, outcome.retry_after))


def read_retry_after(header: str, now: datetime) -> float:
    """Seconds to wait, from either form of the header. One that cannot be read asks for none."""
    try:
        if header.strip().isdecimal():
            seconds = float(header)
        else:
            until = parsedate_to_datetime(header)
            seconds = (until.replace(tzinfo=until.tzinfo or UTC) - now).total_seconds()
    except (ValueError, OverflowError):
        return 0
    return min(max(seconds, 0), LONGEST_WAIT)


def excerpt(answer: bytes) -> str:
    """The start of what a receiver said, fit to be stored and shown."""
    text = answer[:EXCERPT].decode(errors="replace")
    return "".join(each if each.isprintable() else " " for each in text).strip()


def timed_out(seconds: float) -> Outcome:
    return Outcome(f"No answer within {seconds} s.", outage=True)
