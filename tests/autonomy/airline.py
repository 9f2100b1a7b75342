"""A workflow with a plan, a grant, a review after the fact and a cap."""

from itertools import count

from tests.gate.helpers import ok, ruling, vote

AIRLINE = """
workflow: airline
tools:
  - {id: add-bags, effect: write}
  - {id: save, effect: write}
  - {id: certificate, effect: write}
  - {id: look-up, effect: read}
steps:
  - {id: rebook, irreversible: false}
agent_roles:
  - role_id: agent
    owned_units: [rebook]
    tool_authorities:
      - tool_id: add-bags
        invocation_rule: human-approval
        sla_ref: Desk - 10 min
        editable: [bags]
        deny_when: arguments.bags > 9
        autonomy: {when: arguments.bags <= 3, after: 3, sample: 10%}
        review_sample: {rate: 5%, sla_ref: Desk - 8 h}
      - tool_id: save
        invocation_rule: human-approval
        sla_ref: Desk - 10 min
        editable: [size]
        grants: {any: [content], at_most: [size], max_uses: 5, max_time: 1 h}
      - tool_id: certificate
        invocation_rule: human-approval
        ask_when: arguments.amount >= 100
        sla_ref: Desk - 10 min
        editable: [amount, user_id]
      - tool_id: look-up
        invocation_rule: auto
        review_sample: {rate: 100%, sla_ref: Desk - 8 h}
    hitl_handoffs:
      - handoff_id: change-flight
        payload_to_human: [{name: fee, editable: true}]
        resume_branch: rebook
        sla_ref: Desk - 10 min
        autonomy: {when: fee < 50, after: 2, sample: 10%}
    policies:
      - id: giving
        type: action_limit
        enforcement: block
        rules:
          - target:
              pattern: certificate
              attributes:
                max_sum: {of: arguments.amount, value: 300, per: day, by: arguments.user_id}
"""
EARNED, GRANTED, ASKS = ("allow", "earned"), ("allow", "granted"), ("pending", "needs_approval")
_bookings = count()


def bags(bot, number=1, **fields):
    return bot.call("add-bags", {"bags": number, "booking": next(_bookings)}, **fields)


def earn(bot, desk, times=3, **fields):
    for _ in range(times):
        check = bags(bot, **fields)
        assert ruling(check) == ASKS
        ok(vote(desk, check["handoff"]))


def standing(bot, id="add-bags"):
    [found] = (item for item in ok(bot.get("/autonomy"))["items"] if item["id"] == id)
    return found
