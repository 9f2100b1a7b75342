"""Tasks, caches, jumps and direct calls of a tool do not get round an approval or a block."""

import pytest

from handrail import Handrail, HandrailError
from handrail.testing import FakeHandrail
from tests.client.frameworks import THREAD, tool_graph
from tests.client.support import Background
from tests.client.test_hidden_tools import named
from tests.client.test_replays import TICKET, chain, graph_of, paying, review


@pytest.fixture
def fake():
    with FakeHandrail() as fake:
        fake.approve("approve-refund")
        yield fake


def retry():
    from langgraph.types import RetryPolicy

    return RetryPolicy(initial_interval=0, jitter=False)


def workflow(function, **options):
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.func import entrypoint

    return entrypoint(checkpointer=InMemorySaver(), **options)(function)


def retried(pay, kind):
    from langgraph.func import task

    if kind == "subgraph":
        inner = chain(("pay", pay), retry=retry(), checkpointer=None)
        return lambda ticket: inner.invoke(ticket)
    paying = task(pay, retry_policy=retry())
    return lambda ticket: paying(ticket).result()


@pytest.mark.parametrize("kind", ["task", "subgraph"])
@pytest.mark.parametrize("asker", ["an earlier node", "its caller", "an earlier task"])
def test_what_a_node_calls_after_an_approval_is_not_retried(asker, kind, fake):
    from langgraph.func import task

    from handrail.langgraph import invoke

    def build():
        pay = retried(paying(paid, ConnectionError), kind)
        if asker == "an earlier node":
            return chain(("review", review), ("act", pay), retry=None)
        if asker == "its caller":
            return chain(("act", lambda ticket: pay(review(ticket))), retry=None)
        return workflow(lambda ticket: pay(task(review)(ticket).result()))

    paid = []
    with pytest.raises(HandrailError, match=r"repeatable=\['pay'\]"):
        invoke(build(), TICKET, THREAD)
    assert paid == [420.5]
    paid = []
    invoke(build(), TICKET, THREAD, repeatable=["pay"])
    assert paid == [420.5] * 2


def test_a_task_is_retried_before_an_approval_or_with_a_new_one(fake):
    from langgraph.func import task

    from handrail.langgraph import invoke

    look_up = retried(paying(read := [], ConnectionError), "task")
    invoke(workflow(lambda ticket: look_up(ticket) or review(ticket)), TICKET, THREAD)
    assert (len(read), len(fake.asked)) == (2, 1)

    pay = paying(paid := [], ConnectionError)
    both = retried(lambda ticket: pay(review(ticket)), "task")
    invoke(workflow(lambda ticket: both(ticket)), TICKET, THREAD)
    assert (len(paid), len(fake.asked)) == (2, 3)

    once = task(paying(paid := [], ConnectionError))
    invoke(workflow(lambda t: once(review(t)).result(), retry_policy=retry()), TICKET, THREAD)
    assert (len(paid), len(fake.asked)) == (2, 5)


def test_no_cache_keeps_an_approval_and_other_results_are_still_cached(fake):
    from langgraph.cache.memory import InMemoryCache
    from langgraph.func import task
    from langgraph.types import CachePolicy

    from handrail.langgraph import invoke

    read, paid = [], []
    look_up = task(lambda ticket: read.append(1) or ticket, cache_policy=CachePolicy())
    asking = task(review, cache_policy=CachePolicy(key_func=lambda _: "same"))
    graph = workflow(
        lambda ticket: paid.append(asking(look_up(ticket).result()).result()), cache=InMemoryCache()
    )
    for thread in "ab":
        invoke(graph, TICKET, {"configurable": {"thread_id": thread}})
    assert (len(read), len(paid), len(fake.asked)) == (1, 2, 2)


def test_a_graph_that_would_cache_a_subgraph_that_asks_does_not_start(fake):
    from langgraph.cache.memory import InMemoryCache
    from langgraph.graph import START, StateGraph
    from langgraph.types import CachePolicy

    from handrail.langgraph import invoke

    inner = chain(("review", review), retry=None, checkpointer=None)
    builder = StateGraph(dict).add_node("inner", inner, cache_policy=CachePolicy())
    cached = builder.add_edge(START, "inner").compile(cache=InMemoryCache())
    with pytest.raises(HandrailError, match="cache_policy"):
        invoke(chain(("cached", cached), retry=None), TICKET, THREAD)
    assert not fake.asked


@pytest.mark.parametrize("way", ["update_state", "goto", "send"])
def test_a_finished_graph_is_not_sent_back_to_the_node_that_acted(way, fake):
    from langgraph.types import Command, Send

    from handrail.langgraph import invoke

    graph = graph_of(paid := [])
    invoke(graph, TICKET, THREAD)
    if way == "update_state":
        graph.update_state(THREAD, {"reply": "Again"}, as_node="review")
    jump = {"goto": Command(goto="pay"), "send": Command(goto=[Send("pay", TICKET)])}.get(way)
    with pytest.raises(HandrailError, match=r"repeatable=\['pay'\]"):
        invoke(graph, jump, THREAD)
    assert paid == [420.5]
    invoke(graph, jump, THREAD, repeatable=["pay"])
    assert paid == [420.5] * 2


def test_a_finished_graph_may_be_sent_back_to_the_node_that_asks(fake):
    from langgraph.types import Command

    from handrail.langgraph import invoke

    graph = graph_of(paid := [])
    invoke(graph, TICKET, THREAD)
    invoke(graph, Command(goto="review"), THREAD)
    assert (len(paid), len(fake.asked)) == (2, 2)


@pytest.mark.parametrize("way", ["run", "own callbacks"])
def test_a_tool_that_a_node_starts_without_the_graphs_callbacks_is_stopped(way, fake):
    from langchain_core.tools import tool

    from handrail.langgraph import invoke

    pay = tool(named("pay", ran := []))

    def node(_):
        pay.run({"amount": 9}) if way == "run" else pay.invoke({"amount": 9}, {"callbacks": []})

    with pytest.raises(HandrailError, match=r"ungated=\['pay'\]"):
        invoke(chain(("node", node), retry=None), {}, THREAD)
    assert not ran
    invoke(chain(("node", node), retry=None), {}, THREAD, ungated=["pay"])
    node(None)  # outside a graph, nothing is checked
    assert ran == [9, 9]


def calling(tool, arguments):
    from langchain_core.messages import AIMessage

    call = {"id": "1", "name": tool.name, "args": arguments}
    return tool_graph([tool]), {"messages": [AIMessage("", tool_calls=[call])]}


def test_a_tool_whose_async_half_is_not_gated_does_not_start(fake):
    from langchain_core.tools import StructuredTool

    from handrail.langgraph import ainvoke

    async def unchecked(amount: int):
        ran.append(amount)

    tool = StructuredTool.from_function(Handrail().tool(named("pay", ran := [])), unchecked)
    with pytest.raises(HandrailError, match=r"ungated=\['pay'\]"):
        Background(ainvoke, *calling(tool, {"amount": 9}), THREAD).result()
    assert not ran
