"""Ranges, half days, make-up working days and iCalendar files."""

from datetime import UTC, datetime, timedelta

import pytest
from click.testing import CliRunner

from roles_app import spec
from roles_app.site.commands import check
from roles_app.site.commands._reading import report_on
from tests.delivery.test_rotas import calendar as ics

SPEC = """
workflow: permits
calendars:
  office:
    time_zone: Europe/Berlin
    hours: {mon-fri: ["09:00-17:00"]}
    holidays: %s
default_calendar: office
agent_roles:
  - role_id: intake
    hitl_handoffs:
      - {handoff_id: check, payload_to_human: [id], resume_branch: go, sla_ref: Clerks - 8 h}
"""


def load(holidays):
    return spec.load((SPEC % holidays).encode(), name="permits")


def hours_on(report, *days):
    calendar = report.spec.calendars["office"]
    starts = (datetime.fromisoformat(day).replace(tzinfo=UTC) for day in days)
    return [calendar.between(start, start + timedelta(days=1)) / 3600 for start in starts]


def test_ranges_half_days_and_make_up_days_count_as_they_say():
    report = load(
        "{country: DE, subdivision: BE, dates: [2027-12-27 to 2027-12-29],"
        ' half_days: {2027-12-24: "09:00-12:30"}, working_days: [2027-12-18, 2027-01-01]}'
    )
    assert report.findings == ()
    days = [f"2027-12-{day}" for day in (18, 19, 24, 27, 29, 30)]
    assert hours_on(report, "2027-01-01", *days) == [8, 8, 0, 3.5, 0, 0, 8]


def test_a_file_beside_the_spec_is_stored_with_it(tmp_path):
    closure = ["UID:1", "DTSTART;VALUE=DATE:20270802", "DTEND;VALUE=DATE:20270804"]
    founding = ["UID:2", "DTSTART;VALUE=DATE:20200312", "RRULE:FREQ=YEARLY", "SUMMARY:Gründung"]
    (tmp_path / "days off.ics").write_bytes(ics(closure, founding))
    (file := tmp_path / "permits.yaml").write_text(SPEC % "{icalendar: days off.ics}")
    stored = spec.load(report_on(file).source.encode(), name="permits")
    assert hours_on(stored, "2027-08-02", "2027-08-03", "2027-08-04", "2030-03-12") == [0, 0, 8, 0]


@pytest.mark.parametrize(
    "holidays",
    [
        "{dates: [2027-12-29 to 2027-12-27]}",
        "{dates: [2027-01-01..2037-01-01]}",
        "{half_days: {2027-12-24: morning}}",
        "{half_days: {Christmas Eve: 09:00-12:00}}",
        "{dates: [2027-12-18], working_days: [2027-12-18]}",
        "{icalendar: missing.ics}",
    ],
)
def test_days_that_make_no_sense_are_errors(holidays):
    assert [error.line for error in load(holidays).errors] == [7]


def test_check_asks_for_a_subdivision_that_matters_and_prints_the_days_off(tmp_path):
    assert [warning.code for warning in load("{country: DE}").warnings] == ["no-subdivision"]
    assert load("{country: JP}").findings == load("{country: DE, subdivision: none}").findings == ()
    (file := tmp_path / "permits.yaml").write_text(SPEC % "{country: DE, subdivision: none}")
    printed = CliRunner().invoke(check.command, [str(file)]).output
    assert any(f"{datetime.now(UTC).year + n}-10-03  German Unity Day" in printed for n in (0, 1))
