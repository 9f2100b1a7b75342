"""An office whose refunds and claims go by amount, and whose payments match several rules."""

from tests.cast import apply, make_user
from tests.gate.helpers import Bot, ok

OFFICE = """
workflow: office
slas:
  clerks: {team: clerks, within: 10 min, escalate: [{to: seniors}]}
  editors: {team: editors, within: 1 h, expire_after: 1 h}
steps: [{id: pay, irreversible: false}, {id: file, irreversible: false}]
agent_roles:
  - role_id: agent
    owned_units: [pay, file]
    tool_authorities:
      - tool_id: refund
        invocation_rule: human-approval
        ask_when: arguments.amount > 100
        editable: [amount]
        stages:
          - {id: clerk, when: arguments.amount <= 500, sla_ref: clerks, also: [leads]}
          - {id: lead, when: arguments.amount > 500, sla_ref: Leads - 30 min}
          - {id: board, when: arguments.amount > 2000, sla_ref: Board - 8 h, approvals: 2}
          - {id: rest, otherwise: true, sla_ref: Leads - 30 min}
      - {tool_id: "pay-*", invocation_rule: human-approval, sla_ref: clerks,
         editable: [amount, note]}
      - {tool_id: pay-wire, invocation_rule: human-approval, ask_when: arguments.amount > 10000,
         approvals: 2, sla_ref: Board - 4 h, editable: [amount]}
      - {tool_id: ship, invocation_rule: confirm, confirmed_by: boss}
    policies:
      - id: large
        type: confirmation_required
        rules: [{target: {pattern: pay-card}, condition: arguments.amount > 10000}]
    hitl_handoffs:
      - handoff_id: claim
        payload_to_human: [{name: amount, editable: true}]
        resume_branch: pay
        stages:
          - {id: clerk, when: amount <= 500, sla_ref: clerks, also: [leads]}
          - {id: lead, when: amount > 500, sla_ref: Leads - 30 min}
          - {id: board, when: amount > 2000, sla_ref: Board - 8 h, approvals: 2}
          - {id: rest, otherwise: true, sla_ref: Leads - 30 min}
      - {handoff_id: sign, payload_to_human: [{name: total, schema: {type: number}}],
         resume_branch: pay, sla_ref: Clerks - 1 h}
      - {handoff_id: memo, payload_to_human: [text], resume_branch: file, sla_ref: editors,
         on_expiry: approve}
  - role_id: boss
    edges: [agent]
    delegation:
      sla_ref: Clerks - 2 h
      rules: [{id: risky, task_patterns: ["risky*"], target_roles: [agent]}]
"""


class Office:
    def __init__(self, api, spec=OFFICE):
        apply(spec)
        self.api, self.users = api, {}
        self.bot, self.boss = Bot(api, "office", "agent"), Bot(api, "office", "boss")
        self.clerk, self.lead = self.person("clerk", "clerks"), self.person("lead", "leads")
        self.director, self.chair = self.person("director", "board"), self.person("chair", "board")
        self.manager = self.person("manager", is_manager=True)

    def person(self, name, *teams, **fields):
        self.users[name] = make_user(f"{name}@example.org", *teams, **fields)
        return self.api(self.users[name])

    def refund(self, amount):
        return self.bot.call("refund", {"amount": amount})["handoff"]

    def claim(self, amount):
        return self.bot.ask("claim", {"amount": amount})

    def sign(self, total=9000, **fields):
        return self.bot.ask("sign", {"total": total}, **fields)

    def read(self, id):
        return ok(self.manager.get(f"/handoffs/{id}"))

    def queue(self, person):
        return [item["id"] for item in ok(person.get("/queue"))["items"]]


def stages(handoff):
    """Each stage's team, status and signers."""
    return [
        (stage["team"], stage["status"], [email.partition("@")[0] for email in stage["by"]])
        for stage in handoff["stages"]
    ]
