"""Runs and their provenance, roles that the spec withdraws, erasure and restores."""

from datetime import timedelta

import pytest
from django.apps import apps

from handoffs import clock
from handoffs.audit import erasure
from handoffs.audit.restoring import mark_restored
from handoffs.domain.errors import Conflict
from handoffs.models import Attachment, Event
from roles_app.actions import ledger
from roles_app.models import Entry
from tests.cast import apply, make_user
from tests.gate.helpers import Bot, ok, problem, ruling, vote

DESK = """
workflow: desk
oversight: Editors - 4 h
steps: [{id: draft}, {id: publish}, {id: sign, class: unsafe-to-automate}]
agent_roles:
  - role_id: writer
    accountability_attribution: shared
    owned_units: [draft, publish]
    edges: [{to: checker}]
    tool_authorities:
      - {tool_id: search, invocation_rule: auto}
      - {tool_id: save, invocation_rule: confirm, confirmed_by: checker}
      - {tool_id: mail, invocation_rule: human-approval}
    hitl_handoffs:
      - {handoff_id: review, step: draft, trigger: always, payload_to_human: [text],
         resume_branch: publish, sla_ref: Editors - 1 h}
  - role_id: checker
    edges: [{to: writer}]
"""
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
SECRET = "4111-secret"


@pytest.fixture
def writer(api):
    apply(DESK)
    return Bot(api, "desk", "writer")


@pytest.fixture
def checker(api, writer):
    return Bot(api, "desk", "checker")


@pytest.fixture
def editor(api, writer):
    return api(make_user("editor@example.org", "editors"))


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
    apply(NO_WRITER + new_role)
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

    def listener(happening, batch):
        heard.append((happening.name, Entry.objects.filter(id=happening.entry.id).exists()))
        if happening.name == "run.completed":
            raise Conflict("not_yet", "Not yet.")

    monkeypatch.setattr(ledger, "_listeners", [listener])
    writer.call("shell")
    assert problem(writer.complete()) == (409, "not_yet")
    assert heard == [("tool.denied", True), ("run.completed", True)]
    assert ok(writer.get("/runs/r"))["status"] == "open"


def everything_stored():
    models = [m for m in apps.get_models() if m._meta.app_label in ("roles_app", "handoffs")]
    return "".join(str(list(model._base_manager.values())) for model in models)


def do_everything(writer, checker, editor):
    said = {"text": SECRET}
    ok(writer.send("/runs", task=SECRET), 201)
    ok(
        writer.post(
            f"/tool-calls/{writer.call('search', said, facts=said, key='k')['id']}/result",
            {"ok": True, "detail": SECRET},
        )
    )
    ok(
        checker.post(
            f"/tool-calls/{writer.call('save', said)['id']}/confirmation",
            {"confirmed": False, "reason": SECRET},
        )
    )
    writer.take("draft", said, inputs_ref=SECRET)
    asked = [
        writer.call("mail", said)["handoff"],
        writer.ask("review", said),
    ]
    for handoff in asked:
        ok(vote(editor, handoff))
        ok(writer.resume(handoff))
    ok(vote(editor, writer.ask("step:sign", said), "not-done", rationale=SECRET))
    ok(vote(editor, writer.step("improvise", said)["handoff"], "dismiss"))
    ok(vote(editor, ok(writer.send("/findings", title=SECRET), 201)["handoff"], "dismiss"))
    work = writer.delegate("checker", SECRET, said)
    file = ok(checker.post("/attachments", files={"file": ("a.txt", SECRET.encode())}), 201)["id"]
    ok(checker.answer(work, "deliverable", deliverable=SECRET, attachments=[file]))
    ok(writer.answer(work, "return", reason=SECRET))
    return work


@pytest.mark.parametrize("way", ["run", "retention"])
def test_erasure_removes_all_that_agents_wrote_and_keeps_who_did_what(writer, checker, editor, way):
    def erase():
        if way == "run":
            erasure.erase_run("desk", "r", actor="test", reason="request")
        else:
            erasure.erase_before(clock.now() + timedelta(days=1), actor="test", reason="old")

    work = do_everything(writer, checker, editor)
    assert SECRET not in str(list(Event.objects.values()))
    if way == "run":
        with pytest.raises(Conflict, match="open delegation"):
            erase()
    else:
        erase()
    assert writer.read(work)["correction"] == SECRET
    assert Attachment.objects.exists()

    ok(checker.answer(work, "deliverable", deliverable=SECRET))
    ok(writer.complete(result=SECRET))
    records = [(r["name"], r["verdict"], r["by"]) for r in ok(writer.get("/runs/r"))["records"]]
    erase()
    assert SECRET not in everything_stored()
    assert not Attachment.objects.exists()
    assert [
        (r["name"], r["verdict"], r["by"]) for r in ok(writer.get("/runs/r"))["records"]
    ] == records
    assert (writer.read(work)["status"], writer.read(work)["deliverable"]) == ("delivered", None)


def test_erasing_a_handoff_erases_the_call_that_asked_for_it(writer, editor):
    check = writer.call("mail", {"text": SECRET})
    ok(vote(editor, check["handoff"], "reject"))
    erasure.erase_handoffs([Entry.objects.get().handoff_id], actor="test", reason="request")
    assert SECRET not in everything_stored()
    assert ok(writer.get(f"/tool-calls/{check['id']}"))["arguments"] is None


def test_a_restore_voids_leave_that_may_have_been_used_since_the_backup(writer, checker, editor):
    writer.take("draft")
    handoff = writer.ask("review", {"text": "..."})
    ok(vote(editor, handoff))
    ok(writer.resume(handoff))
    path = f"/tool-calls/{writer.call('save')['id']}"
    ok(checker.post(f"{path}/confirmation", {"confirmed": True}))
    writer.delegate("checker")
    mark_restored(actor="test")
    assert ruling(writer.step("publish")) == ("deny", "gate_shut")
    assert ruling(ok(writer.get(path))) == ("deny", "voided")
    assert checker.lease()[0]["restored"] is True
    ok(vote(editor, writer.ask("review", {"text": "..."})))
    assert writer.step("publish")["verdict"] == "allow"
