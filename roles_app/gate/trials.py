"""What a spot-check plan would have done with calls that people have already decided."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from roles_app.gate.requests import ToolCall
from roles_app.gate.rulings import Ruling
from roles_app.spec.model.autonomy import Plan


class PastCall(NamedTuple):
    id: UUID
    agent: int
    at: datetime
    fault: str  # rejected, edited, overruled or corrected; blank if it was approved unchanged
    seconds: float  # of a person's time
    needs_person: bool = False  # under any plan. It adds nothing to a streak, but can end one


class Trial(NamedTuple):
    """Averages over every way in which the draws could have fallen."""

    plan: Plan
    calls: int
    saved: float  # decisions
    seconds_saved: float
    let_through: list[tuple[PastCall, float]]  # each overruled call, and its chance of that


def wants_a_person(call: ToolCall, ruling: Ruling) -> bool:
    """The agent itself advises against the call, or offers the reviewer a choice."""
    advice = call.recommendation
    outcome = ruling.kind.outcome(advice.outcome) if advice and ruling.kind else None
    return bool(call.candidates or (advice and not (outcome and outcome.accepts)))


def try_plan(plan: Plan, calls: Iterable[PastCall]) -> Trial:
    """Oldest first. It assumes that each pick was decided before the agent's next call.

    It is exact, and draws nothing. An overruled call restarts the count wherever it is reviewed,
    so all the outcomes in which an agent is under full review share one streak.
    """
    agents: dict[int, tuple[float, int]] = {}  # the chance of being on spot checks, and that streak
    count, saved, seconds, let_through = 0, 0.0, 0.0, []
    for call in calls:
        sampling, streak = agents.get(call.agent, (0.0, 0))
        skipped = 0.0 if call.needs_person else sampling * (1 - plan.sample)
        count, saved, seconds = count + 1, saved + skipped, seconds + skipped * call.seconds
        if call.fault and skipped:
            let_through.append((call, skipped))
        if call.fault:
            agents[call.agent] = skipped, 0
        elif not call.needs_person:
            agents[call.agent] = 1.0 if streak + 1 >= plan.after else sampling, streak + 1
    return Trial(plan, count, saved, seconds, let_through)
