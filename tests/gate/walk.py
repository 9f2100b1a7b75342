"""Agents and a person who act at random through the API, and a tally of what they were told.

The tally knows the spec below and the documented rules, and nothing of how the gate keeps them.
"""

from collections import Counter, defaultdict
from contextlib import suppress
from datetime import timedelta
from itertools import count
from random import Random

from handoffs import clock
from handoffs.actions.sweeping import sweep
from handoffs.audit.restoring import mark_restored, release_hold
from handoffs.models import Event
from roles_app.actions.rate_limits import prune_uses, reset_limits
from roles_app.actions.sweeping import sweep_roles
from tests.cast import apply, make_user
from tests.gate.helpers import Bot, ok, vote

SEARCHES_A_MINUTE, WRITES_A_RUN, AT_ONCE = 2, 3, 2
SPEC = f"""
workflow: walk
oversight: desk
completion_owner: lead
slas: {{desk: {{team: desk, within: 10 min, expire_after: 10 min}}}}
steps:
  - {{id: assess, next: [pay]}}
  - {{id: pay, irreversible: true}}
agent_roles:
  - role_id: lead
    owned_units: [assess, pay]
    hitl_handoffs:
      - {{handoff_id: approve, step: assess, trigger: amount > 50, resume_branch: pay,
         payload_to_human: [{{name: amount, editable: true}}], sla_ref: desk}}
    tool_authorities:
      - {{tool_id: search, invocation_rule: auto}}
      - {{tool_id: write_note, invocation_rule: confirm, confirmed_by: aide}}
      - {{tool_id: write_check, invocation_rule: human-approval, editable: [amount],
         deny_when: arguments.amount > CEILING}}
    policies:
      - id: pace
        type: rate_limit
        rules:
          - id: searches
            action: deny
            target: {{type: tool, pattern: search,
                     attributes: {{max_per_minute: {SEARCHES_A_MINUTE}}}}}
      - id: total
        type: action_limit
        rules:
          - id: writes
            action: deny
            target: {{type: tool, pattern: "write_*", attributes: {{max_per_run: {WRITES_A_RUN}}}}}
    delegation:
      rules:
        - {{id: plain, task_patterns: [tidy], target_roles: [aide], autonomous: true}}
        - {{id: risky, task_patterns: [deploy], target_roles: [aide]}}
      budget: {{max_concurrent: {AT_ONCE}}}
      default_timeout: 15 min
      retry_policy: {{max_retries: 1}}
  - role_id: aide
"""
AMOUNTS = (40, 90)
GIVEN_BACK = ("refused", "timed_out", "rejected", "expired", "cancelled")
# Each move with its weight. A walk that keeps to one theme reaches its rarer states.
ALWAYS = {"decide": 12, "cancel": 1, "repeat": 3, "wait": 1, "restore": 1, "complete": 1}
THEMES = {
    "steps": {"assess": 4, "report": 3, "ask": 10, "pay": 14, "resume": 12, "restore": 3},
    "tools": {"search": 4, "write": 14, "resume": 10, "change_spec": 5, "complete": 3}
    | {"confirm": 6, "take_confirmation": 6, "lease": 1},
    "delegations": {"delegate": 10, "answer_delegation": 16, "take_delegation": 6, "lease": 3},
}
THEMES["everything"] = {move: weight for each in THEMES.values() for move, weight in each.items()}


