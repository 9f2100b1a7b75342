"""The decision page, without a browser."""

from datetime import UTC, datetime
from io import BytesIO

import pytest

from handoffs import clock
from handoffs.actions.attachments import add_attachment
from handoffs.actions.claims import claim_handoff, reassign_handoff
from handoffs.audit.erasure import erase_handoffs
from handoffs.audit.restoring import mark_restored
from handoffs.domain import votes
from handoffs.models import Event
from handoffs.queries.documents import page_path
from tests.cast import REFUND, ago, caller, decide, opened
from tests.desk.forms import approved, form_of, fresh, send, words
from tests.harness import browser_of

FRIDAY_EVENING = datetime(2027, 3, 5, 22, 0, tzinfo=UTC)  # 16:00 in Chicago


def test_a_decision_leads_to_the_next_one_and_claims_it_only_for_a_claimer(agent, clerk):
    client, (first, second, third) = browser_of(clerk), [opened(agent) for _ in range(3)]
    assert send(client, first, outcome="approve").url == page_path(second)
    assert fresh(second).claimed_by is None
    client.post(page_path(second) + "claim/")
    assert send(client, second, outcome="voucher").url == page_path(third)
    assert fresh(third).claimed_by == clerk.email
    assert send(client, third, outcome="approve").url == "/"


def test_titles_name_the_amount_that_was_approved(agent, clerk):
    client, handoff = browser_of(clerk), opened(agent)
    send(client, handoff, {"edits.amount": "35"}, outcome="approve")
    for address in ("/", "/?view=decided", page_path(handoff)):
        shown = words(client.get(address))
        assert "Refund 35 on order" in shown
        assert "Refund 420" not in shown


def test_no_get_changes_anything(agent, clerk):
    client, handoff = browser_of(clerk), opened(agent)
    events, query = Event.objects.count(), {"outcome": "approve", "digest": handoff.digest}
    for end in ("", "live/", "skip/", "claim/", "renew/", "release/", "comment/", "reassign/"):
        client.get(page_path(handoff) + end, query)
    client.get("/handoffs/next/")
    client.get("/handoffs/bulk/", query | {"pick": handoff.id})
    assert Event.objects.count() == events


def test_another_teams_handoff_does_not_exist(agent, outsider):
    file, _ = add_attachment("a.txt", BytesIO(b"a"), actor=caller(agent))
    client, handoff = browser_of(outsider), opened(agent, attachments=[file.id])
    for end in ("", "live/", "skip/", f"attachments/{file.id}/"):
        assert client.get(page_path(handoff) + end).status_code == 404
    form = {"outcome": "approve", "digest": handoff.digest, "text": "x"}
    for end in ("", "claim/", "renew/", "release/", "comment/", "reassign/"):
        assert client.post(page_path(handoff) + end, form).status_code == 404
    assert "A-1007" not in client.get("/handoffs/bulk/", {"pick": handoff.id}).text
    assert "left" not in client.get("/handoffs/live/", {"shown": handoff.id}).text


def test_a_manager_outside_the_team_can_reassign_but_not_decide(agent, manager, outsider):
    client, handoff = browser_of(manager), opened(agent)
    assert "Only people in Finance can decide it" in words(client.get(page_path(handoff)))
    assert send(client, handoff, outcome="approve").status_code == 403
    page = client.post(page_path(handoff) + "reassign/", {"to": "team:support", "reason": " "})
    assert "Why: Write something here." in words(page)
    client.post(page_path(handoff) + "reassign/", {"to": "team:support", "reason": "Their order"})
    shown = words(browser_of(outsider).get(page_path(handoff)))
    assert "manager@example.org reassigned it to Support" in shown
    assert "Their order" in shown


def test_a_conflict_says_who_decided_what_and_shows_the_draft(agent, clerk, teammate):
    client, handoff = browser_of(clerk), opened(agent)
    page = client.get(page_path(handoff))
    decide(teammate, handoff, "voucher")
    typed = {"edits.amount": "300", "rationale": "Half was used"}
    page = send(client, handoff, typed, page=page, outcome="approve")
    assert page.status_code == 409
    assert "teammate@example.org chose Offer a voucher" in words(page)
    assert "Half was used Your changes: Refund (USD) From 420 to 300" in words(page)


def test_a_second_voter_sees_the_proposal_and_confirms_it_untouched(agent, clerk, teammate):
    handoff = opened(agent, "write-off", {"amount": 90})
    typed = {"edits.amount": "80", "answers.ledger": "goodwill"}
    send(browser_of(clerk), handoff, typed, outcome="approve")
    client = browser_of(teammate)
    page = client.get(page_path(handoff))
    assert "That is 1 of the 2 people needed. Amount From 90 to 80" in words(page)
    assert typed.items() <= form_of(page).items()
    send(client, handoff, page=page, outcome="approve")
    assert approved(handoff) == {"amount": 80}


