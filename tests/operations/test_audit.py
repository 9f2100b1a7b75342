"""The chain finds whatever someone with full rights to the database does to the log."""

import json
import random
import threading
from contextlib import contextmanager
from uuid import UUID

import pytest
from django.db import IntegrityError, connection, transaction

from handoffs import hooks
from handoffs.actions.audit import record
from handoffs.audit import chain
from handoffs.audit.models import Seal
from handoffs.audit.verifying import Verification
from handoffs.models import Alert, Event
from tests.cast import REFUND, ago, decide, opened
from tests.harness import eventually, handrail

pytestmark = pytest.mark.usefixtures("transactional_db")

_FIELDS = "at, type, actor, handoff_id, subject, data, content_hash, mark"


def faults():
    with transaction.atomic():
        return list(Verification(list(filter(None, [chain.kept_head()]))))


def tamper(sql, *params):
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SET LOCAL session_replication_role = replica")
        cursor.execute(sql, params)
        assert cursor.rowcount


@contextmanager
def undone():
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


@pytest.fixture
def ids(agent, clerk, monkeypatch):
    """A sealed log, of several seals."""
    monkeypatch.setattr(chain, "EVENTS_IN_A_SEAL", 3)
    for _ in range(5):
        decide(clerk, opened(agent), rationale="Seen the photo")
    chain.seal_events()
    assert Seal.objects.count() > 3
    assert faults() == []
    return list(Event.objects.order_by("id").values_list("id", flat=True))


@pytest.mark.parametrize("table", ["handoffs_event", "audit_seal"])
def test_the_database_refuses_to_change_the_log(ids, table):
    column = "actor" if table == "handoffs_event" else "key_id"
    for sql in (f"UPDATE {table} SET {column} = ''", f"DELETE FROM {table}", f"TRUNCATE {table}"):
        with pytest.raises(IntegrityError, match="append-only"), connection.cursor() as cursor:
            cursor.execute(sql)


def test_a_change_to_any_field_of_any_event_is_named(ids):
    changes = [
        "at = at + interval '1 microsecond'",
        "type = type || 'x'",
        "actor = 'someone@example.org'",
        "handoff_id = gen_random_uuid()",
        "subject = coalesce(subject || 'x', '')",
        'data = data || \'{"outcome": "other"}\'',
        "content_hash = 'x'",
        "mark = mark || 'é'",
    ]
    choose = random.Random(1).sample
    for change in changes:
        for id in choose(ids, 4):
            with undone():
                tamper(f"UPDATE handoffs_event SET {change} WHERE id = %s", id)
                assert faults() == [f"Event {id} was altered after it was sealed."]


def test_the_removal_of_any_event_or_seal_is_found(ids):
    for id in ids:
        with undone():
            tamper("DELETE FROM handoffs_event WHERE id = %s", id)
            assert faults() == [f"Event {id} was removed."]
    for number in Seal.objects.values_list("number", flat=True):
        with undone():
            tamper("DELETE FROM audit_seal WHERE number = %s", number)
            assert faults()


@pytest.mark.parametrize("actor", ["actor", "'someone@example.org'"])
def test_an_inserted_event_is_found_even_once_the_chain_has_grown_over_it(ids, actor):
    row = f"SELECT {_FIELDS.replace('actor', actor)} FROM handoffs_event WHERE id = %s"
    tamper(f"INSERT INTO handoffs_event ({_FIELDS}) {row}", ids[-1])
    inserted = f"Event {Event.objects.latest('id').id} was inserted"
    assert faults()[0].startswith(inserted)
    chain.seal_events()
    assert faults()[0].startswith(inserted)


def test_an_event_slipped_in_among_sealed_ones_is_found(ids):
    row = f"SELECT 0, {_FIELDS} FROM handoffs_event LIMIT 1"
    tamper(f"INSERT INTO handoffs_event (id, {_FIELDS}) {row}")
    assert "Event 0 was inserted: no seal covers it." in faults()


def test_a_cut_tail_is_found_and_further_sealing_does_not_hide_it(ids):
    tamper("DELETE FROM audit_seal WHERE number > 2")
    tamper("DELETE FROM handoffs_event WHERE id > %s", chain.newest_seal().last_event)
    for _ in range(2):
        (fault,) = faults()
        assert "cut off" in fault
        for _ in range(20):
            record("site.changed", actor="test")
        chain.seal_events()
    assert Alert.objects.get().type == "audit_broken"


