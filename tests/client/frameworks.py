"""The same agent on each framework, with a scripted model that makes the calls it is given.

Each takes calls and a list in which its tools note what really ran, and gives what the model was
told about each call. A call is `(tool, order_id, amount)`, or `(tool, arguments)` for one of
`functions`. Those in `bare` are given to the agent without the gate. With `replay`, the agent then
runs again from what its framework saved once the calls were approved. Other options go to the
adapter. As a program, it runs one of them.
"""

import asyncio
import functools
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

RUN_ID = "ticket-1"
THREAD = {"configurable": {"thread_id": RUN_ID}}
TOOLS = ("refund", "erase_order", "transfer")


def tools(ran):
    def make(name):
        def tool(order_id: str, amount: float) -> str:
            """Acts on an order."""
            if order_id == "closed":
                raise LookupError("The account is closed.")
            ran.append((name, order_id, amount))
            return f"Done: {order_id} for {amount}"

        tool.__name__ = name
        return tool

    return [make(name) for name in TOOLS]


def numbered(calls):
    for n, (tool, *given) in enumerate(calls):
        arguments = dict(zip(("order_id", "amount"), given, strict=True)) if given[1:] else given[0]
        yield f"call-{n}", tool, arguments


def decorator(calls, ran, functions=None, replay=False, **options):
    from pydantic import ValidationError, validate_call

    from handrail import Handrail

    gate = Handrail(run_id=RUN_ID).tool(for_model=True, **options)
    named = {
        function.__name__: validate_call(gate(function)) for function in functions or tools(ran)
    }

    def make(call):
        try:
            return named[call[1]](**call[2])
        except ValidationError as error:
            return str(error)

    with ThreadPoolExecutor() as pool:
        return [list(pool.map(make, numbered(calls))) for _ in range(1 + replay)][-1]


def langchain_tool(function):
    """LangChain takes an alias only from a model, so a function that has one names its model."""
    from langchain_core.tools import tool

    return tool(function, args_schema=getattr(function, "model", None))


def model_message(calls):
    from langchain_core.messages import AIMessage

    wanted = [{"id": id, "name": name, "args": args} for id, name, args in numbered(calls)]
    return AIMessage("", tool_calls=wanted)


def run_graph(graph, calls, input, *, awaited, replay=False, **options):
    from handrail.langgraph import ainvoke, invoke

    def run(input, config):
        if not awaited:
            return invoke(graph, input, config, **options)
        return asyncio.run(ainvoke(graph, input, config, version="v2", **options)).value

    result = run(input, THREAD)
    if replay:
        result = run(
            None, next(s for s in graph.get_state_history(THREAD) if "tools" in s.next).config
        )
    told = {m.tool_call_id: m.content for m in result["messages"] if m.type == "tool"}
    return [told[id] for id, _, _ in numbered(calls)]


def langchain_agent(calls, functions, middleware):
    from langchain.agents import create_agent
    from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
    from langgraph.checkpoint.memory import InMemorySaver

    class Scripted(GenericFakeChatModel):
        def bind_tools(self, tools, **options):
            return self

    model = Scripted(messages=iter([model_message(calls), "Finished", "Finished"]))
    return create_agent(model, functions, middleware=middleware, checkpointer=InMemorySaver())


def langchain(calls, ran, *, mode, review=True, functions=None, bare=(), **options):
    from langchain.agents.middleware import HumanInTheLoopMiddleware

    functions = functions or tools(ran)
    reviews = {function.__name__: review for function in functions}
    middleware = HumanInTheLoopMiddleware(reviews, interrupt_mode=mode)
    agent = langchain_agent(calls, [*map(langchain_tool, functions), *bare], [middleware])
    return run_graph(agent, calls, {"messages": ["Go"]}, awaited=mode == "per_call", **options)


def tool_graph(functions, **node):
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode

    builder = StateGraph(MessagesState).add_node("tools", ToolNode(functions), **node)
    return builder.add_edge(START, "tools").compile(InMemorySaver())


def as_coroutine(function):
    @functools.wraps(function)
    async def awaited(*args, **kwargs):
        return function(*args, **kwargs)

    return awaited


def tool_node(calls, ran, *, awaited=False, functions=None, bare=(), **options):
    from handrail.langgraph import gated

    functions = [as_coroutine(f) if awaited else f for f in functions or tools(ran)]
    functions = [gated(langchain_tool(function)) for function in functions]
    input = {"messages": [model_message(calls)]}
    return run_graph(tool_graph([*functions, *bare]), calls, input, awaited=awaited, **options)


def langgraph(calls, ran, **options):
    from operator import or_
    from typing import Annotated, TypedDict

    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, StateGraph
    from langgraph.types import Send

    from handrail.langgraph import ask, invoke

    class State(TypedDict):
        told: Annotated[dict, or_]

    def refund(call):
        decision = ask("approve-refund", call["args"])
        done = tools(ran)[0](**decision.payload) if decision else ""
        return {"told": {call["id"]: f"{decision.message} {done}"}}

    builder = StateGraph(State).add_node(refund)
    builder.add_conditional_edges(
        START,
        lambda _: [Send("refund", {"id": id, "args": args}) for id, _, args in numbered(calls)],
    )
    told = invoke(builder.compile(InMemorySaver()), {"told": {}}, THREAD, **options)["told"]
    return [told[id] for id, _, _ in numbered(calls)]


