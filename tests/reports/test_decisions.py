"""Every page and export gives the same account of what was decided."""

import re
from datetime import timedelta

import pytest

from handoffs.actions.claims import reassign_handoff
from handoffs.actions.locking import changing
from handoffs.actions.resuming import resume_handoff
from handoffs.audit.erasure import erase_handoffs
from handoffs.delivery.models import Message, TeamPreferences
from handoffs.delivery.notices import digests
from handoffs.delivery.notices.groups import Group
from handoffs.domain import jsontext
from handoffs.models import Handoff
from tests.cast import ago, apply, caller, decide, make_agent, opened
from tests.delivery.support import tick
from tests.desk.forms import words
from tests.harness import browser_of
from tests.reports.helpers import at, read_csv

WIRES = """
workflow: wires
slas: {finance: {team: finance, within: 1 h}}
steps: [{id: route, class: deterministic}]
agent_roles:
  - role_id: payer
    owned_units: [route]
    owned_branches:
      - {node_id: route, condition_id: by-swift}
      - {node_id: route, condition_id: by-sepa}
    tool_authorities:
      - tool_id: wire
        invocation_rule: human-approval
        sla_ref: finance
        title: "Wire {amount}"
        editable: [amount]
    hitl_handoffs:
      - handoff_id: pay
        title: "Pay {amount}"
        payload_to_human: [{name: amount, editable: true}]
        resume_branch: route
        sla_ref: finance
"""
RUN = "/workflows/wires/runs/?run_id=r"
RUNS = "/workflows/wires/runs/"
BANKS = [
    {"outcome": "approve", "label": "North Bank", "confidence_band": "low"},
    {"outcome": "approve", "label": "South Bank", "confidence_band": "high"},
]


@pytest.fixture
def payer(clerk):
    apply(WIRES)
    return make_agent("payer-bot", "wires", ["payer"])


def pay(payer, **fields):
    return opened(payer, "pay", {"amount": 9000}, run_id="r", **fields)


def wire(api, payer, amount):
    call = {"tool": "wire", "arguments": {"amount": amount}, "run_id": "r"}
    assert api(payer).post("/tool-calls", call).is_success
    return Handoff.objects.latest("id")


def test_every_page_shows_the_approved_values_the_route_and_the_candidate(
    transactional_db, payer, clerk
):
    advice = {"outcome": "approve", "condition": "by-swift"}
    handoff = pay(payer, recommendation=advice, candidates=BANKS)
    tick()
    decide(clerk, handoff, edits={"amount": 90}, condition="by-sepa", candidate=0)
    client = browser_of(clerk)

    for address in (RUN, "/notices/", "/?view=decided", "/dashboard/handoffs/"):
        shown = words(client.get(address))
        assert "Pay 9000" not in shown, address
        for fact in ("Pay 90", "Amount: 9000 → 90", "Route: By sepa", "Option: North Bank"):
            assert fact in shown, address
        assert "Overruled: the agent advised Approve, By swift, South Bank" in shown, address
    [row] = read_csv(client.get("/dashboard/handoffs.csv"))
    assert [row[name] for name in ("title", "edits", "route", "candidate")] == [
        *("Pay 90", "Amount: 9000 → 90", "By sepa", "North Bank")
    ]

    TeamPreferences.objects.update_or_create(team="finance", defaults={"send_titles": True})
    ids = (str(handoff.id),)
    group = Group(topic="arrival", kind_id=handoff.definition_id, urgent=False, count=1, ids=ids)
    mail = Message(to=clerk.email, created_at=handoff.opened_at, digest=jsontext.dumps([group]))
    assert "“Pay 90”" in digests.mail_words(mail).text()

    erase_handoffs([handoff.id], actor="test", reason="Asked")
    assert "North Bank" not in words(client.get(RUN))
    assert read_csv(client.get("/dashboard/handoffs.csv"))[0]["edits"] == ""


def test_the_run_names_an_outcome_as_its_button_did(agent, clerk):
    decide(clerk, opened(agent, run_id="r"), "voucher")
    assert "Offer a voucher" in words(browser_of(clerk).get("/workflows/refunds/runs/?run_id=r"))


