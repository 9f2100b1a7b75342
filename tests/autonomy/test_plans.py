from uuid import UUID, uuid4

import pytest

from handoffs.account_actions.agents import deactivate_agent, reactivate_agent
from handoffs.actions.deciding import decide_handoff
from handoffs.audit.restoring import mark_restored, release_hold
from handoffs.domain.votes import Vote
from handoffs.models import Alert, Handoff, Notice
from roles_app.queries.integrity import entry_faults
from tests import cast
from tests.autonomy.airline import AIRLINE, ASKS, EARNED, GRANTED, bags, earn, standing
from tests.gate.helpers import Bot, ok, problem, ruling, vote


def test_each_agent_earns_its_own_spot_checks_within_the_condition(api, bot, desk, draws):
    earn(bot, desk)
    check = bags(bot)
    assert (ruling(check), check["decision_origin"]) == (EARNED, "earned")
    assert ruling(bags(bot, 4)) == ASKS
    assert ruling(bags(bot, 10)) == ("deny", "deny_when")
    assert ruling(bags(Bot(api, "airline", "agent"))) == ASKS
    now = standing(bot)
    assert [now[k] for k in ("state", "streak", "reviewed", "unreviewed")] == ["sampling", 3, 3, 1]
    assert ok(bot.get("/runs/r"))["records"]
    assert list(entry_faults()) == []


def picked(bot, draws):
    draws += [False, True]  # the review after the fact draws first
    check = bags(bot)
    assert ruling(check) == ASKS
    return check["handoff"]


@pytest.mark.parametrize("how", ["reject", "edit", "reset", "rule", "restore", "version"])
def test_the_count_starts_again(how, api, bot, desk, manager, draws):
    earn(bot, desk)
    if how == "reject":
        ok(vote(desk, picked(bot, draws), "reject"))
    elif how == "edit":
        ok(vote(desk, picked(bot, draws), edits={"bags": 2}))
    elif how == "reset":
        assert problem(desk.post("/autonomy/add-bags/reset")) == (403, "managers_only")
        ok(api(manager).post("/autonomy/add-bags/reset"))
    elif how == "rule":
        cast.apply(AIRLINE.replace("bags > 9", "bags > 8"))
        cast.apply(AIRLINE)
    elif how == "restore":
        mark_restored(actor="test")
        release_hold(actor="test")
    else:
        assert ruling(bags(bot, agent_version="next")) == ASKS
    assert (standing(bot)["state"], standing(bot)["streak"]) == ("reviewing", 0)
    assert ruling(bags(bot)) == ASKS


def test_a_reset_reaches_an_agent_that_is_deactivated(api, bot, desk, manager, draws):
    earn(bot, desk)
    colleague = Bot(api, "airline", "agent")
    deactivate_agent(bot.agent.id, actor="test")
    listed = ok(api(manager).post("/autonomy/add-bags/reset"))["items"]
    reactivate_agent(bot.agent.id, actor="test")
    plans = ok(api(manager).get("/autonomy"))["items"]
    assert {plan["state"] for plan in plans} == {"reviewing"}
    assert [plan["agent"] for plan in listed] == [colleague.agent.name]


def test_a_reset_revokes_that_agents_standing_approvals_of_the_tool(api, bot, desk, manager):
    cast.apply(AIRLINE.replace("editable: [bags]", "grants: {any: [booking]}"))
    colleague = Bot(api, "airline", "agent")
    for check in (bags(bot), bags(colleague), bot.call("save")):
        ok(vote(desk, check["handoff"], grant=True))
    ok(api(manager).post("/autonomy/add-bags/reset", {"agent": bot.agent.name}))
    later = bags(bot), bags(colleague), bot.call("save")
    assert list(map(ruling, later)) == [ASKS, GRANTED, GRANTED]


def test_a_change_to_another_rule_keeps_the_count(bot, desk, draws):
    earn(bot, desk)
    check = bags(bot)
    cast.apply(AIRLINE.replace("max_uses: 5", "max_uses: 6"))
    assert ruling(bags(bot)) == ruling(ok(bot.get(f"/tool-calls/{check['id']}"))) == EARNED


def test_bulk_decisions_and_calls_of_an_earlier_model_add_nothing(bot, desk):
    person = cast.active_people()["desk@example.org"]
    decide_handoff(UUID(bags(bot)["handoff"]), Vote(outcome="approve"), actor=person, bulk=True)
    earlier = bags(bot)["handoff"]
    bags(bot, agent_version="next")
    ok(vote(desk, earlier))
    assert standing(bot)["streak"] == 0


@pytest.mark.parametrize("first", ["reject", "approve"])
def test_the_order_in_which_a_backlog_is_decided_earns_a_bad_agent_nothing(first, bot, desk, draws):
    calls = [(bags(bot)["handoff"], "reject" if n % 2 else "approve") for n in range(7)]
    for handoff, outcome in sorted(calls, key=lambda call: call[1] != first):
        ok(vote(desk, handoff, outcome))
        assert ruling(bags(bot)) == ASKS
    assert (standing(bot)["state"], standing(bot)["streak"]) == ("reviewing", 0)


