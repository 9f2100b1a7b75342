"""One building permit in Chromium, from the clerk to the chief and on to a records request."""

from html import unescape
from zipfile import ZipFile

from playwright.sync_api import expect

from tests.cast import apply, make_user
from tests.desk.browsing import arrives, button, is_usable, keys, says, send_form
from tests.gate.helpers import Bot, ok

TOWN = """
workflow: town
name: Building permits
slas:
  clerks: {team: clerks, within: 8 h, max_hold: 16 h}
  engineers: {team: engineers, within: 16 h, max_hold: 48 h}
  chiefs: {team: chiefs, within: 8 h}
steps: [{id: survey, irreversible: false}, {id: issue, irreversible: false}]
agent_roles:
  - role_id: intake
    owned_units: [survey, issue]
    hitl_handoffs:
      - handoff_id: fee-check
        title: "Check the fee for {address}"
        payload_to_human: [address, {name: fee, editable: true}]
        resume_branch: survey
        sla_ref: clerks
      - handoff_id: permit
        title: "{project} at {address}"
        payload_to_human: [project, address, applicant, floor_area_m2, fee]
        acceptance_condition: The plans meet the code, and the site drains.
        resume_branch: issue
        shows: [fee-check]
        not_by: {fields: [applicant.email]}
        stages:
          - {id: clerk, sla_ref: clerks}
          - {id: engineer, sla_ref: engineers}
          - {id: chief, when: floor_area_m2 > 100, sla_ref: chiefs}
"""
ADDRESS, TITLE = "12 Mill Lane", "Workshop at 12 Mill Lane"
PERMIT = {
    "project": "Workshop",
    "address": ADDRESS,
    "applicant": {"name": "A clerk of this office", "email": "Applicant@example.org"},
    "floor_area_m2": 140,
    "fee": 400,
}


def test_a_permit_passes_a_clerk_an_engineer_and_the_chief(web, api, make_page):
    apply(TOWN)
    bot = Bot(api, "town", "intake")
    applicant = make_page(make_user("applicant@example.org", "clerks"))
    clerk = make_page(make_user("clerk@example.org", "clerks"))
    engineer = make_page(make_user("engineer@example.org", "clerks", "engineers"))
    chief = make_page(make_user("chief@example.org", "engineers", "chiefs", is_manager=True))

    fee_check = bot.ask("fee-check", {"address": ADDRESS, "fee": 400})
    corrects_the_fee(clerk)
    assert ok(bot.resume(fee_check))["resume"]["payload"]["fee"] == 450
    id = bot.ask("permit", PERMIT, answers_questions=True)  # with the old fee
    may_only_read(applicant, id)
    is_kept_for_the_next_stage(engineer)
    asks_the_agent_and_signs(clerk, bot, id)
    waits_for_the_water_board_and_signs(engineer)
    approves_by_a_slip_and_takes_it_back(chief)
    assert ok(bot.resume(id), 202)["status"] == "pending"

    chief.get_by_role("textbox", name="Reason").fill("The other 50 is invoiced.")
    button(chief, "Approve").click()
    arrives(chief, "Queue")
    permit = ok(bot.resume(id))
    assert permit["resume"]["branch"] == "issue"
    assert permit["decision"]["by"] == [f"{n}@example.org" for n in ("clerk", "engineer", "chief")]
    answers_a_records_request(chief)


def corrects_the_fee(page):
    page.goto("/")
    button(page, "Take next").click()
    page.get_by_role("textbox", name="Fee").fill("450")
    page.get_by_role("textbox", name="Reason").fill("Over 100 m² it is 450.")
    button(page, "Approve").click()
    arrives(page, "Queue")


def may_only_read(page, id):
    page.goto("/")
    button(page, "Take next").click()
    says(page, "There is nothing for you to take.")
    page.goto(f"/handoffs/{id}/")
    says(page, "You may not decide this, because it names you")
    expect(page.locator("#outcome")).to_have_count(0)
    is_usable(page)


