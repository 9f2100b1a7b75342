"""Generated histories of plans, grants and caps go through the real gate and the model."""

import json
from collections import Counter
from datetime import timedelta
from itertools import count
from random import Random
from uuid import UUID

import pytest

from handoffs.accounts.models import Team
from handoffs.actions.deciding import decide_handoff
from handoffs.actions.sweeping import sweep
from handoffs.audit.restoring import mark_restored, release_hold
from handoffs.domain.votes import Vote
from handoffs.models import Event
from roles_app.actions import plans
from roles_app.actions.rate_limits import reset_limits
from tests import cast
from tests.gate.helpers import Bot, ok, vote
from tests.model.evaluator import seeds
from tests.model.playing import agree, choose
from tests.model.reference.autonomy import Autonomy, DeclaredPlan
from tests.model.reference.conditions import Condition

ASKS = {"invocation_rule": "human-approval", "sla_ref": "desk", "editable": ["amount"]}
SPOT_CHECKS, REVIEWS = 0.5, 0.25
CAPS = [
    {"value": 70, "per": "run"},
    {"value": 40, "per": "hour", "by": "arguments.to"},
    {"value": 1000, "per": "run"},
]
_workflows = count()


def amount(order, number):
    return Condition.of((order, "amount", number), "arguments.")


def spec_of(rng):
    rule = {"tool_id": "pay", **ASKS, "deny_when": amount(">", 8)}
    rule["autonomy"] = {
        "when": amount("<=", 7),
        "after": rng.choice([1, 2]),
        "sample": f"{SPOT_CHECKS:.0%}",
    }
    rule["grants"] = {"any": ["note"], "at_most": ["amount"], "max_uses": 2}
    rule["review_sample"] = {"rate": f"{REVIEWS:.0%}", "sla_ref": "desk - 900 h"}
    wider = {"tool_id": "p*", **ASKS, "ask_when": amount("==", 3)}
    target = {"type": "tool", "pattern": "pay"}
    asks = {"id": "r", "action": "deny", "target": target, "condition": amount("==", 5)}
    policy = {"id": "ask", "type": "confirmation_required", "rules": [asks]}
    return {
        "slas": {"desk": {"team": "desk", "within": "1 h", "expire_after": "0 s"}},
        "oversight": "desk",
        "tools": [{"id": "pay", "effect": "write", "targets": [], "operations": []}],
        "agent_roles": [
            {"role_id": "worker", "tool_authorities": [rule, wider], "policies": [policy]}
        ],
    }


class Site:
    """Has a method for each of the model's."""

    def __init__(self, api, model, people, monkeypatch):
        self.workflow, self.cap, self.last = f"autonomy-{next(_workflows)}", model.cap, None
        self.handoffs, self.reviews = {}, {}
        self.clerk, self.manager = people
        self.desk, self.office, self.patch = api(self.clerk), api(self.manager), monkeypatch.setattr
        self.apply(model.spec)
        self.bots = {name: Bot(api, self.workflow, "worker") for name in "ab"}
        self.leave_team(on=False)

    def state(self):
        found = [ok(bot.get("/autonomy"))["items"][0] for bot in self.bots.values()]
        counts = [
            (p["state"] == "sampling", p["streak"], p["reviewed"], p["unreviewed"]) for p in found
        ]
        return counts, list(self.reviews)

    def call(self, number, agent, run, arguments, version, drawn, sampled):
        self.patch(plans, "is_drawn", {SPOT_CHECKS: drawn, REVIEWS: sampled}.get)
        check = self.bots[agent].call("pay", arguments, run_id=run, agent_version=version)
        self.last = check
        if check["handoff"]:
            self.handoffs[number] = check["handoff"], self.bots[agent]
        waiting = {"workflow": self.workflow, "kind": "review:pay", "status": "pending"}
        for review in ok(self.office.get("/handoffs", **waiting))["items"]:
            if review["id"] not in self.reviews.values():
                assert review["payload"] == arguments
                self.reviews[number] = review["id"]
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
        if how == "slip":
            ok(self.desk.post(f"/handoffs/{id}/withdraw", {"reason": "A slip"}))
        else:
            ok(bot.resume(id))
        return "ok"

    def review(self, number, outcome):
        ok(vote(self.desk, self.reviews.pop(number), outcome))

    def wait(self, minutes):
        sweep()

    def pause(self, on):
        if on:
            body = {"workflow": self.workflow, "reason": "Looping"}
            self.paused = f"/pauses/{ok(self.office.post('/pauses', body), 201)['id']}"
        else:
            self.office.request("DELETE", self.paused).raise_for_status()

    def leave_team(self, on):
        self.clerk.teams.set([] if on else Team.objects.filter(slug="desk"))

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
        role, cap = spec["agent_roles"][0], {"of": "arguments.amount", **self.cap}
        rules = [{"target": {"pattern": "pay", "attributes": {"max_sum": cap}}}]
        role = role | {
            "policies": [*role["policies"], {"id": "cap", "type": "action_limit", "rules": rules}]
        }
        cast.apply(json.dumps(spec | {"workflow": self.workflow, "agent_roles": [role]}))


