"""A call that waits for a person does not make the calls beside it run again."""

import asyncio
import concurrent.futures

import pytest

from handrail import Handrail, HandrailError
from handrail.testing import FakeHandrail
from tests.client.frameworks import THREAD
from tests.client.support import REFUND


def calling(*names):
    from langchain_core.messages import AIMessage

    return AIMessage("", tool_calls=[{"id": name, "name": name, "args": {}} for name in names])


def graph_of(node, *, is_sent=False, checkpointer=None):
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.types import Send

    builder = StateGraph(MessagesState).add_node("act", node)
    builder.add_conditional_edges(START, lambda state: Send("act", state) if is_sent else "act")
    return builder.compile(checkpointer=checkpointer or InMemorySaver())


def tool_of(name, body):
    from langchain_core.tools import tool

    return tool(name, description="Acts.")(body)


def gated_tool(name, body):
    from handrail.langgraph import gated

    return gated(tool_of(name, body))


def gated_refund(ran, name="refund"):
    return gated_tool(name, lambda: ran.append("refund"))


def asking_refund(ran):
    from handrail.langgraph import ask

    return tool_of("refund", lambda: ask("approve-refund", REFUND) and ran.append("refund"))


def refund_by_a_sub_agent(ran, checkpointer=None):
    from langgraph.prebuilt import ToolNode

    inner = graph_of(ToolNode([gated_refund(ran, "pay")]), checkpointer=checkpointer)
    return tool_of("refund", lambda: str(inner.invoke({"messages": [calling("pay")]})))


def gated_function(ran):
    return Handrail().tool("tip")(lambda: ran.append("tip"))


def calls_a_gated_function(ran):
    tip = gated_function(ran)
    return lambda: tip()


def asks_only_sometimes(ran):
    from handrail.langgraph import ask

    def tip():
        if "large" not in ran or ask("approve-refund", REFUND):
            ran.append("tip")

    return tip


def run(graph, messages, *, awaited=False, ungated=()):
    from handrail.langgraph import ainvoke, invoke

    with FakeHandrail() as fake:
        fake.allow("tip")
        fake.approve("refund")
        fake.approve("pay")
        fake.approve("approve-refund")
        start = (ainvoke if awaited else invoke)(
            graph, {"messages": messages}, THREAD, ungated=ungated
        )
        if awaited:
            asyncio.run(start)


@pytest.mark.parametrize("awaited", [False, True])
@pytest.mark.parametrize("refund", [gated_refund, asking_refund, refund_by_a_sub_agent])
@pytest.mark.parametrize("tip", [gated_function, calls_a_gated_function, asks_only_sometimes])
def test_each_of_a_tool_nodes_calls_runs_once(tip, refund, awaited):
    from langgraph.prebuilt import ToolNode

    ran = []
    graph = graph_of(ToolNode([tool_of("tip", tip(ran)), refund(ran)]))
    ungated = ["refund"] * (refund is refund_by_a_sub_agent)
    run(graph, [calling("tip", "refund")], awaited=awaited, ungated=ungated)
    assert sorted(ran) == ["refund", "tip"]


@pytest.mark.parametrize(("is_sent", "later"), [(True, []), (False, [("system", "Checked")])])
def test_wherever_the_tool_node_finds_its_calls(is_sent, later):
    from langgraph.prebuilt import ToolNode

    ran = []
    node = ToolNode([tool_of("tip", gated_function(ran)), gated_refund(ran)])
    run(graph_of(node, is_sent=is_sent), [calling("tip", "refund"), *later])
    assert sorted(ran) == ["refund", "tip"]


def test_a_node_of_ones_own_does_not_run_an_ungated_call_again():
    ran = []
    tools = {"tip": tool_of("tip", lambda: ran.append("tip")), "refund": gated_refund(ran)}

    def act(state):
        calls = state["messages"][-1].tool_calls
        return {"messages": [tools[call["name"]].invoke(call) for call in calls]}

    run(graph_of(act), [calling("tip", "refund")], ungated=["tip"])
    assert ran == ["tip", "refund"]


