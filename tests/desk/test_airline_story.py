"""One night at an airline's support desk in Chromium: a lead leaves, and an agent runs away."""

import csv
from datetime import timedelta

from playwright.sync_api import expect

from handoffs import clock
from handoffs.actions.sweeping import sweep
from handoffs.models import Handoff
from tests.cast import apply, make_user
from tests.desk.browsing import arrives, button, is_usable, keys, says, send_form
from tests.desk.test_shifts import PHONE
from tests.gate.helpers import Bot, later, ok, ruling

AIRLINE = """
workflow: airline
calendars:
  office: {time_zone: UTC, hours: {OPEN_DAY: ["09:00-17:00"]}}
slas:
  leads: {team: leads, within: 2 h, calendar: office, outside_hours: night}
  night: {team: night-desk, within: 30 min}
  complaints: {team: leads, within: 24 h}
agent_roles:
  - role_id: support
    tool_authorities:
      - tool_id: cancel_reservation
        invocation_rule: human-approval
        title: Cancel {reservation} and refund ${facts.refund}
        ask_when: facts.refund >= 100
        sla_ref: leads
        undo_window: 5 min
      - tool_id: send_certificate
        invocation_rule: human-approval
        title: Send {customer} a certificate for ${amount}
        sla_ref: night
    hitl_handoffs:
      - handoff_id: complaint
        title: "Answer {customer}'s complaint"
        payload_to_human: [customer, handler]
        assign_to: handler
        resume_branch: reply
        sla_ref: complaints
"""
CHAT = [
    {"role": "user", "content": "Our flight has moved by nine hours. Can we cancel?"},
    {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "get", "input": {}}]},
    {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": "6178"}]},
    {"role": "assistant", "content": "Yes, with a full refund. Shall I go ahead?"},
    {"role": "user", "content": "Please do, for all three of us."},
]
RUNAWAY = 60


def test_a_night_with_a_lead_away_and_an_agent_that_runs_away(web, api, make_page):
    opens = clock.now() + timedelta(days=3)  # so the office is closed now
    apply(AIRLINE.replace("OPEN_DAY", f"{opens:%a}".lower()))
    bot, runaway = Bot(api, "airline", "support"), Bot(api, "airline", "support")
    lead = make_page(make_user("lead@example.org", "leads"))
    deputy = make_page(make_user("deputy@example.org", "leads"))
    desk = make_page(make_user("night@example.org", "night-desk"))
    phone = make_page(
        make_user("manager@example.org", is_manager=True), **PHONE, color_scheme="dark"
    )

    bot.ask("complaint", {"customer": "C-204", "handler": "lead@example.org"})
    hands_over_and_leaves(lead, deputy, back=opens)
    cancellation = bot.call(
        "cancel_reservation",
        {"reservation": "Q69X3R"},
        facts={"refund": 6178},
        context={"messages": CHAT},
    )["handoff"]
    rejects_by_a_slip_then_approves(desk)
    assert ok(bot.resume(cancellation), 202)["status"] == "pending"
    with later(minutes=6):
        sweep()
    assert ok(bot.resume(cancellation))["status"] == "accepted"

    def certificate(number):
        arguments = {"customer": f"C-{number + 500}", "amount": 150}
        return runaway.call("send_certificate", arguments, run_id="loop")

    approved, *_ = (certificate(number)["handoff"] for number in range(RUNAWAY))
    desk.goto("/")
    desk.get_by_role("link", name="Send C-500 a certificate").click()
    button(desk, "Approve").click()
    says(desk, "You chose “Approve”")
    pauses(phone, runaway.agent.name)
    assert ruling(certificate(RUNAWAY)) == ("deny", "paused")
    assert ok(runaway.resume(approved), 202)["paused"]
    assert ruling(bot.call("cancel_reservation", facts={"refund": 40}))[0] == "allow"

    desk.get_by_role("link", name="Look again").click()
    says(desk, f"This work of the agent {runaway.agent.name} is paused.")
    is_usable(desk)
    send_form(desk, "Withdraw", "Why take it back", "The agent is looping.", "Take it back")
    says(desk, "That is taken back.")
    clears_the_queue_and_lifts_the_pause(phone)
    assert ok(runaway.resume(approved))["status"] == "cancelled"
    assert Handoff.objects.get(status="pending").claimed_by == "deputy@example.org"
    marks_the_refund_as_wrong(desk, cancellation)
    reads_the_night_in_the_reports(phone)


