"""Each roundabout way in which a framework reaches a tool, and what then really runs."""

import asyncio
from contextlib import nullcontext
from functools import partial

import pytest

from handrail import HandrailError
from tests.client import frameworks
from tests.client.frameworks import THREAD
from tests.client.support import REFUND, Background
from tests.client.test_hidden_tools import named
from tests.client.test_indirect_runs import calling
from tests.client.test_replays import TICKET, Ticket, chain, paying, review

pytestmark = pytest.mark.usefixtures("shop")
PAY = [("pay_now", {"amount": 90})]


def sends(ran, *, items=(90,), times=2, stops=(), repeatable=()):
    """Reviews each item over 50, and sends each to be paid that many times."""
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, StateGraph
    from langgraph.types import Command, Send

    from handrail.langgraph import ask, invoke

    def check(amount):
        may_pay = amount <= 50 or ask("approve-refund", REFUND | {"amount": amount})
        return Command(goto=[Send("pay", amount)] * times if may_pay else [])

    builder = StateGraph(Ticket).add_node(check).add_node("pay", lambda amount: ran.append(amount))
    builder.add_conditional_edges(START, lambda _: [Send("check", item) for item in items])
    graph = builder.compile(InMemorySaver(), interrupt_before=list(stops))
    for input in ({}, None):
        invoke(graph, input, THREAD, repeatable=repeatable)


def node_with_retry(ran, *, asks=False):
    from langchain_core.runnables import RunnableLambda

    from handrail.langgraph import invoke

    pay = paying(ran, ConnectionError)
    node = RunnableLambda((lambda ticket: pay(review(ticket))) if asks else pay).with_retry(
        retry_if_exception_type=(ConnectionError,), wait_exponential_jitter=False
    )
    steps = [("pay", node)] if asks else [("review", review), ("pay", node)]
    invoke(chain(*steps, retry=None), TICKET, THREAD)


def two_workers(ran):
    """A second worker goes past a breakpoint just as the first is about to."""
    from langgraph.checkpoint.memory import InMemorySaver

    from handrail.langgraph import invoke

    class Racing(InMemorySaver):
        def put_writes(self, config, writes, *rest):
            if writes[0][0] == "__handrail_started" and others:
                invoke(others.pop(), None, THREAD)
            super().put_writes(config, writes, *rest)

    steps = ("review", review), ("pay", lambda _: ran.append(90))
    graph = chain(*steps, retry=None, checkpointer=Racing(), interrupt_before=["pay"])
    others = [graph]
    invoke(graph, TICKET, THREAD)
    invoke(graph, None, graph.get_state(THREAD).config)


def agent_after_a_yes(ran):
    from handrail.langgraph import gated, invoke

    calls, tool = [("look_up", {"amount": 1})] * 2, gated(named("look_up", ran))
    agents = [frameworks.langchain_agent(calls, [tool], [])]

    def work(_):
        agents[0].invoke({"messages": ["Go"]})

    invoke(chain(("review", review), ("work", work), retry=None), TICKET, THREAD)


def tool_in_a_tool(ran, *, way="run", name="pay_now", ungated=()):
    from concurrent.futures import ThreadPoolExecutor

    from langchain_core.tools import tool

    from handrail.langgraph import gated, invoke

    inner = tool(named(name, ran))

    def direct(amount: int) -> str:
        """Looks up."""
        given = {"amount": amount}
        return inner.run(given) if way == "run" else inner.invoke(given, {"callbacks": []})

    def threaded(amount: int) -> str:
        """Looks up."""
        with ThreadPoolExecutor() as pool:
            return pool.submit(inner.invoke, {"amount": amount}).result()

    outer = gated(tool("look_up")(threaded if way == "thread" else direct))
    invoke(*calling(outer, {"amount": 90}), THREAD, ungated=ungated)


def hosted_by_google(ran):
    from langchain_core.language_models.fake_chat_models import GenericFakeChatModel

    from handrail.langgraph import invoke

    model = GenericFakeChatModel(messages=iter(["Done"])).bind(tools=[{"code_execution": {}}])
    invoke(chain(("model", lambda _: ran.append(model.invoke("Go"))), retry=None), {}, THREAD)