class DeclaredSite(Site):
    def state(self):
        """The model counts all that were accepted at once, and the site not those it reopened."""
        counts, reviews = super().state()
        reopened = Event.objects.filter(type="handoff.reopened")
        for at, bot in enumerate(self.bots.values()):
            own = [id for id, opener in self.handoffs.values() if opener is bot]
            counts[at] = (*counts[at][:3], counts[at][3] + reopened.filter(handoff__in=own).count())
        return counts, reviews

    def call(self, number, agent, run, arguments, version, drawn, recommends):
        self.patch(plans, "is_drawn", lambda share: drawn)
        advice = {"outcome": "approve" if recommends else "reject", "rationale": "By the rules"}
        sent = {"kind": "pay", "payload": arguments, "recommendation": advice}
        answer = self.bots[agent].send("/handoffs", run_id=run, agent_version=version, **sent)
        self.last = answer.text
        if answer.status_code == 409:
            return "deny"
        self.handoffs[number] = ok(answer, 201)["id"], self.bots[agent]
        return (answer.data["decision"] or {}).get("decision_origin", "pending")

    def resume(self, number):
        id, bot = self.handoffs[number]
        return bool(bot.resume(id).data["resume"])

    def apply(self, spec):
        plan = spec["agent_roles"][0]["tool_authorities"][0]["autonomy"]
        kind = {
            "handoff_id": "pay",
            "payload_to_human": [{"name": "amount", "editable": True}, "to", "note"],
            "resume_branch": "file",
            "autonomy": plan | {"when": plan["when"].removeprefix("arguments.")},
        }
        changes = {
            "workflow": self.workflow,
            "steps": [{"id": "file", "irreversible": False}],
            "agent_roles": [{"role_id": "worker", "owned_units": "file", "hitl_handoffs": [kind]}],
        }
        cast.apply(json.dumps(spec | changes))


def draw(rng, model, site, number):
    declared, calls = type(model) is DeclaredPlan, model.calls
    amounts = [-4, 1, 2, 2, 2, 3, 4, 4, 5, 8, 9]
    arguments = {"amount": rng.choice(amounts), "to": rng.choice("xxxxxXy"), "note": number}
    call = {
        "number": number,
        "agent": rng.choice("aaaaab"),
        "run": rng.choice(["r1", "r1", "r1", "r2"]),
        "arguments": arguments,
        "version": "next" if rng.random() < 0.02 else None,
        "drawn": rng.random() < 0.3,
    } | ({"recommends": rng.random() < 0.9} if declared else {"sampled": rng.random() < 0.4})
    stopped = [c.sent for c in calls.values() if c.stopped]
    if stopped and rng.random() < 0.15 and sum(c.sent == stopped[-1] for c in calls.values()) < 3:
        call["arguments"] = stopped[-1]
    events = [(30, "call", call), (0.5, "reset", {}), (0.5, "restore", {})]
    events += [(1, "apply", {"spec": spec_of(rng)}), (2, "wait", {"minutes": rng.choice([35, 65])})]
    if model.is_paused or model.giver_has_left:
        return choose(
            rng, events[0], (30, "pause" if model.is_paused else "leave_team", {"on": False})
        )
    events += [(0.5, "pause", {"on": True}), (1, "leave_team", {"on": True})]
    hows = {
        "approve": 16,
        "grant": 3 * (not declared),
        "bulk": 1,
        "edit": 1,
        "reject": 1,
        "slip": 1,
    }
    [how] = rng.choices(list(hows), list(hows.values()))
    for weight, name, fits, more in [
        (40, "vote", lambda n: calls[n].status == "pending", {"how": how}),
        (3, "cancel", lambda n: calls[n].status == "pending", {}),
        (1, "revoke", lambda n: calls[n].uses_left, {}),
        (
            1,
            "correct",
            lambda n: n in site.handoffs and calls[n].status == "done" and not calls[n].stopped,
            {},
        ),
        (6, "review", lambda n: n in model.reviews, {"outcome": rng.choice(["right", "wrong"])}),
        (8, "resume", lambda n: calls[n].status in ("earned", "reopened"), {}),
    ]:
        if numbers := list(filter(fits, calls)):
            events.append((weight, name, {"number": rng.choice(numbers), **more}))
    return choose(rng, *events)


@pytest.fixture
def play_autonomy(api, manager, monkeypatch):
    people = cast.make_user("desk@example.org", "desk"), manager

    def play(seed):
        """Every fourth seed has its plan on a declared handoff."""
        kinds, rng = (
            (DeclaredPlan, DeclaredSite) if seed % 4 == 3 else (Autonomy, Site),
            Random(seed),
        )
        model = kinds[0](spec := spec_of(rng), rng.choice(CAPS))
        site = kinds[1](api, model, people, monkeypatch)
        about = {"seed": seed, "spec": spec, "cap": model.cap, "pace": timedelta(milliseconds=1)}
        return agree(model, site, lambda number: draw(rng, model, site, number), 80, **about)

    return play


def test_plans_grants_reviews_and_caps_agree_with_the_model(play_autonomy):
    seen = Counter(event for seed in seeds(4) for event in play_autonomy(seed))
    print(seen)
    assert all(seen["call", answer] for answer in ("earned", "granted", "pending", "deny"))
    assert min(seen["review", None], seen["resume", True]) > 0
