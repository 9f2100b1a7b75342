"""An approval is for one thing, once, while its work lives."""

from decimal import Decimal

import pytest

from handoffs.account_actions.agents import deactivate_agent, reactivate_agent, rotate_key
from handoffs.accounts.models import Agent
from handoffs.actions.sweeping import sweep
from tests.cast import caller
from tests.gate.helpers import Bot, later, ok, problem, ruling, vote
from tests.gate.office import Office

VOID = (409, "approval_voided")
ENDED = (409, "already_ended")


@pytest.fixture
def office(api):
    return Office(api)


def test_an_acceptance_dies_with_its_run(office):
    id = office.sign()
    ok(vote(office.clerk, id))
    ok(office.bot.complete())
    assert office.read(id)["void"]["code"] == "run_completed"
    assert problem(office.bot.resume(id)) == VOID


@pytest.mark.parametrize("ask", [lambda o: o.refund(400), Office.sign])
@pytest.mark.parametrize("how", ["cancel", "deliverable", "failure"])
def test_a_workers_handoffs_die_with_its_delegation(office, ask, how):
    work = office.boss.delegate("agent")
    waiting, approved = ask(office), ask(office)
    ok(vote(office.clerk, approved))
    body = {"deliverable": {"deliverable": "Done"}, "failure": {"reason": "No"}}.get(how, {})
    ok((office.boss if how == "cancel" else office.bot).answer(work, how, **body))
    assert office.queue(office.clerk) == []
    assert problem(vote(office.clerk, waiting)) == ENDED
    assert ok(office.bot.resume(waiting))["void"]["code"] == "delegation_ended"
    assert problem(office.bot.resume(approved)) == VOID


def test_a_worker_that_asks_after_its_delegation_was_cancelled_gets_nothing(office):
    ok(office.boss.answer(office.boss.delegate("agent"), "cancel"))
    assert ruling(office.bot.call("refund", {"amount": 400})) == ("deny", "delegation_ended")
    refused = office.bot.send("/handoffs", kind="sign", payload={"total": 400})
    assert problem(refused) == (409, "delegation_ended")
    assert office.queue(office.clerk) == []
    office.boss.delegate("agent")
    assert ok(vote(office.clerk, office.refund(400)))["status"] == "accepted"


def test_an_approval_dies_when_its_delegation_times_out_though_no_sweep_has_run(office):
    office.boss.delegate("agent")
    id = office.refund(400)
    ok(vote(office.clerk, id))
    with later(hours=2):
        assert problem(office.bot.resume(id)) == VOID


def test_cancelling_one_workers_delegation_leaves_anothers_approval(api, office):
    other = Bot(api, "office", "agent")
    first = office.boss.delegate("agent", "one")
    office.bot.lease()
    office.boss.delegate("agent", "two")
    other.lease()
    mine, theirs = office.refund(400), other.call("refund", {"amount": 300})["handoff"]
    ok(office.boss.answer(first, "cancel"))
    assert [office.read(id)["status"] for id in (mine, theirs)] == ["cancelled", "pending"]


@pytest.mark.parametrize("swap", [False, True])
def test_a_delegations_approval_is_one_use_at_its_two_addresses(office, swap):
    work = office.boss.delegate("agent", "risky work")
    ok(vote(office.clerk, work["handoff"]))
    paths = [f"/delegations/{work['id']}/resume", f"/handoffs/{work['handoff']}/resume"]
    first, second = reversed(paths) if swap else paths
    assert ok(office.boss.post(first, key="a"))["repeat"] is False
    assert problem(office.boss.post(second, key="b")) == (409, "already_resumed")
    assert ok(office.boss.post(first, key="a"))["repeat"] is True


def test_a_confirmation_is_used_by_its_result_and_says_when_a_resume_is_repeated(office):
    def confirmed():
        path = f"/tool-calls/{office.bot.call('ship')['id']}"
        ok(office.boss.post(f"{path}/confirmation", {"confirmed": True}))
        return path

    ran, resumed = confirmed(), confirmed()
    ok(office.bot.post(f"{ran}/result", {"ok": True}))
    assert problem(office.bot.post(f"{ran}/resume", key="k")) == (409, "already_resumed")
    answers = [ok(office.bot.post(f"{resumed}/resume", key="k")) for _ in range(2)]
    assert [(a["verdict"], a["repeat"]) for a in answers] == [("allow", False), ("allow", True)]


