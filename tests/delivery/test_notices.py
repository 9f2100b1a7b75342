"""Who is mailed about what, against a real SMTP server."""

import random
from datetime import timedelta
from itertools import pairwise

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from handoffs import clock, db
from handoffs.actions.alerts import raise_alert
from handoffs.actions.claims import reassign_handoff
from handoffs.actions.sweeping import sweep
from handoffs.delivery import health
from handoffs.delivery.mail_queue import queue_mail
from handoffs.delivery.models import FeedItem, Message
from handoffs.delivery.notices import choices, dispatch, feed
from handoffs.delivery.notices.groups import TOPICS, read_digest
from handoffs.models import Notice, Site
from tests.cast import REFUND, REFUNDS, ago, apply, caller, decide, make_user, opened
from tests.delivery.receivers import closed_port
from tests.delivery.support import tick
from tests.gate.office import Office
from tests.harness import browser_of


def subjects(smtp, user):
    return [mail["subject"] for mail in smtp.to(user)]


def send_titles(manager, *teams, on=True):
    for team in teams:
        choices.set_team_preferences(team, mail=TOPICS, send_titles=on, actor=caller(manager))


def test_a_lone_arrival_is_mailed_at_once_to_its_team_with_no_payload_value(
    smtp, settings, agent, clerk, teammate, outsider, manager
):
    make_user("left@example.org", "finance", is_active=False)
    handoff = opened(agent, run_id="customer-jones")
    tick()
    assert sorted(mail["to"] for mail in smtp.mails) == [clerk.email, teammate.email]
    [mail] = smtp.to(clerk)
    assert mail["subject"] == "New: Approve refund"
    assert mail["auto-submitted"] == "auto-generated"
    assert f"{settings.BASE_URL}/handoffs/{handoff.id}/" in mail.get_content()
    for value in ("A-1007", "Refund 420", "Arrived broken", "customer-jones"):
        assert value not in mail.raw


def test_each_step_of_an_sla_reaches_the_team_that_it_is_for(smtp, agent, clerk, lead, manager):
    opened(agent)
    for minutes in (0, 50, 61):
        with clock.pretend(clock.now() + timedelta(minutes=minutes)):
            sweep()
            tick()
    assert subjects(smtp, clerk) == [
        f"{heading}: Approve refund" for heading in ("New", "Due soon", "Overdue")
    ]
    assert subjects(smtp, lead) == ["Escalated to your team: Approve refund"]
    assert subjects(smtp, manager) == []


def test_an_assignment_reaches_that_person_and_an_alert_the_managers(
    smtp, agent, clerk, teammate, manager
):
    handoff = opened(agent)
    tick()
    smtp.mails.clear()
    reassign_handoff(handoff.id, actor=caller(clerk), person=teammate.email, reason="Yours")
    raise_alert("trial", about="x", message="The team controllers has nobody.")
    tick()
    assert {mail["to"]: mail["subject"] for mail in smtp.mails} == {
        teammate.email: "Assigned: Approve refund",
        manager.email: "Alert: The team controllers has nobody.",
    }


def test_500_handoffs_in_a_minute_are_two_mails_and_an_urgent_one_does_not_wait(smtp, agent, clerk):
    start = clock.now().replace(second=0)
    for second in range(0, 60, 3):
        with clock.pretend(start + timedelta(seconds=second)):
            for _ in range(25):
                opened(agent)
            if second == 30:
                opened(agent, priority="urgent")
            tick()
    assert subjects(smtp, clerk) == ["25 new: Approve refund", "New: Approve refund (urgent)"]
    with clock.pretend(start + timedelta(minutes=2)):
        tick()
    assert subjects(smtp, clerk)[2:] == ["475 new: Approve refund"]
    assert "And 470 more" in smtp.mails[-1].get_content()
    assert [entry.seen.count for entry in feed.page_of(caller(clerk)).entries] == [500, 1]


