"""An allowed tool call is one small row, which is still shown, exported and vouched for."""

from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import pytest
from django.db import IntegrityError, connection

from handoffs import db
from handoffs.audit import chain, erasure
from handoffs.models import Event, IdempotencyRecord
from roles_app.actions.tool_calls import check_tool_call
from roles_app.gate.requests import ToolCall
from roles_app.models import AllowedCall, Entry
from tests.cast import caller
from tests.gate.helpers import ok, problem
from tests.gate.test_erasure import exported
from tests.operations.test_audit import faults, tamper, undone


def database_bytes():
    tables = [*connection.introspection.table_names()]
    size = "SELECT sum(pg_total_relation_size(name)) FROM unnest(%(tables)s::text[]) name"
    return db.unprepared(size, {"tables": tables})[0][0]


def test_an_allowed_call_with_a_key_takes_under_500_bytes(writer):
    actor, runs, count = caller(writer.agent), [str(uuid4()) for _ in range(10)], 3000
    with connection.cursor() as cursor:  # or the space that other tests freed would count
        cursor.execute(f"VACUUM FULL {', '.join(connection.introspection.table_names())}")
    before = database_bytes()
    for number in range(count):
        call = ToolCall(run_id=runs[number % 10], tool="search", arguments={"order": f"A-{number}"})
        check_tool_call(call, actor=actor, key=str(uuid4()))
    chain.seal_events()
    assert AllowedCall.objects.count() == count
    assert 200 < (database_bytes() - before) / count < 500


def test_it_reads_back_as_it_was_answered_and_is_in_the_run_and_the_export(writer):
    events = Event.objects.count()
    first, globbed = writer.call("search", {"q": 5.5}, key="k"), writer.call("find_ada")
    assert (Entry.objects.count(), IdempotencyRecord.objects.count()) == (0, 0)
    assert Event.objects.count() == events
    assert writer.call("search", {"q": 5.5}, key="k") == first
    read = ok(writer.get(f"/tool-calls/{first['id']}"))
    assert read.items() >= (first | {"arguments": {"q": 5.5}}).items()
    ok(writer.post(f"/tool-calls/{first['id']}/result", {"ok": False}))
    records = ok(writer.get("/runs/r"))["records"]
    assert [(r["id"], r["name"], r["verdict"], r["ok"]) for r in records] == [
        (first["id"], "search", "allow", False),
        (globbed["id"], "find_ada", "allow", None),
    ]
    assert [(e["type"], e["data"]["name"], e.get("content")) for e in exported(run_id="r")] == [
        ("tool.allowed", "search", None),
        ("tool.allowed", "", {"name": "find_ada"}),
        ("tool.result", "search", None),
    ]


@pytest.mark.parametrize("tools", [("search", "rm"), ("rm", "search"), ("search", "find_it")])
def test_a_key_is_for_one_call_whatever_the_verdicts(writer, tools):
    writer.call(tools[0], key="k")
    assert problem(writer.send("/tool-calls", "k", tool=tools[1])) == (
        422,
        "idempotency_key_reused",
    )


def test_an_allowed_and_a_denied_call_that_race_for_a_key_make_one_record(writer):
    def send(attempt):
        try:
            return writer.send("/tool-calls", attempt[0], tool=attempt[1]).status_code
        finally:
            connection.close()

    attempts = [(f"k{number}", tool) for number in range(15) for tool in ("search", "rm")]
    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(send, attempts)) == [200] * 15 + [422] * 15
    assert AllowedCall.objects.count() + Entry.objects.count() == 15


def test_each_change_to_one_is_refused_and_if_forced_is_found(writer, checker):
    writer.call("search", run_id="other")
    call = writer.call("find_ada", {"q": "café"})
    ok(writer.post(f"/tool-calls/{call['id']}/result", {"ok": True}))
    chain.seal_events()
    assert faults() == []
    for sql in ("UPDATE {} SET role = ''", "DELETE FROM {}", "TRUNCATE {}"):
        with pytest.raises(IntegrityError, match="append-only"), connection.cursor() as cursor:
            cursor.execute(sql.format("roles_app_allowedcall"))
    digest = "handrail_call_digest(salt, request, tool, digest)"
    changes = [
        *("request = '{}'", "tool = 'find_bob'", "role = 'checker'", "coined = false"),
        *("run_id = run_id - 1", f"agent_id = {checker.agent.id}", "at = now()", "code = 'x'"),
        *("result = '{}'", "result = NULL", "sub_agent = 'Bash'", "id = gen_random_uuid()"),
        f"digest = {digest}, request = '{{}}'",
        f"digest = {digest}, request = NULL, result = NULL, salt = NULL",
    ]
    for change in [*(f"UPDATE roles_app_allowedcall SET {each}" for each in changes), None]:
        with undone():
            tamper(f"{change or 'DELETE FROM roles_app_allowedcall'} WHERE id = %s", call["id"])
            assert faults(), change


def test_an_erased_one_still_verifies_even_when_its_run_id_is_used_and_erased_again(writer):
    for _ in range(2):
        call = writer.call("find_ada", {"q": "x"})
        chain.seal_events()
        erasure.erase_run("desk", "r", actor="test", reason="request")
        ok(writer.post(f"/tool-calls/{call['id']}/result", {"ok": True}))
        assert faults() == []
    assert [record["name"] for record in ok(writer.get("/runs/r"))["records"]] == ["", ""]
