"""Pages stay readable whatever an agent or a spec puts on them."""

import re

import pytest
from playwright.sync_api import expect

from handoffs.queries.documents import page_path
from tests.cast import REFUND, REFUNDS, apply, opened
from tests.desk.browsing import ADVICE, button
from tests.desk.forms import words
from tests.desk.test_editing import PARTS
from tests.harness import assert_accessible, assert_fits, browser_of

HEBREW = "אחת Dell שתיים"
# For each place where the text shows, whether its first word is to the right of its last.
READS_LEFTWARDS = """text => {
    const walker = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
    const found = [];
    for (let node; (node = walker.nextNode()); ) {
        if (node.data.trimEnd() !== text) continue;
        if (node.parentElement.closest("textarea, details")) continue;
        const left = (at) => {
            const range = new Range();
            range.setStart(node, at);
            range.setEnd(node, at + 1);
            return range.getBoundingClientRect().left;
        };
        found.push(left(0) > left(text.length - 1));
    }
    return found;
}"""


def with_kind(line):
    kind = "      - handoff_id: approve-refund\n"
    apply(REFUNDS.replace(kind, f"{kind}        {line}\n"))


def test_right_to_left_text_reads_in_its_own_order_but_a_diff_does_not(
    planner, engineer, make_page
):
    payload = {"data": HEBREW, "fixed": HEBREW, "note": HEBREW, "patch": HEBREW}
    evidence = {
        "recommendation": {"outcome": "approve", "rationale": HEBREW},
        "sources": [{"name": HEBREW, "confidence_band": "low"}],
    }
    page = make_page(engineer)
    page.goto(page_path(opened(planner, "anything", payload, **evidence)))
    assert page.evaluate(READS_LEFTWARDS, HEBREW) == [True, True, False, True, True]
    expect(page.get_by_role("textbox", name="Data")).to_have_css("unicode-bidi", "plaintext")


@pytest.mark.parametrize("width", [1366, 375])
def test_one_long_word_widens_no_page(planner, engineer, make_page, width):
    handoff = opened(planner, "order-parts", PARTS | {"site": "W" * 300}, run_id="W" * 150)
    page = make_page(engineer, viewport={"width": width, "height": 768})
    lists = ("/", "/dashboard/", "/dashboard/handoffs/?figure=pending")
    for address in (*lists, page_path(handoff), f"/handoffs/bulk/?pick={handoff.id}"):
        page.goto(address)
        assert "W" * 50 in page.locator("main").inner_text()
        assert_fits(page)


def test_long_advice_leaves_the_form_on_a_laptops_screen(agent, clerk, make_page):
    advice = {
        "recommendation": ADVICE["recommendation"] | {"rationale": "It is cracked. " * 100},
        "sources": [{"name": f"Photo {n}", "confidence_band": "high"} for n in range(30)],
    }
    advice["sources"].append({"name": "Hearsay", "confidence_band": "low"})
    page = make_page(clerk)
    page.goto(page_path(opened(agent, **advice)))
    expect(button(page, "Ask for more information")).to_be_in_viewport(ratio=1)
    expect(page.get_by_text("Hearsay")).to_be_in_viewport()
    assert_accessible(page)


def test_a_condition_is_not_shown_as_a_fact(agent, clerk, manager):
    with_kind("acceptance_condition: The photo shows the damage.")
    handoff = opened(agent, payload=REFUND)
    path, bulk = page_path(handoff), f"/handoffs/bulk/?pick={handoff.id}"
    for reader, address in ((clerk, path), (manager, path), (clerk, bulk)):
        assert "Accept only if: The photo" in words(browser_of(reader).get(address))


@pytest.mark.parametrize("path", ["/", "/dashboard/"])
def test_a_filter_calls_a_kind_what_the_rows_call_it(agent, clerk, path):
    with_kind("name: Money back")
    opened(agent)
    text = browser_of(clerk).get(path).text
    assert re.findall(r'<option value="approve-refund"[^>]*>([^<]*)', text) == ["Money back"]
