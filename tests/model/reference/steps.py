"""A process of two steps, `assess` and then `pay`, with handoffs between them.

See "Steps" in docs/build/roles.md.
"""

import re

from tests.model.reference.conditions import holds
from tests.model.reference.rules import role_of


def triggers(spec, role):
    return {h["handoff_id"]: h["trigger"] for h in role_of(spec, role).get("hitl_handoffs", [])}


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

    def holding_calls(self, spec, role, requests, call):
        """Those that are owed, and those that were accepted only for other values."""

        def answers(request, facts):
            stands = request.status == "accepted" and not (request.corrected or request.erased)
            same = all(facts.get(name, value) == value for name, value in request.values.items())
            return stands and same and request not in self.debts[request.kind]

        def cases(kind):
            stated = self.facts | call.get("facts", {}) | call["arguments"]
            return self.facts, {} if holds(triggers(spec, role)[kind], stated) is False else stated

        return self.owed(spec, role, requests) | {
            kind
            for kind in self.fired & triggers(spec, role).keys()
            if "run_id" in call and not self.paid
            if not any(answers(r, f) for r in requests if r.kind == kind for f in cases(kind))
        }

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
