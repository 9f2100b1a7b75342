"""In one run, what was assessed or approved for one case does not pass for another."""

import pytest

from tests.cast import apply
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


RESPELT = [(7, "7"), ("7", 7), (7, [7]), (7, None), ("INV-7", "inv-7 ")]


@pytest.mark.parametrize(("number", "respelt"), RESPELT)
def test_a_rejected_case_is_not_another_for_being_respelt(payer, approver, number, respelt):
    payer.take("assess", invoice(number, 900))
    ok(vote(approver, payer.ask("large", invoice(number, 900)), "reject"))
    payer.take("assess", invoice(2, 800))
    ok(vote(approver, payer.ask("large", invoice(2, 800))))
    payer.take("assess", invoice(3, 20))
    assert payer.call("wire", invoice(respelt, 450))["verdict"] == "pending"
    assert ruling(payer.step("pay", invoice(respelt, 450))) == ("deny", "handoff_owed")
    assert payer.call("wire", invoice(3, 20))["verdict"] == "allow"


@pytest.mark.parametrize(("number", "respelt"), RESPELT)
def test_a_cut_binds_its_case_in_any_spelling(payer, approver, number, respelt):
    apply(SPEC.replace("[invoice, amount]", "[invoice, {name: amount, editable: true}]"))
    payer.take("assess", invoice(number, 900))
    ok(vote(approver, payer.ask("large", invoice(number, 900)), edits={"amount": 100}))
    assert payer.call("wire", invoice(respelt, 450))["verdict"] == "pending"
    assert payer.call("wire", invoice(number, 100))["verdict"] == "allow"


def test_a_case_may_be_approved_and_paid_in_another_spelling(payer, approver):
    payer.take("assess", invoice(7, 900))
    ok(vote(approver, payer.ask("large", invoice("7", 900))))
    assert ruling(payer.step("pay", invoice("7", 900))) == ("allow", "gate_opened")


def test_a_yes_to_one_spelling_does_not_settle_a_no_to_another(payer, approver):
    for number, outcome in (("aB", "reject"), ("Ab", "approve")):
        payer.take("assess", invoice(number, 900))
        ok(vote(approver, payer.ask("large", invoice(number, 900)), outcome))
    payer.take("assess", invoice(3, 20))
    assert payer.call("wire", invoice("aB", 450))["verdict"] == "pending"


def test_a_step_must_say_which_case_it_is_even_if_the_last_did_not_fire(payer, approver):
    payer.take("assess", invoice(1, 900))
    ok(vote(approver, payer.ask("large", invoice(1, 900)), "reject"))
    payer.take("assess", invoice(1, 450))
    ok(vote(approver, payer.ask("large", invoice(2, 5))))
    assert ruling(payer.step("pay")) == ("deny", "not_as_approved")


def verdicts(bot, *calls):
    return [bot.call("wire", arguments)["verdict"] for arguments in calls]


def test_a_call_that_names_no_case_may_be_about_a_rejected_one(payer, approver):
    for number, outcome in ((1, "reject"), (2, "approve")):
        payer.take("assess", invoice(number, 900))
        ok(vote(approver, payer.ask("large", invoice(number, 900)), outcome))
    calls = {}, {"amount": 900}, {"amount": 20}, {"invoice": 2}
    assert verdicts(payer, *calls) == ["pending"] * 3 + ["allow"]


@pytest.mark.parametrize("ending", ["pending", "cancelled", "reject", "rejected call"])
def test_a_case_that_went_to_people_waits_for_their_yes_though_no_step_assessed_it(
    payer, approver, ending
):
    case = invoice(1, 900)
    by_call = ending == "rejected call"
    asked = payer.call("wire", case)["handoff"] if by_call else payer.ask("large", case)
    if ending == "cancelled":
        ok(payer.post(f"/handoffs/{asked}/cancel"))
    elif ending != "pending":
        ok(vote(approver, asked, "reject"))
    calls = {}, {"invoice": 1}, invoice(1, 450), invoice(2, 450)
    assert verdicts(payer, *calls) == ["pending"] * 3 + ["allow"]
    ok(vote(approver, payer.ask("large", case)))
    assert verdicts(payer, {"invoice": 1}, {"invoice": 1}) == ["allow", "pending"]


