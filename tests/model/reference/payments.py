"""One run that works on several invoices, under one trigger. See "Steps" in docs/build/roles.md.

One vote decides each request, and the spec never changes. `World` has the rest.
"""

from tests.model.reference.approvals import Request
from tests.model.reference.holds import Trigger
from tests.model.reference.steps import Step, fits


class Payments:
    now = 0

    def __init__(self, handoff):
        self.handoff, self.past, self.requests = handoff, [], {}

    @property
    def trigger(self):
        return Trigger(self.handoff, self.past)

    def state(self):
        return {n: r.status for n, r in self.requests.items() if r.status != "allowed"}

    def assess(self, facts):
        fired = set() if self.trigger.is_below(facts) else {self.trigger.kind}
        self.past.append(Step("assess", facts, fired))
        return "allow"

    def ask(self, number, payload):
        return self._start(number, payload, kind=self.trigger.kind)

    def call(self, number, tool, arguments):
        used = [a for r in self.requests.values() if r.call == tool for a in r.uses]
        trigger = self.trigger
        held, uses = trigger.judge(arguments, self._owes(), lambda r: r not in used)
        if held is None:
            self._start(number, arguments, call=tool, uses=uses, status="allowed")
            return "allow"
        return self._start(number, arguments, call=tool, held={trigger.kind: held})

    def _start(self, number, values, **more):
        self.requests[number] = Request("payer", "run", values, None, **more)
        self.past.append(self.requests[number])
        return "pending"

    def vote(self, number, outcome, edits):
        request = self.requests[number]
        request.status = "rejected" if outcome == "reject" else "accepted"
        request.values, request.diverted = request.values | edits, outcome == "spread"

    def cancel(self, number):
        self.requests[number].status = "ended"

    def _answers(self, earlier):
        """The acceptances that settle what a step owes. For that, any branch will do."""
        return [r for r in self.trigger.since(earlier, self.trigger.handoffs) if r.is_accepted]

    def _owes(self):
        trigger = self.trigger
        refused = [r for r in trigger.handoffs if trigger.bands and r.was_rejected]
        fired = [step for step in trigger.steps if step.fired]
        return not all(map(self._answers, fired + refused))

    def pay(self, facts):
        trigger = self.trigger
        if not trigger.steps or self._owes() or self._waits(facts):
            return "deny"
        last = trigger.steps[-1]
        is_own = last.step == "assess" and all(
            facts.get(name, value) == value for name, value in trigger.case(last.sent).items()
        )
        assessed = last.sent if is_own else {}
        latest = [step for step in trigger.steps if step.step == "assess"][-1]
        own = [step for step in trigger.steps if step.step == "assess" and self._is_of(step, facts)]
        is_locked = latest.fired or not trigger.is_below(assessed | facts)
        is_locked = is_locked or any(step.fired for step in own[-1:])
        fitting = [
            r
            for r in trigger.acceptances
            if not r.spent and trigger.approves(r, facts) and fits(r, facts, facts)
        ]
        if is_locked and not fitting:
            return "deny"
        for used in fitting[:1]:
            deciding = trigger.names | (trigger.reads if is_locked else set())
            left_out = (deciding & used.values.keys() & assessed.keys()) - facts.keys()
            if any(used.values[name] != assessed[name] for name in left_out):
                return "deny"
            used.spent = True
        self.past.append(Step("pay", facts, set()))
        return "allow"

    def _is_of(self, step, facts):
        """Both name a case, and it may be the same."""
        trigger = self.trigger
        both_name = trigger.names_a_case(step.sent) and trigger.names_a_case(facts)
        return both_name and trigger.may_be_same(step.sent, facts)

    def _waits(self, facts):
        trigger = self.trigger
        for each in trigger.questions():
            is_named = trigger.case(each.sent).keys() & facts.keys()
            is_same = is_named and trigger.may_be_same(each.sent, facts)
            is_settled = any(trigger.settles(r, each, facts) for r in self._answers(each))
            if is_same and (each.step or trigger.bands) and not is_settled:
                return True
        accepted = [r for r in trigger.handoffs if r.is_accepted]
        return trigger.is_in_doubt(accepted) and all(r.spent for r in trigger.acceptances)
