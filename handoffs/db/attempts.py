"""Running statements, and an API request's optimistic first attempt.

Until its first write, work that runs `optimistically` may save round trips in three ways:

- It is given `remembered` rows as this process last saw them. PostgreSQL compares each with the
  real one ahead of the work's next statement, which does not run if they differ.
- It may read a row without its lock, and write only if the row is still the same.
- Its `glance` and `share` statements travel with those of other threads.

A wrong guess leaves nothing behind, and the work is run again with none of these. So nothing is
read, written or answered on the strength of a row that is out of date.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from django.db import DEFAULT_DB_ALIAS, Error, connections

from handoffs.db.group_commit import Lane
from handoffs.db.pipeline import Call, Params, Rows
from handoffs.db.thread_connection import run, run_alone

T = TypeVar("T")

MOST_REMEMBERED = 10_000
_CHANGED = "HR001"  # the SQLSTATE that handrail_wrong_guess() raises

# Two, so that a read never waits for a disk.
_reads, _writes = Lane(), Lane()
# For a statement and its values: its row, and the call that checks it.
_memory: dict[tuple[str, ...], tuple[tuple[Any, ...], Call]] = {}


class WrongGuess(BaseException):
    """Not an Exception, so that nothing on its way to `optimistically` takes it for a failure."""


class _Attempt:
    def __init__(self, connection: Any) -> None:
        self.connection = connection
        self.checks: list[Call] = []
        self.unlocked = False


class _Thread(threading.local):
    attempt: _Attempt | None = None


_thread = _Thread()


def optimistically(work: Callable[[], T]) -> T:
    """`work` may be run twice, so its only effects must be in the database."""
    connection = connections[DEFAULT_DB_ALIAS]
    if connection.in_atomic_block:
        return work()
    _thread.attempt = _Attempt(connection)
    connection.execute_wrappers.append(_before_the_orm)
    try:
        try:
            result = work()
        except Error:
            raise
        except Exception:
            _confirm()  # even a refusal says something
            raise
        _confirm()
        return result
    except WrongGuess:
        pass
    finally:
        _thread.attempt = None
        connection.execute_wrappers.remove(_before_the_orm)
    return work()


def may_guess() -> bool:
    attempt = _thread.attempt
    return attempt is not None and not attempt.connection.in_atomic_block


@contextmanager
def unlocked() -> Iterator[None]:
    """Around code that expects a transaction and a lock. Any statement in it is a wrong guess."""
    attempt = _thread.attempt
    assert attempt is not None
    attempt.unlocked = True
    try:
        yield
    finally:
        attempt.unlocked = False


def query(sql: str, params: Params = ()) -> Rows:
    """Runs a constant statement, inside Django's transaction if there is one."""
    return together((sql, params))[0]


def together(*calls: Call, last: bool = False) -> list[Rows]:
    """Runs statements in order, in one round trip. Each sees what was committed before it began."""
    results = _trip(calls, last=last)
    _thread.attempt = None
    return results


def glance(*calls: Call) -> list[Rows]:
    """`together`, for statements that are quick and change nothing."""
    return _trip(calls, _reads)


def share(*calls: Call, order: str, notifies: bool = False) -> list[Rows]:
    """`together`, for a quick write. `order` names the lock that it may wait for."""
    results = _trip(calls, _writes, order, notifies=notifies)
    _thread.attempt = None
    return results


def remembered(sql: str, *values: str) -> tuple[Any, ...] | None:
    """The row, if any, of a statement whose answer seldom changes. Callers must not change it."""
    key, attempt = (sql, *values), _thread.attempt
    if attempt and (known := _memory.get(key)):
        attempt.checks.append(known[1])
        return known[0]
    [rows] = glance((f"SELECT *, found::text FROM ({sql}) found", values))
    if not rows:
        _memory.pop(key, None)
        return None
    if len(_memory) >= MOST_REMEMBERED:
        _memory.clear()
    check = f"""SELECT handrail_wrong_guess()
        WHERE (SELECT found::text FROM ({sql}) found) IS DISTINCT FROM %s"""
    row, text = rows[0][:-1], rows[0][-1]
    _memory[key] = row, (check, (*values, text))
    return row


def _trip(
    calls: Sequence[Call],
    lane: Lane | None = None,
    order: str = "",
    *,
    last: bool = False,
    notifies: bool = False,
) -> list[Rows]:
    attempt = _thread.attempt
    if attempt is None:
        return run_alone(calls, last=last)
    if attempt.unlocked:
        raise WrongGuess
    checks = attempt.checks
    try:
        results = None
        if not calls:  # no BEGIN, since the ORM's next statement may have to be the first
            results = run(attempt.connection, checks)
        elif lane and not attempt.connection.in_atomic_block:
            results = lane.ride([*checks, *calls], order, notifies=notifies)
        if results is None:
            results = run_alone([*checks, *calls], last=last)
    except Error as error:
        if getattr(error.__cause__, "sqlstate", None) == _CHANGED:
            raise WrongGuess from None
        raise
    attempt.checks = []
    return results[len(checks) :]


def _confirm() -> None:
    if (attempt := _thread.attempt) and (attempt.checks or attempt.unlocked):
        _trip([])


def _before_the_orm(execute: Callable[..., Any], *arguments: Any) -> Any:
    _confirm()
    _thread.attempt = None
    return execute(*arguments)
