"""iCalendar files as people save, join and edit them."""

from datetime import UTC, datetime
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pytest

from handoffs.delivery.notices.rotas import working
from handoffs.domain import ical
from tests.delivery.test_rotas import calendar
from tests.spec.test_holidays import load

MONDAY = ["UID:a", "DTSTART:20300304T080000Z", "DURATION:PT8H", "SUMMARY:Zoë Ray"]
TUESDAY = ["UID:b", "DTSTART:20300305T080000Z", "DURATION:PT8H", "SUMMARY:Ann"]
CLEAN = calendar(MONDAY, TUESDAY)


def read(data):
    start, end = (datetime(2030, month, 1, tzinfo=UTC) for month in (3, 4))
    return ical.events_between(data, start, end, ZoneInfo("UTC"))


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.replace(b"UID:b", b"UID:a"),
        CLEAN.replace(b"\r\n", b" \r\n"),
        CLEAN.replace(b"\r\n", b"\r"),
        CLEAN.replace(b" Ray", b" \r\n Ray"),
        calendar(MONDAY) + calendar(TUESDAY),
    ],
    ids=["a copied event", "trailing spaces", "CR", "folded after a space", "two files joined"],
)
def test_a_file_saved_in_another_way_has_the_same_events(data):
    assert [(each.start.day, each.summary) for each in read(data)] == [(4, "Zoë Ray"), (5, "Ann")]


def test_a_later_version_of_an_event_replaces_it():
    assert [e.summary for e in read(calendar(MONDAY, ["UID:a", "SEQUENCE:1", *TUESDAY[1:]]))] == [
        "Ann"
    ]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (CLEAN.decode().encode("cp1252"), "UTF-8"),
        (calendar(["DTSTART;TZID=Office:20300304T080000"]), "time zone 'Office'"),
        (calendar([*MONDAY, "RRULE:FREQ=DAILY;INTERVAL=0"]), "INTERVAL"),
        (calendar([*MONDAY, "RRULE:FREQ=HOURLY;BYSETPOS=2"]), "BYSETPOS"),
        (CLEAN + CLEAN[:-20], "cut short"),
        (calendar(["DTSTART:20000101T000000Z", "RRULE:FREQ=HOURLY"]), "250,000 times"),
    ],
    ids=["encoding", "zone", "endless", "never", "cut", "dense"],
)
def test_a_file_that_would_be_misread_is_refused_with_the_cause(data, cause):
    with pytest.raises(ical.BadCalendar, match=cause):
        read(data)


@pytest.mark.parametrize(
    "rule",
    [
        "FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=30",
        "FREQ=MONTHLY;BYDAY=MO;BYSETPOS=6",
        "FREQ=WEEKLY;BYDAY=MO;BYSETPOS=2;COUNT=3",
        "FREQ=DAILY;INTERVAL=7;BYDAY=TU;UNTIL=20310101T000000Z",
        "FREQ=HOURLY;BYMONTH=4;BYMONTHDAY=31",
    ],
)
def test_a_rule_that_never_matches_is_refused(rule):
    with pytest.raises(ical.BadCalendar, match="never"):
        read(calendar([*MONDAY, f"RRULE:{rule}"]))


def test_a_time_zone_whose_rule_never_matches_is_refused():
    zone = (
        "BEGIN:VTIMEZONE\nTZID:Odd\nBEGIN:STANDARD\nDTSTART:16010101T030000\n"
        "TZOFFSETFROM:+0200\nTZOFFSETTO:+0100\nRRULE:FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=30\n"
        "END:STANDARD\nEND:VTIMEZONE\nEND:VCALENDAR"
    )
    data = calendar(["DTSTART;TZID=Odd:20300304T080000"]).replace(b"END:VCALENDAR", zone.encode())
    with pytest.raises(ical.BadCalendar, match="never"):
        read(data)


@pytest.mark.parametrize(
    ("rule", "days"),
    [
        ("FREQ=DAILY;INTERVAL=7;BYDAY=MO;UNTIL=20300312T000000Z", [4, 11]),
        ("FREQ=MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-1", [4, 29]),
        ("FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=29;BYDAY=MO", [4]),
    ],
)
def test_a_rule_that_seldom_matches_is_read(rule, days):
    assert [each.start.day for each in read(calendar([*MONDAY, f"RRULE:{rule}"]))] == days


@pytest.mark.parametrize("ending", ["COUNT=5", "UNTIL=20000102T000000Z", "UNTIL=20000102"])
def test_a_dense_rule_that_ended_long_ago_is_no_obstacle(ending):
    old = ["UID:old", "DTSTART:20000101T000000Z", f"RRULE:FREQ=HOURLY;{ending}"]
    assert len(read(calendar(old, MONDAY))) == 1


def test_someone_who_declined_a_shift_does_not_have_it():
    declined = "ATTENDEE;PARTSTAT=DECLINED:mailto:zoe@example.org"
    (shift,) = read(calendar([*MONDAY, declined, "ATTENDEE:mailto:ann@example.org"]))
    assert shift.attendees == ["ann@example.org"]


@pytest.mark.parametrize("answer", ["DECLINED", "DELEGATED"])
@pytest.mark.parametrize("title", ["Zoe Ray", "zoe@example.org"])
def test_a_title_does_not_give_a_shift_to_someone_who_gave_it_up(answer, title):
    zoe = SimpleNamespace(name="Zoe Ray", email="zoe@example.org")
    lines = [f"SUMMARY:{title}", f"ATTENDEE;PARTSTAT={answer}:mailto:zoe@example.org"]
    assert working(*read(calendar([*MONDAY[:3], *lines])), [zoe]) == []


@pytest.mark.parametrize("name", ["Zoe\u0308 Ray", "Zoë\u00a0Ray"])
def test_a_name_matches_however_its_accents_and_spaces_are_encoded(name):
    for title, own in (name, "Zoë Ray"), ("Zoë Ray", name):
        zoe = SimpleNamespace(name=own, email="zoe@example.org")
        assert working(*read(calendar([*MONDAY[:3], f"SUMMARY:{title}"])), [zoe]) == [zoe]


def test_an_empty_holiday_file_is_an_error():
    assert [each.code for each in load('{icalendar: ""}').errors] == ["bad-holidays"]
