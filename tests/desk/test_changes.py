"""A list's changes are told of the rows that they were made to."""

import pytest

from handoffs.pages.values.changes import changes

DESK, CHAIR, LAMP = ({"name": n, "price": p} for n, p in (("desk", 5), ("chair", 3), ("lamp", 1)))
CHEAPER, RUG = CHAIR | {"price": 2}, {"name": "rug", "price": 9}


@pytest.mark.parametrize(
    ("after", "told"),
    [
        ([CHEAPER, LAMP], ["removed row 1", "changed row 1 › Price"]),
        ([DESK, CHEAPER], ["changed row 2 › Price", "removed row 3"]),
        ([DESK, RUG, CHEAPER, LAMP], ["added row 2", "changed row 3 › Price"]),
        ([CHEAPER, RUG, LAMP], ["removed row 1", "changed row 1 › Price", "added row 2"]),
        ([DESK, RUG, LAMP], ["changed row 2 › Name", "changed row 2 › Price"]),
    ],
)
def test_a_changed_row_is_not_mistaken_for_its_neighbour(after, told):
    def said(row):
        verb = "changed" if row.before and row.after else "removed" if row.before else "added"
        return f"{verb} {row.label.removeprefix('Items › ')}"

    rows = changes({"items": [DESK, CHAIR, LAMP]}, {"items": after}).rows
    assert list(map(said, rows)) == told
