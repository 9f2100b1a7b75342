"""An acceptance of a trigger's handoff lets each guarded tool run once for its case."""

import pytest

from tests.cast import apply, make_user
from tests.gate.helpers import Bot, ok, problem, vote

SPEC = """
workflow: office
steps: [{id: assess, next: [pay]}, {id: pay}, {id: propose}, {id: route}]
agent_roles:
  - role_id: payer
    owned_units: [assess, pay]
    tool_authorities:
      - {tool_id: wire, invocation_rule: confirm}
      - {tool_id: "note*", invocation_rule: confirm}
      - {tool_id: refund, invocation_rule: human-approval, sla_ref: Board - 1 h}
    hitl_handoffs:
      - handoff_id: large
        step: assess
        trigger: amount > 500
        payload_to_human: [invoice, amount]
        resume_branch: pay
        sla_ref: Clerks - 1 h
  - role_id: router
    owned_units: [propose, route]
    tool_authorities: [{tool_id: queue, invocation_rule: confirm}]
    hitl_handoffs:
      - handoff_id: unsure
        step: propose
        trigger: band in {low, unknown}
        payload_to_human: [plot]
        resume_branch: route
        sla_ref: Clerks - 1 h
"""
SUPERVISED = SPEC.replace("tool_id: wire,", "tool_id: wire, confirmed_by: router,")
ONE, TWO = ({"invoice": number, "amount": 900} for number in (1, 2))
WAYS = [ONE, {"amount": 900}, {"invoice": 1}, {}, ONE | {"memo": "again"}]


@pytest.fixture
def director(api, approver):
    return api(make_user("director@example.org", "board"))


def accept(payer, approver, case):
    payer.take("assess", case)
    ok(vote(approver, id := payer.ask("large", case)))
    return id


def verdicts(bot, tool, *calls):
    return [bot.call(tool, arguments)["verdict"] for arguments in calls]


def teams(bot, call):
    return [stage["team"] for stage in ok(bot.get(f"/handoffs/{call['handoff']}"))["stages"]]


@pytest.mark.parametrize("first", WAYS[:4])
@pytest.mark.parametrize("step_first", [False, True])
def test_a_second_call_waits_however_either_is_worded(payer, approver, first, step_first):
    accept(payer, approver, ONE)
    if step_first:
        payer.take("pay", ONE)
    assert verdicts(payer, "wire", first, *WAYS) == ["allow"] + ["pending"] * len(WAYS)
    assert teams(payer, payer.call("wire", ONE)) == ["clerks"]


def test_other_tools_the_step_and_small_calls_go_on(payer, approver):
    accept(payer, approver, ONE)
    assert verdicts(payer, "wire", {"amount": 20}, ONE, {"amount": 20}) == ["allow"] * 3
    assert verdicts(payer, "note_a", ONE) + verdicts(payer, "note_A", ONE) == ["allow", "pending"]
    assert payer.step("pay", ONE)["verdict"] == "allow"
    payer.take("assess", {"invoice": 3, "amount": 20})
    calls = {}, {}, {"invoice": 3}, {"invoice": 3}, {"invoice": 1}
    assert verdicts(payer, "wire", *calls) == ["allow"] * 4 + ["pending"]


def test_each_acceptance_gives_one_call_for_its_own_case(payer, approver):
    for case in (ONE, TWO):
        accept(payer, approver, case)
    assert verdicts(payer, "wire", ONE, ONE, TWO, TWO) == ["allow", "pending"] * 2
    accept(payer, approver, ONE)
    assert verdicts(payer, "wire", TWO, ONE, ONE) == ["pending", "allow", "pending"]


def test_a_retry_under_the_same_key_is_the_same_call(payer, approver):
    accepted = accept(payer, approver, ONE)
    first, again = (payer.call("wire", ONE, key="k") for _ in range(2))
    assert (again["id"], again["verdict"]) == (first["id"], "allow")
    assert payer.call("wire", ONE, key="other")["verdict"] == "pending"
    [record] = [
        r for r in ok(payer.get(f"/runs/{first['run_id']}"))["records"] if r["id"] == first["id"]
    ]
    assert record["other_gates"] == [accepted]
    ok(payer.post(f"/tool-calls/{first['id']}/result", {"ok": True}))


