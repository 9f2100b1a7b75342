"""Another spelling or offset of a date never gets past a limit."""

import pytest

from roles_app.spec.conditions import parse

NOON = "'2027-07-01T12:00:00Z'"


@pytest.mark.parametrize(
    ("condition", "value", "answer"),
    [
        ("d > '2027-06-30'", "2027-07-01", True),
        ("d > '2027-06-30'", "2027-06-30", False),
        ("d > '2027-06-30'", "2027-05-01T09:00:00+02:00", False),
        ("d >= '2027-07-01'", "2027-07-01T09:00", True),
        ("d >= '2027-07'", "2027-07-15", True),
        ("d < '2028'", "2027-07-15", True),
        *(
            ("d > '2027-06-30'", other, None)
            for other in ("12/31/2027", "1 Dec 2027", "20271231", "2027-13-01", "27-12-31", "")
        ),
        ("d < '2027-06-30'", "2027-1-5", None),
        ("d <= '2027-06-30'", "2027-06-30T10:00", None),
        ("d >= '2027-07-01'", "2027-06-30T23:00:00-05:00", None),
        ("d > '06/30/2027'", "01/01/2028", None),
        (f"d > {NOON}", "2027-07-01T09:00:00-05:00", True),
        (f"d > {NOON}", "2027-07-01 13:00:00Z", True),
        (f"d > {NOON}", "2027-07-01T12:00:00.5Z", True),
        (f"d > {NOON}", "2027-07-01T13:00:00+02:00", False),
        (f"d > {NOON}", "0001-01-01T00:00:00+14:00", False),
        (f"d == {NOON}", "2027-07-01T14:00:00+02:00", True),
        ("d in ['2027-12-25']", "2027-12-25T09:00:00Z", None),
        ("d == '2027-12-25'", "25 December 2027", None),
        ("d == '2027-12-25'", "12/25/27", None),
        ("d == '2027-12-25'", "2027-12-24", False),
        ("d == 'never'", "2027-12-24", False),
        ("d == '2027-0042'", "2027-0043", False),
        ("d < '09:00'", "8:30", None),
        ("d < '09:00'", "08:30:00", True),
        ("d > '17:00'", "17:00:00", False),
    ],
)
def test_dates_compare_as_dates_or_not_at_all(condition, value, answer):
    assert parse(condition).evaluate({"d": value}).value is answer