def test_a_repeated_resume_says_so(office):
    id = office.sign()
    assert ok(office.bot.resume(id, key="k"), 202)["repeat"] is False
    ok(vote(office.clerk, id))
    assert [ok(office.bot.resume(id, key="k"))["repeat"] for _ in range(2)] == [False, True]


@pytest.mark.parametrize("reviewed", [True, False])
def test_nothing_that_an_agent_asked_for_outlives_its_revocation(api, office, admin, reviewed):
    waiting, approved, call = office.sign(1), office.sign(2), office.bot.call("ship")
    ok(vote(office.clerk, approved))
    ok(office.boss.post(f"/tool-calls/{call['id']}/confirmation", {"confirmed": True}))
    id, actor = office.bot.agent.id, caller(admin)
    if reviewed:
        deactivate_agent(id, actor=actor)
        assert office.queue(office.clerk) == []
    else:  # as when the process died just after the revocation
        Agent.objects.filter(id=id).update(is_active=False)
    assert problem(vote(office.clerk, waiting)) == ENDED
    bot = api(reactivate_agent(id, actor=actor))
    assert problem(bot.post(f"/handoffs/{approved}/resume")) == VOID
    assert ruling(ok(bot.post(f"/tool-calls/{call['id']}/resume"))) == ("deny", "voided")
    fresh = ok(bot.post("/handoffs", {"kind": "sign", "payload": {"total": 2}}), 201)["id"]
    ok(vote(office.clerk, fresh))
    assert ok(api(rotate_key(id, actor=actor)).post(f"/handoffs/{fresh}/resume"))["resume"]


def _upload(bot, data):
    return ok(bot.api.post("/attachments", files={"file": ("contract.txt", data)}), 201)["id"]


def _by_name(bot, number=5, **fields):
    return bot.send("/handoffs", kind="sign", payload={"total": number}, rejoin=True, **fields).data


def _by_call(bot, number=5, **fields):
    id = bot.call("pay-card", {"amount": number}, rejoin=True, **fields)["handoff"]
    return ok(bot.get(f"/handoffs/{id}"))


@pytest.mark.parametrize("ask", [_by_name, _by_call])
def test_a_request_rejoins_only_what_was_shown(office, ask):
    bot = office.bot
    context = {"ticket": 7, "messages": ["Hello"]}
    first = ask(bot, attachments=[_upload(bot, b"v1")], context=context)["id"]
    ok(vote(office.clerk, first))
    same = [_upload(bot, b"v1")]
    for other in (
        {"attachments": [_upload(bot, b"v2")], "context": context},
        {"attachments": same, "context": context | {"ticket": 8}},
        {"attachments": same},
        {"context": context},
    ):
        opened = ask(bot, **other)
        assert (opened["status"], opened["similar_to"]) == ("pending", first)
    longer = {"messages": ["Hello", "Again"], "ticket": Decimal("7.0")}
    assert ask(bot, Decimal("5.00"), attachments=same, context=longer)["id"] == first
    assert ask(bot, 50, attachments=same, context=context)["similar_to"] is None


def test_a_call_with_other_facts_is_another_call(office):
    first = _by_call(office.bot, facts={"verified": True})["id"]
    assert _by_call(office.bot, facts={"verified": False})["similar_to"] == first


@pytest.mark.parametrize(
    ("outcome", "again", "status"),
    [
        (
            "needs-info",
            lambda id: {"payload": {"text": "b"}, "revises": id, "run_id": "s"},
            "expired",
        ),
        ("needs-info", lambda id: {"payload": {"text": "b"}}, "expired"),
        ("reject", lambda id: {"payload": {"text": "a"}}, "expired"),
        ("reject", lambda id: {"payload": {"text": "b"}}, "accepted"),
    ],
)
def test_silence_does_not_accept_what_a_person_sent_back(office, settings, outcome, again, status):
    settings.GRACE_SECONDS = 0
    first = office.bot.ask("memo", {"text": "a"})
    ok(vote(office.person("editor", "editors"), first, outcome))
    second = ok(office.bot.send("/handoffs", kind="memo", **again(first)), 201)["id"]
    with later(hours=3):
        sweep()
    assert office.read(second)["status"] == status
