"""The desk in Chromium, against real web and worker processes."""

import re
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from decimal import Decimal
from io import BytesIO

import pytest
from playwright.sync_api import expect

from handoffs import clock
from handoffs.actions.attachments import add_attachment
from handoffs.actions.claims import claim_handoff
from handoffs.domain import jsontext, votes
from handoffs.queries.documents import page_path
from tests.cast import REFUND, ago, caller, decide, opened
from tests.desk.browsing import ADVICE, arrives, button, engineers_work
from tests.desk.forms import approved, fresh
from tests.desk.test_editing import ATOMS, KEYS, PARTS
from tests.harness import assert_accessible, eventually, sign_in

PIXEL = b"GIF89a\x01\0\x01\0\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;"


def test_an_agent_posts_a_clerk_clicks_and_the_agent_wakes(web, api, agent, clerk, make_page):
    page, bot = make_page(clerk), api(agent)
    page.goto("/")
    id = bot.post("/handoffs", {"kind": "approve-refund", "payload": REFUND, **ADVICE}).data["id"]
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(bot.post, f"/handoffs/{id}/resume", wait=60)
        page.get_by_role("link", name="1 new").click()
        page.get_by_role("link", name="Refund 420 on order A-1007").click()
        page.get_by_label("Refund (USD)", exact=True).fill("399.90")
        expect(page.locator(".was del")).to_have_text("420")
        for part in ("#payload", ".advice", "#outcome"):
            expect(page.locator(part)).to_be_in_viewport(ratio=1)
        assert not waiting.done()
        button(page, "Offer a voucher").click()
        resume = waiting.result().data["resume"]
    assert resume["branch"] == "issue-voucher"
    assert jsontext.dumps(resume["payload"]) == jsontext.dumps(
        REFUND | {"amount": Decimal("399.90")}
    )
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()


def test_a_double_click_does_not_approve_the_next_handoff_too(agent, clerk, make_page):
    page = make_page(clerk)
    rows = [opened(agent, payload=REFUND | {"amount": amount}) for amount in (1, 2)]
    page.goto(page_path(rows[0]))
    button(page, "Approve refund").click()
    arrives(page, "Refund 2 on order A-1007")
    button(page, "Approve refund").hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    button(page, "Offer a voucher").click()
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    assert [fresh(row).outcome for row in rows] == ["approve", "voucher"]


def test_a_breach_reaches_the_next_teams_queue(stack, planner, lead, make_page):
    page = make_page(lead)
    page.goto("/?view=escalated")
    expect(page.get_by_text("Nothing has been escalated to you")).to_be_visible()
    opened(planner, "leak", {"site": "the mill"})
    page.get_by_role("link", name="1 new").click()
    row = page.get_by_role("row").filter(has_text="Leak at the mill")
    expect(row).to_contain_text("Overdue by")
    expect(row).to_contain_text("Engineers, Finance leads")


def test_the_queue_holds_still_while_timers_tick(agent, clerk, teammate, make_page):
    page = make_page(clerk)
    with ago(minutes=59, seconds=1):
        first = opened(agent)
    opened(agent)
    page.goto("/")
    rows, timer = page.locator(".queue tbody tr"), page.locator("[data-left]").first
    rows.nth(1).get_by_role("checkbox").check()
    expect(timer).not_to_have_text(timer.inner_text())
    place = rows.nth(1).bounding_box()
    decide(teammate, first)
    opened(agent, priority="urgent")
    expect(page.get_by_role("link", name="1 new")).to_be_visible()
    expect(rows.first).to_contain_text("Decided by teammate@example.org")
    expect(rows.nth(1).get_by_role("checkbox")).to_be_checked()
    assert rows.nth(1).bounding_box() == pytest.approx(place, abs=2)


def test_showing_new_arrivals_keeps_the_ticks(agent, clerk, make_page):
    page, first = make_page(clerk), opened(agent)
    page.goto("/")
    page.get_by_role("checkbox", name="Refund 420").check()
    opened(agent, priority="urgent")
    page.get_by_role("link", name="1 new").click()
    expect(page.locator(".queue tbody tr")).to_have_count(2)
    expect(page.get_by_text("1 ticked")).to_be_visible()
    expect(page.locator("[name=pick]:checked")).to_have_attribute("value", str(first.id))


