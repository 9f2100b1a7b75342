"""What a reviewer's edit may change, and the limits that it must meet."""

import pytest

from tests.cast import apply, make_user
from tests.gate.helpers import Bot, ok, problem, vote
from tests.gate.office import stages
from tests.gate.test_policies import govern, policy, rule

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


@pytest.mark.parametrize("names", [("id: board", "id: directors"), ("id: pay", "id: pay*")])
def test_renaming_a_stage_or_its_rule_does_not_let_an_edit_remove_it(api, names):
    spec = """
    workflow: shop
    agent_roles:
      - role_id: agent
        tool_authorities:
          - {tool_id: pay, invocation_rule: human-approval, editable: [amount],
             stages: [{id: lead, sla_ref: Leads - 1 h},
                      {id: board, when: arguments.amount > 2000, sla_ref: Board - 1 h}]}
    """
    apply(spec)
    bot = Bot(api, "shop", "agent")
    lead, board = (api(make_user(f"{team}@example.org", team)) for team in ("leads", "board"))
    asked = bot.call("pay", {"amount": 5000})["handoff"]
    ok(vote(lead, asked, edits={"amount": 400}))
    apply(spec.replace(*names))
    handoff = ok(lead.get(f"/handoffs/{asked}"))
    assert stages(handoff) == [("leads", "accepted", ["leads"]), ("board", "pending", [])]
    assert ok(vote(board, asked, edits={"amount": 400}))["status"] == "accepted"


def capped(value):
    return {"max_sum": {"of": "arguments.amount", "value": value, "per": "day"}}


@pytest.mark.parametrize(
    ("mode", "before", "after", "second"),
    [
        ("block", {"max_per_day": 5}, {"max_per_day": 1}, 429),
        ("block", {"max_per_day": 5}, {"max_per_day": 2}, 200),
        ("block", {"max_per_run": 5}, {"max_per_run": 1}, 409),
        ("warn", {"max_per_day": 1}, {"max_per_day": 1}, 429),
        ("block", capped(1000), capped(500), 409),
        ("block", capped(1000), capped(800), 200),
    ],
)
def test_a_tighter_limit_binds_the_calls_that_wait(api, mode, before, after, second):
    govern(policy("action_limit", rule("pay", **before), mode=mode))
    bot, desk = Bot(api, "office", "helper"), api(make_user("ann@example.org", "desk"))
    asked = [bot.call("pay", {"amount": 400})["handoff"] for _ in range(2)]
    for handoff in asked:
        ok(vote(desk, handoff))
    govern(policy("action_limit", rule("pay", **after)))
    assert [bot.resume(handoff).status_code for handoff in reversed(asked)] == [second, 200]
