"""What the desk's Chromium tests share."""

from playwright.sync_api import expect

from tests.cast import opened
from tests.desk.test_editing import PARTS
from tests.harness import assert_accessible, assert_fits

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


def engineers_work(planner):
    return [
        opened(planner, "order-parts", PARTS),
        opened(planner, "pick-route", {"site": "Mill"}, candidates=[{"outcome": "by-rail"}]),
        opened(planner, "inspect", {"site": "Mill"}),
        opened(planner, "demolish", {"site": "the mill", "floors": 3}),
    ]


def is_usable(page):
    assert_fits(page)
    assert_accessible(page)


def says(page, *texts):
    for text in texts:
        expect(page.locator("body")).to_contain_text(text)


def send_form(page, opener, field, text, sender):
    """One of the small forms that a button in a handoff's heading opens."""
    button(page, opener).click()
    page.get_by_role("textbox", name=field).fill(text)
    button(page, sender).click()
