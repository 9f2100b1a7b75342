"""Exports: CSV files, written as they are sent, and workbooks, whose cells keep their types.

It uses raw SQL, because a report may stream a million rows.
"""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import chain, islice
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO, Any

from django.db import connection

from handoffs import db
from handoffs.domain.errors import Invalid
from handoffs.domain.states import BREACHED, PENDING, PRIORITIES
from handoffs.models import Handoff
from handoffs.queries.decisions import SUMMARIZED, Summary, summaries
from handoffs.reports.listing import Figure
from handoffs.reports.schemas import SlaReport, Totals

XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
MOST_WORKBOOK_ROWS = 50_000  # a workbook is finished before any of it is sent
_BATCH = 2000

# What a spreadsheet could take for the start of a formula. One that splits rows at semicolons
# ignores our quotes, so a cell can also start inside ours.
_FORMULA = re.compile(r"""(?:^|(?<=[;\t\r\n]))(?=[^\w;\t\r\n]*?[-=+@－＝＋＠])|^(?=[\t\r\n])""")
# Within a text, a sign before plain words can call nothing, as in `Sale; -20% off`.
_HARMLESS = re.compile(r" *[-+][\w ,.%]*(?:[;\t\r\n]|$)")

# A handoff that a team once held, and that has moved on, is in the team's figures but not its own.
_OURS = """(%(is_manager)s OR team = ANY(%(own_teams)s)
    OR (escalated_to || earlier_teams) && %(own_teams)s::text[])"""
_UNSWEPT = f"status = '{PENDING}' AND due_at <= %(now)s"


_PUBLIC = {"id": "id::text", "workflow": "workflow", "kind": "kind"}
_PRIVATE = {
    "title": "title",
    "run_id": "run_id",
    "agent": "agent_name",
    "priority": f"(ARRAY{list(PRIORITIES)})[priority + 1]",
    "team": "team",
    "status": "status",
    "outcome": "outcome",
    **{name: name for name in ("opened_at", "due_at", "ended_at")},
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
    "awaiting_resume": "awaited",
    "result_ok": "result_ok",
    "seconds_held": "round(held_seconds * 1000) / 1000",
    **{name: name for name in ("withdrawn_at", "corrected_at")},
    "questions_answered": "coalesce(answer_count, 0)",
    "extended": """coalesce(strpos(clock, '"extensions":[{') > 0, false)""",
    "outside_hours": """coalesce(strpos(route, '"began_closed":true') > 0, false)""",
}
_DECIDED = ("edits", "route", "candidate")


def defuse(cell: Any) -> Any:
    def mark(found: re.Match[str]) -> str:
        return "" if found.start() and _HARMLESS.match(cell, found.start()) else "'"

    return _FORMULA.sub(mark, cell) if isinstance(cell, str) else cell


def _csv_cell(cell: Any) -> Any:
    if isinstance(cell, datetime):
        return cell.astimezone(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")
    return str(cell).lower() if isinstance(cell, bool) else defuse(cell)


def write_csv(rows: Iterable[Sequence[Any]]) -> Iterator[bytes]:
    yield codecs.BOM_UTF8  # without which Excel misreads UTF-8
    rows = iter(rows)
    while batch := list(islice(rows, _BATCH)):
        text = io.StringIO()
        csv.writer(text).writerows(map(_csv_cell, row) for row in batch)
        yield text.getvalue().encode()


def require_workbook_size(rows: int) -> None:
    if rows > MOST_WORKBOOK_ROWS:
        advice = "Choose a shorter period, or export them as CSV."
        raise Invalid.one("The workbook", f"It holds at most {MOST_WORKBOOK_ROWS:,} rows. {advice}")


def write_workbook(rows: Iterable[Sequence[Any]]) -> IO[bytes]:
    """Text stays text, whatever it looks like. Instants are in UTC. The caller closes the file."""
    from xlsxwriter import Workbook  # only the processes that export pay for its memory

    file = TemporaryFile()  # noqa: SIM115
    options = {"constant_memory": True, "default_date_format": "yyyy-mm-dd hh:mm:ss"}
    with TemporaryDirectory() as folder, Workbook(file, options | {"tmpdir": folder}) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, len(_PUBLIC | _PRIVATE) + len(_DECIDED), 20)
        for number, row in enumerate(rows):
            for column, cell in enumerate(row):
                if isinstance(cell, datetime):
                    sheet.write_datetime(number, column, cell.astimezone(UTC).replace(tzinfo=None))
                elif not isinstance(cell, str):
                    sheet.write(number, column, cell)
                elif cell.startswith("<r>"):  # the library would take this for its own XML
                    sheet.write_rich_string(number, column, "<", "r", cell[2:])
                elif cell:
                    sheet.write_string(number, column, cell)
    file.seek(0)
    return file


def handoff_rows(figure: Figure) -> Iterator[Sequence[Any]]:
    """All from one snapshot. The database keeps the result, so that no process has to."""
    reader, title = figure.scope.reader, [*_PUBLIC, *_PRIVATE].index("title")
    private = (f"CASE WHEN {_OURS} THEN {sql} END" for sql in _PRIVATE.values())
    named = (f"{sql} AS cell{n}" for n, sql in enumerate(chain(_PUBLIC.values(), private)))
    sql, params = figure.select(", ".join([*SUMMARIZED, *named]))
    yield [*_PUBLIC, *_PRIVATE, *_DECIDED]
    with connection.chunked_cursor() as cursor:
        cursor.execute(sql, {**params, "is_manager": reader.is_manager, "reader": reader.email})
        while rows := cursor.fetchmany(_BATCH):
            cells = [list(row[2 + len(SUMMARIZED) :]) for row in rows]
            ours = (row for row, each in zip(rows, cells, strict=True) if each[title] is not None)
            decided = summaries(db.build(Handoff, row[1:], ("id", *SUMMARIZED)) for row in ours)
            for row, each in zip(rows, cells, strict=True):
                summary = decided.get(row[1], Summary(""))
                each[title] = summary.title
                yield [*each, " · ".join(summary.edits), summary.route, summary.candidate]


def figure_rows(report: SlaReport) -> Iterator[Sequence[Any]]:
    """The whole, then each workflow, kind and team."""
    names = ("workflow", "kind", "team")
    yield ["from", "to", *names, *_flat(report.totals)]
    for row in (report.totals, *report.by_workflow, *report.by_kind, *report.by_team):
        period = (report.start, report.end)
        yield [*period, *(getattr(row, name, "") for name in names), *_flat(row).values()]


def _flat(row: Totals) -> dict[str, Any]:
    cells = row.model_dump(include={*Totals.model_fields, "attainment"})
    for name in ("time_to_claim", "time_to_decide", "time_held"):
        times = cells.pop(name)
        cells |= {f"{name}_{which}_seconds": times[which] for which in ("p50", "p90")}
    return cells