def openai_agent(calls, ran, wrap=None, functions=None, bare=()):
    from agents import Agent, function_tool, set_tracing_disabled
    from agents.testing import ScriptedModel, assistant_message, function_call

    from handrail.openai_agents import gated

    set_tracing_disabled(True)
    wanted = [function_call(name, args, call_id=id) for id, name, args in numbered(calls)]
    model = ScriptedModel([*filter(None, [wanted]), *[[assistant_message("Finished")]] * 2])
    wrap = wrap or (lambda tool: gated(function_tool(tool)))
    held = [*map(wrap, functions or tools(ran)), *map(function_tool, bare)]
    return Agent("Support", model=model, tools=held)


def told_to(model):
    items = model.calls[-1].input
    told = {i["call_id"]: i["output"] for i in items if i.get("type") == "function_call_output"}
    return [told[id] for id in sorted(told)]


def openai_agents(calls, ran, wrap=None, functions=None, bare=(), replay=False, **options):
    from agents import RunState

    from handrail.openai_agents import run

    agent, saved = openai_agent(calls, ran, wrap, functions, bare), []

    async def work():
        await run(agent, "Go", run_id=RUN_ID, on_pause=saved.append, **options)
        if replay:
            await run(agent, await RunState.from_string(agent, saved[0].to_string()), run_id=RUN_ID)

    asyncio.run(work())
    return told_to(agent.model)


def openai_nested(calls, ran, wrap=None, functions=None, bare=(), replay=False, **options):
    """The agent is called as a tool, streaming, by one that the first has handed over to."""
    from agents import Agent, RunState
    from agents.testing import ScriptedModel, assistant_message, function_call

    from handrail.openai_agents import run

    def calling(name, arguments):
        call = function_call(name, arguments, call_id=name)
        return ScriptedModel([[call], *[[assistant_message("Finished")]] * 2])

    inner, saved = openai_agent(calls, ran, wrap, functions, bare), []
    helper = inner.as_tool("helper", "Helps", on_stream=lambda event: None)
    desk = Agent("desk", model=calling("helper", {"input": "Go"}), tools=[helper])
    agent = Agent("Triage", model=calling("transfer_to_desk", {}), handoffs=[desk])

    async def work():
        await run(agent, "Go", run_id=RUN_ID, on_pause=saved.append, **options)
        if replay:
            await run(agent, await RunState.from_string(agent, saved[0].to_string()), run_id=RUN_ID)

    asyncio.run(work())
    return told_to(inner.model)


def pydantic_agent(calls, ran, gate, functions=None, **options):
    from pydantic_ai import Agent, ModelResponse, TextPart, ToolCallPart, models
    from pydantic_ai.models.function import FunctionModel

    models.ALLOW_MODEL_REQUESTS = False

    def scripted(messages, info):
        if len(messages) == 1:
            return ModelResponse([ToolCallPart(n, args, id) for id, n, args in numbered(calls)])
        told = sorted(messages[-1].parts, key=lambda part: part.tool_call_id)
        return ModelResponse([TextPart(json.dumps([str(part.content) for part in told]))])

    options["capabilities"] = [gate, *options.get("capabilities", ())]
    return Agent(FunctionModel(scripted), tools=functions or tools(ran), **options)


def pydantic_ai(calls, ran, *, wait=True, functions=None, bare=(), replay=False, **options):
    from pydantic_ai import DeferredToolRequests

    from handrail.pydantic_ai import HandrailGate

    functions = functions or tools(ran)
    names = [function.__name__ for function in functions] if bare else None
    gate = HandrailGate(tools=names, wait=wait and not replay, **options)
    outputs = [str, DeferredToolRequests]
    agent = pydantic_agent(calls, ran, gate, [*functions, *bare], output_type=outputs)

    async def work():
        result, replays = await agent.run("Go", conversation_id=RUN_ID), int(replay)
        while isinstance(result.output, DeferredToolRequests):
            history, results = result.all_messages(), await gate.resolve(result.output, RUN_ID)
            for _ in range(1 + replays):
                result = await agent.run(message_history=history, deferred_tool_results=results)
            replays = 0
        return result.output

    return json.loads(asyncio.run(work()))


FRAMEWORKS = {
    "decorator": decorator,
    "langgraph": langgraph,
    "tool-node": tool_node,
    "tool-node-async": partial(tool_node, awaited=True),
    "langchain-batched": partial(langchain, mode="batched"),
    "langchain-per-call": partial(langchain, mode="per_call"),
    "openai-agents": openai_agents,
    "openai-agents-nested": openai_nested,
    "pydantic-ai": pydantic_ai,
    "pydantic-ai-deferred": partial(pydantic_ai, wait=False),
}
# Each differs little from the one before it.
VARIANTS = ("tool-node-async", "openai-agents-nested", "pydantic-ai-deferred")

if __name__ == "__main__":
    FRAMEWORKS[sys.argv[1]](json.loads(sys.argv[2]), [])
