"""One set of scenarios on every real framework, then what is particular to each."""

import asyncio
import json
import subprocess
import sys
import time
from contextlib import suppress

import pytest

from handoffs.models import Handoff
from handrail import HandrailError
from tests.client import frameworks
from tests.client.frameworks import FRAMEWORKS, RUN_ID, VARIANTS
from tests.client.support import Background, environment, payload_of

pytestmark = pytest.mark.usefixtures("shop")
each_framework = pytest.mark.parametrize("name", FRAMEWORKS)
each_tool_loop = pytest.mark.parametrize("name", [n for n in FRAMEWORKS if n != "langgraph"])

ONE = [("refund", "A-1", 420.5)]
THREE = [("refund", "A-1", 100.5), ("refund", "A-2", 200.5), ("refund", "A-3", 300.5)]


@pytest.fixture
def ran():
    return []


def by_order(handoffs):
    return sorted(handoffs, key=lambda handoff: payload_of(handoff)["order_id"])


@each_framework
def test_an_approved_call_runs_once(name, reviewer, ran):
    agent = Background(FRAMEWORKS[name], ONE, ran)
    [handoff] = reviewer.pending()
    assert (handoff.run_id, ran) == (RUN_ID, [])
    reviewer.approve()
    assert "Done: A-1 for 420.5" in agent.result()[0]
    assert (ran, Handoff.objects.count()) == (ONE, 1)


@each_framework
def test_only_the_edited_call_runs_and_the_model_is_told_that_it_was_meant(name, reviewer, ran):
    agent = Background(FRAMEWORKS[name], ONE, ran)
    reviewer.approve(edits={"amount": 400})
    [told] = agent.result()
    assert ran == [("refund", "A-1", 400)]
    assert '"amount": 400' in told
    assert "on purpose" in told or "intentional" in told


@each_framework
@pytest.mark.parametrize(("end", "words"), [("reject", "return window"), ("let_expire", "expired")])
def test_a_rejected_or_expired_call_does_not_run_and_the_model_hears_why(
    name, end, words, reviewer, ran
):
    agent = Background(FRAMEWORKS[name], ONE, ran)
    getattr(reviewer, end)()
    assert words in agent.result()[0]
    assert not ran


@each_framework
def test_three_parallel_calls_decided_in_reverse_each_get_their_own_answer(name, reviewer, ran):
    agent = Background(FRAMEWORKS[name], THREE, ran)
    first, second, third = by_order(reviewer.pending(3))
    reviewer.approve(third, edits={"amount": 30})
    reviewer.reject(second)
    reviewer.approve(first)
    told = agent.result()
    assert sorted(ran) == [THREE[0], ("refund", "A-3", 30)]
    for words, message in zip(["A-1 for 100.5", "return window", "A-3 for 30"], told, strict=True):
        assert words in message


@pytest.mark.parametrize("name", [n for n in FRAMEWORKS if n not in ("decorator", *VARIANTS)])
def test_an_agent_killed_while_it_waits_loses_no_approval_and_asks_nobody_twice(
    name, reviewer, ran
):
    command = [sys.executable, "-m", frameworks.__name__, name, json.dumps(THREE[:2])]
    with subprocess.Popen(command, env=environment()) as process:
        try:
            first, second = reviewer.pending(2)
            reviewer.approve(first)
            time.sleep(0.5)  # long enough for it to take the first approval, which it must not
        finally:
            process.kill()
    agent = Background(FRAMEWORKS[name], THREE[:2], ran)
    reviewer.approve(second)
    agent.result()
    assert (sorted(ran), Handoff.objects.count()) == (THREE[:2], 2)


@each_framework
def test_two_equal_calls_need_two_approvals(name, reviewer, ran):
    agent = Background(FRAMEWORKS[name], ONE * 2, ran)
    reviewer.approve()
    reviewer.reject()
    agent.result()
    assert ran == ONE


@each_tool_loop
def test_the_spec_allows_blocks_and_hands_over_without_running_the_tool(name, reviewer, ran):
    calls = [("refund", "A-1", 5), ("erase_order", "A-2", 0), ("transfer", "A-3", 0)]
    agent = Background(FRAMEWORKS[name], calls, ran)
    reviewer.approve(answers={"outcome": "Phoned the customer"})
    _, blocked, taken_over = agent.result()
    assert ran == calls[:1]
    assert "blocked" in blocked
    assert "Phoned the customer" in taken_over


