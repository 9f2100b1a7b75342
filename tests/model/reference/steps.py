"""A process of two steps, `assess` and then `pay`, with handoffs between them.

See "Steps" in docs/build/roles.md.
"""

import re

from tests.model.reference.conditions import holds
from tests.model.reference.rules import role_of


def triggers(spec, role):
    return {h["handoff_id"]: h["trigger"] for h in role_of(spec, role).get("hitl_handoffs", [])}


def fires(trigger, arguments):
    """A call fires only a trigger whose value it states. Every generated one reads `amount`."""
    return trigger != "always" and "amount" in arguments and holds(trigger, arguments) is not False


def approves(request, facts):
    stands = request.status == "accepted" and not (request.corrected or request.erased)
    return stands and all(facts.get(name, value) == value for name, value in request.values.items())


class Run:
    def __init__(self):
        self.assessed = False
        self.facts = {}  # Of the latest assessment, until a payment.
        self.fired = set()  # On the latest assessment.
        self.paid = False  # Since the latest assessment.
        self.debts = {}  # For each kind that ever fired, the requests too old to settle it.
        self.firings = []  # Each time: the kinds, the facts, and the requests too old to settle it.

    def assess(self, spec, role, facts, requests):
        """The step and its result, which has the facts."""
        self.assessed, self.facts, self.paid = True, facts, False
        self.fired = {k for k, t in triggers(spec, role).items() if holds(t, facts) is not False}
        self.debts |= dict.fromkeys(self.fired, requests)
        self.firings.append((self.fired, facts, requests))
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

    def holding_calls(self, spec, role, requests, values):
        """Those that are owed, or that hold a call with these arguments though none is owed."""
        owed = self.owed(spec, role, requests)
        for kind, trigger in triggers(spec, role).items():
            own = [r for r in requests if r.kind == kind]
            if fires(trigger, values):
                waits = not any(approves(r, values) for r in own)
            elif kind in self.fired and not self.paid:  # It may be accepted only for other values.
                stated = self.facts | values
                cases = self.facts, {} if holds(trigger, stated) is False else stated
                own = [r for r in own if r not in self.debts[kind]]
                waits = not any(approves(r, facts) for r in own for facts in cases)
            else:
                waits = False
            owed |= {kind} if waits else set()
        return owed

    def needed(self, kind, trigger, requests, values):
        """The acceptances of which a call must use one, latest first. None if it needs none."""
        own = [r for r in reversed(requests) if r.kind == kind and approves(r, {})]
        if fires(trigger, values):
            return [r for r in own if approves(r, values)]
        if trigger == "always" and "amount" not in values:
            return None  # Nothing ties it to what was approved.
        for kinds, facts, old in self.firings:
            if kind not in kinds and holds(trigger, facts | values) is False:
                own = [r for r in own if r not in old]
        is_below = trigger != "always" and "amount" in values
        if not own or (is_below and not self.is_cut(kind, requests)):
            return None
        return [r for r in own if approves(r, values)]

    def is_cut(self, kind, requests):
        """Whether its latest acceptance edited the amount, and no assessment has cleared that."""
        own = [r for r in requests if r.kind == kind and approves(r, {})]
        if not own or any(kind not in kinds and own[-1] in old for kinds, _, old in self.firings):
            return False
        return own[-1].values.get("amount") != own[-1].sent.get("amount")

    def using(self, spec, role, requests, tool, values, is_good, again=None):
        """The kinds that hold a call, and the acceptances that it uses in place of others.

        `again` is the call's own request, if it has been made: it has only what it took then.
        """
        owed, uses = self.holding_calls(spec, role, requests, values), []
        others = [r for r in requests if r.uses and r is not again]
        others = [r for r in others if r.call["tool"].lower() == tool.lower()]
        live = [r for r in others if r.resumed or r.status in ("pending", "accepted", "allowed")]
        used = [acceptance for r in live for acceptance in r.uses]
        for kind, trigger in triggers(spec, role).items():
            needed = self.needed(kind, trigger, requests, values)
            if kind not in owed and needed is not None:
                free = [r for r in needed if r not in used and (not again or r in again.uses)]
                free = list(filter(is_good, free))
                uses += free[:1]
                owed |= set() if free else {kind}
        return owed, uses

    def stated(self, kind, requests):
        """The facts of each firing that no acceptance has settled."""
        good = [r for r in requests if (r.kind, r.status, r.corrected) == (kind, "accepted", False)]
        return [
            facts
            for fired, facts, old in self.firings
            if kind in fired and all(r in old for r in good)
        ]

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
        self.facts, self.paid = {}, True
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
