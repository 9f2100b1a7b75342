"""One run takes several cases through the same steps, and only some set the trigger off."""

import pytest

from tests.cast import apply, make_user
from tests.gate.helpers import Bot, ok, ruling, vote

CLAIMS = """
workflow: claims
steps: [{id: assess, next: [refund, voucher]}, {id: refund}, {id: voucher}]
agent_roles:
  - role_id: assessor
    owned_units: [assess, refund, voucher]
    hitl_handoffs:
      - handoff_id: approve
        step: assess
        trigger: TRIGGER
        payload_to_human: [{name: amount, editable: true}]
        outcomes: [approve, {id: voucher, resume_branch: voucher}]
        resume_branch: refund
        sla_ref: Finance - 1 h
"""


@pytest.fixture(params=["amount > 100", "facts.amount > 100"])
def batch(api, request):
    """A large case and then a small one have been assessed, and the large one awaits a person."""
    apply(CLAIMS.replace("TRIGGER", request.param))
    bot = Bot(api, "claims", "assessor")
    assert [bot.take("assess", {"amount": amount}) for amount in (5000, 5)] == [["approve"], []]
    return bot, api(make_user("clerk@example.org", "finance")), bot.ask("approve", {"amount": 5000})


def test_a_small_case_does_not_take_a_large_one_past_what_was_approved(batch):
    bot, desk, handoff = batch
    ok(vote(desk, handoff, edits={"amount": 400}))
    codes = [bot.step("refund", {"amount": amount})["code"] for amount in (5000, 5, 400, 400, 5)]
    assert codes == ["not_as_approved", "allowed", "gate_opened", "gate_shut", "allowed"]


def test_nor_down_a_branch_that_the_person_did_not_choose(batch):
    bot, desk, handoff = batch
    ok(vote(desk, handoff, "voucher"))
    assert ruling(bot.step("refund", {"amount": 5000})) == ("deny", "gate_shut")
    assert ruling(bot.step("voucher", {"amount": 5000})) == ("allow", "gate_opened")
