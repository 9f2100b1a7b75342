"""The desk in Chromium, against real web and worker processes."""

import re
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest
from playwright.sync_api import expect

from handoffs.actions.attachments import add_attachment
from handoffs.actions.claims import claim_handoff
from handoffs.domain import jsontext, votes
from handoffs.queries.documents import page_path
from tests.cast import REFUND, ago, caller, decide, opened
from tests.desk.forms import approved, fresh
from tests.desk.test_editing import ATOMS, KEYS, PARTS
from tests.harness import assert_accessible, eventually, sign_in

PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}
PIXEL = b"GIF89a\x01\0\x01\0\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;"
ADVICE = {
    "recommendation": {
        "outcome": "approve",
        "rationale": "It is cracked.",
        "confidence_band": "low",
    },
    "sources": [{"name": "order-db", "confidence_band": "high", "ref": "https://example.org/o/1"}],
}


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def arrives(page, title):
    expect(page.get_by_role("heading", level=1)).to_have_text(title)
    page.wait_for_load_state()


def keys(page, *pressed):
    for key in pressed:
        page.keyboard.press(key)


def tab_to(page, control):
    for _ in range(60):
        if control.evaluate("element => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    raise AssertionError(f"Tab never reached {control}")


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


def test_a_clerk_works_a_shift_by_keyboard_alone(agent, clerk, teammate, make_page):
    rows = [opened(agent, payload=REFUND | {"order_id": f"K{n}"}) for n in range(6)]
    page = make_page(clerk)
    page.goto("/")
    keys(page, "?")
    expect(page.get_by_role("dialog")).to_contain_text("Approve and move on")
    keys(page, "Escape", "t")
    arrives(page, "Refund 420 on order K0")
    keys(page, "a", "Enter")
    arrives(page, "Refund 420 on order K1")

    keys(page, "e", "Control+a", *"35", "Enter")
    assert fresh(rows[1]).status == "pending"
    keys(page, "Escape", "2", "Enter")
    arrives(page, "Refund 420 on order K2")
    keys(page, "r", *"a copy", "Control+Enter")
    arrives(page, "Refund 420 on order K3")

    keys(page, "m", *"Ask Pay", "Control+Enter")
    expect(page.locator(".timeline")).to_contain_text("Ask Pay")
    page.wait_for_load_state()
    keys(page, "s", "ArrowDown", "Tab", *"Yours", "Control+Enter")
    arrives(page, "Queue")
    keys(page, "j", "j", "x", "j", "x", "b")
    arrives(page, "Decide 2 together")
    keys(page, "1", "Enter")
    arrives(page, "2 of 2 decided")
    keys(page, "u")
    arrives(page, "Queue")
    keys(page, "/", *"k2", "Enter")
    expect(page.locator(".queue tbody tr")).to_contain_text(["Rejected"])

    outcomes = ["approve", "voucher", "reject", None, "approve", "approve"]
    assert [fresh(row).outcome for row in rows] == outcomes
    assert approved(rows[1])["amount"] == 35
    assert fresh(rows[3]).claimed_by == teammate.email


def engineers_work(planner):
    return [
        opened(planner, "order-parts", PARTS),
        opened(planner, "pick-route", {"site": "Mill"}, candidates=[{"outcome": "by-rail"}]),
        opened(planner, "inspect", {"site": "Mill"}),
        opened(planner, "demolish", {"site": "the mill", "floors": 3}),
    ]


def assert_engineers_work_is_done(rows):
    assert approved(rows[0])["parts"] == [*PARTS["parts"][1:], {"name": "d", "count": 4}]
    decisions = [votes.read_decision(fresh(row).decision) for row in rows]
    assert decisions[1].condition == "by-rail"
    assert decisions[2].answers == {"safe": True, "grade": 1}
    assert fresh(rows[3]).branch == "demolish"


def test_an_engineer_works_a_shift_by_keyboard_alone(planner, engineer, make_page):
    rows, page = engineers_work(planner), make_page(engineer)
    page.goto("/")
    keys(page, "t")
    arrives(page, "Order parts for Mill")
    tab_to(page, page.get_by_label("Remove Parts › row 1"))
    keys(page, "Space")
    tab_to(page, page.get_by_role("button", name="Add a row"))
    keys(page, "Enter")
    expect(page.get_by_label("Parts › row 4 › Name")).to_be_focused()
    keys(page, "d", "Tab", "4", "Escape", "a", "Enter")
    arrives(page, "Pick route")
    tab_to(page, page.locator("#condition").get_by_label("By road"))
    keys(page, "ArrowDown", "a", "Enter")
    arrives(page, "Inspect")
    keys(page, "a", "Enter")
    expect(page.locator(".error-summary")).to_be_focused()
    keys(page, "Tab", "Enter", "y", "Tab", "ArrowDown", "Escape", "a", "Enter")
    arrives(page, "Demolish the mill")
    keys(page, "a", "Enter")
    expect(page.locator("#confirming")).to_be_focused()
    keys(page, "a", "Enter")
    arrives(page, "Queue")
    assert_engineers_work_is_done(rows)


def fits(page):
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["viewport"]["width"]


def test_an_engineer_works_a_shift_on_a_phone(planner, engineer, make_page):
    rows, page = engineers_work(planner), make_page(engineer, **PHONE)
    page.goto("/")
    fits(page)
    button(page, "Take next").tap()
    page.get_by_label("Remove Parts › row 1").tap()
    page.get_by_role("button", name="Add a row").tap()
    page.get_by_label("Parts › row 4 › Name").fill("d")
    page.get_by_label("Parts › row 4 › Count").fill("4")
    fits(page)
    assert_accessible(page)
    button(page, "Approve").tap()
    page.locator("#condition").get_by_label("By rail").tap()
    button(page, "Approve").tap()
    page.get_by_label("Safe").select_option("Yes")
    page.get_by_label("Grade").select_option("1")
    fits(page)
    button(page, "Approve").tap()
    page.get_by_role("button", name="Demolish it").tap()
    button(page, "Yes, demolish it").tap()
    arrives(page, "Queue")
    assert_engineers_work_is_done(rows)


def test_a_clerk_works_a_shift_on_a_phone(agent, clerk, make_page):
    wide = {"details": [{f"column_{n}": "x" * 30 for n in range(6)}], "order_id": "A" * 120}
    urgent, normal = opened(agent, payload=REFUND | wide, priority="urgent"), opened(agent)
    page = make_page(clerk, **PHONE)
    page.goto("/")
    fits(page)
    assert_accessible(page)
    page.get_by_role("link", name="AAAA").tap()
    button(page, "Claim").tap()
    expect(page.get_by_text("Held by you")).to_be_visible()
    fits(page)
    page.get_by_role("textbox", name="Reason").fill("Which order?")
    button(page, "Ask for more information").tap()
    arrives(page, "Refund 420 on order A-1007")
    button(page, "Approve refund").tap()
    arrives(page, "Queue")
    assert (fresh(urgent).outcome, fresh(normal).outcome) == ("needs-info", "approve")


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
    svg, _ = add_attachment(HOSTILE, b"<svg onload='alert(1)'/>", actor=caller(planner))
    gif, _ = add_attachment(HOSTILE, PIXEL, actor=caller(planner))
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
        (bulk, "text=1 of 2 decided"),
    ):
        page.goto(address)
        if address == bulk:
            assert_accessible(page)
        page.locator("#outcome .primary").click()
        expect(page.locator(then)).to_be_visible()
        assert_accessible(page)


def test_the_browsable_api_page_is_accessible(page):
    page.goto("/api/v1/docs")
    expect(page.get_by_text("Open a handoff")).to_be_visible()
    assert_accessible(page)
