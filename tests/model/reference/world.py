"""What becomes of requests over time. See docs/start/laws.md.

Each public method of `World` is an event, and returns what its caller is told. `Site` in
tests/model/site.py has the same methods, and does them to the real gate.
"""

from dataclasses import dataclass, field

from tests.model.reference import rules, steps
from tests.model.reference.rules import Needs


@dataclass(eq=False)
class Request:
    """A tool call, a declared handoff or a delegation."""

    role: str
    run: str
    values: dict  # As they stand, with any edits.
    judge: object  # Gives the `Needs` of (spec, values).
    kind: str = ""  # Of a declared handoff.
    status: str = "pending"  # Or accepted, rejected, ended (cancelled or void), or allowed.
    stages: list = field(default_factory=list)
    votes: dict = field(default_factory=dict)  # People, by stage.
    resumed: bool = False
    spent: bool = False  # It can unlock no step.
    erased: bool = False
    to: str = ""  # The role that a delegation is for.
    working: bool = False  # The delegation is open.

    def __post_init__(self):
        self.sent = self.values

    @property
    def unused(self):
        return self.status == "accepted" and not self.resumed and not self.erased

    @property
    def live(self):
        return self.status == "pending" or self.unused

    @property
    def stage(self):
        return next((s for s in self.stages if len(self.by(s)) < s.approvals), None)

    def by(self, stage):
        return self.votes.setdefault((stage.id, stage.team), [])


