"""A new version binds the steps of a run that is under way."""

import pytest

from tests.cast import apply, make_user
from tests.gate.helpers import Bot, ok, ruling, vote

INVOICES = """
workflow: invoices
steps: [{id: assess, next: [book]}, {id: book, next: [pay]}, {id: pay}]
agent_roles:
  - role_id: payer
    owned_units: [assess, book, pay]
    hitl_handoffs:
      - handoff_id: approve
        step: assess
        trigger: amount > 500
        payload_to_human: [invoice, {name: amount, editable: true}]
        resume_branch: pay
        sla_ref: Clerks - 1 h
"""
STRICTER = INVOICES.replace("500", "100")
OWED = ("deny", "handoff_owed")


def invoice(number, amount):
    return {"invoice": number, "amount": amount}


@pytest.fixture
def payer(api):
    apply(INVOICES)
    return Bot(api, "invoices", "payer")


@pytest.fixture
def clerk(api, payer):
    return api(make_user("clerk@example.org", "clerks"))


def test_a_tighter_trigger_counts_for_what_was_assessed(payer, clerk):
    payer.take("assess", invoice(1, 400))
    apply(STRICTER)
    assert ruling(payer.step("book")) == OWED
    payer.take("assess", invoice(1, 50))
    assert ruling(payer.step("pay", invoice(1, 50))) == OWED
    ok(vote(clerk, payer.ask("approve", invoice(1, 400))))
    payer.take("book")
    assert payer.step("pay", invoice(1, 400))["verdict"] == "allow"


def test_renaming_a_handoff_does_not_settle_it(payer, clerk):
    payer.take("assess", invoice(1, 900))
    ok(vote(clerk, payer.ask("approve", invoice(1, 900)), "reject", rationale="No"))
    apply(INVOICES.replace("id: approve", "id: sign"))
    assert ruling(payer.step("book")) == OWED


def test_under_a_tighter_trigger_one_case_does_not_settle_another(payer, clerk):
    payer.take("assess", invoice(1, 400))
    payer.take("assess", invoice(2, 400))
    apply(STRICTER)
    ok(vote(clerk, payer.ask("approve", invoice(2, 400))))
    assert ruling(payer.step("book", invoice(1, 50))) == OWED
    assert payer.step("book", invoice(2, 400))["verdict"] == "allow"


def test_what_was_already_paid_owes_nothing(payer):
    for step in ("assess", "book", "pay"):
        payer.take(step, invoice(1, 400))
    apply(STRICTER)
    for step in ("assess", "book", "pay"):
        payer.take(step, invoice(2, 50))


@pytest.mark.parametrize(
    ("version", "verdict"),
    [
        (STRICTER, "deny"),
        (
            INVOICES.replace("book, pay]", "book]").replace(
                "{id: pay}", "{id: pay, class: unsafe-to-automate}"
            ),
            "deny",
        ),
        (INVOICES.replace("1 h", "2 h"), "allow"),
    ],
)
@pytest.mark.parametrize("amount", [400, 900])
def test_a_retry_of_an_unfinished_step_is_judged_by_the_new_version(
    payer, clerk, version, verdict, amount
):
    if payer.take("assess", invoice(1, amount)):
        ok(vote(clerk, payer.ask("approve", invoice(1, amount))))
        verdict = "allow" if version == STRICTER else verdict
    payer.take("book")
    assert payer.step("pay", invoice(1, amount), key="once")["verdict"] == "allow"
    apply(version)
    assert payer.step("pay", invoice(1, amount), key="once")["verdict"] == verdict
