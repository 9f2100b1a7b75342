"""LangGraph replays a node to resume it, and still nothing acts twice on one approval."""

import asyncio
from itertools import count
from typing import Annotated

import pytest

from handoffs.models import Handoff
from handrail import Handrail, HandrailError
from tests.client import frameworks
from tests.client.frameworks import THREAD, model_message, tool_graph
from tests.client.support import Background

pytestmark = pytest.mark.usefixtures("shop")
PARCELS = ["A", "B", "C"]
CALLS = [("ship", {"parcel": parcel}) for parcel in PARCELS]
YES = [{}] * 6


@pytest.fixture
def ran():
    return []


@pytest.fixture
def ship(ran):
    from handrail.langgraph import ask

    def ship(parcel: str) -> str:
        """Ships a parcel."""
        if ask("approve-refund", {"order_id": parcel, "amount": 1}):
            ran.append(parcel)
        return "Done"

    return ship


def graph_of(node):
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, StateGraph

    return StateGraph(dict).add_node("n", node).add_edge(START, "n").compile(InMemorySaver())


def test_a_checkpointed_thread_carries_on_and_a_node_may_ask_twice(reviewer):
    from handrail.langgraph import ask, invoke

    payload = {"order_id": 2**70, "amount": 1}
    graph = graph_of(lambda _: {"got": [ask("approve-refund", payload).status for _ in range(2)]})
    graph.invoke({}, THREAD)
    agent = Background(invoke, graph, None, THREAD)
    reviewer.approve()
    reviewer.reject()
    assert agent.result() == {"got": ["accepted", "rejected"]}


def test_a_node_whose_payload_changed_on_resume_gets_no_approval(reviewer):
    from handrail.langgraph import ask, invoke

    amounts = count(100)
    graph = graph_of(lambda _: ask("approve-refund", {"order_id": 1, "amount": next(amounts)}))
    agent = Background(invoke, graph, {}, THREAD)
    reviewer.approve()
    with pytest.raises(HandrailError, match="nobody has seen"):
        agent.result()


@pytest.mark.parametrize(
    "value",
    [
        "Your name?",
        {"type": "tool_approval", "tool": "refund"},
        {"type": "tool_approval", "name": "refund", "args": {"order_id": "A-1", "amount": 5}},
        {"type": "handrail", "question": "Which rail?"},
    ],
)
def test_an_interrupt_that_is_not_handrails_is_left_to_the_caller(value):
    from langgraph.types import interrupt

    from handrail.langgraph import invoke

    result = invoke(graph_of(lambda _: interrupt(value)), {}, THREAD)
    assert result["__interrupt__"][0].value == value


def test_a_thread_mixes_the_callers_interrupts_with_handrails(reviewer):
    from operator import add

    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, StateGraph
    from langgraph.types import Command, interrupt

    from handrail.langgraph import ask, invoke

    builder = StateGraph(Annotated[list, add])
    builder.add_node("own", lambda _: [interrupt("Your name?")])
    builder.add_node("ask", lambda _: [ask("approve-refund", {"order_id": 1, "amount": 1}).status])
    graph = builder.add_edge(START, "own").add_edge(START, "ask").compile(InMemorySaver())
    agent = Background(invoke, graph, [], THREAD, version="v2")
    reviewer.approve()
    [own] = agent.result().interrupts
    assert sorted(invoke(graph, Command(resume={own.id: "clerk"}), THREAD)) == ["accepted", "clerk"]
    assert Handoff.objects.count() == 1


def test_parallel_calls_in_a_tool_node_wait_together_and_each_ships_once(reviewer, ran, ship):
    from handrail.langgraph import invoke

    agent = Background(invoke, tool_graph([ship]), {"messages": [model_message(CALLS)]}, THREAD)
    for handoff in reviewer.pending(3):
        reviewer.approve(handoff)
    agent.result()
    assert (sorted(ran), Handoff.objects.count()) == (PARCELS, 3)


@pytest.mark.parametrize("awaits", [False, True])
def test_async_tools_whose_timing_varies_each_ship_once(awaits, reviewer, ran):
    from handrail import langgraph

    delays = iter([0, 0.05, 0.1, 0.1, 0.05, 0])

    async def ship(parcel: str) -> str:
        """Ships a parcel."""
        await asyncio.sleep(next(delays, 0))
        request = "approve-refund", {"order_id": parcel, "amount": 1}
        if await langgraph.aask(*request) if awaits else langgraph.ask(*request):
            ran.append(parcel)
        return "Done"

    input = {"messages": [model_message(CALLS)]}
    agent = Background(langgraph.ainvoke, tool_graph([ship]), input, THREAD)
    assert len(reviewer.serve(agent, *YES)) == 3
    agent.result()
    assert sorted(ran) == PARCELS