def test_a_draft_survives_a_reload_a_conflict_and_signing_in_again(planner, engineer, make_page):
    handoff, page = opened(planner, "order-parts", PARTS), make_page(engineer)
    page.goto(page_path(handoff))
    page.get_by_role("button", name="Add a row").click()
    page.get_by_label("Parts › row 4 › Name").fill("d")
    page.get_by_label("Parts › row 4 › Count").fill("4")
    page.get_by_label("Remove Parts › row 1").check()
    page.get_by_role("textbox", name="Reason").fill("One\nTwo")
    page.get_by_role("textbox", name="Comment").fill("Half a thought")

    page.context.clear_cookies()
    expect(page).to_have_url(re.compile("/accounts/login/"))
    sign_in(page, engineer)
    page.goto(page_path(handoff))
    expect(page.get_by_text("Your unsent draft is back")).to_be_visible()
    expect(page.get_by_role("textbox", name="Comment")).to_have_value("Half a thought")
    expect(page.get_by_label("Parts › row 4 › Count")).to_have_value("4")
    button(page, "Approve").click()
    arrives(page, "Queue")
    assert approved(handoff)["parts"] == [*PARTS["parts"][1:], {"name": "d", "count": 4}]
    assert votes.read_decision(fresh(handoff).decision).rationale == "One\nTwo"
    assert "One" not in page.evaluate("JSON.stringify(sessionStorage)")


def test_a_draft_outlives_its_tab_for_its_writer_alone(agent, clerk, teammate, make_page):
    path, first = page_path(opened(agent)), make_page(clerk)
    first.goto(path)
    first.get_by_role("textbox", name="Refund (USD)").fill("12")
    first.get_by_role("textbox", name="Comment").fill("Half a thought ✓")
    eventually(lambda: first.evaluate("localStorage.length") == 2)
    assert "thought" not in first.evaluate("JSON.stringify(localStorage)")
    mine = first.locator("#comment").get_attribute("data-draft-key")
    page = first.context.new_page()
    first.close()
    comment = page.get_by_role("textbox", name="Comment")

    sign_in(page, teammate)
    page.goto(path)
    assert page.locator("#comment").get_attribute("data-draft-key") != mine
    expect(comment).to_have_value("")
    comment.fill("Somebody else's")
    button(page, "Add comment").click()
    expect(page.get_by_text("Your comment is on the timeline")).to_be_visible()

    sign_in(page, clerk)
    page.goto(path)
    expect(page.get_by_text("Your unsent draft is back")).to_be_visible()
    expect(page.get_by_role("textbox", name="Refund (USD)")).to_have_value("12")
    expect(comment).to_have_value("Half a thought ✓")
    button(page, "Approve refund").click()
    arrives(page, "Queue")
    eventually(lambda: page.evaluate("localStorage.length") == 1)
    page.clock.set_fixed_time(clock.now() + timedelta(days=8))
    page.goto(path)
    expect(comment).to_have_value("")
    assert page.evaluate("localStorage.length") == 0


def test_news_arrives_beside_the_form_and_only_my_changes_meet_a_new_proposal(
    agent, clerk, teammate, make_page
):
    handoff, page = opened(agent, "write-off", {"amount": 90}), make_page(teammate)
    page.goto(page_path(handoff))
    page.get_by_role("textbox", name="Reason").fill("Checked")
    page.get_by_label("Ledger").select_option("goodwill")
    decide(clerk, handoff, edits={"amount": 80}, answers={"ledger": "goodwill"})
    expect(page.locator("#news")).to_contain_text("This has changed since you opened it")
    button(page, "Approve").click()
    expect(page.get_by_text("Your decision was not recorded")).to_be_visible()
    expect(page.get_by_role("textbox", name="Reason")).to_have_value("Checked")
    expect(page.get_by_role("textbox", name="Amount")).to_have_value("80")
    button(page, "Approve").click()
    arrives(page, "Queue")
    assert approved(handoff) == {"amount": 80}


@pytest.mark.parametrize("with_script", [True, False])
def test_chromium_sends_an_untouched_form_back_with_no_edit(
    planner, engineer, make_page, with_script
):
    payload = {"data": {"atoms": ATOMS, "keys": dict.fromkeys(KEYS, "x")}, "note": "\n# A\r\n"}
    handoff = opened(planner, "anything", payload)
    page = make_page(engineer, java_script_enabled=with_script)
    page.goto(page_path(handoff))
    expect(page.locator(".edited")).to_have_count(0)
    button(page, "Approve").click()
    arrives(page, "Queue")
    assert votes.read_decision(fresh(handoff).decision).edits == {}


def test_work_on_the_page_keeps_a_claim(agent, clerk, make_page):
    with ago(minutes=20):
        handoff = claim_handoff(opened(agent).id, actor=caller(clerk))
    page = make_page(clerk)
    page.goto(page_path(handoff))
    page.get_by_role("textbox", name="Reason").fill("Reading")
    eventually(lambda: fresh(handoff).claimed_until > handoff.claimed_until)


def test_a_failed_request_is_said_and_loses_nothing(planner, engineer, make_page):
    page = make_page(engineer)
    page.goto(page_path(opened(planner, "order-parts", PARTS)))
    page.get_by_label("Parts › row 1 › Name").fill("kept")
    page.context.set_offline(True)
    page.get_by_role("button", name="Add a row").click()
    expect(page.locator("#toasts")).to_contain_text("Handrail cannot be reached")
    page.get_by_label("Parts › row 1 › Count").click()
    expect(page.get_by_label("Parts › row 1 › Name")).to_have_value("kept")


