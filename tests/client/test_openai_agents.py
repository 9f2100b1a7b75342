"""Ways that the OpenAI Agents SDK has to run a tool again, or past the gate."""

import json

import pytest

from handrail import HandrailError
from tests.client import frameworks
from tests.client.support import Background

pytestmark = pytest.mark.usefixtures("shop")
ONE = [("refund", "A-1", 420.5)]


@pytest.mark.parametrize("name", ["openai-agents", "openai-agents-nested"])
def test_a_saved_state_asks_again_for_a_tool_that_only_needs_approval(name, reviewer):
    from agents import function_tool

    wrap, ran = function_tool(needs_approval=True), []
    agent = Background(frameworks.FRAMEWORKS[name], ONE, ran, wrap, replay=True)
    seen = reviewer.serve(agent, {})
    agent.result()
    assert (len(seen), ran) == (2, ONE)


def test_a_tool_that_only_needs_approval_does_not_run_on_one_in_the_state():
    from agents import Runner, function_tool

    from handrail.openai_agents import run

    async def work():
        state = (await Runner.run(agent, "Go")).to_state()
        state.approve(state.get_interruptions()[0], always_approve=True)
        await run(agent, state)

    agent = frameworks.openai_agent(ONE, ran := [], function_tool(needs_approval=True))
    with pytest.raises(Exception, match="not by Handrail"):
        Background(work).result()
    assert not ran


def test_a_tool_that_is_enabled_only_inside_a_called_agent_shows_its_defaults(reviewer):
    from agents import function_tool
    from agents.tool_context import ToolContext

    from handrail.openai_agents import gated

    def tip(amount: int = 900) -> str:
        """Tips."""
        return ran.append(amount) or "Done"

    def wrap(function):
        inside = function_tool(is_enabled=lambda context, _: isinstance(context, ToolContext))
        return gated(inside(function))

    agent = Background(frameworks.openai_nested, [("tip", {})], ran := [], wrap, [tip])
    assert (reviewer.serve(agent, {}), ran) == ([{"amount": 900}], [900])


@pytest.mark.parametrize(("name", "words"), [("erase_all", "blocks"), ("book_it", "handover")])
def test_a_handover_that_the_spec_blocks_or_reviews_does_not_start(name, words):
    from agents import Agent, handoff

    from handrail.openai_agents import run

    over = handoff(Agent("Other"), tool_name_override=name)
    with pytest.raises(HandrailError, match=words):
        Background(run, frameworks.openai_agent([], []).clone(handoffs=[over]), "Go").result()


@pytest.mark.parametrize("is_added_later", [False, True])
@pytest.mark.parametrize(("amount", "runs"), [(400, 1), (600, 0)])
def test_an_input_guardrail_may_refuse_an_edit(amount, runs, is_added_later, reviewer):
    from agents import ToolGuardrailFunctionOutput, function_tool, tool_input_guardrail

    from handrail.openai_agents import gated

    @tool_input_guardrail
    def limit(data):
        if json.loads(data.context.tool_arguments)["amount"] > 500:
            return ToolGuardrailFunctionOutput.reject_content("Over 500.")
        return ToolGuardrailFunctionOutput.allow()

    def wrap(tool):
        if not is_added_later:
            return gated(function_tool(tool, tool_input_guardrails=[limit]))
        guarded = gated(function_tool(tool))
        guarded.tool_input_guardrails = [limit]
        return guarded

    agent = Background(frameworks.openai_agents, ONE, ran := [], wrap)
    reviewer.approve(edits={"amount": amount})
    assert ("Over 500" in agent.result()[0], len(ran)) == (not runs, runs)


@pytest.mark.parametrize("namespace", [None, "pay_desk"])
def test_a_tool_that_gets_its_name_after_it_was_gated_runs_once_approved(namespace, reviewer):
    from agents import Agent, function_tool, tool_namespace
    from agents.testing import ScriptedModel, assistant_message, function_call

    from handrail.openai_agents import gated, run

    def send(amount: int) -> str:
        return ran.append(amount) or "Done"

    tools, ran = [gated(function_tool(send))], []
    if namespace:
        tools = tool_namespace(name=namespace, description="Pays.", tools=tools)
    else:
        tools[0].name = "pay_out"
    call = function_call(tools[0].name, {"amount": 900}, call_id="1", namespace=namespace)
    model = ScriptedModel([[call], [assistant_message("Finished")]])
    paying = Agent("Support", model=model, tools=tools)
    agent = Background(run, paying, "Go", run_config={"tracing_disabled": True})
    assert (reviewer.serve(agent, {}), ran) == ([{"amount": 900}], [900])
