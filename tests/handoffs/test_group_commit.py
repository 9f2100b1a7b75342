"""Threads that share a round trip fare as they would have alone."""

import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial

import pytest
from django.db import DataError, IntegrityError, OperationalError, connection, transaction
from psycopg.errors import LockNotAvailable

from handoffs import db
from handoffs.db import group_commit, statements
from handoffs.db.group_commit import GroupCommit
from handoffs.db.pipeline import Pipeline
from tests.handoffs.racing import blocked
from tests.harness import eventually

ADD = "INSERT INTO tickets VALUES (%s) RETURNING number, pg_current_xact_id()::text"


@pytest.fixture
def group(transactional_db, monkeypatch):
    db.unprepared("CREATE TABLE tickets (number int UNIQUE, paid int UNIQUE INITIALLY DEFERRED)")
    monkeypatch.setattr(statements, "_group_commit", made := GroupCommit())
    yield made
    made._connection.close()
    db.unprepared("DROP TABLE tickets")


def share(*calls, lock=""):
    try:
        return db.with_cached_rows(lambda: statements.commit_in_group(*calls, lock=lock))
    finally:
        connection.close()


@contextmanager
def one_trip(group, *requests):
    """Keeps the group busy until all the requests wait for it. Gives their futures."""
    with ThreadPoolExecutor(len(requests) + 1) as pool:
        with transaction.atomic():
            db.query("SELECT pg_advisory_xact_lock(1)")
            waits = ("SET LOCAL lock_timeout = 0", ()), ("SELECT pg_advisory_xact_lock(1)", ())
            pool.submit(share, *waits)
            eventually(lambda: db.query("SELECT FROM pg_locks WHERE NOT granted"))
            futures = [pool.submit(share, *calls) for calls in requests]
            eventually(lambda: len(group._waiting) == len(requests))
        yield futures


def tickets():
    return [number for (number,) in db.query("SELECT number FROM tickets ORDER BY 1")]


def test_those_who_wait_share_one_commit_and_each_gets_its_own_rows(group):
    with one_trip(group, *[[(ADD, [n]), (ADD, [n + 10])] for n in range(5)]) as futures:
        answers = [future.result() for future in futures]
    assert [[rows[0][0] for rows in answer] for answer in answers] == [
        [n, n + 10] for n in range(5)
    ]
    assert len({rows[0][1] for answer in answers for rows in answer}) == 1


@pytest.mark.parametrize(
    "failing",
    [[(ADD, [2]), (ADD, [2])], [("INSERT INTO tickets VALUES (2, 0), (4, 0)", ())]],
    ids=["at once", "at the commit"],
)
def test_one_that_fails_fails_alone(group, failing):
    with one_trip(group, [(ADD, [1])], failing, [(ADD, [3])]) as futures:
        assert [type(future.exception()) for future in futures] == [
            type(None),
            IntegrityError,
            type(None),
        ]
    assert tickets() == [1, 3]


def test_one_that_waits_for_a_lock_holds_up_no_other(group):
    with ThreadPoolExecutor(2) as pool:
        with transaction.atomic():
            db.query(ADD, [1])
            stuck = pool.submit(share, (ADD, [1]))
            eventually(lambda: db.query("SELECT FROM pg_locks WHERE NOT granted"))
            assert pool.submit(share, (ADD, [2])).result(timeout=20)
            assert not stuck.done()
            transaction.set_rollback(True)
        assert stuck.result()
    assert tickets() == [1, 2]


def test_a_trip_whose_connection_is_lost_is_not_repeated(group):
    """Nobody can know whether it committed."""
    hang_up = [("SELECT pg_terminate_backend(pg_backend_pid()), pg_sleep(5)", ())]
    with one_trip(group, [(ADD, [1])], hang_up) as futures:
        assert [type(future.exception()) for future in futures] == [OperationalError] * 2
    assert share((ADD, [2]))
    assert tickets() == [2]


def test_under_contention_exactly_what_was_acknowledged_is_stored(group):
    def request(seed):
        chance, kept = random.Random(seed), []
        for _ in range(40):
            pair = sorted(chance.sample(range(1500), 2))
            with suppress(IntegrityError):
                calls = [(ADD, [number]) for number in pair]
                answer = db.with_cached_rows(partial(statements.commit_in_group, *calls, lock=""))
                assert [rows[0][0] for rows in answer] == pair
                kept += pair
        connection.close()
        return kept

    with ThreadPoolExecutor(8) as pool:
        acknowledged = sorted(number for kept in pool.map(request, range(8)) for number in kept)
    assert 300 < len(acknowledged) < 640
    assert tickets() == acknowledged


@pytest.fixture
def timeouts(monkeypatch):
    """Each is also a line in PostgreSQL's log."""
    seen, run = [], Pipeline.run

    def counting(*args):
        try:
            return run(*args)
        except LockNotAvailable as error:
            seen.append(error)
            raise

    monkeypatch.setattr(Pipeline, "run", counting)
    return seen


def test_one_whose_values_cannot_be_sent_fails_alone(group):
    with one_trip(group, [(ADD, [1])], [(ADD, ["\0"])], [(ADD, ["\ud800"])]) as futures:
        failures = [type(future.exception()) for future in futures]
    assert failures == [type(None), DataError, UnicodeEncodeError]
    assert tickets() == [1]


def test_a_trip_whose_rows_cannot_be_read_is_not_repeated(group):
    unreadable = [("INSERT INTO tickets DEFAULT VALUES RETURNING 'infinity'::date", ())]
    with pytest.raises(OperationalError):
        share(*unreadable)
    assert tickets() == [None]


def test_a_busy_lock_costs_the_group_only_one_try(group, timeouts, monkeypatch):
    def add(number):
        return share(("SELECT pg_advisory_xact_lock(2)", ()), (ADD, [number]), lock="busy")

    monkeypatch.setattr(group_commit, "ALONE_SECONDS", 600)
    with ThreadPoolExecutor(6) as pool, transaction.atomic():
        db.query("SELECT pg_advisory_xact_lock(2)")
        pool.submit(add, 0)
        eventually(lambda: timeouts and blocked())
        for number in range(1, 5):
            pool.submit(add, number)
        eventually(lambda: blocked() == 5)
        assert pool.submit(share, ("SHOW lock_timeout", ()), lock="free").result() == [[("10ms",)]]
    assert (len(timeouts), tickets()) == (1, [0, 1, 2, 3, 4])


def test_one_in_the_same_group_as_a_busy_lock_does_not_wait_for_it(group):
    with transaction.atomic():
        db.query("SELECT pg_advisory_lock(2)")
    busy = [("SELECT pg_advisory_xact_lock(2)", ()), (ADD, [1])]
    with one_trip(group, busy, [(ADD, [2])]) as (stuck, other):
        try:
            assert other.result(timeout=20)
            assert (stuck.done(), tickets()) == (False, [2])
        finally:
            db.query("SELECT pg_advisory_unlock(2)")
    assert tickets() == [1, 2]


def test_a_lock_that_has_gone_quiet_is_forgotten(group, timeouts, monkeypatch):
    monkeypatch.setattr(group_commit, "ALONE_SECONDS", 0)
    for count, lock in enumerate("ab", 1):
        with ThreadPoolExecutor(1) as pool, transaction.atomic():
            db.query("SELECT pg_advisory_xact_lock(2)")
            pool.submit(share, ("SELECT pg_advisory_xact_lock(2)", ()), lock=lock)
            eventually(lambda count=count: len(timeouts) == count and blocked())
    assert list(group._alone_until) == ["b"]
    assert share(("SHOW lock_timeout", ()), lock="b") == [[("10ms",)]]
