"""An agent of the OpenAI Agents SDK that another calls as a gated tool."""

import asyncio
from datetime import datetime
from decimal import Decimal

from pydantic import BaseModel

from handrail.testing import FakeHandrail


class Line(BaseModel):
    amount: Decimal


class Order(BaseModel):
    lines: list[Line]
    due: datetime


def agent(name, tool, *calls):
    from agents import Agent, set_tracing_disabled
    from agents.testing import ScriptedModel, assistant_message, function_call

    set_tracing_disabled(True)
    turns = [[function_call(tool.name, call, call_id=name)] for call in calls]
    model = ScriptedModel([*turns, [assistant_message("Done")]])
    return Agent(name, model=model, tools=[tool] if tool else [])


def test_another_spelling_of_a_number_or_a_time_is_no_conversion():
    from handrail.openai_agents import gated, run

    desk = gated(agent("Desk", None).as_tool("desk", "", parameters=Order))
    order = {"lines": [{"amount": 420.5}], "due": "2027-01-05T10:00:00+00:00"}
    with FakeHandrail() as fake:
        fake.approve("desk")
        asyncio.run(run(agent("Support", desk, order), "Go"))
    assert [each.result for each in fake.asked] == [{"ok": True}]


def test_a_saved_state_carries_on_inside_it_with_the_approved_values():
    from agents import RunContextWrapper, RunState, function_tool

    from handrail.openai_agents import gated, run

    ran, saved = [], []

    @gated
    @function_tool
    def pay(context: RunContextWrapper) -> None:
        ran.append(Decimal(context.tool_input["amount"]))

    def support(inner_calls, outer_calls):
        desk = agent("Desk", pay, *inner_calls).as_tool("desk", "", parameters=Line)
        return agent("Support", gated(desk), *outer_calls)

    async def twice():
        first = support([{}], [{"amount": "90"}])
        await run(first, "Go", on_pause=lambda state: saved.append(state.to_string()))
        again = support([], [])
        await run(again, await RunState.from_string(again, saved[-1]))

    with FakeHandrail() as fake:
        fake.approve("desk", edits={"amount": "50"})
        fake.approve("pay")
        asyncio.run(twice())
    assert [each.name for each in fake.asked] == ["desk", "pay", "pay"]
    assert ran == [50, 50]
