"""A clerk asks, holds, undoes and withdraws in Chromium, and a manager extends and corrects."""

from playwright.sync_api import expect

from tests.desk.browsing import arrives, button, keys
from tests.gate.helpers import ok, vote
from tests.harness.browser import assert_accessible, assert_fits
from tests.waiting.permits import PERMIT, do, row

PHONE = {"viewport": {"width": 390, "height": 800}, "color_scheme": "dark"}


def check(page):
    assert_fits(page)
    assert_accessible(page)


def test_an_approval_is_still_two_keys_and_one_more_undoes_it(office, make_page):
    first, _ = office.open("quick"), office.open("memo")
    page = make_page(office.users["clerk"])
    page.goto(f"/handoffs/{first}/")
    arrives(page, "Fence at 12 Mill Lane")
    for unused in ("Ask the agent", "Hold", "Withdraw", "Mark as wrong"):
        expect(button(page, unused)).to_have_count(0)
    keys(page, "a", "Enter")
    arrives(page, "Shed at 12 Mill Lane")
    expect(page.get_by_text("You have 30 s to undo that.")).to_be_visible()
    check(page)
    keys(page, "z")
    arrives(page, "Fence at 12 Mill Lane")
    assert (row(first).final_at, row(first).decision) == (None, None)

    ok(vote(office.clerk, first, "reject"))
    page.reload()
    expect(page.get_by_text("You chose “Reject”.")).to_be_visible()
    check(page)
    button(page, "Undo").click()
    expect(button(page, "Approve")).to_be_visible()


def test_a_permit_is_asked_about_held_approved_withdrawn_and_sent_back(office, make_page):
    id = office.open(answers_questions=True, context={"survey": "Ordered"})
    page = make_page(office.users["clerk"])
    page.goto(f"/handoffs/{id}/")
    arrives(page, "Permit for 12 Mill Lane")
    keys(page, "q")
    page.keyboard.type("Is the site <b>flooded</b>?")
    keys(page, "Control+Enter")
    expect(page.get_by_text("Waiting for the answer.")).to_be_visible()
    expect(page.locator("#clock")).to_contain_text("paused until")

    question = ok(office.bot.resume(id), 202)["question"]["id"]
    file = ok(office.bot.post("/attachments", files={"file": ("flood map.txt", b"C")}), 201)["id"]
    text = "No. It is in zone C, 40 m from the river."
    ok(do(office.bot, id, f"questions/{question}/answer", text=text, attachments=[file]))
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    expect(page.get_by_text("The agent has answered.")).to_be_visible()
    page.get_by_role("link", name="Show it as it is now").click()
    expect(page.get_by_text("Is the site <b>flooded</b>?")).to_be_visible()
    expect(page.locator(".questions").get_by_role("link", name="flood map.txt")).to_be_visible()

    button(page, "Hold").click()
    page.get_by_label("Waiting for").fill("The county surveyor")
    page.get_by_label("Until").fill("2020-01-01T10:00")
    button(page, "Stop the clock").click()
    expect(page.get_by_role("link", name="Until: Give a time in the future.")).to_be_visible()
    expect(page.get_by_label("Waiting for")).to_have_value("The county surveyor")
    check(page)
    page.get_by_label("Until").fill("")
    button(page, "Stop the clock").click()
    page.get_by_text("How the deadline was worked out").click()
    expect(page.locator("#working")).to_contain_text("A question to the agent stopped the clock")
    expect(page.locator("#working")).to_contain_text("A hold stops the clock")
    check(page)
    button(page, "End the hold").click()
    expect(page.get_by_text("The hold has ended.")).to_be_visible()

    ok(vote(office.clerk, id))
    page.reload()
    button(page, "Withdraw").click()
    page.keyboard.type("I meant the next one")
    check(page)
    button(page, "Take it back").click()
    expect(page.get_by_text("You took back the approval")).to_be_visible()

    ok(vote(office.clerk, id, "needs-info"))
    page.reload()
    expect(page.locator("#clock")).to_contain_text("Sent back")
    expect(page.locator("main")).not_to_contain_text("Rejected")
    page.goto(f"/handoffs/{office.open(revises=id, context={'survey': 'Passed'})}/")
    changed = page.get_by_role("region", name="What changed since it was sent back")
    expect(changed).to_contain_text("Passed")
    check(page)


def test_a_manager_extends_and_corrects_from_a_phone(office, make_page):
    id = office.open()
    page = make_page(office.users["manager"], **PHONE)
    page.goto(f"/handoffs/{id}/")
    page.get_by_text("Move the deadline").click()
    page.get_by_label("Extend by").fill("2 h")
    page.get_by_label("Grounds").fill("The applicant agreed")
    check(page)
    button(page, "Extend the deadline").click()
    expect(page.locator("#working")).to_contain_text("A manager added 2 h")

    ok(do(office.clerk, id, "hold", reason="The surveyor"))
    ok(vote(office.clerk, id))
    assert ok(office.bot.resume(id))["resume"]["payload"] == PERMIT
    page.reload()
    button(page, "Mark as wrong").click()
    page.keyboard.type("The site is listed")
    button(page, "Record the correction").click()
    expect(page.get_by_text("This decision was marked as wrong")).to_be_visible()
    check(page)

    page.goto("/dashboard/")
    check(page)
    page.locator(".endings div", has_text="Marked as wrong").get_by_role("link").click()
    expect(page.get_by_role("link", name="Permit for 12 Mill Lane")).to_be_visible()