@pytest.mark.parametrize("before", [1, 2])
def test_spot_checks_begin_once_a_call_that_was_passed_over_is_approved(bot, desk, draws, before):
    earn(bot, desk, before)
    doubtful = bags(bot)["handoff"]
    earn(bot, desk, 3 - before)
    assert standing(bot)["waiting"] == 1
    ok(vote(desk, doubtful))
    assert ruling(bags(bot)) == EARNED


def test_a_call_that_its_agent_advises_against_goes_to_a_person(bot, desk, draws):
    earn(bot, desk)
    assert ruling(bags(bot, recommendation={"outcome": "reject"})) == ASKS
    assert ruling(bags(bot, candidates=[{"outcome": "one"}, {"outcome": "two"}])) == ASKS
    assert ruling(bags(bot, recommendation={"outcome": "approve"})) == EARNED


def test_while_a_pick_waits_every_call_is_picked(bot, desk, draws):
    earn(bot, desk)
    first = picked(bot, draws)
    earn(bot, desk, 5)
    ok(vote(desk, first))
    assert ruling(bags(bot)) == EARNED


@pytest.mark.parametrize("how", ["cancel", "bad request"])
def test_dodging_a_pick_costs_as_much_as_earning_did(how, bot, desk, draws):
    earn(bot, desk)
    if how == "cancel":
        ok(bot.post(f"/handoffs/{picked(bot, draws)}/cancel"))
    else:
        draws += [False, True]
        assert bags(bot, attachments=[str(uuid4())])["verdict"] == "deny"
    assert standing(bot)["to_catch_up"] == 3
    earn(bot, desk)
    assert ruling(bags(bot)) == EARNED


def test_what_a_person_refused_in_this_run_is_never_earned(bot, desk, draws):
    ok(vote(desk, bot.call("add-bags", {"bags": 2})["handoff"], "reject"))
    earn(bot, desk)
    assert ruling(bot.call("add-bags", {"bags": 2})) == ASKS


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (
            "      - tool_id: save\n",
            "      - {tool_id: add-*, invocation_rule: human-approval, sla_ref: Desk - 10 min}\n"
            "      - tool_id: save\n",
        ),
        (
            "    policies:\n",
            "    policies:\n"
            "      - {id: ask, type: confirmation_required,"
            " rules: [{target: {pattern: add-bags}}]}\n",
        ),
    ],
)
def test_a_plan_lifts_no_other_rule_even_of_the_same_team(old, new, bot, desk, draws):
    earn(bot, desk)
    cast.apply(AIRLINE.replace(old, new))
    assert standing(bot)["state"] == "sampling"
    assert ruling(bags(bot)) == ASKS


def change(bot, fee, outcome="approve"):
    advice = {"recommendation": {"outcome": outcome}} if outcome else {}
    return ok(bot.send("/handoffs", kind="change-flight", payload={"fee": fee}, **advice), 201)


def test_a_declared_handoff_is_accepted_at_once_and_asks_nobody(api, bot, desk, manager, draws):
    for fee in (1, 2):
        ok(vote(desk, change(bot, fee)["id"]))
    used, unused = change(bot, 3), change(bot, 4)
    assert (used["status"], used["decision"]["decision_origin"]) == ("accepted", "earned")
    row = Handoff.objects.get(id=used["id"])
    assert (row.sla_result, row.agreement, row.voters) == (None, None, [])
    assert not Notice.objects.filter(handoff=row).exists()
    assert ok(bot.resume(used["id"]))["resume"]["payload"] == {"fee": 3}
    others = change(bot, 50), change(bot, "3"), change(bot, 3, None), change(bot, 3, "reject")
    assert {each["status"] for each in others} == {"pending"}
    ok(api(manager).post("/autonomy/change-flight/reset"))
    assert ok(bot.resume(unused["id"]), 202)["status"] == "pending"
    ok(vote(desk, unused["id"]))
    assert ok(bot.resume(unused["id"]))["decision"]["by"] == ["desk@example.org"]


def test_the_agent_never_sees_a_review_after_the_fact(bot, desk):
    assert bot.call("look-up", {"pin": "1234"}, masked=["pin", "absent"])["handoff"] is None
    [review] = ok(desk.get("/queue"))["items"]
    assert (review["kind"], review["payload"]) == ("review:look-up", {"pin": "*" * 10})
    assert ok(bot.get("/handoffs"))["items"] == []
    assert bot.post(f"/handoffs/{review['id']}/cancel").status_code == 404
    assert review["id"] not in bot.get("/runs/r").text
    ok(bot.complete())
    assert ok(vote(desk, review["id"], "right"))["status"] == "accepted"
    assert not Alert.objects.filter(type="wrong_call").exists()


def test_a_review_that_finds_a_call_wrong_alerts_and_ends_spot_checks(bot, desk, draws):
    earn(bot, desk)
    draws.append(True)
    assert ruling(bags(bot)) == EARNED
    [review] = ok(desk.get("/queue"))["items"]
    ok(vote(desk, review["id"], "wrong"))
    assert Alert.objects.filter(type="wrong_call").count() == 1
    assert ruling(bags(bot)) == ASKS
