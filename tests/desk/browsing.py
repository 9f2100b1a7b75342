"""What the desk's Chromium tests share."""

from playwright.sync_api import expect

from tests.cast import opened
from tests.desk.test_editing import PARTS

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
