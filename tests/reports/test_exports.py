"""What an agent wrote stays text in a spreadsheet."""

import csv
import io
import itertools

import pytest

from handoffs.reports.exports import defuse, write_csv
from tests.cast import opened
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
]


@pytest.mark.parametrize("text", FORMULAS)
@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_no_cell_starts_a_formula_whichever_separator_the_spreadsheet_expects(text, separator):
    file = b"".join(write_csv([["id", text, text]])).decode("utf-8-sig")

    for row in csv.reader(io.StringIO(file, newline=""), delimiter=separator):
        assert not any(cell.strip(' \t\r\n"').startswith(tuple("=+-@＝")) for cell in row)


@pytest.mark.parametrize(
    "cell", ["A-1007", "clerk@example.org", "2027-01-04", "Fee; paid", -5, None]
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
