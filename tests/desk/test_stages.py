"""The desk says which stage it is, who signed before and who comes next."""

import pytest
from playwright.sync_api import expect

from handoffs.actions.indexing import update_index
from handoffs.queries import search
from handoffs.queries.documents import page_path
from tests.cast import apply, decide, make_agent, make_user, opened
from tests.desk.browsing import arrives, button
from tests.desk.forms import fresh, listed, send, words
from tests.desk.test_shifts import PHONE
from tests.harness import assert_accessible, assert_fits, browser_of

GRANTS = """
workflow: grants
agent_roles:
  - role_id: assessor
    hitl_handoffs:
      - handoff_id: award
        title: "Award {amount}"
        payload_to_human: [{name: amount, editable: true}]
        resume_branch: pay
        stages:
          - {id: check, name: First check, sla_ref: Clerks - 1 h, also: [helpers]}
          - {id: lead, when: amount > 500, sla_ref: Leads - 1 h}
          - {id: board, when: amount > 2000, sla_ref: Board - 8 h, approvals: 2}
"""


@pytest.fixture
def people(db):
    apply(GRANTS)
    teams = {"clerk": "clerks", "helper": "helpers", "lead": "leads", "b1": "board", "b2": "board"}
    return {name: make_user(f"{name}@example.org", team) for name, team in teams.items()}


@pytest.fixture
def award(people):
    agent = make_agent("grant-bot", "grants", ["assessor"])
    return lambda amount: opened(agent, "award", {"amount": amount})


def approve(user, handoff, **typed):
    """What they are told."""
    client = browser_of(user)
    return words(client.get(send(client, handoff, typed, outcome="approve").url))


def seen(user, handoff):
    return words(browser_of(user).get(page_path(handoff)))


def test_each_stage_sees_who_signed_before_and_who_comes_next(people, award):
    handoff = award(3000)
    assert "Stage 1 of 3" in words(browser_of(people["clerk"]).get("/"))
    told = approve(people["clerk"], handoff, rationale="Quotes seen", **{"edits.amount": "2500"})
    assert "It now goes to Leads (stage 2 of 3)." in told

    queue = words(browser_of(people["lead"]).get("/"))
    assert "Stage 2 of 3" in queue
    assert "agree" not in queue
    shown = seen(people["lead"], handoff)
    stages = shown.partition("Who must agree")[2]
    for said in (
        "First check Clerks or Helpers Agreed clerk@example.org, who changed Amount",
        "Quotes seen Lead Leads Now Board 2 people in Board Later",
    ):
        assert said in stages
    assert "From 3000 to 2500" in shown
    assert "people needed" not in shown
    assert "at the stage First check" in shown
    assert "does not count" not in shown

    earlier = seen(people["clerk"], handoff)
    assert "Only people in Leads can decide it" in earlier
    assert "eassign" not in earlier
    assert "It now goes to 2 people in Board" in approve(people["lead"], handoff)
    assert "It needs 1 more person to agree." in approve(people["b1"], handoff)
    assert "1 of 2 agree" in words(browser_of(people["b2"]).get("/"))
    assert "That is 1 of the 2 people needed" in seen(people["b2"], handoff)
    approve(people["b2"], handoff)
    assert seen(people["clerk"], handoff).count("Agreed") == 3


def test_the_page_says_where_an_edit_sends_it(people, award):
    handoff = award(400)
    shown = seen(people["clerk"], handoff)
    assert "Stage" not in shown
    assert "Leads: when amount > 500" in shown
    assert "goes to Leads" in approve(people["clerk"], handoff, **{"edits.amount": "900"})
    told = approve(people["lead"], handoff, **{"edits.amount": "800"})
    assert "The earlier votes do not count towards it." in told
    assert "It now goes to Clerks or Helpers (stage 1 of 2)." in told


