"""Small cases whose right answers can be read off, and what the API does with its input."""

import random
from datetime import UTC, date, timedelta
from zoneinfo import ZoneInfo

import pytest

from handoffs import clock
from handoffs.actions.claims import reassign_handoff
from handoffs.actions.resuming import cancel_handoff
from handoffs.actions.sweeping import sweep
from handoffs.reports import rollups
from handoffs.reports.periods import Period
from handoffs.reports.schemas import SlaReport
from tests.cast import ago, apply, caller, decide, make_agent, opened
from tests.reports import oracle
from tests.reports.helpers import at
from tests.reports.history import set_zone


@pytest.fixture
def report(api, manager):
    def read(**query):
        answer = api(manager).get("/reports/sla", **query)
        assert answer.status_code == 200, answer.text
        return answer.json()

    return read


def test_an_empty_site_has_no_attainment(report):
    answer = report()

    assert (answer["totals"]["opened"], answer["totals"]["attainment"]) == (0, None)
    assert len(answer["series"]) == 30
    assert set(answer) == set(SlaReport.model_json_schema(mode="serialization")["properties"])


def test_met_breached_and_cancelled_count_as_the_api_defines_them(report, agent, clerk):
    decide(clerk, opened(agent))
    cancel_handoff(opened(agent).id, actor=caller(agent))
    with ago(hours=2):
        late, dropped, _unswept = opened(agent), opened(agent), opened(agent)
    decide(clerk, late)
    cancel_handoff(dropped.id, actor=caller(agent))

    totals = report()["totals"]

    assert [totals[name] for name in ("opened", "pending", "met", "breached")] == [5, 1, 1, 3]
    assert totals["attainment"] == 0.25


def test_a_breach_counts_on_the_sites_day_for_the_team_that_held_it(
    report, agent, outsider, manager
):
    set_zone("Pacific/Auckland")
    with at("2026-06-01T23:30+12:00"):
        handoff = opened(agent)
    with at("2026-06-02T03:00+12:00"):
        reassign_handoff(handoff.id, actor=caller(manager), reason="Theirs", team="support")
    rollups.refresh()

    def teams(day):
        rows = report(**{"from": day, "to": day})["by_team"]
        return {row["team"]: (row["opened"], row["breached"]) for row in rows}

    assert teams("2026-06-01") == {"support": (1, 0)}
    assert teams("2026-06-02") == {"support": (0, 0), "finance": (0, 1)}


def test_a_fallback_is_a_breach_and_no_persons_decision(report, settings):
    apply("""
        workflow: notes
        steps: [{id: file, class: deterministic, irreversible: false}]
        slas: {quick: {team: desk, within: 1 min, expire_after: 1 min}}
        agent_roles:
          - role_id: bot
            owned_units: [file]
            hitl_handoffs:
              - {handoff_id: check, payload_to_human: [text], resume_branch: file,
                 sla_ref: quick, on_expiry: approve}
    """)
    settings.DOWNTIME_SECONDS = 24 * 3600  # so that reviewers are owed no grace period
    with ago(hours=5):
        sweep()
    with ago(hours=1):
        opened(make_agent("bot", "notes", ["bot"]), "check", {"text": "x"})
    sweep()

    totals = report()["totals"]

    assert [totals[name] for name in ("fallback", "breached", "decided", "met")] == [1, 1, 0, 0]


def test_percentiles_are_exact_for_a_few_and_within_their_bound_for_many(report, agent, clerk):
    chance = random.Random(3)
    waits = [60, 600, 3000, *(chance.uniform(900, 1100) for _ in range(40))]
    for count, wait in enumerate(waits, 1):
        with clock.pretend(clock.now()):
            with ago(seconds=wait):
                handoff = opened(agent)
            decide(clerk, handoff)
        if count == 3:
            assert report()["totals"]["time_to_decide"] == {"count": 3, "p50": 600, "p90": 3000}

    near = {f"p{percent}": oracle.near(sorted(waits), percent) for percent in (50, 90)}
    assert report()["totals"]["time_to_decide"] == {"count": 43, **near}


@pytest.mark.parametrize(
    ("query", "start", "end"),
    [
        ("", "2026-03-02T23:00:00Z", "2026-04-01T22:00:00Z"),
        ("from=&to=", "2026-03-02T23:00:00Z", "2026-04-01T22:00:00Z"),
        ("from=2026-03-29&to=2026-03-29", "2026-03-28T23:00:00Z", "2026-03-29T22:00:00Z"),
        ("to=2026-01-30", "2025-12-31T23:00:00Z", "2026-01-30T23:00:00Z"),
        ("from=2030-01-01", "2029-12-31T23:00:00Z", "2030-01-01T23:00:00Z"),
        ("from=2026-04-01t09:00:00z", "2026-04-01T09:00:00Z", "2026-04-01T22:00:00Z"),
        ("from=2026-04-01T09:00:00+02:00", "2026-04-01T07:00:00Z", "2026-04-01T22:00:00Z"),
        ("from=0001-01-01&to=9999-12-31", "1969-12-31T23:00:00Z", "2999-12-31T23:00:00Z"),
        ("to=0001-01-01T00:00:00%2B14:00", "1969-12-31T23:00:00Z", "1969-12-31T23:00:00Z"),
    ],
)
def test_periods_take_dates_in_the_sites_zone_or_instants(api, manager, query, start, end):
    set_zone("Europe/Berlin")
    rollups.refresh()
    with at("2026-04-01T12:00Z"):
        answer = api(manager).get(f"/reports/sla?{query}").json()

    assert (answer["from"], answer["to"]) == (start, end)


@pytest.mark.parametrize(
    ("query", "fields"),
    [
        ({"from": "yesterday", "to": "2026-02-30"}, ["from", "to"]),
        ({"from": "2026-04-01T09:00:00"}, ["from"]),
        ({"from": "2026-04-01T09:00:00+25:00"}, ["from"]),
        ({"from": "2026-04-02", "to": "2026-04-01"}, ["to"]),
        ({"kind": "x" * 5000}, ["kind"]),
    ],
)
def test_bad_input_is_refused_by_name(api, manager, query, fields):
    answer = api(manager).get("/reports/sla", **query)

    assert answer.status_code == 422
    assert [error["field"] for error in answer.json()["errors"]] == fields


def test_a_filter_is_only_ever_a_name(report, agent):
    opened(agent)

    assert report(workflow="x' OR '%(now)s'='%s")["totals"]["opened"] == 0


def test_an_agents_key_is_refused(api, agent):
    assert api(agent).get("/reports/sla").status_code == 403


def test_rollups_cover_any_days_exactly_once():
    chance, zone = random.Random(5), ZoneInfo("America/Santiago")
    for _ in range(300):
        first = date(2026, 1, 1) + timedelta(days=chance.randrange(400))
        days = Period.of_days(first, first + timedelta(days=chance.randrange(200)), zone)
        cursor = days.start
        for span, start, end in sorted(rollups.cover(days, rollups.SPANS), key=lambda run: run[1]):
            assert start == cursor < end
            assert all(at.astimezone(zone).toordinal() % span == 0 for at in (start, end))
            cursor = end
        assert cursor == days.end.astimezone(UTC)
