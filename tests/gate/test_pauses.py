"""Pausing a workflow, an agent, a role or a tool, and clearing what it left."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from django.db import connection, transaction

from handoffs import clock, db
from handoffs.actions import clearing
from handoffs.audit.erasure import erase_before
from handoffs.domain import jsontext
from handoffs.models import Endpoint, Event, Handoff, Notice, Pause, Run, Webhook
from roles_app.models import Use
from tests.cast import ago, apply
from tests.gate.helpers import Bot, later, ok, problem, ruling, vote
from tests.gate.office import OFFICE, Office
from tests.handoffs.racing import events, lined_up
from tests.harness import eventually

SPEC = OFFICE.replace(
    "    policies:\n",
    """      - {tool_id: lookup, invocation_rule: auto}
      - {tool_id: ask-desk, invocation_rule: human-approval, handoff: sign}
    policies:
      - id: few
        type: rate_limit
        rules: [{target: {pattern: pay-cash, attributes: {max_per_hour: 3}}}]
""",
)
PAUSED = ("deny", "paused")


@pytest.fixture
def office(api):
    return Office(api, SPEC)


def pause(office, **scope):
    body = {"workflow": "office", "reason": "It is looping", **scope}
    return ok(office.manager.post("/pauses", body), 201)["id"]


def lift(office, id):
    return ok(office.manager.request("DELETE", f"/pauses/{id}"))


def clear(office, id):
    return office.manager.post(f"/pauses/{id}/cancel-pending")


def accepted(office):
    ok(vote(office.clerk, id := office.sign()))
    return id


def opening(bot, **fields):
    return bot.send("/handoffs", kind="sign", payload={"total": 1}, **fields)


def test_a_pause_stops_every_check_and_open_until_it_is_lifted(office):
    bot = office.bot
    earlier = ok(bot.send("/tool-calls", key="once", tool="lookup"))
    id = pause(office)
    assert ruling(bot.call("lookup")) == ruling(bot.call("refund", {"amount": 400})) == PAUSED
    assert ruling(ok(bot.send("/tool-calls", key="once", tool="lookup"))) == PAUSED
    assert ruling(ok(bot.get(f"/tool-calls/{earlier['id']}"))) == PAUSED
    assert ruling(bot.step("file")) == ruling(office.boss.delegate("agent")) == PAUSED
    for fields in ({}, {"rejoin": True}, {"run_id": "new"}):
        assert problem(opening(bot, **fields)) == (409, "paused")
    assert "looping" not in opening(bot).text
    assert not Handoff.objects.exists()
    assert not Run.objects.filter(key="new").exists()
    assert lift(office, id)["ended_by"] == "manager@example.org"
    assert bot.call("lookup")["verdict"] == "allow"
    ok(opening(bot), 201)
    logged = Event.objects.filter(subject="workflow:office", type__startswith="pause")
    assert [event.type for event in logged.order_by("id")] == ["pause.started", "pause.lifted"]


def test_each_name_narrows_a_pause(api, office):
    twin = Bot(api, "office", "agent")

    def stopped(**scope):
        id = pause(office, **scope)
        checks = {
            "bot": office.bot.call("lookup"),
            "twin": twin.call("lookup"),
            "card": office.bot.call("pay-CARD", {"amount": 5}),
            "given": office.boss.delegate("agent"),
        }
        lift(office, id)
        return {name for name, check in checks.items() if ruling(check) == PAUSED}

    assert stopped(agent=office.bot.agent.name) == {"bot", "card"}
    assert stopped(role="boss") == {"given"}
    assert stopped(role="agent") == {"bot", "twin", "card", "given"}
    assert stopped(tool="lookup") == {"bot", "twin"}
    assert stopped(tool="pay-card") == stopped(tool="pay-*") == {"card"}
    assert stopped(tool="lookup", agent=twin.agent.name) == {"twin"}


def test_work_stays_paused_until_every_pause_on_it_is_lifted(office):
    first, second = pause(office), pause(office, tool="lookup")
    again = ok(office.manager.post("/pauses", {"workflow": "office", "reason": "It is looping"}))
    assert again["id"] == first
    lift(office, first)
    lift(office, first)
    assert ruling(office.bot.call("lookup")) == PAUSED
    assert [each["id"] for each in ok(office.manager.get("/pauses"))["items"]] == [second]


@pytest.mark.parametrize(
    "wrong",
    [
        {"workflow": "ofice"},
        {"agent": "nobody"},
        {"role": "agnet"},
        {"tool": "refnud"},
        {"tool": "pay-[ab]"},
        {"reason": " "},
    ],
)
def test_a_name_that_would_stop_nothing_is_refused(office, wrong):
    answer = office.manager.post("/pauses", {"workflow": "office", "reason": "Why", **wrong})
    assert [error["field"] for error in ok(answer, 422)["errors"]] == list(wrong)
    assert not Pause.objects.exists()


def test_only_managers_and_administrators_lift_a_pause(office):
    id = pause(office)
    for caller in (office.clerk, office.bot.api):
        assert caller.request("DELETE", f"/pauses/{id}").status_code == 403
    ok(office.person("admin", is_admin=True).request("DELETE", f"/pauses/{id}"))


def test_an_unused_acceptance_reads_as_pending_and_is_not_lost(office):
    bot, used, unused = office.bot, accepted(office), accepted(office)
    ok(bot.resume(used))
    ok(vote(office.clerk, call := office.refund(400)))
    id = pause(office)
    for seen in (ok(bot.resume(unused), 202), ok(bot.get(f"/handoffs/{unused}"))):
        assert (seen["status"], seen["paused"]) == ("pending", True)
        assert seen["decision"] is seen["resume"] is None
    ok(bot.resume(call), 202)

    def listed(status):
        return {item["id"] for item in ok(bot.get("/handoffs", status=status))["items"]}

    assert (listed("pending"), listed("accepted")) == ({unused, call}, {used})
    assert (office.read(unused)["status"], office.read(unused)["paused"]) == ("accepted", True)
    lift(office, id)
    assert ok(bot.resume(unused))["resume"]["payload"] == {"total": 9000}
    ok(bot.resume(call))


def test_another_agent_cannot_use_the_acceptance_of_a_paused_one(api):
    gated = OFFICE.replace("{id: pay, irreversible: false}", "{id: pay, irreversible: true}")
    office = Office(api, gated.replace("resume_branch: pay\n", "resume_branch: file\n"))
    twin = Bot(api, "office", "agent")
    accepted(office)
    id = pause(office, agent=office.bot.agent.name)
    assert ruling(twin.step("pay", {"total": 9000})) == PAUSED
    lift(office, id)
    assert twin.step("pay", {"total": 9000})["gate"]


def test_the_webhook_of_an_acceptance_waits_for_the_lift(office):
    Endpoint.objects.create(agent=office.bot.agent, url="unused", secret="unused")
    waiting, id = office.sign(), pause(office)
    ok(vote(office.clerk, waiting))
    assert not Webhook.objects.exists()
    lift(office, id)
    [body] = Webhook.objects.filter(type="handoff.accepted").values_list("body", flat=True)
    assert jsontext.loads(body)["data"]["paused"] is False


def test_no_confirmation_is_given_or_taken(office):
    bot, boss = office.bot, office.boss
    waiting, confirmed = (f"/tool-calls/{bot.call('ship')['id']}" for _ in range(2))
    ok(boss.post(f"{confirmed}/confirmation", {"confirmed": True}))
    for scope in ({"role": "boss"}, {"tool": "ship"}):
        id = pause(office, **scope)
        assert problem(boss.post(f"{waiting}/confirmation", {"confirmed": True})) == (409, "paused")
        assert boss.lease() == []
        lift(office, id)
    id = pause(office, tool="ship")
    for answer in (bot.get(confirmed), bot.post(f"{confirmed}/resume")):
        assert ruling(ok(answer)) == ("pending", "paused")
    lift(office, id)
    assert ruling(ok(bot.post(f"{confirmed}/resume"))) == ("allow", "confirmed")
    assert len(boss.lease()) == 1


@pytest.mark.parametrize("role", ["boss", "agent"])
def test_an_approved_delegation_waits_and_does_not_time_out(office, role):
    work = office.boss.delegate("agent", "risky work")
    id = pause(office, role=role)
    ok(vote(office.clerk, work["handoff"]))
    assert office.bot.lease() == []
    assert ok(office.boss.answer(work, "resume"))["verdict"] == "pending"
    with later(days=2):
        assert office.boss.read(work)["status"] == "pending"
        lift(office, id)
        assert [item["ref"] for item in office.bot.lease()] == [work["id"]]
        assert ok(office.boss.answer(work, "resume"))["verdict"] == "allow"


def test_a_resume_that_was_waiting_when_the_pause_came_takes_nothing(web, office):
    handoff = Handoff.objects.get(id=accepted(office))
    with lined_up(handoff, lambda: office.bot.resume(handoff.id)) as answers:
        id = pause(office)
    assert ok(answers[0], 202)["status"] == "pending"
    with ThreadPoolExecutor() as pool:
        waiter = pool.submit(office.bot.resume, handoff.id, wait=60)
        lift(office, id)
        assert ok(waiter.result(30))["status"] == "accepted"


# A group commit waits for a moment before its requests go alone, and does not count.
WAITING = "SELECT count(*) FROM pg_locks WHERE waitstart < clock_timestamp() - interval '200 ms'"


@contextmanager
def held_up(sql, *contenders):
    """While a transaction that ran `sql` is open, each contender starts and comes to wait."""
    with ThreadPoolExecutor(len(contenders)) as pool, transaction.atomic():
        with connection.cursor() as cursor:
            cursor.execute(sql)
        futures = []
        for contender in contenders:
            futures.append(pool.submit(contender))
            eventually(lambda: db.query(WAITING)[0][0] == len(futures))
        yield futures


def test_an_open_or_a_check_that_was_waiting_when_the_pause_came_is_stopped(web, office):
    making_the_run = "INSERT INTO handoffs_run VALUES (DEFAULT, 'office', 'r', now())"
    bot = office.bot
    with held_up(making_the_run, lambda: opening(bot), lambda: bot.call("lookup")) as futures:
        pause(office)
    assert problem(futures[0].result()) == (409, "paused")
    assert ruling(futures[1].result()) == PAUSED


@pytest.mark.parametrize("request_", ["resume", "open", "check"])
def test_a_pause_answers_only_after_the_requests_that_got_past_it(web, office, request_):
    bot, id = office.bot, accepted(office)
    table, send = {
        "resume": ("reports_journalentry", lambda: ok(bot.resume(id))["status"] == "accepted"),
        "open": ("handoffs_notice", lambda: ok(opening(bot), 201)),
        "check": ("roles_app_allowedcall", lambda: bot.call("lookup")["verdict"] == "allow"),
    }[request_]
    with held_up(f"LOCK {table} IN SHARE MODE", send, lambda: pause(office)) as futures:
        assert not futures[1].done()
    assert futures[0].result()
    assert futures[1].result()
    assert ruling(bot.call("lookup")) == PAUSED


def test_clearing_cancels_what_the_pause_covers_and_nothing_else(api, office, monkeypatch):
    monkeypatch.setattr(clearing, "BATCH", 2)
    bot, twin = office.bot, Bot(api, "office", "agent")
    Endpoint.objects.create(agent=bot.agent, url="unused", secret="unused")
    with ago(hours=2):
        overdue = office.sign()
    left = [overdue, office.sign(), office.refund(900), office.claim(3000)]
    left += [bot.call("pay-cash", {"amount": n})["handoff"] for n in range(3)]
    ok(vote(office.lead, left[3]))
    kept, others = accepted(office), twin.ask("sign", {"total": 1})
    notices = Notice.objects.filter(topic=Notice.Topic.ARRIVAL).count()

    id = pause(office, agent=bot.agent.name)
    answer = ok(clear(office, id))
    assert (answer["cancelled"], answer["pending"]) == (7, 0)
    for handoff in Handoff.objects.filter(id__in=left):
        assert (handoff.status, events(handoff).count("cancelled")) == ("cancelled", 1)
        assert ok(bot.resume(handoff.id))["void"]["code"] == "cleared"
    assert office.read(overdue)["breached_at"]
    assert Webhook.objects.filter(type="handoff.cancelled").count() == 7
    assert Notice.objects.filter(topic=Notice.Topic.ARRIVAL).count() == notices
    assert not Use.objects.exists()
    assert (office.read(kept)["status"], office.queue(office.clerk)) == ("accepted", [others])
    lift(office, id)
    assert problem(clear(office, id)) == (409, "not_paused")


def test_clearing_in_bulk_leaves_a_row_as_clearing_it_alone_does(office, monkeypatch):
    def cleared():
        ok(vote(office.lead, id := office.claim(3000)))
        ok(office.director.post(f"/handoffs/{id}/claim"))
        before = Handoff.objects.values().get(id=id)
        ok(clear(office, paused := pause(office)))
        lift(office, paused)
        after = Handoff.objects.values().get(id=id)
        assert after.pop("ended_at")
        return {name: value for name, value in after.items() if value != before[name]}

    in_bulk = cleared()
    monkeypatch.setattr(clearing, "_cancel_batch", lambda pause: 0)
    assert cleared() == in_bulk


def test_clearing_ends_a_waiting_delegation_and_a_tool_that_a_person_stands_in_for(office):
    work = office.boss.delegate("agent", "risky work")
    stand_in, other = office.bot.call("ask-desk", {"total": 5})["handoff"], office.refund(400)
    ok(clear(office, pause(office, tool="ask-desk")))
    assert [office.read(id)["status"] for id in (stand_in, other)] == ["cancelled", "pending"]
    ok(clear(office, pause(office, role="boss")))
    assert office.boss.read(work)["status"] == "rejected"


def test_a_worker_finishes_the_clearing_and_spares_what_opens_after_the_lift(office, monkeypatch):
    monkeypatch.setattr(clearing, "REQUEST_SECONDS", 0)
    old, id = office.sign(), pause(office)
    assert ok(clear(office, id), 202)["pending"] == 1
    lift(office, id)
    new = office.sign()
    clearing.finish_clearing()
    assert [office.read(id)["status"] for id in (old, new)] == ["cancelled", "pending"]


def test_a_pause_outlives_a_new_version_and_the_erasure_of_its_reason(office):
    id = pause(office)
    apply(SPEC.replace("10 min", "11 min"))
    erase_before(clock.now(), actor="test", reason="retention")
    assert ok(office.manager.get(f"/pauses/{id}"))["reason"] is None
    assert ruling(office.bot.call("lookup")) == PAUSED
