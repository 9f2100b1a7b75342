"""A permission that has died stays dead, though its work or its version comes back."""

import pytest

from tests.cast import apply
from tests.gate.helpers import ok, problem, ruling, vote
from tests.gate.office import OFFICE, Office

VOIDED = ("deny", "voided")


@pytest.fixture
def office(api):
    return Office(api)


def confirm(office, call):
    return ok(office.boss.post(f"/tool-calls/{call['id']}/confirmation", {"confirmed": True}))


def resume(office, call):
    return ruling(ok(office.bot.post(f"/tool-calls/{call['id']}/resume", key="k")))


@pytest.mark.parametrize("named", [True, False])
def test_sending_work_back_revives_no_confirmation(office, named):
    work = office.boss.delegate("agent")
    parent = {"parent": work["id"]} if named else {}
    confirmed, waiting = (office.bot.call("ship", {"n": n}, **parent) for n in (1, 2))
    confirm(office, confirmed)
    ok(office.bot.answer(work, "deliverable", deliverable="Done"))
    ok(office.boss.answer(work, "return", reason="Again"))
    assert resume(office, confirmed) == VOIDED
    assert ruling(confirm(office, waiting)) == VOIDED
    fresh = office.bot.call("ship", **parent)
    confirm(office, fresh)
    assert resume(office, fresh) == ("allow", "confirmed")


@pytest.mark.parametrize("resumed", [True, False])
def test_putting_a_version_back_revives_no_confirmation(office, resumed):
    call = office.bot.call("ship")
    confirm(office, call)
    apply(OFFICE.replace("confirm, confirmed_by: boss", "blocked"))
    if resumed:
        assert resume(office, call) == VOIDED
    apply(OFFICE)
    assert ruling(ok(office.bot.get(f"/tool-calls/{call['id']}"))) == VOIDED
    assert resume(office, call) == VOIDED


def test_a_confirmation_outlives_versions_that_allow_its_call(office):
    call = office.bot.call("ship")
    confirm(office, call)
    apply(OFFICE.replace("10000", "20000"))
    apply(OFFICE)
    assert resume(office, call) == ("allow", "confirmed")


def test_a_delegation_whose_resume_was_void_never_starts(office):
    work = office.boss.delegate("agent", "risky work")
    ok(vote(office.clerk, work["handoff"]))
    apply(OFFICE.replace("Clerks - 2 h", "Board - 2 h"))
    assert problem(office.boss.answer(work, "resume")) == (409, "approval_voided")
    apply(OFFICE)
    assert office.bot.lease() == []
    assert problem(office.boss.answer(work, "resume")) == (409, "not_open")


def test_a_delegation_that_a_version_denied_stays_denied(office):
    work = office.boss.delegate("agent", "plain work")
    apply(OFFICE.replace("risky*", "plain*"))
    assert ruling(ok(office.boss.answer(work, "resume"))) == VOIDED
    apply(OFFICE)
    assert office.bot.lease() == []
    assert ruling(ok(office.boss.answer(work, "resume"))) == VOIDED
