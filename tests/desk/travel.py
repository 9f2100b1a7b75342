"""A workflow whose handoffs have reasons, conversations and earlier sign-offs."""

from handoffs.models import Handoff
from roles_app.actions.tool_calls import check_tool_call
from roles_app.gate.requests import ToolCall
from tests.cast import caller, decide, opened

TRAVEL = """
workflow: travel
steps:
  - {id: assess, class: deterministic}
  - {id: pay, class: deterministic}
agent_roles:
  - role_id: helper
    owned_units: [assess, pay]
    tool_authorities:
      - {tool_id: lookup, invocation_rule: auto}
      - tool_id: cancel_booking
        invocation_rule: human-approval
        title: "Cancel {booking}, refunding {facts.amount}"
        ask_when: facts.amount > 500 && arguments.pin != '0'
        editable: [booking]
        shows: [first-check]
        sla_ref: Leads - 1 h
    hitl_handoffs:
      - handoff_id: first-check
        step: assess
        trigger: risk >= 7
        payload_to_human: [booking, {name: fee, editable: true}, {name: medical, optional: true}]
        resume_branch: pay
        sla_ref: Clerks - 1 h
      - handoff_id: second-check
        shows: [first-check]
        payload_to_human: [booking, {name: fee, optional: true, editable: true}]
        resume_branch: pay
        stages:
          - {id: lead, sla_ref: Leads - 1 h}
          - {id: board, when: booking == 'VIP', sla_ref: Board - 1 h}
"""
OPENAI = [
    {"role": "system", "content": "Follow the policy."},
    {"role": "user", "content": "Cancel my trip <script>alert(1)</script>"},
    {
        "role": "assistant",
        "content": None,
        "tool_calls": [
            {"id": "c1", "function": {"name": "lookup", "arguments": '{"who": "Ana", "pin": 4711}'}}
        ],
    },
    {"role": "tool", "tool_call_id": "c1", "content": '{"fare": 6178}'},
    {"role": "assistant", "content": "That refunds **6178**. Go ahead?"},
]


def cancel(bot, **fields):
    arguments = {"booking": "ZF4", "pin": "4711"}
    sent = {"facts": {"amount": 6178}, "masked": ["pin"], "run_id": "trip"} | fields
    call = ToolCall(tool="cancel_booking", arguments=arguments, **sent)
    return Handoff.objects.get(id=check_tool_call(call, actor=caller(bot)).handoff_id)


def signed(bot, checker, outcome="approve", **vote):
    payload = {"booking": "ZF4", "fee": 90, "medical": "Asthma"}
    first = opened(bot, "first-check", payload, run_id="trip")
    return decide(checker, first, outcome, rationale="Receipts seen", **vote)