def hands_over_and_leaves(lead, deputy, back):
    lead.goto("/?view=mine")
    says(lead, "Answer C-204's complaint")
    lead.get_by_role("link", name="lead@example.org").click()
    lead.get_by_role("link", name="Away").click()
    lead.get_by_label("First day back").fill(f"{back:%Y-%m-%d}")
    lead.get_by_label("Cover").select_option("deputy@example.org")
    button(lead, "Mark as away").click()
    says(lead, "You are marked as away", "covered by deputy@example.org")
    is_usable(lead)
    deputy.goto("/?view=mine")
    deputy.get_by_role("link", name="Answer C-204's complaint").click()
    says(deputy, "Held by you", "It passed to deputy@example.org, as cover")
    expect(deputy.locator("#to")).not_to_contain_text("lead@example.org")


def rejects_by_a_slip_then_approves(page):
    page.goto("/")
    keys(page, "t")
    arrives(page, "Cancel Q69X3R and refund $6178")
    expect(page.locator(".why")).to_contain_text("says the agent")
    says(page, "for all three of us", "Out of hours", "Why you are asked")
    is_usable(page)
    keys(page, "r", *"Not refundable", "Control+Enter")
    arrives(page, "Queue")
    says(page, "You have 5 min to undo that.")
    is_usable(page)
    keys(page, "z")
    arrives(page, "Cancel Q69X3R and refund $6178")
    keys(page, "a", "Enter")
    arrives(page, "Queue")


def pauses(phone, agent):
    phone.goto("/")
    is_usable(phone)
    phone.get_by_role("link", name="Pause").tap()
    expect(phone.locator(".pausable li").first).to_contain_text(f"{agent} {RUNAWAY - 1} pending")
    button(phone, f"Pause {agent}").tap()
    says(phone, f"Paused: the agent {agent} in airline.")
    expect(phone.locator("body")).not_to_contain_text("No reason given")
    is_usable(phone)


def clears_the_queue_and_lifts_the_pause(phone):
    phone.on("dialog", lambda dialog: dialog.accept())
    phone.reload()
    button(phone, f"Cancel {RUNAWAY} pending").tap()
    says(phone, f"Nothing is left pending: {RUNAWAY} cancelled.")
    button(phone, "Lift the pause").tap()
    expect(phone.get_by_role("complementary", name="Pauses")).to_have_count(0)


def marks_the_refund_as_wrong(page, id):
    page.goto(f"/handoffs/{id}/")
    send_form(page, "Mark as wrong", "What was wrong", "One had flown.", "Record the correction")
    says(page, "This decision was marked as wrong")
    is_usable(page)
    page.get_by_role("link", name="r", exact=True).click()
    expect(page.locator(".records tr", has_text="Marked as wrong").first).to_be_visible()


def reads_the_night_in_the_reports(page):
    page.goto("/dashboard/")
    expect(page.locator(".endings").first).to_contain_text(f"Cancelled{RUNAWAY}")
    expect(page.locator(".endings div", has_text="Withdrawn")).to_contain_text("2")
    says(page, "Away now: lead@example.org until", "covered by deputy@example.org")
    is_usable(page)
    page.locator(".stat", has_text="Opened").get_by_role("link").first.tap()
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").tap()
    rows = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
    assert len(rows) == RUNAWAY + 2
    at_night = [row["kind"] for row in rows if row["outside_hours"] == "true"]
    assert at_night == ["tool:cancel_reservation"]