def test_a_stage_is_offered_only_its_own_teams_and_is_not_called_escalated(people, award):
    handoff, client = award(400), browser_of(people["helper"])
    assert listed(client.get("/")) == [str(handoff.id)]
    assert listed(client.get("/?view=escalated")) == []
    page = client.get(page_path(handoff)).text
    assert "team:helpers" in page
    assert "team:board" not in page


def test_the_page_says_what_a_new_spec_did(people, award):
    moved, reopened = award(900), award(400)
    for handoff in (moved, reopened):
        decide(people["clerk"], handoff)
    stricter = GRANTS.replace("amount > 500, sla_ref: Leads", "amount > 300, sla_ref: Board")
    apply(stricter)
    assert "A new version of the spec moved it from Leads to Board" in seen(people["b1"], moved)
    shown = seen(people["b1"], reopened)
    assert "This had been accepted. A new version of the spec asks for more" in shown

    approve(people["b1"], reopened)
    assert fresh(reopened).status == "accepted"
    apply(stricter.replace("handoff_id: award", "handoff_id: other"), end_pending=True)
    assert "This approval is void. As things now stand" in seen(people["b1"], reopened)
    assert "Accepted, now void" in words(browser_of(people["b1"]).get("/?view=decided"))
    shown = seen(people["b1"], moved)
    assert "As things now stand, the spec does not allow this." in shown
    assert "withdrawn" not in shown


def test_a_site_without_stages_hears_nothing_of_them(agent, clerk, teammate):
    handoff = opened(agent, "write-off", {"amount": 90})
    decide(teammate, handoff, answers={"ledger": "goodwill"})
    for shown in (seen(clerk, handoff), words(browser_of(clerk).get("/"))):
        assert "stage" not in shown.lower()
        assert "Who must agree" not in shown


def test_a_later_stage_fits_a_laptop_and_a_phone(people, award, make_page):
    handoff = award(3000)
    decide(people["clerk"], handoff, rationale="Two quotes back it.", edits={"amount": 2500})
    laptop, phone = make_page(people["lead"]), make_page(people["lead"], **PHONE)
    for page in (laptop, phone):
        page.goto(page_path(handoff))
        assert_fits(page)
        assert_accessible(page)
    for part in (".stages", "#outcome"):
        expect(laptop.locator(part)).to_be_in_viewport(ratio=1)
    button(phone, "Approve").tap()
    arrives(phone, "Queue")
    expect(phone.get_by_text("It now goes to 2 people in Board")).to_be_visible()


@pytest.mark.parametrize("few", [0, 1500])
def test_the_team_of_an_earlier_stage_finds_it_in_search_and_history(
    people, award, monkeypatch, few
):
    monkeypatch.setattr(search, "FEW", few)
    passed, own = award(900), award(90)
    for handoff in (passed, own):
        approve(people["clerk"], handoff)
    update_index()

    def shown(name, **query):
        page = browser_of(people[name]).get("/", query).content.decode()
        return [handoff for handoff in (passed, own) if str(handoff.id) in page]

    assert shown("clerk") == shown("b1", q="award") == []
    assert shown("clerk", q="award") == [passed, own]
    approve(people["lead"], passed)
    assert shown("clerk", view="decided") == [passed, own]
    assert shown("lead", view="decided") == [passed]
    assert shown("b1", view="decided") == []


def test_a_request_that_was_rejected_before_promises_no_fallback(people):
    staged = GRANTS[GRANTS.index("        stages:") :]
    silent = "        sla_ref: quick\n        on_expiry: approve\n"
    slas = "slas: {quick: {team: clerks, within: 1 h, expire_after: 1 h}}\n"
    apply(slas + "steps: [{id: pay, irreversible: false}]" + GRANTS.replace(staged, silent))
    agent = make_agent("grant-bot", "grants", ["assessor"])
    first, second = (opened(agent, "award", {"amount": 5}, run_id="r") for _ in range(2))
    assert "falls back" in seen(people["clerk"], second)
    decide(people["clerk"], first, "reject", rationale="No")
    assert "falls back" not in seen(people["clerk"], second)
