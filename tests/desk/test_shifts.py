"""Whole shifts in Chromium, by keyboard alone and at phone width."""

from playwright.sync_api import expect

from handoffs.actions.indexing import update_index
from handoffs.domain import votes
from tests.cast import REFUND, opened
from tests.desk.browsing import arrives, button, engineers_work, keys
from tests.desk.forms import approved, fresh
from tests.desk.test_editing import PARTS
from tests.harness import assert_accessible, assert_fits

PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}


def tab_to(page, control):
    for _ in range(60):
        if control.evaluate("element => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    raise AssertionError(f"Tab never reached {control}")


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
    update_index()
    keys(page, "/", *"k2", "Enter")
    expect(page.locator(".queue tbody tr")).to_contain_text(["Rejected"])

    outcomes = ["approve", "voucher", "reject", None, "approve", "approve"]
    assert [fresh(row).outcome for row in rows] == outcomes
    assert approved(rows[1])["amount"] == 35
    assert fresh(rows[3]).claimed_by == teammate.email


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


def test_an_engineer_works_a_shift_on_a_phone(planner, engineer, make_page):
    rows, page = engineers_work(planner), make_page(engineer, **PHONE)
    page.goto("/")
    assert_fits(page)
    button(page, "Take next").tap()
    page.get_by_label("Remove Parts › row 1").tap()
    page.get_by_role("button", name="Add a row").tap()
    page.get_by_label("Parts › row 4 › Name").fill("d")
    page.get_by_label("Parts › row 4 › Count").fill("4")
    assert_fits(page)
    assert_accessible(page)
    button(page, "Approve").tap()
    page.locator("#condition").get_by_label("By rail").tap()
    button(page, "Approve").tap()
    page.get_by_label("Safe").select_option("Yes")
    page.get_by_label("Grade").select_option("1")
    assert_fits(page)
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
    assert_fits(page)
    assert_accessible(page)
    page.get_by_role("link", name="AAAA").tap()
    button(page, "Claim").tap()
    expect(page.get_by_text("Held by you")).to_be_visible()
    assert_fits(page)
    page.get_by_role("textbox", name="Reason").fill("Which order?")
    button(page, "Ask for more information").tap()
    arrives(page, "Refund 420 on order A-1007")
    button(page, "Approve refund").tap()
    arrives(page, "Queue")
    assert (fresh(urgent).outcome, fresh(normal).outcome) == ("needs-info", "approve")
