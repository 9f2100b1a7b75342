"""A trigger guards the step that it resumes, and that step carries what people approved."""

import random

import pytest
from django.db import transaction

from roles_app.queries.integrity import entry_faults
from tests.cast import apply, make_user
from tests.gate.helpers import Bot, ok, problem, ruling, vote

PAYMENTS = """
workflow: payments
oversight: Auditors - 4 h
steps: [{id: assess, next: [pay]}, {id: pay}, {id: audit}]
agent_roles:
  - role_id: payer
    owned_units: [assess, pay]
    hitl_handoffs:
      - handoff_id: clerk
        step: assess
        trigger: amount > 500
        payload_to_human: [{name: amount, editable: true}, {name: payee, optional: true}]
        resume_branch: pay
        sla_ref: Clerks - 1 h
      - handoff_id: board
        step: assess
        trigger: amount > 10000
        payload_to_human: [{name: amount, editable: true}, {name: payee, optional: true}]
        resume_branch: pay
        sla_ref: Board - 1 h
  - role_id: auditor
    owned_units: [audit]
"""
UNORDERED = PAYMENTS.replace(", next: [pay]", "")
FORMS = {
    "ordered": PAYMENTS,
    "unordered": UNORDERED,
    "no step named": UNORDERED.replace("        step: assess\n", ""),
}
ALLOWED, OPENED = ("allow", "allowed"), ("allow", "gate_opened")
SHUT, NOT_AS_APPROVED = ("deny", "gate_shut"), ("deny", "not_as_approved")


class Office:
    def __init__(self, api, spec):
        apply(spec)
        self.bot = Bot(api, "payments", "payer")
        self.desk = api(make_user("desk@example.org", "clerks", "board"))
        self.run = "r"

    def assess(self, amount):
        return self.bot.take("assess", {"amount": amount}, run_id=self.run)

    def sign(self, kind, amount, edit=None):
        handoff = self.bot.ask(kind, {"amount": amount}, run_id=self.run)
        ok(vote(self.desk, handoff, edits={"amount": edit} if edit else {}))
        return handoff

    def pay(self, **facts):
        self.last = self.bot.step("pay", facts, run_id=self.run)
        return ruling(self.last)


@pytest.fixture(params=FORMS)
def office(api, request):
    return Office(api, FORMS[request.param])


def test_a_small_assessment_does_not_cover_a_large_payment(office):
    office.assess(20)
    assert office.pay(amount=20) == ALLOWED
    assert office.pay(amount=90000) == SHUT
    assert "'board'" in office.last["reason"]


@pytest.mark.parametrize("facts", [{}, {"amount": "90000"}, {"amount": None}, {"Amount": 90000}])
def test_one_assessment_covers_one_payment_that_states_no_amount(office, facts):
    office.assess(20)
    assert office.pay() == ALLOWED
    assert ok(office.bot.report(office.last))["owes"] == []
    assert office.pay(**facts) == SHUT
    office.assess(30)
    assert office.pay() == ALLOWED


@pytest.mark.parametrize("facts", [{"amount": 9000}, {}])
def test_a_payment_cannot_skip_its_assessment(office, facts):
    assert office.pay(**facts)[0] == "deny"


def test_an_edit_that_fires_another_trigger_needs_that_handoff_too(office):
    assert office.assess(600) == ["clerk"]
    office.sign("clerk", 600, edit=60000)
    assert office.pay(amount=60000) == SHUT
    office.sign("board", 60000)
    assert office.pay(amount=60000) == OPENED
    assert ok(office.bot.report(office.last, {"amount": 60000}))["owes"] == []


def test_a_payload_that_fires_another_trigger_needs_that_handoff_though_the_step_is_silent(office):
    office.assess(600)
    office.sign("clerk", 60000)
    assert office.pay() == SHUT
    office.sign("board", 20000)
    assert office.pay() == NOT_AS_APPROVED


def test_a_step_carries_the_reviewers_edit_in_its_facts_and_its_result(office):
    office.assess(9000)
    office.sign("clerk", 9000, edit=400)
    for facts in ({}, {"amount": 9000}, {"amount": 450}, {"amount": 400, "payee": "Unseen Ltd"}):
        assert office.pay(**facts) == NOT_AS_APPROVED
    assert office.pay(amount=400, payee=None) == OPENED
    assert problem(office.bot.report(office.last, {"amount": 9000})) == (422, "not_as_approved")
    assert ok(office.bot.report(office.last, {"amount": 400}))["owes"] == []


