"""What a run stated earlier still binds it: unseen by the reviewer, rejected, or since erased."""

from datetime import timedelta
from uuid import UUID

import pytest

from handoffs import clock
from handoffs.audit import erasure
from tests.cast import apply
from tests.gate.helpers import later, ok, problem, ruling, vote

SPEC = """
workflow: office
slas: {clerks: {team: clerks, within: 1 h, expire_after: 1 h}}
steps: [{id: assess, next: [pay]}, {id: pay}, {id: propose, next: [route]}, {id: route}]
agent_roles:
  - role_id: payer
    owned_units: [assess, pay]
    tool_authorities:
      - {tool_id: book, invocation_rule: confirm}
      - {tool_id: file, invocation_rule: confirm, confirmed_by: router}
    hitl_handoffs:
      - handoff_id: large
        step: assess
        trigger: amount > 500
        payload_to_human: [{name: lines, editable: true}]
        resume_branch: pay
        sla_ref: clerks
  - role_id: router
    owned_units: [propose, route]
    tool_authorities: [{tool_id: queue, invocation_rule: confirm}]
    hitl_handoffs:
      - handoff_id: unsure
        step: propose
        trigger: band in {low, unknown}
        payload_to_human: [plot]
        resume_branch: route
        sla_ref: clerks
"""
OPENED, CHANGED = ("allow", "gate_opened"), ("deny", "not_as_approved")
HIGH, LOW = {"band": "high"}, {"band": "low"}


@pytest.fixture
def decide(payer, approver):
    return lambda *outcome, **fields: ok(
        vote(approver, payer.ask("large", {"lines": "a"}), *outcome, **fields)
    )


def erase_all():
    erasure.erase_before(clock.now() + timedelta(days=1), actor="test", reason="old")


@pytest.mark.parametrize(("assessed", "asks_first"), [(600, False), (20, False), (20, True)])
def test_a_value_that_the_payload_lacks_is_approved_as_assessed(
    payer, decide, assessed, asks_first
):
    acts = [lambda: payer.take("assess", {"amount": assessed}), decide]
    for act in acts[:: -1 if asks_first else 1]:
        act()
    for facts in ({"amount": 90000}, {"Amount": 90000}, {"amount": "90000"}):
        assert ruling(payer.step("pay", facts)) == CHANGED
    assert payer.call("book", {"amount": 90000})["verdict"] == "pending"
    assert payer.call("book", {"amount": assessed})["verdict"] == "allow"
    step = payer.step("pay")
    assert problem(payer.report(step, {"amount": 90000})) == (422, "not_as_approved")
    assert ok(payer.report(step, {"amount": assessed}))["owes"] == []


def test_cases_that_were_assessed_together_are_each_paid_as_assessed(payer, decide):
    for amount in (600, 700, 800):
        payer.take("assess", {"amount": amount})
    for _ in range(3):
        decide()
    paid = [ruling(payer.step("pay", {"amount": amount})) for amount in (900, 700, 600, 20)]
    assert paid == [CHANGED, OPENED, OPENED, OPENED]
    decide()  # for a case that brings its own facts
    assert ruling(payer.step("pay", {"amount": 900})) == OPENED


def test_an_approval_does_not_cover_what_was_assessed_for_an_earlier_request(payer, decide):
    payer.take("assess", {"amount": 90000})
    decide("reject")
    payer.take("assess", {"amount": 600})
    decide()
    assert ruling(payer.step("pay", {"amount": 90000})) == CHANGED
    erase_all()
    assert ruling(payer.step("pay", {"amount": 90000})) == CHANGED


def test_an_edit_may_lower_a_total_that_the_payload_lacks(payer, decide):
    payer.take("assess", {"amount": 900})
    decide(edits={"lines": "b"})
    assert ruling(payer.step("pay", {"lines": "b", "amount": 90000})) == CHANGED
    assert ruling(payer.step("pay", {"lines": "b", "amount": 700})) == OPENED


@pytest.mark.parametrize("erased", [False, True])
@pytest.mark.parametrize("by_call", [False, True])
def test_after_a_rejection_a_higher_band_needs_a_person(router, approver, by_call, erased):
    asked = router.call("queue", LOW)["handoff"] if by_call else router.ask("unsure", {"plot": 1})
    ok(vote(approver, asked, "reject"))
    if erased:
        erasure.erase_handoffs([UUID(asked)], actor="test", reason="request")
    assert router.take("propose", HIGH) == []
    assert ruling(router.step("route", HIGH)) == ("deny", "handoff_owed")
    assert router.call("queue", HIGH)["verdict"] == "pending"
    assert router.call("queue", HIGH, run_id="other")["verdict"] == "allow"
    ok(vote(approver, router.ask("unsure", {"plot": 1})))
    assert router.step("route", HIGH)["verdict"] == "allow"
    assert router.call("queue", HIGH)["verdict"] == "allow"


def test_an_approved_call_at_a_low_band_holds_up_no_step(router, approver):
    ok(vote(approver, router.call("queue", LOW)["handoff"]))
    router.take("propose", HIGH)
    assert router.step("route", HIGH)["verdict"] == "allow"


def test_a_run_can_end_on_the_rejection_of_a_handoff_that_no_step_asked_for(router, approver):
    ok(vote(approver, router.ask("unsure", {"plot": 1}), "reject"))
    ok(router.complete())


def test_an_erased_step_still_owes_what_its_facts_fired(payer):
    step = payer.step("assess", {"amount": 9000})
    erase_all()
    assert payer.call("book")["verdict"] == "pending"
    assert ok(payer.report(step, {"amount": 20}))["owes"] == ["large"]


def test_an_erased_confirmation_allows_nothing(payer, router):
    path = f"/tool-calls/{payer.call('file')['id']}"
    ok(router.post(f"{path}/confirmation", {"confirmed": True}))
    erase_all()
    assert ruling(ok(payer.post(f"{path}/resume"))) == ("deny", "voided")


@pytest.mark.parametrize(("run", "status"), [("r", "expired"), ("other", "accepted")])
def test_erasing_a_rejection_does_not_bring_the_fallback_back(
    payer, approver, settings, run, status
):
    settings.GRACE_SECONDS = 0  # no sweep runs here
    spec = SPEC.replace("{id: pay}", "{id: pay, irreversible: false}")
    apply(spec.replace("resume_branch: pay", "resume_branch: pay\n        on_expiry: approve"))
    ok(vote(approver, first := payer.ask("large", {"lines": "a"}), "reject"))
    erasure.erase_handoffs([UUID(first)], actor="test", reason="request")
    again = payer.ask("large", {"lines": "a"}, run_id=run)
    with later(hours=3):
        assert ok(payer.resume(again))["status"] == status
