"""What a run has said of a case binds it, however the agent spells it or leaves it out later."""

import pytest

from tests.cast import apply, make_user
from tests.gate.helpers import Bot, ok, problem, ruling, vote

INVOICES = """
workflow: invoices
steps: [{id: assess, next: [pay]}, {id: pay}, {id: refund}]
agent_roles:
  - role_id: payer
    owned_units: [assess, pay]
    tool_authorities: [{tool_id: book, invocation_rule: confirm}]
    hitl_handoffs:
      - handoff_id: approve-payment
        step: assess
        trigger: amount > 500
        payload_to_human: [amount, payee.iban, address]
        resume_branch: pay
        sla_ref: Clerks - 1 h
  - role_id: refunder
    owned_units: [refund]
    hitl_handoffs:
      - handoff_id: approve-refund
        trigger: amount > 500
        payload_to_human: [{name: amount, editable: true}]
        resume_branch: refund
        sla_ref: Clerks - 1 h
"""
SHOWN = {"amount": 600, "payee": {"iban": "A"}, "address": {"town": "Oslo"}}
OTHER_VALUES = [
    {"Amount": 60000},
    {"amount ": 60000},
    {"payee": "B"},
    {"payee": [{"iban": "B"}]},
    {"Payee": {"IBAN": "B"}},
    {"address.town": "Bergen"},
]


@pytest.fixture
def approved(api):
    """`approved(amount)` is an agent that assessed that amount, and had 600 approved."""
    apply(INVOICES)
    payer, clerk = Bot(api, "invoices", "payer"), api(make_user("clerk@example.org", "clerks"))

    def approve(assessed):
        assert payer.take("assess", {"amount": assessed}) == ["approve-payment"]
        ok(vote(clerk, payer.ask("approve-payment", SHOWN)))
        return payer

    return approve


def test_another_value_in_another_spelling_or_shape_is_not_as_approved(approved):
    payer = approved(600)
    for facts in OTHER_VALUES:
        assert ruling(payer.step("pay", facts)) == ("deny", "not_as_approved"), facts
    step = payer.step("pay", {"payee": {"name": "Acme"}})
    assert ruling(step) == ("allow", "gate_opened")
    for facts in OTHER_VALUES:
        assert problem(payer.report(step, facts)) == (422, "not_as_approved"), facts
    ok(payer.report(step, SHOWN))


def test_a_step_must_say_which_it_pays_where_the_assessed_and_approved_amounts_differ(approved):
    payer = approved(90000)
    assert ruling(payer.step("pay")) == ("deny", "not_as_approved")
    assert ruling(payer.step("pay", {"amount": 90000})) == ("deny", "not_as_approved")
    assert ruling(payer.step("pay", {"amount": 600})) == ("allow", "gate_opened")


def test_a_first_step_cannot_leave_a_value_that_the_reviewer_may_edit_to_its_result(api):
    apply(INVOICES)
    refunder = Bot(api, "invoices", "refunder")
    assert ruling(refunder.step("refund")) == ("deny", "gate_shut")
    assert ruling(refunder.step("refund", {"amount": 20})) == ("allow", "allowed")


def test_a_confirm_call_waits_for_a_person_once_stated_facts_fire_a_trigger(api):
    apply(INVOICES)
    payer = Bot(api, "invoices", "payer")
    cases = [({"amount": 900}, "pending"), ({"amount": "900"}, "pending")]
    cases += [({"amount": 20}, "allow"), ({}, "allow")]
    for run, (facts, verdict) in enumerate(cases):
        assert payer.step("assess", facts, run_id=f"step-{run}")["verdict"] == "allow"
        assert payer.call("book", run_id=f"step-{run}")["verdict"] == verdict
        assert payer.call("book", facts=facts, run_id=f"call-{run}")["verdict"] == verdict


def test_a_confirm_call_for_approved_facts_asks_nobody_again(approved):
    payer = approved(600)
    assert ruling(payer.step("pay", SHOWN)) == ("allow", "gate_opened")
    assert payer.call("book", facts=SHOWN)["verdict"] == "allow"
    assert payer.call("book", facts=SHOWN | {"amount": 90000})["verdict"] == "pending"


def test_a_confirm_calls_arguments_cannot_go_beyond_what_was_approved(approved):
    payer = approved(90000)
    verdicts = [payer.call("book", {"amount": n})["verdict"] for n in (600, 20, 90000)]
    assert verdicts == ["allow", "allow", "pending"]


def test_a_step_that_is_sent_again_under_its_key_says_that_it_is_a_repeat(approved):
    payer = approved(600)
    answers = [payer.step("pay", key="once") for _ in range(2)]
    assert [(a["verdict"], a["repeat"]) for a in answers] == [("allow", False), ("allow", True)]
