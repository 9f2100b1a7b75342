"""A hurried reviewer on a slow line decides nothing by accident, and is told what happened."""

import pytest
from playwright.sync_api import expect

from handoffs import clock
from handoffs.actions.claims import TEXT_LENGTH, claim_handoff, release_handoff
from handoffs.actions.holding import extend_deadline
from handoffs.queries.documents import page_path
from tests.cast import REFUND, REFUNDS, ago, apply, caller, opened
from tests.desk.browsing import arrives, button, keys
from tests.desk.forms import approved, fresh, send, words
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


@pytest.mark.parametrize("is_irreversible", [False, True], ids=["next handoff", "confirmation"])
def test_a_second_tap_decides_nothing_on_the_page_that_the_first_one_brings(
    agent, clerk, planner, engineer, make_page, is_irreversible
):
    if is_irreversible:
        first = unseen = opened(planner, "demolish", {"site": "the mill", "floors": 3})
        user, pressed, offered = engineer, "Demolish it…", "[name=confirmed]"
    else:
        first, unseen = (opened(agent, payload=REFUND | {"amount": amount}) for amount in (1, 2))
        user, pressed, offered = clerk, "Approve refund", "[name=outcome][value=approve]"
    page = make_page(user, has_touch=True)
    page.goto(page_path(first))
    browser = page.context.new_cdp_session(page)
    browser.send("Animation.setPlaybackRate", {"playbackRate": 0})  # so that no time passes
    with page.expect_navigation():
        button(page, pressed).tap()
    page.evaluate("addEventListener('submit', (e) => e.preventDefault(window.isSent = true))")
    page.locator(offered).tap(force=True)
    assert page.evaluate("window.isSent") is None
    browser.send("Animation.setPlaybackRate", {"playbackRate": 1})
    page.locator(offered).click()
    assert page.evaluate("window.isSent")
    assert fresh(unseen).status == "pending"


def test_a_chosen_file_is_not_dropped_in_silence(agent, clerk, make_page):
    handoff, page, asked = opened(agent), make_page(clerk), []
    page.goto(page_path(handoff))
    page.on("dialog", lambda dialog: (asked.append(dialog.message), dialog.dismiss()))
    file = {"name": "receipt.txt", "mimeType": "text/plain", "buffer": b"Paid"}
    page.locator("#decision [type=file]").set_input_files(file)
    button(page, "Claim").click()
    assert len(asked) == 1
    assert "receipt.txt" in asked[0]
    button(page, "Approve refund").click()
    arrives(page, "Queue")
    assert len(asked) == 1
    assert "attachments" in fresh(handoff).decision


@pytest.mark.parametrize("form", ["decision", "comment"])
def test_a_file_that_a_refused_form_listed_stays_in_its_draft(agent, clerk, make_page, form):
    handoff, page = opened(agent), make_page(clerk)
    page.goto(page_path(handoff))
    box, pressed = ("#rationale", "Reject") if form == "decision" else ("#text", "Add comment")
    file = {"name": "receipt.txt", "mimeType": "text/plain", "buffer": b"Paid"}
    page.locator(f"#{form} [type=file]").set_input_files(file)
    if form == "comment":
        page.locator(box).fill("x" * (TEXT_LENGTH + 1))
    for each in (pressed, "Claim"):
        with page.expect_navigation():
            button(page, each).click()
    listed = page.locator(f"#{form}").get_by_role("checkbox", name="receipt.txt")
    expect(listed).to_be_checked()
    page.locator(box).fill("Already paid")
    with page.expect_navigation():
        button(page, pressed).click()
    page.goto(page_path(handoff))
    expect(page.locator(".timeline")).to_contain_text("receipt.txt")
    expect(listed).to_have_count(0)