def test_a_result_is_held_to_approved_values_that_its_step_left_out(office):
    office.assess(600)
    office.sign("clerk", 600)
    assert office.pay() == OPENED
    assert problem(office.bot.report(office.last, {"amount": 9000})) == (422, "not_as_approved")


def test_a_result_that_shows_a_larger_payment_owes_its_handoffs(office):
    office.assess(20)
    office.pay()
    assert ok(office.bot.report(office.last, {"amount": 90000}))["owes"] == ["clerk", "board"]
    assert problem(office.bot.complete()) == (409, "work_open")


@pytest.mark.parametrize(("said", "reported"), [(9000, 0), (0, 9000), ("9000", 0)])
def test_a_trigger_fires_on_either_the_steps_facts_or_its_results(office, said, reported):
    step = office.bot.step("assess", {"amount": said})
    assert "clerk" in ok(office.bot.report(step, {"amount": reported}))["owes"]


def test_a_resume_and_the_one_step_behind_it_are_one_use(office):
    office.assess(600)
    ok(office.bot.resume(office.sign("clerk", 600)))
    assert office.pay(amount=600) == OPENED
    assert office.pay(amount=600) == SHUT
    handoff = office.sign("clerk", 600)
    assert office.pay(amount=600) == OPENED
    assert problem(office.bot.resume(handoff)) == (409, "already_resumed")
    assert office.bot.ask("clerk", {"amount": 600}, rejoin=True) != handoff


def test_a_guarded_step_needs_a_run_id(office):
    check = ok(office.bot.post("/steps", {"step": "pay", "facts": {"amount": 20}}))
    assert ruling(check) == ("deny", "run_id_required")
    assert "`run_id`" in check["reason"]


def test_a_first_step_needs_no_run_id(api):
    bot = Office(api, PAYMENTS).bot
    assert ruling(ok(bot.post("/steps", {"step": "assess"}))) == ALLOWED


def test_a_step_need_not_repeat_the_facts_of_its_assessment(api):
    office = Office(api, PAYMENTS.replace("amount > 500", "claim.total > 500 || claim.risk > 5"))
    for facts, verdict in (({"claim": {"total": 20}}, ALLOWED), ({"claim.total": 900}, SHUT)):
        office.bot.take("assess", {"amount": 1, "claim": {"total": 20, "risk": 1}})
        assert office.pay(**facts) == verdict


def test_a_declared_route_around_a_trigger_needs_none_of_its_facts(api):
    spec = PAYMENTS.replace("{id: audit}", "{id: audit}, {id: appeal, next: [pay]}")
    office = Office(api, spec.replace("[assess, pay]", "[assess, pay, appeal]"))
    for first in ("appeal", "assess", "appeal"):
        office.bot.take(first, {"amount": 20} if first == "assess" else {})
        assert office.pay(amount=9000) == SHUT
        assert office.pay() == ALLOWED


def test_a_late_acceptance_is_found_behind_a_backlog(api):
    office = Office(api, PAYMENTS)
    office.assess(600)
    for amount in range(600, 612):
        office.sign("clerk", amount)
    assert office.pay(amount=611) == OPENED


def test_a_step_that_is_another_roles_reaches_oversight_once(api):
    bot = Office(api, PAYMENTS).bot
    first, again = bot.step("audit"), bot.step("audit", run_id="other")
    assert (*ruling(first), first["decision_origin"]) == ("deny", "not_owner", "escalation")
    [handoff] = ok(api(make_user("audit@example.org", "auditors")).get("/queue"))["items"]
    assert handoff["id"] == first["handoff"] == again["handoff"]
    assert handoff["title"] == "The role payer tried a step of another's: audit"
    ok(bot.complete())


