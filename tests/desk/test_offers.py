"""A page offers only what its reader may do, and names what people did as it was."""

import csv
import re
from io import BytesIO
from zipfile import ZipFile

import pytest
from django.urls import reverse

from handoffs.actions.holding import hold_handoff
from handoffs.actions.indexing import update_index
from handoffs.actions.resuming import resume_handoff
from handoffs.models import Handoff
from handoffs.queries.documents import page_path
from roles_app.models import Anomaly
from tests.cast import apply, caller, decide, make_agent, make_user, opened
from tests.desk.forms import fresh, words
from tests.gate.helpers import Bot, ok
from tests.harness import browser_of

OFFICE = """
workflow: office
slas:
  clerks: {team: clerks, within: 2 h, max_hold: 3 h}
steps: [{id: file, irreversible: false}]
agent_roles:
  - role_id: agent
    owned_units: [file]
    tool_authorities: [{tool_id: pay, invocation_rule: human-approval, sla_ref: clerks}]
    hitl_handoffs:
      - {handoff_id: shed, payload_to_human: [applicant], resume_branch: file, sla_ref: clerks,
         not_by: {fields: [applicant]}}
      - {handoff_id: fence, payload_to_human: [applicant], resume_branch: file, sla_ref: clerks,
         not_by: {fields: [applicant]}, undo_window: 1 h}
      - handoff_id: tower
        payload_to_human: [applicant]
        resume_branch: file
        stages:
          - {id: clerk, sla_ref: clerks}
          - {id: chief, sla_ref: Chiefs - 1 h, not_by: {fields: [applicant]}}
"""
BOSS = {"applicant": "boss@example.org"}


@pytest.fixture
def filer(db):
    apply(OFFICE)
    return make_agent("filer", "office", ["agent"])


@pytest.fixture
def ana(filer):
    return make_user("ana@example.org", "clerks")


def offers(user, handoff):
    text = browser_of(user).get(page_path(handoff)).text
    forms = re.findall(rf'action="{page_path(handoff)}([a-z-]+)/(.*?)</form>', text, re.DOTALL)
    return {name for name, inside in forms if "<button" in inside} - {"comment"}


@pytest.mark.parametrize(
    ("kind", "state", "powers"),
    [
        ("shed", "new", {"hold", "extend", "reassign"}),
        ("tower", "new", {"hold", "extend", "reassign"}),
        ("shed", "held", {"end-hold", "extend", "reassign"}),
        ("fence", "decided", {"withdraw"}),
        ("shed", "decided", {"withdraw"}),
        ("shed", "used", {"correct"}),
    ],
)
def test_a_manager_whom_a_case_names_is_offered_none_of_a_managers_powers(
    filer, ana, manager, kind, state, powers
):
    boss, handoff = make_user("boss@example.org", is_manager=True), opened(filer, kind, BOSS)
    if state == "held":
        hold_handoff(handoff.id, actor=caller(ana), reason="A survey")
    elif state != "new":
        decide(ana, handoff)
    if state == "used":
        resume_handoff(handoff.id, actor=caller(filer))
    assert (offers(manager, handoff), offers(boss, handoff)) == (powers, set())
    said = words(browser_of(boss).get(page_path(handoff)))
    assert ("because it names you" in said) == (fresh(handoff).status == "pending")


@pytest.mark.parametrize(("query", "where"), [("?q=shed", "these search"), ("", "the queue")])
def test_skip_passes_over_what_cannot_be_decided_and_says_when_nothing_follows(
    filer, ana, query, where
):
    first = opened(filer, "shed", BOSS)
    opened(filer, "shed", {"applicant": ana.email})
    hold_handoff(opened(filer, "shed", BOSS).id, actor=caller(ana), reason="A survey")
    last, client = opened(filer, "shed", BOSS), browser_of(ana)
    update_index()
    assert client.get(f"{page_path(first)}skip/{query}").url == page_path(last) + query
    end = client.get(f"{page_path(last)}skip/{query}", follow=True)
    assert f"There is nothing for you after that one in {where}" in words(end)


def test_what_was_sent_back_is_not_listed_as_refused(api, filer, ana, manager):
    bot = Bot(api, "office", "agent")
    for n, outcome in enumerate(("needs-info", "reject")):
        opened(filer, "shed", {"applicant": f"p{n}@example.org"}, run_id="r1")
        bot.call("pay", {"n": n}, run_id="r1")
        for handoff in Handoff.objects.filter(status="pending"):
            decide(ana, handoff, outcome, rationale="Why?")
    client, runs = browser_of(manager), "/workflows/office/runs/"
    assert words(client.get(f"{runs}?run_id=r1")).count("Sent back") == 3
    refused = client.get(f"{runs}?run_id=r1&show=refused")
    assert [row["outcome"][0] for row in refused.context["rows"]] == ["Rejected"] * 2
    assert client.get(runs).context["rows"][0]["refused"] == 2
    with ZipFile(BytesIO(b"".join(client.get(f"{runs}case-file/?run_id=r1")))) as archive:
        printed = archive.read("case-file.html").decode()
    assert re.search(r'Tool call: pay</strong>\s*<span class="badge">Sent back', printed)


def test_the_export_says_what_was_asked_and_extended(api, filer, ana, manager):
    asked, moved = (opened(filer, "shed", BOSS, answers_questions=True) for _ in range(2))
    question = ok(api(ana).post(f"/handoffs/{asked.id}/questions", {"text": "Why?"}), 201)
    ok(api(filer).post(f"/handoffs/{asked.id}/questions/{question['id']}/answer", {"text": "So"}))
    ok(api(manager).post(f"/handoffs/{moved.id}/extend", {"by": "1 h", "reason": "Busy"}))
    export = b"".join(browser_of(manager).get(reverse("dashboard-handoffs-csv")))
    rows = csv.DictReader(export.decode("utf-8-sig").splitlines())
    assert {row["id"]: (row["questions_answered"], row["extended"]) for row in rows} == {
        str(asked.id): ("1", "false"),
        str(moved.id): ("0", "true"),
    }


def test_the_workflow_page_names_every_voter_on_an_anomaly(api, filer, ana, manager):
    Bot(api, "office", "agent").step("invent")
    voters = [ana.email, "ben@example.org"]
    decide(manager, Anomaly.objects.get().handoff, "acknowledge")
    Handoff.objects.update(voters=voters, decided_by=voters[-1])
    assert ", ".join(voters) in words(browser_of(manager).get("/workflows/office/"))
