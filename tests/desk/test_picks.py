"""Picking a route, an option or a row sends nothing, and a colleague's pick can be changed."""

import pytest
from playwright.sync_api import expect

from handoffs.domain import votes
from handoffs.queries.documents import page_path
from tests.cast import apply, decide, make_user, opened
from tests.delivery.support import tick
from tests.desk.browsing import arrives, keys
from tests.desk.conftest import WORKS
from tests.desk.forms import fresh, send, words
from tests.desk.test_editing import PARTS
from tests.harness import browser_of

QUORUM = WORKS.replace("handoff_id: pick-route", "handoff_id: pick-route\n        approvals: 2")
OPTIONS = [{"outcome": "approve", "condition": "by-rail", "label": "Night train"}, {"outcome": "x"}]


def route(planner):
    return opened(planner, "pick-route", {"site": "Mill"}, candidates=OPTIONS)


@pytest.mark.parametrize("has_scripts", [True, False])
def test_enter_on_a_radio_button_or_a_tick_box_sends_nothing(
    planner, engineer, make_page, has_scripts
):
    page, sent = make_page(engineer, java_script_enabled=has_scripts), []
    page.on("request", lambda request: request.method == "POST" and sent.append(request.url))
    for handoff, boxes in (
        (route(planner), ["[name=condition][value=by-rail]", "[name=candidate]"]),
        (opened(planner, "order-parts", PARTS), ["[name^='drop:']"]),
    ):
        page.goto(page_path(handoff))
        for box in boxes:
            page.locator(box).first.press("Enter")
        page.locator("#rationale").press_sequentially("Still here")
        expect(page.locator("#rationale")).to_have_value("Still here")
        assert not [url for url in sent if url.endswith(page_path(handoff))]
        assert fresh(handoff).status == "pending"


def test_enter_on_a_radio_button_keeps_the_chosen_outcome(planner, engineer, make_page):
    handoff, page = route(planner), make_page(engineer)
    page.goto(page_path(handoff))
    keys(page, "r", *"No")
    page.locator("[name=condition]").first.press("Enter")
    expect(page.locator("#armed")).to_contain_text("“Reject” is chosen")
    keys(page, "Control+Enter")
    arrives(page, "Queue")
    assert fresh(handoff).outcome == "reject"


def test_an_option_for_another_route_is_refused_by_the_name_of_that_route(planner, engineer):
    page = send(
        browser_of(engineer), route(planner), outcome="approve", condition="by-road", candidate="0"
    )
    assert "stands for “By rail”, which you did not choose" in words(page)


@pytest.mark.parametrize(
    ("proposed", "condition", "kept"), [(0, "by-road", None), (0, "by-rail", 0), (1, "by-road", 1)]
)
def test_a_proposed_option_stands_unless_another_route_rules_it_out(
    planner, engineer, proposed, condition, kept
):
    apply(QUORUM)
    handoff = route(planner)
    decide(engineer, handoff, condition="by-rail", candidate=proposed)
    client = browser_of(make_user("second@example.org", "engineers"))
    assert words(client.get(page_path(handoff))).count("(proposed; it stands") == 2
    send(client, fresh(handoff), outcome="approve", condition=condition)
    decision = votes.read_decision(fresh(handoff).decision)
    assert (decision.condition, decision.candidate) == (condition, kept)
    assert fresh(handoff).status == ("accepted" if condition == "by-rail" else "pending")


def test_a_notice_says_that_a_pick_is_only_proposed(transactional_db, planner, engineer):
    apply(QUORUM)
    handoff, client = route(planner), browser_of(engineer)
    second = make_user("second@example.org", "engineers")
    tick()
    decide(engineer, handoff, condition="by-rail")
    assert "Proposed. Route: By rail" in words(client.get("/notices/"))
    decide(second, handoff, condition="by-rail")
    assert "Accepted Route: By rail" in words(client.get("/notices/"))


def test_the_timeline_gives_the_route_and_the_option_of_each_vote(planner, engineer):
    apply(QUORUM)
    handoff, client = route(planner), browser_of(engineer)
    decide(engineer, handoff, condition="by-rail", candidate=0)
    decide(make_user("second@example.org", "engineers"), handoff, condition="by-road")
    shown = words(client.get(page_path(handoff)))
    assert "You chose “Approve”, by the route “By rail”, with the option “Night train”" in shown
    assert "second@example.org chose “Approve”, by the route “By road” (1 of 2)" in shown
