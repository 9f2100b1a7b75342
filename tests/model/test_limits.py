"""Generated histories of rate limits and budgets go through the real gate and the model."""

import json
from collections import Counter
from itertools import count
from random import Random

import pytest

from handoffs.actions.sweeping import sweep
from tests import cast
from tests.gate.helpers import Bot, ok, vote
from tests.model.evaluator import seeds
from tests.model.playing import agree, choose
from tests.model.reference.limits import Limits

_workflows = count()


def spec_of(model):
    rule = {
        "tool_id": "pay",
        "invocation_rule": "human-approval",
        "ask_when": "arguments.amount > 5",
    }
    limits = [{"target": {"attributes": {name: most}}} for name, most in model.limits.items()]
    delegation = {
        "rules": [{"id": "large", "target_roles": ["worker"], "condition": "amount > 5"}],
        "budget": model.budget,
        "default_timeout": "30 d",
    }
    lead = {
        "role_id": "lead",
        "tool_authorities": [rule],
        "policies": [{"id": "pace", "type": "rate_limit", "rules": limits}],
        "edges": ["worker"],
        "delegation": delegation,
    }
    return {
        "slas": {"desk": {"team": "desk", "within": f"{model.expiry} min", "expire_after": "0 s"}},
        "oversight": "desk",
        "agent_roles": [lead, {"role_id": "worker"}],
    }


class Site:
    """Has a method for each of the model's."""

    def __init__(self, api, spec, desk):
        self.workflow, self.desk, self.checks = f"limits-{next(_workflows)}", desk, {}
        cast.apply(json.dumps(spec | {"workflow": self.workflow}))
        self.lead, self.worker = (Bot(api, self.workflow, role) for role in ("lead", "worker"))
        self.last = None

    def state(self):
        listed = ok(self.lead.get("/handoffs", status="pending"))["items"]
        pending = {handoff["id"] for handoff in listed}
        return [n for n, check in self.checks.items() if check["handoff"] in pending]

    def call(self, number, run, amount):
        self.last = self.checks[number] = self.lead.call("pay", {"amount": amount}, run_id=run)
        return self.last["verdict"]

    def delegate(self, number, run, amount):
        self.last = self.lead.delegate("worker", run_id=run, facts={"amount": amount})
        self.checks[number] = self.last
        self.worker.lease()
        return self.last["verdict"]

    def vote(self, number, approve):
        check = self.checks[number]
        answer = vote(self.desk, check["handoff"], "approve" if approve else "reject")
        self.last = answer.text
        if "to" in check:
            return bool(self.worker.lease())
        return ok(answer)["status"] == "accepted"

    def resume(self, number):
        answer = self.lead.resume(self.checks[number]["handoff"])
        self.last = answer.text
        return answer.status_code != 429 and bool(ok(answer)["resume"])

    def cancel(self, number):
        check = self.checks[number]
        path = f"/delegations/{check['id']}" if "to" in check else f"/handoffs/{check['handoff']}"
        ok(self.lead.post(f"{path}/cancel"))

    def deliver(self, number, amount):
        body = {"deliverable": "Done", "tokens": amount, "cost": amount}
        ok(self.worker.answer(self.checks[number], "deliverable", **body))

    def wait(self, minutes):
        sweep()


def draw(rng, model, number):
    sent = {"number": number, "run": f"run-{number // 15}", "amount": rng.choice([1, 6 + number])}
    events = [(10, "call", sent), (8, "delegate", sent)]
    events += [(6, "wait", {"minutes": rng.choice([7, 35, 35, 65, 65, 800])})]
    for status, weight, name, more in [
        ("pending", 6, "vote", {"approve": rng.random() < 0.8}),
        ("accepted", 3, "resume", {}),
        ("open", 6, "deliver", {"amount": rng.choice([0, 5, 10])}),
        ("pending", 1, "cancel", {}),
        ("open", 1, "cancel", {}),
    ]:
        if numbers := [n for n, request in model.requests.items() if request.status == status]:
            events.append((weight, name, {"number": rng.choice(numbers), **more}))
    return choose(rng, *events)


@pytest.fixture
def play_limits(api):
    desk = api(cast.make_user("desk@example.org", "desk"))

    def play(seed):
        rng = Random(seed)
        limits = {"max_per_hour": rng.randint(1, 3), "max_per_run": rng.randint(2, 4)}
        budget = {"max_concurrent": rng.randint(2, 3), "max_daily": rng.randint(3, 8)}
        budget[rng.choice(["max_tokens", "max_cost"])] = rng.choice([10, 20])
        model = Limits(limits, budget, expiry=rng.choice([50, 200]))
        site = Site(api, spec := spec_of(model), desk)
        return agree(model, site, lambda n: draw(rng, model, n), 70, seed=seed, spec=spec)

    return play


def test_limits_and_budgets_agree_with_the_model(play_limits):
    seen = Counter(event for seed in seeds(4) for event in play_limits(seed))
    print(seen)
    for name in "call", "delegate":
        assert all(seen[name, verdict] for verdict in ("allow", "pending", "deny"))