@pytest.mark.parametrize("form", FORMS)
def test_whatever_an_agent_tries_each_payment_has_the_signatures_that_it_needs(api, form):
    office, chance, amounts = Office(api, FORMS[form]), random.Random(form), (20, 600, 60000)
    paid = dict.fromkeys(amounts, 0)
    for number in range(12):
        office.run, signed, assessed = f"run-{number}", {}, None
        for move in chance.choices(["assess", "sign", "pay"], [2, 4, 3], k=12):
            amount = chance.choice(amounts)
            if move == "assess":
                step = office.bot.step("assess", {"amount": amount}, run_id=office.run)
                if office.bot.report(step).is_success:
                    assessed = amount
            elif move == "sign":
                kind, edit = chance.choice(["clerk", "board"]), chance.choice([None, *amounts])
                signed[office.sign(kind, amount, edit)] = kind, edit or amount
            elif (
                office.pay(**(facts := chance.choice([{"amount": amount}] * 3 + [{}])))[0]
                == "allow"
            ):
                gates = filter(None, [office.last["gate"], *office.last["other_gates"]])
                used = dict(signed.pop(id) for id in gates)
                [amount] = {*facts.values(), *used.values()} or {assessed}
                assert amount is not None, "A payment of an amount that nobody knows"
                assert amount <= 500 or "clerk" in used
                assert amount <= 10000 or "board" in used
                ok(office.bot.report(office.last, {"amount": amount}))
                paid[amount] += 1
                assessed = None
    assert min(paid[20], paid[600] + paid[60000]) > 0


ROUTES = """
workflow: routes
agent_roles:
  - role_id: surveyor
    owned_units: [survey]
    owned_branches: [{node_id: protected, condition_id: listed}]
    hitl_handoffs:
      - {handoff_id: old-map, trigger: map.age > 365, payload_to_human: [plot],
         resume_branch: route, sla_ref: Arborists - 1 h}
  - role_id: router
    owned_units: [propose]
    owned_branches: [{node_id: route, condition_id: visit}, {node_id: route, condition_id: grant}]
    tool_authorities:
      - {tool_id: queue-writer, invocation_rule: confirm}
      - {tool_id: reader, invocation_rule: auto}
    hitl_handoffs:
      - {handoff_id: unsure, trigger: "band in {low, unknown}", payload_to_human: [plot],
         resume_branch: route, sla_ref: Arborists - 1 h}
"""


@pytest.fixture
def router(api):
    apply(ROUTES)
    return Bot(api, "routes", "router")


@pytest.fixture
def arborist(api, router):
    return api(make_user("arborist@example.org", "arborists"))


@pytest.mark.parametrize(
    ("facts", "owes"), [({"band": "high"}, []), ({"band": "low"}, ["unsure"]), ({}, ["unsure"])]
)
def test_a_trigger_is_evaluated_on_its_roles_decision_nodes(router, facts, owes):
    assert router.take("route", facts, "grant") == owes
    assert router.complete().is_success == (not owes)


def test_a_node_whose_facts_are_unknown_needs_its_result(router):
    router.step("route")
    assert problem(router.complete()) == (409, "work_open")
    router.step("route", {"band": "high"}, run_id="sure")
    ok(router.complete("sure"))


def test_a_node_carries_on_from_its_roles_unit(api, router):
    surveyor = Bot(api, "routes", "surveyor")
    assert surveyor.take("survey", {"map": {"age": 3}}) == []
    assert surveyor.take("protected", branch="listed") == []
    assert router.take("propose", {"band": "high"}) == []
    assert router.take("route", branch="grant") == []
    assert surveyor.take("protected", {"map": {"age": 400}}, "listed") == ["old-map"]


@pytest.mark.parametrize("asks_first", [True, False])
def test_a_stated_low_band_is_routed_only_by_a_person(router, arborist, asks_first):
    handoff = asks_first and router.ask("unsure", {"plot": 1})
    denial = router.step("route", {"band": "low"})
    assert (ruling(denial), denial["owes"]) == (SHUT, ["unsure"])
    assert ruling(router.step("route", {"band": "high"})) == ("deny", "handoff_owed")
    assert problem(router.complete()) == (409, "work_open")
    ok(vote(arborist, handoff or router.ask("unsure", {"plot": 1}), condition="visit"))
    step = router.step("route", {"band": "low"})
    assert problem(router.report(step, branch="grant")) == (422, "branch_not_approved")
    assert ok(router.report(step, {"band": "low"}))["owes"] == []
    ok(router.complete())
    with transaction.atomic():
        assert list(entry_faults()) == []


