"""What is sent is what the page last showed, and what the page says is so."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connections
from playwright.sync_api import expect

from handoffs.account_actions.agents import revoke_key
from handoffs.accounts.models import Key, User
from handoffs.actions.claims import claim_handoff, reassign_handoff, release_handoff
from handoffs.domain.errors import Invalid
from handoffs.pages.desk.review import Review
from handoffs.pages.desk.timeline import story
from handoffs.pages.values.render import show
from handoffs.queries.documents import page_path
from handoffs.queries.timeline import timeline
from handoffs.wording.names import Names
from tests.cast import REFUNDS, apply, caller, decide, make_user, opened
from tests.desk.browsing import arrives, button, keys
from tests.desk.conftest import WORKS
from tests.desk.forms import approved, form_of, fresh, send, words
from tests.desk.test_bulk import address
from tests.harness import assert_accessible, browser_of
from tests.harness.locks import locked

DESK, CHAIR, LAMP = (
    {"name": n, "count": c} for n, c in (("desk", 50), ("chair", 30), ("lamp", 10))
)
ORDER = {"site": "Mill", "parts": [DESK, CHAIR, LAMP]}
LEDGER = {"answers": {"ledger": "goodwill"}}


@pytest.fixture
def colleague(planner):
    title = '        title: "Order parts for {site}"\n'
    site = "          - site\n"
    twice = WORKS.replace(title, f"{title}        approvals: 2\n")
    apply(twice.replace(site, "          - {name: site, editable: true}\n"))
    return make_user("colleague@example.org", "engineers")


@pytest.mark.parametrize(
    "pressed",
    [
        ["r", *"a copy", "Tab", "Enter"],
        ["r", *"a copy", "Tab", "Space"],
        ["r", *"a copy", "Escape", "Control+Enter"],
        ["r", *"a", "Escape", "r", *" a copy", "Tab", "Enter"],
    ],
)
def test_a_keyboard_rejection_rejects(agent, clerk, make_page, pressed):
    handoff, page = opened(agent), make_page(clerk)
    page.goto(page_path(handoff))
    keys(page, *pressed)
    arrives(page, "Queue")
    assert fresh(handoff).outcome == "reject"


def test_a_rejection_stays_chosen_after_an_error_and_no_key_sends_another(agent, clerk, make_page):
    handoff, page = opened(agent), make_page(clerk)
    page.goto(page_path(handoff))
    button(page, "Reject").click()
    expect(page.locator("#armed")).to_contain_text("“Reject” is chosen")
    button(page, "Approve refund").press("Enter")
    expect(page.locator("#armed")).to_contain_text("“Approve refund” is chosen")
    keys(page, "r", *"No", "Tab", "Enter")
    arrives(page, "Queue")
    assert fresh(handoff).outcome == "reject"


def test_a_confirmation_covers_only_the_values_that_it_listed(planner, engineer):
    client = browser_of(engineer)
    handoff = opened(planner, "demolish", {"site": "the mill", "floors": 100})
    page = send(client, handoff, {"edits.floors": "90"}, outcome="approve")
    page = send(client, handoff, {"edits.floors": "9000"}, page=page, confirmed="approve")
    assert "nothing was sent" in words(page)
    assert "From 100 to 9000" in words(page)
    assert fresh(handoff).status == "pending"
    send(client, handoff, page=page, confirmed="approve", rationale="Checked")
    assert approved(handoff)["floors"] == 9000


def test_typing_or_rejecting_withdraws_a_confirmation(planner, engineer, make_page):
    handoff = opened(planner, "demolish", {"site": "the mill", "floors": 100})
    page = make_page(engineer)
    page.goto(page_path(handoff))
    page.get_by_role("button", name="Demolish it").click()
    expect(page.locator("#confirming")).to_be_focused()
    page.get_by_role("textbox", name="Floors").fill("9000")
    expect(page.locator("#confirming")).to_have_count(0)
    page.get_by_role("button", name="Demolish it").click()
    expect(page.locator("#confirming")).to_be_focused()
    keys(page, "r", *"a ruin", "Control+Enter")
    arrives(page, "Queue")
    assert fresh(handoff).outcome == "reject"


@pytest.mark.parametrize(
    ("typed", "aside"),
    [
        ({"edits.parts.1.count": "25"}, "From Name chair Count 30 to Name chair Count 25"),
        ({"edits.parts.2.count": "9"}, "From Name lamp Count 10 to Name lamp Count 9"),
        ({"edits.parts.2.count": "nine"}, "nine"),
        ({"drop:edits.parts.1": "on"}, "Removed Name chair"),
        (
            {"rows:edits.parts": "1", "edits.parts.3.name": "mat", "edits.parts.3.count": "1"},
            "Added Name mat",
        ),
    ],
)
def test_a_draft_never_moves_to_another_row(planner, engineer, colleague, typed, aside):
    client, handoff = browser_of(engineer), opened(planner, "order-parts", ORDER)
    page = client.get(page_path(handoff))
    decide(colleague, handoff, edits={"parts": [CHAIR, LAMP]})
    page = send(client, handoff, typed, page=page, outcome="approve")
    assert page.status_code == 409
    assert aside in words(page).partition("Your earlier changes will not be sent")[2]
    page = send(client, handoff, page=page)
    assert aside in words(page)
    send(client, handoff, page=page, outcome="approve")
    assert approved(handoff)["parts"] == [CHAIR, LAMP]


def test_a_draft_is_measured_against_the_proposal_that_it_was_typed_over(
    planner, engineer, colleague
):
    client, handoff = browser_of(engineer), opened(planner, "order-parts", ORDER)
    first = decide(colleague, handoff, edits={"parts": [CHAIR, LAMP]})
    page = client.get(page_path(handoff))
    decide(colleague, handoff, edits={"parts": ORDER["parts"]}, digest=first.digest)
    typed = {"edits.parts.0.count": "25", "edits.site": "Barn"}
    page = send(client, handoff, typed, page=page, outcome="approve")
    assert "to Name chair Count 25" in words(page)
    assert (form_of(page)["edits.parts.0.count"], form_of(page)["edits.site"]) == ("50", "Barn")


@pytest.mark.parametrize("then", ["reload", "add a row"])
def test_a_kept_draft_is_shown_beside_a_changed_list(planner, engineer, colleague, make_page, then):
    handoff, page = opened(planner, "order-parts", ORDER), make_page(engineer)
    page.goto(page_path(handoff))
    page.get_by_label("Parts › row 2 › Count").fill("25")
    decide(colleague, handoff, edits={"parts": [CHAIR, LAMP]})
    if then == "add a row":
        page.get_by_role("button", name="Add a row").click()
        expect(page.locator("#set-aside")).to_contain_text("chair")
    for _ in range(2):
        page.reload()
        expect(page.locator("#set-aside ins")).to_contain_text("chair")
        expect(page.get_by_label("Parts › row 2 › Count")).to_have_value("10")
    assert_accessible(page)
    button(page, "Approve").click()
    arrives(page, "Queue")
    assert approved(handoff)["parts"] == [CHAIR, LAMP]


def test_a_draft_is_shown_while_it_cannot_be_sent_and_comes_back(
    agent, clerk, teammate, manager, make_page
):
    handoff, page = opened(agent), make_page(clerk)
    page.goto(page_path(handoff))
    page.get_by_role("textbox", name="Refund (USD)").fill("399")
    page.get_by_role("textbox", name="Reason").fill("Half used")

    def is_shown():
        for typed in ("399", "Half used"):
            expect(page.locator("#set-aside")).to_contain_text(typed)

    claim_handoff(handoff.id, actor=caller(teammate))
    page.reload()
    is_shown()
    release_handoff(handoff.id, actor=caller(teammate))
    page.reload()
    expect(page.get_by_role("textbox", name="Refund (USD)")).to_have_value("399")
    reassign_handoff(handoff.id, actor=caller(manager), team="controllers", reason="Theirs")
    expect(page.locator("#news")).to_contain_text("moved to another team")
    button(page, "Approve refund").click()
    is_shown()
    page.reload()
    is_shown()
    reassign_handoff(handoff.id, actor=caller(manager), team="finance", reason="Ours")
    page.reload()
    expect(page.get_by_role("textbox", name="Refund (USD)")).to_have_value("399")


def test_a_second_tab_is_told_that_the_first_decision_stands(agent, clerk):
    client, handoff = browser_of(clerk), opened(agent)
    other_tab = client.get(page_path(handoff))
    send(client, handoff, outcome="approve")
    page = send(client, handoff, page=other_tab, outcome="approve", rationale="Fine")
    assert "Your earlier decision stands" in words(page)
    assert "Your second decision, which was not recorded You wrote: Fine" in words(page)


def test_text_cannot_pass_for_a_boolean():
    assert '"boolean">Yes' in show({"safe": True}, ())
    assert "boolean" not in show({"safe": "Yes"}, ())


def test_a_vote_that_no_longer_counts_is_not_counted(agent, clerk, teammate):
    handoff, client = opened(agent, "write-off", {"amount": 90}), browser_of(clerk)
    decide(teammate, handoff, **LEDGER)
    assert "1 of 2 agree" in words(client.get("/"))
    User.objects.filter(id=teammate.id).update(is_active=False)
    assert "agree" not in words(client.get("/"))
    shown = words(client.get(page_path(handoff)))
    assert "their vote does not count. That is 0 of the 2 people needed" in shown


def test_a_revoked_agents_request_says_so(agent, rival, clerk):
    handoff, other, client = opened(agent), opened(rival), browser_of(clerk)
    revoke_key(agent.id, Key.objects.get(agent=agent).id, actor="test")
    assert words(client.get("/")).count("Agent revoked") == 1
    assert "refund-bot has been revoked" in words(client.get(page_path(handoff)))
    assert "revoked" not in words(client.get(page_path(other)))


def test_bulk_tells_a_vote_from_a_decision_and_says_so_again(agent, clerk, make_page):
    apply(REFUNDS.replace("        outcomes:", "        approvals: 2\n        outcomes:"))
    rows, page = [opened(agent) for _ in range(3)], make_page(clerk)
    page.goto(address(*rows))
    button(page, "Approve refund").click()
    for again in (page.reload, lambda: (page.goto("/"), page.go_back())):
        arrives(page, "0 of 3 decided")
        again()
    expect(page.get_by_text("Your vote is recorded on 3 that still need")).to_be_visible()


def test_a_row_that_was_shown_as_left_out_is_not_submitted(agent, clerk, teammate):
    client, free, held = browser_of(clerk), opened(agent), opened(agent)
    claim_handoff(held.id, actor=caller(teammate))
    form = form_of(client.get(address(free, held))) | {"outcome": "approve"}
    release_handoff(held.id, actor=caller(teammate))
    shown = words(client.post(address(free, held), form))
    assert "1 of 1 decided" in shown
    assert "Left out" in shown
    assert fresh(held).status == "pending"


def test_take_next_passes_over_a_claim_in_progress(transactional_db, agent, clerk):
    first, second, client = opened(agent), opened(agent), browser_of(clerk)

    def take_next():
        try:
            return client.post("/handoffs/next/").url
        finally:
            connections.close_all()

    with ThreadPoolExecutor() as pool, locked(first):
        assert pool.submit(take_next).result(timeout=30) == page_path(second)


def test_skip_moves_the_claim_along_but_keeps_an_assignment(agent, clerk, teammate):
    client, (first, second, third) = browser_of(clerk), [opened(agent) for _ in range(3)]
    client.post("/handoffs/next/")
    assert client.post(page_path(first) + "skip/").url == page_path(second)
    assert [fresh(row).claimed_by for row in (first, second)] == [None, clerk.email]
    reassign_handoff(first.id, actor=caller(teammate), person=clerk.email, reason="Yours")
    client.post(page_path(first) + "skip/")
    assert [fresh(row).claimed_by for row in (first, third)] == [clerk.email, None]


def test_nobody_is_assigned_what_they_have_voted_on(agent, clerk, teammate):
    handoff = opened(agent, "write-off", {"amount": 90})
    decide(teammate, handoff, **LEDGER)
    assert f"person:{teammate.email}" not in browser_of(clerk).get(page_path(handoff)).text
    with pytest.raises(Invalid, match="voted already"):
        reassign_handoff(handoff.id, actor=caller(clerk), person=teammate.email, reason="Yours")


def test_each_voter_is_credited_with_their_own_changes_only(planner, engineer, colleague):
    handoff = opened(planner, "order-parts", ORDER)
    for voter, edits in (
        (engineer, {"parts.1.count": 25}),
        (colleague, {"site": "Barn"}),
        (engineer, {"parts": [DESK]}),
        (colleague, {"site": "Mill"}),
        (engineer, {}),
    ):
        decide(voter, handoff, edits=edits, digest=fresh(handoff).digest)
    review = Review(fresh(handoff), caller(engineer), {})
    lines = story(timeline(handoff), review, Names(caller(engineer)))
    assert [line.sentence.partition("“Approve”")[2] for line in lines[1:]] == [
        ", and changed Parts › row 2 › Count (1 of 2)",
        ", and changed Site (1 of 2)",
        ", and changed Parts (1 of 2)",
        ", and changed Site (1 of 2)",
        "",
    ]


def test_bulk_says_when_a_vote_replaces_a_colleagues(planner, engineer, colleague):
    reject = "          - {id: reject, accepts: false}\n"
    outcomes = (
        f"        outcomes:\n          - {{id: approve}}\n          - {{id: accept}}\n{reject}"
    )
    title = '        title: "Order parts for {site}"\n'
    apply(WORKS.replace(title, f"{title}        approvals: 2\n{outcomes}"))
    handoff, client = opened(planner, "order-parts", ORDER), browser_of(engineer)
    decide(colleague, handoff)
    form = form_of(client.get(address(handoff))) | {"outcome": "accept"}
    page = client.post(address(handoff), form, follow=True)
    assert "The earlier votes do not count towards it" in words(page)
