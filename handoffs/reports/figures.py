"""Putting the report together."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from handoffs.reports import agreement, measures, schemas
from handoffs.reports.counting import Counts, Row, counting
from handoffs.reports.listing import Figure
from handoffs.reports.periods import Unit
from handoffs.reports.scopes import FILTERS, Scope
from handoffs.wording.names import Kinds, listed_title

NEXT_TO_BREACH = 6
MOST_FIELDS = 10

Group = tuple[str | None, str | None, str | None]  # a workflow, kind and team; None for all
_WHOLE: Group = (None, None, None)

# For each measure that is charted over time: its facet, if each value is a figure of its own.
_FLOWS = {
    measures.OPENED: (),
    measures.SLA: ("result",),
    measures.ENDED: ("how",),
    measures.ESCALATED: (),
}
_STATES = {measures.AT_RISK: "at_risk", measures.OVERDUE: "overdue"}


def make_report(scope: Scope) -> schemas.SlaReport:
    with counting(scope) as counts:
        kinds = Kinds()
        backlog = counts.by(measures.BACKLOG, *FILTERS, "state", "age", "reviewer")
        groups = _groups(counts, backlog)
        unit, series = _series(counts)
        upcoming = Figure(scope, measures.UPCOMING).page(limit=NEXT_TO_BREACH)
        reached = counts.by(measures.ESCALATED, "reached")
        return schemas.SlaReport(
            start=scope.period.start,
            end=scope.period.end,
            time_zone=scope.period.zone.key,
            as_of=scope.now,
            totals=schemas.Totals(**groups.get(_WHOLE, {})),
            by_workflow=[
                schemas.WorkflowTotals(workflow=workflow, **figures)
                for (workflow, kind, _), figures in groups.items()
                if workflow and not kind
            ],
            by_kind=[
                schemas.KindTotals(**kinds.names(workflow, kind), **figures)
                for (workflow, kind, _), figures in groups.items()
                if workflow and kind
            ],
            by_team=[
                schemas.TeamTotals(team=team, **figures)
                for (*_, team), figures in groups.items()
                if team
            ],
            step=unit,
            series=series,
            backlog=_ages(backlog),
            next_to_breach=[
                schemas.Upcoming(
                    **kinds.names(h.workflow, h.kind),
                    id=h.id,
                    title=listed_title(h),
                    team=h.team,
                    due_at=at,
                )
                for at, h in upcoming
            ],
            escalations=[
                schemas.Reached(reached=team, escalated=handoffs)
                for team, handoffs, _ in sorted(reached, key=lambda row: (-row[1], row[0]))
            ],
            reviewers=_loads(counts, backlog),
            agreement=list(_agreement(counts, kinds)),
        )


def _groups(counts: Counts, backlog: list[Row]) -> dict[Group, dict[str, Any]]:
    groups: dict[Group, dict[str, Any]] = defaultdict(dict)

    def add(row: Row, name: str) -> None:
        workflow, kind, team = row[:3]
        for key in (_WHOLE, (workflow, None, None), (workflow, kind, None), (None, None, team)):
            groups[key][name] = groups[key].get(name, 0) + row[-2]

    for measure, facet in {**_FLOWS, measures.FAILED: (), measures.UNRESUMED: ()}.items():
        for row in counts.by(measure, *FILTERS, *facet):
            add(row, row[3] if facet else measure.name)
    for row in backlog:
        add(row, "pending")
        if row[3] in _STATES:
            add(row, _STATES[row[3]])
    times = {"time_to_claim": measures.CLAIM_TIME, "time_to_decide": measures.DECIDE_TIME}
    for name, measure in times.items():
        for workflow, kind, team, count, p50, p90 in counts.percentiles(measure):
            groups[workflow, kind, team][name] = schemas.Durations(count=count, p50=p50, p90=p90)
    return dict(sorted(groups.items(), key=lambda group: [name or "" for name in group[0]]))


def _series(counts: Counts) -> tuple[Unit, list[schemas.FlowStep]]:
    unit, steps = counts.scope.steps()
    figures: list[dict[str, Any]] = [{"start": step.start, "end": step.end} for step in steps]
    for measure, facet in _FLOWS.items():
        for row in counts.by(measure, "step", *facet, steps=steps):
            figures[row[0]][row[1] if facet else measure.name] = row[-2]
    return unit, [schemas.FlowStep(**step) for step in figures]


def _ages(backlog: list[Row]) -> list[schemas.AgeBand]:
    bands: dict[str, Counter[str]] = {age: Counter() for age in (*measures.AGES, measures.OLDEST)}
    for *_, state, age, _reviewer, handoffs, _ in backlog:
        bands[age]["pending"] += handoffs
        if state in _STATES:
            bands[age][_STATES[state]] += handoffs
    return [schemas.AgeBand(age=age, **band) for age, band in bands.items()]


def _loads(counts: Counts, backlog: list[Row]) -> list[schemas.Load]:
    loads: dict[str, Counter[str]] = defaultdict(Counter)
    for name, rows in (("decided", counts.by(measures.VOTES, "reviewer")), ("holding", backlog)):
        for *_, reviewer, handoffs, _ in rows:
            if reviewer and counts.scope.shows_load_of(reviewer):
                loads[reviewer][name] += handoffs
    found = [schemas.Load(reviewer=reviewer, **load) for reviewer, load in loads.items()]
    return sorted(found, key=lambda load: (-load.decided, -load.holding, load.reviewer))


def _agreement(counts: Counts, kinds: Kinds) -> Iterator[schemas.Agreement]:
    counts_by_band: dict[Row, Counter[str]] = defaultdict(Counter)
    fields: dict[Row, list[tuple[int, str]]] = defaultdict(list)
    keys = ("workflow", "kind", "band")
    for *key, result, handoffs, _ in counts.by(measures.ADVISED, *keys, "agreement"):
        counts_by_band[tuple(key)].update({result: handoffs, "decisions": handoffs})
    for *key, name, handoffs, _ in counts.by(measures.EDITS, *keys, "field"):
        fields[tuple(key)].append((-handoffs, name))
    failed = {row[:3]: row[3] for row in counts.by(measures.FAILED, *keys)}

    for workflow, kind in sorted({key[:2] for key in counts_by_band}):
        rows = []
        for band in agreement.BANDS:
            if found := counts_by_band.get((workflow, kind, band)):
                most = sorted(fields[workflow, kind, band])[:MOST_FIELDS]
                row = schemas.Agreement(
                    **kinds.names(workflow, kind),
                    band=band,
                    failed=failed.get((workflow, kind, band), 0),
                    edited_fields=[schemas.EditedField(field=f, handoffs=-n) for n, f in most],
                ).model_copy(update=found)
                row.unchanged_low, row.unchanged_high = agreement.wilson(
                    row.unchanged, row.decisions
                )
                rows.append(row)
        for row in rows:
            row.verdict, row.advice = agreement.judge(row, rows, kinds.rules(workflow, kind))
        yield from rows
