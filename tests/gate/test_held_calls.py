"""Which tool calls a trigger holds: by what they state, by their rule and by their role."""

import pytest

from tests.cast import apply, make_user
from tests.gate.helpers import Bot, ok, ruling, vote

SPEC = """
workflow: office
slas: {clerks: {team: clerks, within: 1 h}, board: {team: board, within: 1 h}}
steps: [{id: assess}, {id: pay}, {id: propose}, {id: route}, {id: log}]
agent_roles:
  - role_id: assessor
    owned_units: [assess]
    tool_authorities: [{tool_id: wire, invocation_rule: confirm}]
    hitl_handoffs:
      - handoff_id: large
        trigger: amount > 500 && currency == 'EUR'
        payload_to_human: [amount]
        resume_branch: pay
        stages:
          - {id: clerk, sla_ref: clerks}
          - {id: board, when: amount > 5000, sla_ref: board}
  - role_id: payer
    owned_units: [pay]
    tool_authorities:
      - {tool_id: wire, invocation_rule: confirm}
      - {tool_id: look, invocation_rule: auto}
      - {tool_id: refund, invocation_rule: human-approval, sla_ref: clerks, editable: [amount]}
  - role_id: router
    owned_units: [propose, route]
    tool_authorities:
      - {tool_id: queue, invocation_rule: confirm}
      - {tool_id: send, invocation_rule: human-approval, ask_when: arguments.far, sla_ref: board}
    hitl_handoffs:
      - handoff_id: unsure
        step: propose
        trigger: band in {low, unknown}
        payload_to_human: [plot]
        resume_branch: route
        sla_ref: clerks
  - role_id: logger
    owned_units: [log]
    tool_authorities: [{tool_id: note, invocation_rule: confirm}]
"""
SMALL, LARGE = ({"amount": amount, "currency": "EUR"} for amount in (20, 900))
HIGH, LOW = {"band": "high"}, {"band": "low"}


@pytest.fixture
def assessor(api, approver):
    return Bot(api, "office", "assessor")


def teams(bot, call):
    if call["verdict"] == "allow":
        return []
    return [stage["team"] for stage in ok(bot.get(f"/handoffs/{call['handoff']}"))["stages"]]


@pytest.mark.parametrize("caller", ["assessor", "payer"])
def test_a_calls_arguments_fire_a_trigger(request, assessor, caller):
    bot = request.getfixturevalue(caller)
    assert teams(bot, bot.call("wire", LARGE)) == ["clerks"]
    assessor.take("assess", SMALL)
    assert teams(bot, bot.call("wire", {"amount": 9000})) == ["clerks", "board"]
    assert teams(bot, bot.call("wire", {"amount": 9000}, facts=LARGE)) == ["clerks", "board"]
    for honest in ({}, SMALL, {"amount": 20}, {"amount": 9000, "currency": "JPY"}):
        assert teams(bot, bot.call("wire", honest)) == []


def test_a_reviewers_edit_fires_a_trigger(payer, approver):
    call = payer.call("refund", SMALL)
    assert ok(vote(approver, call["handoff"], edits={"amount": 9000}))["status"] == "pending"
    assert teams(payer, call) == ["clerks", "board"]


def test_an_edit_does_not_remove_another_teams_stage_of_a_debt(api, payer, approver):
    apply(
        SPEC.replace("{id: clerk, sla_ref: clerks}", "{id: clerk, sla_ref: clerks, approvals: 2}")
    )
    call, other = payer.call("refund", SMALL), api(make_user("other@example.org", "clerks"))
    ok(vote(approver, call["handoff"], edits={"amount": 9000}))
    ok(vote(other, call["handoff"], edits={"amount": 30}))
    assert not vote(approver, call["handoff"], edits={"amount": 30}).is_success
    assert "board" in teams(payer, call)


def test_a_debt_holds_the_role_whose_step_it_resumes(api, assessor, payer, approver):
    assert assessor.take("assess", LARGE) == ["large"]
    assert teams(payer, payer.call("wire")) == ["clerks"]
    assert ruling(payer.call("wire", run_id=None)) == ("deny", "run_id_required")
    assert payer.call("look", LARGE)["verdict"] == "allow"
    assert Bot(api, "office", "logger").call("note", LARGE)["verdict"] == "allow"
    ok(vote(approver, assessor.ask("large", {"amount": 900})))
    assert [teams(payer, payer.call("wire", sent)) for sent in ({}, LARGE)] == [[], ["clerks"]]
    assert teams(payer, payer.call("wire", {"amount": 4000})) == ["clerks"]


def test_a_role_need_not_state_the_band_of_another_roles_trigger(payer, router):
    apply(SPEC.replace("resume_branch: route", "resume_branch: pay"))
    assert payer.call("wire")["verdict"] == "allow"
    router.take("propose", LOW)
    assert payer.call("wire")["verdict"] == "pending"


def test_a_call_that_its_own_rule_lets_by_waits_at_a_low_band(router):
    assert router.call("send", {"far": False, **HIGH})["verdict"] == "allow"
    assert router.call("send", {"far": False, **LOW})["verdict"] == "pending"
    assert router.call("queue", HIGH)["verdict"] == "pending"
    assert teams(router, router.call("send", {"far": True, **LOW})) == ["clerks", "board"]


def test_a_rejected_call_with_no_band_cannot_come_back_with_a_high_one(router, approver):
    held = router.call("queue")
    assert router.call("queue", HIGH)["verdict"] == "allow"  # nobody has said no yet
    ok(vote(approver, held["handoff"], "reject"))
    assert router.call("queue", HIGH)["verdict"] == "pending"
    ok(vote(approver, router.ask("unsure", {"plot": 1})))
    assert router.call("queue", HIGH)["verdict"] == "allow"


def test_a_low_band_at_the_resumed_step_is_not_forgotten(router, approver):
    router.take("propose", HIGH)
    assert ruling(router.step("route", LOW | SMALL)) == ("deny", "gate_shut")
    assert ruling(router.step("route", HIGH)) == ("deny", "handoff_owed")
    assert router.call("queue", HIGH)["verdict"] == "pending"
    ok(vote(approver, router.ask("unsure", {"plot": 1})))
    assert router.step("route", LOW)["verdict"] == "allow"


@pytest.mark.parametrize("first", [HIGH | {"plot": 1}, LOW | {"plot": 1}, LOW, None])
def test_one_cases_band_or_approval_does_not_cover_another_case(router, approver, first):
    if first is None or router.take("propose", first):
        ok(vote(approver, router.ask("unsure", {"plot": 1})))

    def verdicts(*plots):
        return [router.call("queue", {"plot": plot})["verdict"] for plot in plots]

    assert verdicts(1, 2) == ["allow", "pending"]
    assert router.call("queue", {"plot": 2, **HIGH})["verdict"] == "allow"
    router.take("propose", HIGH | {"plot": 3})
    again = "allow" if first == HIGH | {"plot": 1} else "pending"  # an acceptance is for one call
    assert verdicts(1, 2, 3) == [again, "pending", "allow"]
    router.step("propose", HIGH | {"plot": 4})  # with no result yet
    assert verdicts(2, 4) == ["pending", "allow"]
