"""Each figure against a calculation from raw rows."""

import random
from collections import Counter
from datetime import date, datetime, time, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest

from handoffs.actions.sweeping import sweep
from handoffs.audit.erasure import erase_before
from handoffs.audit.restoring import mark_restored
from handoffs.models import Handoff
from handoffs.reports import rollups
from handoffs.reports.models import JournalEntry, Rollup
from tests import cast
from tests.reports import oracle
from tests.reports.history import NOW, ZONE, set_zone

WHOLE = {"from": "2026-08-01", "to": "2026-11-19"}


def bound(text, zone, closing=False):
    if len(text) > 10:
        return datetime.fromisoformat(text)
    return datetime.combine(date.fromisoformat(text) + timedelta(days=closing), time(), zone)


def check(user, query=WHOLE, *, zone=ZONE, facts=None):
    """Compares a whole report with the oracle's."""
    answer = cast.Api(user).get("/reports/sla", **query)
    assert answer.status_code == 200, answer.text
    report, person = answer.json(), cast.caller(user)
    start, end = bound(query["from"], zone), bound(query["to"], zone, closing=True)
    filters = {name: query.get(name) for name in ("workflow", "kind", "team")}
    teams = None if person.is_manager else person.teams
    facts = oracle.narrowed(facts or oracle.facts(NOW), start, end, teams, **filters)

    assert report["totals"] == oracle.totals(facts)
    keys = {
        "by_workflow": lambda fact: (("workflow", fact[1].workflow),),
        "by_kind": lambda fact: (("workflow", fact[1].workflow), ("kind", fact[1].kind)),
        "by_team": lambda fact: (("team", fact[3]),),
    }
    for table, key_of in keys.items():
        assert [{k: v for k, v in row.items() if k != "name"} for row in report[table]] == [
            dict(key) | oracle.totals([fact for fact in facts if key_of(fact) == key])
            for key in sorted(set(map(key_of, facts)))
        ]

    steps = [[datetime.fromisoformat(s.pop(k)) for k in ("start", "end")] for s in report["series"]]
    assert (steps[0][0], steps[-1][1]) == (start, end)
    assert all(a[1] == b[0] and b[0].astimezone(zone).hour == 0 for a, b in pairwise(steps))
    assert report["series"] == [oracle.flow(oracle.narrowed(facts, *step)) for step in steps]

    def column(table, key, value):
        return +Counter({row[key]: row[value] for row in report[table]})

    for figure in ("pending", "at_risk", "overdue"):
        assert column("backlog", "age", figure) == oracle.details(facts, figure)
    assert column("escalations", "reached", "escalated") == oracle.details(facts, "escalated")
    for name, figure in (("decided", "voted"), ("holding", "holding")):
        loads = oracle.details(facts, figure).items()
        expected = {who: n for who, n in loads if person.is_manager or who == person.email}
        assert column("reviewers", "reviewer", name) == expected
    rows = {(row["workflow"], row["kind"], row["band"]): row for row in report["agreement"]}
    for figure in ("unchanged", "edited", "overruled"):
        assert +Counter({k: row[figure] for k, row in rows.items()}) == oracle.details(
            facts, figure
        )
    assert oracle.details(facts, "field") == {
        (*key, field["field"]): field["handoffs"]
        for key, row in rows.items()
        for field in row["edited_fields"]
    }
    waiting = sorted((f[1].due_at, str(f[1].id)) for f in facts if f[0] == "pending")
    soonest = [id for due_at, id in waiting if due_at > NOW][:6]
    assert [row["id"] for row in report["next_to_breach"]] == soonest
    return report


def test_the_history_exercises_every_figure_and_every_source(history):
    totals = check(history.manager)["totals"]

    assert [name for name, value in totals.items() if not value] == ["fallback"]
    assert Rollup.objects.exists()
    assert JournalEntry.objects.filter(weight=-1).exists()
    assert Handoff.objects.filter(status="pending", due_at__lte=NOW, breached_at=None).exists()
    assert any(h.sla_team not in (None, h.team) for h in Handoff.objects.all())


def test_random_periods_filters_and_readers_give_the_figures_of_the_raw_rows(history):
    chance, facts = random.Random(1), list(oracle.facts(NOW))
    instants = [fact[2] for fact in facts if fact[2]]  # so that bounds fall exactly on events
    for _ in range(30):
        bounds = sorted(chance.sample(instants, 2))
        texts = [chance.choice([at.isoformat(), str(at.astimezone(ZONE).date())]) for at in bounds]
        query = dict(zip(("from", "to"), texts, strict=True))
        query |= chance.choice(
            [{}, {}, {"workflow": "permits"}, {"kind": "approve"}, {"team": "finance"}]
        )
        check(chance.choice([history.manager, history.staff["finance"][0]]), query, facts=facts)


@pytest.mark.parametrize(
    ("since", "until", "step", "steps"),
    [
        ("2026-11-01", "2026-11-01", "day", 1),
        ("2026-01-01", "2026-12-31", "week", 47),
        ("2020-01-01", "2026-11-19", "month", 83),
        ("1990-01-01", "2200-01-01", "year", 37),
    ],
)
def test_a_longer_period_is_charted_in_longer_steps(history, since, until, step, steps):
    report = check(history.manager, {"from": since, "to": until})

    assert (report["step"], len(report["series"])) == (step, steps)


def test_a_person_in_no_team_sees_nothing(history):
    report = check(cast.make_user("admin@example.org", is_admin=True))

    assert (report["totals"]["opened"], report["by_team"]) == (0, [])


def test_the_sweep_changes_no_sla_figure(history):
    before = check(history.manager)["totals"]
    sweep()
    after = check(history.manager)["totals"]

    assert (after["met"], after["breached"]) == (before["met"], before["breached"])


def test_rollups_kept_step_by_step_equal_rollups_made_afresh(history):
    def stored():
        return {row[1:] for row in Rollup.objects.values_list()}

    rollups.refresh()
    kept = stored()
    assert not JournalEntry.objects.exists()
    check(history.manager)
    rollups.rebuild()

    assert stored() == kept


def test_a_restore_that_reopens_old_approvals_shows_at_once(history):
    _, reopened = mark_restored(actor="test")

    assert reopened
    assert check(history.manager)["totals"]["unresumed"] == 0
    rollups.refresh()
    check(history.manager)


def test_back_dated_history_shows_at_once(history):
    rollups.refresh()
    with cast.ago(days=105):
        handoff = cast.opened(history.agents["refunds"], "approve", {"amount": 1, "note": "old"})
        cast.decide(history.staff["finance"][0], handoff)

    check(history.manager)
    rollups.refresh()
    check(history.manager)


def test_erasure_changes_no_figure(history):
    facts = list(oracle.facts(NOW))

    assert erase_before(NOW - timedelta(days=60), actor="test", reason="retention")
    check(history.manager, facts=facts)


@pytest.mark.parametrize("name", ["Asia/Kathmandu", "America/Havana"])
def test_a_new_time_zone_moves_the_days_before_and_after_the_rollups_follow(history, name):
    zone, query = ZoneInfo(name), {"from": "2026-09-02", "to": "2026-11-17"}
    set_zone(name)

    assert not rollups.are_usable(zone)
    check(history.manager, query, zone=zone)
    rollups.refresh()
    assert rollups.are_usable(zone)
    check(history.manager, query, zone=zone)