def test_the_run_shows_an_edited_call_and_counts_what_people_refused(api, payer, clerk):
    decide(clerk, wire(api, payer, 9000), edits={"amount": 90})
    decide(clerk, wire(api, payer, 555), "reject", rationale="No")
    decide(clerk, pay(payer), "reject", rationale="No")
    client = browser_of(clerk)

    assert re.findall(r"Wire \d+", words(client.get(RUN))) == ["Wire 90"] * 2 + ["Wire 555"] * 2
    refused = client.get(f"{RUN}&show=refused")
    assert re.findall(r"(?:Wire|Pay) \d+", words(refused)) == ["Wire 555", "Pay 9000"]
    assert 'Refused<span class="count">2<' in refused.text
    assert 'text-danger">2<' in client.get(RUNS).text


def test_a_run_of_handoffs_alone_is_finished_once_they_are_resumed(payer, clerk):
    handoff, client = pay(payer), browser_of(clerk)

    def says(state):
        return all(f">{state}</span>" in client.get(address).text for address in (RUN, RUNS))

    assert says("Waits for people")
    decide(clerk, handoff, condition="by-swift")
    assert says("Waits for the agent")
    resume_handoff(handoff.id, actor=caller(payer))
    assert says("Finished")


@pytest.mark.parametrize(
    ("advice", "candidates"),
    [
        ({"outcome": "approve"}, BANKS),
        ({"outcome": "approve"}, [{"outcome": "wait"}, {"outcome": "approve"}]),
        (
            {"outcome": "approve", "rationale": "Cheap"},
            [{"outcome": "north"}, {"outcome": "south", "rationale": "Cheap"}],
        ),
    ],
)
def test_picking_another_candidate_than_the_advised_one_overrules(agent, clerk, advice, candidates):
    def agreement(position):
        handoff = opened(agent, recommendation=advice, candidates=candidates)
        return decide(clerk, handoff, candidate=position).agreement

    assert [agreement(position) for position in (0, 1, None)] == [
        *("overruled", "unchanged", "unchanged")
    ]


def test_an_advised_rejection_is_not_listed_as_accepted(payer, clerk):
    decide(clerk, pay(payer, recommendation={"outcome": "reject"}), "reject", rationale="No")

    shown = words(browser_of(clerk).get("/dashboard/handoffs/?figure=advised&agreement=unchanged"))

    assert "Followed the recommendation 1 handoff" in shown
    assert "Accepted" not in shown


def test_assigned_work_has_a_time_to_claim(payer, clerk, manager):
    with ago(minutes=10):
        handoff = pay(payer)
    with at((handoff.opened_at + timedelta(minutes=5)).isoformat()):
        reassign_handoff(handoff.id, actor=caller(manager), reason="Yours", person=clerk.email)

    assert decide(clerk, handoff, condition="by-swift").claim_seconds == 300


def test_a_handoff_listed_under_its_old_team_says_that_it_moved(payer, outsider, manager):
    with ago(hours=2):
        handoff = pay(payer)
    with changing(handoff.id):
        pass
    reassign_handoff(handoff.id, actor=caller(manager), reason="Theirs", team="support")
    client, note = browser_of(manager), "Support Moved. Counted for Finance, which held it then"

    assert note in words(client.get("/dashboard/handoffs/?figure=sla&team=finance"))
    assert note in words(client.get("/dashboard/handoffs/?figure=sla"))
    assert "Moved" not in words(client.get("/dashboard/handoffs/?team=support"))


def test_a_list_dates_its_rows_in_the_zone_of_its_period(payer, clerk):
    clerk.time_zone = "Asia/Tokyo"
    clerk.save()
    with at("2027-03-01T20:00:00Z"):
        pay(payer)
    with at("2027-03-02T01:00:00Z"):
        page = browser_of(clerk).get("/dashboard/handoffs/?from=2027-03-01&to=2027-03-01")

    assert "Mon 1 Mar 2027, 20:00:00 UTC" in words(page)
    assert "today" not in words(page)