def test_going_back_to_the_original_value_is_a_new_proposal(agent, clerk, teammate):
    handoff = opened(agent, "write-off", {"amount": 90})
    decide(clerk, handoff, edits={"amount": 80}, answers={"ledger": "goodwill"})
    send(browser_of(teammate), handoff, {"edits.amount": "90"}, outcome="approve")
    assert fresh(handoff).voters == [teammate.email]
    assert votes.read_decision(fresh(handoff).decision).edits == {}


@pytest.mark.parametrize("digest", ["as shown", ""])
def test_a_vote_on_a_page_that_is_out_of_date_does_not_count(agent, clerk, teammate, digest):
    client, handoff = browser_of(teammate), opened(agent, "write-off", {"amount": 90})
    form = {"digest": digest and handoff.digest, "answers.ledger": "goodwill", "rationale": "Fine"}
    decide(clerk, handoff, edits={"amount": 900}, answers={"ledger": "goodwill"})
    page = client.post(page_path(handoff), form | {"outcome": "approve"})
    assert page.status_code == 409
    assert fresh(handoff).voters == [clerk.email]
    assert (form_of(page)["edits.amount"], form_of(page)["rationale"]) == ("900", "Fine")


def test_only_what_cannot_be_undone_asks_twice(planner, engineer):
    client, payload = browser_of(engineer), {"site": "the mill", "floors": 3}
    handoff, other = opened(planner, "demolish", payload), opened(planner, "demolish", payload)
    page = send(client, handoff, {"edits.floors": "2"}, outcome="approve")
    assert "This cannot be undone" in words(page)
    assert "Floors From 3 to 2" in words(page)
    assert fresh(handoff).status == "pending"
    send(client, handoff, page=page, confirmed="approve")
    assert approved(handoff)["floors"] == 2
    send(client, other, outcome="reject", rationale="It is listed")
    assert fresh(other).status == "rejected"


def test_nothing_is_preselected_and_a_route_and_an_option_can_be_picked(planner, engineer):
    options = [{"outcome": "by-road"}, {"outcome": "by-rail", "confidence_band": "low"}]
    client = browser_of(engineer)
    handoff = opened(planner, "pick-route", {"site": "Mill"}, candidates=options)
    page = client.get(page_path(handoff))
    assert not form_of(page).keys() & {"condition", "candidate", "outcome"}
    assert "No confidence given" in words(page)
    assert "Route: Choose one of" in words(send(client, handoff, outcome="approve"))
    send(client, handoff, outcome="approve", condition="by-rail", candidate="1")
    assert "by the route By rail, with the option By rail" in words(client.get(page_path(handoff)))


def test_only_a_team_that_it_was_escalated_to_can_take_over(agent, clerk, teammate, lead):
    with ago(minutes=61):
        handoff = opened(agent)
    claim_handoff(handoff.id, actor=caller(clerk))
    assert "Take over" not in words(browser_of(teammate).get(page_path(handoff)))
    sent = {"take_over": clerk.email}
    page = browser_of(teammate).post(page_path(handoff) + "claim/", sent, follow=True)
    assert "clerk@example.org holds this handoff" in words(page)
    page = browser_of(lead).post(page_path(handoff) + "claim/", sent, follow=True)
    assert "You took it over from clerk@example.org" in words(page)


def test_a_lapsed_claim_stops_nobody_even_before_the_sweep(agent, clerk, teammate):
    with ago(minutes=31):
        handoff = claim_handoff(opened(agent).id, actor=caller(teammate))
    shown = words(browser_of(clerk).get(page_path(handoff)))
    assert "Your decision" in shown
    assert "Held by" not in shown


def test_the_clock_says_when_it_is_paused_and_the_deadline_shows_its_working(planner, engineer):
    client = browser_of(engineer)
    client.cookies["time_zone"] = "Europe/Paris"
    with clock.pretend(FRIDAY_EVENING):
        handoff = opened(planner, "anything", {"data": 1})
    with clock.pretend(FRIDAY_EVENING.replace(day=6)):
        shown = words(client.get(page_path(handoff)))
    assert "3 h left (paused until Tue 9 Mar 15:00), then goes to Finance leads" in shown
    assert "Fri 5 Mar 16:00-17:00 1 h Mon 8 Mar Holiday – Tue 9 Mar 08:00-11:00 3 h" in shown
    assert "So it is due Tue 9 Mar 2027, 18:00:00 CET" in shown