@pytest.mark.parametrize("reason", ["See the receipt", ""])
def test_a_file_stays_in_the_draft_of_a_decision_that_a_claim_stopped(
    agent, clerk, teammate, make_page, reason
):
    handoff, page = opened(agent), make_page(clerk)
    page.goto(page_path(handoff))
    file = {"name": "receipt.txt", "mimeType": "text/plain", "buffer": b"Paid"}
    page.locator("#decision [type=file]").set_input_files(file)
    page.locator("#rationale").fill(reason)
    claim_handoff(handoff.id, actor=caller(teammate))
    with page.expect_navigation():
        button(page, "Approve refund").click()
    expect(page.locator("#set-aside")).to_contain_text("receipt.txt")
    page.goto(page_path(handoff))
    expect(page.locator("#set-aside")).to_contain_text("receipt.txt")
    release_handoff(handoff.id, actor=caller(teammate))
    page.goto(page_path(handoff))
    expect(page.get_by_role("checkbox", name="receipt.txt")).to_be_checked()
    expect(page.locator("#rationale")).to_have_value(reason)
    with page.expect_navigation():
        button(page, "Approve refund").click()
    assert "attachments" in fresh(handoff).decision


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


def test_undo_brings_back_what_was_typed_and_only_once(agent, clerk, make_page):
    branch = "        resume_branch: issue-refund\n"
    apply(REFUNDS.replace(branch, f"{branch}        undo_window: 1 h\n"))
    handoff, page = opened(agent), make_page(clerk)
    page.goto(page_path(handoff))
    amount, reason = page.get_by_role("textbox", name="Refund (USD)"), page.locator("#rationale")
    amount.fill("35")
    reason.fill("Only the lid")
    button(page, "Approve refund").click()
    arrives(page, "Queue")
    button(page, "Undo").click()
    expect(amount).to_have_value("35")
    expect(reason).to_have_value("Only the lid")
    assert fresh(handoff).decision is None

    with page.expect_navigation():
        button(page, "Discard it").click()
    button(page, "Approve refund").click()
    arrives(page, "Queue")
    button(page, "Undo").click()
    arrives(page, "Refund 420 on order A-1007")
    expect(reason).to_have_value("")


def test_back_does_not_put_a_sent_comment_in_its_box_again(agent, clerk, make_page):
    page = make_page(clerk)
    page.goto(page_path(opened(agent)))
    page.locator("#text").fill("Ask Payroll")
    with page.expect_navigation():
        button(page, "Add comment").click()
    page.go_back()
    expect(page.locator(".timeline")).to_contain_text("Ask Payroll")
    page.evaluate("new Promise(requestIdleCallback)")  # the browser refills forms after the load
    expect(page.locator("#text")).to_have_value("")


def test_the_reason_for_several_is_kept_until_it_is_sent(agent, clerk, make_page):
    rows, page = [opened(agent), opened(agent)], make_page(clerk)
    page.goto(address(*rows))
    page.locator("#rationale").fill("No receipts")
    page.reload()
    expect(page.locator("#rationale")).to_have_value("No receipts")
    keys(page, "r", "Control+Enter")
    arrives(page, "2 of 2 decided")
    page.wait_for_function("() => !Object.values(sessionStorage).join().includes('No receipts')")


def type_while_sending(page, pressed, box, text):
    """Presses a button, and types in a box before the server has answered."""
    script = """(button, [box, text]) => {
      button.click();
      box.value = text;
      box.dispatchEvent(new Event("input", { bubbles: true }));
    }"""
    with page.expect_navigation():
        button(page, pressed).evaluate(script, [box.element_handle(), text])


def test_a_change_typed_while_a_decision_is_being_refused_is_kept(agent, clerk, make_page):
    handoff, page = opened(agent), make_page(clerk)
    page.goto(page_path(handoff))
    amount = page.get_by_role("textbox", name="Refund (USD)")
    amount.fill("3x")
    type_while_sending(page, "Approve refund", amount, "35")
    expect(amount).to_have_value("35")
    button(page, "Approve refund").click()
    arrives(page, "Queue")
    assert approved(handoff)["amount"] == 35


