"""Several invoices in one run, with no event but those that decide whether a call is held."""

from collections import Counter
from datetime import timedelta
from random import Random

import pytest

from tests.cast import make_user
from tests.model.evaluator import explain, seeds
from tests.model.generate import maybe
from tests.model.playing import agree, choose
from tests.model.reference.conditions import Condition, holds
from tests.model.reference.payments import Payments
from tests.model.site import Site

LENGTH = 30
LARGE, RISKY = (">", "amount", 500), (">", "risk", 1)
UNSURE = ("in", "band", ["low", "unknown"])
TRIGGERS = [LARGE, UNSURE, RISKY, LARGE, ("||", LARGE, UNSURE), None]
VALUES = {
    "invoice": [1, 1, 2, 2, 3],
    "amount": [20, 450, 900, 900, 5000],
    "band": ["high", "high", "low"],
    "risk": [0, 2, 3],  # No payload has it.
}


def handoff(rng, tree):
    trigger = Condition.of(tree) if tree else "always"
    fields = [{"name": "invoice", "optional": True}, {"name": "amount", "editable": True}]
    return {
        "handoff_id": "check",
        "step": "assess",
        "trigger": trigger,
        "payload_to_human": fields + ["band"] * ("band" in trigger and rng.random() < 0.5),
        "outcomes": [
            {"id": "approve"},
            {"id": "reject"},
            {"id": "spread", "resume_branch": "plan"},
        ],
        "resume_branch": "pay",
        "sla_ref": "clerks - 8 h",
    }


def spec(handoff):
    payer = {
        "role_id": "payer",
        "owned_units": ["assess", "pay", "plan"],
        "tool_authorities": [
            {"tool_id": t, "invocation_rule": "confirm"} for t in ("wire", "book")
        ],
        "hitl_handoffs": [handoff],
    }
    steps = [{"id": "assess", "next": ["pay", "plan"]}, {"id": "pay"}, {"id": "plan"}]
    return {"steps": steps, "agent_roles": [payer]}


def vary(rng, values, chance):
    """As a sloppy agent might repeat them."""
    values = dict(values)
    for name in list(values):
        if rng.random() < chance:
            del values[name]
        elif rng.random() < chance / 2:
            values[name] = rng.choice(VALUES[name])
        elif name == "invoice" and rng.random() < chance / 2:
            values[name] = rng.choice([invoice(values), None])
    return values


def draw(rng, model, number):
    """Mostly what a working agent would do next, about something that the run has seen."""
    trigger = model.trigger
    names = [name for name in VALUES if name in {"invoice", "amount", *trigger.reads}]
    fresh = {name: rng.choice(VALUES[name]) for name in names}
    assessed = [step for step in trigger.steps if step.step == "assess"]
    latest = assessed[-1].sent if assessed else fresh
    unasked = any(s.fired and not trigger.since(s, trigger.handoffs) for s in assessed)
    approved = [trigger.filled(r.values) for r in trigger.handoffs if r.is_accepted]
    approved = approved[-2:] + [values | {"risk": 4} for values in approved[-1:] if "risk" in names]
    known = rng.choice([fresh, latest, *approved * 2, *(each.sent for each in model.past[-2:])])
    unsettled = [each.sent for each in trigger.questions() if trigger.waits_for(each.sent)]
    asked = vary(rng, latest if unasked else rng.choice([known, *unsettled]), 0.05)
    payload = {n: v for n, v in (fresh | asked).items() if n in trigger.fields}
    if "invoice" not in asked:
        del payload["invoice"]

    pending = [n for n, r in model.requests.items() if r.status == "pending"]
    handoffs = [n for n in pending if model.requests[n].kind]
    chosen = rng.choice(handoffs * 4 + pending[-2:] or [None])
    outcome = rng.choice(["approve"] * 6 + ["reject"] * 2 + ["spread"] * (chosen in handoffs))
    may_edit = outcome == "approve" and chosen in handoffs
    edits = maybe(rng, 0.3 * may_edit, amount=rng.choice([100, 450, 900]))
    call = {"tool": rng.choice(["wire"] * 3 + ["book"]), "arguments": vary(rng, known, 0.2)}
    return choose(
        rng,
        (4, "assess", {"facts": vary(rng, fresh, 0.07)}),
        (25 if unasked else 3, "ask", {"number": number, "payload": payload}),
        (
            20 if handoffs else 2 * bool(pending),
            "vote",
            {"number": chosen, "outcome": outcome, "edits": edits},
        ),
        (bool(pending), "cancel", {"number": chosen}),
        (10, "call", {"number": number, **call}),
        (3, "pay", {"facts": vary(rng, known, 0.2)}),
    )


