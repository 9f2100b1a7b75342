import random
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest

from handoffs.domain.calendars import WEEKDAYS, Calendar, OutOfReach
from handoffs.domain.hours import format_period, parse_days, parse_period, parse_week
from handoffs.domain.slas import Sla

MINUTE = timedelta(minutes=1)
at = datetime.fromisoformat


def calendar(hours, zone="UTC", **others):
    week = parse_week({days: periods.split() for days, periods in hours.items()})
    return Calendar(time_zone=zone, week=week, **others)


OFFICE = calendar({"mon-fri": "09:00-17:00"})
UNEVEN = {"mon, wed, fri": "09:00-17:00", "tue, thu": "10:00-16:00", "sat": "11:00-14:30"}


# The dates and figures are those of the tests of zendesk/biz, Intrepidd/working_hours,
# seppemans/businesstimedelta and Zammad. A model worked out the second and sixth deadlines from
# periods that those tests assert.
@pytest.mark.parametrize(
    ("hours", "start", "minutes", "due"),
    [
        (calendar(UNEVEN), "2006-01-04T14:30Z", 90, "2006-01-04T16:00Z"),
        (
            calendar(UNEVEN, dates=(date(2006, 1, 16), date(2006, 1, 18))),
            "2006-01-14T00:00Z",
            240,
            "2006-01-17T10:30Z",
        ),
        (OFFICE, "1991-11-15T14:00:42Z", 120, "1991-11-15T16:00:42Z"),
        (
            calendar({"mon": "07:00-12:00 13:00-18:00"}),
            "1991-11-11T05:00Z",
            360,
            "1991-11-11T14:00Z",
        ),
        (calendar({"mon": "00:00-24:00"}), "2014-04-07T23:59:30Z", 1, "2014-04-14T00:00:30Z"),
        (
            calendar({"sun": "09:00-17:00"}, "Europe/Paris"),
            "2020-03-28T23:00Z",
            60,
            "2020-03-29T08:00Z",
        ),
        (OFFICE, "2016-01-23T13:14Z", 120, "2016-01-25T11:00Z"),
        (OFFICE, "2016-01-22T09:00Z", 480, "2016-01-22T17:00Z"),
        (OFFICE, "2016-01-23T13:14Z", 720, "2016-01-26T13:00Z"),
        (
            calendar({"mon-fri": "09:00-12:00 13:00-18:00"}),
            "2016-01-18T09:00Z",
            2400,
            "2016-01-22T18:00Z",
        ),
        (
            calendar({"mon-fri": "08:00-18:00"}, "Europe/Berlin"),
            "2013-03-21T09:30Z",
            180,
            "2013-03-21T12:30Z",
        ),
    ],
)
def test_deadlines_agree_with_other_libraries(hours, start, minutes, due):
    assert hours.add(at(start), minutes * 60) == at(due)
    assert hours.between(at(start), at(due)) == minutes * 60


def test_a_warning_counts_working_time_and_does_not_fire_at_midnight():
    hours = calendar({"mon-fri": "08:00-18:00"})
    deadlines = Sla(id="s", team="t", within=4 * 3600).deadlines(at("2027-01-04T17:00Z"), hours)
    assert deadlines[:2] == (at("2027-01-05T10:00Z"), at("2027-01-05T11:00Z"))


@pytest.mark.parametrize("period", ["18:00-24:00", "18:00-00:00"])
def test_a_period_may_end_at_midnight(period):
    hours = calendar({"mon": period})
    assert hours.add(at("2027-01-04T00:00Z"), 6 * 3600) == at("2027-01-05T00:00Z")
    assert hours.add(at("2027-01-04T00:00Z"), 7 * 3600) == at("2027-01-11T19:00Z")


def test_the_search_for_working_time_is_bounded():
    with pytest.raises(OutOfReach):
        calendar({"mon": "09:00-09:01"}).add(at("2027-01-04T00:00Z"), 1000 * 3600)


@pytest.mark.parametrize(
    ("period", "day", "opens", "closes"),
    [
        ("00:00-08:00", "2027-03-14", "06:00", "13:00"),  # seven hours
        ("02:30-05:00", "2027-03-14", "08:30", "10:00"),  # 02:30 is skipped
        ("00:00-08:00", "2027-11-07", "05:00", "14:00"),  # nine hours
        ("01:30-05:00", "2027-11-07", "06:30", "11:00"),  # the first 01:30
    ],
)
def test_clock_changes_move_boundaries_and_minutes_stay_elapsed(period, day, opens, closes):
    periods = calendar({"sun": period}, "America/Chicago").periods(at(f"{day}T00:00Z"))
    assert next(periods) == (at(f"{day}T{opens}Z"), at(f"{day}T{closes}Z"))


