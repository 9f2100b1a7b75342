"""What an agent wrote is in no event, and after erasure it is in no table."""

import json
from datetime import timedelta

import pytest
from django.db import connection, transaction

from handoffs import clock, db
from handoffs.audit import erasure, exporting
from handoffs.domain.errors import Conflict, Invalid
from handoffs.models import Attachment, Event, LogEvent
from handoffs.reports import rollups
from roles_app.actions.sweeping import sweep_roles
from roles_app.models import Entry
from roles_app.queries.integrity import entry_faults
from tests.cast import apply
from tests.gate.desk import DESK, SECRET
from tests.gate.helpers import Bot, later, ok, problem, vote


def tables_with_the_secret():
    def holds(table):
        rows = f"SELECT FROM {table} t WHERE t::text ILIKE %(secret)s"
        return db.unprepared(f"SELECT EXISTS ({rows})", {"secret": f"%{SECRET}%"})[0][0]

    return list(filter(holds, connection.introspection.table_names()))


def erase(way):
    if way == "run":
        erasure.erase_run("desk", "r", actor="test", reason="request")
    else:
        erasure.erase_before(clock.now() + timedelta(days=1), actor="test", reason="old")


def faults():
    with transaction.atomic():
        return list(entry_faults())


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
    work = do_everything(writer, checker, editor)
    assert SECRET not in str([*Event.objects.values(), *LogEvent.objects.values("data")])
    if way == "run":
        with pytest.raises(Conflict, match="open delegation"):
            erase(way)
    else:
        erase(way)
    assert writer.read(work)["correction"] == SECRET
    assert Attachment.objects.exists()

    ok(checker.answer(work, "deliverable", deliverable=SECRET))
    ok(writer.complete(result=SECRET))
    records = [
        (r["name"].replace("improvise", ""), r["verdict"], r["by"])
        for r in ok(writer.get("/runs/r"))["records"]
    ]
    erase(way)
    assert tables_with_the_secret() == []
    assert not Attachment.objects.exists()
    assert [
        (r["name"], r["verdict"], r["by"]) for r in ok(writer.get("/runs/r"))["records"]
    ] == records
    assert (writer.read(work)["status"], writer.read(work)["deliverable"]) == ("delivered", None)


def test_erasing_a_handoff_erases_the_call_that_asked_for_it(writer, editor):
    check = writer.call("mail", {"text": SECRET})
    ok(vote(editor, check["handoff"], "reject"))
    erasure.erase_handoffs([Entry.objects.get().handoff_id], actor="test", reason="request")
    assert tables_with_the_secret() == []
    assert ok(writer.get(f"/tool-calls/{check['id']}"))["arguments"] is None


@pytest.mark.parametrize("way", ["run", "retention"])
def test_a_name_that_the_spec_does_not_have_is_content_too(writer, checker, editor, way):
    writer.call(SECRET)
    ok(writer.post(f"/tool-calls/{writer.call(f'find_{SECRET}')['id']}/result", {"ok": True}))
    waiting = writer.call(f"file_{SECRET}")
    ok(checker.post(f"/tool-calls/{waiting['id']}/confirmation", {"confirmed": True}))
    ok(vote(editor, writer.step(SECRET)["handoff"], "dismiss"))
    assert writer.report(writer.step("draft"), branch=SECRET).status_code == 422
    assert writer.send("/tool-calls", tool="search", role=SECRET).status_code == 403
    assert writer.answer(writer.delegate(SECRET), "failure", reason="No").status_code == 403

    assert SECRET not in str([*Event.objects.values(), *LogEvent.objects.values("data")])
    assert f"find_{SECRET}" in [r["name"] for r in ok(writer.get("/runs/r"))["records"]]
    with transaction.atomic():
        assert f"find_{SECRET}".encode() in b"".join(exporting.lines(exporting.select_events()))
    assert faults() == []
    erase(way)
    assert tables_with_the_secret() == []
    assert faults() == []
    assert {r["name"] for r in ok(writer.get("/runs/r"))["records"]} == {
        *("", "anomaly", "draft", "search")
    }


def test_erasing_an_anomaly_erases_its_step_from_each_run_that_tried_it(writer, editor):
    handoff = writer.step(SECRET)["handoff"]
    writer.step(SECRET.upper(), run_id="other")
    ok(vote(editor, handoff, "dismiss"))
    erasure.erase_handoffs([Entry.objects.first().handoff_id], actor="test", reason="request")
    assert (tables_with_the_secret(), faults()) == ([], [])
    assert writer.step(SECRET)["handoff"] not in (None, handoff)


