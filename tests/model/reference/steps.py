"""A process of two steps, `assess` and then `pay`, with handoffs between them.

See "Steps" in docs/build/roles.md.
"""

import re
from dataclasses import dataclass

from tests.model.reference.conditions import holds
from tests.model.reference.holds import Trigger
from tests.model.reference.rules import role_of


def triggers(spec, role):
    return {h["handoff_id"]: h["trigger"] for h in role_of(spec, role).get("hitl_handoffs", [])}


@dataclass(eq=False)
class Step:
    step: str
    sent: dict
    fired: set  # The kinds whose triggers fired on it when it was taken.


class Run:
    def __init__(self):
        self.past = []  # Its steps and requests.
        self.assessed = False
        self.facts = {}  # Of the latest assessment, until a payment.
        self.fired = set()  # On the latest assessment.
        self.debts = {}  # For each kind that ever fired, the requests too old to settle it.

    def assess(self, spec, role, facts, requests):
        """The step and its result, which has the facts."""
        self.assessed, self.facts = True, facts
        self.fired = {k for k, t in triggers(spec, role).items() if holds(t, facts) is not False}
        self.debts |= dict.fromkeys(self.fired, requests)
        self.past.append(Step("assess", facts, self.fired))
        return "allow"

    def owed(self, spec, role, requests, settling=("accepted",)):
        """An acceptance that is marked as wrong counts as a rejection."""
        requests = [r for r in requests if not r.corrected or "rejected" in settling]
        return {
            kind
            for kind, old in self.debts.items()
            if kind in triggers(spec, role)
            and not any(r.kind == kind and r.status in settling and r not in old for r in requests)
        }

    def triggers(self, spec, role):
        return [Trigger(each, self.past) for each in role_of(spec, role).get("hitl_handoffs", [])]

    def using(self, spec, role, requests, tool, values, is_good, again=None):
        """The values that hold a call, by kind, and the acceptances that it uses.

        `again` is the call's own request, if it has been made: it has only what it took then.
        """
        owed, held, uses = self.owed(spec, role, requests), {}, []
        others = [r for r in requests if r.uses and r is not again]
        others = [r for r in others if r.call["tool"].lower() == tool.lower()]
        live = [r for r in others if r.resumed or r.status in ("pending", "accepted", "allowed")]
        used = [acceptance for r in live for acceptance in r.uses]

        def is_free(request):
            return request not in used and (not again or request in again.uses) and is_good(request)

        for trigger in self.triggers(spec, role):
            holding, using = trigger.judge(values, trigger.kind in owed, is_free)
            held |= {} if holding is None else {trigger.kind: holding}
            uses += using
        return held, uses

    def pay(self, spec, role, facts, requests, good):
        """`good` are the acceptances that it could use, oldest first."""
        if not self.assessed or self.owed(spec, role, requests):
            return "deny"
        used, known, in_doubt = [], facts, False
        while True:
            left = {
                k: t for k, t in triggers(spec, role).items() if k not in {r.kind for r in used}
            }
            seen = self.facts | known
            due = {k for k, t in left.items() if k in self.fired or holds(t, seen) is not False}
            # A step that needs no acceptance still uses up one that fits it.
            wanted = due or (() if used else left)
            fitting = [r for r in good if r.kind in wanted and fits(r, facts, known)]
            if not fitting:
                break
            used.append(fitting[0])
            known = fitting[0].values | known
            if due:
                in_doubt |= self._in_doubt(fitting[0], left[fitting[0].kind], facts)
        if due or in_doubt:
            return "deny"
        for request in used:
            request.resumed = request.spent = True
        self.facts = {}
        self.past.append(Step("pay", facts, set()))
        return "allow"

    def _in_doubt(self, request, trigger, facts):
        """The step leaves out a value that the trigger read, and that was approved as another."""
        read = re.findall(r"\w+", trigger)
        return any(
            name in read and name not in facts and self.facts.get(name, value) != value
            for name, value in request.values.items()
        )


def fits(request, facts, known):
    """The step states each edited value, and nothing known of it differs from what was approved."""
    return all(
        facts.get(name, request.sent[name]) == value == known.get(name, value)
        for name, value in request.values.items()
    )
