"""The sweep, the grace period before a fallback, and alerts."""

import tracemalloc
from datetime import UTC, datetime, timedelta

import pytest

from handoffs import clock
from handoffs.actions import timers
from handoffs.actions.monitoring import watch
from handoffs.actions.resuming import cancel_handoff, resume_handoff
from handoffs.actions.sweeping import sweep
from handoffs.actions.versions import set_site_hours
from handoffs.domain.calendars import Calendar
from handoffs.domain.hours import parse_week
from handoffs.models import Alert, Endpoint, Handoff, Notice, Site, Webhook
from tests.cast import ago, apply, caller, decide, make_agent, make_user, opened
from tests.handoffs.racing import events
from tests.handoffs.test_promises import FALLBACK
from tests.harness import eventually


def notices(handoff):
    return list(Notice.objects.filter(handoff=handoff).order_by("id").values_list("topic", "teams"))


def open_alerts():
    return list(Alert.objects.filter(resolved_at=None).values_list("key", flat=True))


def test_each_step_comes_at_its_time_and_tells_the_right_people(agent):
    handoff = opened(agent)
    for minutes, step in [(45, "warned"), (60, "escalated"), (180, "escalated"), (1020, "expired")]:
        at = handoff.opened_at + timedelta(minutes=minutes)
        with clock.pretend(at - timedelta(microseconds=1)):
            assert sweep() == 0
        with clock.pretend(at):
            assert (sweep(), events(handoff)[-1]) == (1, step)
    assert notices(handoff) == [
        ("arrival", ["finance"]),
        ("warning", ["finance"]),
        ("breach", ["finance"]),
        ("escalation", ["finance-leads"]),
        ("escalation", ["controllers"]),
    ]


def test_a_late_sweep_dates_the_breach_at_the_deadline(agent, clerk):
    with ago(hours=5):
        handoff = opened(agent)
    decided = decide(clerk, handoff)
    assert (decided.breached_at, decided.sla_at) == (handoff.due_at, handoff.due_at)
    assert (decided.sla_result, decided.escalation_level) == ("breached", 2)


def test_cancelling_clears_the_queue_and_the_timers(api, agent, clerk):
    with ago(hours=30):
        handoff = opened(agent)
        for _ in range(2):
            cancelled = cancel_handoff(handoff.id, actor=caller(agent))
    assert (sweep(), cancelled.sla_result) == (0, None)
    assert api(clerk).get("/queue").data["items"] == []
    assert events(handoff) == ["opened", "cancelled"]


def test_a_handoff_that_fails_is_postponed_and_blocks_no_other(agent, monkeypatch):
    with ago(hours=2):
        broken, sound = opened(agent), opened(agent)
    breach = timers._breach
    monkeypatch.setattr(
        timers, "_breach", lambda c: 1 / 0 if c.handoff.id == broken.id else breach(c)
    )
    sweep()
    assert (events(broken), events(sound)[-1]) == (["opened"], "escalated")
    monkeypatch.undo()
    with ago(minutes=-1):
        sweep()
    assert events(broken) == events(sound)


def test_the_sweeps_memory_does_not_grow_with_the_number_of_large_handoffs(agent):
    Endpoint.objects.create(agent=agent, url="http://127.0.0.1:9/", secret="unused")
    with ago(hours=20):
        for _ in range(20):
            opened(agent, context="x" * 200_000)
    tracemalloc.start()
    sweep()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert Webhook.objects.count() == 60
    assert peak < 60 * 200_000


@pytest.fixture
def permits(db):
    apply("""
        workflow: permits
        agent_roles:
          - role_id: intake
            hitl_handoffs:
              - handoff_id: look
                payload_to_human: [a]
                resume_branch: go
                sla_ref: Clerks - 480 min (1 business day)
    """)
    return make_agent("bot", "permits", ["intake"])


def test_with_no_escalation_a_breach_tells_the_team_and_the_managers(permits):
    with ago(days=9):
        handoff = opened(permits, "look", {"a": 1})
    sweep()
    assert notices(handoff)[-1] == ("breach", ["clerks", "managers"])


def test_a_change_of_the_sites_hours_counts_only_for_later_handoffs(permits):
    with clock.pretend(datetime(2027, 1, 8, 16, tzinfo=UTC)):  # a Friday
        before = opened(permits, "look", {"a": 1})
        set_site_hours(Calendar(week=parse_week({"mon-sun": ["08:00-20:00"]})), actor="test")
        after = opened(permits, "look", {"a": 1})
    assert before.due_at == datetime(2027, 1, 11, 16, tzinfo=UTC)
    assert after.due_at == datetime(2027, 1, 9, 12, tzinfo=UTC)
    reviewer = make_user("c@example.org", "clerks")
    with clock.pretend(after.due_at):
        assert [decide(reviewer, h).decide_seconds / 3600 for h in (before, after)] == [1, 8]


@pytest.fixture
def missed(db):
    """A handoff whose fallback fell due while nothing was running."""
    apply(FALLBACK)
    bot = make_agent("bot", "drafts", ["writer"])
    with ago(hours=1):
        sweep()
        return opened(bot, "check-draft", {"text": "Hello"}), bot


@pytest.mark.parametrize("first", ["sweep", "resume"])
def test_after_downtime_reviewers_get_a_grace_period_before_a_fallback(missed, first, settings):
    handoff, bot = missed
    sweep() if first == "sweep" else resume_handoff(handoff.id, actor=caller(bot))
    assert events(handoff)[-1] == "grace_given"
    settings.DOWNTIME_SECONDS = 600
    for minutes, status in [(0, "pending"), (7, "pending"), (14, "pending"), (16, "accepted")]:
        with ago(minutes=-minutes):
            sweep()
        assert Handoff.objects.get().status == status


def test_nothing_expires_while_the_site_is_held(agent):
    Site.objects.create(id=1, held_since=clock.now())
    with ago(hours=20):
        handoff = opened(agent)
    sweep()
    assert events(handoff)[-1] == "escalated"
    Site.objects.update(held_since=None)
    with ago(minutes=-2):
        sweep()
    assert events(handoff)[-1] == "expired"


def test_an_acceptance_that_nobody_resumes_raises_an_alert_until_it_is(stack, agent, clerk):
    with ago(minutes=16):
        handoff = decide(clerk, opened(agent))
    assert eventually(open_alerts) == [f"unresumed:{agent.id}"]
    resume_handoff(handoff.id, actor=caller(agent))
    eventually(lambda: not open_alerts())


def test_the_managers_are_alerted_when_the_last_member_leaves(stack, agent, clerk):
    opened(agent)
    watch()
    assert open_alerts() == []
    clerk.teams.clear()
    assert eventually(open_alerts) == ["unstaffed:finance"]
    watch()
    assert Notice.objects.get(topic="alert").teams == ["managers"]
    clerk.teams.add("finance")
    eventually(lambda: not open_alerts())


def test_the_managers_are_alerted_to_a_quorum_that_cannot_be_reached(agent, clerk):
    opened(agent, "write-off", {"amount": 1})
    watch()
    assert "need 2 approvals" in Alert.objects.get(resolved_at=None).message
    make_user("second@example.org", "finance")
    watch()
    assert open_alerts() == []
