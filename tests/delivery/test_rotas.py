"""Who is told of new work: those on duty, and nobody who is away."""

import gzip
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread
from zoneinfo import ZoneInfo

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from handoffs import clock
from handoffs.actions.absences import go_away
from handoffs.delivery.models import FeedItem, Message, Rota
from handoffs.delivery.notices import rotas
from handoffs.delivery.notices.dispatch import dispatch
from handoffs.delivery.notices.groups import read_digest
from handoffs.domain import ical
from handoffs.models import Alert, Handoff
from tests.cast import caller, opened
from tests.harness import browser_of

PAGE = "/notices/teams/finance/rota/"
CLERK, TEAMMATE = "clerk@example.org", "teammate@example.org"


def calendar(*events):
    lines = (line for event in events for line in ("BEGIN:VEVENT", *event, "END:VEVENT"))
    return "\r\n".join(["BEGIN:VCALENDAR", "VERSION:2.0", *lines, "END:VCALENDAR", ""]).encode()


def shift(*lines, starts=-1):
    start = clock.now() + timedelta(hours=starts)
    return [f"UID:{hash(lines)}", f"DTSTART:{start:%Y%m%dT%H%M%SZ}", "DURATION:PT8H", *lines]


@pytest.fixture
def told(settings, agent, clerk, teammate):
    settings.MAIL_CONFIGURED = True

    def told():
        Message.objects.all().delete()
        dispatch()
        Message.objects.all().delete()
        opened(agent)
        dispatch()
        return sorted(Message.objects.values_list("to", flat=True))

    return told


def upload(manager, data):
    return browser_of(manager).post(PAGE, {"do": "file", "file": SimpleUploadedFile("r.ics", data)})


@pytest.mark.parametrize(
    "naming",
    ["ATTENDEE;CN=Cleo:MAILTO:Clerk@example.org", f"SUMMARY:[L1] {CLERK}", "SUMMARY:On - Cleo Ng"],
)
def test_new_work_is_announced_to_whoever_is_on_duty(told, manager, clerk, naming):
    clerk.name = "Cleo Ng"
    clerk.save()
    others = (
        shift(f"SUMMARY:{TEAMMATE}", starts=7),
        shift(f"SUMMARY:{TEAMMATE}", "STATUS:CANCELLED"),
    )
    assert upload(manager, b"\xef\xbb\xbf" + calendar(shift(naming), *others)).status_code == 302
    assert told() == [CLERK]
    assert not FeedItem.objects.filter(audience="finance").exists()
    assert f"On duty now:</strong> {CLERK}" in browser_of(manager).get(PAGE).text


def test_in_a_gap_the_whole_team_is_told(told, manager):
    upload(manager, calendar(shift(f"SUMMARY:{CLERK}", starts=2)))
    assert told() == [CLERK, TEAMMATE]
    assert "The rota has a gap now." in browser_of(manager).get(PAGE).text


def test_someone_who_is_away_is_not_told_even_on_their_shift(told, manager):
    upload(manager, calendar(shift(f"SUMMARY:{CLERK}")))
    go_away(CLERK, until=clock.now() + timedelta(days=1), actor=caller(manager))
    assert told() == [TEAMMATE]


@pytest.mark.parametrize("column", ["barred", "voters"])
def test_the_team_is_told_of_what_the_person_on_duty_cannot_decide(told, manager, agent, column):
    upload(manager, calendar(shift(f"SUMMARY:{CLERK}")))
    opened(agent)
    Handoff.objects.update(**{column: [CLERK]})
    opened(agent)
    dispatch()
    counts = {
        row.to: sum(g.count for g in read_digest(row.digest)) for row in Message.objects.all()
    }
    assert counts == {CLERK: 2, TEAMMATE: 1}


@pytest.mark.parametrize("packed", [bytes, gzip.compress])
def test_a_feed_that_fails_falls_back_to_the_team_and_says_so(told, manager, admin, packed):
    answers = [200, 503, 200]

    class Feed(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(answers.pop(0))
            self.end_headers()
            self.wfile.write(packed(calendar(shift(f"SUMMARY:{CLERK}"))))

    def refreshed():
        Rota.objects.update(next_at=clock.now())
        rotas.refresh_due()
        return told(), Alert.objects.filter(type=rotas.FAILING, resolved_at=None).count()

    with HTTPServer(("127.0.0.1", 0), Feed) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        form = {"do": "feed", "url": f"http://127.0.0.1:{server.server_port}/secret.ics"}
        assert browser_of(manager).post(PAGE, form).status_code == 403
        assert browser_of(admin).post(PAGE, form).status_code == 302
        assert refreshed() == ([CLERK], 0)
        assert refreshed() == ([CLERK, TEAMMATE], 1)
        page = browser_of(admin).get(PAGE).text
        assert "The feed answered 503." in page
        assert "secret.ics" not in page + Rota.objects.get().url
        assert refreshed() == ([CLERK], 0)
        server.shutdown()


def test_a_weekly_shift_keeps_its_hour_when_the_clocks_change():
    weekly = ["UID:1", "DTSTART;TZID=Europe/Berlin:20270301T090000", "RRULE:FREQ=WEEKLY"]
    weekly += [
        "DTEND;TZID=Europe/Berlin:20270301T170000",
        "EXDATE;TZID=Europe/Berlin:20270405T090000",
    ]
    start, end = datetime(2027, 3, 20, tzinfo=UTC), datetime(2027, 4, 13, tzinfo=UTC)
    found = ical.events_between(calendar(weekly), start, end, ZoneInfo("UTC"))
    assert [f"{e.start:%m-%d %H}" for e in found] == ["03-22 08", "03-29 07", "04-12 07"]


@pytest.mark.parametrize(
    "data",
    [
        b"name,start\nCleo,Monday",
        calendar(["DTSTART:20270301T090000Z"])[:-30],
        calendar(["DTSTART:Monday"]),
        calendar(["DTSTART:20270101T090000Z", "RRULE:FREQ=SECONDLY"]),
    ],
)
def test_a_file_that_cannot_be_used_is_refused(manager, clerk, data):
    assert upload(manager, data).status_code == 422
    assert not Rota.objects.exists()
