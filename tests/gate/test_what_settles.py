"""A `confirm` call waits until people have said yes to the case that the run is working on."""

import pytest

from tests.cast import apply
from tests.gate.helpers import later, ok, ruling, vote

SPEC = """
workflow: office
slas: {clerks: {team: clerks, within: 1 h, expire_after: 1 h}}
steps:
  - {id: assess}
  - {id: pay, irreversible: false}
  - {id: park, irreversible: false}
  - {id: propose, next: [route]}
  - {id: route}
  - {id: drop}
agent_roles:
  - role_id: payer
    owned_units: [assess, pay, park]
    tool_authorities:
      - {tool_id: wire, invocation_rule: confirm}
      - {tool_id: file, invocation_rule: confirm, confirmed_by: router}
    hitl_handoffs:
      - handoff_id: large
        step: assess
        trigger: amount > 500
        payload_to_human: [payee, {name: amount, editable: true}]
        outcomes: [{id: park, resume_branch: park}, {id: approve}, {id: reject}]
        resume_branch: pay
        sla_ref: clerks
  - role_id: router
    owned_units: [propose, route, drop]
    tool_authorities: [{tool_id: queue, invocation_rule: confirm}]
    hitl_handoffs:
      - handoff_id: unsure
        step: propose
        trigger: band in {low, unknown}
        payload_to_human: [plot]
        outcomes: [{id: approve}, {id: drop, resume_branch: drop}, {id: reject}]
        resume_branch: route
        sla_ref: clerks
"""
CASE, HIGH = {"payee": "Ann", "amount": 900}, {"band": "high"}


@pytest.mark.parametrize("by_fallback", [False, True])
@pytest.mark.parametrize(
    ("outcome", "change", "verdict"),
    [
        ("approve", {}, "allow"),
        ("approve", {"amount": 10}, "pending"),
        ("approve", {"payee": "Bo"}, "pending"),
        ("park", {}, "pending"),
    ],
)
def test_only_a_yes_to_the_assessed_case_lets_a_call_run(
    payer, approver, settings, by_fallback, outcome, change, verdict
):
    settings.GRACE_SECONDS = 0  # no sweep runs here
    apply(SPEC.replace("resume_branch: pay", f"resume_branch: pay\n        on_expiry: {outcome}"))
    payer.take("assess", CASE)
    asked = payer.ask("large", CASE | change)
    if not by_fallback:
        ok(vote(approver, asked, outcome))
    with later(hours=3 * by_fallback):
        assert ok(payer.resume(asked))["status"] == "accepted"
        assert [payer.call("wire", sent)["verdict"] for sent in ({}, CASE)] == [verdict, "pending"]
        payer.take("assess", {"payee": "Cy", "amount": 20})
        assert payer.call("wire", {"payee": "Cy"})["verdict"] == "allow"
        is_settled = outcome == "approve" and "payee" not in change
        assert payer.call("wire")["verdict"] == ("allow" if is_settled else "pending")


@pytest.mark.parametrize("by_call", [False, True])
def test_after_an_edit_the_call_or_the_resumed_step_states_the_new_value(payer, approver, by_call):
    payer.take("assess", CASE)
    ok(vote(approver, payer.ask("large", CASE), edits={"amount": 400}))
    assert payer.call("wire", {"cents": 90000})["verdict"] == "pending"
    if by_call:
        assert payer.call("wire", {"amount": 400})["verdict"] == "allow"
    assert payer.step("pay", {"amount": 400})["verdict"] == "allow"
    assert payer.call("wire")["verdict"] == ("pending" if by_call else "allow")


def test_taking_the_other_branch_lets_no_call_run(payer, approver):
    payer.take("assess", CASE)
    ok(vote(approver, payer.ask("large", CASE), "park"))
    payer.take("park", CASE)
    assert payer.call("wire")["verdict"] == "pending"


def test_an_unused_confirmation_is_void_once_the_run_owes_a_handoff(payer, router):
    used, unused = (f"/tool-calls/{payer.call('file')['id']}" for _ in range(2))
    for path in (used, unused):
        ok(router.post(f"{path}/confirmation", {"confirmed": True}))
    assert ok(payer.post(f"{used}/resume"))["verdict"] == "allow"
    payer.take("assess", CASE)
    assert ruling(ok(payer.get(unused))) == ("deny", "voided")
    assert ruling(ok(payer.post(f"{unused}/resume"))) == ("deny", "voided")
    ok(payer.post(f"{used}/result", {"ok": True}))


@pytest.mark.parametrize("ending", ["pending", "cancelled", "needs-info"])
def test_once_people_are_asked_about_a_band_a_higher_one_waits_for_them(router, approver, ending):
    asked = router.ask("unsure", {"plot": 1})
    if ending == "cancelled":
        ok(router.post(f"/handoffs/{asked}/cancel"))
    elif ending == "needs-info":
        ok(vote(approver, asked, ending))
    assert router.call("queue", HIGH)["verdict"] == "pending"
    router.take("propose", HIGH)
    assert ruling(router.step("route", HIGH)) == ("deny", "handoff_owed")
    ok(vote(approver, router.ask("unsure", {"plot": 1})))
    assert router.call("queue", HIGH)["verdict"] == "allow"
    assert router.step("route", HIGH)["verdict"] == "allow"


def test_an_accepted_case_goes_on_while_a_later_one_waits(router, approver):
    router.take("propose", {"band": "low"})
    ok(vote(approver, router.ask("unsure", {"plot": 1})))
    router.ask("unsure", {"plot": 2})
    assert ruling(router.step("route", {"plot": 1})) == ("allow", "gate_opened")
    assert router.call("queue", {"plot": 1, "band": "low"})["verdict"] == "allow"
    assert router.call("queue", {"plot": 2, **HIGH})["verdict"] == "pending"


def test_a_band_handoff_that_ends_on_another_branch_lets_no_call_run(router, approver):
    ok(vote(approver, router.ask("unsure", {"plot": 1}), "drop"))
    assert [router.call("queue", sent)["verdict"] for sent in ({}, HIGH)] == ["pending"] * 2
