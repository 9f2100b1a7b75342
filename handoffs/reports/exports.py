"""CSV files, written as they are sent."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import chain, islice
from typing import Any

from django.db import connection

from handoffs.domain.states import BREACHED, PENDING, PRIORITIES
from handoffs.reports.listing import Figure
from handoffs.reports.schemas import SlaReport, Totals

_BATCH = 2000

# What a spreadsheet could take for the start of a formula. One that splits rows at semicolons
# ignores our quotes, so a cell can also start inside ours.
_FORMULA = re.compile(r"""(?:^|(?<=[;\t\r\n]))(?=[^\w;\t\r\n]*?[-=+@－＝＋＠])|^(?=[\t\r\n])""")

# A handoff that a team once held, and that has moved on, is in the team's figures but not its own.
_OURS = """(%(is_manager)s OR team = ANY(%(own_teams)s)
    OR (escalated_to || earlier_teams) && %(own_teams)s::text[])"""
_UNSWEPT = f"status = '{PENDING}' AND due_at <= %(now)s"


def _instant(column: str) -> str:
    return f"""to_char({column} AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"')"""


_PUBLIC = {"id": "id::text", "workflow": "workflow", "kind": "kind"}
_PRIVATE = {
    "title": "title",
    "run_id": "run_id",
    "agent": "agent_name",
    "priority": f"(ARRAY{list(PRIORITIES)})[priority + 1]",
    "team": "team",
    "status": "status",
    "outcome": "outcome",
    **{name: _instant(name) for name in ("opened_at", "due_at", "ended_at")},
    "sla_result": f"CASE WHEN {_UNSWEPT} THEN '{BREACHED}' ELSE sla_result END",
    "sla_team": f"coalesce(sla_team, CASE WHEN {_UNSWEPT} THEN team END)",
    "escalation_level": "escalation_level",
    "seconds_to_claim": "round(claim_seconds * 1000) / 1000",
    "seconds_to_decide": "round(decide_seconds * 1000) / 1000",
    "decided_by": """CASE WHEN ended_at IS NULL THEN NULL
        WHEN %(is_manager)s THEN array_to_string(voters, ' ')
        WHEN %(reader)s = ANY(voters) THEN %(reader)s END""",
    "confidence_band": "band",
    "agreement": "agreement",
    "edited_fields": "array_to_string(edited_fields, ' ')",
    "awaiting_resume": "awaited::text",
    "result_ok": "result_ok::text",
}


def defuse(cell: Any) -> Any:
    return _FORMULA.sub("'", cell) if isinstance(cell, str) else cell


def write_csv(rows: Iterable[Sequence[Any]]) -> Iterator[bytes]:
    yield codecs.BOM_UTF8  # without which Excel misreads UTF-8
    rows = iter(rows)
    while batch := list(islice(rows, _BATCH)):
        text = io.StringIO()
        csv.writer(text).writerows(map(defuse, row) for row in batch)
        yield text.getvalue().encode()


def handoff_rows(figure: Figure) -> Iterator[Sequence[Any]]:
    """All from one snapshot. The database keeps the result, so that no process has to."""
    reader = figure.scope.reader
    private = (f"CASE WHEN {_OURS} THEN {sql} END" for sql in _PRIVATE.values())
    named = (f"{sql} AS cell{n}" for n, sql in enumerate(chain(_PUBLIC.values(), private)))
    sql, params = figure.select(", ".join(named))
    yield [*_PUBLIC, *_PRIVATE]
    with connection.chunked_cursor() as cursor:
        cursor.execute(sql, {**params, "is_manager": reader.is_manager, "reader": reader.email})
        while rows := cursor.fetchmany(_BATCH):
            yield from (row[2:] for row in rows)


def figure_rows(report: SlaReport) -> Iterator[Sequence[Any]]:
    """The whole, then each workflow, kind and team."""
    names = ("workflow", "kind", "team")
    yield ["from", "to", *names, *_flat(report.totals)]
    for row in (report.totals, *report.by_workflow, *report.by_kind, *report.by_team):
        period = map(datetime.isoformat, (report.start, report.end))
        yield [*period, *(getattr(row, name, "") for name in names), *_flat(row).values()]


def _flat(row: Totals) -> dict[str, Any]:
    cells = row.model_dump(include={*Totals.model_fields, "attainment"})
    for name in ("time_to_claim", "time_to_decide"):
        times = cells.pop(name)
        cells |= {f"{name}_{which}_seconds": times[which] for which in ("p50", "p90")}
    return cells