def test_a_sub_agent_that_keeps_its_state_waits_too():
    from langgraph.prebuilt import ToolNode

    ran = []
    node = ToolNode([tool_of("tip", gated_function(ran)), refund_by_a_sub_agent(ran, True)])
    run(graph_of(node), [calling("tip", "refund")], ungated=["refund"])
    assert sorted(ran) == ["refund", "tip"]


@pytest.mark.parametrize("has_fallback", [False, True])
def test_a_tool_node_inside_something_else(has_fallback):
    from langchain_core.runnables import RunnableLambda
    from langgraph.prebuilt import ToolNode

    ran = []
    tools = ToolNode([gated_refund(ran), tool_of("tip", lambda: ran.append("tip"))])
    with_fallback = tools.with_fallbacks([RunnableLambda(lambda _: {})], exception_key="error")
    node = with_fallback if has_fallback else lambda state: tools.invoke({**state})
    run(graph_of(node), [calling("refund", "tip")], ungated=["tip"])
    assert sorted(ran) == ["refund", "tip"]


def test_a_subgraph_that_keeps_its_state_asks_with_each_threads_own_run_and_facts():
    from langgraph.prebuilt import ToolNode

    from handrail.langgraph import invoke

    graph = graph_of(graph_of(ToolNode([gated_refund([])]), checkpointer=True))
    with FakeHandrail() as fake:
        fake.approve("refund")
        for thread in ("first", "second"):
            config = {"configurable": {"thread_id": thread}}
            invoke(graph, {"messages": [calling("refund")]}, config, facts={"thread": thread})
    asked = [(each.run_id, each.request["facts"]["thread"]) for each in fake.asked]
    assert asked == [("first", "first"), ("second", "second")]


def test_a_sub_agent_that_keeps_its_state_does_not_interrupt_a_node_that_has_acted():
    from langgraph.prebuilt import ToolNode

    from handrail.langgraph import gated

    ran = []
    tip = gated(tool_of("tip", lambda: ran.append("tip")))
    refund = refund_by_a_sub_agent(ran, True)  # out of sight of the check at the start
    node = ToolNode([tip, gated_tool("refund", lambda: refund.func())])
    run(graph_of(node), [calling("tip", "refund")])
    assert sorted(ran) == ["refund", "tip"]


def test_a_task_that_asks_does_not_make_its_caller_act_again():
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.func import entrypoint, task

    ran = []
    refund, tip = gated_refund(ran), gated_tool("tip", lambda: ran.append("tip"))

    @entrypoint(InMemorySaver())
    def workflow(_):
        refunding = task(lambda: refund.invoke({}))()
        concurrent.futures.wait([refunding])
        tip.invoke({})
        return refunding.result()

    run(workflow, [])
    assert sorted(ran) == ["refund", "tip"]


def test_a_subgraph_left_running_by_anothers_interrupt_does_not_act_beside_its_replay():
    from langgraph.prebuilt import ToolNode

    ran, started = [], []
    has_tipped = asyncio.Event()

    async def refund_late(state):
        started.append(asyncio.current_task())
        await has_tipped.wait()
        await refund.ainvoke({})

    async def tip():
        ran.append("tip")
        has_tipped.set()

    refund = gated_refund(ran)
    early = graph_of(ToolNode([gated_tool("tip", tip)])).builder.compile()
    late = graph_of(refund_late).builder.compile()

    async def both(state):
        await asyncio.gather(early.ainvoke(state), late.ainvoke(state))
        await asyncio.wait(started)

    run(graph_of(both), [calling("tip")], awaited=True)
    assert ran == ["tip", "refund"]


@pytest.mark.parametrize("place", ["node", "called by a node", "called by a tool"])
def test_a_subgraph_with_no_checkpoints_is_refused_before_anything_runs(place):
    from langgraph.prebuilt import ToolNode

    ran = []
    inner = graph_of(ToolNode([gated_refund(ran, "pay")])).builder.compile(checkpointer=False)
    node = {
        "node": inner,
        "called by a node": lambda state: inner.invoke(state),
        "called by a tool": ToolNode([gated_tool("pay", lambda: inner.invoke({}))]),
    }[place]
    with pytest.raises(HandrailError, match="'act' runs a graph that has checkpointer=False"):
        run(graph_of(node), [calling("pay")])
    assert ran == []
