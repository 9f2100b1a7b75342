"""A made-up past for the permit office. It runs the real actions at pretended times."""

import heapq
import runpy
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import count
from random import Random
from typing import Any

from django.conf import settings

from handoffs import clock
from handoffs.accounts.keys import active_people
from handoffs.actions.claims import claim_handoff
from handoffs.actions.deciding import decide_handoff
from handoffs.actions.holding import hold_handoff
from handoffs.actions.locking import changing
from handoffs.actions.opening import open_handoff
from handoffs.actions.resuming import report_result, resume_handoff
from handoffs.domain import jsontext
from handoffs.domain.callers import AgentCaller, Person
from handoffs.domain.errors import Conflict
from handoffs.domain.requests import OpenRequest
from handoffs.domain.states import ACCEPTED, PENDING
from handoffs.domain.votes import Vote
from handoffs.models import Handoff
from handoffs.queries.kinds import calendar_of, rules_of

EXAMPLES = settings.ASSETS_DIR / "examples"

# How often reviewers overrule a recommendation. The agents are overconfident about drainage.
OVERRULED = {"high": 0, "medium": 0.1, "low": 0.3}
OVERRULED_ON_DRAINAGE = {"high": 0.2, "medium": 0.22, "low": 0.35}
EDITS: dict[str, tuple[float, Callable[[Any], dict[str, Any]]]] = {
    "approve-letter": (0.16, lambda sent: {"letter": sent["letter"].replace("30 days", "60 days")}),
    "review-drainage": (0.25, lambda sent: {"permit_terms.detention_m3": 60}),
    "close-road": (0.2, lambda sent: {"hours": sent["hours"] + 2}),
}


class History:
    def __init__(self, agent: AgentCaller, *, seed: int = 0) -> None:
        self.agent, self.random, self.end = agent, Random(seed), clock.now()
        self.people = sorted(active_people().values(), key=str)
        self._cases = runpy.run_path(str(EXAMPLES / "permit_cases.py"))
        self._agenda: list[tuple[datetime, int, Callable[[], object]]] = []
        self._order = count()

    def add(self, number: int, *, over: timedelta, reviewed: bool = True) -> None:
        """Plans handoffs that arrive over the period that ends now, mostly on weekdays."""
        for _ in range(number):
            at = self.end - over * self.random.random()
            if at.weekday() > 4 and reviewed:
                at = self.end - over * self.random.random()
            self._plan(at, lambda: self._open(reviewed))

    def add_waiting(self, case: str, *, hold: str = "", **payload: Any) -> None:
        """One that arrived an hour ago. `case` names a function of `permit_cases.py`."""
        request = self._request(self._cases[case])
        request.payload |= payload

        def arrive() -> None:
            handoff = open_handoff(request, actor=self.agent).handoff
            if hold:
                hold_handoff(handoff.id, actor=self._team_of(handoff)[-1], reason=hold)

        self._plan(self.end - timedelta(hours=1), arrive)

    def play(self) -> None:
        while self._agenda:
            at, _, act = heapq.heappop(self._agenda)
            with clock.pretend(at), suppress(Conflict):  # it expired before anyone came
                act()

    def _plan(self, at: datetime, act: Callable[[], object]) -> None:
        if at <= self.end:
            heapq.heappush(self._agenda, (at, next(self._order), act))

    def _request(self, case: Any = None) -> OpenRequest:
        made = jsontext.loads(jsontext.encode(self._cases["make"](self.random, case)))
        return OpenRequest(**made, provenance_ref="made-up history")

    def _team_of(self, handoff: Handoff) -> list[Person]:
        return [person for person in self.people if handoff.team in person.teams]

    def _open(self, reviewed: bool) -> None:
        request = self._request()
        handoff = open_handoff(request, actor=self.agent).handoff
        self._watch(handoff)
        if not reviewed:
            return
        rules, calendar = rules_of(handoff), calendar_of(handoff)
        seconds = rules.sla.within * self.random.lognormvariate(-1.2, 0.85)
        team, vote = self._team_of(handoff), self._vote(request)
        for turn, person in enumerate(self.random.sample(team, rules.approvals)):
            claim_at = calendar.add(handoff.opened_at, seconds * (1 + turn * 0.3))
            reading = timedelta(seconds=min(seconds * 0.2, self.random.uniform(20, 400)))
            if claim_at + reading < self.end:
                self._plan(claim_at, lambda p=person: claim_handoff(handoff.id, actor=p))  # type: ignore[misc]
                self._plan(claim_at + reading, lambda p=person: self._decide(handoff, vote, p))  # type: ignore[misc]

    def _watch(self, handoff: Handoff) -> None:
        """Does the sweep's part, so that each step is on the timeline at its own time."""

        def tick() -> None:
            with changing(handoff.id) as change:
                pending = change.handoff.status == PENDING
            if pending:
                self._watch(change.handoff)

        if handoff.next_at:
            self._plan(handoff.next_at, tick)

    def _vote(self, request: OpenRequest) -> Vote:
        assert request.recommendation
        rates = OVERRULED_ON_DRAINAGE if request.kind == "review-drainage" else OVERRULED
        if self.random.random() < rates[request.recommendation.confidence_band or "low"]:
            return Vote(outcome="reject", rationale="The file does not bear this out.")
        if self.random.random() < 0.02:
            return Vote(outcome="needs-info", rationale="Please attach the applicant's message.")
        chance, edit = EDITS.get(request.kind, (0, dict))
        return Vote(
            outcome=request.recommendation.outcome,
            edits=edit(request.payload) if self.random.random() < chance else None,
            answers={"fund": "community fund"} if request.kind == "waive-fee" else None,
        )

    def _decide(self, handoff: Handoff, vote: Vote, person: Any) -> None:
        if decide_handoff(handoff.id, vote, actor=person).status == PENDING:
            return
        if resume_handoff(handoff.id, actor=self.agent).handoff.status == ACCEPTED:
            # Refunds never fail, so that the dashboard has a gate that could be relaxed.
            ok = handoff.kind == "refund-fee" or self.random.random() > 0.02
            detail = None if ok else "The records system timed out."
            report_result(handoff.id, actor=self.agent, ok=ok, detail=detail)