class Walk:
    def __init__(self, api, seed):
        self.random, self.now, self.keys = Random(seed), clock.now(), count()
        self.ceiling, self.swept = 100, True
        apply(SPEC.replace("CEILING", str(self.ceiling)))
        self.lead, self.aide = Bot(api, "walk", "lead"), Bot(api, "walk", "aide")
        self.desk = api(make_user("desk@example.org", "desk"))
        self.runs, self.completed = ["r0"], set()
        self.seen = Counter()
        self.sent, self.steps, self.calls, self.delegations, self.searches = [], [], [], [], []
        self.handoffs = {}  # id: as it was opened
        self.accepted = {}  # id: the amount that the person let through
        self.credits = defaultdict(list)  # run: accepted amounts that no payment has used
        self.places = defaultdict(list)  # run: the calls that count towards its limit
        self.given, self.used = set(), set()  # leave that someone gave, and that an agent took
        self.paid, self.leases = set(), {}

    def go(self, theme, length):
        moves = ALWAYS | THEMES[theme]
        for move in self.random.choices(list(moves), list(moves.values()), k=length):
            self.do(getattr(self, move))
        self.do(self.wind_down)

    def do(self, move):
        self.now += timedelta(milliseconds=1)
        with clock.pretend(self.now), suppress(_NothingToPick):
            move()

    def pick(self, options):
        if not (recent := list(options)[-3:]):
            raise _NothingToPick
        return self.random.choice(recent)

    def post(self, bot, path, **body):
        key = f"key-{next(self.keys)}"
        response = bot.post(path, body, key=key)
        if response.is_success:
            self.sent.append((bot, path, body, key, response.data["id"]))
        return response

    def check(self, path, **body):
        """The answer, unless the run is over or people have refused this too often."""
        run = self.random.choice([*self.runs[-2:], *[self.runs[-1]] * 6])
        response = self.post(self.lead, path, run_id=run, **body)
        if response.status_code == 409:
            assert response.data["code"] in ("rejected_too_often", "run_completed")
            raise _NothingToPick
        answer = response.data
        if run in self.completed:
            assert answer.get("verdict") == "deny", "A completed run allowed something"
            self.seen["after the end"] += 1
            raise _NothingToPick
        self.seen[answer.get("code")] += 1
        if handoff := answer.get("handoff", answer["id"]):
            self.handoffs[handoff] = ok(self.lead.get(f"/handoffs/{handoff}"))
        return answer

    def assess(self):
        step = self.check("/steps", step="assess", facts={"amount": self.pick(AMOUNTS)})
        assert step["verdict"] == "allow"
        self.steps.append(step)
        if self.random.random() < 0.7:
            ok(self.lead.report(step))

    def report(self):
        self.lead.report(self.pick(self.steps))

    def ask(self):
        self.check("/handoffs", kind="approve", payload={"amount": self.pick(AMOUNTS)})

    def pay(self):
        amount = self.pick(AMOUNTS)
        step = self.check("/steps", step="pay", facts={"amount": amount})
        credits = self.credits[step["run_id"]]
        if step["verdict"] == "allow":
            assert amount in credits, "A payment that nobody accepted"
            credits.remove(amount)
            self.paid.add(step["gate"])
        elif step["code"] in ("gate_shut", "not_as_approved"):
            assert amount not in credits, "An acceptance that opens nothing"

    def decide(self):
        pending = {item["id"] for item in ok(self.desk.get("/queue", limit=200))["items"]}
        id = self.pick(id for id in self.handoffs if id in pending)
        handoff, outcome = self.handoffs[id], self.pick(["approve", "approve", "reject"])
        amount, edits = handoff["payload"].get("amount"), {}
        if amount and outcome == "approve" and self.random.random() < 0.3:
            edits["amount"] = amount = self.pick(AMOUNTS)
        if vote(self.desk, id, outcome, edits=edits).is_success and outcome == "approve":
            self.accepted[id] = amount
            self.given.add(id)
            # A restore asks again for one that was never resumed, even if it has been paid.
            if handoff["kind"] == "approve" and id not in self.paid:
                self.credits[handoff["run_id"]].append(amount)

    def take(self, id):
        assert id in self.given, "Leave that nobody gave, or from before a restore"
        assert id not in self.used, "Leave that was used twice"
        self.used.add(id)

    def resume(self):
        id = self.pick(id for id in self.handoffs if self.handoffs[id]["payload"].get("amount"))
        response, handoff = self.lead.resume(id), self.handoffs[id]
        self.seen[response.data.get("code")] += 1
        if response.status_code == 200 and response.data["resume"]:
            self.take(id)
            amount = response.data["resume"]["payload"]["amount"]
            assert amount == self.accepted[id]
            if handoff["kind"] != "approve":
                assert amount <= self.ceiling, "A call that the spec now denies"
                assert handoff["run_id"] not in self.completed, "A completed run allowed a call"
                self.seen["ran"] += 1

    def cancel(self):
        self.lead.post(f"/handoffs/{self.pick(self.handoffs)}/cancel")

    def search(self):
        recent = [at for at in self.searches if at > self.now - timedelta(minutes=1)]
        allowed = self.check("/tool-calls", tool="search")["verdict"] == "allow"
        assert allowed == (len(recent) < SEARCHES_A_MINUTE), "The rate limit is wrong"
        self.searches += [self.now] * allowed

    def write(self):
        self.catch_up()
        tool, amount = self.pick(["write_note", "write_check"]), self.pick(AMOUNTS)
        # An `amount` could fire the trigger, and a note is to wait only for its supervisor.
        name = "amount" if tool == "write_check" else "words"
        call = self.check("/tool-calls", tool=tool, arguments={name: amount})
        if tool == "write_check" and amount > self.ceiling:
            assert call["code"] == "deny_when"
            return
        places = self.places[call["run_id"]]
        places[:] = [id for id in places if self.call(id)["code"] not in GIVEN_BACK]
        expected = "pending" if len(places) < WRITES_A_RUN else "deny"
        assert call["verdict"] == expected, "The run's limit is wrong"
        if expected == "pending":
            places.append(call["id"])
            self.calls += [call] if call["supervisor"] else []

    def call(self, id):
        return ok(self.lead.get(f"/tool-calls/{id}"))

    def confirm(self):
        id, confirmed = self.pick(self.calls)["id"], self.pick([True, True, False])
        response = self.post(self.aide, f"/tool-calls/{id}/confirmation", confirmed=confirmed)
        if response.is_success and confirmed:
            self.given.add(id)

    def take_confirmation(self):
        call = self.pick(self.calls)
        if self.lead.post(f"/tool-calls/{call['id']}/resume").data.get("verdict") == "allow":
            assert call["run_id"] not in self.completed, "A completed run allowed a call"
            self.take(call["id"])
            self.seen["confirmed"] += 1

    def under_way(self):
        self.catch_up()
        every = ok(self.lead.get("/delegations", limit=200))["items"]
        return [each for each in every if each["status"] in ("open", "pending")]

    def delegate(self):
        room = len(self.under_way()) < AT_ONCE
        work = self.check("/delegations", to="aide", task=self.pick(["tidy", "deploy"]))
        assert (work["verdict"] != "deny") == room, "The budget is wrong"
        self.delegations += [work] * room

    def answer_delegation(self):
        work = self.pick(self.delegations)
        bot, verb, body = self.random.choice(
            [
                *[(self.aide, "deliverable", {"deliverable": {}})] * 2,
                *[(self.lead, "return", {"reason": "Again"})] * 2,
                (self.aide, "failure", {"reason": "Broke"}),
                (self.lead, "cancel", {}),
            ]
        )
        if verb == "return":
            delivered = ok(self.lead.get("/delegations", status="delivered", limit=3))["items"]
            work = self.pick(delivered)
        if self.post(bot, f"/delegations/{work['id']}/{verb}", **body).is_success:
            self.seen[verb] += 1
            assert work["run_id"] not in self.completed, "A completed run allowed work"
            if verb == "deliverable" and work["handoff"]:
                assert work["handoff"] in self.accepted, "Work that nobody approved"
        assert len(self.under_way()) <= AT_ONCE, "The budget is exceeded"

    def take_delegation(self):
        work = self.pick(work for work in self.delegations if work["handoff"])
        if self.lead.post(f"/delegations/{work['id']}/resume").data.get("verdict") == "allow":
            self.take(work["handoff"])

    def lease(self):
        going = {work["id"] for work in self.under_way() if work["status"] == "open"}
        for item in self.aide.lease(limit=2, seconds=300):
            assert self.leases.get(item["id"], self.now) <= self.now, "Two leases at once"
            self.leases[item["id"]] = self.now + timedelta(seconds=300)
            assert item["ref"] in going or self.call(item["ref"])["verdict"] == "pending"
            self.seen["leased"] += 1

    def repeat(self):
        self.catch_up()
        bot, path, body, key, id = self.random.choice(self.sent or [self.pick(())])
        before = Event.objects.count()
        assert ok(bot.post(path, body, key=key))["id"] == id, "A repeat made a new record"
        assert Event.objects.count() == before, "A repeat changed something"

    def wait(self):
        self.now += timedelta(seconds=self.random.choice([35, 35, 400, 1300, 4000]))
        self.swept = False

    def catch_up(self):
        """Only some moves wait for the sweep, so the others meet timeouts that it has not seen."""
        if not self.swept:
            sweep()
            sweep_roles()
            prune_uses()
            self.swept = True

    def change_spec(self):
        self.ceiling = self.pick([60, 100, 100])
        apply(SPEC.replace("CEILING", str(self.ceiling)), end_pending=True)

    def restore(self):
        mark_restored(actor="test")
        release_hold(actor="test")
        reset_limits(actor="test")
        self.given.clear()
        self.credits.clear()

    def complete(self):
        run = self.runs[-1]
        if self.lead.complete(run).is_success:
            assert not ok(self.lead.get("/handoffs", run_id=run, status="pending"))["items"]
            assert run not in [work["run_id"] for work in self.under_way()]
        else:
            self.wind_down()
        self.completed.add(run)
        self.runs.append(f"r{len(self.runs)}")

    def wind_down(self):
        """Whatever is open can be brought to an end, with no person's yes."""
        run = self.runs[-1]
        ok(self.lead.send("/tool-calls", run_id=run, tool="unlisted"))
        for work in self.under_way():
            ok(self.lead.answer(work, "cancel"))
        for call in self.calls:
            if call["run_id"] == run:
                self.aide.post(f"/tool-calls/{call['id']}/confirmation", {"confirmed": False})
        for step in self.steps:
            if step["run_id"] == run:
                ok(self.lead.report(step))
        for handoff in ok(self.lead.get("/handoffs", run_id=run, status="pending"))["items"]:
            ok(self.lead.post(f"/handoffs/{handoff['id']}/cancel"))
        for kind in ok(self.lead.get(f"/runs/{run}"))["owes"]:
            ok(vote(self.desk, self.lead.ask(kind, {"amount": 1}, run_id=run), "reject"))
        self.do(lambda: ok(self.lead.complete(run)))


class _NothingToPick(Exception):
    """The move has nothing to work on."""
