"""Spot checks that an agent earns, and reviews after the fact.

A plan is Dodge's continuous sampling plan, CSP-1 (1943).
"""

import math
from collections.abc import Mapping
from typing import Any

import msgspec

from handoffs.domain.kinds import Rules
from roles_app.spec.conditions import Condition


class Plan(msgspec.Struct, frozen=True, kw_only=True):
    when: Condition | None = None
    after: int
    sample: float

    def covers(self, values: Mapping[str, Any]) -> bool:
        """Not if its condition cannot be evaluated."""
        return self.when is None or self.when.evaluate(values).value is True

    def outgoing(self, error_rate: float) -> float:
        """The long-run share of calls that are both wrong and unreviewed, at a steady rate."""
        skipped = (1 - self.sample) * (1 - error_rate) ** self.after
        return error_rate * skipped / (self.sample + skipped)

    @property
    def outgoing_limit(self) -> float:
        """The peak of `outgoing`, which has only one: the average outgoing quality limit."""
        low, high = 0.0, 1.0
        for _ in range(100):
            left, right = low + (high - low) / 3, high - (high - low) / 3
            low, high = (left, high) if self.outgoing(left) < self.outgoing(right) else (low, right)
        return self.outgoing(low)

    @property
    def worst_limit(self) -> float:
        """For an agent that is right while every call is reviewed, and wrong at all other times."""
        return (1 / self.sample - 1) / (1 / self.sample + self.after)

    @property
    def terms(self) -> str:
        which = f" where {self.when}" if self.when else ""
        enough = "one is" if self.after == 1 else f"{self.after:,} in a row are"
        return (
            f"People review every call{which} until {enough} approved unchanged, "
            f"and then a random {percent(self.sample)}."
        )

    @property
    def limits(self) -> tuple[str, ...]:
        if self.sample == 1:
            return ("Every call is reviewed, so nothing gets through unreviewed.",)
        limit, worst = self.outgoing_limit, self.worst_limit
        in_calls = _in_100 if worst > 1 / 5 else _one_in  # the same for both, to compare them
        steady = in_calls(limit)
        worse = "nearly every call" if worst > 0.99 else f"about {in_calls(worst)}"
        verb = "is" if steady.startswith("1 call") else "are"
        return (
            f"In the long run, at most about {steady} {verb} both wrong and "
            "unreviewed, if reviewers catch what they see and the agent's error rate is steady.",
            f"If the agent goes wrong whenever checks relax, that rises to {worse}.",
            "Both limits are on an average, and never on one action: "
            "any unreviewed call can be wrong.",
        )


class ReviewSample(msgspec.Struct, frozen=True, kw_only=True):
    rate: float
    kind: Rules


def percent(share: float) -> str:
    return f"{share * 100:g}%"


def chance(share: float) -> str:
    """Never rounded to a certainty."""
    return "under 1%" if share < 0.01 else "over 99%" if share > 0.99 else f"{share:.0%}"


def _in_100(share: float) -> str:
    calls = math.ceil(share * 100)
    return f"{calls} {'call' if calls == 1 else 'calls'} in 100"


def _one_in(share: float) -> str:
    """Rounded towards the worse figure, so that it never promises too much."""
    calls = int(1 / share)
    step = 1 if calls < 50 else 10 ** max(len(str(calls)) - 2, 1)
    return f"1 call in {calls // step * step:,}"
