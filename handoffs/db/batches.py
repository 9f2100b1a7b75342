"""All of an action's writes in one round trip, by statements that are built from the models.

PostgreSQL sets up every column that a statement names each time that it runs, so these name only
the columns that have something to write.
"""

from functools import cache, lru_cache
from typing import Any

from django.db import connection
from django.db.models import AutoField, Model

from handoffs.db.attempts import share, together
from handoffs.db.rows import column
from handoffs.domain import jsontext

CHANNEL = "handrail"
SHARED_LENGTH = 64 * 1024  # a longer write goes alone, so as to hold up nobody

_GO = "current_setting('handrail.go')::boolean"


def guard(ctes: str, *more: str) -> str:
    """SQL for `Batch.save_if`. The CTEs must define `go`, with a row to go ahead."""
    verdict = "set_config('handrail.go', EXISTS (TABLE go)::text, true)::boolean"
    return f"WITH {ctes} SELECT {', '.join([verdict, *more])}"


class Batch:
    """Collects an action's rows. They are read when it is saved, so later changes are included."""

    def __init__(self) -> None:
        self._inserts: dict[type[Model], dict[int, Model]] = {}
        self._updates: dict[tuple[int, tuple[str, ...]], Model] = {}
        self._stored: dict[int, tuple[Model, dict[str, Any]]] = {}
        self._topics: dict[str, None] = {}

    @property
    def is_empty(self) -> bool:
        return not (self._inserts or self._updates or self._topics)

    def insert(self, row: Model) -> None:
        self._inserts.setdefault(type(row), {})[id(row)] = row

    def update(self, row: Model, names: tuple[str, ...]) -> None:
        self._updates[id(row), names] = row

    def watch(self, row: Model) -> None:
        """Notes a locked row as it is stored, so that an update leaves out what has not changed."""
        self._stored[id(row)] = row, _copy(row.__dict__)

    def wake(self, topic: object) -> None:
        """Wakes the requests that wait on `topic`, once the transaction commits."""
        self._topics[str(topic)] = None

    def save(self) -> None:
        if calls := self._take("true"):
            together(*calls)

    def finish(self) -> None:
        """Saves, as the last thing that the enclosing `atomic` block does."""
        if calls := self._take("true"):
            together(*calls, last=True)

    def save_if(self, guard: str, params: dict[str, Any], *, order: str = "") -> tuple[Any, ...]:
        """Returns whether it saved, and the guard's other columns. See `share` for `order`."""
        notifies, calls = bool(self._topics), self._take(_GO)
        if sum(len(values[0]) for _, values in calls) > SHARED_LENGTH:
            return together((guard, params), *calls)[0][0]
        return share((guard, params), *calls, order=order, notifies=notifies)[0][0]

    def _take(self, condition: str) -> list[tuple[str, list[Any]]]:
        calls: list[tuple[str, list[Any]]] = []
        for model, rows in self._inserts.items():
            names = _inserted(model)
            records = [
                {name: value for name in names if (value := values[name]) is not None}
                for values in map(vars, rows.values())
            ]
            # Each set of columns is one more statement to prepare, so many rows name them all.
            names = tuple(records[0]) if len(records) == 1 else names
            calls.append((_insert(model, names, condition), [jsontext.dumps(records)]))
        for (key, names), row in self._updates.items():
            values = row.__dict__
            if key in self._stored:
                stored = self._stored[key][1]
                changes = {name: values[name] for name in names if values[name] != stored[name]}
                stored |= _copy(changes)
            else:
                changes = {name: values[name] for name in names}
            if changes:
                sql = _update(type(row), tuple(changes), condition)
                calls.append((sql, [jsontext.dumps(changes), row.pk]))
        for topic in self._topics:
            calls.append((f"SELECT pg_notify('{CHANNEL}', %s) WHERE {condition}", [topic]))
        self._inserts, self._updates, self._topics = {}, {}, {}
        return calls


def _copy(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value[:] if type(value) is list else value for name, value in values.items()}


@cache
def _inserted(model: type[Model]) -> tuple[str, ...]:
    return tuple(f.attname for f in model._meta.concrete_fields if not isinstance(f, AutoField))


def _typed(model: type[Model], names: tuple[str, ...]) -> str:
    types = {field.attname: field.db_type(connection) for field in model._meta.concrete_fields}
    return ", ".join(f'"{name}" {types[name]}' for name in names)


@lru_cache(maxsize=1024)
def _insert(model: type[Model], names: tuple[str, ...], condition: str) -> str:
    listed = ", ".join(f'"{column(model, name)}"' for name in names)
    return f"""INSERT INTO {model._meta.db_table} ({listed})
        SELECT * FROM json_to_recordset(%s::json) AS new({_typed(model, names)})
        WHERE {condition}"""


@lru_cache(maxsize=1024)
def _update(model: type[Model], names: tuple[str, ...], condition: str) -> str:
    changes = ", ".join(f'"{column(model, name)}" = new."{name}"' for name in names)
    return f"""UPDATE {model._meta.db_table} AS old SET {changes}
        FROM json_to_record(%s::json) AS new({_typed(model, names)})
        WHERE old.{model._meta.pk.column} = %s AND {condition}"""
