"""Running prepared statements, and saving the round trip that would look up a request's key.

Inside `with_cached_rows`, `cached_row` gives a row as this process last saw it. PostgreSQL compares
it with the real one just ahead of the next statement, in the same round trip. If they differ that
statement does not run, and the work starts again without the cache. So nothing is read, written or
answered on the strength of a row that is out of date.
"""

import threading
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from django.db import DEFAULT_DB_ALIAS, Error, connections

from handoffs.db.group_commit import GroupCommit
from handoffs.db.pipeline import Call, Params, Rows
from handoffs.db.thread_connection import run_alone, run_outside_transaction

T = TypeVar("T")

MOST_CACHED = 10_000
_CHANGED = "HR001"  # the SQLSTATE that handrail_wrong_guess() raises

_group_commit = GroupCommit()
# For a statement and its values: its row, and the call that checks it.
_cache: dict[tuple[str, ...], tuple[tuple[Any, ...], Call]] = {}


class _StaleRow(BaseException):
    """Not an Exception, so that no handler on the way up takes it for a failure."""


class _Thread(threading.local):
    # The checks of the cached rows that were used. None once the work may have written something,
    # because from then on it cannot start again.
    checks: list[Call] | None = None


_thread = _Thread()


def with_cached_rows(work: Callable[[], T]) -> T:
    """`work` may be stopped at its first statement and started again."""
    connection = connections[DEFAULT_DB_ALIAS]
    if connection.in_atomic_block:
        return work()
    _thread.checks = []
    connection.execute_wrappers.append(_before_the_orm)
    try:
        try:
            result = work()
        except Error:
            raise
        except Exception:
            _check_now()  # a refusal is an answer too
            raise
        _check_now()
        return result
    except _StaleRow:
        pass
    finally:
        _thread.checks = None
        connection.execute_wrappers.remove(_before_the_orm)
    return work()


def query(sql: str, params: Params = ()) -> Rows:
    """Runs a constant statement, inside Django's transaction if there is one."""
    return together((sql, params))[0]


def together(*calls: Call, last: bool = False) -> list[Rows]:
    """Runs statements in order, in one round trip. Each sees what was committed before it began."""
    return _after_checks(calls, lambda all: run_alone(all, last=last))


def commit_in_group(*calls: Call, lock: str) -> list[Rows]:
    """`together`, sharing a commit with other requests. `lock` names the lock that it may need."""
    if _thread.checks is None or connections[DEFAULT_DB_ALIAS].in_atomic_block:
        return together(*calls)
    return _after_checks(calls, lambda all: _group_commit.run(all, lock) or run_alone(all))


def cached_row(sql: str, *values: str) -> tuple[Any, ...] | None:
    """The row, if any, of a statement whose answer seldom changes. Callers must not change it."""
    key = (sql, *values)
    if _thread.checks is not None and (known := _cache.get(key)):
        _thread.checks.append(known[1])
        return known[0]
    [rows] = run_alone([(f"SELECT *, found::text FROM ({sql}) found", values)])
    if not rows:
        _cache.pop(key, None)
        return None
    if len(_cache) >= MOST_CACHED:
        _cache.clear()
    check = f"""SELECT handrail_wrong_guess()
        WHERE (SELECT found::text FROM ({sql}) found) IS DISTINCT FROM %s"""
    row, text = rows[0][:-1], rows[0][-1]
    _cache[key] = row, (check, (*values, text))
    return row


def _after_checks(calls: Sequence[Call], send: Callable[[list[Call]], list[Rows]]) -> list[Rows]:
    checks, _thread.checks = _thread.checks or [], None
    try:
        return send([*checks, *calls])[len(checks) :]
    except BaseException as error:
        if getattr(error.__cause__, "sqlstate", None) == _CHANGED:
            raise _StaleRow from None
        _thread.checks = checks or None  # they may not have run
        raise


def _check_now() -> None:
    if _thread.checks:
        # The ORM's next statement may have to be its transaction's first.
        _after_checks([], run_outside_transaction)
    _thread.checks = None


def _before_the_orm(execute: Callable[..., Any], *arguments: Any) -> Any:
    _check_now()
    return execute(*arguments)
