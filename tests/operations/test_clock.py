"""No clock's step or skew stops the sweep, brings a fallback early or records a breach."""

import time
from datetime import UTC, datetime, timedelta

import pytest

from handoffs import clock, periodic
from handoffs.actions import timekeeping
from handoffs.actions.resuming import resume_handoff
from handoffs.actions.sweeping import sweep
from handoffs.actions.timekeeping import accept_clock, keep_time
from handoffs.models import Handoff, Site
from handoffs.queries.site import site_state, sweep_has_stalled
from roles_app.site.operations import faults
from roles_app.site.processes import jobs
from tests.cast import REFUND, ago, apply, caller, make_agent, opened
from tests.handoffs.racing import events
from tests.handoffs.test_timers import FALLBACK
from tests.harness import eventually, handrail
from tests.harness.faults import FakeClock

DAY = 86_400


def error():
    """Of Handrail's time, in whole minutes."""
    return round((clock.now().timestamp() - time.time()) / 60)


@pytest.fixture
def step_database(db, monkeypatch):
    read = timekeeping._READ
    monkeypatch.setattr(clock, "zero", clock.zero)
    monkeypatch.setattr(timekeeping, "_last_offset", None)
    keep_time()
    sweep()

    def step(seconds):
        stepped = f"clock_timestamp() + interval '{seconds} s'"
        monkeypatch.setattr(timekeeping, "_READ", read.replace("clock_timestamp()", stepped))
        keep_time()

    return step


def test_processes_whose_clocks_step_keep_sweeping_and_keep_the_databases_time(
    make_stack, api, agent, clerk, tmp_path
):
    fake = FakeClock(tmp_path / "clock")
    fake.step_to(DAY)
    stack = make_stack(["web", "sweeper", "beat"], fake.env)
    stack.wait_for_sweep()
    handoff = opened(agent)
    for seconds in (-DAY, 2 * DAY):
        fake.step_to(seconds)
        later = clock.now() + timedelta(seconds=2)
        eventually(lambda later=later: site_state().swept_at > later)
        assert abs(site_state().swept_at - datetime.now(UTC)) < timedelta(minutes=1)
    assert (
        api(clerk, stack).post(f"/handoffs/{handoff.id}/decision", {"outcome": "approve"})
    ).is_success
    handoff.refresh_from_db()
    assert (handoff.sla_result, 0 < handoff.decide_seconds < 600) == ("met", True)
    fresh = api(agent, stack).post("/handoffs", {"kind": "approve-refund", "payload": REFUND})
    assert Handoff.objects.get(id=fresh.data["id"]).opened_at <= clock.now()
    assert "s ahead of the database" in handrail("doctor", env=fake.env, check=False).stdout


@pytest.mark.parametrize("seconds", [DAY, -DAY, 600])
def test_a_step_of_the_databases_clock_moves_no_deadline(step_database, agent, seconds):
    handoff = opened(agent)
    step_database(seconds)
    sweep()
    assert (error(), events(handoff), sweep_has_stalled()) == (0, ["opened"], False)
    assert [fault.type for fault in faults.find(faults.clocks)] == ["clock_stepped"]

    clock.zero, timekeeping._last_offset = 0, None  # a process that starts now
    keep_time()
    assert error() == 0
    step_database(0)
    assert (error(), faults.find(faults.clocks)) == (0, [])


def test_a_step_is_worked_off_slowly_or_accepted_at_once_as_downtime(step_database):
    apply(FALLBACK)
    handoff = opened(make_agent("bot", "drafts", ["writer"]), "check-draft", {"text": "Hello"})
    step_database(DAY)
    before = site_state().clock_offset
    sweep()
    assert site_state().clock_offset - before == pytest.approx(0.0005)
    assert accept_clock(actor="test") == pytest.approx(DAY, abs=60)
    keep_time()
    sweep()
    assert (error(), events(handoff)[-1]) == (DAY // 60, "grace_given")


def test_a_machine_that_was_paused_catches_up_and_moves_nobody_else(step_database):
    clock.zero -= 3600
    keep_time()
    assert (error(), site_state().clock_offset) == (0, 0)


def test_time_that_the_machine_slept_through_has_really_passed(step_database, monkeypatch):
    slept = timekeeping._slept()
    monkeypatch.setattr(timekeeping, "_slept", lambda: slept + 3600)
    step_database(3600)
    assert (error(), site_state().clock_offset) == (60, 0)


def test_a_sweep_in_the_future_is_no_sweep_so_no_fallback_says_yes(db):
    apply(FALLBACK)
    bot = make_agent("bot", "drafts", ["writer"])
    with ago(hours=1):
        handoff = opened(bot, "check-draft", {"text": "Hello"})
    Site.objects.create(
        id=1, swept_at=clock.now() + timedelta(hours=1), recovered_at=clock.now() - timedelta(2)
    )
    resume_handoff(handoff.id, actor=caller(bot))
    assert (events(handoff)[-1], sweep_has_stalled()) == ("grace_given", True)


def test_a_pile_of_ticks_runs_a_job_once_and_a_failing_job_stops_no_other(db, monkeypatch):
    monkeypatch.setattr(periodic, "JOBS", {})
    monkeypatch.setattr(jobs.time, "monotonic", lambda: now)
    now, runs = 0, []

    @periodic.every(1, queue="sweeps")
    def failing():
        raise ValueError

    @periodic.every(3, queue="sweeps")
    def counting():
        runs.append(now)

    runner = jobs.Runner()
    for now in (0, 1, 2, 2, 2, 3, 4, 5, 500, 500):  # noqa: B007
        runner.tick("sweeper")
    assert runs == [2, 5, 500]


def test_a_job_that_follows_changes_rests_until_there_is_one(db, monkeypatch):
    monkeypatch.setattr(periodic, "JOBS", {})
    monkeypatch.setattr(periodic, "changed_at", 0)
    monkeypatch.setattr(jobs.time, "monotonic", lambda: now)
    runs, runner = [], None
    periodic.every(10, queue="sweeps", follows_changes=True)(lambda: runs.append(now))
    for now in range(90):
        runner = runner or jobs.Runner()
        if now == 65:
            periodic.note_newest_event(-1)
        runner.tick("sweeper")
    assert runs == [9, 19, 49, 65, 75, 85]
