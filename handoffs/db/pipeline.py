"""Several prepared statements in one round trip, on a psycopg connection.

A round trip wakes two processes, which costs more than most statements do. psycopg's own pipeline
still takes a trip for BEGIN, and its cursors cost as much again, so this calls its libpq wrapper.
"""

import re
from collections.abc import Generator, Mapping, Sequence
from itertools import count
from typing import Any

import psycopg
from psycopg import errors, generators, pq
from psycopg.adapt import PyFormat, Transformer

Params = Mapping[str, Any] | Sequence[Any]
Call = tuple[str, Params]
Rows = list[tuple[Any, ...]]

MOST_STATEMENTS = 400  # each keeps a plan in the server's memory

_PLACEHOLDER = re.compile(r"%(?:\((\w+)\))?s|%%")
_FAILED, _SYNCED = int(pq.ExecStatus.FATAL_ERROR), int(pq.ExecStatus.PIPELINE_SYNC)
_BINARY = int(pq.Format.BINARY)


class _Statement:
    """SQL with psycopg's placeholders. It is prepared once for each set of parameter types."""

    def __init__(self, sql: str, connection: psycopg.Connection[Any]) -> None:
        places: dict[str | int, int] = {}

        def number(found: re.Match[str]) -> str:
            if found[0] == "%%":
                return "%"
            return f"${places.setdefault(found[1] or len(places), len(places) + 1)}"

        self.text = _PLACEHOLDER.sub(number, sql).encode()
        self.keys: list[Any] = list(places)
        self.formats = [PyFormat.AUTO] * len(places)
        self.names: dict[tuple[int, ...] | None, bytes] = {}
        self.adapter = Transformer(connection)
        self._read_as: bytes | None = None

    def read(self, name: bytes, result: pq.abc.PGresult) -> Rows:
        if not result.ntuples:
            return []
        self.adapter.set_pgresult(result, set_loaders=name is not self._read_as)
        self._read_as = name
        rows = self.adapter.load_rows(0, result.ntuples, tuple)
        result.clear()  # or the adapter would hold on to it
        return rows


class Pipeline:
    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self.connection = connection
        self._statements: dict[str, _Statement] = {}
        self._numbers = count()

    def run(self, calls: Sequence[Call]) -> list[Rows]:
        """Runs them in order. One that fails raises, and those after it do not run.

        If it raises after they may have been committed, the connection has been closed.
        """
        link = self.connection.pgconn
        if len(self._statements) > MOST_STATEMENTS:
            link.send_query(b"DEALLOCATE ALL")
            self._await_success()
            self._statements.clear()
        bound = [self._bind(sql, params) for sql, params in calls]
        link.enter_pipeline_mode()
        try:
            for _, name, values, formats in bound:
                link.send_query_prepared(name, values, formats, _BINARY)
            link.pipeline_sync()
            results = self.connection.wait(_results(link))
            link.exit_pipeline_mode()
            for result in results:
                if result.status == _FAILED:
                    break
            else:
                pairs = zip(bound, results, strict=True)
                return [each[0].read(each[1], result) for each, result in pairs]
        except BaseException:
            link.finish()
            raise
        raise self._error(result)

    def _await_success(self) -> None:
        [result] = self.connection.wait(generators.execute(self.connection.pgconn))
        if result.status == _FAILED:
            raise self._error(result)

    def _error(self, result: pq.abc.PGresult) -> psycopg.Error:
        error = errors.error_from_result(result)
        # libpq's own report of a lost connection has no SQLSTATE to give it a class.
        return errors.OperationalError(*error.args) if self.connection.closed else error

    def _bind(self, sql: str, params: Any) -> tuple[_Statement, bytes, Any, Any]:
        statement = self._statements.get(sql)
        if statement is None:
            statement = self._statements[sql] = _Statement(sql, self.connection)
        adapter = statement.adapter
        values = adapter.dump_sequence([params[key] for key in statement.keys], statement.formats)
        name = statement.names.get(adapter.types)
        if name is None:
            name = b"handrail%d" % next(self._numbers)
            self.connection.pgconn.send_prepare(name, statement.text, adapter.types)
            self._await_success()
            statement.names[adapter.types] = name
        return statement, name, values, adapter.formats


def _results(link: pq.abc.PGconn) -> Generator[Any, Any, list[pq.abc.PGresult]]:
    yield from generators.send(link)
    results: list[pq.abc.PGresult] = []
    while (result := (yield from generators.fetch(link))) and result.status != _SYNCED:
        results.append(result)
        link.get_result()  # the mark that ends a statement's results, which needs no waiting
    return results