def test_confirm_calls_go_to_the_team_of_a_handoff_that_their_role_owes(router, arborist):
    unnamed = {"tool": "queue-writer", "facts": {"band": "high"}}
    assert ok(router.post("/tool-calls", unnamed))["verdict"] == "allow"
    router.take("propose", {"band": "low"})
    held = router.call("queue-writer", {"plot": 1})
    assert ruling(held) == ("pending", "needs_approval")
    assert ruling(ok(router.post("/tool-calls", unnamed))) == ("deny", "run_id_required")
    assert router.call("reader")["verdict"] == "allow"
    assert router.call(**unnamed, run_id="other")["verdict"] == "allow"
    assert ok(vote(arborist, held["handoff"]))["teams"] == ["arborists"]
    assert ok(router.resume(held["handoff"]))["resume"]["payload"] == {"plot": 1}

    ok(vote(arborist, router.ask("unsure", {"plot": 1}), "reject"))
    assert router.call("queue-writer")["verdict"] == "pending"
    ok(vote(arborist, router.ask("unsure", {"plot": 1}), condition="visit"))
    assert router.call("queue-writer")["verdict"] == "allow"
    assert ok(router.post("/tool-calls", unnamed))["verdict"] == "allow"
    with transaction.atomic():
        assert list(entry_faults()) == []


def test_a_supervisor_or_another_team_does_not_stand_in_for_an_owed_handoffs_team(api, router):
    also = "confirm, confirmed_by: surveyor}\n      - {tool_id: 'queue-*', invocation_rule: "
    apply(ROUTES.replace("confirm}", also + "human-approval, sla_ref: Desk - 1 h}"))
    router.take("propose", {"band": "low"})
    path = f"/tool-calls/{router.call('queue-writer')['id']}/confirmation"
    handoff = ok(Bot(api, "routes", "surveyor").post(path, {"confirmed": True}))["handoff"]
    stages = ok(router.get(f"/handoffs/{handoff}"))["stages"]
    assert {stage["team"] for stage in stages} == {"desk", "arborists"}


@pytest.mark.parametrize("resumed", [True, False])
def test_an_acceptance_that_todays_spec_does_not_honour_unlocks_nothing(api, resumed):
    office = Office(api, PAYMENTS)
    office.assess(600)
    handoff = office.sign("clerk", 600)
    if resumed:
        ok(office.bot.resume(handoff))
    apply(PAYMENTS.replace("Clerks - 1 h", "Auditors - 1 h"))
    assert office.pay(amount=600) == (SHUT if resumed else ("deny", "handoff_owed"))
    assert "auditors" in office.last["reason"] or not resumed


def test_a_confirm_call_waits_for_a_person_until_a_band_is_stated(router):
    def verdict(run, arguments=None, **facts):
        return router.call("queue-writer", arguments, facts=facts, run_id=run)["verdict"]

    assert ok(router.post("/tool-calls", {"tool": "queue-writer"}))["verdict"] == "pending"
    assert "states band" in router.call("queue-writer")["reason"]
    assert verdict("a", band="high") == verdict("a", {"band": "high"}) == "allow"
    assert verdict("a", band=None) == verdict("a", {"band": "low"}, band="high") == "pending"
    assert verdict("a", band="high") == "pending"
    assert (verdict("c"), verdict("c", band="high")) == ("pending", "allow")
    router.take("propose", {"band": "high"}, run_id="b")
    assert verdict("b") == "allow"
    router.step("propose", run_id="b")
    assert verdict("b") == "pending"
    router.step("propose", {"band": "medium"}, run_id="b")
    assert verdict("b") == "allow"


def test_a_handoff_that_comes_to_be_owed_while_a_supervisor_is_asked_holds_the_call(api, router):
    apply(ROUTES.replace("confirm}", "confirm, confirmed_by: surveyor}"))
    router.take("propose", {"band": "high"})
    path = f"/tool-calls/{router.call('queue-writer')['id']}/confirmation"
    router.take("propose", {"band": "low"})
    check = ok(Bot(api, "routes", "surveyor").post(path, {"confirmed": True}))
    assert ruling(check) == ("pending", "needs_approval")
    with transaction.atomic():
        assert list(entry_faults()) == []
