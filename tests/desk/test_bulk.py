"""Deciding several rows at once."""

import pytest

from handoffs.actions.claims import claim_handoff
from handoffs.audit.restoring import mark_restored
from tests.cast import REFUNDS, apply, caller, decide, opened
from tests.desk.forms import form_of, fresh, words
from tests.harness import browser_of


def address(*handoffs):
    return "/handoffs/bulk/?" + "&".join(f"pick={handoff.id}" for handoff in handoffs)


def test_each_row_goes_through_the_single_rules_and_gets_a_result(agent, clerk, teammate):
    client, rows = browser_of(clerk), [opened(agent) for _ in range(4)]
    form = form_of(client.get(address(*rows)))
    claim_handoff(rows[1].id, actor=caller(teammate))
    decide(teammate, rows[2], "voucher")
    shown = words(client.post(address(*rows), form | {"outcome": "approve"}))
    assert "2 of 4 decided" in shown
    assert "teammate@example.org holds this handoff" in shown
    assert "accepted by teammate@example.org (Offer a voucher)" in shown
    assert [fresh(row).outcome for row in rows] == ["approve", None, "voucher", "approve"]


def test_a_row_that_was_not_shown_is_not_decided(agent, clerk):
    client, shown, unseen = browser_of(clerk), opened(agent), opened(agent)
    client.post(
        address(shown, unseen), form_of(client.get(address(shown))) | {"outcome": "approve"}
    )
    assert (fresh(shown).status, fresh(unseen).status) == ("accepted", "pending")


@pytest.mark.parametrize("data", [list(range(500)), "word " * 3000, {"rows": [[0] * 99] * 9}])
def test_a_request_that_is_not_shown_in_full_is_left_out(planner, engineer, data):
    client = browser_of(engineer)
    short, long = (opened(planner, "anything", {"data": each}) for each in (1, data))
    page = client.get(address(short, long))
    assert "Left out. It is too long to show here in full" in words(page)
    form = form_of(page) | {"outcome": "approve", f"digest:{long.id}": long.digest}
    client.post(address(short, long), form)
    assert (fresh(short).status, fresh(long).status) == ("accepted", "pending")


@pytest.mark.parametrize("picks", [{"answers": {"ledger": "goodwill"}}, {"candidate": 0}])
def test_nobody_agrees_in_bulk_to_picks_that_are_not_shown(agent, clerk, teammate, picks):
    apply(REFUNDS.replace("warranty]}}", "warranty]}, optional: true}"))
    handoff = opened(agent, "write-off", {"amount": 1}, candidates=[{"outcome": "approve"}])
    form = {"outcome": "approve", f"digest:{handoff.id}": decide(teammate, handoff, **picks).digest}
    assert "has proposed answers, a route or an option" in words(
        browser_of(clerk).post(address(handoff), form)
    )
    assert fresh(handoff).status == "pending"


def test_a_missing_reason_is_one_error_in_the_form(agent, clerk):
    client, rows = browser_of(clerk), [opened(agent), opened(agent)]
    page = client.post(address(*rows), form_of(client.get(address(*rows))) | {"outcome": "reject"})
    assert "Reason: Give a reason" in words(page)
    client.post(address(*rows), form_of(page) | {"outcome": "reject", "rationale": "Duplicates"})
    assert {fresh(row).status for row in rows} == {"rejected"}


def test_rows_of_two_kinds_are_refused(agent, clerk):
    rows = [opened(agent), opened(agent, "write-off", {"amount": 1})]
    assert "one kind" in words(browser_of(clerk).post(address(*rows), {"outcome": "approve"}))


@pytest.mark.parametrize(
    ("kind", "payload", "why"),
    [
        ("demolish", {"site": "Mill", "floors": 1}, "cannot be undone"),
        ("inspect", {"site": "Mill"}, "needs answers"),
        ("pick-route", {"site": "Mill"}, "needs answers"),
        ("anything", {"data": 1}, "restored from a backup"),
    ],
)
def test_some_handoffs_are_never_decided_in_bulk(planner, engineer, kind, payload, why):
    handoff = opened(planner, kind, payload)
    if "restored" in why:
        mark_restored(actor="test")
    client = browser_of(engineer)
    assert 'name="pick"' not in client.get("/").text
    form = {"outcome": "approve", f"digest:{handoff.id}": handoff.digest}
    assert why in words(client.post(address(handoff), form))
    assert fresh(handoff).status == "pending"


def test_a_result_names_the_amount_that_was_agreed_to(agent, clerk, teammate):
    apply(REFUNDS.replace("        outcomes:", "        approvals: 2\n        outcomes:"))
    handoff, client = opened(agent), browser_of(clerk)
    decide(teammate, handoff, edits={"amount": 400})
    form = form_of(client.get(address(handoff))) | {"outcome": "approve"}
    assert "Refund 400 on order A-1007 Done" in words(client.post(address(handoff), form))
