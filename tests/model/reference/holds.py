"""Whether one trigger holds a call. See "Cases" and "Calls that a trigger holds" in roles.md."""

import json
import re

from tests.model.reference.conditions import UNKNOWN, holds


def spelling(value):
    return "".join((value if type(value) is str else json.dumps(value)).lower().split())


def differ(one, other):
    """Whether two values plainly differ."""
    if any(value is None or type(value) in (list, dict) for value in (one, other)):
        return False
    return spelling(one) != spelling(other)


class Trigger:
    """A declared handoff, with the run's steps and requests in the order in which they began."""

    def __init__(self, written, past):
        self.kind, self.condition, self.past = written["handoff_id"], written["trigger"], past
        fields = [{"name": f} if type(f) is str else f for f in written["payload_to_human"]]
        stages = (stage.get("when", "") for stage in written.get("stages", []))
        self.fields = {field["name"] for field in fields}
        self.reads = set(re.findall(r"\w+", self.condition))
        self.supplied = self.reads | set(re.findall(r"\w+", " ".join(stages)))
        self.names = {f["name"] for f in fields if not f.get("editable")} - self.reads
        self.steps = [each for each in past if each.step]
        self.handoffs = [each for each in past if not each.step and each.kind == self.kind]
        self.acceptances = [r for r in self.handoffs if r.status == "accepted" and not r.corrected]

    def may_be_same(self, one, other):
        return not any(differ(one[n], other[n]) for n in self.names & one.keys() & other.keys())

    def is_below(self, values):
        return holds(self.condition, values) is False

    def fires(self, values):
        """Values that a call has. It fires nothing by leaving them all out."""
        return bool(self.reads & values.keys()) and not self.is_below(values)

    def since(self, earlier, these):
        return [each for each in these if self.past.index(each) >= self.past.index(earlier)]

    def questions(self):
        """What people have yet to say yes to."""
        for each in self.past:
            if each.step:
                asks = each.step == "assess" and (
                    self.kind in each.fired or not self.is_below(each.sent)
                )
            else:
                asks = each in self.handoffs or (self.kind in each.held and each.was_rejected)
            answers = self.since(each, self.acceptances)
            if asks and not any(self.may_be_same(r.sent, each.sent) for r in answers):
                yield each

    def waits_for(self, values):
        """Rule 1: the values that hold a call, as people have yet to say yes to them."""
        return [each.sent for each in self.questions() if self.may_be_same(each.sent, values)]

    def filled(self, values):
        """With what the steps of its case supply."""
        steps = [step for step in self.steps if self.may_be_same(step.sent, values)]
        known = {n: v for step in steps for n, v in step.sent.items() if n in self.supplied}
        return known | values

    def needs_acceptance(self, values):
        """Rule 2."""
        if self.condition == "always":
            return bool(self.acceptances and self.fields & values.keys())
        known = self.filled(values)
        if self.fires(known):
            return True
        for accepted in [r for r in self.acceptances if self.may_be_same(r.sent, values)][-1:]:
            steps = [s for s in self.since(accepted, self.steps) if s.step == "assess"]
            if any(self.may_be_same(s.sent, values) and self.is_below(s.sent) for s in steps):
                continue
            is_edited = any(accepted.values.get(n) != accepted.sent.get(n) for n in self.reads)
            if is_edited or not self.is_below(values):
                return True
        return bool(self.acceptances) and holds(self.condition, known) is UNKNOWN

    def fitting(self, values):
        """Rule 3: the acceptances that are for these values, latest first."""
        known = self.filled(values)
        return [
            r
            for r in reversed(self.acceptances)
            if not r.erased and all(known.get(n, value) == value for n, value in r.values.items())
        ]
