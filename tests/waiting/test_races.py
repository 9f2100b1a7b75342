"""Both contenders wait for the handoff's lock, and each goes first in turn."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import partial

import pytest
from django.db import connections

from handoffs import clock
from handoffs.actions.locking import changing
from handoffs.models import Handoff
from tests.cast import ago, opened
from tests.gate.helpers import ok, problem, vote
from tests.handoffs.racing import lined_up, race
from tests.harness import eventually
from tests.waiting.permits import PERMIT, Permits, do, row, withdraw

either_order = pytest.mark.parametrize("order", [1, -1], ids=["as listed", "reversed"])


@pytest.fixture
def office(api, web):
    return Permits(api)


def raced(id, order, *contenders):
    return race(row(id), *contenders[::order])[::order]


@either_order
@pytest.mark.parametrize("door", ["handoff", "tool"])
def test_of_a_withdrawal_and_a_resume_exactly_one_wins(office, order, door):
    id = office.open() if door == "handoff" else office.bot.call("refund", {"amount": 5})["handoff"]
    ok(vote(office.clerk, id))
    answers = raced(id, order, lambda: withdraw(office.clerk, id), lambda: office.bot.resume(id))
    assert [each.status_code for each in answers] == ([200, 202] if order == 1 else [409, 200])


@either_order
def test_of_a_withdrawal_and_a_step_exactly_one_wins(office, order):
    id = office.accepted()
    withdrawal, step = raced(
        id, order, lambda: withdraw(office.clerk, id), lambda: office.bot.step("issue", PERMIT)
    )
    expected = (200, "deny") if order == 1 else (409, "allow")
    assert (withdrawal.status_code, step["verdict"]) == expected


@pytest.mark.parametrize("use", ["delegation", "person's step"])
def test_an_approval_that_is_used_as_it_is_given_beats_a_withdrawal_behind_it(office, use):
    if use == "delegation":
        id, outcome = office.boss.delegate("agent", "risky work")["handoff"], "approve"
    else:
        id, outcome = office.open("step:inspect"), "done"
    decided, withdrawal = race(
        row(id), lambda: vote(office.clerk, id, outcome), lambda: withdraw(office.manager, id)
    )
    assert (ok(decided)["status"], problem(withdrawal)) == ("accepted", (409, "already_used"))


@either_order
def test_of_an_undo_and_a_resume_as_the_window_closes_exactly_one_wins(office, order):
    id = office.open("quick")
    ok(vote(office.clerk, id))
    Handoff.objects.filter(id=id).update(next_at=clock.now())  # so that the resume takes the lock
    contenders = (lambda: withdraw(office.clerk, id), lambda: office.bot.resume(id))
    with lined_up(row(id), *contenders[::order]) as answers:
        Handoff.objects.filter(id=id).update(final_at=clock.now())
    # Whoever is first concludes it, and then lines up again.
    assert [each.status_code for each in answers[::order]] in ([200, 202], [409, 200])


@either_order
def test_an_answer_makes_a_vote_behind_it_stale_and_a_vote_ends_the_question(office, order):
    id = office.open(answers_questions=True)
    question = ok(do(office.clerk, id, "questions", text="Flooded?"), 201)["id"]
    digest = row(id).digest
    answer, voted = raced(
        id,
        order,
        lambda: do(office.bot, id, f"questions/{question}/answer", text="Yes, badly."),
        lambda: vote(office.clerk, id, digest=digest),
    )
    winner, loser = (answer, voted)[::order]
    assert ok(winner)["status"] == ("pending" if order == 1 else "accepted")
    assert problem(loser) == (409, "stale_digest" if order == 1 else "already_ended")


def test_a_hold_that_gets_the_lock_after_the_deadline_leaves_the_breach(office):
    with ago(hours=2, seconds=-1):
        id = opened(office.bot.agent, "permit", PERMIT).id
    due = row(id).due_at
    with lined_up(row(id), lambda: do(office.clerk, id, "hold", reason="Survey")) as answers:
        eventually(lambda: clock.now() > due + timedelta(seconds=0.1))
    assert ok(answers[0])["held_until"]
    assert (row(id).breached_at, row(id).due_at) == (due, due)
    assert office.events(id) == ["opened", "warned", "breached", "held"]


def test_a_breach_that_waits_for_the_lock_behind_a_hold_does_not_happen(office):
    id = office.open()
    due = row(id).due_at

    def apply_the_timers_at_the_deadline():
        with clock.pretend(due), changing(id):
            pass
        connections.close_all()

    hold = partial(do, office.clerk, id, "hold", reason="Survey")
    ok(race(row(id), hold, apply_the_timers_at_the_deadline)[0])
    assert row(id).breached_at is None


def test_a_question_wakes_the_agent_that_is_waiting(office):
    id = office.open(answers_questions=True)
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(office.bot.resume, id, wait=60)
        ok(do(office.clerk, id, "questions", text="Flooded?"), 201)
        assert ok(waiting.result(30), 202)["question"]["text"] == "Flooded?"
