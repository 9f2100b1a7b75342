"""A process of two steps, `assess` and then `pay`, with handoffs between them.

See "Steps" in docs/build/roles.md.
"""

from itertools import product

from tests.model.reference.conditions import holds
from tests.model.reference.rules import role_of


def triggers(spec, role):
    return {h["handoff_id"]: h["trigger"] for h in role_of(spec, role).get("hitl_handoffs", [])}


class Run:
    def __init__(self):
        self.assessed = False
        self.facts = {}  # Of the assessments since the last payment.
        self.fired = set()  # On the latest assessment.
        self.owed = {}  # For each kind, the requests that are too old to settle it.

    def assess(self, spec, role, facts, requests):
        """The step and its result, which has the facts."""
        self.assessed, self.facts = True, self.facts | facts
        self.fired = {k for k, t in triggers(spec, role).items() if holds(t, facts) is not False}
        self.owed |= dict.fromkeys(self.fired, requests)
        return "allow"

    def settle(self, request):
        if request not in self.owed.get(request.kind, [request]):
            del self.owed[request.kind]

    def unanswered(self, requests):
        return any(
            not any(r.kind == kind and r.status == "rejected" and r not in old for r in requests)
            for kind, old in self.owed.items()
        )

    def pay(self, spec, role, facts, requests):
        guards = triggers(spec, role)
        if not self.assessed or self.owed.keys() & guards.keys():
            return "deny"
        good = [r for r in requests if r.status == "accepted" and not r.spent]
        for choice in product(*([*(r for r in good if r.kind == k), None] for k in guards)):
            chosen = [request for request in choice if request]
            approved = chosen[0].values if chosen else {}
            seen = self.facts | approved | facts
            locked = self.fired | {k for k, t in guards.items() if holds(t, seen) is not False}
            if locked & guards.keys() <= {r.kind for r in chosen} and all(
                r.values == approved and as_approved(r, facts) for r in chosen
            ):
                for request in chosen:
                    request.resumed = request.spent = True
                self.facts = {}
                return "allow"
        return "deny"


def as_approved(request, facts):
    return all(
        facts.get(name, request.sent[name]) == value for name, value in request.values.items()
    )
