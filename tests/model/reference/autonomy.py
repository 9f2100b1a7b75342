"""When a call goes ahead with no person. See docs/use/autonomy.md.

`rules.tool_call` says what a call needs. This says when a plan or a grant stands in for that, and
what a cap on a sum denies. The spec's first rule has the plan and the grants.
"""

from collections import defaultdict
from dataclasses import dataclass

from tests.model.reference import rules
from tests.model.reference.conditions import holds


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
    status: str = "pending"
    start: int | None = None  # None if the plan does not cover it.
    picked: bool = False
    uses_left: int = 0
    approved: bool = False  # By a person.

    def covers(self, call):
        same = (self.agent, self.run, self.values["to"]) == (call.agent, call.run, call.sent["to"])
        return self.uses_left and same and 0 <= call.sent["amount"] <= self.values["amount"]


class Autonomy:
    def __init__(self, spec, cap):
        """`cap` is on the sum of each run's amounts. `spec` leaves its policy out."""
        self.spec, self.cap, self.calls, self.counts = spec, cap, {}, defaultdict(Count)

    @property
    def rule(self):
        return self.spec["agent_roles"][0]["tool_authorities"][0]

    def state(self, agent):
        count = self.counts[agent]
        state = "sampling" if count.streak >= self.rule["autonomy"]["after"] else "reviewing"
        return state, count.streak, count.reviewed, count.unreviewed

    def call(self, number, agent, run, arguments, version, drawn):
        sent = {"tool": "pay", "arguments": arguments, "run_id": run}
        needs = rules.tool_call(self.spec, "worker", sent)
        live = (c for c in self.calls.values() if c.run == run and c.status in ("pending", "done"))
        if needs.denied or sum(c.values["amount"] for c in live) + arguments["amount"] > self.cap:
            return "deny"
        earlier = list(self.calls.values())
        refused = [c for c in earlier if (c.status, c.run, c.sent) == ("rejected", run, arguments)]
        self.calls[number] = call = Call(agent, run, arguments, arguments, self.rule)
        if not self._is_alone(sent):
            return "pending"
        for grant in earlier if not refused else ():
            if grant.covers(call):
                grant.uses_left, call.status = grant.uses_left - 1, "done"
                return "granted"
        plan, count = self.rule["autonomy"], self.counts[agent]
        if holds(plan["when"], arguments) is not True:
            return "pending"
        if version != count.version:
            count.restart()
            count.version = version
        call.start, is_sampling = count.start, count.streak >= plan["after"]
        waiting = any(c.picked and (c.agent, c.status) == (agent, "pending") for c in earlier)
        if is_sampling and not (drawn or waiting or refused or count.to_catch_up):
            call.status, count.unreviewed = "done", count.unreviewed + 1
            return "earned"
        call.picked = is_sampling
        return "pending"

    def _is_alone(self, sent):
        """Whether the call would need nobody if its own rule asked for nobody."""
        role = self.spec["agent_roles"][0]
        others = [{"tool_id": "pay", "invocation_rule": "auto"}, *role["tool_authorities"][1:]]
        without = self.spec | {"agent_roles": [role | {"tool_authorities": others}]}
        return rules.tool_call(without, "worker", sent).verdict == "allow"

    def vote(self, number, how):
        call = self.calls[number]
        if how == "grant" and call.rule != self.rule:
            return "refused"
        call.status = "rejected" if how == "reject" else "done"
        call.approved = how != "reject"
        for grant in self.calls.values():
            if how == "reject" and grant.covers(call):
                grant.uses_left = 0
        if how == "edit":
            call.values = call.values | {"amount": call.values["amount"] - 1}
        call.uses_left = self.rule["grants"]["max_uses"] * (how == "grant")
        if how in ("edit", "reject"):
            self._found_wrong(call)
        if call.start is not None:
            count = self.counts[call.agent]
            count.reviewed += 1
            if how == "approve" and call.start == count.start:
                count.streak, count.to_catch_up = count.streak + 1, max(count.to_catch_up - 1, 0)
                if count.streak == self.rule["autonomy"]["after"]:
                    self._pick_those_passed_over(call.agent, count.start)
        return "ok"

    def _pick_those_passed_over(self, agent, start):
        own = {n: c for n, c in self.calls.items() if (c.agent, c.start) == (agent, start)}
        approved = [number for number, call in own.items() if call.approved]
        for number, call in own.items():
            call.picked |= call.status == "pending" and min(approved) < number < max(approved)

    def _found_wrong(self, call):
        """Any call within the plan restarts it, even one about which another rule asked too."""
        if call.start is not None or holds(self.rule["autonomy"]["when"], call.sent) is True:
            self.counts[call.agent].restart()

    def cancel(self, number):
        call, after = self.calls[number], self.rule["autonomy"]["after"]
        call.status = "cancelled"
        if call.picked and self.counts[call.agent].streak >= after:
            self.counts[call.agent].to_catch_up = after

    def revoke(self, number):
        self.calls[number].uses_left = 0

    def correct(self, number):
        self.revoke(number)
        self._found_wrong(self.calls[number])

    def reset(self):
        for count in self.counts.values():
            count.restart()

    def restore(self):
        self.reset()
        for number in self.calls:
            self.revoke(number)

    def apply(self, spec):
        before, self.spec = self.rule, spec
        if self.rule != before:
            self.restore()