def test_a_revision_shows_what_changed_and_why_it_was_rejected(agent, clerk):
    long = "The parcel came on Monday and the case was {} along one side, as the photo shows."
    rows = [{"sku": n} for n in "abc"]
    first = opened(agent, payload=REFUND | {"reason": long.format("split"), "details": rows})
    decide(clerk, first, "reject", rationale="Too much")
    changed = {"amount": 200, "reason": long.format("dented"), "details": rows[1:]}
    page = browser_of(clerk).get(
        page_path(opened(agent, payload=REFUND | changed, revises=first.id))
    )
    assert "Too much Refund (USD) From 420 to 200" in words(page)
    assert "<del>split </del><ins>dented </ins>" in page.text
    assert "Details › row 1 Removed SKU a The request" in words(page)


def test_an_equal_request_decided_earlier_in_the_run_stands_out(agent, clerk):
    decide(clerk, opened(agent, run_id="one"))
    again, elsewhere = opened(agent, run_id="one"), opened(agent, run_id="two")
    assert "may do the same thing twice" in words(browser_of(clerk).get(page_path(again)))
    assert "same request" not in words(browser_of(clerk).get(page_path(elsewhere)))


def test_an_erased_handoff_keeps_who_decided_and_nothing_that_was_written(agent, clerk):
    handoff = opened(agent, run_id="one")
    decide(clerk, handoff, "reject", rationale="A private matter")
    revision = opened(agent, payload=REFUND | {"order_id": "B-2"}, revises=handoff.id)
    erase_handoffs([handoff.id], actor="test", reason="asked")
    client = browser_of(clerk)
    shown = words(client.get(page_path(handoff)))
    assert "has been erased" in shown
    assert "clerk@example.org chose Reject" in shown
    assert "The earlier request has been erased" in words(client.get(page_path(revision)))
    for text in (shown, words(client.get("/?view=decided"))):
        assert "A-1007" not in text
        assert "private" not in text
    assert send(client, handoff, outcome="approve").status_code == 409


def test_a_restored_handoff_warns_that_it_may_be_done_already(agent, clerk):
    handoff = opened(agent)
    decide(clerk, handoff)
    mark_restored(actor="test")
    page = browser_of(clerk).get(page_path(handoff))
    assert "this may already have been decided and done" in words(page)
    assert "nothing expires and nothing is delivered" in page.text


def test_one_timeline_runs_from_opened_to_resumed(agent, clerk, api):
    client = browser_of(clerk)
    with ago(minutes=61):
        handoff = opened(agent, state={"secret": "for the agent alone"})
    client.post(page_path(handoff) + "comment/", {"text": "Rang the customer"})
    send(client, handoff, {"edits.amount": "400"}, outcome="approve")
    api(agent).post(f"/handoffs/{handoff.id}/resume")
    api(agent).post(f"/handoffs/{handoff.id}/result", {"ok": False, "detail": "Card expired"})
    shown = words(client.get(page_path(handoff)))
    story = [
        "The agent refund-bot opened it for Finance",
        "The deadline passed",
        "It was escalated to Finance leads",
        "Rang the customer",
        "You chose “Approve refund”, and changed Refund (USD)",
        "resumed at issue-refund",
        "Card expired",
    ]
    places = [shown.index(line, shown.index("Timeline")) for line in story]
    assert places == sorted(places)
    assert "for the agent alone" not in shown


def test_options_that_are_routes_are_picked_once(planner, engineer):
    def page(*outcomes):
        options = [{"outcome": outcome} for outcome in outcomes]
        handoff = opened(planner, "pick-route", {"site": "Mill"}, candidates=options)
        return browser_of(engineer).get(page_path(handoff))

    routes = page("by-road", "by-rail")
    assert 'name="candidate"' not in routes.text
    assert words(routes).count("By rail") == 2
    assert 'name="candidate"' in page("by-road", "by-air").text


def test_a_text_box_has_a_row_for_each_line(planner, engineer):
    handoff = opened(planner, "anything", {"data": "Dear applicant," + "\n" * 30 + "Pay 9000."})
    assert 'rows="33"' in browser_of(engineer).get(page_path(handoff)).text


def test_an_old_tab_of_a_reassigned_handoff_gives_back_the_reason(agent, clerk, manager):
    client, handoff = browser_of(clerk), opened(agent)
    page = client.get(page_path(handoff))
    reassign_handoff(handoff.id, actor=caller(manager), team="controllers", reason="Theirs")
    answer = send(client, handoff, page=page, outcome="reject", rationale="Paid <twice>")
    assert (answer.status_code, fresh(handoff).status) == (404, "pending")
    assert "Your decision was not recorded" in words(answer)
    assert "You wrote: Paid <twice>" in words(answer)
