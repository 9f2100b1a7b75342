"""An API request's optimistic first attempt never acts on, or answers from, a stale row."""

from datetime import timedelta

import pytest
from django.db import connection

from handoffs import clock, db
from handoffs.accounts.keys import PEOPLE
from handoffs.accounts.models import Agent, Key, Team
from handoffs.actions import deciding, resuming
from handoffs.actions.versions import set_site_hours
from handoffs.db.pipeline import Pipeline
from handoffs.domain.calendars import Calendar
from handoffs.models import Alert, Event, Handoff, Run, SiteHours
from handoffs.queries.kinds import rules_of
from tests.cast import REFUND, REFUNDS, apply, caller, decide, make_user, opened
from tests.handoffs.racing import events, meanwhile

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
    "a shared write": lambda bot, id: bot.post("/handoffs", OPEN),
    "a large write": lambda bot, id: bot.post("/handoffs", OPEN | {"state": "x" * 100_000}),
    "a shared read": lambda bot, id: bot.get(f"/handoffs/{id}"),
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
def test_a_remembered_key_stops_working_at_once(api, agent, how, call):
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

    apply(REFUNDS.replace("approve-refund", "approve-return"))
    assert bot.post("/handoffs", OPEN).status_code == 422
    assert Handoff.objects.count() == 3


def test_someone_who_has_left_the_team_sees_nothing_more(api, agent, clerk):
    desk, handoff = api(clerk), opened(agent)
    assert len(desk.get("/queue").data["items"]) == 1
    clerk.teams.clear()
    assert desk.get("/queue").data["items"] == []
    assert desk.get(f"/handoffs/{handoff.id}").status_code == 404


def test_a_persons_teams_read_the_same_under_any_plan(db):
    """If they did not, one connection could find every guess that another made to be wrong."""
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


def test_a_cycle_is_six_round_trips(api, agent, clerk, trips, django_assert_num_queries):
    bot, desk = api(agent), api(clerk)

    def cycle():
        path = f"/handoffs/{bot.post('/handoffs', OPEN).data['id']}"
        assert bot.post(f"{path}/resume").status_code == 202
        desk.post(f"{path}/decision", APPROVE)
        assert bot.post(f"{path}/resume").data["resume"]["payload"] == REFUND

    cycle()
    trips.clear()
    with django_assert_num_queries(0):
        cycle()
    assert len(trips) == 6


def test_asking_after_a_pending_handoff_locks_nothing(api, agent):
    handoff = opened(agent)
    rules_of(handoff)
    assert api(agent).post(f"/handoffs/{handoff.id}/resume").status_code == 202
    assert db.query("SELECT xmax::text FROM handoffs_handoff") == [("0",)]


def test_a_decision_loses_to_one_made_between_its_read_and_its_write(
    api, agent, clerk, teammate, monkeypatch
):
    handoff = opened(agent)
    rules_of(handoff)  # or reading them would end the first attempt
    meanwhile(monkeypatch, deciding, "_stop_clock", lambda: decide(teammate, handoff, "voucher"))
    answer = api(clerk).post(f"/handoffs/{handoff.id}/decision", APPROVE)
    assert answer.data["code"] == "already_ended"
    assert Handoff.objects.get().outcome == "voucher"
    assert events(handoff) == ["opened", "accepted"]


def test_a_resume_loses_to_one_made_between_its_read_and_its_write(api, agent, clerk, monkeypatch):
    handoff, actor = opened(agent), caller(agent)
    decide(clerk, handoff)
    meanwhile(
        monkeypatch,
        resuming,
        "content_of",
        lambda: resuming.resume_handoff(handoff.id, actor=actor, key="first"),
    )
    answer = api(agent).post(f"/handoffs/{handoff.id}/resume", key="second")
    assert answer.data["code"] == "already_resumed"
    assert events(handoff) == ["opened", "accepted", "resumed"]


def test_a_second_vote_counts_one_made_between_its_read_and_its_write(
    api, agent, clerk, teammate, monkeypatch
):
    handoff = opened(agent, "write-off", {"amount": 5})
    rules_of(handoff)
    vote = APPROVE | {"answers": {"ledger": "goodwill"}}
    meanwhile(monkeypatch, deciding, "shown_digest", lambda: decide(teammate, handoff, **vote))
    answer = api(clerk).post(f"/handoffs/{handoff.id}/decision", vote)
    assert answer.data["decision"]["by"] == [teammate.email, clerk.email]


@pytest.mark.parametrize(
    "write",
    [
        lambda: Alert.objects.create(key="k", raised_at=clock.now()),
        lambda: db.query(
            "INSERT INTO handoffs_alert (key, type, message, link, raised_at)"
            " VALUES ('k', '', '', '', now())"
        ),
    ],
)
def test_a_statement_inside_an_unlocked_change_runs_only_in_the_second_attempt(
    transactional_db, write
):
    attempts = []

    def work():
        attempts.append(db.may_guess())
        if db.may_guess():
            with db.unlocked():
                write()
        else:
            assert not Alert.objects.exists()
            write()

    db.optimistically(work)
    assert (attempts, Alert.objects.count()) == ([True, False], 1)


def test_nothing_is_guessed_after_the_first_write(transactional_db):
    def work():
        db.glance(("SELECT 1", ()))
        before = db.may_guess()
        db.query("SELECT 1")
        return before, db.may_guess()

    assert db.optimistically(work) == (True, False)
