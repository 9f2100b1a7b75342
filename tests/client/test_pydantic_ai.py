"""Ways that Pydantic AI has to run a tool again, or with other values."""

import pytest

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
