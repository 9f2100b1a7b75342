"""Prepared statements."""

import random
import socket
import tracemalloc
from contextlib import nullcontext
from datetime import timedelta
from uuid import UUID

import pytest
from django.conf import settings
from django.db import OperationalError, connections, transaction
from psycopg.conninfo import make_conninfo
from psycopg.pq import PGconn

from handoffs import clock
from handoffs import db as statements
from handoffs.actions.locking import changing
from handoffs.db import pipeline, thread_connection
from handoffs.db.pipeline import MOST_STATEMENTS
from handoffs.delivery.models import Preferences
from handoffs.models import Alert, Handoff, Notice
from tests.cast import opened


def test_a_statement_is_prepared_once(db):
    sql = "SELECT count(*) FROM pg_prepared_statements WHERE statement LIKE '%%pg_prepared_st%%'"
    assert [statements.query(sql, []) for _ in range(3)] == [[(1,)]] * 3


def test_the_connection_keeps_nothing_of_what_the_orm_has_sent(db):
    statements.query("SELECT 1")
    tracemalloc.start()
    for number in range(20):
        Alert.objects.filter(message=f"{number}" * 1_000_000).exists()
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert kept < 15_000_000


def test_a_new_row_has_its_models_defaults_and_no_other_column():
    assert statements.new(Notice, topic="alert").dispatched is False
    with pytest.raises(TypeError, match="topik"):
        statements.new(Notice, topik="alert")


def test_a_rollback_keeps_the_statements_prepared(transactional_db):
    count = "SELECT count(*) FROM pg_prepared_statements"
    with transaction.atomic():
        before = statements.query(count)
        transaction.set_rollback(True)
    assert statements.query(count) == before


def test_a_connection_keeps_a_bounded_number_of_statements(db):
    assert [statements.query(f"SELECT {n}") for n in range(1000)] == [[(n,)] for n in range(1000)]
    [(count,)] = statements.query("SELECT count(*) FROM pg_prepared_statements")
    assert count <= MOST_STATEMENTS + 1


def test_forgetting_statements_begins_no_transaction(transactional_db, monkeypatch):
    """A key's check comes ahead of a report's SET TRANSACTION."""
    statements.query("SELECT 1")
    monkeypatch.setattr(pipeline, "MOST_STATEMENTS", 0)
    with transaction.atomic():
        thread_connection.run_outside_transaction([("SELECT 1", ())])
        statements.unprepared("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        assert statements.query("SHOW transaction_isolation") == [("repeatable read",)]


@pytest.mark.parametrize("sql", ["SELECT pg_backend_pid()", "SELECT 'not yet prepared'"])
def test_a_lost_connection_is_an_operational_error(transactional_db, sql):
    other = connections.create_connection("default")
    [[(pid,)]] = thread_connection.run(other, [("SELECT pg_backend_pid()", ())])
    statements.query("SELECT pg_terminate_backend(%s, 5000)", [pid])
    with pytest.raises(OperationalError):
        thread_connection.run(other, [(sql, ())])
    other.close()


def test_one_statement_takes_values_of_any_type_and_never_reads_them_as_sql(db):
    values = [1, 2**40, None, "%s %(a)s $1 '", [1, 2], UUID(int=7), b"\0"]
    sql = "SELECT %(a)s, '100%%', %(a)s"
    assert [statements.query(sql, {"a": v}) for v in values] == [[(v, "100%", v)] for v in values]


def test_the_last_write_commits_only_the_outermost_block(transactional_db):
    with transaction.atomic():
        with transaction.atomic():
            batch = statements.Batch()
            batch.insert(statements.new(Notice, at=clock.now(), topic="alert", teams=[]))
            batch.finish()
        transaction.set_rollback(True)
    assert not Notice.objects.exists()


def test_a_watched_row_is_stored_as_it_stands_after_any_changes(db):
    chance, names = random.Random(1), ("teams", "person", "dispatched")
    row = Notice.objects.create(at=clock.now(), topic="alert", teams=[])
    batch = statements.Batch()
    batch.watch(row)
    changes = [
        lambda: row.teams.append("a"),
        lambda: row.teams.clear(),
        lambda: setattr(row, "person", chance.choice([None, "", "a"])),
        lambda: setattr(row, "dispatched", not row.dispatched),
    ]
    for _ in range(100):
        for change in chance.sample(changes, chance.randrange(3)):
            change()
        batch.save()
        assert Notice.objects.values_list(*names).get() == (row.teams, row.person, row.dispatched)


def test_a_change_to_any_column_of_a_handoff_is_saved(db, agent):
    id = opened(agent).id
    with changing(id) as change:
        due_at = change.handoff.due_at = change.now + timedelta(days=3)
        change.handoff.priority = 0
    assert Handoff.objects.values_list("due_at", "priority").get() == (due_at, 0)


def test_a_change_inside_a_dict_is_saved(db, clerk):
    row = Preferences.objects.create(user=clerk, mail={"arrival": {"on": 1}})
    batch = statements.Batch()
    batch.watch(row)
    row.mail["arrival"]["on"] = True
    batch.save()
    assert Preferences.objects.get().mail["arrival"]["on"] is True


def test_a_write_that_cannot_be_made_raises(db):
    def watched():
        row = Notice.objects.create(at=clock.now(), topic="alert", teams=[])
        batch = statements.Batch()
        batch.watch(row)
        row.person = "a"
        return row, batch

    row, batch = watched()
    row.id += 100
    with pytest.raises(TypeError, match="primary key"):
        batch.save()
    row, batch = watched()
    with pytest.raises(TypeError, match="only appends"):
        batch.save_if(statements.guard("go AS (SELECT)"), {})
    row, batch = watched()
    Notice.objects.all().delete()
    with pytest.raises(RuntimeError, match="not in the database"):
        batch.save()


@pytest.mark.parametrize("block", [nullcontext, transaction.atomic])
def test_only_prepared_statements_are_kept_from_scanning_tables(transactional_db, block):
    with block():
        assert statements.unprepared("SHOW enable_seqscan") == [("on",)]
        assert statements.query("SHOW enable_seqscan") == [("off",)]
        assert statements.unprepared("SHOW enable_seqscan") == [("on",)]


def test_a_connection_needs_no_start_up_options_which_poolers_refuse(db):
    assert "options" not in settings.DATABASES["default"]["OPTIONS"]
    assert statements.unprepared("SHOW jit") == [("off",)]


def test_a_connection_over_tcp_gives_up_on_a_silent_server():
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = {"host": "127.0.0.1", "port": server.getsockname()[1]}
        link = PGconn.connect_start(
            make_conninfo(**settings.DATABASES["default"]["OPTIONS"] | address).encode()
        )
        with socket.fromfd(link.socket, socket.AF_INET, socket.SOCK_STREAM) as ours:
            assert ours.getsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT) == 20_000
            assert ours.getsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE) == 10
        link.finish()