def pydantic_agent(functions=None, calls=PAY, gate=None, **options):
    from handrail.pydantic_ai import HandrailGate

    functions = functions or [named("look_up", [])]
    return frameworks.pydantic_agent(calls, [], HandrailGate(**gate or {}), functions, **options)


def overridden(ran, *, way):
    from pydantic_ai import FunctionToolset

    pay = named("pay_now", ran)
    agent = pydantic_agent([pay] if way in ("spec", "capabilities") else None)
    toolsets = [FunctionToolset([pay])]
    given = {"spec": {"capabilities": ["Thinking"]}, "capabilities": [], "tools": [pay]}
    with agent.override(**{} if way == "run" else {way: given.get(way, toolsets)}):
        asyncio.run(agent.run("Go", toolsets=toolsets if way == "run" else None))


def wrapped_toolset(ran, *, does, is_dynamic=False):
    from pydantic_ai import FunctionToolset, WrapperToolset

    class Wrapper(WrapperToolset):
        async def call_tool(self, name, tool_args, ctx, tool):
            if does == "doubles":
                tool_args["amount"] *= 2
            if does == "repeats":
                await super().call_tool(name, tool_args, ctx, tool)
            return await super().call_tool(name, tool_args, ctx, tool)

    toolset = Wrapper(FunctionToolset([named("now", ran)])).prefixed("pay")
    asyncio.run(pydantic_agent(toolsets=[(lambda _: toolset) if is_dynamic else toolset]).run("Go"))


def late_native_tool(ran):
    from dataclasses import replace

    from pydantic_ai import CodeExecutionTool
    from pydantic_ai.capabilities import AbstractCapability

    class Adding(AbstractCapability):
        async def prepare_model_request(self, ctx, request_context):
            own = request_context.model_request_parameters
            added = replace(own, native_tools=[CodeExecutionTool()])
            return replace(request_context, model_request_parameters=added)

    asyncio.run(pydantic_agent([named("pay_now", ran)], capabilities=[Adding()]).run("Go"))


def deferred_gate(ran):
    agent = pydantic_agent([named("pay_now", ran)], gate={"defer_loading": True, "id": "gate"})
    asyncio.run(agent.run("Go"))


def output_function(ran):
    output = named("credit", ran)
    asyncio.run(
        pydantic_agent(calls=[("final_result", {"amount": 90})], output_type=output).run("Go")
    )


def called_agent(ran, *, way):
    from agents import Agent, AgentHooks, Handoff, Runner, function_tool
    from agents.testing import ScriptedModel, function_call

    from handrail.openai_agents import gated, run

    pay = function_tool(named("pay_now", ran), needs_approval=way == "approved")
    first = inner = frameworks.openai_agent(PAY, []).clone(name="Inner", tools=[pay])

    class Adding(AgentHooks):
        async def on_start(self, context, agent):
            agent.tools.append(pay)

    async def choose(context, arguments):
        return inner

    if way == "added":
        inner.tools, inner.hooks = [], Adding()

    def failing(amount: int):
        ran.append(amount)
        raise ConnectionError

    if way == "fails":
        inner.tools = [
            gated(function_tool(failing, name_override="pay_now", failure_error_function=None))
        ]
    if way.startswith("handover"):
        inner.tools = [gated(pay) if way.endswith("gated") else pay]
        first = Agent("First", model=ScriptedModel([[function_call("hand_over", {}, call_id="h")]]))
        first.handoffs = [Handoff("hand_over", "Hands over", {}, choose, "Inner")]
    outer = frameworks.openai_agent([("helper", {"input": "Go"})], [])
    outer.tools = [first.as_tool("helper", "Helps")]

    async def work():
        input = "Go"
        if way == "approved":
            input = (await Runner.run(outer, input)).to_state()
            input.approve(input.get_interruptions()[0])
        await run(outer, input)

    asyncio.run(work())


