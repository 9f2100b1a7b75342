"""Threads that share a round trip fare as they would have alone."""

import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from threading import Event

import pytest
from django.db import DataError, IntegrityError, OperationalError, connection, transaction
from psycopg.errors import LockNotAvailable

from handoffs import db
from handoffs.db import attempts, group_commit
from handoffs.db.group_commit import Lane
from handoffs.db.pipeline import Pipeline
from handoffs.queries.kinds import rules_of
from tests.cast import opened
from tests.handoffs.racing import blocked
from tests.harness import eventually

ADD = "INSERT INTO tickets VALUES (%s) RETURNING number, pg_current_xact_id()::text"


@pytest.fixture
def lane(transactional_db, monkeypatch):
    db.unprepared("CREATE TABLE tickets (number int UNIQUE, paid int UNIQUE INITIALLY DEFERRED)")
    monkeypatch.setattr(attempts, "_writes", made := Lane())
    yield made
    made._connection.close()
    db.unprepared("DROP TABLE tickets")


def share(*calls, order=""):
    try:
        return db.optimistically(lambda: attempts.share(*calls, order=order))
    finally:
        connection.close()


@contextmanager
def one_trip(lane, *riders):
    """Keeps the lane busy until all the riders wait for it. Gives their futures."""
    with ThreadPoolExecutor(len(riders) + 1) as pool:
        with transaction.atomic():
            db.query("SELECT pg_advisory_xact_lock(1)")
            waits = ("SET LOCAL lock_timeout = 0", ()), ("SELECT pg_advisory_xact_lock(1)", ())
            pool.submit(share, *waits)
            eventually(lambda: db.query("SELECT FROM pg_locks WHERE NOT granted"))
            futures = [pool.submit(share, *calls) for calls in riders]
            eventually(lambda: len(lane._waiting) == len(riders))
        yield futures


def tickets():
    return [number for (number,) in db.query("SELECT number FROM tickets ORDER BY 1")]


def test_those_who_wait_share_one_commit_and_each_gets_its_own_rows(lane):
    with one_trip(lane, *[[(ADD, [n]), (ADD, [n + 10])] for n in range(5)]) as futures:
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
def test_one_that_fails_fails_alone(lane, failing):
    with one_trip(lane, [(ADD, [1])], failing, [(ADD, [3])]) as futures:
        assert [type(future.exception()) for future in futures] == [
            type(None),
            IntegrityError,
            type(None),
        ]
    assert tickets() == [1, 3]


def test_one_that_waits_for_a_lock_holds_up_no_other(lane):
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


def test_a_trip_whose_connection_is_lost_is_not_repeated(lane):
    """Nobody can know whether it committed."""
    hang_up = [("SELECT pg_terminate_backend(pg_backend_pid()), pg_sleep(5)", ())]
    with one_trip(lane, [(ADD, [1])], hang_up) as futures:
        assert [type(future.exception()) for future in futures] == [OperationalError] * 2
    assert share((ADD, [2]))
    assert tickets() == [2]


def test_under_contention_exactly_what_was_acknowledged_is_stored(lane):
    def rider(seed):
        chance, kept = random.Random(seed), []
        for _ in range(40):
            pair = sorted(chance.sample(range(1500), 2))
            with suppress(IntegrityError):
                calls = [(ADD, [number]) for number in pair]
                answer = db.optimistically(partial(attempts.share, *calls, order=""))
                assert [rows[0][0] for rows in answer] == pair
                kept += pair
        connection.close()
        return kept

    with ThreadPoolExecutor(8) as pool:
        acknowledged = sorted(number for kept in pool.map(rider, range(8)) for number in kept)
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


def test_one_whose_values_cannot_be_sent_fails_alone(lane):
    with one_trip(lane, [(ADD, [1])], [(ADD, ["\0"])], [(ADD, ["\ud800"])]) as futures:
        failures = [type(future.exception()) for future in futures]
    assert failures == [type(None), DataError, UnicodeEncodeError]
    assert tickets() == [1]


def test_a_trip_whose_rows_cannot_be_read_is_not_repeated(lane):
    unreadable = [("INSERT INTO tickets DEFAULT VALUES RETURNING 'infinity'::date", ())]
    with pytest.raises(OperationalError):
        share(*unreadable)
    assert tickets() == [None]


def test_those_who_want_a_busy_lock_share_a_commit_and_delay_the_rest_only_once(lane, timeouts):
    def add(number):
        return share(("SELECT pg_advisory_xact_lock(2)", ()), (ADD, [number]), order="busy")

    with ThreadPoolExecutor(5) as pool:
        with transaction.atomic():
            db.query("SELECT pg_advisory_xact_lock(2)")
            pool.submit(add, 0)
            eventually(lambda: timeouts and blocked())
            later = [pool.submit(add, number) for number in range(1, 5)]
            eventually(lambda: timeouts[1:] or len(lane._sidings["busy"]._waiting) == 4)
        assert len({future.result()[1][0][1] for future in later}) == 1
    assert (len(timeouts), tickets()) == (1, [0, 1, 2, 3, 4])


def test_a_lock_that_has_gone_quiet_is_forgotten(lane, timeouts, monkeypatch):
    monkeypatch.setattr(group_commit, "QUIET_SECONDS", 0)
    for count, order in enumerate("ab", 1):
        with ThreadPoolExecutor(1) as pool, transaction.atomic():
            db.query("SELECT pg_advisory_xact_lock(2)")
            pool.submit(share, ("SELECT pg_advisory_xact_lock(2)", ()), order=order)
            eventually(lambda count=count: len(timeouts) == count and blocked())
    assert list(lane._sidings) == ["b"]
    assert share(("SHOW lock_timeout", ()), order="b") == [[("50ms",)]]


def test_a_decision_waits_its_turn_to_commit_on_a_slow_disk(lane, timeouts, api, agent, clerk):
    """Commits that notify take turns, under a lock that `lock_timeout` covers too."""
    desk, handoffs = api(clerk), [opened(agent) for _ in range(3)]
    rules_of(handoffs[0])
    done = Event()

    def commit_slowly():
        db.unprepared("SET commit_delay = 100000; SET commit_siblings = 0")
        while not done.is_set():
            db.query("INSERT INTO tickets SELECT NULL FROM pg_notify('other', '')")
        connection.close()

    with ThreadPoolExecutor(2) as pool:
        try:
            rivals = [pool.submit(commit_slowly) for _ in range(2)]
            eventually(blocked)
            for handoff in handoffs:
                answer = desk.post(f"/handoffs/{handoff.id}/decision", {"outcome": "approve"})
                assert answer.data["status"] == "accepted"
        finally:
            done.set()
    assert ([rival.result() for rival in rivals], timeouts) == ([None, None], [])
