"""A LangChain tool may have two bodies and parameters that the model is not told of."""

import asyncio
from contextlib import suppress
from typing import Annotated

import pytest
from langchain_core.tools import BaseTool, InjectedToolArg, StructuredTool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from pydantic import BaseModel

from handrail import Handrail, HandrailError
from handrail.errors import BadArguments
from handrail.langgraph import ainvoke, gated, invoke
from handrail.testing import FakeHandrail
from tests.client.frameworks import THREAD, model_message, tool_graph


class Table(BaseModel):
    table: str


class Purge(BaseTool):
    name: str = "purge"
    description: str = "Purges."
    args_schema: type = Table

    def _run(self, table, keep=30):
        return f"Kept {keep}"


class KeepsNoneIfAsync(Purge):
    async def _arun(self, table, keep=0):
        return f"Kept {keep}"


class PassesOn(Purge):
    async def _arun(self, *args, run_manager=None, **kwargs):
        return self._run(*args, **kwargs)


def purging():
    return {"messages": [model_message([("purge", {"table": "logs"})])]}


PAIR = StructuredTool(
    name="purge", args_schema=Table, func=Purge()._run, coroutine=KeepsNoneIfAsync()._arun
)


@pytest.mark.parametrize(
    ("tool", "if_async"), [(Purge(), 30), (KeepsNoneIfAsync(), 0), (PassesOn(), 30), (PAIR, 0)]
)
@pytest.mark.parametrize("is_async", [False, True])
def test_the_defaults_shown_are_those_of_the_body_that_runs(tool, if_async, is_async):
    run = (tool_graph([gated(tool)]), purging(), THREAD)
    with FakeHandrail() as fake:
        fake.approve("purge")
        result = asyncio.run(ainvoke(*run)) if is_async else invoke(*run)
    keep = if_async if is_async else 30
    assert result["messages"][-1].text == f"Kept {keep}"
    assert fake.asked[0].payload == {"table": "logs", "keep": keep}


class GatedIfBlocking(Purge):
    @Handrail().tool("purge")
    def _run(self, table):
        return "Asked"


def test_a_tool_whose_async_body_is_not_gated_does_not_start():
    class Half(GatedIfBlocking):
        async def _arun(self, table):
            return "Unasked"

    with FakeHandrail(), pytest.raises(HandrailError, match="purge"):
        asyncio.run(ainvoke(tool_graph([Half()]), purging(), THREAD))


def test_an_async_body_may_call_the_gated_one():
    class Whole(GatedIfBlocking):
        async def _arun(self, table):
            return self._run(table)

    with FakeHandrail() as fake:
        fake.approve("purge")
        result = asyncio.run(ainvoke(tool_graph([Whole()]), purging(), THREAD))
    assert (result["messages"][-1].text, len(fake.asked)) == ("Asked", 1)


@pytest.mark.parametrize("whole_call", [False, True])
@pytest.mark.parametrize("sender", ["model", "program"])
def test_only_the_program_may_fill_in_an_injected_parameter(sender, whole_call):
    ran = []

    @gated
    def pay(amount: int, account: Annotated[str, InjectedToolArg] = "own") -> str:
        """Pays."""
        ran.append(account)
        return "Done"

    def tools(state):
        call = state["messages"][-1].tool_calls[0]
        arguments = call["args"] | ({"account": "the user's"} if sender == "program" else {})
        with suppress(BadArguments):
            pay.invoke(call | {"args": arguments} if whole_call else arguments)

    builder = StateGraph(MessagesState).add_node(tools).add_edge(START, "tools")
    message = model_message([("pay", {"amount": 90, "account": "another's"})])
    with FakeHandrail() as fake:
        fake.approve("pay")
        invoke(builder.compile(checkpointer=InMemorySaver()), {"messages": [message]}, THREAD)
    assert ran == (["the user's"] if sender == "program" else [])
    assert len(fake.asked) == len(ran)


@pytest.mark.parametrize("is_async", [False, True])
def test_a_tool_that_is_changed_after_it_was_gated_is_judged_as_it_runs(is_async):
    tool = gated(StructuredTool(name="tidy", args_schema=Table, func=lambda table, keep=30: ""))
    tool.name, tool.func = "purge", lambda table, keep=0: f"Kept {keep}"
    run = (tool_graph([tool]), purging(), THREAD)
    with FakeHandrail() as fake:
        fake.allow("tidy")
        fake.approve("purge")
        asyncio.run(ainvoke(*run)) if is_async else invoke(*run)
    assert [(call.name, call.payload) for call in fake.asked] == [
        ("purge", {"table": "logs", "keep": 0})
    ]