def test_an_hour_skipped_before_midnight_loses_no_time():
    hours = calendar({"sat": "23:30-02:00", "sun": "00:00-08:00"}, "America/Nuuk")
    assert hours.between(at("2027-03-27T12:00Z"), at("2027-03-29T00:00Z")) == 8 * 3600


def test_public_holidays_stop_the_clock_across_the_new_year():
    hours = calendar({"mon-fri": "09:00-17:00"}, country="US")
    # New Year's Day 2028 is a Saturday, and is observed on the Friday before.
    assert hours.add(at("2027-12-30T16:00Z"), 2 * 3600) == at("2028-01-03T10:00Z")


def test_days_and_periods_are_read_as_people_write_them():
    assert parse_days("Fri – Monday") == [4, 5, 6, 0]
    assert parse_days("sat, Thurs") == [5, 3]
    assert format_period(parse_period(" 9:00 — 06:30 ")) == "09:00-06:30"


@pytest.mark.parametrize("text", ["9-17", "09:60-10:00", "24:00-01:00", "09:00-09:00", "9am-5pm"])
def test_a_faulty_period_is_refused(text):
    with pytest.raises(ValueError, match=text):
        parse_period(text)


CLOCK_CHANGES = [
    ("America/Chicago", "2027-03-14"),
    ("America/Chicago", "2027-11-07"),
    ("Europe/London", "2027-03-28"),
    ("Europe/London", "2027-10-31"),
    ("Australia/Lord_Howe", "2027-04-04"),  # by half an hour
    ("Australia/Lord_Howe", "2027-10-03"),
    ("America/Santiago", "2023-09-03"),  # at midnight
    ("America/Santiago", "2023-04-02"),
    ("America/Nuuk", "2027-03-28"),  # an hour before midnight
    ("Asia/Kathmandu", "2027-01-01"),
]


def wall_clock(zone, first, minutes):
    """The first minute at which each time shows. A skipped time keeps the offset before it."""
    shows, previous = {}, None
    for minute in range(minutes):
        wall = (first + minute * MINUTE).astimezone(zone).replace(tzinfo=None, fold=0)
        for skipped in range(1, (wall - previous) // MINUTE if previous else 0):
            shows[previous + skipped * MINUTE] = minute - 1 + skipped
        shows.setdefault(wall, minute)
        previous = wall
    return shows


def random_week(chance):
    edges = [*range(0, 4 * 60, 30), *range(0, 24 * 60, 95), 23 * 60 + 30]
    week = {
        day: [chance.sample(sorted(set(edges)), 2) for _ in range(chance.randrange(3))]
        for day in range(7)
    }
    week[chance.randrange(7)].append([chance.choice((0, 1320)), 1440])
    return week


@pytest.mark.parametrize(("zone", "change"), CLOCK_CHANGES)
def test_the_arithmetic_agrees_with_a_count_of_every_minute(zone, change):
    chance = random.Random(zone + change)
    first = datetime.combine(date.fromisoformat(change), time(), UTC) - timedelta(days=9)
    shows = wall_clock(ZoneInfo(zone), first, 20 * 1440)
    days = [first.date() + timedelta(days=n) for n in range(2, 17)]
    for _ in range(25):
        week, holidays = random_week(chance), chance.sample(days, chance.randrange(4))
        working = set()
        for day in set(days) - set(holidays):
            midnight = datetime.combine(day, time())
            for opens, closes in week[day.weekday()]:
                ends = (opens, closes + (1440 if closes < opens else 0))
                working.update(range(*(shows[midnight + end * MINUTE] for end in ends)))
        written = {
            WEEKDAYS[day]: " ".join("-".join(f"{m // 60}:{m % 60:02}" for m in p) for p in periods)
            for day, periods in week.items()
        }
        hours = calendar(written, zone, dates=tuple(holidays))
        for _ in range(8):
            start = chance.randrange(5 * 1440, 11 * 1440)
            end = chance.randrange(start, 15 * 1440)
            counted = [minute for minute in range(start, end) if minute in working]
            opened = first + start * MINUTE
            assert hours.between(opened, first + end * MINUTE) == 60 * len(counted), written
            for needed in {len(counted), chance.randint(0, len(counted))} - {0}:
                due = first + (counted[needed - 1] + 1) * MINUTE
                assert hours.add(opened, 60 * needed) == due, written
