"""Generated histories of plans, grants and caps go through the real gate and the model."""

import json
from collections import Counter
from itertools import count
from random import Random
from uuid import UUID

import pytest

from handoffs.actions.deciding import decide_handoff
from handoffs.audit.restoring import mark_restored, release_hold
from handoffs.domain.votes import Vote
from roles_app.actions import autonomy, grants, plans
from roles_app.actions.rate_limits import reset_limits
from tests import cast
from tests.gate.helpers import Bot, ok, vote
from tests.model.reference.autonomy import Autonomy
from tests.model.reference.conditions import Condition

ASKS = {"invocation_rule": "human-approval", "sla_ref": "desk - 1 h", "editable": ["amount"]}
_workflows = count()


def amount(order, number):
    return Condition.of((order, "amount", number), "arguments.")


def spec_of(rng):
    rule = {"tool_id": "pay", **ASKS, "deny_when": amount(">", 8)}
    rule["autonomy"] = {
        "when": amount("<=", 7),
        "after": rng.choice([1, 2]),
        "sample": "50%",
    }
    rule["grants"] = {"any": ["note"], "at_most": ["amount"], "max_uses": 2}
    wider = {"tool_id": "p*", **ASKS, "ask_when": amount("==", 3)}
    target = {"type": "tool", "pattern": "pay"}
    asks = {"id": "r", "action": "deny", "target": target, "condition": amount("==", 5)}
    policy = {"id": "ask", "type": "confirmation_required", "rules": [asks]}
    return {
        "oversight": "desk - 1 h",
        "tools": [{"id": "pay", "effect": "write", "targets": [], "operations": []}],
        "agent_roles": [
            {"role_id": "worker", "tool_authorities": [rule, wider], "policies": [policy]}
        ],
    }


class Site:
    """Has a method for each of the model's."""

    def __init__(self, api, spec, cap, people, monkeypatch):
        self.workflow, self.cap, self.handoffs = f"autonomy-{next(_workflows)}", cap, {}
        self.clerk, self.manager = people
        self.desk, self.office, self.patch = api(self.clerk), api(self.manager), monkeypatch.setattr
        self.apply(spec)
        self.bots = {name: Bot(api, self.workflow, "worker") for name in "ab"}

    def state(self, agent):
        [plan] = ok(self.bots[agent].get("/autonomy"))["items"]
        return plan["state"], plan["streak"], plan["reviewed"], plan["unreviewed"]

    def call(self, number, agent, run, arguments, version, drawn):
        self.patch(plans, "is_drawn", lambda share: drawn)
        check = self.bots[agent].call("pay", arguments, run_id=run, agent_version=version)
        if check["handoff"]:
            self.handoffs[number] = check["handoff"], self.bots[agent]
        return check["code"] if check["verdict"] == "allow" else check["verdict"]

    def vote(self, number, how):
        id, bot = self.handoffs[number]
        asked = ok(bot.get(f"/handoffs/{id}"))["payload"]["amount"]
        said = {"edit": {"edits": {"amount": asked - 1}}, "grant": {"grant": True}}.get(how, {})
        if how == "bulk":
            decide_handoff(
                UUID(id), Vote(outcome="approve"), actor=cast.caller(self.clerk), bulk=True
            )
        elif not vote(self.desk, id, "reject" if how == "reject" else "approve", **said).is_success:
            return "refused"
        ok(bot.resume(id))
        return "ok"

    def cancel(self, number):
        id, bot = self.handoffs[number]
        ok(bot.post(f"/handoffs/{id}/cancel"))

    def revoke(self, number):
        ok(self.desk.post(f"/grants/{self.handoffs[number][0]}/revoke"))

    def correct(self, number):
        self.desk.post(f"/handoffs/{self.handoffs[number][0]}/correction", {"reason": "Wrong"})

    def reset(self):
        ok(self.office.post("/autonomy/pay/reset", {"workflow": self.workflow}))

    def restore(self):
        mark_restored(actor="test")
        release_hold(actor="test")
        reset_limits(actor="test")

    def apply(self, spec):
        role, cap = (
            spec["agent_roles"][0],
            {"of": "arguments.amount", "value": self.cap, "per": "run"},
        )
        rules = [{"target": {"pattern": "pay", "attributes": {"max_sum": cap}}}]
        role = role | {
            "policies": [*role["policies"], {"id": "cap", "type": "action_limit", "rules": rules}]
        }
        cast.apply(json.dumps(spec | {"workflow": self.workflow, "agent_roles": [role]}))


def draw(rng, model, site, number, corrected):
    pending = [n for n, call in model.calls.items() if call.status == "pending"]
    granted = [n for n, call in model.calls.items() if call.uses_left]
    done = [n for n in site.handoffs if model.calls[n].status == "done" and n not in corrected]
    arguments = {"amount": rng.choice([1, 2, 2, 2, 3, 4, 4, 5, 8, 9]), "to": rng.choice("xxxy")}
    call = {
        "number": number,
        "agent": rng.choice("aaaaab"),
        "run": rng.choice(["r1", "r1", "r1", "r2"]),
        "arguments": arguments | {"note": rng.randrange(20)},
        "version": "next" if rng.random() < 0.02 else None,
        "drawn": rng.random() < 0.3,
    }
    how = rng.choices(["approve", "grant", "bulk", "edit", "reject"], [16, 2, 1, 1, 1])[0]
    events = [(30, "call", call), (0.5, "reset", {}), (0.5, "restore", {})]
    events += [(1, "apply", {"spec": spec_of(rng)})]
    if pending:
        events += [(40, "vote", {"number": rng.choice(pending), "how": how})]
        events += [(3, "cancel", {"number": rng.choice(pending)})]
    events += [(1, "revoke", {"number": rng.choice(granted)})] if granted else []
    events += [(1, "correct", {"number": rng.choice(done)})] if done else []
    return rng.choices(events, [weight for weight, *_ in events])[0][1:]


@pytest.fixture
def play(api, manager, monkeypatch):
    people = cast.make_user("desk@example.org", "desk"), manager

    def play(seed):
        rng, past, corrected = Random(seed), [], set()
        spec, cap = spec_of(rng), rng.choice([70, 1000])
        model, site = Autonomy(spec, cap), Site(api, spec, cap, people, monkeypatch)
        for number in range(80):
            name, arguments = draw(rng, model, site, number, corrected)
            corrected |= {arguments["number"]} if name == "correct" else set()
            wanted, got = ((getattr(s, name)(**arguments), s.state("a")) for s in (model, site))
            past.append((name, arguments, got))
            assert got == wanted, "\n".join(map(str, [seed, *past]))
        assert site.state("b") == model.state("b")
        return [answer for *_, (answer, _) in past]

    return play


def test_plans_grants_and_caps_agree_with_the_model(play):
    seen = Counter(answer for seed in range(3) for answer in play(seed))
    assert min(seen[answer] for answer in ("earned", "granted", "pending", "deny")) > 0


@pytest.mark.parametrize(
    ("module", "name", "fault"),
    [
        (autonomy, "_mistake", lambda *_: None),
        (grants.grants, "is_within", lambda *_: True),
    ],
)
def test_the_model_finds_a_planted_fault(play, monkeypatch, module, name, fault):
    monkeypatch.setattr(module, name, fault)
    with pytest.raises(AssertionError, match="'call'"):
        list(map(play, range(3)))
