from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from random import Random
from zoneinfo import ZoneInfo

import pytest
from django.db import connection

from handoffs import clock
from handoffs.actions.versions import set_site_hours
from handoffs.domain.calendars import Calendar
from roles_app.conduct.cron import next_occurrence, occurrences
from roles_app.conduct.models import Firing
from roles_app.conduct.scheduling import MOST_CAUGHT_UP, fire_due_behaviors
from roles_app.models import InboxItem, Restore
from tests.cast import ago, apply, make_agent
from tests.conduct.helpers import delivered
from tests.conduct.specs import ticking
from tests.gate.helpers import ok
from tests.harness import eventually

NEW_YORK = "America/New_York"


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def apply_at(when, text):
    with clock.pretend(utc(when)):
        apply(text)


def tick(when):
    with clock.pretend(utc(when)):
        fire_due_behaviors()
    return sorted(due[5:16] for due in delivered("due_at"))


@pytest.mark.parametrize(
    ("cron", "start", "expected"),
    [
        ("30 2 * * *", "2027-03-13T00:00", ["03-13 07:30", "03-14 07:30", "03-15 06:30"]),
        ("0,30 2 * * *", "2027-03-14T00:00", ["03-14 07:00", "03-14 07:30", "03-15 06:00"]),
        ("30 1 * * *", "2027-11-06T00:00", ["11-06 05:30", "11-07 05:30", "11-08 06:30"]),
        ("30 * * * *", "2027-11-07T05:00", ["11-07 05:30", "11-07 06:30", "11-07 07:30"]),
        ("@hourly", "2027-03-14T05:30", ["03-14 06:00", "03-14 07:00", "03-14 08:00"]),
        ("0 9 * * mon-fri", "2027-01-08T14:00", ["01-11 14:00", "01-12 14:00", "01-13 14:00"]),
    ],
)
def test_cron_neither_skips_nor_repeats_at_a_clock_change(cron, start, expected):
    at = utc(start)
    assert [f"{(at := next_occurrence(cron, NEW_YORK, at)):%m-%d %H:%M}" for _ in "abc"] == expected


@pytest.mark.parametrize(
    ("zone", "day"),
    [
        *((NEW_YORK, day) for day in ("2027-03-14", "2027-11-07")),
        *(("America/Santiago", day) for day in ("2027-04-04", "2027-09-05")),  # at midnight
        *(("Australia/Lord_Howe", day) for day in ("2027-04-04", "2027-10-03")),  # by half an hour
    ],
)
def test_cron_agrees_with_a_walk_along_the_clock(zone, day):
    random, tz = Random(day + zone), ZoneInfo(zone)
    ticks = [utc(day) + timedelta(minutes=15 * n) for n in range(-300, 300)]
    for _ in range(40):
        minutes = random.sample([0, 15, 30, 45], random.randint(1, 3))
        hours = random.choice([None, *(random.sample([23, 0, 1, 2, 3], n) for n in (1, 1, 2))])
        cron = " ".join(",".join(map(str, part or "*")) for part in (minutes, hours, *[None] * 3))
        if hours:
            on_the_wall = (at for at in ticks if at.minute in minutes and at.hour in hours)
            due = {at.replace(tzinfo=tz).astimezone(UTC) for at in on_the_wall}
        else:
            due = {at for at in ticks if at.astimezone(tz).minute in minutes}
        change = next(
            at for at in ticks if at.astimezone(tz).dst() != ticks[0].astimezone(tz).dst()
        )
        for after in (change + timedelta(minutes=15 * n) for n in random.sample(range(-8, 8), 5)):
            expected = min(at for at in due if at > after)
            assert next_occurrence(cron, zone, after) == expected, (cron, after.astimezone(tz))


def test_catching_up_gives_the_tail_of_a_walk_through_every_occurrence():
    random = Random(3)
    for _ in range(40):
        cron = random.choice(["*/20 * * * *", "30 1 * * *", "0,30 0-3 * * *", "15 2 * * *"])
        start = utc(random.choice(["2027-03-10", "2027-11-03"]))
        walk = [next_occurrence(cron, NEW_YORK, start)]
        until = walk[0] + timedelta(minutes=random.randint(0, 9000))
        while (following := next_occurrence(cron, NEW_YORK, walk[-1])) <= until:
            walk.append(following)
        assert occurrences(cron, NEW_YORK, walk[0], until, 3) == walk[-3:], (cron, until)


