"""Work that an approved node or tool hands on: to a task, a subgraph or another program."""

import asyncio
from contextlib import nullcontext

import pytest

from handrail import Handrail, HandrailError
from handrail.testing import FakeHandrail
from tests.client.frameworks import THREAD
from tests.client.support import REFUND
from tests.client.test_detours import restarted
from tests.client.test_indirect_runs import retry
from tests.client.test_paths import pydantic_agent
from tests.client.test_replays import chain


def in_a_node(work):
    from handrail.langgraph import ask

    return [("act", lambda _: work(ask("approve-refund", REFUND).payload["amount"]))]


def in_a_later_node(work):
    from handrail.langgraph import request_approval, use_approval

    return [
        ("review", lambda _: {"approval": request_approval("approve-refund", REFUND)}),
        ("act", lambda ticket: work(use_approval(ticket["approval"]).payload["amount"])),
    ]


def in_a_tool(work):
    from handrail.langgraph import gated

    @gated
    def refund(amount: float) -> None:
        """Refunds."""
        work(amount)

    call = {"type": "tool_call", "id": "1", "name": "refund", "args": {"amount": 420.5}}
    return [("act", lambda _: {"reply": refund.invoke(call).text})]


def in_a_function(work):
    @Handrail().tool
    def refund(amount: float) -> None:
        work(amount)

    return [("act", lambda _: refund(420.5))]


def by_a_subgraph(pay, policy=None):
    inner = chain(("pay", lambda each: pay(each["refund"])), retry=policy, checkpointer=None)
    return lambda amount: inner.invoke({"refund": amount})


def by_a_task(pay, policy=None):
    from langgraph.func import task

    return lambda amount: task(pay, retry_policy=policy)(amount).result()


def after_a_task(pay):
    from langgraph.func import task

    return lambda amount: pay(task(lambda: amount)().result())


def failing_once(ran):
    def pay(amount):
        ran.append(amount)
        if len(ran) == 1:
            raise ConnectionError

    return pay


def approving(fake, *amounts):
    for amount in amounts:
        for name in ("approve-refund", "refund"):
            fake.approve(name, edits={"amount": amount})


@pytest.mark.parametrize("second", [400, 50])
@pytest.mark.parametrize("awaited", [False, True])
@pytest.mark.parametrize("way", [by_a_subgraph, after_a_task])
@pytest.mark.parametrize("place", [in_a_node, in_a_tool, in_a_function])
def test_saved_work_goes_on_only_under_the_same_values(place, way, awaited, second):
    graph = chain(*place(way(failing_once(ran := []))), retry=None)
    raises = place is not in_a_tool and second != 400
    with FakeHandrail() as fake:
        approving(fake, 400, second)
        with pytest.raises(HandrailError, match="other approved") if raises else nullcontext():
            restarted(graph, awaited=awaited)
    assert ran == ([400, 400] if second == 400 else [400])


@pytest.mark.parametrize("awaited", [False, True])
@pytest.mark.parametrize("answers", [("approve", "reject"), ("reject", "approve")])
def test_a_subgraph_does_not_go_on_under_another_answer(answers, awaited):
    from handrail.langgraph import ask

    work = by_a_subgraph(failing_once(ran := []))
    graph = chain(("act", lambda _: work(ask("approve-refund", REFUND).status)), retry=None)
    with FakeHandrail() as fake:
        for answer in answers:
            getattr(fake, answer)("approve-refund", rationale="Because")
        with pytest.raises(HandrailError, match="other approvals"):
            restarted(graph, awaited=awaited)
    assert len(ran) == 1


@pytest.mark.parametrize("as_tools", [False, True])
def test_a_call_that_needs_no_person_does_not_carry_on_a_rejected_one(as_tools):
    from handrail.langgraph import gated

    work = by_a_subgraph(failing_once(ran := []))

    def run(name, amount):
        def pay(amount: float) -> None:
            """Pays."""
            work(amount)

        pay.__name__, args = name, {"amount": amount}
        if as_tools:
            gated(pay).invoke({"type": "tool_call", "id": name, "name": name, "args": args})
        else:
            Handrail().tool(pay, for_model=True)(amount)

    graph = chain(("act", lambda _: run("refund", 420.5) or run("credit", 5)), retry=None)
    with FakeHandrail() as fake:
        fake.approve("refund")
        fake.reject("refund", "It has been paid")
        fake.allow("credit")
        with pytest.raises(HandrailError, match="other approvals"):
            restarted(graph)
    assert ran == [420.5]


