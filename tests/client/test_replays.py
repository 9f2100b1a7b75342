"""An approval that a graph keeps in its state is not acted on a second time."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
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
    approval: dict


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


def test_a_node_that_follows_a_rejection_is_retried_as_usual(reviewer):
    from handrail.langgraph import invoke

    graph = graph_of(ran := [], fails=True, retries=True, first=lambda t: {"reply": str(review(t))})
    agent = Background(invoke, graph, TICKET, THREAD)
    reviewer.reject()
    agent.result()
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


@pytest.fixture
def kills_leave_no_trace(monkeypatch):
    from langgraph.checkpoint.memory import InMemorySaver

    save = InMemorySaver.put_writes

    def put_writes(saver, config, writes, *rest, **options):
        if not any(isinstance(value, Killed) for _, value in writes):
            save(saver, config, writes, *rest, **options)

    monkeypatch.setattr(InMemorySaver, "put_writes", put_writes)


@pytest.mark.usefixtures("kills_leave_no_trace")
@pytest.mark.parametrize(
    "build", [further_on, after_a_subgraph, inside_a_subgraph, calling_a_subgraph, calling_a_task]
)
def test_no_retry_or_restart_acts_again_on_an_approval_that_was_passed_on(build):
    from langgraph.types import RetryPolicy

    from handrail.langgraph import invoke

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


@pytest.mark.parametrize("yes", ["Approved", Review(passed=True), "They said so.", 7], ids=str)
def test_a_yes_counts_in_whatever_form_it_is_passed_on(yes):
    from handrail.langgraph import invoke

    graph = graph_of(
        paid := [], fails=True, retries=True, first=lambda t: review(t) and {"reply": yes}
    )
    with FakeHandrail() as fake:
        fake.approve("approve-refund")
        with pytest.raises(HandrailError, match="repeatable"):
            invoke(graph, TICKET, THREAD)
    assert paid == [420.5]


@pytest.mark.usefixtures("kills_leave_no_trace")
@pytest.mark.parametrize("awaited", [False, True])
@pytest.mark.parametrize("stop", ["interrupt_before", "interrupt_after", "interrupt"])
def test_a_node_that_is_killed_just_after_a_stop_does_not_run_again(stop, awaited):
    from langgraph.types import Command, interrupt

    from handrail.langgraph import ainvoke, invoke

    def run(input, **options):
        if awaited:
            return Background(ainvoke, graph, input, THREAD, **options).result()
        return invoke(graph, input, THREAD, **options)

    def pay(ticket):
        if stop == "interrupt":
            interrupt("Your name?"), interrupt("Now?")
        paying(paid, Killed)(ticket)

    stops = {"interrupt_before": ["pay"], "interrupt_after": ["review"]}
    compiling = {name: nodes for name, nodes in stops.items() if name == stop}
    paid, graph = [], chain(("review", review), ("pay", pay), retry=None, **compiling)
    go_on = Command(resume="yes") if stop == "interrupt" else None
    with FakeHandrail() as fake:
        fake.approve("approve-refund")
        run(TICKET)
        if stop == "interrupt":
            run(None), run(None), run(go_on)
        with pytest.raises(Killed):
            run(go_on)
        with pytest.raises(HandrailError, match=r"repeatable=\['pay'\]"):
            run(go_on)
        assert paid == [420.5]
        run(go_on, repeatable=["pay"])
    assert paid == [420.5] * 2


def request(ticket):
    from handrail.langgraph import request_approval

    return {"approval": request_approval("approve-refund", ticket["refund"])}


def by_hand(graph, input, config):
    from handrail.langgraph import answer

    result = graph.invoke(input, config)
    while resume := answer(result.get("__interrupt__", ()), THREAD):
        result = graph.invoke(resume, THREAD)
    return result


@pytest.mark.parametrize("loop", ["invoke", "by hand"])
@pytest.mark.parametrize("again", ["retry", "restart", "interrupt", "time travel"])
def test_an_approval_that_is_used_where_the_graph_acts_works_once(again, loop, reviewer):
    from langgraph.types import Command, RetryPolicy, interrupt

    from handrail.langgraph import invoke, use_approval

    def pay(ticket):
        starts.append(ticket["approval"]["branch"])
        if decision := use_approval(ticket["approval"]):
            paid.append(decision.payload["amount"])
            if again in ("retry", "restart"):
                raise ConnectionError
        if again == "interrupt":
            interrupt("Your name?")
        return {"reply": decision.message}

    def work():
        with suppress(ConnectionError):
            result = run(graph, {"refund": REFUND | {"amount": Decimal("420.50")}}, THREAD)
        if again == "retry":
            return result
        input = Command(resume="clerk") if again == "interrupt" else None
        return run(graph, input, before(graph, "pay") if again == "time travel" else THREAD)

    retry = RetryPolicy(initial_interval=0, jitter=False) if again == "retry" else None
    starts, paid, graph = [], [], chain(("review", request), ("pay", pay), retry=retry)
    run = invoke if loop == "invoke" else by_hand
    agent = Background(work)
    assert len(reviewer.serve(agent, {"edits": {"amount": 400}})) == 1
    assert "second time" in agent.result()["reply"]
    assert (starts, repr(paid)) == (["issue-refund"] * 2, "[Decimal('400')]")


def test_an_async_graph_gets_a_rejection_from_both_halves_of_an_approval():
    from handrail.langgraph import ainvoke, arequest_approval, ause_approval

    async def ask(ticket):
        return {"approval": await arequest_approval("approve-refund", ticket["refund"])}

    async def pay(ticket):
        return {"reply": (await ause_approval(ticket["approval"])).status}

    with FakeHandrail() as fake:
        fake.reject("approve-refund", "Too late")
        graph = chain(("review", ask), ("pay", pay), retry=None)
        result = Background(ainvoke, graph, TICKET, THREAD).result()
    assert (result["approval"]["status"], result["reply"]) == ("rejected", "rejected")
    assert "Too late" in result["approval"]["message"]


@pytest.mark.parametrize("loop", ["invoke", "by hand"])
def test_a_node_that_has_used_an_approval_is_not_replayed_for_its_next_question(loop):
    from handrail.langgraph import ask, invoke, use_approval

    def pay(ticket):
        if use_approval(ticket["approval"]) and ask("take-over", REFUND):
            return {"reply": "Paid"}
        return {"reply": "Not paid"}

    graph = chain(("review", request), ("pay", pay), retry=None)
    with FakeHandrail() as fake:
        fake.approve("approve-refund")
        fake.approve("take-over")
        assert (invoke if loop == "invoke" else by_hand)(graph, TICKET, THREAD)["reply"] == "Paid"
    assert [asked.run_id for asked in fake.asked] == [frameworks.RUN_ID] * 2


@pytest.mark.parametrize("awaited", [False, True])
def test_a_stream_goes_on_past_the_question_and_refuses_a_replay(awaited):
    from handrail.langgraph import astream, stream

    async def collect(*given):
        return [event async for event in astream(*given)]

    def nodes_of(*given):
        events = Background(collect, graph, *given).result() if awaited else stream(graph, *given)
        return [name for event in events for name in event]

    graph = graph_of(paid := [])
    with FakeHandrail() as fake:
        fake.approve("approve-refund")
        assert nodes_of(TICKET, THREAD) == ["__interrupt__", "review", "pay"]
        with pytest.raises(HandrailError, match="repeatable"):
            nodes_of(None, before(graph, "pay"))
    assert paid == [420.5]


def graph_with_handler(ran, goto):
    """After an approval, `pay` acts and `notify` fails once. Its handler goes to `goto`."""
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, StateGraph
    from langgraph.types import Command

    def notify(ticket):
        ran.append("notify")
        if ran.count("notify") == 1:
            raise ConnectionError

    builder = StateGraph(Ticket).add_node(review).add_node("pay", lambda _: ran.append("pay"))
    builder.add_node(notify, error_handler=lambda _: Command(goto=goto))
    builder.add_node("apologise", lambda _: ran.append("apologise"))
    builder.add_edge(START, "review").add_edge("review", "pay").add_edge("pay", "notify")
    return builder.compile(InMemorySaver())


@pytest.mark.parametrize("goto", ["pay", "notify"])
def test_an_error_handler_cannot_go_back_to_a_node_that_had_the_approval(goto):
    from handrail.langgraph import invoke

    with FakeHandrail() as fake:
        fake.approve("approve-refund")
        with pytest.raises(HandrailError, match=rf"repeatable=\['{goto}'\]"):
            invoke(graph_with_handler(ran := [], goto), TICKET, THREAD)
    assert ran == ["pay", "notify"]


@pytest.mark.parametrize(
    ("goto", "repeatable", "then", "asks"),
    [
        ("apologise", [], ["apologise"], 1),
        ("notify", ["notify"], ["notify"], 1),
        ("review", [], ["pay", "notify"], 2),
    ],
)
def test_an_error_handler_may_go_on_or_ask_again(goto, repeatable, then, asks):
    from handrail.langgraph import invoke

    with FakeHandrail() as fake:
        fake.approve("approve-refund")
        invoke(graph_with_handler(ran := [], goto), TICKET, THREAD, repeatable=repeatable)
    assert (ran, len(fake.asked)) == (["pay", "notify", *then], asks)


def test_a_graph_with_no_checkpointer_is_told_so_before_anyone_is_asked():
    from langgraph.graph import START, StateGraph

    from handrail.langgraph import invoke

    graph = StateGraph(Ticket).add_node(review).add_edge(START, "review").compile()
    with FakeHandrail() as fake, pytest.raises(HandrailError, match="with a checkpointer"):
        invoke(graph, TICKET, THREAD)
    assert fake.asked == []


@pytest.mark.parametrize("stops", [[], ["note"]])
@pytest.mark.parametrize("edges", [[("review", "note"), ("pay", "note")], [("review", "long")]])
def test_edges_that_lead_to_a_node_twice_do_not_run_it_twice_on_one_approval(edges, stops):
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, StateGraph

    from handrail.langgraph import invoke

    paid = []
    builder = StateGraph(Ticket).add_node(review).add_node("pay", lambda _: paid.append(1))
    builder.add_node("note", lambda _: None).add_node("long", lambda _: None)
    for edge in [(START, "review"), ("review", "pay"), ("long", "note"), ("note", "pay"), *edges]:
        builder.add_edge(*edge)
    graph = builder.compile(InMemorySaver(), interrupt_after=stops)
    with FakeHandrail() as fake, pytest.raises(HandrailError, match="repeatable"):  # noqa: PT012
        fake.approve("approve-refund")
        invoke(graph, TICKET, THREAD)
        invoke(graph, None, THREAD)
    assert paid == [1]


@pytest.mark.parametrize("is_nested", [False, True])
def test_an_agents_loop_goes_on_after_an_approval(is_nested):
    from langchain.agents import create_agent
    from langchain.agents.middleware import ModelCallLimitMiddleware, before_agent
    from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, MessagesState, StateGraph

    from handrail.langgraph import ask, gated, invoke

    class Scripted(GenericFakeChatModel):
        def bind_tools(self, tools, **options):
            return self

    def plan(state, runtime=None):
        ask("approve-refund", REFUND)

    calls = [("refund", "A", amount) for amount in (1, 2, 3)]
    turns = [frameworks.model_message([call]) for call in calls]
    for n, turn in enumerate(turns):
        turn.tool_calls[0]["id"] = str(n)
    model, tools = (
        Scripted(messages=iter([*turns, "Done"])),
        map(gated, frameworks.tools(ran := [])),
    )
    middleware = [ModelCallLimitMiddleware(run_limit=9), *[before_agent(plan)] * (not is_nested)]
    graph = create_agent(model, list(tools), middleware=middleware)
    if is_nested:
        builder = StateGraph(MessagesState).add_sequence([plan, ("agent", graph)])
        graph = builder.add_edge(START, "plan").compile()
    graph.checkpointer = InMemorySaver()
    with FakeHandrail() as fake:
        fake.approve("approve-refund")
        fake.allow("refund")
        invoke(graph, {"messages": ["Go"]}, THREAD)
    assert ran == calls


def test_a_node_that_would_start_an_ungated_tool_in_a_plain_thread_does_not_start():
    from concurrent.futures import ThreadPoolExecutor

    from handrail.langgraph import invoke

    tools = [frameworks.langchain_tool(frameworks.tools(ran := [])[0])]

    def pay(_):
        with ThreadPoolExecutor() as pool:
            pool.submit(lambda: tools[0].invoke({"order_id": "A", "amount": 900})).result()

    with FakeHandrail(), pytest.raises(HandrailError, match=r"ungated=\['refund'\]"):
        invoke(chain(("pay", pay), retry=None), TICKET, THREAD)
    assert not ran


# What the node that asks writes after a yes, what it writes when it does not ask, and what is paid.
PASSES = {
    "nothing": (lambda _: None, lambda _: None, 3),
    "a new reply": (lambda _: {"reply": "Approved"}, lambda _: {"reply": "Small"}, 3),
    "leaves the yes": (lambda _: {"reply": "Approved"}, lambda _: None, 1),
    "repeats the yes": (lambda _: {"reply": "Approved"}, lambda _: {"reply": "Approved"}, 1),
    "counts tries": (
        lambda state: state | {"reply": "Approved", "approval": {"tries": 1}},
        lambda state: state | {"approval": {"tries": 2}},
        1,
    ),
}


@pytest.mark.parametrize("case", PASSES)
def test_a_loop_goes_on_without_asking_once_the_node_that_asked_has_replaced_its_yes(case):
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, StateGraph

    from handrail.langgraph import ask, invoke

    approved, not_asked, payments = PASSES[case]

    def review(ticket):
        return not_asked(ticket) if paid else ask("approve-refund", REFUND) and approved(ticket)

    paid, builder = [], StateGraph(Ticket).add_edge(START, "review")
    builder.add_sequence([review, ("pay", lambda _: paid.append(1))])
    builder.add_conditional_edges("pay", lambda _: "review" if len(paid) < 3 else [])
    with FakeHandrail() as fake, suppress(HandrailError):
        fake.approve("approve-refund")
        invoke(builder.compile(InMemorySaver()), TICKET, THREAD)
    assert (len(paid), len(fake.asked)) == (payments, 1)
