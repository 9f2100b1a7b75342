"""The handoffs behind a figure."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any
from uuid import UUID

from handoffs.domain.errors import Forbidden, Invalid
from handoffs.models import Handoff
from handoffs.reports.counting import Counts, within
from handoffs.reports.measures import MEASURES, OPENED, Measure
from handoffs.reports.scopes import Scope, read_values
from handoffs.reports.snapshots import run
from handoffs.reports.tallies import HANDOFFS

Position = tuple[datetime, UUID]


@dataclass(frozen=True)
class Figure:
    """One number: a measure, narrowed to some values of its facets."""

    scope: Scope
    measure: Measure
    facets: dict[str, str] = field(default_factory=dict)

    def count(self, counts: Counts) -> int:
        wanted = tuple(self.facets.values())
        return sum(row[-2] for row in counts.by(self.measure, *self.facets) if row[:-2] == wanted)

    def select(
        self, columns: str, *, after: Position | None = None, limit: int | None = None
    ) -> tuple[str, dict[str, Any]]:
        """SQL for its handoffs, as (position, id, *columns).

        What is still open comes longest-waiting first, and history newest first.
        """
        period = self.scope.period_for(self.measure)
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

    def page(self, *, after: Position | None = None, limit: int) -> list[tuple[datetime, Handoff]]:
        """Each handoff with the instant at which the figure counts it."""
        found = run(*self.select("", after=after, limit=limit))
        handoffs = Handoff.objects.in_bulk([id for _, id in found])
        return [(at, handoffs[id]) for at, id in found]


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