def test_a_waiting_call_keeps_the_acceptance_until_it_is_refused(payer, approver, director):
    accept(payer, approver, ONE)
    first, second = (payer.call("refund", ONE) for _ in range(2))
    assert (teams(payer, first), teams(payer, second)) == (["board"], ["clerks", "board"])
    ok(vote(director, first["handoff"], "reject"))
    third = payer.call("refund", ONE)
    assert ok(vote(director, third["handoff"]))["status"] == "accepted"
    assert teams(payer, payer.call("refund", ONE)) == ["clerks", "board"]


def test_a_call_that_a_supervisor_confirms_uses_it_too(api, payer, approver):
    apply(SUPERVISED)
    accept(payer, approver, ONE)
    calls, router = [payer.call("wire", ONE) for _ in range(2)], Bot(api, "office", "router")
    answers = [
        ok(router.post(f"/tool-calls/{call['id']}/confirmation", {"confirmed": True}))
        for call in calls
    ]
    assert [answer["verdict"] for answer in answers] == ["allow", "pending"]


@pytest.mark.parametrize("sent", [{}, {"plot": 1}, {"plot": 1, "band": "low"}])
def test_an_approved_low_band_routes_once(router, approver, sent):
    router.take("propose", {"plot": 1, "band": "low"})
    ok(vote(approver, router.ask("unsure", {"plot": 1})))
    assert verdicts(router, "queue", sent, sent) == ["allow", "pending"]


def test_under_always_only_a_call_that_names_the_case_uses_it(payer, approver):
    apply(SPEC.replace("amount > 500", "always"))
    accept(payer, approver, ONE)
    calls = {"line": 1}, {"line": 2}, {"invoice": 1}, ONE
    assert verdicts(payer, "wire", *calls) == ["allow"] * 3 + ["pending"]


def test_an_edit_does_not_bring_a_call_under_an_acceptance_that_it_never_took(
    payer, approver, director
):
    apply(SPEC.replace("sla_ref: Board - 1 h", "sla_ref: Board - 1 h, editable: [amount]"))
    accept(payer, approver, ONE)
    call = payer.call("refund", ONE | {"amount": 20})
    assert ok(vote(director, call["handoff"], edits={"amount": 900}))["status"] == "pending"


def take_back(person, id, verb):
    return person.post(f"/handoffs/{id}/{verb}", {"reason": "The wrong invoice"})


def test_an_unused_approval_is_void_once_the_run_owes_another_team(payer, director):
    id = payer.call("refund", {"invoice": 1})["handoff"]
    ok(vote(director, id))
    payer.take("assess", ONE)
    assert problem(payer.resume(id)) == (409, "approval_voided")
    assert teams(payer, payer.call("refund", {"invoice": 1})) == ["clerks", "board"]


def test_an_unused_approval_stands_if_its_people_are_those_who_are_owed(payer, approver):
    apply(SPEC.replace("Board - 1 h", "Clerks - 1 h"))
    id = payer.call("refund", {"invoice": 1})["handoff"]
    ok(vote(approver, id))
    payer.take("assess", ONE)
    assert ok(payer.resume(id))["resume"]


def test_a_waiting_call_falls_with_the_acceptance_that_it_took(payer, approver, director):
    accepted = accept(payer, approver, ONE)
    id = payer.call("refund", ONE)["handoff"]
    ok(take_back(approver, accepted, "withdraw"))
    ok(vote(director, id))
    assert problem(payer.resume(id)) == (409, "approval_voided")


def test_a_resumed_acceptance_lets_no_call_run_once_its_delegation_is_cancelled(
    api, payer, approver
):
    apply(SPEC + "  - {role_id: boss, tier: orchestrator}")
    boss = Bot(api, "office", "boss")
    work = boss.delegate("payer")
    ok(payer.resume(accept(payer, approver, ONE)))
    ok(boss.post(f"/delegations/{work['id']}/cancel", {}))
    assert payer.call("wire", ONE)["code"] == "delegation_ended"


def test_an_acceptance_that_let_a_call_run_cannot_be_withdrawn(payer, approver):
    id = accept(payer, approver, ONE)
    assert verdicts(payer, "wire", ONE) == ["allow"]
    assert problem(take_back(approver, id, "withdraw")) == (409, "already_used")
    assert ok(payer.resume(id))["resume"]
    assert payer.step("pay", ONE)["verdict"] == "allow"