def looping(ship, ran):
    return graph_of(lambda _: {"done": list(map(ship, PARCELS))})


def looping_over_subgraphs(ship, ran):
    from langgraph.graph import START, StateGraph

    from handrail.langgraph import ask

    def review(state):
        return {"yes": ask("approve-refund", {"order_id": state["parcel"], "amount": 1}).accepted}

    inner = StateGraph(dict).add_node(review).add_edge(START, "review").compile()

    def node(_):
        ran.extend(parcel for parcel in PARCELS if inner.invoke({"parcel": parcel})["yes"])

    return graph_of(node)


def looping_over_tasks(ship, ran):
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.func import entrypoint, task

    from handrail.langgraph import ask

    @task
    def review(parcel):
        return ask("approve-refund", {"order_id": parcel, "amount": 1}).accepted

    @entrypoint(checkpointer=InMemorySaver())
    def flow(_):
        ran.extend(parcel for parcel in PARCELS if review(parcel).result())

    return flow


@pytest.mark.parametrize("build", [looping, looping_over_subgraphs, looping_over_tasks])
def test_a_loop_in_one_node_ships_each_parcel_once(build, reviewer, ran, ship):
    from handrail.langgraph import invoke

    agent = Background(invoke, build(ship, ran), {}, THREAD)
    assert len(reviewer.serve(agent, *YES)) == 3
    agent.result()
    assert ran == PARCELS


@pytest.mark.parametrize("again", ["retry", "restart", "interrupt"])
def test_a_node_that_runs_again_after_it_acted_has_to_ask_again(again, reviewer, ran, ship):
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, StateGraph
    from langgraph.types import Command, RetryPolicy, interrupt

    from handrail.langgraph import invoke

    tries = count()

    def node(_):
        ship("A")
        if again == "interrupt":
            return {"said": interrupt("Your name?")}
        if not next(tries):
            raise ConnectionError
        return {"said": "clerk"}

    policy = RetryPolicy(initial_interval=0, jitter=False) if again == "retry" else None
    builder = StateGraph(dict).add_node(node, retry_policy=policy).add_edge(START, "node")
    graph = builder.compile(InMemorySaver())

    def work():
        try:
            result = invoke(graph, {}, THREAD)
        except ConnectionError:
            return invoke(graph, None, THREAD)
        return result if policy else invoke(graph, Command(resume="clerk"), THREAD)

    agent = Background(work)
    assert len(reviewer.serve(agent, {})) == 2
    assert (agent.result(), ran) == ({"said": "clerk"}, ["A"])


@pytest.mark.parametrize("mode", ["updates", "messages", ["custom", "values"]])
def test_each_stream_mode_opens_its_handoffs(mode, reviewer, ran, ship):
    from handrail.langgraph import invoke

    agent = Background(invoke, looping(ship, ran), {}, THREAD, stream_mode=mode)
    reviewer.serve(agent, *YES)
    assert (ran, type(agent.result())) == (PARCELS, list)


def test_a_streaming_loop_uses_its_own_client_in_the_node(shop, reviewer, ran, ship, monkeypatch):
    from handrail.langgraph import answer

    graph, client = looping(ship, ran), Handrail(key=shop.key, run_id="mine")
    monkeypatch.delenv("HANDRAIL_KEY")

    def work(input):
        while input is not None:
            events = list(graph.stream(input, THREAD))
            input = answer(events[-1].get("__interrupt__", ()), THREAD, handrail=client)

    reviewer.serve(Background(work, {}), *YES)
    assert (ran, {handoff.run_id for handoff in Handoff.objects.all()}) == (PARCELS, {"mine"})


def test_a_process_that_holds_no_ticket_takes_the_same_approval(reviewer, ran, ship):
    from handrail.langgraph import answer

    graph = graph_of(lambda _: {"done": ship("A")})
    answering = Background(answer, graph.invoke({}, THREAD)["__interrupt__"], THREAD)
    reviewer.approve()
    [resume] = answering.result().resume.values()
    resume["id"] = resume["answers"][0]["ticket"] = "from another process"
    graph.invoke(answering.result(), THREAD)
    assert (ran, Handoff.objects.count()) == (["A"], 1)


