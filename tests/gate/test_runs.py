"""Runs and their provenance, roles that the spec withdraws, and restores."""

import pytest

from handoffs.audit.restoring import mark_restored, release_hold
from handoffs.domain.errors import Conflict
from roles_app.actions import ledger
from roles_app.models import Entry
from tests.cast import apply, make_user
from tests.gate.desk import DESK, SECRET
from tests.gate.helpers import ok, problem, ruling, vote

NO_WRITER = """
workflow: desk
steps: [{id: draft, class: unsafe-to-automate}]
agent_roles:
  - role_id: checker
"""
HUMAN_WRITER = """
  - role_id: writer
    accountability_attribution: human
    tool_authorities: [{tool_id: search, invocation_rule: auto}]
"""


def test_a_run_shows_who_answers_for_each_record_a_page_at_a_time(writer, editor):
    writer.call("search")
    ok(writer.report(writer.step("draft", inputs_ref="in/1"), outputs_ref="out/1"))
    handoff = writer.ask("review", {"text": "..."})
    ok(vote(editor, handoff))
    writer.step("publish")
    first = ok(writer.get("/runs/r", limit=3))
    rest = ok(writer.get("/runs/r", limit=3, cursor=first["next"]))
    records = first["records"] + rest["records"]
    assert [(r["name"], r["accountable"], r["decision_origin"], r["by"]) for r in records] == [
        ("search", "shared", "agent", []),
        ("draft", "shared", "agent", []),
        ("review", "human", "human-override", ["editor@example.org"]),
        ("publish", "shared", "agent", []),
    ]
    assert (records[1]["inputs_ref"], records[1]["outputs_ref"]) == ("in/1", "out/1")
    assert (records[3]["gate"], rest["next"]) == (handoff, None)


def test_a_run_is_seen_only_by_those_with_a_part_in_it(api, writer, checker, editor, manager):
    ok(writer.send("/runs", task=SECRET), 201)
    assert [who.get("/runs/r").status_code for who in (checker, editor, api(manager))] == [
        404,
        404,
        200,
    ]
    writer.delegate("checker")
    writer.ask("review", {"text": "..."})
    assert [ok(who.get("/runs/r"))["task"] for who in (checker, editor, writer)] == [
        None,
        None,
        SECRET,
    ]


def test_a_reviewer_reads_no_more_of_a_run_by_the_api_than_on_its_page(api, writer, manager):
    apply(DESK.replace("Editors - 4 h", "Auditors - 4 h"))
    ok(writer.report(writer.step("draft", inputs_ref=SECRET), outputs_ref=SECRET))
    writer.step(SECRET)
    writer.ask("review", {"text": "..."})
    editor, auditor = (make_user(f"{team}@example.org", team) for team in ("editors", "auditors"))
    told = [api(who).get("/runs/r").text.count(SECRET) for who in (editor, auditor, manager)]
    assert told == [0, 1, 3]


def test_a_run_has_one_task(writer):
    first = ok(writer.post("/runs", {"task": "Write"}, key="k"), 201)
    assert ok(writer.post("/runs", {"task": "Write"}, key="k"))["run_id"] == first["run_id"]
    ok(writer.send("/runs", run_id=first["run_id"], task="Write"))
    assert problem(writer.send("/runs", run_id=first["run_id"], task="Other")) == (
        409,
        "already_started",
    )
    assert writer.complete("unknown").status_code == 404


def test_a_run_does_not_end_while_a_call_awaits_its_confirmation(writer, checker):
    check = writer.call("save")
    assert writer.complete().data["errors"][0]["field"] == "tool_calls"
    ok(checker.post(f"/tool-calls/{check['id']}/confirmation", {"confirmed": False}))
    ok(writer.complete())
    assert problem(writer.send("/handoffs", kind="review", payload={"text": 1})) == (
        409,
        "run_completed",
    )


@pytest.mark.parametrize(
    ("new_role", "code"),
    [
        ("", "unknown_role"),
        (
            HUMAN_WRITER,
            "human_role",
        ),
    ],
)
def test_a_role_that_the_spec_drops_or_gives_to_people_gets_nothing(
    writer, checker, editor, new_role, code
):
    accepted = writer.ask("review", {"text": "..."})
    ok(vote(editor, accepted))
    step, work = writer.step("draft", key="k"), checker.delegate("writer")
    apply(NO_WRITER + new_role, end_pending=True)
    checks = [
        writer.call("search"),
        writer.step("draft"),
        writer.step("draft", key="k"),
        writer.delegate("checker"),
    ]
    assert {ruling(check) for check in checks} == {("deny", code)}
    refusals = [
        writer.report(step),
        writer.send("/findings", title="Help"),
        writer.send("/runs"),
        writer.complete(),
        writer.send("/handoffs", kind="step:draft", payload={}),
    ]
    assert {problem(response) for response in refusals} == {(403, code)}
    assert problem(writer.resume(accepted)) == (409, "approval_voided")
    assert writer.lease() == []
    assert writer.answer(work, "deliverable", deliverable=1).status_code == 404
    assert writer.get("/runs/r").status_code == 404


def test_a_listener_hears_of_an_action_and_can_undo_it(writer, monkeypatch):
    heard = []

    def listener(event, batch):
        heard.append((event.name, Entry.objects.filter(id=event.entry.id).exists()))
        if event.name == "run.completed":
            raise Conflict("not_yet", "Not yet.")

    monkeypatch.setattr(ledger, "_listeners", [listener])
    writer.call("shell")
    assert problem(writer.complete()) == (409, "not_yet")
    assert heard == [("tool.denied", True), ("run.completed", True)]
    assert ok(writer.get("/runs/r"))["status"] == "open"


def test_a_restore_voids_leave_that_may_have_been_used_since_the_backup(writer, checker, editor):
    writer.take("draft")
    handoff = writer.ask("review", {"text": "..."})
    ok(vote(editor, handoff))
    ok(writer.resume(handoff))
    path = f"/tool-calls/{writer.call('save')['id']}"
    ok(checker.post(f"{path}/confirmation", {"confirmed": True}))
    writer.delegate("checker")
    mark_restored(actor="test")
    release_hold(actor="test")
    assert ruling(writer.step("publish")) == ("deny", "gate_shut")
    assert ruling(ok(writer.get(path))) == ("deny", "voided")
    assert checker.lease()[0]["restored"] is True
    ok(vote(editor, writer.ask("review", {"text": "..."})))
    assert writer.step("publish")["verdict"] == "allow"
