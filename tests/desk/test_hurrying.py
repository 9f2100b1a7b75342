"""A hurried reviewer on a slow line decides nothing by accident, and is told what happened."""

from playwright.sync_api import expect

from handoffs import clock
from handoffs.queries.documents import page_path
from tests.cast import REFUNDS, apply, opened
from tests.desk.browsing import arrives, keys
from tests.desk.forms import fresh, send, words
from tests.desk.test_bulk import address
from tests.harness import browser_of


def test_words_typed_outside_a_box_decide_nothing(agent, clerk, make_page):
    handoff, page = opened(agent), make_page(clerk)
    page.clock.set_fixed_time(clock.now())  # so that a busy machine makes no pause
    page.goto(page_path(handoff))
    for typed in ("a copy", "no data", "2 days late"):
        keys(page, "Escape", *typed, "Enter", "Control+Enter")
        expect(page.locator("#armed")).to_contain_text("outside a box was ignored")
    keys(page, "Escape", "r", *"No", "Control+Enter")
    arrives(page, "Queue")
    assert fresh(handoff).outcome == "reject"


def test_no_key_acts_while_a_draft_is_loading(agent, clerk, make_page):
    handoff, page, held = opened(agent), make_page(clerk), []
    page.goto(page_path(handoff))
    amount = page.get_by_role("textbox", name="Refund (USD)")
    amount.fill("35")
    own = f"**{page_path(handoff)}"
    page.route(own, lambda r: held.append(r) if r.request.method == "POST" else r.fallback())
    with page.expect_request(lambda request: request.method == "POST"):
        page.reload()
    keys(page, "r", *"bad", "Control+Enter")
    expect(page.locator("#armed")).to_contain_text("while the form was loading was ignored")
    (loading,) = held
    loading.continue_()
    expect(amount).to_have_value("35")
    assert fresh(handoff).status == "pending"


def test_a_second_thought_is_told_that_the_first_vote_was_recorded(agent, clerk):
    client, handoff = browser_of(clerk), opened(agent, "write-off", {"amount": 90})
    shown = client.get(page_path(handoff))
    send(client, handoff, {"answers.ledger": "goodwill"}, page=shown, outcome="approve")
    assert fresh(handoff).voters == [clerk.email]
    page = send(client, handoff, page=shown, outcome="reject", rationale="No, wait")
    assert "You had already voted. This second decision was not recorded" in words(page)


def test_take_next_says_that_only_the_search_had_nothing(agent, clerk):
    opened(agent)
    page = browser_of(clerk).post("/handoffs/next/?q=kowalska", follow=True)
    assert "nothing for you to take in these search results" in words(page)


def test_bulk_gives_the_true_reason_to_someone_who_is_barred(agent, clerk):
    branch = "        resume_branch: issue-refund\n"
    apply(REFUNDS.replace(branch, f"{branch}        not_by: {{fields: [reason]}}\n"))
    handoff = opened(agent, payload={"order_id": "A", "amount": 1, "reason": clerk.email})
    assert "because it names you" in words(browser_of(clerk).get(address(handoff)))
