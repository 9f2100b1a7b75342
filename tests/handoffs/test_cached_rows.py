"""An API request never acts on, or answers from, a stale cached row."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.db import connection
from django.test.utils import CaptureQueriesContext
from ninja import NinjaAPI, Router
from ninja.throttling import AnonRateThrottle

from handoffs import clock, db
from handoffs.accounts.keys import PEOPLE
from handoffs.accounts.models import Agent, Key, Team
from handoffs.actions import deciding, resuming
from handoffs.actions.versions import set_site_hours
from handoffs.api.routes import Routes
from handoffs.db.pipeline import Pipeline
from handoffs.domain.calendars import Calendar
from handoffs.models import Alert, Event, Handoff, Run, SiteHours
from handoffs.queries.kinds import rules_of
from tests.cast import REFUND, REFUNDS, apply, make_user, opened

OPEN = {"kind": "approve-refund", "payload": REFUND}
APPROVE = {"outcome": "approve"}
REVOCATIONS = {
    "revoked": lambda agent: Key.objects.filter(agent=agent).update(revoked_at=clock.now()),
    "expired": lambda agent: Key.objects.filter(agent=agent).update(
        expires_at=clock.now() - timedelta(seconds=1)
    ),
    "deactivated": lambda agent: Agent.objects.filter(id=agent.id).update(is_active=False),
}
# One for each way in which a view first meets the database, or does not.
CALLS = {
    "a group commit": lambda bot, id: bot.post("/handoffs", OPEN),
    "a large write": lambda bot, id: bot.post("/handoffs", OPEN | {"state": "x" * 100_000}),
    "a read": lambda bot, id: bot.get(f"/handoffs/{id}"),
    "a change": lambda bot, id: bot.post(f"/handoffs/{id}/cancel"),
    "a transaction": lambda bot, id: bot.post("/runs", {"run_id": "new"}),
    "the ORM": lambda bot, id: bot.get("/handoffs"),
    "a refusal": lambda bot, id: bot.post("/handoffs", {"kind": "unknown", "payload": {}}),
    "no statement": lambda bot, id: bot.get("/roles"),
}


@pytest.fixture
def trips(monkeypatch):
    made, run = [], Pipeline.run
    monkeypatch.setattr(Pipeline, "run", lambda *args: made.append(args[1]) or run(*args))
    return made


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("how", REVOCATIONS)
def test_a_cached_key_stops_working_at_once(api, agent, how, call):
    bot = api(agent)
    id = bot.post("/handoffs", OPEN).data["id"]
    bot.get("/roles")
    before = [model.objects.count() for model in (Handoff, Event, Run)]

    REVOCATIONS[how](agent)

    assert CALLS[call](bot, id).data["code"] == "bad_key"
    assert [model.objects.count() for model in (Handoff, Event, Run)] == before


def test_a_new_spec_and_new_site_hours_govern_the_very_next_open(api, agent):
    bot = api(agent)
    apply(REFUNDS.replace("within: 60 min", "within: 60 min\n    calendar: site"))
    assert [bot.post("/handoffs", OPEN).data["spec_version"] for _ in range(2)] == [2, 2]

    set_site_hours(Calendar(name="site"), actor="test")
    id = bot.post("/handoffs", OPEN).data["id"]
    assert Handoff.objects.get(id=id).site_hours_id == SiteHours.objects.get().id

    apply(REFUNDS.replace("approve-refund", "approve-return"), end_pending=True)
    assert bot.post("/handoffs", OPEN).status_code == 422
    assert Handoff.objects.count() == 3


def test_someone_who_has_left_the_team_sees_nothing_more(api, agent, clerk):
    desk, handoff = api(clerk), opened(agent)
    assert len(desk.get("/queue").data["items"]) == 1
    clerk.teams.clear()
    assert desk.get("/queue").data["items"] == []
    assert desk.get(f"/handoffs/{handoff.id}").status_code == 404


def test_a_persons_teams_read_the_same_under_any_plan(db):
    """If they did not, one connection could find stale every row that another had cached."""
    user = make_user("clerk@example.org")
    for slug in "cab":
        user.teams.add(Team.objects.create(slug=slug, name=slug))
    with connection.cursor() as cursor:
        cursor.execute("SET LOCAL enable_indexscan = off")
        cursor.execute(PEOPLE)
        assert cursor.fetchone()[1] == ["a", "b", "c"]


def test_a_report_can_still_choose_its_isolation_level(api, manager):
    desk = api(manager)
    assert [desk.get("/reports/sla").status_code for _ in range(2)] == [200, 200]


def test_a_cycle_is_seven_round_trips(api, agent, clerk, trips):
    """The vote and the resume each lock, and then write. Each resume here also looks first."""
    bot, desk = api(agent), api(clerk)

    def cycle():
        path = f"/handoffs/{bot.post('/handoffs', OPEN).data['id']}"
        assert bot.post(f"{path}/resume").status_code == 202
        desk.post(f"{path}/decision", APPROVE)
        assert bot.post(f"{path}/resume").data["resume"]["payload"] == REFUND

    cycle()
    trips.clear()
    with CaptureQueriesContext(connection) as orm:
        cycle()
    assert [query["sql"] for query in orm] == ["BEGIN", "COMMIT"] * 2
    assert len(trips) == 7


def test_asking_after_a_pending_handoff_locks_nothing(api, agent):
    handoff = opened(agent)
    rules_of(handoff)
    assert api(agent).post(f"/handoffs/{handoff.id}/resume").status_code == 202
    assert db.query("SELECT xmax::text FROM handoffs_handoff") == [("0",)]


def test_no_cached_row_is_used_once_the_work_may_have_written(transactional_db):
    sql, starts = "SELECT count(*) FROM handoffs_alert", []

    def work():
        starts.append(db.cached_row(sql))
        Alert.objects.create(key=f"k{len(starts)}", raised_at=clock.now())
        return db.cached_row(sql)

    assert [db.with_cached_rows(work) for _ in range(2)] == [(1,), (2,)]
    assert starts == [(0,), (1,)]


@pytest.mark.parametrize(
    ("module", "name"), [(deciding, "require_reviewer"), (resuming, "require_pending")]
)
def test_a_change_holds_the_handoffs_lock_while_it_checks(
    api, agent, clerk, monkeypatch, module, name
):
    handoff, check, free = opened(agent), getattr(module, name), []
    rules_of(handoff)

    def look_from_elsewhere():
        free.extend(db.query("SELECT id FROM handoffs_handoff FOR NO KEY UPDATE SKIP LOCKED"))
        connection.close()
        return True

    def checking(*args):
        with ThreadPoolExecutor(1) as pool:
            looked.append(pool.submit(look_from_elsewhere).result())
        check(*args)

    looked = []
    monkeypatch.setattr(module, name, checking)
    if module is deciding:
        api(clerk).post(f"/handoffs/{handoff.id}/decision", APPROVE)
    else:
        api(agent).post(f"/handoffs/{handoff.id}/cancel")
    assert (looked, free) == ([True], [])


@pytest.mark.parametrize("where", ["view", "router"])
@pytest.mark.parametrize(
    "option", [{"auth": lambda request: None}, {"throttle": AnonRateThrottle()}]
)
def test_ninjas_auth_and_throttle_are_refused_because_nothing_would_run_them(where, option):
    router = Router(**option if where == "router" else {})
    router.get("/guarded", **option if where == "view" else {})(lambda request: None)
    with pytest.raises(ImproperlyConfigured, match="would not run"):
        Routes(NinjaAPI()).include(router)
