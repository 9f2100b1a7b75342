"""The handoffs behind a figure.

It uses raw SQL, because it shares the reports' definitions of their measures.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any
from uuid import UUID

from handoffs import db
from handoffs.db import unprepared
from handoffs.domain.errors import Forbidden, Invalid
from handoffs.models import Handoff
from handoffs.reports.counting import Counts, Row, within
from handoffs.reports.measures import MEASURES, OPENED, Measure
from handoffs.reports.periods import Period
from handoffs.reports.rollups import HANDOFFS
from handoffs.reports.scopes import Scope, read_values

Position = tuple[datetime, UUID]
WHOLE = db.columns(Handoff, HANDOFFS)


@dataclass(frozen=True)
class Figure:
    """One number: a measure, narrowed to some values of its facets."""

    scope: Scope
    measure: Measure
    facets: dict[str, str] = field(default_factory=dict)

    def count(self, counts: Counts) -> int:
        return sum(row[-2] for row in self._own(counts.by(self.measure, *self.facets)))

    def _own(self, rows: list[Row]) -> list[Row]:
        """Of rows that start with its facets, those with its values."""
        return [row for row in rows if row[: len(self.facets)] == tuple(self.facets.values())]

    def stretches(self, counts: Counts) -> list[Period]:
        """The parts of the period that hold any of its handoffs, newest first.

        No index serves every filter, so without these a rare figure's list would read every row.
        """
        _, steps = self.scope.steps()
        rows = self._own(counts.by(self.measure, *self.facets, "step", steps=steps))
        return [steps[number] for number in sorted((row[-3] for row in rows), reverse=True)]

    def select(
        self,
        columns: str,
        period: Period | None = None,
        *,
        after: Position | None = None,
        limit: int | None = None,
    ) -> tuple[str, dict[str, Any]]:
        """SQL for its handoffs, as (position, id, *columns).

        What is still open comes longest-waiting first, and history newest first.
        """
        period = period or self.scope.period_for(self.measure)
        direction, beyond = ("ASC", ">") if self.measure.current else ("DESC", "<")
        ordering = f"ORDER BY 1 {direction}, 2 {direction} LIMIT %(limit)s"
        params = {**self.scope.params(), "limit": limit}
        params |= {f"facet_{name}": value for name, value in self.facets.items()}
        params |= dict(zip(("after_at", "after_id"), after or (), strict=False))
        selects = []
        for part in self.measure.parts:
            terms = [
                within(part.at, period.start, period.end),
                self.scope.conditions(part.team),
                *(f"({part.facets[name]})::text = %(facet_{name})s" for name in self.facets),
            ]
            if after:
                terms.append(f"{part.at} {beyond}= %(after_at)s")
                terms.append(f"({part.at}, id) {beyond} (%(after_at)s, %(after_id)s)")
            listed = ", ".join(filter(None, [part.at, "id", columns]))
            rows = f"{part.rows(HANDOFFS)} AND {' AND '.join(terms)}"
            selects.append(f"(SELECT {listed} {rows} {ordering})")
        return f"SELECT * FROM ({' UNION ALL '.join(selects)}) AS found {ordering}", params

    def page(
        self, stretches: Sequence[Period] = (), *, after: Position | None = None, limit: int
    ) -> list[tuple[datetime, Handoff]]:
        """Each handoff with the instant at which the figure counts it."""
        found: list[Row] = []
        for period in stretches or [self.scope.period_for(self.measure)]:
            found += unprepared(*self.select(WHOLE, period, after=after, limit=limit - len(found)))
            if len(found) == limit:
                break
        return dated_handoffs(found)


def dated_handoffs(rows: list[Row]) -> list[tuple[datetime, Handoff]]:
    """From `select(WHOLE)`."""
    return [(at, db.build(Handoff, columns)) for at, _, *columns in rows]


def read_figure(scope: Scope, query: Mapping[str, Any]) -> Figure:
    measure = MEASURES.get(query.get("figure") or OPENED.name)
    if measure is None:
        raise Invalid.one("figure", f"Choose one of: {', '.join(MEASURES)}.")
    facets = read_values(query, tuple(measure.facets))
    for name, sql in measure.facets.items():
        if sql == "item" and name not in facets:  # otherwise a handoff would be listed twice
            raise Invalid.one(name, "This figure needs one.")
    if "reviewer" in facets and not scope.shows_load_of(facets["reviewer"]):
        raise Forbidden("managers_only", "Only a manager can see another reviewer's load.")
    return Figure(scope, measure, facets)