@pytest.mark.parametrize("way", ["run", "retention"])
def test_the_files_of_returned_work_that_timed_out_are_erased(writer, checker, way):
    work = writer.delegate("checker")
    file = ok(checker.post("/attachments", files={"file": ("a.txt", SECRET.encode())}), 201)["id"]
    ok(checker.answer(work, "deliverable", deliverable="Draft", attachments=[file]))
    ok(writer.answer(work, "return", reason="Again"))
    with later(hours=2):
        sweep_roles()
    erase(way)
    assert not Attachment.objects.exists()


def test_erasing_a_run_removes_its_id_its_keys_and_the_names_that_a_glob_matched(api, editor):
    asked = '{tool_id: "wire_*", invocation_rule: human-approval}'
    apply(DESK.replace("tool_authorities:", f"tool_authorities:\n      - {asked}"))
    writer, checker = Bot(api, "desk", "writer"), Bot(api, "desk", "checker")
    run = {"run_id": f"customer-{SECRET}"}
    writer.call("search", key=f"{SECRET}-1", **run)
    saved = writer.call("save", **run)
    ok(checker.post(f"/tool-calls/{saved['id']}/confirmation", {"confirmed": True}))
    ok(writer.post(f"/tool-calls/{saved['id']}/resume", key=f"{SECRET}-2"))
    writer.take("draft", **run)
    wire = writer.call(f"wire_{SECRET}", **run)["handoff"]
    for handoff in (wire, writer.ask("review", {"text": "Hello"}, key=f"{SECRET}-3", **run)):
        ok(vote(editor, handoff))
        ok(writer.resume(handoff, key=f"{SECRET}-4"))
    nested = [bot.delegate(to, **run) for bot, to in [(writer, "checker"), (checker, "writer")] * 2]
    for work, bot in zip(nested, (writer, checker) * 2, strict=True):
        ok(bot.answer(work, "cancel"))
    ok(writer.send("/events", event="closed", **run), 201)
    rollups.refresh()
    assert {"handoffs_alert", "handoffs_run", "reports_tally"} < {*tables_with_the_secret()}
    count = len(ok(writer.get(f"/runs/{run['run_id']}"))["records"])

    for _ in range(2):
        erasure.erase_run("desk", run["run_id"], actor="test", reason="request")
        rollups.refresh()
        assert (tables_with_the_secret(), faults()) == ([], [])
    assert len(ok(writer.get(f"/runs/{run['run_id']}"))["records"]) == count


@pytest.mark.parametrize("state", ["open", "completed", "owing", "unreported"])
def test_erasing_a_run_undoes_neither_its_completion_nor_what_it_owes(writer, state):
    writer.call("search")
    if state == "completed":
        ok(writer.complete())
    elif state != "open":
        (writer.take if state == "owing" else writer.step)("draft")
    for _ in range(2):
        erase("run")
        codes = {writer.call("search")["code"], writer.step("draft", run_id="other")["code"]}
        assert codes == ({"allowed"} if state == "open" else {"run_completed", "allowed"})
    opened = writer.send("/handoffs", kind="review", payload={"text": "Hello"})
    assert opened.status_code == (201 if state == "open" else 409)


@pytest.mark.parametrize("way", ["run", "retention"])
def test_the_key_of_an_erased_check_gives_no_verdict(writer, checker, way):
    writer.call("search", key="k")
    ok(writer.report(writer.step("draft", key="k")))
    ok(checker.answer(writer.delegate("checker", key="k"), "deliverable", deliverable="Done"))
    erase(way)
    asks = {
        "/tool-calls": {"tool": "rm"},
        "/steps": {"step": "publish"},
        "/delegations": {"to": "x"},
    }
    for path, body in asks.items():
        assert problem(writer.send(path, "k", **body)) == (422, "idempotency_key_reused")


def exported(**which):
    with transaction.atomic():
        return [json.loads(line) for line in exporting.lines(exporting.select_events(**which))]


@pytest.mark.parametrize("which", [{"run_id": "r"}, {"workflow": "desk"}])
def test_an_export_of_a_run_or_a_workflow_has_its_calls_and_steps(writer, which):
    for _ in range(3):
        writer.call("search")
    writer.call("unlisted", run_id="other")
    writer.take("draft")
    ok(writer.post(f"/handoffs/{writer.ask('review', {'text': 'Hello'})}/cancel"))
    lines = exported(**which)
    assert [line["type"] for line in lines if line.get("run_id") == "r"] == [
        *["tool.allowed"] * 3,
        *("step.allowed", "step.finished", "handoff.opened"),
    ]
    assert ("tool.denied" in {line["type"] for line in lines}) == ("workflow" in which)
    erase("run")
    assert {line["id"] for line in lines} < {line["id"] for line in exported(**which)}
    with pytest.raises(Invalid):
        exported(run_id="mistyped")
