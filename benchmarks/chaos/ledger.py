"""What the clients saw. Times are by this process's clock, which no fault touches."""

from collections import Counter
from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple


class Call(NamedTuple):
    """One request, sent until it was answered."""

    verb: str
    who: str
    request: dict
    status: int
    answer: dict
    sent: float  # its first attempt
    answered: float
    attempts: int = 1

    @property
    def may_have_happened(self):
        """A refusal proves nothing if an earlier attempt's answer was lost."""
        return self.status < 300 or self.attempts > 1


class Permission(NamedTuple):
    """What a resume gave."""

    branch: str
    payload: dict
    by: list
    sent: float
    answered: float


@dataclass(slots=True)
class Case:
    """One handoff."""

    key: str
    kind: str
    payload: dict
    ids: tuple  # the distinct ones that its opens were answered with
    opened_between: tuple = (0, inf)
    ended_by: float = inf
    endings: tuple = ()  # (status, edits) of each call that was told that it had ended it
    permissions: tuple = ()
    repeats: int = 0  # how often a lifted pause may have announced its acceptance again


@dataclass(slots=True)
class Story:
    """The calls of a life that is not a plain one."""

    life: str
    key: str
    calls: list = field(default_factory=list)
    case: Case | None = None  # its first handoff
    events: list = field(default_factory=list)  # that handoff's timeline, at the end
    final: dict = field(default_factory=dict)

    def named(self, verb):
        return [call for call in self.calls if call.verb == verb]


@dataclass
class Ledger:
    cases: list = field(default_factory=list)
    stories: list = field(default_factory=list)
    stored: Counter = field(
        default_factory=Counter
    )  # the handoffs that the server lists, by status
    findings: list = field(default_factory=list)  # made along the way, to keep memory small
    webhooks: dict = field(default_factory=dict)  # (handoff, verb, level) by each accepted one's id
    owed: Counter = field(default_factory=Counter)  # such triples that must arrive, and
    optional: Counter = field(default_factory=Counter)  # that may
    messages: dict = field(default_factory=dict)  # in Slack: each one's buttons, by handoff