def test_a_retry_is_denied_once_its_acceptance_is_marked_as_wrong(payer, approver):
    def attempts():
        return [
            payer.call("wire", ONE, key="k")["verdict"],
            payer.step("pay", ONE, key="k")["verdict"],
        ]

    id = accept(payer, approver, ONE)
    assert attempts() == attempts() == ["allow"] * 2
    ok(take_back(approver, id, "correction"))
    assert attempts() == ["deny"] * 2


def test_an_acceptance_is_used_once_a_call_that_waited_for_people_is_resumed(
    payer, approver, director
):
    accepted = accept(payer, approver, ONE)
    ok(vote(director, id := payer.call("refund", ONE)["handoff"]))
    assert problem(take_back(approver, accepted, "correction")) == (409, "not_used")
    assert ok(payer.resume(id))["resume"]
    assert problem(take_back(approver, accepted, "withdraw")) == (409, "already_used")
    ok(take_back(approver, accepted, "correction"))


@pytest.mark.parametrize("verb", ["withdraw", "correction"])
def test_taking_an_acceptance_back_stops_a_call_that_its_own_team_approved(payer, approver, verb):
    apply(SPEC.replace("Board - 1 h", "Clerks - 1 h"))
    accepted = accept(payer, approver, ONE)
    if verb == "correction":
        ok(payer.resume(accepted))
    ok(vote(approver, id := payer.call("refund", ONE)["handoff"]))
    ok(take_back(approver, accepted, verb))
    assert problem(payer.resume(id)) == (409, "approval_voided")


def confirm(api, call):
    router = Bot(api, "office", "router")
    return ok(router.post(f"/tool-calls/{call['id']}/confirmation", {"confirmed": True}))


@pytest.mark.parametrize(("verb", "body"), [("resume", {}), ("result", {"ok": True})])
def test_an_acceptance_is_used_with_a_supervisors_confirmation(api, payer, approver, verb, body):
    apply(SUPERVISED)
    accepted = accept(payer, approver, ONE)
    call = confirm(api, payer.call("wire", ONE))
    ok(payer.post(f"/tool-calls/{call['id']}/{verb}", body))
    assert problem(take_back(approver, accepted, "withdraw")) == (409, "already_used")


def test_a_withdrawal_stops_a_confirmed_call(api, payer, approver):
    apply(SUPERVISED)
    accepted = accept(payer, approver, ONE)
    call = confirm(api, payer.call("wire", ONE))
    ok(take_back(approver, accepted, "withdraw"))
    assert ok(payer.post(f"/tool-calls/{call['id']}/resume", {}))["verdict"] == "deny"


def test_a_call_that_went_to_the_team_after_a_withdrawal_runs_on_their_yes(api, payer, approver):
    apply(SUPERVISED)
    accepted = accept(payer, approver, ONE)
    call = payer.call("wire", ONE)
    ok(take_back(approver, accepted, "withdraw"))
    ok(vote(approver, id := confirm(api, call)["handoff"]))
    assert ok(payer.resume(id))["resume"]


def cut(payer, approver, **edits):
    fields = "{name: amount, editable: true}, {name: memo, editable: true, optional: true}"
    apply(SPEC.replace("[invoice, amount]", f"[invoice, {fields}]"))
    payer.take("assess", ONE)
    ok(vote(approver, id := payer.ask("large", ONE | {"memo": "a"}), edits=edits))
    return id


@pytest.mark.parametrize("amount", [100, 0])
def test_a_cut_binds_its_case_below_the_trigger_too(payer, approver, amount):
    cut(payer, approver, amount=amount)
    approved, more = ONE | {"amount": amount}, ONE | {"amount": 450}
    calls = more, {"amount": 450}, TWO | {"amount": 450}, approved, approved
    assert verdicts(payer, "wire", *calls) == ["pending", "pending", "allow", "allow", "pending"]
    call = payer.call("wire", more)
    assert teams(payer, call) == ["clerks"]
    ok(vote(approver, call["handoff"]))
    assert ok(payer.resume(call["handoff"]))["resume"]
    payer.take("assess", more)
    assert verdicts(payer, "wire", more) == ["allow"]


def test_an_edit_to_what_the_trigger_does_not_read_holds_no_small_call(payer, approver):
    cut(payer, approver, memo="b")
    assert verdicts(payer, "wire", ONE | {"amount": 450}) == ["allow"]