def test_however_notices_arrive_each_is_counted_once_and_mails_keep_their_distance(
    smtp, agent, clerk
):
    chance, now, total = random.Random(7), clock.now(), 0
    for _ in range(60):
        now += timedelta(seconds=chance.choice([0.1, 1, 20, 200]))
        with clock.pretend(now):
            for _ in range(chance.choice([0, 1, 1, 7])):
                kind = chance.choice([(), ("write-off", {"amount": 5})])
                opened(agent, *kind, priority=chance.choice(["urgent", "low", "normal"]))
                total += 1
            tick() if chance.random() < 0.7 else dispatch.dispatch()
    with clock.pretend(now + timedelta(minutes=5)):
        tick()
    messages = list(Message.objects.order_by("send_at"))
    assert len(smtp.mails) == len(messages) < total
    assert sum(group.count for each in messages for group in read_digest(each.digest)) == total
    counts = [read_digest(f"[{row.group}]")[0].count for row in FeedItem.objects.all()]
    assert sum(counts) == total
    for pace, gap in (("routine", 120), ("urgent", 30)):
        times = [each.send_at for each in messages if each.pace == pace]
        assert min(b - a for a, b in pairwise(times)) >= timedelta(seconds=gap)


def test_a_backlog_of_notices_becomes_a_few_rows(smtp, agent, clerk, teammate):
    handoff = opened(agent)
    db.query(
        """INSERT INTO handoffs_notice (at, topic, handoff_id, teams, dispatched)
        SELECT %s, 'arrival', %s, '{finance}', false FROM generate_series(1, 12000)""",
        [handoff.opened_at, handoff.id],
    )
    with CaptureQueriesContext(connection) as queries:
        dispatch.dispatch()
    assert not Notice.objects.filter(dispatched=False).exists()
    assert (FeedItem.objects.count(), Message.objects.count()) == (1, 2)
    assert len(queries) < 50


@pytest.mark.parametrize(
    ("team_wants", "person_wants", "mails"),
    [(True, None, 1), (False, None, 0), (True, False, 0), (False, True, 1)],
)
def test_a_persons_choice_beats_their_teams(
    smtp, agent, clerk, manager, team_wants, person_wants, mails
):
    topics = ["arrival"] if team_wants else ["breach"]
    choices.set_team_preferences("finance", mail=topics, send_titles=False, actor=caller(manager))
    mine = {"breach": False} if person_wants is None else {"arrival": person_wants}
    choices.set_preferences(mail=mine, hidden=[], actor=caller(clerk))
    opened(agent)
    tick()
    assert len(smtp.mails) == mails
    assert feed.unread_count(caller(clerk)) == 1


def test_a_title_goes_out_where_the_team_opts_in_as_text_and_is_never_stored(
    smtp, agent, clerk, manager
):
    send_titles(manager, "finance")
    opened(agent, payload=REFUND | {"order_id": "A-1\r\nBcc: x@example.org https://example.org/x"})
    tick()
    [mail] = smtp.mails
    assert (mail["subject"], mail.recipients) == ("New: Approve refund", [clerk.email])
    assert mail.get_content_type() == "text/plain"
    assert mail.get_content().splitlines()[0] == (
        "New: Approve refund — “Refund 420 on order A-1 Bcc: x＠example(.)org"
        " https: / /example(.)org/x”"
    )
    assert "Refund 420" not in str([*Message.objects.values(), *FeedItem.objects.values()])


@pytest.mark.parametrize("change", ["opted out", "left the team", "deactivated", "decided"])
def test_a_mail_that_waited_follows_what_is_true_when_it_is_sent(
    smtp, agent, clerk, manager, change
):
    send_titles(manager, "finance")
    handoff = opened(agent)
    smtp.refusal = "451 Later"
    tick()
    smtp.refusal = None
    if change == "opted out":
        send_titles(manager, "finance", on=False)
    elif change == "left the team":
        clerk.teams.clear()
    elif change == "deactivated":
        clerk.is_active = False
        clerk.save()
    else:
        decide(clerk, handoff)
    tick(minutes=2)
    assert ["A-1007" in mail.raw for mail in smtp.mails] == [False] * (change == "opted out")
    assert Message.objects.get().next_at is None


