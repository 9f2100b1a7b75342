"""The weekly mail."""

import pytest

from handoffs.delivery.models import Message, Preferences
from handoffs.reports.summaries import send_weekly_summary
from tests.cast import decide, make_user, opened
from tests.delivery.support import tick
from tests.reports.helpers import at, elsewhere
from tests.reports.history import set_zone

MONDAY = "2026-06-08T07:00+09:00"


@pytest.fixture
def _week(settings, agent, clerk, manager):
    settings.MAIL_CONFIGURED = True
    set_zone("Asia/Tokyo")
    for instant in ("2026-05-31T23:59+09:00", "2026-06-01T00:00+09:00", "2026-06-08T00:00+09:00"):
        with at(instant):
            decide(clerk, opened(agent))
    with at("2026-06-03T12:00+09:00"):
        opened(agent)


def send(instant=MONDAY):
    with at(instant):
        send_weekly_summary()
    return list(Message.objects.filter(subject__contains="week").order_by("to"))


@pytest.mark.usefixtures("_week")
def test_managers_get_last_weeks_figures_on_monday_morning(smtp):
    make_user("gone@example.org", is_manager=True, is_active=False)
    declined = make_user("declined@example.org", is_manager=True)
    Preferences.objects.create(user=declined, mail={"summary": False})

    assert send("2026-06-08T06:59+09:00") == []
    assert len(send()) == 1
    with at(MONDAY):
        tick()
    [mail] = [mail for mail in smtp.mails if "week" in mail["subject"]]

    assert mail.recipients == ["manager@example.org"]
    assert mail["subject"] == "Handrail's week: 1 Jun 2026 to 7 Jun 2026"
    assert "SLA attainment: 50% (100%)\nOpened: 2 (1)" in mail.text
    assert "/dashboard/?from=2026-06-01&to=2026-06-07" in mail.text
    assert "A-1007" not in mail.text


@pytest.mark.usefixtures("transactional_db", "_week")
def test_each_week_is_sent_once_however_many_ticks_race():
    for racer in [elsewhere(send) for _ in range(4)]:
        racer.result(60)

    assert len(send("2026-06-14T23:00+09:00")) == 1
    assert len(send("2026-06-17T12:00+09:00")) == 2


@pytest.mark.usefixtures("_week")
def test_a_week_is_not_used_up_while_there_is_no_mail_server(settings):
    settings.MAIL_CONFIGURED = False
    assert send() == []

    settings.MAIL_CONFIGURED = True
    assert len(send()) == 1


@pytest.mark.usefixtures("_week")
def test_nothing_is_sent_about_a_week_before_the_first_handoff():
    assert send("2026-05-27T12:00+09:00") == []
