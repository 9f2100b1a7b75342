"""The same agent on each framework, with a scripted model that makes the calls it is given.

Each takes `(tool, order_id, amount)` calls and a list in which its tools note what really ran, and
gives what the model was told about each call. As a program, it runs one of them.
"""

import asyncio
import json
import sys
from functools import partial

RUN_ID = "ticket-1"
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
    for n, (tool, order_id, amount) in enumerate(calls):
        yield f"call-{n}", tool, {"order_id": order_id, "amount": amount}


def langchain_agent(calls, ran, mode, review=True):
    from langchain.agents import create_agent
    from langchain.agents.middleware import HumanInTheLoopMiddleware
    from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
    from langchain_core.messages import AIMessage
    from langgraph.checkpoint.memory import InMemorySaver

    class Scripted(GenericFakeChatModel):
        def bind_tools(self, tools, **options):
            return self

    wanted = [{"id": id, "name": name, "args": args} for id, name, args in numbered(calls)]
    model = Scripted(messages=iter([AIMessage("", tool_calls=wanted), AIMessage("Finished")]))
    middleware = HumanInTheLoopMiddleware(dict.fromkeys(TOOLS, review), interrupt_mode=mode)
    return create_agent(model, tools(ran), middleware=[middleware], checkpointer=InMemorySaver())


def langchain(calls, ran, *, mode, review=True):
    from handrail.langgraph import ainvoke, invoke

    agent = langchain_agent(calls, ran, mode, review)
    job = agent, {"messages": ["Go"]}, {"configurable": {"thread_id": RUN_ID}}
    result = invoke(*job) if mode == "batched" else asyncio.run(ainvoke(*job, version="v2")).value
    told = {m.tool_call_id: m.content for m in result["messages"] if m.type == "tool"}
    return [told[id] for id, _, _ in numbered(calls)]


def langgraph(calls, ran):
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
    graph = builder.compile(InMemorySaver())
    told = invoke(graph, {"told": {}}, {"configurable": {"thread_id": RUN_ID}})["told"]
    return [told[id] for id, _, _ in numbered(calls)]


def openai_agent(calls, ran, wrap=None):
    from agents import Agent, function_tool, set_tracing_disabled
    from agents.testing import ScriptedModel, assistant_message, function_call

    from handrail.openai_agents import gated

    set_tracing_disabled(True)
    wanted = [function_call(name, args, call_id=id) for id, name, args in numbered(calls)]
    model = ScriptedModel([*filter(None, [wanted]), [assistant_message("Finished")]])
    wrap = wrap or (lambda tool: gated(function_tool(tool)))
    return Agent("Support", model=model, tools=list(map(wrap, tools(ran))))


def told_to(model):
    items = model.calls[-1].input
    told = {i["call_id"]: i["output"] for i in items if i.get("type") == "function_call_output"}
    return [told[id] for id in sorted(told)]


def openai_agents(calls, ran, wrap=None):
    from handrail.openai_agents import run

    agent = openai_agent(calls, ran, wrap)
    asyncio.run(run(agent, "Go", run_id=RUN_ID))
    return told_to(agent.model)


def pydantic_agent(calls, ran, gate, **options):
    from pydantic_ai import Agent, ModelResponse, TextPart, ToolCallPart, models
    from pydantic_ai.models.function import FunctionModel

    models.ALLOW_MODEL_REQUESTS = False

    def scripted(messages, info):
        if len(messages) == 1:
            return ModelResponse([ToolCallPart(n, args, id) for id, n, args in numbered(calls)])
        told = sorted(messages[-1].parts, key=lambda part: part.tool_call_id)
        return ModelResponse([TextPart(json.dumps([part.content for part in told]))])

    return Agent(FunctionModel(scripted), tools=tools(ran), capabilities=[gate], **options)


def pydantic_ai(calls, ran):
    from handrail.pydantic_ai import HandrailGate

    agent = pydantic_agent(calls, ran, HandrailGate())
    return json.loads(asyncio.run(agent.run("Go", conversation_id=RUN_ID)).output)


FRAMEWORKS = {
    "langgraph": langgraph,
    "langchain-batched": partial(langchain, mode="batched"),
    "langchain-per-call": partial(langchain, mode="per_call"),
    "openai-agents": openai_agents,
    "pydantic-ai": pydantic_ai,
}

if __name__ == "__main__":
    FRAMEWORKS[sys.argv[1]](json.loads(sys.argv[2]), [])