def test_each_occurrence_fires_once_also_after_downtime(db):
    apply_at("2027-02-01T08:30", ticking("0 9 * * *", time_zone="Europe/Oslo"))
    assert tick("2027-02-02T07:59") == []
    assert tick("2027-02-02T08:00") == tick("2027-02-02T08:01") == ["02-02T08:00"]
    assert tick("2027-02-04T12:00") == ["02-02T08:00", "02-03T08:00", "02-04T08:00"]


def test_a_long_downtime_is_caught_up_in_part_and_says_so(db):
    apply_at("2026-02-01T00:00", ticking("* * * * *"))
    fired = tick("2027-02-01T12:00:30")
    assert (len(fired), fired[-1]) == (MOST_CAUGHT_UP, "02-01T12:00")
    assert Firing.objects.get(status="skipped").due_at == utc("2026-02-01T00:01")


def test_a_new_version_keeps_an_unchanged_schedule_and_drops_an_old_one(db):
    apply_at("2027-02-01T00:00", ticking("0 9 * * *"))
    tick("2027-02-01T08:00")
    apply_at("2027-02-01T09:30", ticking("0 9 * * *", parameters={"loud": True}))
    assert tick("2027-02-01T09:31") == ["02-01T09:00"]
    apply_at("2027-02-01T10:00", ticking("0 11 * * *"))
    assert tick("2027-02-02T10:00") == ["02-01T09:00", "02-01T11:00"]


def test_a_schedule_without_a_zone_follows_the_sites(db):
    apply_at("2027-02-01T00:00", ticking("0 9 * * *"))
    tick("2027-02-01T01:00")
    set_site_hours(Calendar(time_zone=NEW_YORK), actor="test")
    assert (tick("2027-02-01T02:00"), tick("2027-02-01T15:00")) == ([], ["02-01T14:00"])


def test_a_schedule_for_meetings_fires_only_during_one(db, api):
    apply_at("2027-02-01T08:59", ticking("0 * * * *", context="meeting"))
    assert tick("2027-02-01T09:00") == []
    with clock.pretend(utc("2027-02-01T09:30")):
        bot = api(make_agent("bot", "tower", ["ringer"]))
        ok(bot.post("/events", {"event": "started", "context": "meeting"}), 201)
    assert tick("2027-02-01T10:00") == ["02-01T10:00"]


def test_what_fell_due_before_a_restore_is_marked_as_possibly_done(db):
    apply_at("2027-02-01T00:00", ticking("0 9 * * *"))
    Restore.objects.create(at=utc("2027-02-01T12:00"))
    tick("2027-02-02T10:00")
    assert "02-02T09" in InboxItem.objects.get(restored=False).body
    assert "02-01T09" in InboxItem.objects.get(restored=True).body


def test_racing_ticks_fire_each_occurrence_once(transactional_db):
    def race(_):
        try:
            return tick("2027-02-01T00:10")
        finally:
            connection.close()

    apply_at("2027-02-01T00:00", ticking("* * * * *"))
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(race, range(6)))
    assert tick("2027-02-01T00:10") == [f"02-01T00:{minute:02}" for minute in range(1, 11)]


def test_two_beats_and_two_workers_catch_up_once_and_wake_the_agent(make_stack, api):
    with ago(days=3):
        apply(ticking(f"0 {(clock.now().hour + 12) % 24} * * *", time_zone="UTC"))
    agent = make_agent("bot", "tower", ["ringer"])
    stack = make_stack(["web", "courier", "courier2", "beat", "beat2"])
    items = ok(api(agent, stack).post("/inbox/lease", {"limit": 10}, wait=60))["items"]
    assert len(items) == 3
    with ago(days=1):
        apply(ticking(f"0 {(clock.now().hour + 11) % 24} * * *", time_zone="UTC"))
    eventually(lambda: len(delivered()) > 3)
    assert len(set(delivered("due_at"))) == len(delivered()) == 4