@pytest.mark.parametrize("rest", [("e", "5"), ("a", "Enter")], ids=["edit", "approve"])
def test_words_that_run_on_into_the_next_page_are_not_keys(agent, clerk, make_page, rest):
    first, second, page = opened(agent), opened(agent), make_page(clerk)
    page.clock.set_fixed_time(clock.now())  # so that a busy machine makes no pause
    page.goto(page_path(first))
    type_while_sending(page, "Approve refund", page.locator("#rationale"), "Good id")
    page.wait_for_url(f"**{page_path(second)}")
    keys(page, *rest)
    expect(page.locator("#armed")).to_contain_text("outside a box was ignored")
    assert fresh(second).status == "pending"
    keys(page, "Escape", "a", "Enter")
    arrives(page, "Queue")
    assert fresh(second).status == "accepted"


def test_a_comment_typed_while_another_is_being_sent_is_kept(agent, clerk, make_page):
    page = make_page(clerk)
    page.goto(page_path(opened(agent)))
    comment = page.locator("#text")
    comment.fill("Ask Payroll")
    type_while_sending(page, "Add comment", comment, "And the bank")
    expect(page.locator(".timeline")).to_contain_text("Ask Payroll")
    expect(comment).to_have_value("And the bank")
    with page.expect_navigation():
        button(page, "Add comment").click()
    expect(page.locator(".timeline")).to_contain_text("And the bank")
    page.wait_for_function("() => !Object.values(sessionStorage).join().includes('the bank')")


@pytest.mark.parametrize("arrived", [True, False], ids=["recorded", "never arrived"])
@pytest.mark.parametrize("form", ["comment", "ask"])
def test_words_whose_answer_was_cut_off_stay_in_their_box_only_if_they_were_not_recorded(
    agent, clerk, make_page, form, arrived
):
    handoff, page = opened(agent, answers_questions=True), make_page(clerk)
    page.goto(page_path(handoff))
    page.get_by_text("Ask the agent a question").click()
    box, text = page.locator(f"form[action$='/{form}/'] textarea"), 'Is it "paid"?\nWhen? '
    box.fill(text)
    page.route(f"**/{form}/", lambda route: route.fulfill(status=204))
    with page.expect_response(f"**/{form}/"):
        box.evaluate("(box) => box.form.requestSubmit()")
    if arrived:
        browser_of(clerk).post(f"{page_path(handoff)}{form}/", {"text": text})
    button(page, "Claim").click()
    button(page, "Release").wait_for()
    page.wait_for_load_state()
    expect(box).to_have_value("" if arrived else text)
    box.evaluate("(box) => box.closest('details')?.setAttribute('open', '')")
    box.fill(text)  # the same words, typed again, are a new draft
    page.reload()
    expect(box).to_have_value(text)


@pytest.mark.parametrize("pressed", ["Take over", "Hand it over"])
def test_a_claim_that_the_page_did_not_show_is_not_taken(
    agent, clerk, teammate, lead, make_page, pressed
):
    with ago(minutes=61):
        handoff = opened(agent)
    claim_handoff(handoff.id, actor=caller(clerk))
    page = make_page(lead)
    page.goto(page_path(handoff))
    button(page, "Reassign").click()
    page.locator("#to").select_option(f"person:{lead.email}")
    page.locator("#reason").fill("It is late")
    release_handoff(handoff.id, actor=caller(clerk))
    claim_handoff(handoff.id, actor=caller(teammate))
    for holder in (teammate, lead):  # the second press is on the page that refused the first
        with page.expect_navigation():
            button(page, pressed).click()
        assert fresh(handoff).claimed_by == holder.email


def test_a_deadline_that_the_page_did_not_show_is_not_moved(agent, manager, make_page):
    handoff, page = opened(agent), make_page(manager)
    page.goto(page_path(handoff))
    page.get_by_text("Move the deadline").click()
    page.locator("#extend-by").fill("1 h")
    page.locator("#extend-reason").fill("The bank is closed")
    moved = extend_deadline(handoff.id, actor=caller(manager), by="1 h", reason="A holiday")
    button(page, "Extend the deadline").click()
    expect(page.locator("main")).to_contain_text("The deadline has changed since you saw it")
    assert fresh(handoff).due_at == moved.due_at
    button(page, "Extend the deadline").click()
    expect(page.locator("main")).to_contain_text("It is now due")
    assert fresh(handoff).due_at > moved.due_at
