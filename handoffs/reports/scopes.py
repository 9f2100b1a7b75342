"""Which handoffs a report is about: what was asked for, within what the reader may see."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from handoffs import clock
from handoffs.domain.callers import Person
from handoffs.domain.errors import FieldError, Forbidden, Invalid
from handoffs.reports.measures import Measure, clock_params
from handoffs.reports.periods import Period, Unit, day_of, read_period
from handoffs.reports.rollups import site_zone

FILTERS = ("workflow", "kind", "team")
_LONGEST_VALUE = 500


@dataclass(frozen=True)
class Scope:
    reader: Person
    period: Period
    now: datetime
    filters: dict[str, str] = field(default_factory=dict)  # some of FILTERS

    def period_for(self, measure: Measure) -> Period:
        return Period.always(self.period.zone) if measure.current else self.period

    def steps(self) -> tuple[Unit, list[Period]]:
        return self.period.steps(day_of(self.now, self.period.zone))

    def conditions(self, team: str = "team") -> str:
        """SQL that takes `params`. `team` is the column that names a row's team."""
        terms = [f"{team if name == 'team' else name} = %({name})s" for name in self.filters]
        if not self.reader.is_manager:
            terms.append(f"{team} = ANY(%(own_teams)s::text[])")
        return " AND ".join(terms) or "true"

    def params(self) -> dict[str, Any]:
        return {**self.filters, "own_teams": sorted(self.reader.teams), **clock_params(self.now)}

    def shows_load_of(self, email: str) -> bool:
        return self.reader.is_manager or email == self.reader.email


def read_scope(reader: Person, query: Mapping[str, Any]) -> Scope:
    """From the parameters `from`, `to`, `workflow`, `kind` and `team`."""
    now = clock.now()
    period = read_period(query.get("from"), query.get("to"), now=now, zone=site_zone())
    filters = read_values(query, FILTERS)
    if "team" in filters and not (reader.is_manager or filters["team"] in reader.teams):
        raise Forbidden("not_your_team", "Only a manager can see the figures of another team.")
    return Scope(reader, period, now, filters)


def read_values(query: Mapping[str, Any], names: tuple[str, ...]) -> dict[str, str]:
    values = {name: query[name] for name in names if query.get(name)}
    if errors := [
        FieldError(name, f"Use at most {_LONGEST_VALUE} characters, and no NUL.")
        for name, value in values.items()
        if len(value) > _LONGEST_VALUE or "\0" in value
    ]:
        raise Invalid(errors)
    return values
