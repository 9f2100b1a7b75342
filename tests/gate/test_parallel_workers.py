"""Workers that share a key keep their approvals apart by naming their delegation."""

import pytest

from tests.gate.helpers import ok, problem, ruling, vote
from tests.gate.office import Office


@pytest.fixture
def office(api):
    office = Office(api)
    office.works = [office.boss.delegate("agent") for _ in range(2)]
    return office


def ask(office, how, **fields):
    if how == "call":
        return office.bot.call("refund", {"amount": 400}, rejoin=True, **fields)["handoff"]
    return office.bot.ask("claim", {"amount": 400}, rejoin=True, **fields)


@pytest.mark.parametrize("how", ["call", "handoff"])
def test_cancelling_one_delegation_ends_only_the_approvals_that_may_be_its_own(office, how):
    first, second = (ask(office, how, parent=work["id"]) for work in office.works)
    unnamed = ask(office, how)
    for id in (first, second, unnamed):
        ok(vote(office.clerk, id))
    ok(office.boss.answer(office.works[0], "cancel"))
    assert problem(office.bot.resume(first)) == (409, "approval_voided")
    assert "with its id as `parent`" in office.bot.resume(unnamed).data["detail"]
    ok(office.bot.resume(second))


def test_a_worker_whose_delegation_has_failed_asks_nobody(office):
    work = office.works[0]
    while ok(office.bot.answer(work, "failure", reason="Broke"))["status"] != "failed":
        pass
    check = office.bot.call("refund", {"amount": 400}, parent=work["id"])
    assert ruling(check) == ("deny", "delegation_ended")
