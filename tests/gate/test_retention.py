"""Old records really go, the chain still verifies, and nothing that is needed goes with them."""

import random
from datetime import timedelta

import pytest
from django.apps import apps

from handoffs import clock
from handoffs.actions.indexing import update_index
from handoffs.audit import chain, erasure, retention
from handoffs.audit.models import Seal, Upgrade
from handoffs.models import Event, Handoff, LogEvent, Run
from roles_app.models import AllowedCall, Entry
from tests.cast import apply
from tests.gate.helpers import Bot, later, ok, ruling, vote
from tests.gate.test_erasure import do_everything
from tests.operations.test_audit import faults, tamper, undone

LIMITED = """
workflow: limited
agent_roles:
  - role_id: payer
    tool_authorities: [{tool_id: pay, invocation_rule: auto}]
    policies:
      - id: once
        type: action_limit
        rules: [{action: deny, target: {type: tool, pattern: pay, attributes: {max_per_run: 1}}}]
"""
# Delivery has its own, shorter life, and the journal is emptied into the rollups.
ELSEWHERE = {"Notice", "JournalEntry"}


@pytest.fixture(autouse=True)
def _thirty_days(settings, monkeypatch):
    settings.RETENTION_DAYS = settings.RECORD_DAYS = 30
    monkeypatch.setattr(chain, "EVENTS_IN_A_SEAL", 3)


def expire(days=31):
    chain.seal_events()
    with later(days=days):
        retention.apply_retention()
    chain.seal_events()


def counts():
    models = (m for m in apps.get_models() if m._meta.managed and m.__name__ not in ELSEWHERE)
    return {model.__name__: model._default_manager.count() for model in models}


def runs():
    return set(Run.objects.values_list("key", flat=True))


def finish(writer, checker, editor):
    work = do_everything(writer, checker, editor)
    ok(checker.answer(work, "deliverable", deliverable="Done"))
    for bot in (writer, checker):
        for item in bot.lease():
            bot.post(f"/inbox/{item['id']}/ack", {"lease": item.get("lease")})
    writer.call("rm", key="denied")
    writer.call("find_it", key="allowed")
    update_index()


def test_round_after_round_of_work_leaves_every_table_as_it_was(writer, checker, editor):
    update_index()
    before, sizes = counts(), []
    for number in range(3):
        with later(days=40 * number):
            finish(writer, checker, editor)
            if number == 1:
                erasure.erase_run("desk", "r", actor="test", reason="request")
            expire()
        assert faults() == []
        sizes.append(counts())
    assert {name for name, count in sizes[2].items() if count != before[name]} == {"Event", "Seal"}
    assert sizes[2]["Event"] <= before["Event"] + 2
    assert sizes[2]["Seal"] <= sizes[1]["Seal"] + 1


def test_nothing_goes_early_or_when_records_are_to_be_kept(writer, checker, editor, settings):
    finish(writer, checker, editor)
    before = counts()
    expire(days=29)
    assert counts() | {"Seal": 0} == before | {"Seal": 0}
    settings.RECORD_DAYS = 0
    expire()
    after = counts()
    assert after["Content"] == 0
    assert all(after[name] == before[name] for name in ("Handoff", "Entry", "AllowedCall", "Run"))
    settings.RECORD_DAYS = 30
    expire()
    assert (runs(), faults()) == (set(), [])


def test_open_work_and_debts_stay_and_can_be_finished(writer, checker, editor):
    pending = writer.call("mail", run_id="pending")["handoff"]
    unresumed = writer.call("mail", run_id="unresumed")["handoff"]
    ok(vote(editor, unresumed))
    assert writer.take("draft", run_id="owing") == ["review"]
    writer.step("draft", run_id="unreported")
    writer.delegate("checker", run_id="delegated")
    writer.call("save", run_id="unconfirmed")
    writer.call("search", run_id="idle")
    before = runs()
    expire()
    assert (runs(), faults()) == (before - {"idle"}, [])
    ok(vote(editor, pending))
    assert all(ok(writer.resume(handoff))["resume"] for handoff in (pending, unresumed))
    assert ok(writer.get("/runs/owing"))["owes"] == ["review"]


