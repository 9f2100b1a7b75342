"""A runaway agent, and the alerts about agents."""

import pytest

from handoffs.actions.monitoring import watch
from handoffs.actions.resuming import resume_handoff
from handoffs.actions.sweeping import sweep
from handoffs.delivery.notices.dispatch import dispatch
from handoffs.models import Alert, Handoff
from tests.cast import ago, caller, decide, opened
from tests.gate.helpers import ruling, vote
from tests.gate.office import Office
from tests.harness import browser_of


@pytest.fixture(autouse=True)
def _small_surges(settings):
    settings.SURGE_HANDOFFS = 8


def alerts(type):
    watch()
    return list(Alert.objects.filter(type=type, resolved_at=None))


def whole_queue(desk, limit):
    page = desk.get("/queue", limit=limit).data
    items = page["items"]
    while page["next"]:
        page = desk.get("/queue", limit=limit, cursor=page["next"]).data
        items += page["items"]
    return [item["id"] for item in items]


def test_a_surge_raises_an_alert_and_comes_after_others_work(api, agent, rival, clerk):
    flood = [opened(agent, priority="urgent") for _ in range(55)]
    real = [opened(rival, priority=priority) for priority in ("high", "normal", "low")]
    [alert] = alerts("surge")
    assert "refund-bot" in alert.message
    flood.append(opened(agent, priority="high"))
    for limit in (2, 3, 50):
        assert whole_queue(api(clerk), limit) == [str(each.id) for each in real + flood]
    browser = browser_of(clerk)
    first_page = browser.get("/").text
    assert str(real[-1].id) in first_page
    assert "after other agents" in first_page
    assert str(real[0].id) in browser.post("/handoffs/next/").url


def test_a_surge_lasts_until_most_of_it_has_gone(api, agent, rival, clerk):
    with ago(minutes=11):
        flood = [opened(agent, priority="urgent") for _ in range(8)]
    real = opened(rival)
    assert alerts("surge") == []
    flood += [opened(agent, priority="urgent") for _ in range(8)]
    assert len(alerts("surge")) == 1
    for handoff in flood[3:]:
        decide(clerk, handoff)
    assert len(alerts("surge")) == 1
    decide(clerk, flood[2])
    assert alerts("surge") == []
    assert whole_queue(api(clerk), 50)[2:] == [str(real.id)]


def test_a_large_backlog_is_a_surge_however_old(agent, settings):
    settings.SURGE_HANDOFFS = 1
    with ago(minutes=11):
        for _ in range(10):
            opened(agent)
    assert len(alerts("surge")) == 1


@pytest.mark.parametrize("tool", ["pay-cash", "ship"])
def test_equal_tool_calls_stop_asking_at_the_limit(api, settings, tool):
    settings.MAX_EQUAL_CALLS = 3
    bot = Office(api).bot
    calls = [bot.call(tool, {"amount": 5}) for _ in range(5)]
    assert [call["verdict"] for call in calls[:3]] == ["pending"] * 3
    assert {ruling(call) for call in calls[3:]} == {("deny", "asked_too_often")}
    assert Handoff.objects.count() == (0 if tool == "ship" else 3)
    assert bot.call(tool, {"amount": 6})["verdict"] == "pending"
    assert bot.call(tool, {"amount": 5}, run_id="other")["verdict"] == "pending"


def test_an_answer_makes_room_for_another_equal_call(api, settings):
    settings.MAX_EQUAL_CALLS = 1
    office = Office(api)
    vote(office.clerk, office.bot.call("pay-cash", {"amount": 5})["handoff"])
    assert office.bot.call("pay-cash", {"amount": 5})["verdict"] == "pending"


def test_a_dismissed_alert_about_unresumed_work_comes_back_and_lists_what_is_left(
    agent, clerk, manager
):
    with ago(minutes=20):
        first, second = (decide(clerk, opened(agent)) for _ in range(2))
    sweep()
    resume_handoff(first.id, actor=caller(agent))
    browser, [alert] = browser_of(manager), alerts("unresumed")
    listed = browser.get(alert.link).text
    assert str(second.id) in listed
    assert str(first.id) not in listed
    browser.post(f"/dashboard/alerts/{alert.id}/dismiss/")
    dispatch()
    feed = browser.get("/notices/").text
    assert "Dismissed" in feed
    assert "Resolved" not in feed
    assert len(alerts("unresumed")) == 1
    resume_handoff(second.id, actor=caller(agent))
    assert alerts("unresumed") == []
