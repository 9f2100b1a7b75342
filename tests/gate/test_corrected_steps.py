from tests.cast import apply, make_user
from tests.gate.helpers import Bot, ok, ruling, vote

SPEC = """
workflow: permits
steps:
  - {id: inspect, class: unsafe-to-automate, next: [issue]}
  - {id: issue, irreversible: false}
agent_roles:
  - {role_id: agent, owned_units: [issue]}
"""


def test_a_persons_step_that_is_marked_as_wrong_leads_to_no_further_step(api):
    apply(SPEC)
    bot, desk = Bot(api, "permits", "agent"), api(make_user("m@example.org", is_manager=True))
    handoff = bot.ask("step:inspect", {})
    ok(vote(desk, handoff, "done"))
    ok(desk.post(f"/handoffs/{handoff}/correction", {"reason": "I inspected another site"}))
    assert ruling(bot.step("issue")) == ("deny", "out_of_order")
    ok(vote(desk, bot.ask("step:inspect", {}), "done"))
    assert bot.step("issue")["verdict"] == "allow"


REFUNDS = """
workflow: refunds
steps:
  - {id: assess, next: [pay], irreversible: false}
  - {id: pay, next: [close], irreversible: false}
  - {id: close, irreversible: false}
agent_roles:
  - role_id: agent
    owned_units: [assess, pay, close]
    tool_authorities: [{tool_id: mail, invocation_rule: confirm}]
    hitl_handoffs:
      - handoff_id: large
        step: assess
        trigger: amount > 100
        payload_to_human: [amount]
        resume_branch: pay
        sla_ref: Clerks - 1 h
"""


def test_an_acceptance_that_is_marked_as_wrong_leaves_its_handoff_owed(api):
    apply(REFUNDS)
    bot, desk = Bot(api, "refunds", "agent"), api(make_user("c@example.org", "clerks"))
    assert bot.take("assess", {"amount": 900}) == ["large"]
    handoff = bot.ask("large", {"amount": 900})
    ok(vote(desk, handoff))
    bot.take("pay")
    assert bot.call("mail")["verdict"] == "allow"
    ok(desk.post(f"/handoffs/{handoff}/correction", {"reason": "I misread it"}))
    assert bot.step("close")["verdict"] == "deny"
    assert bot.call("mail")["verdict"] == "pending"
    ok(vote(desk, bot.ask("large", {"amount": 900})))
    assert bot.step("close")["verdict"] == "allow"
