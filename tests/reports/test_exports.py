"""What an agent wrote stays text in a spreadsheet."""

import csv
import io
import itertools
from datetime import datetime

import pytest
from openpyxl import load_workbook

from handoffs.reports import exports
from handoffs.reports.exports import defuse, write_csv
from tests.cast import decide, opened
from tests.harness import browser_of
from tests.reports.helpers import read_csv

FORMULAS = [
    "=1+1",
    "+1",
    "-1+1",
    "@SUM(A1)",
    "  =1",
    "\t=1",
    "\r\n=1",
    "＝1",
    "a;=1",
    'a;"=1',
    "a\n=1",
    "a;-2+3+cmd|x!A0",
    "a; +SUM(A1)",
]


@pytest.mark.parametrize("text", FORMULAS)
@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_no_cell_starts_a_formula_whichever_separator_the_spreadsheet_expects(text, separator):
    file = b"".join(write_csv([["id", text, text]])).decode("utf-8-sig")

    for row in csv.reader(io.StringIO(file, newline=""), delimiter=separator):
        assert not any(cell.strip(' \t\r\n"').startswith(tuple("=+-@＝")) for cell in row)


@pytest.mark.parametrize(
    "cell",
    ["A-1007", "clerk@example.org", "2027-01-04", "Fee; paid", 'Müller, "Jo"; -20% off', -5, None],
)
def test_ordinary_values_are_left_alone(cell):
    assert defuse(cell) == cell


def test_an_agents_run_id_is_defused_in_the_download(agent, manager):
    opened(agent, run_id="=1+1", payload={"order_id": 'é,"', "amount": 1, "reason": ""})

    [row] = read_csv(browser_of(manager).get("/dashboard/handoffs.csv"))

    assert (row["run_id"], row["title"]) == ("'=1+1", 'Refund 1 on order é,"')


def test_rows_are_sent_before_the_rest_are_read():
    numbers = itertools.count()
    chunks = write_csv([number] for number in numbers)

    assert b"".join(itertools.islice(chunks, 2)).count(b"\n") == next(numbers)


def read_workbook(response):
    sheet = load_workbook(io.BytesIO(b"".join(response.streaming_content))).active
    names, *rows = sheet.iter_rows()
    return [dict(zip((name.value for name in names), row, strict=True)) for row in rows]


def test_a_workbook_keeps_text_as_text_and_gives_the_rest_their_types(agent, clerk, manager):
    texts = ["00123", "1/2", "1E5", "=1+1", "{=1}", "http://example.org", "<r><t>x</t>&</r>"]
    for text in texts:
        decide(clerk, opened(agent, run_id=text))
    client = browser_of(manager)

    rows = read_workbook(client.get("/dashboard/handoffs.xlsx"))

    assert [(r["run_id"].value, r["run_id"].data_type) for r in rows[::-1]] == [
        (text, "s") for text in texts
    ]
    kinds = {"opened_at": datetime, "escalation_level": int, "awaiting_resume": bool}
    assert {name: type(rows[0][name].value) for name in kinds} == kinds
    whole = read_workbook(client.get("/dashboard/figures.xlsx"))[0]
    assert (whole["opened"].value, whole["attainment"].value) == (len(texts), 1)


def test_too_many_rows_for_a_workbook_are_refused_at_once(agent, manager, monkeypatch):
    monkeypatch.setattr(exports, "MOST_WORKBOOK_ROWS", 1)
    opened(agent), opened(agent)

    refusal = browser_of(manager).get("/dashboard/handoffs.xlsx")

    assert refusal.status_code == 422
    assert "export them as CSV" in refusal.text
