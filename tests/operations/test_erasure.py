"""Erasure leaves no copy in any table, and the chain still verifies."""

from io import BytesIO

import pytest
from django.db import connection

from handoffs import clock
from handoffs.actions.attachments import add_attachment
from handoffs.actions.audit import record
from handoffs.audit import chain, erasure, retention
from handoffs.domain.errors import Conflict, NotFound
from handoffs.models import Attachment, Content, Endpoint, Event, Handoff, IdempotencyRecord
from handoffs.reports import rollups
from tests.cast import ago, caller, decide, opened
from tests.handoffs.racing import lined_up
from tests.harness import handrail
from tests.operations.test_audit import faults

pytestmark = pytest.mark.usefixtures("transactional_db")

WORD = "zanzibar"
WHY = {"actor": "test", "reason": "Request 12"}


def tables_holding(word):
    rollups.refresh()  # As a worker does every few seconds.
    found = set()
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f'SELECT FROM "{table}" t WHERE t::text ILIKE %s', [f"%{word}%"])
            found |= {table} if cursor.rowcount else set()
    return found


@pytest.fixture
def told(api, agent, clerk):
    """An ended handoff with WORD in every place where an agent or a person can put words."""
    Endpoint.objects.create(agent=agent, url="http://127.0.0.1/unused", secret="whsec_x")
    file = add_attachment(f"{WORD}.txt", BytesIO(WORD.encode()), actor=caller(agent))[0]
    body = {
        "kind": "approve-refund",
        "run_id": "ticket-1",
        "payload": {"order_id": WORD, "amount": 5, "reason": WORD, "details": {WORD: WORD}},
        "recommendation": {"outcome": "approve", "rationale": WORD, "confidence_band": "low"},
        "sources": [{"name": WORD, "confidence_band": "low"}],
        "state": {"note": WORD},
        "attachments": [str(file.id)],
    }
    id = api(agent).post("/handoffs", body, key="first").data["id"]
    vote = {"outcome": "approve", "rationale": WORD, "edits": {f"details.{WORD}": f"{WORD}!"}}
    assert api(clerk).post(f"/handoffs/{id}/decision", vote).status_code == 200
    api(agent).post(f"/handoffs/{id}/resume", key="mine")
    assert api(agent).post(f"/handoffs/{id}/result", {"ok": True, "detail": WORD}).is_success
    assert len(tables_holding(WORD)) >= 5
    chain.seal_events()
    return Handoff.objects.get(id=id)


def test_erasing_leaves_no_copy_and_keeps_who_decided_what(told, api, agent, clerk):
    assert "erased: 1" in handrail("erase", told.id, "--reason", "Request 12", "--yes").stdout
    assert tables_holding(WORD) == set()
    assert IdempotencyRecord.objects.get().request_hash == ""
    assert faults() == []
    shown = api(clerk).get(f"/handoffs/{told.id}").data
    assert (shown["erased"], shown["payload"], shown["status"]) == (True, None, "accepted")
    assert (shown["decision"]["by"], shown["decision"]["outcome"]) == ([clerk.email], "approve")
    assert api(agent).post(f"/handoffs/{told.id}/resume", key="mine").data["code"] == "erased"
    assert erasure.erase_handoffs([told.id], **WHY) == 0


def test_a_request_that_waited_for_an_erasure_neither_gets_nor_leaves_content(
    web, api, agent, clerk
):
    handoff = decide(clerk, opened(agent), edits={"amount": 1})
    path, bot, person = f"/handoffs/{handoff.id}", api(agent, web), api(clerk, web)
    with lined_up(
        handoff,
        lambda: bot.post(f"{path}/resume"),
        lambda: person.post(f"{path}/comments", {"text": WORD}),
    ) as answers:
        erasure.erase_handoffs([handoff.id], **WHY)
    assert [(each.status_code, each.data.get("code")) for each in answers] == [(409, "erased")] * 2
    assert tables_holding(WORD) == set()


def test_an_erasure_by_date_that_is_interrupted_leaves_no_hash_of_a_request(told, monkeypatch):
    erase = erasure._erase

    def erase_and_stop(*arguments):
        erase(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(erasure, "_erase", erase_and_stop)
    with pytest.raises(KeyboardInterrupt):
        erasure.erase_before(clock.now(), **WHY)
    assert erasure.erase_before(clock.now(), **WHY) == 0
    assert IdempotencyRecord.objects.get().request_hash == ""


def test_the_command_asks_first(told):
    assert handrail("erase", told.id, "--reason", "x", input="n\n", check=False).returncode == 1
    assert Content.objects.exists()


def test_erasing_a_run_spares_other_runs(told, agent):
    record("run.noted", actor="test", subject="run:refunds/ticket-1", content={"note": WORD})
    other = opened(agent, run_id="ticket-2")
    assert erasure.erase_run("refunds", "ticket-1", **WHY) == 1
    assert tables_holding(WORD) == set()
    assert Content.objects.get().handoff == other
    assert faults() == []
    with pytest.raises(NotFound):
        erasure.erase_run("refunds", "ticket-3", **WHY)


def test_a_pending_handoff_refuses_the_whole_erasure(told, agent):
    with pytest.raises(Conflict, match="pending"):
        erasure.erase_handoffs([told.id, opened(agent).id], **WHY)
    assert Content.objects.count() == 2


def test_an_attachment_stays_while_another_handoff_lists_it(told, agent):
    opened(agent, attachments=told.content.attachments)
    erasure.erase_handoffs([told.id], **WHY)
    assert Attachment.objects.exists()


def test_retention_erases_nothing_by_default_and_then_only_what_is_old_and_finished(
    agent, clerk, settings, monkeypatch
):
    monkeypatch.setattr(erasure, "BATCH", 2)
    with ago(days=400):
        for _ in range(5):
            decide(clerk, opened(agent), "reject", rationale=WORD)
        unresumed, pending = decide(clerk, opened(agent)), opened(agent)
        add_attachment(f"{WORD}.txt", BytesIO(b"never listed"), actor=caller(agent))
        record("site.changed", actor="test", subject="site", content={"why": WORD})
    with ago(days=29):
        recent = decide(clerk, opened(agent), "reject", rationale="No receipt")

    retention.apply_retention()
    assert Content.objects.count() == 8

    settings.RETENTION_DAYS = 30
    retention.apply_retention()
    assert {each.handoff for each in Content.objects.all()} == {unresumed, pending, recent}
    assert tables_holding(WORD) == set()
    assert tables_holding("No receipt")
    assert faults() == []
    events = Event.objects.count()
    retention.apply_retention()
    assert Event.objects.count() == events