class World:
    def __init__(self, spec, people):
        self.spec, self.people = spec, people  # Each person's teams.
        self.requests = {}  # By the number that the history gave them.
        self.runs = {}
        self.completed = set()

    def state(self):
        """What anyone could read of each handoff."""
        return {
            number: [r.status]
            + [(s.team, s.approvals, sorted(r.by(s))) for s in r.stages if r.status == "pending"]
            for number, r in self.requests.items()
            if r.stages
        }

    # An agent asks.

    def call(self, number, role, call, confirmed):
        """Any supervisors answer at once: all with yes, or the first with no."""

        def judge(spec, values, used=lambda limit: 0):
            return rules.tool_call(spec, role, call | {"arguments": values}, used)

        request = Request(role, call.get("run_id"), call["arguments"], judge)
        needs = judge(self.spec, request.values, self._used)
        if needs.supervisors and not confirmed:
            return "deny"
        return self._start(number, request, needs)

    def ask(self, number, role, run, kind, payload):
        def judge(spec, values):
            return rules.handoff(spec, role, kind, values)

        request = Request(role, run, payload, judge, kind=kind)
        return self._start(number, request, judge(self.spec, payload))

    def delegate(self, number, role, run, to, task, facts):
        def judge(spec, values):
            return rules.delegation(spec, role, to, task, values)

        request = Request(role, run, facts, judge, to=to)
        verdict = self._start(number, request, judge(self.spec, facts))
        request.working = verdict == "allow"
        return verdict

    def _start(self, number, request, needs):
        if needs.denied or request.run in self.completed:
            return "deny"
        request.opening, request.stages = needs, needs.stages
        request.parents = [
            r for r in self._in(request.run) if r.working and r.to == request.role
        ]
        if not needs.stages:
            request.status = "accepted" if needs.supervisors else "allowed"
        self.requests[number] = request
        return needs.verdict

    def _used(self, limit):
        counted = [r for r in self.requests.values() if r.status not in ("rejected", "ended")]
        return sum(limit in request.opening.limits for request in counted)

    def _in(self, run):
        return [request for request in self.requests.values() if run and request.run == run]

    def _needs(self, request, values, spec=None):
        needs = request.judge(spec or self.spec, values)
        if needs.supervisors - request.opening.supervisors:
            return Needs("another supervisor")
        return needs

    # People answer.

    def vote(self, number, person, approve, edits):
        request = self.requests[number]
        if request.status != "pending" or not self._may(person, request.stage):
            return "refused"
        if not approve:
            request.status = "rejected"
            return "ok"
        stages, votes, values = request.stages, request.votes, request.values | edits
        if values != request.values:
            needs = self._needs(request, values)
            if needs.denied or set(edits) - request.opening.editable:
                return "refused"
            kept = [s for s in stages if not self._may(person, s) and s not in needs.stages]
            stages, votes = list(needs.stages), {}
            rules.merge(stages, kept)
            stages = stages or [request.stage]
        elif any(person in names for names in votes.values()):
            return "refused"
        waiting = [s for s in stages if len(votes.get((s.id, s.team), [])) < s.approvals]
        own = next((stage for stage in waiting if self._may(person, stage)), None)
        signed = {name for names in votes.values() for name in names}
        for later in waiting[waiting.index(own) + 1 :] if own else []:
            others = [p for p in self.people if self._may(p, later) and p not in {person, *signed}]
            if self._may(person, later) and len(others) < later.approvals:
                return "refused"
        request.stages, request.votes, request.values = stages, votes, values
        if own:
            request.by(own).append(person)
        if request.stage is None:
            self._accept(request)
        return "ok"

    def _may(self, person, stage):
        return bool({stage.team, *stage.also} & set(self.people[person]))

    def _accept(self, request):
        request.status = "accepted"
        if request.to:
            request.working = request.resumed = True
        if request.kind:
            self._run(request.run).settle(request)

    # The agent acts on the answer.

    def resume(self, number):
        """The values that it may act on, or None."""
        request = self.requests[number]
        if not request.unused:
            return None
        request.resumed = True
        return request.values

    def assess(self, role, run, facts):
        if run in self.completed or rules.role_of(self.spec, role) is None:
            return "deny"
        return self._run(run).assess(self.spec, role, facts, self._in(run))

    def pay(self, role, run, facts):
        if run in self.completed or rules.role_of(self.spec, role) is None:
            return "deny"
        return self._run(run).pay(self.spec, role, facts, self._in(run))

    def _run(self, run):
        return self.runs.setdefault(run, steps.Run())

    # Work ends.

    def cancel(self, number):
        if self.requests[number].status == "pending":
            self._end([self.requests[number]])

    def finish(self, number, how):
        """A delegation is cancelled or delivered."""
        work = self.requests[number]
        if not work.working:
            return
        work.working = False
        self._end(
            r
            for r in self.requests.values()
            if work in r.parents and (how == "cancel" or not any(p.working for p in r.parents))
        )

    def complete(self, run):
        requests = self._in(run)
        if any(r.status == "pending" or r.working for r in requests):
            return
        if not self._run(run).unanswered(requests):
            self.completed.add(run)
            self._end(requests)

    def revoke(self, role):
        """The role's agent is revoked, and then reactivated."""
        self._end(request for request in self.requests.values() if request.role == role)

    def _end(self, requests):
        for request in requests:
            if request.live:
                request.status = "ended"
            request.spent = True

    def erase(self, number):
        request = self.requests[number]
        if request.status != "pending":
            request.erased = request.spent = True

    def restore(self):
        for request in self.requests.values():
            if request.unused and request.stages:
                request.status, request.votes = "pending", {}
            elif request.status == "accepted":
                request.resumed = request.spent = True

    # The spec changes.

    def apply(self, spec, end_pending):
        live = [request for request in self.requests.values() if request.live]
        forbidden = [
            r
            for r in live
            if self._needs(r, r.values, spec).denied
            and (r.unused or self._needs(r, r.sent, spec).denied)
        ]
        if forbidden and not end_pending:
            return "refused"
        self.spec = spec
        self._end(forbidden)
        for request in live:
            if request.live and request.stages:
                self._restage(request)
        return "ok"

    def _restage(self, request):
        if self._needs(request, request.values).denied:
            request.values, request.votes = request.sent, {}
        stages = self._needs(request, request.values).stages
        if request.unused and all(len(request.by(s)) >= s.approvals for s in stages):
            return
        request.status, request.stages = "pending", stages or [request.stage]
        request.votes = {(s.id, s.team): request.by(s) for s in request.stages}
        if request.stage is None:  # It has enough votes, and needs a fresh one.
            del request.by(request.stages[-1])[request.stages[-1].approvals - 1 :]
