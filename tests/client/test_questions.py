"""A reviewer's question reaches the agent, or cannot be asked. It is never left unheard."""

import pytest

from handoffs.actions.questions import ask_question
from handoffs.domain.errors import Conflict
from handoffs.models import Handoff
from handoffs.queries.questions import exchanges
from handrail import Handrail
from handrail.testing import FakeHandrail
from handrail.wire import Reply
from tests.cast import caller
from tests.client.frameworks import FRAMEWORKS, VARIANTS
from tests.client.mcp_support import answer, asynchronous, refusal
from tests.client.support import REFUND, Background, payload_of
from tests.client.test_gateway import gateway
from tests.client.test_mcp import role_server
from tests.harness import eventually

pytestmark = pytest.mark.usefixtures("shop")


def ask(reviewer, handoff, text="Paid before?"):
    return ask_question(handoff.id, actor=caller(reviewer.user), text=text).id


def answer_to(handoff, question):
    given = exchanges(Handoff.objects.get(id=handoff.id))[question].answer
    return given and given.data["text"]


@pytest.mark.parametrize("name", [name for name in FRAMEWORKS if name not in VARIANTS])
def test_an_agent_answers_a_question_about_any_of_the_calls_that_wait(name, reviewer, monkeypatch):
    monkeypatch.setattr("handrail.asking._TURN_SECONDS", 0.1)

    def on_question(question):
        return f"{question} Not {question.payload['order_id']}."

    calls, ran = [("refund", "A-1", 100.5), ("refund", "A-2", 200.5)], []
    agent = Background(FRAMEWORKS[name], calls, ran, on_question=on_question)
    first, second = reviewer.pending(2)
    for handoff in (second, first):
        id = ask(reviewer, handoff)
        said = eventually(lambda handoff=handoff, id=id: answer_to(handoff, id), timeout=20)
        assert said == f"Paid before? Not {payload_of(handoff)['order_id']}."
        reviewer.approve(Handoff.objects.get(id=handoff.id))
    agent.result()
    assert sorted(ran) == calls


def test_an_outage_while_a_question_is_answered_does_not_end_the_wait():
    class Restarting(FakeHandrail):
        failures = 2

        def _send(self, request):
            if self.failures and request.path.endswith("/answer"):
                self.failures -= 1
                return Reply(503, b"")
            return super()._send(request)

    with Restarting() as fake:
        fake.question("refund", "Why?")
        fake.approve("refund")
        assert Handrail(patience=0).ask("refund", REFUND, on_question=lambda _: "It broke.")
    assert (fake.failures, len(fake.asked[0].answers)) == (0, 1)


@asynchronous
async def test_the_gateways_reviewer_cannot_ask_and_sends_the_call_back_to_the_model(reviewer):
    async with gateway() as (client, ran):
        await refusal(client, "refund", REFUND)
        [handoff] = reviewer.pending()
        with pytest.raises(Conflict, match="needs-info"):
            ask(reviewer, handoff)
        reviewer.approve(handoff, "needs-info", rationale="Paid before?")
        assert "Paid before?" in await refusal(client, "refund", REFUND)
        assert not ran


@asynchronous
async def test_a_model_answers_through_wait_whichever_handle_it_waits_for(reviewer):
    async with role_server() as client:
        asked = await answer(client, "ask_approve_refund", {"payload": REFUND})
        await answer(client, "ask_take_over", {"payload": REFUND})
        handle = {"handle": asked["handle"]}
        for handoff in reviewer.pending(2):
            id = ask(reviewer, handoff)
            told = await answer(client, "wait", handle)
            assert (told["status"], told["question"]) == ("pending", "Paid before?")
            assert told["about"] == {"kind": handoff.kind, "payload": REFUND}
            assert "question_id" in await refusal(client, "wait", handle | {"answer": "No."})
            for _ in range(2):  # a host may send it again
                reply = handle | {"question_id": told["question_id"], "answer": "No."}
                assert "question" not in await answer(client, "wait", reply)
            assert answer_to(handoff, id) == "No."


@asynchronous
async def test_a_reviewer_is_told_when_the_model_ignores_the_question(reviewer):
    async with role_server() as client:
        asked = await answer(client, "ask_approve_refund", {"payload": REFUND})
        id = ask(reviewer, handoff := reviewer.pending()[0])
        waits = [await answer(client, "wait", {"handle": asked["handle"]}) for _ in range(4)]
        assert ["question" in told for told in waits] == [True, True, True, False]
        assert "gave no answer" in answer_to(handoff, id)
