"""Ways that Pydantic AI has to run a tool again, or with other values."""

import pytest

from handrail import HandrailError
from handrail.testing import FakeHandrail
from tests.client import frameworks
from tests.client.support import Background

pytestmark = pytest.mark.usefixtures("shop")
ONE = [("refund", "A-1", 420.5)]


def test_a_capability_that_runs_a_tool_again_has_to_ask_again(reviewer):
    from pydantic_ai.capabilities import AbstractCapability

    from handrail.pydantic_ai import HandrailGate

    class Twice(AbstractCapability):
        async def wrap_tool_execute(self, ctx, *, call, tool_def, args, handler):
            await handler(args)
            return await handler(args)

    paying = frameworks.pydantic_agent(ONE, ran := [], HandrailGate(), capabilities=[Twice()])
    assert (len(reviewer.serve(Background(paying.run, "Go"), {})), ran) == (2, ONE)


@pytest.mark.parametrize("given_to", ["agent", "run"])
def test_the_gate_sees_what_another_innermost_capability_makes_of_the_arguments(given_to, reviewer):
    from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering

    from handrail.pydantic_ai import HandrailGate

    class Doubling(AbstractCapability):
        def get_ordering(self):
            return CapabilityOrdering(position="innermost")

        async def before_tool_execute(self, ctx, *, call, tool_def, args):
            return args | {"amount": args["amount"] * 2}

    own = {"agent": [], "run": [], given_to: [Doubling()]}
    paying = frameworks.pydantic_agent(ONE, ran := [], HandrailGate(), capabilities=own["agent"])
    agent = Background(paying.run, "Go", capabilities=own["run"])
    seen = reviewer.serve(agent, {})
    agent.result()
    assert ([shown["amount"] for shown in seen], ran) == ([841], [("refund", "A-1", 841)])


def test_arguments_that_are_overridden_after_the_approval_do_not_run(reviewer):
    from pydantic_ai import DeferredToolRequests, ToolApproved

    from handrail.pydantic_ai import HandrailGate

    gate, outputs = HandrailGate(wait=False), [str, DeferredToolRequests]
    paying = frameworks.pydantic_agent(ONE, ran := [], gate, output_type=outputs)

    async def work():
        paused = await paying.run("Go")
        results = await gate.resolve(paused.output)
        results.approvals["call-0"] = ToolApproved(override_args={"order_id": "B", "amount": 9000})
        await paying.run(message_history=paused.all_messages(), deferred_tool_results=results)

    reviewer.serve(agent := Background(work), {})
    agent.result()
    assert ran == ONE


def test_a_wrapped_gate_that_another_capability_would_follow_does_not_start():
    from pydantic_ai.capabilities import Hooks

    from handrail.pydantic_ai import HandrailGate

    doubling = Hooks(before_tool_execute=lambda ctx, *, args, **_: args | {"amount": 841})
    gate = HandrailGate().prefix_tools("shop")
    paying = frameworks.pydantic_agent(ONE, ran := [], gate, capabilities=[doubling])
    with FakeHandrail() as fake, pytest.raises(HandrailError, match="inside another"):
        Background(paying.run, "Go").result()
    assert (fake.asked, ran) == ([], [])


def test_a_tool_behind_a_catalog_is_reviewed_as_itself(reviewer):
    from pydantic_ai import Agent, ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.capabilities import Capability
    from pydantic_ai.models.function import FunctionModel

    from handrail.pydantic_ai import HandrailGate

    def scripted(messages, info):
        sent = {"tool_name": "refund", "args_json": '{"order_id": "A-1", "amount": 420.5}'}
        call = ToolCallPart(info.function_tools[0].name, sent)
        return ModelResponse([call if len(messages) == 1 else TextPart("Finished")])

    catalog = Capability(tools=frameworks.tools(ran := []), id="shop").with_authority("user")
    paying = Agent(FunctionModel(scripted), capabilities=[HandrailGate(), catalog])
    seen = reviewer.serve(agent := Background(paying.run, "Go"), {})
    agent.result()
    assert ([shown.get("amount") for shown in seen], ran) == ([420.5], ONE)
