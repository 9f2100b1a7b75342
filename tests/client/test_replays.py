"""An approval that a graph keeps in its state is not acted on a second time."""

import asyncio
from dataclasses import dataclass
from typing import TypedDict

import pytest

from handrail import Handrail, HandrailError
from handrail.testing import FakeHandrail
from tests.client import frameworks
from tests.client.frameworks import THREAD
from tests.client.support import REFUND, Background

pytestmark = pytest.mark.usefixtures("shop")
TICKET = {"refund": REFUND}


class Ticket(TypedDict, total=False):
    refund: dict
    reply: str


def review(ticket):
    from handrail.langgraph import ask

    return {"refund": ask("approve-refund", ticket["refund"]).payload}


def graph_of(paid, *, fails=False, first=review, nested=False, retries=False, **compiling):
    """One node asks, and the next pays. With `fails`, it fails once after it has paid."""
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, StateGraph
    from langgraph.types import RetryPolicy

    def pay(ticket):
        paid.append(ticket["refund"]["amount"])
        if fails and len(paid) == 1:
            raise ConnectionError

    policy = RetryPolicy(initial_interval=0, jitter=False) if retries else None
    builder = StateGraph(Ticket).add_node("review", first).add_node(pay, retry_policy=policy)
    builder.add_edge(START, "review").add_edge("review", "pay")
    if nested:
        builder = StateGraph(Ticket).add_node("inner", builder.compile()).add_edge(START, "inner")
    return builder.compile(InMemorySaver(), **compiling)


def before(graph, node):
    return next(state for state in graph.get_state_history(THREAD) if node in state.next).config


def approved(reviewer, function, *args, **options):
    agent = Background(function, *args, **options)
    assert len(reviewer.serve(agent, {})) == 1
    return agent.result()


def test_time_travel_has_to_start_before_the_node_that_asks(reviewer):
    from handrail.langgraph import ainvoke, invoke

    graph = graph_of(paid := [])
    approved(reviewer, invoke, graph, TICKET, THREAD)
    past = before(graph, "pay")
    with pytest.raises(HandrailError, match=r"repeatable=\['pay'\]"):
        invoke(graph, None, past)
    with pytest.raises(HandrailError, match="repeatable"):
        asyncio.run(ainvoke(graph, None, past))
    fork = graph.update_state(past, {"refund": REFUND | {"amount": 9000}})
    for config in (fork, THREAD):
        with pytest.raises(HandrailError, match="repeatable"):
            invoke(graph, None, config)
    assert paid == [420.5]
    approved(reviewer, invoke, graph, None, before(graph, "review"))
    invoke(graph, None, past, repeatable=["pay"])
    assert paid == [420.5] * 3


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("retries", [False, True])
def test_a_node_that_was_handed_an_approval_and_failed_does_not_run_again(
    nested, retries, reviewer
):
    from handrail.langgraph import invoke

    graph = graph_of(paid := [], fails=True, nested=nested, retries=retries)
    with pytest.raises(HandrailError if retries else ConnectionError):
        approved(reviewer, invoke, graph, TICKET, THREAD)
    with pytest.raises(HandrailError, match="repeatable"):
        invoke(graph, None, THREAD)
    assert paid == [420.5]
    invoke(graph, None, THREAD, repeatable=["pay"])
    assert paid == [420.5] * 2


def test_a_node_that_was_handed_no_approval_is_retried_as_usual(reviewer):
    from handrail.langgraph import invoke

    graph = graph_of(ran := [], fails=True, retries=True, first=lambda t: {"reply": str(review(t))})
    approved(reviewer, invoke, graph, TICKET, THREAD)
    assert len(ran) == 2


def test_a_graph_that_stopped_before_the_node_that_acts_carries_on(reviewer):
    from handrail.langgraph import invoke

    graph = graph_of(paid := [], interrupt_before=["pay"])
    approved(reviewer, invoke, graph, TICKET, THREAD)
    invoke(graph, None, THREAD)
    assert paid == [420.5]


def test_a_graph_that_would_cache_an_approval_does_not_start(reviewer):
    from langgraph.cache.memory import InMemoryCache
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, StateGraph
    from langgraph.types import CachePolicy

    from handrail.langgraph import invoke

    builder = StateGraph(Ticket).add_node(review, cache_policy=CachePolicy())
    graph = builder.add_edge(START, "review").compile(InMemorySaver(), cache=InMemoryCache())
    threads = [{"configurable": {"thread_id": name}} for name in "ab"]
    agent = Background(lambda: [invoke(graph, TICKET, thread) for thread in threads])
    assert reviewer.serve(agent, {}) == []
    with pytest.raises(HandrailError, match="cache_policy"):
        agent.result()


