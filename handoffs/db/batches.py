"""All of an action's writes in one round trip, by statements that are built from the models.

PostgreSQL sets up every column that a statement names each time that it runs, so these name only
the columns that have something to write.
"""

from functools import cache, lru_cache
from typing import Any

from django.db import connection
from django.db.models import AutoField, Model

from handoffs.db.rows import attnames, column
from handoffs.db.statements import commit_in_group, together
from handoffs.domain import jsontext

CHANNEL = "handrail"
GROUP_LENGTH = 64 * 1024  # a longer write goes alone, so as to hold up nobody

_Call = tuple[str, list[Any]]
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
        self._watched: dict[int, tuple[Model, dict[str, Any]]] = {}
        self._topics: dict[str, None] = {}

    def insert(self, row: Model) -> None:
        self._inserts.setdefault(type(row), {})[id(row)] = row

    def update(self, row: Model, names: tuple[str, ...]) -> None:
        self._updates[id(row), names] = row

    def watch(self, row: Model) -> None:
        """From now on, each save writes whichever columns of this locked row have changed."""
        self._watched.setdefault(id(row), (row, _snapshot(row)))

    def wake(self, topic: object) -> None:
        """Wakes the requests that wait on `topic`, once the transaction commits."""
        self._topics[str(topic)] = None

    def save(self, *, last: bool = False) -> None:
        updates = self._take_updates()
        inserts = self._take_inserts("true")
        if calls := [*inserts, *updates, *self._take_topics("true")]:
            results = together(*calls, last=last)
            if not all(results[len(inserts) : len(inserts) + len(updates)]):
                raise RuntimeError("A row that was to be updated is not in the database.")

    def finish(self) -> None:
        """Saves, as the last thing that the enclosing `atomic` block does."""
        self.save(last=True)

    def save_if(self, guard: str, params: dict[str, Any], *, order: str = "") -> tuple[Any, ...]:
        """Inserts, in a group commit. Returns whether it did, and the guard's other columns.

        `order` names the lock that the guard may need.
        """
        if self._take_updates():
            raise TypeError("A group commit only appends. Update rows in a transaction.")
        calls = [*self._take_inserts(_GO), *self._take_topics(_GO)]
        if sum(len(values[0]) for _, values in calls) > GROUP_LENGTH:
            return together((guard, params), *calls)[0][0]
        return commit_in_group((guard, params), *calls, lock=order)[0][0]

    def _take_inserts(self, condition: str) -> list[_Call]:
        calls = []
        for model, rows in self._inserts.items():
            names = _inserted(model)
            records = [
                {name: value for name in names if (value := values[name]) is not None}
                for values in map(vars, rows.values())
            ]
            # Each set of columns is one more statement to prepare, so many rows name them all.
            names = tuple(records[0]) if len(records) == 1 else names
            calls.append((_insert(model, names, condition), [jsontext.dumps(records)]))
        self._inserts = {}
        return calls

    def _take_updates(self) -> list[_Call]:
        for row, stored in self._watched.values():
            now = _snapshot(row)
            if now != stored:
                self.update(row, tuple(n for n in now if n not in stored or now[n] != stored[n]))
                stored |= now
        updates, self._updates = self._updates, {}
        return [
            (_update(type(row), names), [jsontext.dumps({n: vars(row)[n] for n in names}), row.pk])
            for (_, names), row in updates.items()
        ]

    def _take_topics(self, condition: str) -> list[_Call]:
        topics, self._topics = self._topics, {}
        sql = f"SELECT pg_notify('{CHANNEL}', %s) WHERE {condition}"
        return [(sql, [topic]) for topic in topics]


def _snapshot(row: Model) -> dict[str, Any]:
    """Its loaded columns. Lists and dicts are kept as JSON, so that a change inside one shows."""
    values = vars(row)
    return {
        name: jsontext.encode(value) if isinstance(value := values[name], (list, dict)) else value
        for name in attnames(type(row))
        if name in values
    }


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
def _update(model: type[Model], names: tuple[str, ...]) -> str:
    if model._meta.pk.attname in names:
        raise TypeError(f"The primary key of a {model.__name__} cannot change.")
    changes = ", ".join(f'"{column(model, name)}" = new."{name}"' for name in names)
    return f"""UPDATE {model._meta.db_table} AS old SET {changes}
        FROM json_to_record(%s::json) AS new({_typed(model, names)})
        WHERE old.{model._meta.pk.column} = %s RETURNING 1"""