@pytest.mark.parametrize("trigger", ["risk > 1", "always"])
def test_a_changed_value_does_not_make_an_approved_case_a_free_one(payer, approver, trigger):
    apply(SPEC.replace("amount > 500", trigger))
    payer.take("assess", invoice(1, 200) | {"risk": 2})
    ok(vote(approver, payer.ask("large", invoice(1, 200))))
    calls = invoice(1, 5000), {"amount": 5000}, invoice(2, 200), invoice(1, 200)
    assert verdicts(payer, *calls) == ["pending"] * 3 + ["allow"]


def test_a_call_that_states_part_of_what_a_trigger_reads_must_show_it_false(payer):
    apply(SPEC.replace("amount > 500", "amount > 500 && currency == 'EUR'"))
    calls = {"amount": 9000}, {"amount": 20}, {"amount": 9000, "currency": "JPY"}
    assert verdicts(payer, *calls) == ["pending", "allow", "allow"]


def test_an_old_case_is_not_forgotten_in_a_long_run(payer, approver, monkeypatch):
    monkeypatch.setattr("roles_app.queries.statements.MOST_READ", 3)
    for number, outcome in enumerate(["reject", "approve", "approve", "approve"]):
        payer.take("assess", invoice(number, 900))
        ok(vote(approver, payer.ask("large", invoice(number, 900)), outcome))
    assert verdicts(payer, invoice(0, 450)) == ["pending"]


@pytest.mark.parametrize("unnamed", [{}, {"invoice": None}])
def test_a_step_that_names_no_case_does_not_lift_a_cut(payer, approver, unnamed):
    apply(SPEC.replace("[invoice, amount]", "[invoice, {name: amount, editable: true}]"))
    payer.take("assess", invoice(1, 900))
    ok(vote(approver, payer.ask("large", invoice(1, 900)), edits={"amount": 100}))
    payer.take("assess", unnamed | {"amount": 20})
    assert verdicts(payer, invoice(1, 450), invoice(1, 100)) == ["pending", "allow"]


@pytest.mark.parametrize("between", ["nothing", "a payment", "an assessment"])
def test_a_value_that_nobody_saw_is_approved_as_its_own_case_had_it(payer, approver, between):
    apply(SPEC.replace("[invoice, amount]", "[invoice]"))
    payer.take("assess", invoice(1, 600))
    payer.take("assess", invoice(2, 90_000))
    ok(vote(approver, payer.ask("large", {"invoice": 2})))
    if between == "a payment":
        assert payer.step("pay", invoice(2, 90_000))["verdict"] == "allow"
    elif between == "an assessment":
        payer.take("assess", invoice(3, 90_000))
    ok(vote(approver, payer.ask("large", {"invoice": 1})))
    assert verdicts(payer, invoice(1, 90_000), invoice(1, 600)) == ["pending", "allow"]
    assert ruling(payer.step("pay", invoice(1, 90_000))) == ("deny", "not_as_approved")
    assert payer.step("pay", invoice(1, 600))["verdict"] == "allow"


def test_assessing_another_case_does_not_unlock_one_that_fired(payer, approver):
    apply(SPEC.replace("[invoice, amount]", "[invoice, {name: amount, editable: true}]"))
    payer.take("assess", invoice(1, 900))
    ok(vote(approver, payer.ask("large", invoice(1, 900)), edits={"amount": 100}))
    payer.take("assess", invoice(2, 20))
    assert ruling(payer.step("pay", invoice(1, 450))) == ("deny", "not_as_approved")
    assert ruling(payer.step("pay", invoice(1, 100))) == ("allow", "gate_opened")
    assert ruling(payer.step("pay", invoice(1, 100))) == ("deny", "gate_shut")
    assert payer.step("pay", invoice(2, 20))["verdict"] == "allow"
    payer.take("assess", invoice(1, 30))
    payer.take("assess", invoice(3, 20))
    assert payer.step("pay", invoice(1, 30))["verdict"] == "allow"
