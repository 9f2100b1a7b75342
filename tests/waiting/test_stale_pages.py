"""A page that was open while a colleague held, asked or withdrew does nothing on old news."""

import re

import pytest

from handoffs.actions.deciding import decide_handoff
from tests.desk.forms import form_of, send, words
from tests.desk.test_bulk import address
from tests.gate.helpers import ok, vote
from tests.harness import browser_of
from tests.waiting.permits import do, row, withdraw


def hold(who, id):
    ok(do(who, id, "hold", reason="It may be fraud"))


def ask_and_release(who, id):
    ok(do(who, id, "questions", text="Is it flooded?"), 201)
    ok(do(who, id, "release"))


def approve_and_withdraw(who, id):
    ok(vote(who, id))
    ok(withdraw(who, id))


@pytest.mark.parametrize(
    ("act", "told"),
    [(hold, "put on hold"), (ask_and_release, "was asked"), (approve_and_withdraw, "taken back")],
)
def test_a_decision_waits_until_a_colleagues_doubt_has_been_shown(office, act, told):
    id, client = office.open("memo", answers_questions=True), browser_of(office.users["second"])
    shown = client.get(f"/handoffs/{id}/")
    act(office.clerk, id)
    refusal = send(client, row(id), page=shown, outcome="approve", rationale="Looks fine")
    assert "Your decision was not recorded" in words(refusal)
    assert re.search(f"{told}[a-z ]* since you saw it", words(refusal))
    assert (row(id).status, form_of(refusal)["rationale"]) == ("pending", "Looks fine")
    send(client, row(id), page=refusal, outcome="approve")
    assert row(id).status == "accepted"


def edit(who, id):
    ok(vote(who, id, edits={"fee": 4}))


@pytest.mark.parametrize("act", [hold, ask_and_release, approve_and_withdraw, edit])
@pytest.mark.parametrize("view", ["handoff", "bulk"])
def test_a_colleague_who_acts_just_before_the_lock_stops_the_decision(
    office, monkeypatch, act, view
):
    id = office.open("pair" if act is edit else "memo", answers_questions=True)
    client = browser_of(office.users["second"])
    here = address(row(id)) if view == "bulk" else f"/handoffs/{id}/"

    def decide_a_moment_later(*args, **options):
        act(office.clerk, id)
        return decide_handoff(*args, **options)

    monkeypatch.setattr(f"handoffs.pages.desk.{view}.decide_handoff", decide_a_moment_later)
    answer = client.post(here, form_of(client.get(here)) | {"outcome": "approve"})
    assert "since you saw it" in words(answer)
    assert (row(id).status, "second@example.org" in row(id).voters) == ("pending", False)


def test_a_hold_that_has_ended_stops_no_decision(office):
    id, client = office.open("memo"), browser_of(office.users["second"])
    hold(office.clerk, id)
    shown = client.get(f"/handoffs/{id}/")
    browser_of(office.users["clerk"]).post(f"/handoffs/{id}/end-hold/")
    assert row(id).held_until is None
    send(client, row(id), page=shown, outcome="approve")
    assert row(id).status == "accepted"


def test_an_old_page_does_not_end_a_later_hold(office):
    id, client = office.open("memo"), browser_of(office.users["second"])

    def end_hold(page):
        form = page.text.partition(f"{id}/end-hold/")[2].partition("</form>")[0]
        fields = dict(re.findall(r'name="(\w+)" value="([^"]*)"', form))
        return client.post(f"/handoffs/{id}/end-hold/", fields)

    hold(office.clerk, id)
    old = client.get(f"/handoffs/{id}/")
    ok(office.clerk.request("DELETE", f"/handoffs/{id}/hold"))
    hold(office.clerk, id)
    refusal = end_hold(old)
    assert row(id).held_until
    assert "It is still on hold" in words(refusal)
    end_hold(refusal)
    assert row(id).held_until is None


def test_bulk_does_not_approve_over_a_withdrawal_that_it_did_not_show(office):
    id, client = office.open("memo"), browser_of(office.users["second"])
    here = address(row(id))
    form = form_of(client.get(here)) | {"outcome": "approve"}
    approve_and_withdraw(office.clerk, id)
    assert "taken back since you saw it" in words(client.post(here, form))
    assert row(id).status == "pending"
    client.post(here, form_of(client.get(here)) | {"outcome": "approve"})
    assert row(id).status == "accepted"


@pytest.mark.parametrize("kind", ["quick", "memo"])
def test_a_managers_old_undo_or_withdraw_leaves_a_colleagues_decision_alone(office, kind):
    office.person("boss", "clerks", is_manager=True)
    id, client = office.open(kind), browser_of(office.users["boss"])
    send(client, row(id), outcome="approve")
    page = client.get("/" if kind == "quick" else f"/handoffs/{id}/")
    form = page.text.partition(f"{id}/withdraw/")[2].partition("</form>")[0]
    fields = dict(re.findall(r'name="(\w+)" value="([^"]*)"', form))
    ok(withdraw(office.manager, id))
    ok(vote(office.second, id))
    refusal = client.post(f"/handoffs/{id}/withdraw/", fields | {"reason": "A slip"})
    assert "You have no vote on it" in words(refusal)
    assert row(id).voters == ["second@example.org"]


def test_the_reason_for_a_late_withdrawal_is_not_lost(office):
    id, client = office.accepted("memo"), browser_of(office.users["clerk"])
    ok(office.bot.resume(id))
    page = client.post(f"/handoffs/{id}/withdraw/", {"reason": "The <wrong> site"})
    assert "This was not sent. You wrote: The <wrong> site" in words(page)


def test_a_signer_is_not_offered_the_next_stage_and_is_named_when_it_ends(office):
    both = office.person("both", "clerks", "engineers")
    id, client = office.open("tower"), browser_of(office.users["both"])
    ok(vote(both, id))
    page = client.get(address(row(id)))
    assert "Left out. You have voted on it" in words(page)
    office.confirm(office.engineer, id)
    assert "Decided by you and engineer@example.org" in words(client.get("/?view=decided"))
    news = client.get(f"/handoffs/{id}/live/")
    assert "by both@example.org and engineer@example.org" in words(news)


@pytest.mark.parametrize(
    ("kind", "where"), [("quick", "/"), ("quick", "/handoffs/{}/"), ("memo", "/handoffs/{}/")]
)
def test_an_old_undo_or_withdraw_leaves_the_same_voters_later_decision_alone(office, kind, where):
    id, client = office.open(kind), browser_of(office.users["clerk"])

    def take_back(page):
        form = page.text.partition(f"{id}/withdraw/")[2].partition("</form>")[0]
        fields = dict(re.findall(r'name="(\w+)" value="([^"]*)"', form))
        return client.post(f"/handoffs/{id}/withdraw/", fields | {"reason": "A slip"})

    send(client, row(id), outcome="approve")
    old = client.get(where.format(id))
    ok(withdraw(office.clerk, id))
    ok(vote(office.clerk, id))
    refusal = take_back(old)
    assert "Nothing was taken back" in words(refusal)
    assert row(id).voters == ["clerk@example.org"]
    take_back(refusal)
    assert not row(id).voters


def test_a_reassignment_that_the_stage_does_not_allow_names_the_teams(office):
    id, client = office.open("tower"), browser_of(office.users["clerk"])
    page = client.post(f"/handoffs/{id}/reassign/", {"to": "team:engineers", "reason": "Theirs"})
    assert "This stage can go only to: Clerks" in words(page)
