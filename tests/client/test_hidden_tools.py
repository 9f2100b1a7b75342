"""Tools that an adapter cannot find before the agent starts do not get round the spec."""

import asyncio
import json

import pytest

from handrail import Handrail, HandrailError
from tests.client import frameworks
from tests.client.frameworks import THREAD, langchain_agent, model_message, tool_graph
from tests.client.support import Background

pytestmark = pytest.mark.usefixtures("shop")
GO = {"messages": ["Go"]}


def named(name, ran):
    def tool(amount: int) -> str:
        """Pays."""
        ran.append(amount)
        return "Done"

    tool.__name__ = name
    return tool


def added_by_middleware(function, known=()):
    from langchain.agents.middleware import wrap_tool_call
    from langchain_core.tools import tool

    @wrap_tool_call
    def adding(request, handler):
        return handler(request.override(tool=tool(function)))

    return langchain_agent([(function.__name__, {"amount": 90})], list(known), [adding])


def held_by_a_sub_agent(function):
    from handrail.langgraph import gated

    inner = langchain_agent([(function.__name__, {"amount": 90})], [function], [])

    def look_up() -> str:
        """Asks another agent."""
        return inner.invoke(GO)["messages"][-1].text

    return langchain_agent([("look_up", {})], [gated(look_up)], [])


@pytest.mark.parametrize("build", [added_by_middleware, held_by_a_sub_agent])
def test_a_tool_that_needs_a_person_does_not_run_unchecked(build, reviewer):
    from handrail.langgraph import invoke

    ran = []
    with pytest.raises(HandrailError, match=r"ungated=\['pay_unseen'\]"):
        invoke(build(named("pay_unseen", ran)), GO, THREAD)
    assert not ran
    invoke(build(named("pay_unseen", ran)), GO, THREAD, ungated=["pay_unseen"])
    with pytest.raises(HandrailError, match=r"ungated=\['notes'\]"):  # the spec omits it
        invoke(build(named("notes", ran)), GO, THREAD)
    asking = Handrail().tool(named("pay_gated", ran))
    with pytest.raises(HandrailError, match=r"ungated=\['pay_gated'\]"):  # only the name is shared
        invoke(build(named("pay_gated", ran)), GO, THREAD)
    agent = Background(invoke, build(asking), GO, THREAD, ungated=["pay_gated"])
    reviewer.serve(agent, {"edits": {"amount": 80}})
    assert ran == [90, 80]


def test_a_tool_that_langchains_model_provider_runs_has_to_be_named():
    from langchain.agents import create_agent
    from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
    from langgraph.checkpoint.memory import InMemorySaver

    from handrail.langgraph import invoke

    class Scripted(GenericFakeChatModel):
        def bind_tools(self, tools, **options):
            return self.bind(tools=tools)

    tools = [{"type": "code_interpreter"}, {"type": "function", "function": {"name": "own"}}]
    agent = create_agent(Scripted(messages=iter(["Done"])), tools, checkpointer=InMemorySaver())
    with pytest.raises(HandrailError, match=r"ungated=\['code_interpreter'\]"):
        invoke(agent, GO, THREAD)
    assert invoke(agent, GO, THREAD, ungated=["code_interpreter"])["messages"][-1].text == "Done"


@pytest.mark.parametrize("awaited", [False, True])
def test_streaming_checks_the_tools_and_works_with_the_middleware(awaited, reviewer):
    from langchain.agents.middleware import HumanInTheLoopMiddleware

    from handrail.langgraph import astream, stream

    async def collect(graph, input):
        return [event async for event in astream(graph, input, THREAD)]

    def events(graph, input):
        return asyncio.run(collect(graph, input)) if awaited else list(stream(graph, input, THREAD))

    pay, calls = named("pay_now", ran := []), [("pay_now", {"amount": 90})]
    with pytest.raises(HandrailError, match="would not see"):
        events(tool_graph([pay]), {"messages": [model_message(calls)]})
    graph = langchain_agent(calls, [pay], [HumanInTheLoopMiddleware({"pay_now": True})])
    reviewer.serve(agent := Background(events, graph, GO), {"edits": {"amount": 80}})
    assert (ran, agent.result()[-2]["model"]["messages"][0].text) == ([80], "Finished")


def test_an_agent_as_a_tool_that_needs_a_person_has_to_be_gated():
    from handrail.openai_agents import run

    outer = frameworks.openai_agent([("pay_agent", {"input": "Go"})], [])
    outer.tools = [frameworks.openai_agent([], []).as_tool("pay_agent", "Pays")]
    with pytest.raises(HandrailError, match="pay_agent"):
        asyncio.run(run(outer, "Go"))


def test_an_agent_that_is_chosen_at_the_handover_has_its_hosted_tools_checked():
    from agents import CodeInterpreterTool, Handoff

    from handrail.openai_agents import run

    other = frameworks.openai_agent([], []).clone(name="Other")
    other.tools = [CodeInterpreterTool({"type": "code_interpreter", "container": "c"})]

    async def choose(context, arguments):
        return other

    first = frameworks.openai_agent([("hand_over", {})], [])
    first.handoffs = [Handoff("hand_over", "Hands over", {}, choose, "Other")]
    with pytest.raises(HandrailError, match="code_interpreter"):
        asyncio.run(run(first, "Go"))


@pytest.mark.parametrize("name", ["erase_all", "pay_now"])
def test_an_output_function_that_the_spec_restricts_does_not_run(name):
    from pydantic_ai import ToolOutput

    from handrail.pydantic_ai import HandrailGate

    output = ToolOutput(named(name, ran := []), name=name)
    agent = frameworks.pydantic_agent(
        [(name, {"amount": 9})], [], HandrailGate(), output_type=output
    )
    with pytest.raises(HandrailError, match=name):
        asyncio.run(agent.run("Go"))
    assert not ran


def test_a_tool_that_takes_the_place_of_a_gated_function_does_not_run():
    from handrail.langgraph import invoke

    known = [Handrail().tool(named("pay_now", ran := []))]
    with pytest.raises(HandrailError, match="pay_now"):
        invoke(added_by_middleware(named("pay_now", ran), known), GO, THREAD)
    assert not ran


@pytest.mark.parametrize("in_a_union", [False, True])
def test_an_output_function_is_known_to_the_spec_by_its_own_name(in_a_union):
    from pydantic_ai import Agent, ModelResponse, PromptedOutput, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    from handrail.pydantic_ai import HandrailGate

    def run(name):
        output, part = named(name, ran), ToolCallPart("final_result", {"amount": 9})
        if in_a_union:
            output = PromptedOutput([output, named("other", ran)])
            part = TextPart(json.dumps({"result": {"kind": name, "data": {"amount": 9}}}))
        model = FunctionModel(lambda messages, info: ModelResponse([part]))
        asyncio.run(Agent(model, output_type=output, capabilities=[HandrailGate()]).run("Go"))

    ran = []
    for name in ("erase_all", "pay_now"):
        with pytest.raises(HandrailError, match=name):
            run(name)
    run("summarise")
    assert ran == [9]