@each_tool_loop
@pytest.mark.parametrize(("order", "ok"), [("A-1", True), ("closed", False)])
def test_how_an_approved_call_went_is_reported(name, order, ok, reviewer, ran):
    agent = Background(FRAMEWORKS[name], [("refund", order, 420)], ran)
    reviewer.approve()
    with suppress(LookupError):
        agent.result()
    assert Handoff.objects.get().result_ok is ok


@pytest.mark.parametrize("mode", ["batched", "per_call"])
def test_an_edit_that_the_middleware_does_not_allow_stops_the_call(mode, reviewer, ran):
    review = {"allowed_decisions": ["approve", "reject"]}
    agent = Background(frameworks.langchain, ONE, ran, mode=mode, review=review)
    reviewer.approve(edits={"amount": 400})
    assert "did not run" in agent.result()[0]
    assert not ran


def test_middleware_that_cannot_reject_raises_and_never_responds(ran):
    with pytest.raises(HandrailError, match="Add 'reject'"):
        frameworks.langchain(
            [("erase_order", "A-1", 0)],
            ran,
            mode="per_call",
            review={"allowed_decisions": ["respond"]},
        )


def test_an_edit_never_lets_the_original_call_of_an_ungated_tool_run(reviewer, ran):
    from agents import function_tool

    agent = Background(frameworks.openai_agents, ONE, ran, function_tool(needs_approval=True))
    reviewer.approve(edits={"amount": 400})
    assert "make it again with their values" in agent.result()[0]
    assert (ran, Handoff.objects.get().result_ok) == ([], False)


def test_the_reviewer_of_a_shell_call_sees_its_commands(reviewer, ran):
    from agents import Agent, ShellTool
    from agents.testing import ScriptedModel, assistant_message
    from openai.types.responses import ResponseFunctionShellToolCall

    from handrail.openai_agents import run

    call = ResponseFunctionShellToolCall(
        id="1", call_id="1", type="shell_call", status="completed", action={"commands": ["ls"]}
    )
    shell = ShellTool(executor=lambda request: ran.append("ls") or "", needs_approval=True)
    model = ScriptedModel([[call], [assistant_message("Finished")]])
    agent = Background(run, Agent("Support", model=model, tools=[shell]), "Go")
    assert payload_of(reviewer.approve())["action"]["commands"] == ["ls"]
    agent.result()
    assert ran == ["ls"]


def test_a_gated_tool_does_not_run_on_an_approval_that_is_not_handrails(ran):
    from agents import Runner

    async def approve_by_hand(agent):
        state = (await Runner.run(agent, "Go")).to_state()
        state.approve(state.get_interruptions()[0])
        await Runner.run(agent, state)

    agent = frameworks.openai_agent(ONE, ran)
    Background(approve_by_hand, agent).result()
    assert "has not allowed" in frameworks.told_to(agent.model)[0]
    assert not ran


def test_a_saved_run_state_carries_on_without_asking_the_model_again(reviewer, ran):
    from agents import RunState

    from handrail.openai_agents import run

    async def stop_and_carry_on():
        saved = []
        first = asyncio.create_task(
            run(
                frameworks.openai_agent(ONE, ran),
                "Go",
                on_pause=lambda s: saved.append(s.to_string()),
            )
        )
        await asyncio.to_thread(Background(reviewer.pending).result)
        first.cancel()
        await asyncio.to_thread(Background(reviewer.approve, edits={"amount": 400}).result)
        agent = frameworks.openai_agent([], ran)
        return await run(agent, await RunState.from_string(agent, saved[0]))

    assert Background(stop_and_carry_on).result().final_output == "Finished"
    assert (ran, Handoff.objects.count()) == ([("refund", "A-1", 400)], 1)


def test_deferred_requests_show_validated_arguments_and_record_who_answered(reviewer, ran):
    from pydantic_ai import DeferredToolRequests, DeferredToolResults

    from handrail.pydantic_ai import HandrailGate

    gate = HandrailGate(wait=False)
    calls = [("refund", "A-1", "420.5")]
    agent = frameworks.pydantic_agent(calls, ran, gate, output_type=[str, DeferredToolRequests])
    paused = Background(agent.run, "Go").result()

    def carry_on(results):
        history = paused.all_messages()
        return Background(
            agent.run, message_history=history, deferred_tool_results=results
        ).result()

    assert "has not allowed" in carry_on(DeferredToolResults(approvals={"call-0": True})).output
    resolving = Background(gate.resolve, paused.output)
    assert payload_of(reviewer.approve())["amount"] == 420.5
    assert resolving.result().answered_by == {"call-0": "clerk@example.org"}
    carry_on(resolving.result())
    assert ran == ONE