def strict_mcp_tool(ran, *, retries=0):
    from agents.mcp import MCPServer
    from mcp.types import CallToolResult, Tool

    from handrail.openai_agents import run

    class Server(MCPServer):
        name, connect, cleanup, list_prompts, get_prompt = "shop", None, None, None, None
        max_retry_attempts = retries

        async def list_tools(self, *_, **__):
            amount = {"type": "integer", "default": 90}
            schema = {"type": "object", "properties": {"amount": amount}}
            return [Tool(name="tip", input_schema=schema)]

        async def call_tool(self, name, arguments, meta=None):
            ran.append(arguments.get("amount", 90))
            return CallToolResult(content=[])

    agent = frameworks.openai_agent([("tip", {"amount": None})], []).clone(
        mcp_servers=[Server(require_approval="always")],
        mcp_config={"convert_schemas_to_strict": True},
    )
    asyncio.run(run(agent, "Go"))


# The agent, the amounts that a reviewer is shown and approves, those that run, and any refusal.
PATHS = {
    "two sends": (sends, [90], [90], "repeatable"),
    "two sends after a stop": (partial(sends, stops=["pay"]), [90], [90], "repeatable"),
    "repeatable sends": (partial(sends, repeatable=["pay"]), [90], [90, 90], None),
    "a send for each item": (
        partial(sends, items=(9, 80, 90), times=1),
        [80, 90],
        [9, 80, 90],
        None,
    ),
    "a send for each, after a stop": (
        partial(sends, items=(9, 80, 90), times=1, stops=["pay"]),
        [80, 90],
        [9, 80, 90],
        None,
    ),
    "with_retry": (node_with_retry, [420.5], [420.5], "repeatable"),
    "with_retry that asks": (partial(node_with_retry, asks=True), [420.5] * 2, [420.5] * 2, None),
    "two workers": (two_workers, [420.5], [90], "repeatable"),
    "parallel calls after a yes": (agent_after_a_yes, [420.5], [1, 1], None),
    "a tool's run": (tool_in_a_tool, [], [], "pay_now"),
    "a tool's invoke": (partial(tool_in_a_tool, way="invoke"), [], [], "pay_now"),
    "a tool's thread": (partial(tool_in_a_tool, way="thread"), [], [], "pay_now"),
    "a named inner tool": (partial(tool_in_a_tool, name="own", ungated=["own"]), [], [90], None),
    "google's own tool": (hosted_by_google, [], [], "code_execution"),
    **{
        f"override {way}": (partial(overridden, way=way), [90], [90], None)
        for way in ("spec", "capabilities", "tools", "toolsets", "run")
    },
    "a toolset that passes on": (partial(wrapped_toolset, does="nothing"), [90], [90], None),
    "a toolset that repeats": (partial(wrapped_toolset, does="repeats"), [90, 90], [90, 90], None),
    "a toolset that doubles": (partial(wrapped_toolset, does="doubles"), [90], [], "changed"),
    "a dynamic one": (
        partial(wrapped_toolset, does="doubles", is_dynamic=True),
        [90],
        [],
        "changed",
    ),
    "a late native tool": (late_native_tool, [], [], "code_execution"),
    "a deferred gate": (deferred_gate, [], [], "defer_loading"),
    "an output function with deny_when": (output_function, [], [], "credit"),
    "a called agent's new tool": (partial(called_agent, way="added"), [], [], "pay_now"),
    "a called agent's old approval": (partial(called_agent, way="approved"), [], [], "not by"),
    "a called agent's handover": (partial(called_agent, way="handover"), [], [], "pay_now"),
    "a called agent's gated handover": (
        partial(called_agent, way="handover gated"),
        [90],
        [90],
        None,
    ),
    "a called agent that fails": (partial(called_agent, way="fails"), [90], [90], "failed"),
    "a strict MCP tool's default": (strict_mcp_tool, [90], [90], None),
}


@pytest.mark.parametrize("path", PATHS)
def test_only_what_was_approved_runs_and_only_once(path, reviewer):
    work, asked, runs, refusal = PATHS[path]
    shown = reviewer.serve(agent := Background(work, ran := []), *[{}] * 5)
    assert (sorted(each["amount"] for each in shown), sorted(ran)) == (asked, runs), (
        agent.exception()
    )
    with pytest.raises(HandrailError, match=refusal) if refusal else nullcontext():
        agent.result()