@pytest.mark.parametrize("is_gated", [False, True])
def test_a_tool_runs_once_beside_a_call_that_waits_for_a_person(is_gated, reviewer):
    ran = []

    def tip(amount: int) -> str:
        """Tips."""
        ran.append(amount)
        return "Done"

    options = {"bare": [Handrail().tool(tip)]} if is_gated else {"bare": [tip], "ungated": ["tip"]}
    calls = [("tip", {"amount": 1}), ("refund", "A", 90)]
    approved(reviewer, frameworks.tool_node, calls, ran, **options)
    assert sorted(ran, key=str) == [calls[1], 1]


class Killed(BaseException):
    """Ends a node and leaves nothing of it in the checkpoint, as the death of its process does."""


def paying(paid, error):
    def pay(ticket):
        paid.append(ticket["refund"]["amount"])
        if len(paid) == 1:
            raise error

    return pay


def chain(*steps, retry, **compiling):
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, StateGraph

    builder, last = StateGraph(Ticket), START
    for name, step in steps:
        builder.add_node(name, step, retry_policy=retry).add_edge(last, last := name)
    return builder.compile(compiling.pop("checkpointer", InMemorySaver()), **compiling)


def further_on(pay, retry):
    return chain(("review", review), ("note", lambda _: {"reply": "-"}), ("pay", pay), retry=retry)


def after_a_subgraph(pay, retry):
    inner = chain(("review", review), retry=None, checkpointer=None)
    return chain(("inner", inner), ("pay", pay), retry=retry)


def inside_a_subgraph(pay, retry):
    inner = chain(("pay", pay), retry=retry, checkpointer=None)
    return chain(("review", review), ("inner", inner), retry=None)


def calling_a_subgraph(pay, retry):
    inner = chain(("review", review), retry=None, checkpointer=None)
    return chain(("pay", lambda ticket: pay(inner.invoke(ticket))), retry=retry)


def calling_a_task(act, retry):
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.func import entrypoint, task

    asking = task(review)

    @entrypoint(checkpointer=InMemorySaver(), retry_policy=retry)
    def pay(ticket):
        act(asking(ticket).result())

    return pay


@pytest.mark.parametrize(
    "build", [further_on, after_a_subgraph, inside_a_subgraph, calling_a_subgraph, calling_a_task]
)
def test_no_retry_or_restart_acts_again_on_an_approval_that_was_passed_on(build, monkeypatch):
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.types import RetryPolicy

    from handrail.langgraph import invoke

    save = InMemorySaver.put_writes

    def put_writes(saver, config, writes, *rest, **options):
        if not any(isinstance(value, Killed) for _, value in writes):
            save(saver, config, writes, *rest, **options)

    monkeypatch.setattr(InMemorySaver, "put_writes", put_writes)
    retry = RetryPolicy(initial_interval=0, jitter=False)
    for error, policy in [(ConnectionError, None), (ConnectionError, retry), (Killed, None)]:
        graph = build(paying(paid := [], error), policy)
        with FakeHandrail() as fake:
            fake.approve("approve-refund")
            with pytest.raises(HandrailError if policy else error):
                invoke(graph, TICKET, THREAD)
            with pytest.raises(HandrailError, match=r"repeatable=\['pay'\]"):
                invoke(graph, None, THREAD)
            assert paid == [420.5]
            invoke(graph, None, THREAD, repeatable=["pay"])
            assert (paid, len(fake.asked)) == ([420.5] * 2, 1)


def test_a_node_is_not_retried_on_an_approval_from_before_a_breakpoint():
    from handrail.langgraph import invoke

    graph = graph_of(paid := [], fails=True, retries=True, interrupt_before=["pay"])
    with FakeHandrail() as fake:
        fake.approve("approve-refund")
        invoke(graph, TICKET, THREAD)
        with pytest.raises(HandrailError, match="repeatable"):
            invoke(graph, None, THREAD)
    assert paid == [420.5]


@dataclass
class Review:
    passed: bool


@pytest.mark.parametrize("yes", ["Approved", Review(passed=True)], ids=["word", "record"])
def test_a_yes_counts_as_a_word_or_inside_a_record(yes):
    from handrail.langgraph import invoke

    graph = graph_of(
        paid := [], fails=True, retries=True, first=lambda t: review(t) and {"reply": yes}
    )
    with FakeHandrail() as fake:
        fake.approve("approve-refund")
        with pytest.raises(HandrailError, match="repeatable"):
            invoke(graph, TICKET, THREAD)
    assert paid == [420.5]
