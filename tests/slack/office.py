"""An office whose clerks and chiefs decide in Slack, and whose auditors do not."""

from handoffs.domain import votes
from handoffs.models import Handoff
from tests.cast import apply, make_agent, make_user, opened
from tests.gate.helpers import ok

SPEC = """
workflow: office
slas:
  clerks:
    team: clerks
    within: 2 h
    max_hold: 3 h
    escalate: [{after: 0 s, to: chiefs}]
    expire_after: 4 h
  auditors: {team: auditors, within: 2 h, escalate: [{after: 0 s, to: chiefs}]}
steps:
  - {id: demolish, irreversible: true}
  - {id: go, irreversible: false}
tools:
  - {id: wire, effect: irreversible}
agent_roles:
  - role_id: agent
    owned_units: [demolish, go]
    tool_authorities:
      - {tool_id: wire, invocation_rule: human-approval, sla_ref: clerks}
      - tool_id: pay
        invocation_rule: human-approval
        sla_ref: clerks
        ask_when: arguments.amount > 100
        editable: ["*"]
    hitl_handoffs:
      - handoff_id: refund
        title: "Refund {amount} to {customer}"
        payload_to_human:
          - customer
          - {name: amount, schema: {type: number, maximum: 5000}, editable: true}
          - {name: note, editable: true, optional: true}
        resume_branch: go
        sla_ref: clerks
        not_by: {fields: [customer]}
      - {handoff_id: audit, payload_to_human: [customer, amount], resume_branch: go,
         sla_ref: auditors}
      - {handoff_id: quick, payload_to_human: [customer, amount], resume_branch: go,
         sla_ref: clerks, undo_window: 30 s}
      - {handoff_id: explained, payload_to_human: [customer, amount], resume_branch: go,
         sla_ref: clerks, rationale: required}
      - {handoff_id: wreck, payload_to_human: [customer, amount], resume_branch: demolish,
         sla_ref: clerks, trigger: always}
      - handoff_id: write-off
        payload_to_human: [customer, {name: amount, editable: true}]
        answers:
          - {name: ledger, schema: {enum: [goodwill, warranty]}}
          - {name: days, schema: {type: integer, default: 30}, optional: true}
          - {name: remark, optional: true}
        approvals: 2
        resume_branch: go
        sla_ref: clerks
      - handoff_id: itemise
        payload_to_human: [customer, amount]
        answers: [{name: rows, schema: {type: array}}]
        resume_branch: go
        sla_ref: clerks
      - handoff_id: loan
        payload_to_human: [customer, {name: amount, editable: true}]
        resume_branch: go
        stages:
          - {id: clerk, sla_ref: clerks}
          - {id: chief, when: amount > 100, sla_ref: Chiefs - 1 h}
"""
CUSTOMER = "zoe@example.net"


class Office:
    """`ann`, `bob`, `cho` and `dee` are Slack users. Each has their Handrail user as `account`."""

    def __init__(self, slack, api):
        apply(SPEC)
        self.slack, self.api = slack, api
        self.agent = make_agent("office-bot", "office", ["agent"])
        self.manager = make_user("manager@example.org", is_manager=True)
        for name, team in {
            "ann": "clerks",
            "bob": "clerks",
            "cho": "chiefs",
            "dee": "auditors",
        }.items():
            user = slack.add_user(f"{name}@example.org")
            user.account = make_user(user.email, team)
            setattr(self, name, user)
        slack.connect("clerks", "chiefs")

    def open(self, kind="refund", payload=None, *, send=True, **fields):
        payload = {"customer": CUSTOMER, "amount": 420} | (payload or {})
        handoff = opened(self.agent, kind, payload, **fields)
        if send:
            self.slack.send()
        return handoff

    def call(self, tool, arguments, **fields):
        body = {"tool": tool, "arguments": arguments, "run_id": "run", **fields}
        ok(self.api(self.agent).post("/tool-calls", body))
        self.slack.send()
        return Handoff.objects.latest("id")

    def post(self, who, handoff, verb, body=None, status=200):
        """Through the API. Slack hears of it only at the next `send`."""
        who = getattr(who, "account", who)
        return ok(self.api(who).post(f"/handoffs/{handoff.id}/{verb}", body), status)


def status(handoff):
    return Handoff.objects.get(id=handoff.id).status


def decision(handoff):
    text = Handoff.objects.get(id=handoff.id).decision
    return text and votes.read_decision(text)
