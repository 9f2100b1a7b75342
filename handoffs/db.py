"""Prepared statements, for the few calls on which the ORM would cost more than the database.

Rows are still model instances, and column lists still come from the models.
"""

import select
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple, TypeVar

import psycopg
from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import AutoField, Model
from django.db.models.base import ModelState

from handoffs.domain import jsontext

CHANNEL = "handrail"

M = TypeVar("M", bound=Model)


def query(sql: str, params: Mapping[str, Any] | Sequence[Any] = ()) -> list[tuple[Any, ...]]:
    """Runs a constant statement on Django's connection, inside its transaction if there is one."""
    connection = connections[DEFAULT_DB_ALIAS]
    if connection.connection is None:
        connection.ensure_connection()
    # One for each statement, since a cursor keeps what it has learnt of the columns' types.
    cursors = connection.__dict__.setdefault("prepared_cursors", {})
    with connection.wrap_database_errors:
        cursor = cursors.get(sql)
        if cursor is None or cursor.connection is not connection.connection:
            cursor = cursors[sql] = psycopg.Cursor(connection.connection)
        # Left set, this would have psycopg keep the text of the ORM's statements, values too.
        cursor.connection.prepare_threshold = 0
        try:
            cursor.execute(sql, params, prepare=True, binary=True)
        finally:
            cursor.connection.prepare_threshold = None
        rows = cursor.fetchall() if cursor.rownumber is not None else []
    if cursor.pgresult:
        cursor.pgresult.clear()  # or each cursor would hold on to its last rows
    return rows


def unprepared(sql: str, params: Mapping[str, Any] | None = None) -> list[tuple[Any, ...]]:
    """For a statement whose best plan depends on its values, such as the length of a period."""
    with connections[DEFAULT_DB_ALIAS].cursor() as cursor:
        cursor.execute(sql, params)
        return cursor.fetchall() if cursor.description else []


def drop_dead_connection() -> None:
    """Forgets this thread's connection if PostgreSQL has hung up, so that the next use reconnects.

    An idle connection has nothing to read unless it is being closed, so this needs no round trip.
    """
    connection = connections[DEFAULT_DB_ALIAS]
    if connection.connection is None or connection.in_atomic_block:
        return
    if not connection.connection.closed:
        poll = select.poll()
        poll.register(connection.connection.fileno(), select.POLLIN)
        if not poll.poll(0):
            return
    connection.close()


@cache
def attnames(model: type[Model]) -> tuple[str, ...]:
    return tuple(field.attname for field in model._meta.concrete_fields)


def columns(model: type[Model], alias: str, names: Sequence[str] = ()) -> str:
    return ", ".join(f'{alias}."{name}"' for name in names or attnames(model))


def build(model: type[M], values: Sequence[Any], names: Sequence[str] = ()) -> M:
    """An instance from the columns that `columns` listed. The other fields are deferred."""
    row = model.__new__(model)
    row.__dict__.update(zip(names or attnames(model), values, strict=False))
    row._state = state = ModelState()
    state.adding, state.db = False, DEFAULT_DB_ALIAS
    return row


def new(model: type[M], /, **values: Any) -> M:
    """An instance to give to a `Batch`, without the cost of its constructor."""
    constants, factories = _defaults(model)
    row = model.__new__(model)
    row.__dict__ = {**constants, **{name: make() for name, make in factories}, **values}
    if len(row.__dict__) != len(constants):
        raise TypeError(f"{model.__name__} has no column {values.keys() - constants.keys()}")
    row._state = ModelState()
    return row


@cache
def _defaults(model: type[Model]) -> tuple[dict[str, Any], list[tuple[str, Any]]]:
    fields = model._meta.concrete_fields
    made = [(f.attname, f.default) for f in fields if f.has_default() and callable(f.default)]
    return {field.attname: field.get_default() for field in fields}, made


class Guard(NamedTuple):
    """Makes a batch's inserts conditional: `ctes` must define `go`, with a row to go ahead."""

    ctes: str
    result: str


_Write = tuple[type[Model], tuple[str, ...] | None]  # the columns to update, or None to insert


class Batch:
    """Collects an action's rows, and writes them all with one statement."""

    def __init__(self) -> None:
        self._writes: dict[_Write, dict[int, Model]] = {}
        self._topics: list[str] = []

    def insert(self, row: Model) -> None:
        self._writes.setdefault((type(row), None), {})[id(row)] = row

    def update(self, row: Model, names: tuple[str, ...]) -> None:
        self._writes.setdefault((type(row), names), {})[id(row)] = row

    def wake(self, topic: object) -> None:
        """Wakes the requests that wait on `topic`, once the transaction commits."""
        self._topics.append(str(topic))

    def save(self, guard: Guard | None = None, **params: Any) -> tuple[Any, ...]:
        """Returns the guard's result. Rows are read now, so later changes to them are included."""
        if not self._writes and not self._topics:
            return ()
        for number, ((model, names), rows) in enumerate(self._writes.items()):
            wanted = (*names, model._meta.pk.attname) if names else _inserted(model)
            values = [{name: row.__dict__[name] for name in wanted} for row in rows.values()]
            params[f"rows{number}"] = jsontext.dumps(values)
        if self._topics:
            params["topics"] = jsontext.dumps(self._topics)
        sql = _statement(tuple(self._writes), guard, bool(self._topics))
        self._writes, self._topics = {}, []
        return query(sql, params)[0]


@cache
def _inserted(model: type[Model]) -> tuple[str, ...]:
    return tuple(f.attname for f in model._meta.concrete_fields if not isinstance(f, AutoField))


@lru_cache(maxsize=1024)
def _statement(writes: tuple[_Write, ...], guard: Guard | None, wakes: bool) -> str:
    ctes = [guard.ctes] if guard else []
    for number, (model, names) in enumerate(writes):
        table, key = model._meta.db_table, model._meta.pk.attname
        rows = f"json_populate_recordset(NULL::{table}, %(rows{number})s::json) AS new"
        if names:
            changes = ", ".join(f'"{name}" = new."{name}"' for name in names)
            # The list of keys keeps the planner from joining against the whole table.
            keys = f"ARRAY(SELECT new.{key} FROM new{number} AS new)"
            ctes.append(f"new{number} AS (SELECT * FROM {rows})")
            write = (
                f"UPDATE {table} AS t SET {changes} FROM new{number} AS new"
                f" WHERE t.{key} = new.{key} AND t.{key} = ANY({keys})"
            )
        else:
            listed = ", ".join(f'"{name}"' for name in _inserted(model))
            write = f"INSERT INTO {table} ({listed}) SELECT {listed} FROM {rows}"
            write += " WHERE EXISTS (SELECT FROM go)" if guard else ""
        ctes.append(f"write{number} AS ({write})")
    results = [guard.result] if guard else []
    if wakes:
        topics = "json_array_elements_text(%(topics)s::json) AS topic"
        results.append(f"(SELECT count(pg_notify('{CHANNEL}', topic)) FROM {topics})")
    return f"{'WITH' if ctes else ''} {', '.join(ctes)} SELECT {', '.join(results) or 1}"
