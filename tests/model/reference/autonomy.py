"""When a call goes ahead with no person. See docs/use/autonomy.md.

`rules.tool_call` says what a call needs. This says when a plan or a grant stands in for that, what
is reviewed after the fact, and what a cap on a sum denies. The spec's first rule has the plan and
the grants. Times are in minutes.
"""

from collections import defaultdict
from dataclasses import dataclass, replace

from tests.model.reference import rules
from tests.model.reference.conditions import holds

HOUR = 60  # A grant lasts this long, and so does a request before it expires.


@dataclass
class Count:
    streak: int = 0
    to_catch_up: int = 0
    reviewed: int = 0
    unreviewed: int = 0
    version: object = None
    start: int = 0  # Goes up whenever earlier calls stop counting.

    def restart(self):
        self.streak = self.to_catch_up = 0
        self.start += 1


@dataclass
class Call:
    agent: str
    run: str
    sent: dict
    values: dict
    rule: dict
    at: int
    version: object = None
    status: str = "pending"
    start: int | None = None  # None if the plan does not cover it.
    picked: bool = False
    is_counted: bool = False  # Only its first decision counts.
    stopped: bool = False  # By a rejection, a correction, a review, or a withdrawal that stands.
    uses_left: int = 0
    granted_at: int = 0
    approved: bool = False  # By a person.

    def covers(self, call):
        same = (self.agent, self.run, self.values["to"]) == (call.agent, call.run, call.sent["to"])
        same = same and self.version == call.version
        most = self.values["amount"]
        return self.uses_left and same and min(most, 0) <= call.sent["amount"] <= most


