"""Putting the report together."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from handoffs.queries.decisions import summaries
from handoffs.reports import agreement, measures, schemas
from handoffs.reports.counting import Counts, Row, count_at_once
from handoffs.reports.listing import WHOLE, Figure, dated_handoffs
from handoffs.reports.periods import Period
from handoffs.reports.scopes import FILTERS, Scope
from handoffs.reports.snapshots import Call
from handoffs.wording.names import Kinds

NEXT_TO_BREACH = 6
MOST_FIELDS = 10

Counted = dict[Any, list[Row]]  # by the keys of `statements`
Group = tuple[str | None, str | None, str | None]  # a workflow, kind and team; None for all
_ALL: Group = (None, None, None)

# For each measure that is charted over time: its facet, if each value is a figure of its own.
_FLOWS = {
    measures.OPENED: (),
    measures.SLA: ("result",),
    measures.ENDED: ("how",),
    measures.ESCALATED: (),
}
_TOTALS = _FLOWS | dict.fromkeys(
    (measures.FAILED, measures.UNRESUMED, measures.WITHDRAWN, measures.CORRECTED), ()
)
_TIMES = {
    "time_to_claim": measures.CLAIM_TIME,
    "time_to_decide": measures.DECIDE_TIME,
    "time_held": measures.HELD_TIME,
}
_STATES = {measures.AT_RISK: "at_risk", measures.OVERDUE: "overdue"}


def statements(counts: Counts) -> dict[Any, Call]:
    """Every statement of a report, so that they can be sent together."""
    banded, scope = ("workflow", "kind", "band"), counts.scope
    _, steps = scope.steps()
    return {
        **{m: counts.select(m, *FILTERS, *facet) for m, facet in _TOTALS.items()},
        **{(m, "step"): counts.select(m, "step", *f, steps=steps) for m, f in _FLOWS.items()},
        **{name: counts.percentiles(measure) for name, measure in _TIMES.items()},
        "backlog": counts.select(measures.BACKLOG, *FILTERS, "state", "age", "reviewer"),
        "upcoming": Figure(scope, measures.UPCOMING).select(WHOLE, limit=NEXT_TO_BREACH),
        "reached": counts.select(measures.ESCALATED, "reached"),
        "votes": counts.select(measures.VOTES, "reviewer"),
        "advised": counts.select(measures.ADVISED, *banded, "agreement"),
        "edits": counts.select(measures.EDITS, *banded, "field"),
        "failed": counts.select(measures.FAILED, *banded),
        "corrected": counts.select(measures.CORRECTED, *banded),
    }


def make_report(scope: Scope) -> schemas.SlaReport:
    return report_from(count_at_once(scope, statements), scope, Kinds())


def report_from(counted: Counted, scope: Scope, kinds: Kinds) -> schemas.SlaReport:
    unit, steps = scope.steps()
    groups, upcoming = _groups(counted), dated_handoffs(counted["upcoming"])
    decided = summaries(handoff for _, handoff in upcoming)
    return schemas.SlaReport(
        start=scope.period.start,
        end=scope.period.end,
        time_zone=scope.period.zone.key,
        as_of=scope.now,
        totals=schemas.Totals(**groups.get(_ALL, {})),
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
        series=_series(counted, steps),
        backlog=_ages(counted["backlog"]),
        next_to_breach=[
            schemas.Upcoming(
                **kinds.names(h.workflow, h.kind),
                id=h.id,
                title=decided[h.id].title,
                team=h.team,
                due_at=at,
            )
            for at, h in upcoming
        ],
        escalations=[
            schemas.Reached(reached=team, escalated=handoffs)
            for team, handoffs, _ in sorted(counted["reached"], key=lambda row: (-row[1], row[0]))
        ],
        reviewers=_loads(scope, counted),
        agreement=list(_agreement(counted, kinds)),
    )


def _groups(counted: Counted) -> dict[Group, dict[str, Any]]:
    groups: dict[Group, dict[str, Any]] = defaultdict(dict)

    def add(row: Row, name: str) -> None:
        workflow, kind, team = row[:3]
        for key in (_ALL, (workflow, None, None), (workflow, kind, None), (None, None, team)):
            groups[key][name] = groups[key].get(name, 0) + row[-2]

    for measure, facet in _TOTALS.items():
        for row in counted[measure]:
            add(row, row[3] if facet else measure.name)
    for row in counted["backlog"]:
        add(row, "pending")
        if row[3] in _STATES:
            add(row, _STATES[row[3]])
    for name in _TIMES:
        for workflow, kind, team, count, p50, p90 in counted[name]:
            groups[workflow, kind, team][name] = schemas.Durations(count=count, p50=p50, p90=p90)
    return dict(sorted(groups.items(), key=lambda group: [name or "" for name in group[0]]))


def _series(counted: Counted, steps: list[Period]) -> list[schemas.FlowStep]:
    figures: list[dict[str, Any]] = [{"start": step.start, "end": step.end} for step in steps]
    for measure, facet in _FLOWS.items():
        for row in counted[measure, "step"]:
            figures[row[0]][row[1] if facet else measure.name] = row[-2]
    return [schemas.FlowStep(**step) for step in figures]


def _ages(backlog: list[Row]) -> list[schemas.AgeBand]:
    bands: dict[str, Counter[str]] = {age: Counter() for age in (*measures.AGES, measures.OLDEST)}
    for *_, state, age, _reviewer, handoffs, _ in backlog:
        bands[age]["pending"] += handoffs
        if state in _STATES:
            bands[age][_STATES[state]] += handoffs
    return [schemas.AgeBand(age=age, **band) for age, band in bands.items()]


def _loads(scope: Scope, counted: Counted) -> list[schemas.Load]:
    loads: dict[str, Counter[str]] = defaultdict(Counter)
    for name, rows in (("decided", counted["votes"]), ("holding", counted["backlog"])):
        for *_, reviewer, handoffs, _ in rows:
            if reviewer and scope.shows_load_of(reviewer):
                loads[reviewer][name] += handoffs
    found = [schemas.Load(reviewer=reviewer, **load) for reviewer, load in loads.items()]
    return sorted(found, key=lambda load: (-load.decided, -load.holding, load.reviewer))


def _agreement(counted: Counted, kinds: Kinds) -> Iterator[schemas.Agreement]:
    counts_by_band: dict[Row, Counter[str]] = defaultdict(Counter)
    fields: dict[Row, list[tuple[int, str]]] = defaultdict(list)
    for *key, result, handoffs, _ in counted["advised"]:
        counts_by_band[tuple(key)].update({result: handoffs, "decisions": handoffs})
    for *key, name, handoffs, _ in counted["edits"]:
        fields[tuple(key)].append((-handoffs, name))
    failed = {row[:3]: row[3] for row in counted["failed"]}
    corrected = {row[:3]: row[3] for row in counted["corrected"]}

    for workflow, kind in sorted({key[:2] for key in counts_by_band}):
        rows = []
        for band in agreement.BANDS:
            if found := counts_by_band.get((workflow, kind, band)):
                most = sorted(fields[workflow, kind, band])[:MOST_FIELDS]
                row = schemas.Agreement(
                    **kinds.names(workflow, kind),
                    band=band,
                    failed=failed.get((workflow, kind, band), 0),
                    corrected=corrected.get((workflow, kind, band), 0),
                    edited_fields=[schemas.EditedField(field=f, handoffs=-n) for n, f in most],
                ).model_copy(update=found)
                row.unchanged_low, row.unchanged_high = agreement.wilson(
                    row.unchanged, row.decisions
                )
                rows.append(row)
        for row in rows:
            row.verdict, row.advice = agreement.judge(row, rows, kinds.rules(workflow, kind))
        yield from rows