@pytest.mark.parametrize("amounts", [[77], [77, 88]])
def test_a_subgraph_does_not_go_on_under_a_used_approval(amounts):
    from handrail.langgraph import request_approval, use_approval

    def review(_):
        refunds = (REFUND | {"amount": amount} for amount in amounts)
        return {"approval": [request_approval("approve-refund", each) for each in refunds]}

    def act(ticket):
        for approval in ticket["approval"]:
            if (decision := use_approval(approval)) or len(amounts) == 1:
                work(decision.payload.get("amount"))

    work = by_a_subgraph(failing_once(ran := []))
    with FakeHandrail() as fake:
        fake.approve("approve-refund")
        with pytest.raises(HandrailError, match="other approv"):
            restarted(chain(("review", review), ("act", act), retry=None))
    assert ran == [77]


@pytest.mark.parametrize("way", [by_a_subgraph, by_a_task])
@pytest.mark.parametrize("place", [in_a_node, in_a_later_node, in_a_tool, in_a_function])
def test_inner_work_is_not_retried_on_one_approval(place, way):
    from handrail.langgraph import invoke

    graph = chain(*place(way(failing_once(ran := []), retry())), retry=None)
    with FakeHandrail() as fake:
        approving(fake, 400)
        with pytest.raises(HandrailError, match=r"repeatable=\['pay'\]"):
            invoke(graph, {}, THREAD)
    assert ran == [400]


def test_inner_work_of_a_tool_that_needs_no_person_is_retried():
    from handrail.langgraph import invoke

    graph = chain(*in_a_tool(by_a_task(failing_once(ran := []), retry())), retry=None)
    with FakeHandrail() as fake:
        fake.allow("refund")
        invoke(graph, {}, THREAD)
    assert ran == [420.5, 420.5]


def test_a_toolsets_subclass_that_repeats_a_call_asks_again():
    from pydantic_ai import FunctionToolset

    class Repeating(FunctionToolset):
        async def call_tool(self, *call):
            await super().call_tool(*call)
            return await super().call_tool(*call)

    def pay_now(amount: float) -> None:
        ran.append(amount)

    ran, agent = [], pydantic_agent([], toolsets=[Repeating([pay_now])])
    with FakeHandrail() as fake:
        fake.approve("pay_now")
        fake.reject("pay_now", "Once is enough")
        asyncio.run(agent.run("Go"))
    assert ran == [90]


@pytest.mark.parametrize("edits", [{}, {"amount": 50}])
def test_an_edited_call_is_not_deferred_with_the_models_values(edits):
    from pydantic_ai import CallDeferred, DeferredToolRequests

    def pay_now(amount: float) -> str:
        raise CallDeferred

    agent = pydantic_agent([pay_now], output_type=[str, DeferredToolRequests])
    with FakeHandrail() as fake:
        fake.approve("pay_now", edits=edits)
        with pytest.raises(HandrailError, match="editable") if edits else nullcontext():
            assert asyncio.run(agent.run("Go")).output.validated_args.popitem()[1] == {"amount": 90}


@pytest.mark.parametrize("is_tool", [False, True])
def test_what_asks_may_not_call_a_subgraph_that_keeps_its_state(is_tool):
    from langgraph.prebuilt import ToolNode

    from handrail.langgraph import ask, gated, invoke

    inner = chain(("pay", lambda _: None), retry=None, checkpointer=True)

    def refund(amount: float) -> None:
        """Refunds."""
        inner.invoke({"refund": amount})

    def act(_):
        refund(ask("approve-refund", REFUND).payload["amount"])

    graph = chain(("act", ToolNode([gated(refund)]) if is_tool else act), retry=None)
    with FakeHandrail() as fake, pytest.raises(HandrailError, match="checkpointer=True"):
        invoke(graph, {}, THREAD)
    assert not fake.asked
