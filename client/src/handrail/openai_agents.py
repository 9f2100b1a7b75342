"""The OpenAI Agents SDK's tool approvals, answered through Handrail.

`RunState.approve` carries no arguments, so a reviewer's edits reach a tool through `gated`.
"""

import copy
import inspect
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, NamedTuple

from agents import Agent, FunctionTool, Runner, RunResult, RunState, ToolApprovalItem
from agents.tool import (
    ToolOutputFileContent,
    ToolOutputImage,
    ToolOutputText,
    maybe_invoke_function_tool_failure_error_function,
    set_function_tool_failure_error_function,
)
from agents.tool_context import ToolContext

from handrail import asking, values
from handrail.calls.base import Client
from handrail.client import AsyncHandrail
from handrail.results import Verdict
from handrail.wire import Json

_default = AsyncHandrail()
_STRUCTURED = (ToolOutputText, ToolOutputImage, ToolOutputFileContent)


class _Leave(NamedTuple):
    client: Client
    verdict: Verdict


# What the gate allowed in this run and no tool has used yet, by call id and argument text.
_leave: ContextVar[dict[tuple[str | None, str], _Leave]] = ContextVar("handrail_leave")


class _Invoker:
    def __init__(self, tool: FunctionTool) -> None:
        self.tool = tool
        # The SDK would turn the tool's exception into text before it could be reported.
        self.raising = set_function_tool_failure_error_function(copy.copy(tool), None)

    async def __call__(self, context: ToolContext[Any], arguments: str) -> Any:
        leave = _leave.get({}).pop((context.tool_call_id, arguments), None)
        if leave is None:
            return "The tool did not run, because Handrail has not allowed this call."
        verdict, connection = leave.verdict, leave.client.connection
        if verdict.edited:
            arguments = context.tool_arguments = values.dumps(verdict.arguments)
        try:
            result = await self.raising.on_invoke_tool(context, arguments)
        except Exception as error:
            await connection.arun(asking.report_quietly(verdict, error))
            result = await maybe_invoke_function_tool_failure_error_function(
                function_tool=self.tool, context=context, error=error
            )
            if result is None:
                raise
        else:
            await connection.arun(asking.report_quietly(verdict, None))
        return self._told(verdict.note, result)

    def _told(self, note: str, result: Any) -> Any:
        if not note or self.tool.output_json_schema is not None:
            return result
        parts = result if isinstance(result, list) else [result]
        if parts and all(isinstance(part, _STRUCTURED) for part in parts):
            return [ToolOutputText(text=note), *parts]
        return f"{note}\n\n{result}"


def gated(tool: FunctionTool) -> FunctionTool:
    """A copy of the tool that runs only under `run`, with the arguments that the gate allowed."""
    guarded = copy.copy(tool)
    guarded.needs_approval = True
    guarded.on_invoke_tool = _Invoker(tool)
    return guarded


async def run(
    agent: Agent[Any],
    input: Any,
    *,
    run_id: str | None = None,
    handrail: Client = _default,
    on_pause: Callable[[RunState[Any, Any]], object] | None = None,
    **options: Any,
) -> RunResult:
    """`Runner.run`, putting each call that needs approval to Handrail until the run ends.

    `on_pause` gets the state before each wait. Save it, and pass it as `input` after a restart.
    """
    leave: dict[tuple[str | None, str], _Leave] = {}
    token = _leave.set(leave)
    try:
        result = await Runner.run(agent, input, **options)
        options.pop("context", None)  # the state holds it from here on, with the approvals
        while result.interruptions:
            state = result.to_state()
            if on_pause and inspect.isawaitable(saving := on_pause(state)):
                await saving
            leave |= await _decide(state, handrail, run_id)
            result = await Runner.run(agent, state, **options)
        return result
    finally:
        _leave.reset(token)


async def _decide(
    state: RunState[Any, Any], client: Client, run_id: str | None
) -> dict[tuple[str | None, str], _Leave]:
    calls = {}
    for item in state.get_interruptions():
        if (arguments := _arguments(item)) is None:
            message = "The arguments of this call are not a JSON object, so nobody can review it."
            state.reject(item, rejection_message=message)
        else:
            calls[item] = client.tool_call(item.qualified_name or "", arguments, {"run_id": run_id})
    verdicts = await client.connection.arun(asking.settle(client.session(), list(calls.values())))
    leave = {}
    for item, verdict in zip(calls, verdicts, strict=True):
        if not verdict.allowed:
            state.reject(item, rejection_message=verdict.message)
        elif verdict.edited and not _is_gated(item):
            message = f"{verdict.message} The call did not run: make it again with their values."
            state.reject(item, rejection_message=message)
            failure = "The tool did not run: it is not gated, so it cannot take edits."
            await client.connection.arun(asking.report_quietly(verdict, failure))
        else:
            state.approve(item)
            leave[item.call_id, item.arguments or ""] = _Leave(client, verdict)
    return leave


def _arguments(item: ToolApprovalItem) -> Json | None:
    raw = item.raw_item if isinstance(item.raw_item, dict) else item.raw_item.model_dump()
    # Shell and patch calls have no arguments, and the reviewer must see what they would do.
    for name in ("action", "operation", "input"):
        if "arguments" not in raw and raw.get(name):
            return {name: raw[name]}
    try:
        arguments = values.plain(values.loads(raw["arguments"] or "{}"))
    except (KeyError, ValueError):
        return None
    return arguments if isinstance(arguments, dict) else None


def _is_gated(item: ToolApprovalItem) -> bool:
    named = [
        tool
        for tool in item.agent.tools
        if isinstance(tool, FunctionTool) and tool.qualified_name == item.qualified_name
    ]
    return bool(named) and all(isinstance(tool.on_invoke_tool, _Invoker) for tool in named)
