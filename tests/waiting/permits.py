"""A permit office whose clocks can be stopped, and whose decisions can be taken back."""

from datetime import datetime, timedelta

from handoffs import clock
from handoffs.actions.sweeping import sweep
from handoffs.models import Handoff
from tests.cast import apply, make_user
from tests.gate.helpers import Bot, ok, vote

PERMITS = """
workflow: permits
slas:
  clerks:
    team: clerks
    within: 2 h
    max_hold: 3 h
    escalate: [{after: 1 h, to: chiefs}]
    expire_after: 4 h
  strict: {team: clerks, within: 2 h, expire_after: 0 s}
  dated: {team: clerks, within: 8 h, max_hold: 3 h, due_from: hearing}
steps:
  - {id: issue, irreversible: true}
  - {id: file, irreversible: false}
  - {id: inspect, irreversible: false}
agent_roles:
  - role_id: agent
    owned_units: [issue, file]
    tool_authorities:
      - {tool_id: refund, invocation_rule: human-approval, sla_ref: clerks, editable: [amount]}
      - {tool_id: "wire*", invocation_rule: human-approval, sla_ref: clerks, undo_window: 10 s}
      - {tool_id: wire-big, invocation_rule: human-approval, sla_ref: clerks, undo_window: 1 s}
      - {tool_id: book, invocation_rule: human-approval, sla_ref: dated}
    hitl_handoffs:
      - handoff_id: permit
        title: "Permit for {site}"
        trigger: always
        payload_to_human: [site, {name: fee, editable: true}]
        resume_branch: issue
        sla_ref: clerks
      - {handoff_id: pair, payload_to_human: [site, {name: fee, editable: true}], approvals: 2,
         resume_branch: file, sla_ref: clerks, undo_window: 10 s}
      - {handoff_id: quick, title: "Fence at {site}", payload_to_human: [site, fee],
         resume_branch: file, sla_ref: strict, on_expiry: approve, undo_window: 30 s}
      - {handoff_id: memo, title: "Shed at {site}", payload_to_human: [site, fee],
         resume_branch: file, sla_ref: clerks, on_expiry: approve}
      - {handoff_id: appeal, payload_to_human: [site, fee, hearing], resume_branch: file,
         sla_ref: dated}
      - handoff_id: tower
        payload_to_human: [site, {name: fee, editable: true}]
        resume_branch: file
        stages:
          - {id: clerk, sla_ref: clerks}
          - {id: engineer, sla_ref: Engineers - 6 h}
          - {id: chief, when: fee > 500, sla_ref: Chiefs - 1 h}
  - role_id: inspector
    accountability_attribution: human
    owned_units: [inspect]
    sla_ref: strict
  - role_id: boss
    edges: [agent]
    delegation:
      sla_ref: strict
      rules: [{id: risky, task_patterns: ["risky*"], target_roles: [agent]}]
"""
PERMIT = {"site": "12 Mill Lane", "fee": 400}
HOUR = timedelta(hours=1)


class Permits:
    def __init__(self, api):
        apply(PERMITS)
        self.api, self.users = api, {}
        self.bot, self.boss = Bot(api, "permits", "agent"), Bot(api, "permits", "boss")
        self.clerk, self.second = self.person("clerk", "clerks"), self.person("second", "clerks")
        self.engineer = self.person("engineer", "engineers")
        self.chief = self.person("chief", "chiefs")
        self.manager = self.person("manager", is_manager=True)

    def person(self, name, *teams, **fields):
        self.users[name] = make_user(f"{name}@example.org", *teams, **fields)
        return self.api(self.users[name])

    def open(self, kind="permit", payload=PERMIT, **fields):
        return self.bot.ask(kind, payload, **fields)

    def accepted(self, kind="permit", **fields):
        id = self.open(kind, **fields)
        assert ok(vote(self.clerk, id))["status"] == "accepted"
        return id

    def read(self, id):
        """As it is once the sweep has been."""
        sweep()
        return ok(self.manager.get(f"/handoffs/{id}"))

    def confirm(self, who, id, **fields):
        return ok(vote(who, id, digest=self.read(id)["digest"], **fields))

    def events(self, id):
        items = ok(self.manager.get(f"/handoffs/{id}/events"))["items"]
        return [item["type"].removeprefix("handoff.") for item in items]

    def totals(self):
        day = clock.now().date()
        days = {"from": str(day - timedelta(2)), "to": str(day + timedelta(2))}
        return ok(self.manager.get("/reports/sla", **days))["totals"]


def do(who, id, verb, **body):
    return who.post(f"/handoffs/{id}/{verb}", body)


def withdraw(who, id, **fields):
    return do(who, id, "withdraw", reason="A slip", **fields)


def row(id):
    return Handoff.objects.get(id=id)


def at(text):
    return datetime.fromisoformat(text)