class Autonomy:
    def __init__(self, spec, cap):
        """`cap` is a `max_sum` on the amounts. `spec` leaves its policy out."""
        self.spec, self.cap, self.calls, self.counts = spec, cap, {}, defaultdict(Count)
        self.reviews, self.now = [], 0  # The calls that await a review after the fact.
        self.is_paused, self.giver_has_left = False, False

    @property
    def rule(self):
        return self.spec["agent_roles"][0]["tool_authorities"][0]

    def state(self):
        counts, after = (self.counts[agent] for agent in "ab"), self.rule["autonomy"]["after"]
        plans = [(c.streak >= after, c.streak, c.reviewed, c.unreviewed) for c in counts]
        return plans, self.reviews

    def call(self, number, agent, run, arguments, version, drawn, sampled):
        """`drawn` is the luck of the spot check, and `sampled` that of the later review."""
        sent = {"tool": "pay", "arguments": arguments, "run_id": run}
        call = Call(agent, run, arguments, arguments, self.rule, self.now, version)
        if self.is_paused or rules.tool_call(self.spec, "worker", sent).denied or self._over(call):
            return "deny"
        self.calls[number] = call
        if not self._is_alone(sent):
            return "pending"
        answer = self._granted(call) or self._earned(call, version, drawn)
        if answer != "pending":
            call.status = "done"
            self.reviews += [number] * sampled
        return answer

    def _over(self, call):
        def shares_its_sum(other):
            if "by" in self.cap:
                same = other.values["to"].lower() == call.values["to"].lower()
                return same and self.now - other.at < HOUR
            return other.run == call.run

        live = [c for c in [*self.calls.values(), call] if c.status in ("pending", "done")]
        return (
            sum(max(c.values["amount"], 0) for c in live if shares_its_sum(c)) > self.cap["value"]
        )

    def _is_alone(self, sent):
        """Whether the call would need nobody if its own rule asked for nobody."""
        role = self.spec["agent_roles"][0]
        others = [{"tool_id": "pay", "invocation_rule": "auto"}, *role["tool_authorities"][1:]]
        without = self.spec | {"agent_roles": [role | {"tool_authorities": others}]}
        return rules.tool_call(without, "worker", sent).verdict == "allow"

    def _was_stopped(self, call):
        return any(
            c.stopped and (c.run, c.sent) == (call.run, call.sent) for c in self.calls.values()
        )

    def _granted(self, call):
        for grant in () if self._was_stopped(call) or self.giver_has_left else self.calls.values():
            if grant.covers(call) and self.now - grant.granted_at < HOUR:
                grant.uses_left -= 1
                return "granted"
        return None

    def _earned(self, call, version, drawn):
        plan, count = self.rule["autonomy"], self.counts[call.agent]
        if holds(plan["when"], call.sent) is not True:
            return "pending"
        if version != count.version:
            self._restart(call.agent)
            count.version = version
        call.start, is_sampling = count.start, count.streak >= plan["after"]
        own = (c for c in self.calls.values() if c.agent == call.agent)
        waiting = any(c.picked and c.status == "pending" for c in own)
        if is_sampling and not (drawn or waiting or self._was_stopped(call) or count.to_catch_up):
            count.unreviewed += 1
            return "earned"
        call.picked = is_sampling
        return "pending"

    def _restart(self, agent):
        self.counts[agent].restart()

    def vote(self, number, how):
        """The agent resumes at once, unless it is a `slip`: an approval that is withdrawn."""
        call = self.calls[number]
        if how == "grant" and call.rule != self.rule:
            return "refused"
        call.status = {"reject": "rejected", "slip": "pending"}.get(how, "done")
        call.stopped = how in ("reject", "slip")
        call.approved = call.status == "done"
        for grant in self.calls.values():
            if how in ("reject", "edit") and grant.covers(call):
                grant.uses_left = 0
        if how == "edit":
            call.values = call.values | {"amount": call.values["amount"] - 1}
        if how == "grant":
            call.uses_left, call.granted_at = self.rule["grants"]["max_uses"], self.now
        if call.start is not None and not call.is_counted:
            count = self.counts[call.agent]
            count.reviewed += 1
            if how == "approve" and call.start == count.start:
                count.streak, count.to_catch_up = count.streak + 1, max(count.to_catch_up - 1, 0)
                if count.streak == self.rule["autonomy"]["after"]:
                    self._pick_those_passed_over(call.agent, count.start)
        if how in ("edit", "reject", "slip"):
            self._found_wrong(call)
        call.is_counted, call.picked = True, False
        return "ok"

    def _pick_those_passed_over(self, agent, start):
        own = {n: c for n, c in self.calls.items() if (c.agent, c.start) == (agent, start)}
        approved = [number for number, call in own.items() if call.approved]
        for number, call in own.items():
            call.picked |= call.status == "pending" and min(approved) < number < max(approved)

    def _found_wrong(self, call):
        """Any call within the plan restarts it, even one about which another rule asked too."""
        if call.start is not None or holds(self.rule["autonomy"]["when"], call.sent) is True:
            self._restart(call.agent)

    def review(self, number, outcome):
        call = self.calls[number]
        self.reviews.remove(number)
        if outcome == "wrong":
            call.stopped = True
            self._restart(call.agent)
            for other in self.calls.values():
                if (other.agent, other.run) == (call.agent, call.run):
                    other.uses_left = 0

    def cancel(self, number):
        call, after = self.calls[number], self.rule["autonomy"]["after"]
        call.status = "cancelled"
        if call.picked and self.counts[call.agent].streak >= after:
            self.counts[call.agent].to_catch_up = after

    def wait(self, minutes):
        """To expire is like being cancelled."""
        self.now += minutes
        for number, call in self.calls.items():
            if call.status == "pending" and self.now - call.at >= HOUR:
                self.cancel(number)

    def revoke(self, number):
        self.calls[number].uses_left = 0

    def correct(self, number):
        self.revoke(number)
        ran = replace(self.calls[number], sent=self.calls[number].values)
        for grant in self.calls.values():
            if grant.covers(ran):
                grant.uses_left = 0
        self.calls[number].stopped = True
        self._found_wrong(self.calls[number])

    def pause(self, on):
        self.is_paused = on

    def leave_team(self, on):
        self.giver_has_left = on

    def reset(self):
        for agent in "ab":
            self._restart(agent)
        for number in self.calls:
            self.revoke(number)

    def restore(self):
        self.reset()

    def apply(self, spec):
        before, self.spec = self.rule, spec
        if self.rule != before:
            self.restore()


class DeclaredPlan(Autonomy):
    """The same plan on a declared handoff, which has no other rule, no grant and no review."""

    def call(self, number, agent, run, arguments, version, drawn, recommends):
        if self.is_paused:
            return "deny"
        call = self.calls[number] = Call(agent, run, arguments, arguments, self.rule, self.now)
        if not recommends or self._earned(call, version, drawn) == "pending":
            return "pending"
        call.status = "earned"
        return "earned"

    def resume(self, number):
        call = self.calls[number]
        if call.status == "earned" and self._was_stopped(call):
            call.status = "reopened"
        if call.status != "earned" or self.is_paused:
            return False
        call.status = "resumed"
        return True

    def _found_wrong(self, call):
        if call.start is not None:
            self._restart(call.agent)

    def _restart(self, agent):
        """What it earned and has not resumed goes to a person after all."""
        super()._restart(agent)
        for call in self.calls.values():
            if (call.agent, call.status) == (agent, "earned"):
                call.status = "reopened"
