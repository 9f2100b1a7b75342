"""Why people are asked to decide a handoff."""

from typing import Any, NamedTuple


class Reading(NamedTuple):
    """A value that a condition read."""

    label: str
    value: Any  # MISSING where the agent did not send it
    is_claim: bool  # it is one of the agent's facts, and no part of the request


class Reason(NamedTuple):
    sentence: str
    formula: str = ""  # ends the sentence, where its condition cannot be put in words
    note: str = ""
    readings: tuple[Reading, ...] = ()