def test_a_run_that_never_ends_loses_its_old_calls_and_keeps_its_steps(writer):
    writer.take("draft")
    old = writer.call("search", key="k")
    ok(writer.post(f"/tool-calls/{old['id']}/result", {"ok": True}))
    writer.call("rm")
    with later(days=20):
        new = writer.call("search")
    expire()
    assert [record["name"] for record in ok(writer.get("/runs/r"))["records"]] == [
        "draft",
        "search",
    ]
    assert (str(AllowedCall.objects.get().id), faults()) == (new["id"], [])
    assert writer.call("search", key="k")["id"] != old["id"]


def test_a_limit_for_a_run_outlives_its_records_unless_the_run_was_completed(api):
    apply(LIMITED)
    bot = Bot(api, "limited", "payer")
    for run_id in ("left", "completed"):
        assert bot.call("pay", run_id=run_id)["verdict"] == "allow"
    ok(bot.complete("completed"))
    expire()
    assert (runs(), faults()) == (set(), [])
    assert bot.call("pay", run_id="left")["verdict"] == "deny"
    assert ruling(bot.call("pay", run_id="completed")) == ("allow", "allowed")


def test_what_was_there_at_the_upgrade_goes_only_when_asked(writer, settings):
    writer.call("search", run_id="before")
    last = {"last_event": LogEvent.objects.latest("id").id, "last_run": Run.objects.get().id}
    Upgrade.objects.create(at=clock.now(), **last)
    writer.call("search", run_id="after")
    expire()
    assert (runs(), AllowedCall.objects.count(), faults()) == ({"before"}, 1, [])
    settings.DELETES_OLDER_RECORDS = True
    expire()
    assert (runs(), faults()) == (set(), [])


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM handoffs_event WHERE type = 'handoff.opened'",
        "UPDATE handoffs_event SET data = '{}' WHERE type = 'handoff.opened'",
        "DELETE FROM roles_app_allowedcall",
        "UPDATE roles_app_allowedcall SET request = '{}'",
        "UPDATE audit_seal SET links = substr(links, 41) WHERE number = 3",
    ],
)
def test_retention_does_not_hide_what_was_done_before_it(writer, checker, editor, sql):
    finish(writer, checker, editor)
    chain.seal_events()
    tamper(sql)
    expire()
    assert faults()


def test_backdating_a_record_does_not_get_it_deleted(writer, editor):
    ok(vote(editor, writer.ask("review", {"text": "Hello"}), "reject"))
    writer.call("search", run_id="other")
    chain.seal_events()
    year = "interval '1 year'"
    tamper(f"UPDATE handoffs_run SET started_at = started_at - {year}")
    tamper(f"UPDATE handoffs_handoff SET ended_at = ended_at - {year}")
    tamper(f"UPDATE roles_app_allowedcall SET at = at - {year}")
    retention.delete_before(clock.now() - timedelta(30))
    assert (Handoff.objects.count(), AllowedCall.objects.count()) == (1, 1)


def test_after_retention_any_other_deletion_is_still_found(writer):
    chance = random.Random(7)
    for number in range(40):
        kept = chance.random() < 0.2
        writer.call("mail" if kept else chance.choice(["search", "rm"]), run_id=f"r{number}")
    chain.seal_events()
    heads = [chain.Head(*each) for each in Seal.objects.values_list("number", "signature")]
    expire()
    assert faults() == []
    assert Entry.objects.count() == Handoff.objects.count() > 0
    assert Seal.objects.count() < len(heads)
    assert all(head.is_in_chain() for head in heads)
    for id in Event.objects.values_list("id", flat=True):
        with undone():
            tamper("DELETE FROM handoffs_event WHERE id = %s", id)
            assert f"Event {id} was removed." in faults()
    for seal in Seal.objects.exclude(links=b""):
        with undone():  # as retention would, but without the key
            ids = [id for id, _ in chain.links_of(seal)]
            tamper("DELETE FROM handoffs_event WHERE id = ANY(%s)", ids)
            hide = "UPDATE audit_seal SET links = '', follows = %s WHERE number = %s"
            tamper(hide, chain.number_before(seal), seal.number)
            assert any("was altered: its signature" in fault for fault in faults())
        with undone():
            tamper("DELETE FROM audit_seal WHERE number = %s", seal.number)
            assert any("are gone" in fault or "cut off" in fault for fault in faults())
