"""The rollups under real concurrency."""

import threading

from django.db import transaction

from handoffs.reports import measures, rollups
from handoffs.reports.counting import counting
from handoffs.reports.figures import make_report
from handoffs.reports.models import JournalEntry, Rollup
from handoffs.reports.scopes import read_scope
from tests.cast import ago, caller, decide, opened
from tests.harness import eventually
from tests.reports.helpers import elsewhere


def totals(manager):
    return make_report(read_scope(caller(manager), {})).totals


def test_a_change_that_commits_after_a_later_one_was_tallied_is_not_lost(
    transactional_db, agent, manager
):
    rollups.refresh()
    with transaction.atomic():
        opened(agent)
        elsewhere(lambda: (opened(agent), rollups.refresh())).result(30)

    assert totals(manager).opened == 2
    rollups.refresh()
    assert totals(manager).opened == 2


def test_one_report_sees_one_instant_while_the_rollups_move(transactional_db, agent, manager):
    rollups.refresh()
    opened(agent)
    with counting(read_scope(caller(manager), {})) as counts:
        elsewhere(lambda: (opened(agent), rollups.rebuild())).result(30)

        assert counts.by(measures.OPENED) == [(1, 0)]


def test_figures_add_up_while_two_chores_race_with_opens_and_decisions(
    transactional_db, agent, clerk, manager
):
    done = threading.Event()

    def work():
        for number in range(40):
            with ago(days=number % 5):
                decide(clerk, opened(agent))

    def keep(chore):
        while not done.wait(0.01):
            chore()

    chores = [elsewhere(lambda c=c: keep(c)) for c in (rollups.refresh, rollups.rebuild)]
    working = elsewhere(work)
    try:
        while not working.done():
            seen = totals(manager)
            assert seen.opened == seen.pending + seen.decided
            assert seen.decided == seen.met == seen.time_to_decide.count
    finally:
        done.set()
        for future in (working, *chores):
            future.result(60)

    assert totals(manager).met == 40


def test_a_real_worker_empties_the_journal(stack, agent, manager):
    opened(agent)

    eventually(lambda: Rollup.objects.exists() and not JournalEntry.objects.exists())
    assert totals(manager).opened == 1
