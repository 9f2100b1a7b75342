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