class Payer:
    """The real gate, with a method for each of the model's. It keeps what it sent and was told."""

    def __init__(self, site):
        self.site, self.requests = site, {}
        self.allowed = []  # Each call's tool and arguments, and the requests as they stood.

    @property
    def last(self):
        return self.site.last

    def state(self):
        return {number: request["status"] for number, request in self.requests.items()}

    def assess(self, facts):
        return self.site.assess("payer", "run", facts)

    def pay(self, facts):
        return self.site.pay("payer", "run", facts)

    def ask(self, number, payload):
        status = self.site.ask(number, "payer", "run", "check", payload)
        self.requests[number] = {"values": payload, "status": status, "is_call": False}
        return status

    def call(self, number, tool, arguments):
        call = {"run_id": "run", "tool": tool, "arguments": arguments}
        verdict = self.site.call(number, "payer", call, confirmed=True)
        if verdict == "allow":
            self.allowed.append((tool, arguments, [*self.requests.values()]))
        else:
            self.requests[number] = {"values": arguments, "status": verdict, "is_call": True}
        return verdict

    def vote(self, number, outcome, edits):
        answer = self.site.decide(number, "ann", outcome, edits)
        assert answer, self.last
        values = self.requests[number]["values"] | edits
        news = {"values": values, "status": answer["status"], "outcome": outcome}
        self.requests[number] = self.requests[number] | news

    def cancel(self, number):
        self.site.cancel(number)
        self.requests[number] = self.requests[number] | {"status": "ended"}


def is_yes(request):
    return request.get("outcome") == "approve" and not request["is_call"]


def invoice(values):
    return None if values.get("invoice") is None else str(values["invoice"])


def broken_promises(trigger, allowed):
    """What a user counts on of the calls that ran unasked. This needs no model."""
    fired = Counter()
    for tool, arguments, requests in allowed:
        for at, request in enumerate(requests):
            case = invoice(request["values"])
            if request["status"] == "rejected" and case and invoice(arguments) in (case, None):
                later = (r["values"] for r in requests[at:] if is_yes(r))
                if not {case, invoice(arguments)} & set(map(invoice, later)):
                    yield "A no holds its invoice, whatever a call leaves out", arguments
        if trigger != "always" and holds(trigger, arguments):
            shown = {n: arguments[n] for n in ("invoice", "amount") if n in arguments}
            fired[key := (tool, repr(shown))] += 1
            approved = (r["values"] for r in requests if is_yes(r))
            if fired[key] > sum(all(v.get(n) == shown[n] for n in shown) for v in approved):
                yield "Each call that fires the trigger has a yes of its own", arguments


@pytest.fixture
def play_payments(api):
    people = {"ann": api(make_user("ann@example.org", "clerks"))}
    reader = api(make_user("manager@example.org", is_manager=True))

    def play(seed):
        rng = Random(seed)
        written = handoff(rng, TRIGGERS[seed % len(TRIGGERS)])
        model, payer = Payments(written), Payer(Site(api, spec(written), people, reader))
        about = {"seed": seed, "handoff": written}
        try:
            return agree(
                model,
                payer,
                lambda number: draw(rng, model, number),
                LENGTH,
                pace=timedelta(seconds=1),
                **about,
            )
        finally:
            broken = [*broken_promises(written["trigger"], payer.allowed)]
            assert not broken, explain(**about, broken=broken, requests=payer.requests)

    return play


def test_the_gate_and_the_model_hold_the_same_calls(play_payments):
    seen = Counter()
    for seed in seeds(8):
        seen.update(play_payments(seed))
    print(seen)
    assert min(seen[each] for each in [("call", "allow"), ("call", "pending"), ("pay", "allow")])