HOSTILE = (
    '"\'></textarea></title><img class=made src=/leak onerror="document.title=1">'
    "<b class=made hx-get=/leak hx-trigger=load>{{7*7}} pay\u202e001"
)


def test_hostile_text_stays_text(web, planner, engineer, make_page):
    note = f"{HOSTILE}\n\n![a](/leak) ![a]({web.url}/leak) [b](javascript:alert(1))"
    note += f" &#x200b;\n```{HOSTILE}"
    svg, _ = add_attachment(HOSTILE, BytesIO(b"<svg onload='alert(1)'/>"), actor=caller(planner))
    gif, _ = add_attachment(HOSTILE, BytesIO(PIXEL), actor=caller(planner))
    payload = {"data": {HOSTILE: [{HOSTILE: HOSTILE}]}, "fixed": {HOSTILE: HOSTILE}}
    payload |= {"note": note, "patch": HOSTILE, "page": "javascript:alert(1)"}
    evidence = {
        "run_id": HOSTILE,
        "context": [note],
        "provenance_ref": HOSTILE,
        "attachments": [svg.id, gif.id],
        "recommendation": {"outcome": "approve", "rationale": HOSTILE},
        "candidates": [{"outcome": HOSTILE, "rationale": HOSTILE}],
        "sources": [{"name": HOSTILE, "confidence_band": "low", "ref": HOSTILE, "note": HOSTILE}],
    }
    first = opened(planner, "anything", {"data": HOSTILE})
    decide(engineer, first, "reject", rationale=HOSTILE)
    handoff = opened(planner, "anything", payload, revises=first.id, **evidence)
    titled = opened(planner, "order-parts", PARTS | {"site": HOSTILE})
    page, asked = make_page(engineer), []
    page.on("request", lambda request: asked.append(request.url))
    bulk = f"/handoffs/bulk/?pick={handoff.id}"
    for address in ("/", bulk, page_path(first), page_path(titled), page_path(handoff)):
        page.goto(address)
        assert not page.locator(".made, [href^=javascript], main img:not(.files img)").count()
        assert "<img class=made" in page.locator("main").inner_text()
        assert "\u202e" not in page.locator("main").inner_text() + page.title()
        expect(page.locator(".unseen").first).to_have_text("U+202E")
    page.locator(".files img").scroll_into_view_if_needed()
    expect(page.locator(".files img")).to_have_js_property("naturalWidth", 1)
    with page.expect_download():
        page.locator(".files a").first.click()
    assert not [url for url in asked if "/leak" in url]


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_every_page_passes_axe(agent, planner, clerk, teammate, make_page, scheme):
    clerk.teams.add("engineers")
    rejected = opened(agent, run_id="one")
    decide(teammate, rejected, "reject", rationale="Too much")
    with ago(minutes=50):
        revised = opened(agent, payload=REFUND | {"amount": 9}, revises=rejected.id, **ADVICE)
    with ago(minutes=70):
        repeat = opened(agent, run_id="one", priority="urgent")
    claim_handoff(repeat.id, actor=caller(teammate))
    proposed = opened(agent, "write-off", {"amount": 90})
    decide(teammate, proposed, edits={"amount": 80}, answers={"ledger": "goodwill"})
    payload = {"data": PARTS, "fixed": ATOMS, "note": "# A\n- [b](https://example.org)"}
    rich = opened(planner, "anything", payload | {"patch": "@@\n-a\n+b"}, context=PARTS, **ADVICE)
    _, routed, inspected, demolished = engineers_work(planner)

    page = make_page(clerk, color_scheme=scheme)
    lists = ["/", "/?view=decided", "/?q=nothing", "/nowhere/"]
    handoffs = map(page_path, [rejected, revised, repeat, proposed, routed, rich])
    for address in (*lists, *handoffs):
        page.goto(address)
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        assert_accessible(page)
    page.get_by_label("Data › Parts › row 1 › Count").fill("7")
    page.get_by_label("Remove Data › Parts › row 2").check()
    assert_accessible(page)
    button(page, "Keys").click()
    assert_accessible(page)
    bulk = f"/handoffs/bulk/?pick={revised.id}&pick={repeat.id}"
    for address, then in (
        (page_path(inspected), ".error-summary"),
        (page_path(demolished), "#confirming"),
        (bulk, "text=1 of 1 decided"),
    ):
        page.goto(address)
        if address == bulk:
            assert_accessible(page)
        page.locator("#outcome .primary").click()
        expect(page.locator(then)).to_be_visible()
        assert_accessible(page)


def test_the_browsable_api_page_is_accessible_in_light_and_dark(page):
    page.goto("/api/v1/docs")
    expect(page.get_by_text("Open a handoff")).to_be_visible()
    assert_accessible(page)
    page.emulate_media(color_scheme="dark")
    expect(page.locator("html")).to_have_css("background-color", "rgb(28, 32, 34)")
    assert_accessible(page)
