"""Several handoffs that stand before one step."""

import pytest
from django.db import transaction

from roles_app.models import Entry
from roles_app.queries.integrity import entry_faults
from tests.cast import apply, make_user
from tests.gate.helpers import Bot, ok, ruling, vote

GRANTS = """
workflow: grants
steps:
  - {id: assess, next: [pay, hold]}
  - {id: appeal, next: [pay]}
  - {id: pay, irreversible: true}
  - {id: hold}
agent_roles:
  - role_id: officer
    owned_units: [assess, appeal, pay, hold]
    hitl_handoffs:
      - {handoff_id: budget, step: assess, trigger: always, resume_branch: pay,
         payload_to_human: [{name: amount, editable: true}], sla_ref: Finance - 1 h}
      - {handoff_id: legal, step: assess, trigger: always, resume_branch: pay,
         payload_to_human: [amount], sla_ref: Finance - 1 h,
         outcomes: [approve, {id: hold, resume_branch: hold}]}
      - {handoff_id: ombud, step: appeal, trigger: always, resume_branch: pay,
         payload_to_human: [amount], sla_ref: Finance - 1 h}
"""
OPENED, SHUT = ("allow", "gate_opened"), ("deny", "gate_shut")


@pytest.fixture
def desk(api):
    apply(GRANTS)
    return api(make_user("clerk@example.org", "finance"))


@pytest.fixture
def bot(api, desk):
    return Bot(api, "grants", "officer")


@pytest.fixture
def sign(bot, desk):
    def sign(kind, amount=500, outcome="approve", **fields):
        handoff = bot.ask(kind, {"amount": amount})
        ok(vote(desk, handoff, outcome, **fields))
        return handoff

    return sign


def pay(bot, amount=500):
    return ruling(bot.step("pay", {"amount": amount}))


def test_two_signatures_on_one_payment_open_its_gate_once(bot, sign):
    signed = {sign(kind) for kind in bot.take("assess")}
    paid = bot.step("pay")
    assert {paid["gate"], *paid["other_gates"]} == signed
    assert pay(bot) == SHUT
    sign("budget")
    assert pay(bot) == SHUT
    sign("legal")
    assert [pay(bot), pay(bot)] == [OPENED, SHUT]


def test_one_reviewers_edit_is_not_undone_by_anothers_acceptance(bot, sign):
    bot.take("assess")
    sign("budget", edits={"amount": 400})
    sign("legal")
    assert {pay(bot, 500), pay(bot, 400)} == {("deny", "not_as_approved")}
    sign("legal", 400)
    assert [pay(bot, 400), pay(bot, 500)] == [OPENED, SHUT]


def test_a_reviewer_who_chose_another_branch_has_not_opened_this_one(bot, sign):
    bot.take("assess")
    sign("budget")
    sign("legal", outcome="hold")
    denial = bot.step("pay")
    assert (ruling(denial), "'legal'" in denial["reason"]) == (SHUT, True)
    assert ruling(bot.step("hold")) == OPENED


def test_each_payment_of_a_batch_takes_its_own_pair_of_signatures(bot, sign):
    for amount in (100, 200):
        for kind in bot.take("assess"):
            sign(kind, amount)
    assert [pay(bot, amount) for amount in (200, 100, 100)] == [OPENED, OPENED, SHUT]


def test_a_later_round_by_another_route_needs_only_that_routes_handoff(bot, sign):
    for step in ("assess", "appeal", "assess"):
        for kind in bot.take(step):
            sign(kind)
        assert [pay(bot), pay(bot)] == [OPENED, SHUT]


def test_a_picked_route_is_not_escaped_through_an_earlier_acceptance(api, desk):
    apply("""
        workflow: routes
        agent_roles:
          - role_id: surveyor
            owned_units: [survey]
            hitl_handoffs:
              - {handoff_id: stale-map, trigger: always, payload_to_human: [plot],
                 resume_branch: route, sla_ref: Finance - 1 h}
          - role_id: router
            owned_units: [rank]
            owned_branches: [{node_id: route, condition_id: a}, {node_id: route, condition_id: b}]
            hitl_handoffs:
              - {handoff_id: unsure, trigger: always, payload_to_human: [plot],
                 resume_branch: route, sla_ref: Finance - 1 h}
    """)
    surveyor, router = Bot(api, "routes", "surveyor"), Bot(api, "routes", "router")
    ok(vote(desk, surveyor.ask(*surveyor.take("survey"), {"plot": 1})))
    ok(vote(desk, router.ask(*router.take("rank"), {"plot": 1}), condition="a"))
    assert router.report(router.step("route"), branch="b").data["code"] == "branch_not_approved"
    assert ruling(router.step("route")) == SHUT


def test_a_persons_step_that_was_not_done_gives_both_signatures_back(api, bot, desk, sign):
    spec = GRANTS.replace("irreversible: true", "class: unsafe-to-automate")
    apply(spec.replace("appeal, pay, hold]", "appeal, hold]") + "oversight: Finance - 1 h")
    for kind in bot.take("assess"):
        sign(kind)
    for outcome in ("not-done", "done"):
        ok(vote(desk, bot.ask("step:pay", {"amount": 500}), outcome))
    assert bot.send("/handoffs", kind="step:pay", payload={}).data["code"] == "gate_shut"


def test_the_audit_finds_a_signature_that_was_made_unused_again(bot, sign):
    for kind in bot.take("assess"):
        sign(kind)
    bot.step("pay")
    with transaction.atomic():
        assert list(entry_faults()) == []
    Entry.objects.update(other_gates=None)
    with transaction.atomic():
        assert len(list(entry_faults())) == 1
