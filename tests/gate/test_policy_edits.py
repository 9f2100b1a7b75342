"""What a reviewer's edit may change, and the limits that it must meet."""

import pytest

from tests.cast import apply, make_user
from tests.gate.helpers import Bot, ok, problem, vote

SPEC = """
workflow: shop
oversight: Overseers - 1 h
agent_roles:
  - role_id: agent
    tool_authorities:
      - {tool_id: "*", invocation_rule: human-approval, ask_when: arguments.amount > 500,
         editable: [amount], sla_ref: Overseers - 1 h}
    policies:
      - {id: watched, type: confirmation_required, rules: [{target: {pattern: pay}}]}
"""


def test_a_rule_that_did_not_ask_makes_nothing_editable(api):
    apply(SPEC)
    bot, desk = Bot(api, "shop", "agent"), api(make_user("ann@example.org", "overseers"))
    small, large = (bot.call("pay", {"amount": amount})["handoff"] for amount in (20, 900))
    assert problem(vote(desk, small, edits={"amount": 400})) == (422, "invalid")
    assert ok(vote(desk, large, edits={"amount": 400}))["status"] == "accepted"


@pytest.mark.parametrize("ceiling", ["amount > 5000", "arguments.amount > facts.amount"])
def test_an_edit_cannot_pass_a_limit_on_a_fact_of_the_same_name(api, ceiling):
    apply(SPEC.replace("editable:", f"deny_when: {ceiling}, editable:"))
    bot, desk = Bot(api, "shop", "agent"), api(make_user("ann@example.org", "overseers"))
    asked = bot.call("refund", {"amount": 900}, facts={"amount": 900})["handoff"]
    assert problem(vote(desk, asked, edits={"amount": 90000})) == (422, "edit_denied")
    assert ok(vote(desk, asked, edits={"amount": 400}))["status"] == "accepted"


def test_an_editor_does_not_sign_a_stage_that_the_edit_closes_to_their_team(api):
    apply("""
    workflow: shop
    agent_roles:
      - role_id: agent
        tool_authorities:
          - {tool_id: pay, invocation_rule: human-approval, editable: [amount],
             stages: [{id: board, sla_ref: Board - 1 h, also: [clerks]}]}
          - {tool_id: "*", invocation_rule: human-approval, editable: [amount],
             ask_when: arguments.amount > 500, sla_ref: Board - 1 h}
    """)
    bot = Bot(api, "shop", "agent")
    clerk, board = (api(make_user(f"{team}@example.org", team)) for team in ("clerks", "board"))
    asked = bot.call("pay", {"amount": 20})["handoff"]
    assert ok(vote(clerk, asked, edits={"amount": 9000}))["status"] == "pending"
    assert not vote(clerk, asked, edits={"amount": 9000}).is_success
    assert ok(vote(board, asked, edits={"amount": 9000}))["status"] == "accepted"