def test_old_news_of_what_has_ended_is_dropped(smtp, agent, clerk):
    with ago(days=3):
        decide(clerk, opened(agent))
    tick()
    assert (smtp.mails, feed.unread_count(caller(clerk))) == ([], 0)


def test_a_hold_keeps_mail_back_while_the_app_shows_notices(smtp, agent, clerk):
    Site.objects.update_or_create(id=1, defaults={"held_since": clock.now()})
    for hours in range(3):
        opened(agent)
        tick(hours=hours)
    assert smtp.mails == []
    assert feed.unread_count(caller(clerk))
    Site.objects.update(held_since=None)
    tick(hours=3)
    assert subjects(smtp, clerk) == ["3 new: Approve refund"]


def test_with_no_mail_server_notices_show_in_the_app_and_doctor_says_so(agent, clerk):
    opened(agent)
    tick()
    assert (feed.unread_count(caller(clerk)), Message.objects.count()) == (1, 0)
    [finding] = health.findings()
    assert "notices show in the app only" in finding.message


def test_after_an_outage_one_mail_says_how_things_stand(smtp, settings, agent, clerk):
    handoff = opened(agent)
    queue_mail(clerk.email, subject="Join", text="A link")
    with closed_port() as closed:
        settings.EMAIL_PORT = closed.getsockname()[1]
        for minutes in (0, 1, 2, 3, 4, 10, 50, 52, 54, 56, 58, 61):
            with clock.pretend(clock.now() + timedelta(minutes=minutes)):
                sweep()
                tick()
    settings.EMAIL_PORT = smtp.port
    tick(minutes=63)
    assert sorted(subjects(smtp, clerk)) == ["Join", "Overdue: Approve refund"]
    assert sum(mail.text.count(str(handoff.id)) for mail in smtp.to(clerk)) == 1
    tick(days=1)
    assert len(smtp.to(clerk)) == 2


def test_a_team_that_turns_assigned_off_is_not_mailed_it_unless_they_ask(
    smtp, agent, clerk, manager
):
    both = make_user("both@example.org", "finance", "support")
    choices.set_team_preferences("finance", mail=[], send_titles=False, actor=caller(manager))
    choices.set_preferences(mail={"assignment": True}, hidden=[], actor=caller(clerk))
    for person in (both, clerk):
        reassign_handoff(opened(agent).id, actor=caller(manager), person=person.email, reason="Go")
    tick()
    assert (subjects(smtp, both), subjects(smtp, clerk)) == ([], ["Assigned: Approve refund"])


def test_arrivals_on_a_short_sla_wait_less(smtp, agent, clerk):
    apply(REFUNDS.replace("60 min", "10 min"))
    for _ in range(2):
        opened(agent)
        tick()
    tick(seconds=31)
    assert subjects(smtp, clerk) == ["New: Approve refund"] * 2


def test_a_notice_names_the_tool_and_not_its_rule(smtp, api):
    office = Office(api)
    office.bot.call("pay-cash", {"amount": 5})
    tick()
    clerk = office.users["clerk"]
    [mail], page = smtp.to(clerk), browser_of(clerk).get("/notices/").text
    assert mail["subject"] == "New: Tool: pay-cash"
    assert "Tool: pay-cash" in page
    assert "matching" not in page + mail.text


def test_the_feed_does_not_call_what_was_sent_back_rejected(smtp, agent, clerk):
    handoff = opened(agent)
    tick()
    decide(clerk, handoff, "needs-info", rationale="Send the receipt")
    page = browser_of(clerk).get("/notices/").text
    assert "Sent back" in page
    assert "Rejected" not in page
