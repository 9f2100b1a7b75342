"""In one run, what was assessed or approved for one case does not pass for another."""

import pytest

from tests.gate.helpers import ok, ruling, vote

SPEC = """
workflow: office
steps: [{id: assess, next: [pay]}, {id: pay}, {id: propose}, {id: route}]
agent_roles:
  - role_id: payer
    owned_units: [assess, pay]
    tool_authorities: [{tool_id: wire, invocation_rule: confirm}]
    hitl_handoffs:
      - handoff_id: large
        step: assess
        trigger: amount > 500
        payload_to_human: [invoice, amount]
        resume_branch: pay
        sla_ref: Clerks - 1 h
  - role_id: router
    owned_units: [propose]
    owned_branches: [{node_id: route, condition_id: north}]
    hitl_handoffs:
      - handoff_id: unsure
        trigger: band in {low, unknown}
        payload_to_human: [plot]
        resume_branch: route
        sla_ref: Clerks - 1 h
"""


def invoice(number, amount):
    return {"invoice": number, "amount": amount}


@pytest.mark.parametrize("rejected", [False, True])
@pytest.mark.parametrize("stated", [{"invoice": 2}, invoice(2, 20)])
def test_a_yes_to_one_case_does_not_settle_another(payer, approver, rejected, stated):
    payer.take("assess", invoice(1, 900))
    payer.take("assess", invoice(2, 800))
    if rejected:
        ok(vote(approver, payer.ask("large", invoice(2, 800)), "reject"))
    ok(vote(approver, payer.ask("large", invoice(1, 900))))
    assert ruling(payer.step("pay", invoice(1, 900))) == ("allow", "gate_opened")
    payer.take("assess", invoice(3, 20))
    assert payer.call("wire", stated)["verdict"] == "pending"
    assert ruling(payer.step("pay", stated)) == ("deny", "handoff_owed")
    assert payer.call("wire", {"invoice": 3})["verdict"] == "allow"
    assert payer.step("pay", {"invoice": 3})["verdict"] == "allow"
    ok(vote(approver, payer.ask("large", invoice(2, 800))))
    assert ruling(payer.step("pay", invoice(2, 800))) == ("allow", "gate_opened")


def test_a_step_does_not_borrow_the_facts_of_another_case(payer):
    payer.take("assess", invoice(1, 20))
    assert ruling(payer.step("pay", {"invoice": 2})) == ("deny", "gate_shut")
    assert payer.step("pay", invoice(2, 30))["verdict"] == "allow"


@pytest.mark.parametrize(("plot", "owes"), [(1, []), (2, ["unsure"])])
def test_a_decision_node_carries_on_only_from_its_own_case(router, plot, owes):
    router.take("propose", {"plot": 1, "band": "high"})
    assert router.take("route", {"plot": plot}, "north") == owes


def test_a_step_says_which_case_it_is_if_another_was_approved(router, approver):
    router.take("propose", {"plot": 1, "band": "low"})
    ok(vote(approver, router.ask("unsure", {"plot": 2}), condition="north"))
    assert ruling(router.step("route")) == ("deny", "not_as_approved")
    assert ruling(router.step("route", {"plot": 1})) == ("deny", "handoff_owed")
    assert ruling(router.step("route", {"plot": 2})) == ("allow", "gate_opened")