def test_a_gated_tool_keeps_what_the_graph_injects_and_shows_none_of_it(reviewer, ran):
    from langchain_core.tools import InjectedToolCallId
    from langgraph.prebuilt import InjectedState, ToolRuntime

    from handrail.langgraph import gated, invoke

    def refund(
        amount: int,
        state: Annotated[dict, InjectedState],
        id: Annotated[str, InjectedToolCallId],
        runtime: ToolRuntime,
    ) -> str:
        """Refunds."""
        ran.append((amount, len(state["messages"]), id, runtime.tool_call_id))
        return "Done"

    input = {"messages": [model_message([("refund", {"amount": 90})])]}
    agent = Background(invoke, tool_graph([gated(refund)]), input, THREAD)
    assert reviewer.serve(agent, {"edits": {"amount": 80}}) == [{"amount": 90}]
    assert ran == [(80, 1, "call-0", "call-0")]


def test_a_tool_with_only_a_json_schema_gets_defaults_and_no_stray_argument(reviewer, ran):
    from langchain_core.tools import StructuredTool

    from handrail.langgraph import gated, invoke

    known = {"amount": {"type": "integer", "default": 900}, "token": {"writeOnly": True}}
    tool = StructuredTool(
        name="tip", args_schema={"properties": known}, func=lambda **given: ran.append(given)
    )
    calls = [("tip", {"token": "hunter2"}), ("tip", {"Amount": 5}), ("tip", {"amount": "a week"})]
    agent = Background(
        invoke, tool_graph([gated(tool)]), {"messages": [model_message(calls)]}, THREAD
    )
    assert reviewer.serve(agent, {}) == [{"token": "**********", "amount": 900}]
    assert ran == [{"token": "hunter2", "amount": 900}]
    assert "no 'Amount'" in agent.result()["messages"][2].content


def test_a_blocked_tool_that_a_node_calls_by_hand_does_not_run(ran):
    from langchain_core.tools import tool

    from handrail.langgraph import invoke

    erase = tool(frameworks.tools(ran)[1])
    with pytest.raises(HandrailError, match="blocks 'erase_order'"):
        invoke(graph_of(lambda _: erase.invoke({"order_id": "A", "amount": 1})), {}, THREAD)
    assert not ran


def test_the_retry_middleware_does_not_run_a_tool_twice_on_one_approval(reviewer, ran):
    from langchain.agents.middleware import HumanInTheLoopMiddleware, ToolRetryMiddleware

    from handrail.langgraph import invoke

    def tip(amount: int) -> str:
        """Tips."""
        ran.append(amount)
        raise ConnectionError

    middleware = [HumanInTheLoopMiddleware({"tip": True}), ToolRetryMiddleware(initial_delay=0)]
    graph = frameworks.langchain_agent([("tip", {"amount": 90})], [tip], middleware)
    agent = Background(invoke, graph, {"messages": ["Go"]}, THREAD)
    assert (len(reviewer.serve(agent, {})), ran) == (2, [90])


def test_a_streaming_loop_over_the_middleware_is_refused_before_anyone_is_asked(ran):
    from langchain.agents.middleware import HumanInTheLoopMiddleware

    from handrail.langgraph import answer

    middleware = [HumanInTheLoopMiddleware({"refund": True})]
    graph = frameworks.langchain_agent([("refund", "A", 90)], frameworks.tools(ran), middleware)
    with pytest.raises(HandrailError, match="wrap the tool in"):
        answer(graph.invoke({"messages": ["Go"]}, THREAD)["__interrupt__"], THREAD)
    assert not Handoff.objects.exists()


def test_the_callers_own_callbacks_still_hear_of_a_gated_tool(ran):
    from langchain_core.callbacks import BaseCallbackHandler

    from handrail.langgraph import gated, invoke

    class Listener(BaseCallbackHandler):
        def on_tool_end(self, output, **details):
            ran.append("heard")

    graph = tool_graph([gated(frameworks.tools(ran)[0])]).with_config(callbacks=[Listener()])
    input = {"messages": [model_message([("refund", "A", 5)])]}
    invoke(graph, input, THREAD | {"callbacks": [Listener()]})
    assert ran == [("refund", "A", 5), "heard", "heard"]