def test_a_chain_made_again_without_the_key_is_found(ids, settings):
    ours, head = settings.AUDIT_KEY, chain.kept_head()
    tamper("DELETE FROM audit_seal")
    chain.keep_head(None)
    settings.AUDIT_KEY = "a guess"
    chain.seal_events()
    settings.AUDIT_KEY = ours
    assert "signed with another audit key" in faults()[0]
    tamper("UPDATE audit_seal SET key_id = %s", Event.objects.first().mark[:8])
    assert "Seal 1 was altered" in faults()[0]
    assert not head.is_in_chain()


def test_the_key_can_be_changed_while_the_old_one_is_kept(ids, settings):
    settings.OLD_AUDIT_KEYS, settings.AUDIT_KEY = [settings.AUDIT_KEY], "a new key"
    record("site.changed", actor="test")
    chain.seal_events()
    assert faults() == []


@pytest.mark.parametrize(
    ("sql", "said"),
    [
        ("UPDATE handoffs_eventcontent SET text = '{}'", "content that was altered"),
        ("DELETE FROM handoffs_eventcontent", "no erasure on the record"),
        ("UPDATE handoffs_content SET payload = '{}'", "payload or evidence was altered"),
        ("DELETE FROM handoffs_content", "no erasure on the record"),
    ],
)
def test_content_that_was_changed_or_quietly_removed_is_found(ids, sql, said):
    tamper(sql)
    assert len([fault for fault in faults() if said in fault]) == 5


def test_an_event_that_commits_after_a_later_one_is_not_skipped():
    written, go_on = threading.Event(), threading.Event()

    def slow():
        with transaction.atomic():
            record("site.slow", actor="test")
            written.set()
            go_on.wait(60)
        connection.close()

    thread = threading.Thread(target=slow)
    thread.start()
    written.wait(60)
    record("site.quick", actor="test")
    chain.seal_events(patience=0.1)
    sealed_early = Seal.objects.exists()
    go_on.set()
    thread.join()
    chain.seal_events()
    assert not sealed_early
    assert len(Seal.objects.get().links) == 2 * chain.LINK.size
    assert faults() == []


def test_a_worker_seals_new_events(stack, agent):
    id = opened(agent).events.get().id
    eventually(lambda: Seal.objects.filter(last_event__gte=id).exists())


def test_the_command_passes_an_intact_log_and_fails_one_that_misses_a_known_head(ids):
    output = handrail("audit", "verify").stdout
    assert f"intact: {len(ids)} events." in output
    tamper("DELETE FROM audit_seal")
    tamper("DELETE FROM handoffs_event")
    chain.keep_head(None)
    result = handrail("audit", "verify", "--head", output.split()[-1], check=False)
    assert result.returncode == 1
    assert "cut off" in result.stdout


def test_an_export_holds_the_chosen_events_and_is_itself_on_the_record(agent, clerk, tmp_path):
    with ago(days=3):
        opened(agent, run_id="ticket-1")
    opened(agent, run_id="ticket-2")
    handoff = opened(agent, run_id="ticket-1", state={"private": "the agent's own"})
    decide(clerk, handoff, rationale="Seen the photo")
    since = f"{handoff.opened_at:%Y-%m-%d}"

    handrail("audit", "export", tmp_path / "log", "--run", "ticket-1", "--from", since)
    text = (tmp_path / "log").read_text()
    first, second = map(json.loads, text.splitlines())
    assert (first["type"], first["payload"], first["run_id"]) == (
        "handoff.opened",
        REFUND,
        "ticket-1",
    )
    assert (second["actor"], second["content"]) == (clerk.email, {"rationale": "Seen the photo"})
    assert "agent's own" not in text
    assert Event.objects.get(type="audit.exported").data["run_id"] == "ticket-1"

    bare = handrail("audit", "export", "--no-content").stdout
    assert len(bare.splitlines()) == Event.objects.count()
    assert "Seen the photo" not in bare
    assert "Arrived broken" not in bare


@pytest.mark.parametrize("option", [("--workflow", "refnuds"), ("--handoff", str(UUID(int=1)))])
def test_an_export_refuses_a_name_that_nothing_has(agent, tmp_path, option):
    result = handrail("audit", "export", tmp_path / "log", *option, check=False)
    assert (result.returncode, option[1] in result.stderr) == (1, True)
    assert not (tmp_path / "log").exists()


def test_what_another_app_finds_in_its_own_rows_is_a_fault_too(monkeypatch):
    class Doubter(hooks.RecordsHook):
        def faults(self):
            return ["A row was altered."]

    monkeypatch.setattr(hooks, "records", [Doubter()])
    assert faults() == ["A row was altered."]
