"""An acceptance that no longer counts does not stand in the way of one that does."""

from tests.cast import apply, make_user
from tests.gate.helpers import Bot, ok, vote

SPEC = """
workflow: claims
steps: [{id: assess, next: [pay]}, {id: pay}]
agent_roles:
  - role_id: handler
    owned_units: [assess, pay]
    hitl_handoffs:
      - {handoff_id: check, step: assess, trigger: always, payload_to_human: [amount],
         resume_branch: pay, sla_ref: Clerks - 1 h}
      - {handoff_id: large, step: assess, trigger: amount > 500, payload_to_human: [amount],
         resume_branch: pay, sla_ref: Board - 1 h}
"""


def test_a_step_is_not_denied_for_the_values_of_an_acceptance_that_no_longer_counts(api):
    apply(SPEC)
    bot = Bot(api, "claims", "handler")
    bot.take("assess", {"amount": 20})
    stale = bot.ask("check", {"amount": 900})
    ok(vote(api(make_user("clerk@example.org", "clerks")), stale))
    ok(bot.resume(stale))
    apply(SPEC.replace("Clerks", "Leads"))
    good = bot.ask("check", {"amount": 20})
    ok(vote(api(make_user("lead@example.org", "leads")), good))
    step = bot.step("pay")
    assert (step["verdict"], step["gate"]) == ("allow", good)
