from dataclasses import replace
from datetime import date
from decimal import Decimal

import pytest

from handrail import AsyncHandrail, Handrail, HandrailError, Refused, Unreachable
from handrail.testing import FakeHandrail, Unscripted
from tests.client.frameworks import FRAMEWORKS
from tests.client.support import REFUND, Background
from tests.client.test_values import Leg

EDIT = {"edits": {"amount": 400, "details.rows.1": Decimal("2.50")}, "answers": {"ledger": "a"}}
PAYLOAD = {**REFUND, "details": {"rows": [Decimal(1), Decimal(2)]}}


@pytest.fixture
def fake():
    with FakeHandrail() as fake:
        yield fake


@pytest.mark.parametrize(
    ("really", "scripted"),
    [
        (
            lambda reviewer: reviewer.approve(**EDIT),
            lambda fake, kind: fake.approve(kind, **EDIT, branch="issue-refund"),
        ),
        (
            lambda reviewer: reviewer.reject(rationale="No"),
            lambda fake, kind: fake.reject(kind, "No"),
        ),
        (lambda reviewer: reviewer.let_expire(), FakeHandrail.expire),
    ],
)
def test_it_gives_the_decision_that_a_real_server_gives(handrail, reviewer, really, scripted):
    def ask():
        decision = handrail.ask("approve-refund", PAYLOAD)
        stages = [stage | {"team": "", "by": len(stage["by"])} for stage in decision.stages]
        return replace(decision, id="", url="", by=[], stages=stages)

    asking = Background(ask)
    really(reviewer)
    real = asking.result()
    with FakeHandrail() as fake:
        scripted(fake, "approve-refund")
        assert repr(ask()) == repr(real)


@pytest.mark.parametrize("name", FRAMEWORKS)
def test_the_adapters_run_on_it(name, fake):
    for kind in ("refund", "approve-refund"):
        fake.approve(kind, edits={"amount": 400})
    ran = []
    Background(FRAMEWORKS[name], [("refund", "A-1", 420.5)], ran).result()
    assert ran == [("refund", "A-1", 400)]


def test_answers_come_in_order_and_the_last_stands(fake):
    fake.allow("look_up")
    fake.deny("look_up", "Too often")
    verdicts = [Background(AsyncHandrail().check_tool, "look_up", {}).result() for _ in range(3)]
    assert [verdict.message for verdict in verdicts] == ["Allowed.", "Too often", "Too often"]


def test_a_request_with_no_answer_fails_the_test(fake):
    with pytest.raises(Unscripted, match="approve-refund"):
        Handrail().ask("approve-refund", REFUND)


def test_an_approval_resumes_once_and_a_pending_handoff_can_be_cancelled(fake):
    client = Handrail()
    fake.approve("a")
    fake.leave_pending("b")
    handoff = client.open("a", {}, state=[1])
    assert client.resume(handoff).state == [1]
    with pytest.raises(Refused, match="already_resumed"):
        client.resume(handoff)
    assert client.cancel(client.ask("b", {}, timeout=0)).status == "cancelled"


def test_it_stands_in_for_steps_delegations_and_metrics(fake):
    client = Handrail()
    fake.allow("assess", owes=["approve-refund"])
    fake.allow("statistician", deliverable={"valid": True})
    assert client.finish_step(client.step("assess")) == ["approve-refund"]
    assert client.wait_for(client.delegate("statistician", "Check")).deliverable == {"valid": True}
    client.metric("refunds", 2)
    assert [(path, body["value"]) for path, body in fake.sent] == [("/metrics", 2)]


def test_it_can_be_paused():
    with FakeHandrail() as fake:
        client = Handrail()
        fake.approve("approve-refund")
        handoff, fake.paused = client.open("approve-refund", REFUND), True
        assert client.get(handoff).paused
        assert client.resume(handoff, timeout=0).status == "pending"
        assert client.check_tool("lookup", {}).verdict == "deny"
        with pytest.raises(HandrailError, match="409 paused"):
            client.open("approve-refund", REFUND)
        fake.paused = False
        assert client.resume(handoff).accepted


def test_it_can_be_down_and_leaves_nothing_behind():
    with FakeHandrail() as fake:
        fake.down = True
        with pytest.raises(Unreachable):
            Handrail().ask("approve-refund", REFUND)
    with pytest.raises(HandrailError, match="Set HANDRAIL_URL"):
        Handrail().ask("approve-refund", REFUND)


def test_a_refusal_has_an_empty_payload_whatever_type_was_sent(fake):
    fake.reject("book", "Too dear")
    decision = Handrail().ask("book", Leg(date(2027, 1, 2), Decimal(5)))
    assert (decision.status, decision.payload) == ("rejected", {})


def test_a_repeated_resume_says_so_and_stages_are_carried():
    stages = [{"id": "clerk", "team": "finance", "status": "accepted", "by": ["a@example.org"]}]
    with FakeHandrail() as fake:
        fake.approve("approve-refund", stages=stages)
        fake.leave_pending("take-over", stage="lead")
        client = Handrail()
        handoff = client.open("approve-refund", {})
        first, second = (client.resume(handoff, key="delivery") for _ in range(2))
        assert (first.repeat, second.repeat, first.stages) == (False, True, stages)
        assert "second time" in second.message
        assert client.open("take-over", {}).stage == "lead"


def test_it_passes_what_an_agent_has_earned_or_been_granted(fake):
    client = Handrail()
    fake.earn("refund")
    fake.grant("refund", by="lead@example.org")
    fake.earn("approve-refund", branch="issue-refund")
    verdicts = [client.check_tool("refund", REFUND) for _ in range(2)]
    assert [(v.arguments, v.code, v.granted_by, v.decision) for v in verdicts] == [
        (REFUND, "earned", None, None),
        (REFUND, "granted", "lead@example.org", None),
    ]
    decision = client.ask("approve-refund", REFUND)
    assert (decision.payload, decision.by, decision.branch) == (REFUND, [], "issue-refund")
    assert "no review" in decision.message
