"""What a spot-check plan would have done with calls that were put to people."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from heapq import heappop, heappush
from typing import NamedTuple
from uuid import UUID

from roles_app.gate.requests import ToolCall
from roles_app.gate.rulings import Ruling
from roles_app.spec.model.autonomy import Plan


class PastCall(NamedTuple):
    id: UUID
    agent: int
    at: datetime  # when it came
    fault: str  # rejected, sent back, edited, overruled or corrected; else blank
    seconds: float  # of a person's time
    needs_person: bool = False  # under any plan. It adds nothing to a streak, but can end one
    outcome: str | None = None  # the `streak_name` of the agent's advice on a declared handoff
    agent_version: str | None = None  # blank if it sent none, and None if that is not known
    corrected_at: datetime | None = None
    withdrawn_at: datetime | None = None
    is_single: bool = True  # its decision was neither a bulk one nor a standing approval
    was_stopped: bool = False  # earlier in its run, so it goes to a person again
    is_decided: bool = True  # by a person. Otherwise it was cancelled, expired or fell back
    earlier_votes: Sequence[tuple[str, float]] = ()  # each one's team and seconds

    @property
    def was_approved_unchanged(self) -> bool:
        return self.fault in ("", "corrected")


class Trial(NamedTuple):
    """Averages over every way in which the draws could have fallen."""

    plan: Plan
    calls: int  # that people decided
    saved: float  # decisions
    seconds_saved: float
    let_through: list[tuple[PastCall, float]]  # each overruled call, and its chance of that


def wants_a_person(call: ToolCall, ruling: Ruling) -> bool:
    """The agent itself advises against the call, or offers the reviewer a choice."""
    advice = call.recommendation
    outcome = ruling.kind.outcome(advice.outcome) if advice and ruling.kind else None
    return bool(call.candidates or (advice and not (outcome and outcome.accepts)))


@dataclass
class _Streak:
    """One agent's count for one outcome, over every way in which the draws could have fallen."""

    # For each start that may be the latest: the total of approvals at which it earns spot checks,
    # and the chance of being on them by then. Oldest first.
    starts: dict[int, float]
    approvals: int = 0
    sampling: float = 0.0  # the chance of being on spot checks now

    def approve(self) -> None:
        self.approvals += 1
        self.sampling = self.starts.pop(self.approvals, self.sampling)

    def restart(self, plan: Plan, sampling: float) -> None:
        """The count survives a fault only if its outcome was on spot checks, and it was skipped."""
        unpicked = 1 - plan.sample
        starts = self.starts.items() if self.sampling < sampling else ()
        self.starts = {due: min(chance, sampling) * unpicked for due, chance in starts}
        self.starts[self.approvals + plan.after] = 1.0
        self.sampling = min(self.sampling, sampling) * unpicked


@dataclass
class _Agent:
    streaks: dict[str | None, _Streak] = field(default_factory=dict)  # by outcome
    behind: float = 0.0  # the chance that a pick went undecided, and people have not caught up
    to_catch_up: int = 0  # approvals

    def approve(self, streak: _Streak) -> None:
        streak.approve()
        self.to_catch_up -= 1
        if self.to_catch_up == 0:
            self.behind = 0.0

    def restart(self, plan: Plan, sampling: float) -> None:
        self.behind = 0.0
        for streak in self.streaks.values():
            streak.restart(plan, sampling)


def try_plan(plan: Plan, calls: Sequence[PastCall]) -> Trial:
    """Oldest first. It assumes that each pick was decided before the agent's next call.

    It draws nothing. An overruled call restarts the count wherever it is reviewed. One that was
    approved and later corrected or withdrawn adds to the count until then, as at the gate. One
    that nobody decided saves nothing, and where it was picked, people have to catch up.
    """
    agents: dict[int, _Agent] = defaultdict(_Agent)
    versions: dict[int, str] = {}
    saved, seconds, let_through = 0.0, 0.0, []
    corrections: list[tuple[datetime, int, float]] = []  # when, the agent, the call's `sampling`
    for call in calls:
        while corrections and corrections[0][0] <= call.at:
            _, id, sampling = heappop(corrections)
            agents[id].restart(plan, sampling)
        if call.agent_version is not None and not call.needs_person:
            if versions.get(call.agent, call.agent_version) != call.agent_version:
                agents[call.agent] = _Agent()
            versions[call.agent] = call.agent_version
        agent = agents[call.agent]
        own = agent.streaks.setdefault(call.outcome, _Streak({plan.after: 1.0}))
        free = max(own.sampling - agent.behind, 0.0)
        sampling = 0.0 if call.needs_person or call.was_stopped else free
        skipped = sampling * (1 - plan.sample)
        if not call.is_decided:
            if own.sampling and not call.needs_person:
                agent.behind, agent.to_catch_up = agent.behind + free - skipped, plan.after
            continue
        saved, seconds = saved + skipped, seconds + skipped * call.seconds
        if call.fault and skipped:
            let_through.append((call, skipped))
        if call.corrected_at:
            heappush(corrections, (call.corrected_at, call.agent, sampling))
        if not call.was_approved_unchanged:
            agent.restart(plan, sampling)
            continue
        if call.withdrawn_at:
            heappush(corrections, (call.withdrawn_at, call.agent, sampling))
        if call.is_single and not call.needs_person:
            agent.approve(own)
    return Trial(plan, sum(call.is_decided for call in calls), saved, seconds, let_through)
