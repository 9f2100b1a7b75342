"""Deadlines with holds, questions and extensions, against a count of each minute."""

import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from handoffs import clock
from handoffs.actions import holding, questions
from handoffs.actions.sweeping import sweep
from handoffs.domain.errors import Conflict
from tests.cast import apply, caller, decide, make_agent, make_user, opened

MINUTE = timedelta(minutes=1)
# Each starts shortly before the clocks change. Lord Howe's change by half an hour.
CHANGES = [
    ("America/Chicago", datetime(2027, 3, 14, 8, tzinfo=UTC)),
    ("Europe/Berlin", datetime(2027, 10, 31, 1, tzinfo=UTC)),
    ("Australia/Lord_Howe", datetime(2027, 4, 3, 15, tzinfo=UTC)),
]
HOURS = [(0, 5), (9, 12), (13, 17), (22, 24)]
WITHIN, MAX_HOLD, ESCALATE, EXPIRE = 600, 420, 90, 3000  # minutes
SPEC = f"""
workflow: nights
calendars:
  desk:
    time_zone: ZONE
    hours: {{mon-sun: ["00:00-05:00", "09:00-12:00", "13:00-17:00", "22:00-24:00"]}}
slas:
  desk: {{team: desk, within: {WITHIN} min, calendar: desk, max_hold: {MAX_HOLD} min,
         escalate: [{{after: {ESCALATE} min, to: leads}}], expire_after: {EXPIRE} min}}
agent_roles:
  - role_id: agent
    hitl_handoffs: [{{handoff_id: case, payload_to_human: [n], resume_branch: go, sla_ref: desk}}]
"""


class Count:
    """A clock that is wound on one minute at a time, and knows nothing of intervals."""

    def __init__(self, zone, now):
        self.zone, self.now = ZoneInfo(zone), now
        self.worked = self.stood = self.extended = self.questions = 0
        self.held_until = None
        self.reached = {}  # when each number of working minutes was complete

    def tick(self):
        hour = self.now.astimezone(self.zone).hour
        is_held = self.held_until is not None and self.now < self.held_until
        self.now += MINUTE
        if any(opens <= hour < closes for opens, closes in HOURS):
            if (is_held or self.questions) and self.stood < MAX_HOLD:
                self.stood += 1
            else:
                self.worked += 1
                self.reached[self.worked] = self.now

    def deadlines(self):
        """If nobody does anything more."""
        ahead = Count(self.zone.key, self.now)
        vars(ahead).update(vars(self), reached=dict(self.reached))
        due = WITHIN + self.extended
        while ahead.worked < due + EXPIRE:
            ahead.tick()
        return [ahead.reached[n] for n in (due * 3 // 4, due, due + EXPIRE)]


@pytest.mark.parametrize(("zone", "change"), CHANGES)
def test_deadlines_agree_with_a_count_of_each_minute(db, zone, change):
    apply(SPEC.replace("ZONE", zone))
    agent, user = make_agent("bot", "nights", ["agent"]), make_user("a@example.org", "desk")
    bot, clerk = caller(agent), caller(user)
    manager = caller(make_user("m@example.org", is_manager=True))
    held = 0
    for seed in range(6):
        rng, asked = random.Random(f"{zone} {seed}"), []
        count = Count(zone, change - rng.randrange(900) * MINUTE)
        with clock.pretend(count.now):
            handoff = opened(agent, "case", {"n": seed}, answers_questions=True)
        for step in range(10):
            for _ in range(rng.randrange(1, 240)):
                count.tick()
            with clock.pretend(count.now):
                act(rng, count, handoff.id, asked, bot, clerk, manager)
                sweep()
            handoff.refresh_from_db()
            found = [handoff.warn_at, handoff.due_at, handoff.expires_at]
            assert found == count.deadlines(), (seed, step)
            if not count.extended:
                assert handoff.breached_at == count.reached.get(WITHIN), (seed, step)
                assert handoff.escalation_level == (count.worked >= WITHIN + ESCALATE)
        with clock.pretend(count.now):
            decided = decide(user, handoff)
        assert decided.decide_seconds == count.worked * 60
        assert (decided.held_seconds or 0) == count.stood * 60
        held += count.stood
    assert held > MAX_HOLD


def act(rng, count, id, asked, bot, clerk, manager):
    verb = rng.choice(["hold", "hold", "end", "ask", "answer", "answer", "extend"])
    if verb == "hold":
        until = count.now + rng.randrange(1, 700) * MINUTE
        try:
            holding.hold_handoff(id, actor=clerk, reason="Outside", until=until)
        except Conflict:
            assert count.stood == MAX_HOLD or count.held_until > count.now
        else:
            count.held_until = until
    elif verb == "end":
        holding.end_hold(id, actor=clerk)
        count.held_until = None
    elif verb == "ask" and len(asked) < questions.MOST_OPEN:
        asked.append(questions.ask_question(id, actor=clerk, text="Why?").id)
    elif verb == "answer" and asked:
        questions.answer_question(id, asked.pop(rng.randrange(len(asked))), actor=bot, text="So.")
    elif verb == "extend":
        minutes = 4 * rng.randrange(1, 30)
        holding.extend_deadline(id, actor=manager, by=f"{minutes} min", reason="Granted")
        count.extended += minutes
    count.questions = len(asked)