def is_kept_for_the_next_stage(page):
    """They are a clerk too, but the only other engineer must sign as the chief."""
    page.goto("/")
    page.get_by_role("link", name=TITLE).click()
    says(page, "Why people are asked", "a later one needs you for Engineers")
    expect(page.locator("#outcome .primary")).to_have_count(0)
    expect(button(page, "Claim")).to_have_count(0)
    is_usable(page)


def asks_the_agent_and_signs(page, bot, id):
    page.goto("/")
    keys(page, "t")
    arrives(page, TITLE)
    expect(page.locator(".verdict")).not_to_contain_text("Leave this stage")
    says(page, "Over 100 m² it is 450.", "This request differs from what was approved there.")
    send_form(page, "Ask the agent", "Question", "Is it in the flood zone?", "Send the question")
    says(page, "Waiting for the answer.")
    page.get_by_role("textbox", name="Reason").fill("The file is complete, but see the fee.")

    question = ok(bot.resume(id), 202)["question"]
    assert question["text"] == "Is it in the flood zone?"
    file = ok(bot.post("/attachments", files={"file": ("flood-map.txt", b"Zone C")}), 201)
    answer = {"text": "No. It is 40 m outside it.", "attachments": [file["id"]]}
    ok(bot.post(f"/handoffs/{id}/questions/{question['id']}/answer", answer))
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    page.get_by_role("link", name="Show it as it is now").click()
    says(page, "It is 40 m outside it.", "Your unsent draft is back.")
    is_usable(page)
    button(page, "Approve").click()
    says(page, "It now goes to Engineers (stage 2 of 3)")
    is_usable(page)


def waits_for_the_water_board_and_signs(page):
    page.goto("/")
    button(page, "Take next").click()
    says(page, "The file is complete, but see the fee.")
    send_form(page, "Hold", "Waiting for", "The water board's opinion", "Stop the clock")
    says(page, "On hold until")
    is_usable(page)
    page.goto("/")
    expect(page.locator(".queue tbody tr")).to_contain_text(["On hold"])
    is_usable(page)
    page.get_by_role("link", name=TITLE).click()
    button(page, "End the hold").click()
    says(page, "The hold has ended.")
    form = page.locator("#decision")
    form.get_by_text("Attach files").click()
    letter = {"name": "water-board.txt", "mimeType": "text/plain", "buffer": b"No objection"}
    form.locator("input[type=file]").set_input_files(letter)
    form.get_by_role("textbox", name="Reason").fill("The water board has no objection.")
    button(page, "Approve").click()
    says(page, "It now goes to Chiefs (stage 3 of 3)")


def approves_by_a_slip_and_takes_it_back(page):
    page.goto("/")
    keys(page, "t")
    arrives(page, TITLE)
    keys(page, "a", "Enter")
    page.get_by_role("link", name="Look again").click()
    says(page, "clerk@example.org, engineer@example.org and chief@example.org chose")
    is_usable(page)
    send_form(page, "Withdraw", "Why take it back", "I overlooked the fee.", "Take it back")
    says(page, "That is taken back.", "The water board has no objection.")
    expect(page.locator(".stages [aria-current]")).to_contain_text("Chief")
    expect(button(page, "Withdraw")).to_have_count(0)  # only colleagues' votes are left
    is_usable(page)


def answers_a_records_request(page):
    page.get_by_role("link", name="Look again").click()
    expect(button(page, "Withdraw")).to_have_count(0)
    page.get_by_role("link", name="r", exact=True).click()
    arrives(page, "Run r")
    is_usable(page)
    with page.expect_download() as download:
        page.get_by_role("link", name="Case file").click()
    with ZipFile(download.value.path()) as archive:
        text = unescape(archive.read("case-file.html").decode())
        files = {archive.read(n) for n in archive.namelist() if n.startswith("attachments/")}
    assert files == {b"Zone C", b"No objection"}
    said = [
        *("Over 100 m² it is 450.", "Is it in the flood zone?", "It is 40 m outside it."),
        *("The water board's opinion", "I overlooked the fee.", "The other 50 is invoiced."),
    ]
    assert [each for each in said if each not in text] == []
