"""What an agent wrote is in no event, and after erasure it is in no table."""

from datetime import timedelta

import pytest
from django.db import connection, transaction

from handoffs import clock, db
from handoffs.audit import erasure, exporting
from handoffs.domain.errors import Conflict
from handoffs.models import Attachment, Event
from roles_app.actions.sweeping import sweep_roles
from roles_app.models import Entry
from roles_app.queries.integrity import entry_faults
from tests.gate.desk import SECRET
from tests.gate.helpers import later, ok, vote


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
    assert SECRET not in str(list(Event.objects.values()))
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

    assert SECRET not in str(list(Event.objects.values()))
    assert f"find_{SECRET}" in [r["name"] for r in ok(writer.get("/runs/r"))["records"]]
    with transaction.atomic():
        assert f"find_{SECRET}".encode() in b"".join(exporting.lines(Event.objects.all()))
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
