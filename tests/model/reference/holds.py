"""Whether one trigger holds a call. See "Cases" and "Calls that a trigger holds" in roles.md."""

import json
import re

from tests.model.reference.conditions import holds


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
        self.acceptances = [r for r in self.handoffs if r.is_accepted and not r.diverted]
        self.bands = self.reads & {"band"}

    def case(self, values):
        return {name: values[name] for name in self.names & values.keys()}

    def names_a_case(self, values):
        return any(value is not None for value in self.case(values).values())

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
        """What people must say yes to."""
        for each in self.past:
            if each.step:
                fired = self.kind in each.fired or not self.is_below(each.sent)
                asks = each.step == "assess" and fired
            elif self.kind in each.held:
                is_low = self.bands and holds(self.condition, each.sent) and not each.is_accepted
                asks = each.was_rejected or is_low
            else:
                asks = each in self.handoffs
            if asks:
                yield each

    def settles(self, acceptance, question, values):
        """It names the question's case, as either that or the call spells it."""
        case = self.case(question.sent)
        return self.case(acceptance.sent) in (case, self.case(values) or case) or not case

    def waits_for(self, values):
        """Rule 1: the values that hold a call, as people have yet to say yes to them."""
        return [
            each.sent
            for each in self.questions()
            if self.may_be_same(each.sent, values)
            and not any(self.settles(r, each, values) for r in self.since(each, self.acceptances))
        ]

    def is_in_doubt(self, acceptances):
        """Whether a band may have been low since the run's latest acceptance."""
        return bool(self.bands) and any(
            not self.since(each, acceptances) for each in self.questions()
        )

    def about(self, values):
        """The steps and acceptances of a call's case, or of the run's latest. Later ones win."""
        stated = [each for each in self.past if each.step or each in self.acceptances]
        named = [each for each in stated if self.names_a_case(each.sent)]
        case = values if self.names_a_case(values) or not named else named[-1].sent
        own = [each for each in named if self.may_be_same(each.sent, case)]
        others = [each for each in named if each not in own]
        recent = self.since(others[-1], stated) if others else stated
        unnamed = [each for each in recent if each not in named]
        return unnamed + own if case is values else sorted(unnamed + own, key=self.past.index)

    def filled(self, values):
        """With what the steps of its case supply."""
        steps = [each for each in self.about(values) if each.step]
        known = {n: v for step in steps for n, v in step.sent.items() if n in self.supplied}
        return known | values

    def needs_acceptance(self, values):
        """Rule 2."""
        known = self.filled(values)
        if self.condition == "always" and not self.fields & values.keys():
            return False
        if self.fires(known) or self.bands - known.keys():
            return True
        for each in reversed(self.about(values)):
            if each in self.acceptances:
                is_edited = any(each.values.get(n) != each.sent.get(n) for n in self.reads)
                return is_edited or not self.reads & values.keys()
            if each.step == "assess" and self.is_below(each.sent):
                return False
        return bool(self.acceptances) and not self.is_below(known)

    def approves(self, acceptance, values):
        """A field that the payload left out is approved as null."""
        shown = self.fields & values.keys()
        is_as_shown = all(values[name] == acceptance.values.get(name) for name in shown)
        return is_as_shown and self.keeps_to(acceptance, values)

    def keeps_to(self, acceptance, values):
        """A value that the payload lacks is approved as the run assessed it for that handoff."""
        for name in (self.reads - self.fields - self.bands) & values.keys():
            assessed = [step.sent[name] for step in self.led_to(acceptance) if name in step.sent]
            if assessed and values[name] not in assessed:
                is_edited = acceptance.values != acceptance.sent
                if not (is_edited and values[name] < max(assessed)):
                    return self.is_below(acceptance.values | values)
        return True

    def led_to(self, handoff):
        """The latest round of assessments before it, or else those after it, for its case."""
        own = [
            s for s in self.steps if s.step == "assess" and self.may_be_same(s.sent, handoff.sent)
        ]
        before, batch = self.past[: self.past.index(handoff)], []
        for each in reversed(before):
            if each.step == "pay" or (batch and each in self.handoffs):
                break
            batch += [each] if each.step else []
        steps = [step for step in batch or self.since(handoff, own) if step in own]
        named = [step for step in own if self.names_a_case(step.sent)]
        if self.names_a_case(handoff.sent) and not any(step in named for step in steps):
            steps += [step for step in named if step in before][-1:]
        return steps

    def fitting(self, values):
        """Rule 3: the acceptances that are for these values, latest first."""
        known = self.filled(values)
        return [r for r in reversed(self.acceptances) if not r.erased and self.approves(r, known)]

    def judge(self, values, is_owed, is_free):
        """The values that hold a call, or None, and any acceptance that it uses."""
        if (waiting := self.waits_for(values)) or is_owed:
            return waiting, []
        if not self.needs_acceptance(values):
            return [] if self.is_in_doubt(self.acceptances) else None, []
        free = [*filter(is_free, self.fitting(values))]
        return None if free else [self.filled(values)], free[:1]