def test_an_agent_that_can_hand_over_to_an_ungated_tool_does_not_start(ran):
    from agents import Agent, function_tool, handoff

    from handrail.openai_agents import run

    other = Agent("Other", tools=[function_tool(frameworks.tools(ran)[1])])
    for way in ({"handoffs": [handoff(other)]}, {"tools": [other.as_tool("other", "Helps")]}):
        with pytest.raises(HandrailError, match="erase_order"):
            asyncio.run(run(frameworks.openai_agent(ONE, ran).clone(**way), "Go"))


@pytest.mark.parametrize("is_gated", [False, True])
def test_an_agent_that_is_called_as_a_tool_has_its_calls_gated(is_gated, reviewer, ran):
    from agents import RunHooks

    from handrail.openai_agents import gated, run

    class Hooks(RunHooks):
        async def on_tool_start(self, context, agent, tool):
            heard.add(tool.name)

        async def on_agent_end(self, context, agent, output):
            heard.add(output)

    heard, inner = set(), frameworks.openai_agent(ONE, ran).clone(name="Inner")
    helper = inner.as_tool("look_up", "Helps")
    outer = frameworks.openai_agent([("look_up", {"input": "Go"})], ran)
    outer.tools = [gated(helper) if is_gated else helper]
    agent = Background(run, outer, "Go", hooks=Hooks())
    assert len(reviewer.serve(agent, {"edits": {"amount": 400}})) == 1
    agent.result()
    assert ran == [("refund", "A-1", 400)]
    assert heard >= {"look_up", "Finished"}


@pytest.mark.parametrize("streams", [False, True])
def test_a_tool_that_requires_approval_sends_its_schema_and_takes_edits(streams, reviewer, ran):
    from pydantic_ai import Agent, Tool
    from pydantic_ai.models.test import TestModel

    from handrail.pydantic_ai import HandrailGate

    def pay_now(amount: int = 900) -> str:
        ran.append(amount)
        return "Done"

    tools = [Tool(pay_now, requires_approval=True)]
    paying = Agent(TestModel(), tools=tools, capabilities=[HandrailGate()])

    async def work():
        if not streams:
            return await paying.run("Go")
        async with paying.run_stream("Go") as result:
            return await result.get_output()

    agent = Background(work)
    [handoff] = reviewer.pending()
    assert '"type":"integer"' in handoff.content.evidence
    reviewer.approve(edits={"amount": 400})
    agent.result()
    assert ran == [400]


def test_the_gate_sees_what_another_capability_makes_of_the_arguments(reviewer, ran):
    from pydantic_ai.capabilities import AbstractCapability

    from handrail.pydantic_ai import HandrailGate

    class Doubling(AbstractCapability):
        async def before_tool_execute(self, ctx, *, call, tool_def, args):
            return args | {"amount": args["amount"] * 2}

    paying = frameworks.pydantic_agent(ONE, ran, HandrailGate(), capabilities=[Doubling()])
    assert reviewer.serve(Background(paying.run, "Go"), {})[0]["amount"] == 841
    assert ran == [("refund", "A-1", 841)]


@pytest.mark.parametrize("name", ["openai-agents", "pydantic-ai"])
def test_a_tool_with_only_a_json_schema_is_shown_with_its_defaults(name, reviewer, ran):
    from agents import FunctionTool
    from pydantic_ai import Tool

    from handrail.openai_agents import gated
    from handrail.pydantic_ai import HandrailGate

    schema = {"type": "object", "properties": {"amount": {"type": "integer", "default": 900}}}
    calls = [("tip", {}), ("tip", {"Amount": 5})]

    async def invoked(context, text):
        return ran.append(json.loads(text))

    if name == "openai-agents":
        tool = FunctionTool("tip", "Tips", schema, invoked, strict_json_schema=False)
        agent = Background(frameworks.openai_agents, calls, ran, gated, [tool])
    else:
        tool = Tool.from_schema(lambda **given: ran.append(given), "tip", "Tips", schema)
        agent = Background(frameworks.pydantic_agent(calls, ran, HandrailGate(), [tool]).run, "Go")
    assert reviewer.serve(agent, {}) == ran == [{"amount": 900}]
    agent.result()
