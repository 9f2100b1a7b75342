"""Counting a measure: whole days from the rollups and the journal, the rest from the handoffs.

It uses raw SQL, because a report adds up to a million rows in one round trip.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from handoffs.db import Rows, unprepared
from handoffs.reports import rollups
from handoffs.reports.durations import percentiles_sql
from handoffs.reports.measures import Measure
from handoffs.reports.periods import Period
from handoffs.reports.rollups import HANDOFFS, JOURNAL
from handoffs.reports.scopes import FILTERS, Scope
from handoffs.reports.snapshots import Call, read_together, snapshot

Row = tuple[Any, ...]


@contextmanager
def counting(scope: Scope) -> Iterator["Counts"]:
    """All that is counted inside is of one instant, so the figures agree with each other."""
    with snapshot():
        yield Counts(scope, rolled_up=rollups.are_usable(scope.period.zone))


def count_at_once(
    scope: Scope, wanted: Callable[["Counts"], Mapping[Any, Call]]
) -> dict[Any, Rows]:
    """The same, in one round trip: the rows of each statement that `wanted` names."""
    calls = wanted(Counts(scope, rolled_up=True))
    is_usable, *rows = read_together(rollups.usable_call(scope.period.zone), *calls.values())
    if not is_usable:
        rows = read_together(*wanted(Counts(scope, rolled_up=False)).values())
    return dict(zip(calls, rows, strict=True))


class Counts:
    def __init__(self, scope: Scope, *, rolled_up: bool) -> None:
        self.scope = scope
        self._rolled_up = rolled_up

    def of_all_time(self) -> "Counts":
        """Without the period or the filters."""
        scope = Scope(self.scope.reader, Period.always(self.scope.period.zone), self.scope.now)
        return Counts(scope, rolled_up=self._rolled_up)

    def by(self, measure: Measure, *keys: str, steps: Sequence[Period] = ()) -> list[Row]:
        return unprepared(*self.select(measure, *keys, steps=steps))

    def select(self, measure: Measure, *keys: str, steps: Sequence[Period] = ()) -> Call:
        """For rows of (*keys, handoffs, milliseconds), leaving out those with no handoffs.

        A key is `workflow`, `kind`, `team`, a facet's name, or `step`: a position in `steps`.
        """
        params = {**self.scope.params(), "starts": [step.start for step in steps]}
        return self._grouped(measure, keys), params

    def percentiles(self, measure: Measure) -> Call:
        return percentiles_sql(self._grouped(measure, (*FILTERS, "bin"))), self.scope.params()

    def _grouped(self, measure: Measure, keys: Sequence[str]) -> str:
        columns = {name: f"facet{number}" for number, name in enumerate(measure.facets)}
        columns["step"] = "width_bucket(at, %(starts)s) - 1"
        listed = [columns.get(key, key) for key in keys]
        spans = rollups.SPANS[:1] if "step" in keys else rollups.SPANS
        sources = [sql for part in measure.parts for sql in self._sources(part, spans)]
        return f"""
            SELECT {", ".join([*listed, "sum(handoffs)::bigint", "sum(milliseconds)::bigint"])}
            FROM ({" UNION ALL ".join(sources)}) AS facts WHERE {self.scope.conditions()}
            GROUP BY {", ".join(listed) or "()"} HAVING sum(handoffs) <> 0"""

    def _sources(self, measure: Measure, spans: tuple[int, ...]) -> Iterator[str]:
        period = self.scope.period_for(measure)
        days = rollups.whole_days(period) if self._rolled_up and measure.rolled_up else None
        uncounted = [(period.start, period.end)]
        if days:
            for span, start, end in rollups.cover(days, spans):
                yield f"""
                    SELECT at, workflow, kind, team, facet0, facet1, handoffs, milliseconds
                    FROM reports_tally WHERE measure = '{measure.name}' AND span = {span}
                    AND {within("at", start, end)}"""
            journal = measure.facts(JOURNAL, "weight")
            yield f"{journal} AND {within(measure.at, days.start, days.end)}"
            ends = [(period.start, days.start), (days.end, period.end)]
            uncounted = [(start, end) for start, end in ends if start < end]
        for start, end in uncounted:
            yield f"{measure.facts(HANDOFFS, '1')} AND {within(measure.at, start, end)}"


def within(column: str, start: datetime, end: datetime) -> str:
    return f"{column} >= '{start.isoformat()}' AND {column} < '{end.isoformat()}'"
