"""The Python client answers questions, against the server and against its fake."""

import asyncio

import pytest

from handrail import AsyncHandrail, Handrail
from handrail.testing import FakeHandrail, Unscripted
from tests.gate.helpers import ok, vote
from tests.waiting.permits import PERMIT, Permits, do


def test_a_waiting_agent_answers_each_question_and_then_gets_the_decision(api, web):
    office, heard = Permits(api), []
    client = Handrail(web.url, office.bot.agent.key)
    waiting = client.ask("permit", PERMIT, timeout=0, on_question=heard.append)
    for text in ("Flooded?", "Listed?", "Fenced?"):
        ok(do(office.clerk, waiting.id, "questions", text=text), 201)

    unanswered = client.resume(waiting.id)
    assert (unanswered.status, unanswered.question.text) == ("pending", "Flooded?")
    assert client.answer(unanswered, unanswered.question, "No.").question == "Listed?"

    def on_question(question):
        heard.append((question, question.by))
        if question == "Fenced?":  # people decide without waiting for this one
            ok(vote(office.clerk, waiting.id))
        return {"text": "See the plan.", "attachments": [client.attach("plan.txt", b"A plan")]}

    assert client.ask("permit", PERMIT, on_question=on_question).accepted
    assert heard == [("Listed?", "clerk@example.org"), ("Fenced?", "clerk@example.org")]
    assert office.events(waiting.id).count("question_answered") == 2
    client.close()


def test_the_fake_asks_before_it_decides_and_an_async_agent_may_await_its_answer():
    async def look_up(question):
        return f"{question} No."

    with FakeHandrail() as fake:
        fake.approve("refund")
        fake.question("refund", "Paid before?")

        @AsyncHandrail().tool(on_question=look_up)
        async def refund(amount: int):
            return amount

        assert asyncio.run(refund(5)) == 5
        assert fake.asked[0].answers == ["Paid before? No."]

        fake.question("refund", "Paid before?")
        with pytest.raises(TypeError, match="cannot be async"):
            Handrail().check_tool("refund", {"amount": 5}, on_question=look_up)
        fake.question("refund", "Paid before?")
        with pytest.raises(Unscripted, match="on_question"):
            Handrail().check_tool("refund", {"amount": 5})


def test_the_fake_marks_a_decision_as_wrong():
    with FakeHandrail() as fake:
        fake.approve("permit")
        decision = Handrail().ask("permit", PERMIT)
        fake.correct(decision, "Wrong site")
        assert Handrail().get(decision.id).correction["reason"] == "Wrong site"
