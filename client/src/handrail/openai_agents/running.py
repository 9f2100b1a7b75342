"""Running an agent, and putting each call that pauses it to the gate."""

import inspect
import json
from collections.abc import Callable, Collection
from typing import Any

from agents import Agent, FunctionTool, Runner, RunResult, RunState, ToolApprovalItem
from pydantic import ValidationError

from handrail import asking
from handrail.adapters.arguments import Arguments
from handrail.adapters.conversation import context_of
from handrail.adapters.gate import Facts, Gate
from handrail.calls.base import Client
from handrail.client import AsyncHandrail
from handrail.errors import BadArguments, HandrailError
from handrail.openai_agents.coverage import Coverage, coverage
from handrail.openai_agents.tools import (
    Permission,
    Permissions,
    arguments_of,
    is_gated,
    permissions,
)
from handrail.questions import OnQuestion

_default = AsyncHandrail()


async def run(
    agent: Agent[Any],
    input: Any,
    *,
    run_id: str | None = None,
    handrail: Client = _default,
    ungated: Collection[str] = (),
    facts: Facts = None,
    conversation: bool = False,
    on_question: OnQuestion | None = None,
    on_pause: Callable[[RunState[Any, Any]], object] | None = None,
    **options: Any,
) -> RunResult:
    """`Runner.run`, putting each call that needs approval to Handrail until the run ends.

    `on_pause` gets the state before each wait. Save it, and pass it as `input` after a restart.
    """
    gate, allowed = Gate(handrail, ungated, facts, on_question), Permissions()
    options["hooks"] = checks = Coverage(gate, options.get("hooks"))
    await checks.check_agents(agent, options.get("context"))
    token, watching = permissions.set(allowed), coverage.set(checks)
    try:
        result = await Runner.run(agent, input, **options)
        options.pop("context", None)  # the state holds it from here on, with the approvals
        decided = Permissions()
        while result.interruptions:
            checks.raise_refusal()
            _require_progress(result, decided)
            # The caller gets a state of its own, which never holds an approval to use again.
            if on_pause and inspect.isawaitable(saving := on_pause(result.to_state())):
                await saving
            state = result.to_state()
            decided = await _decide(result, state, gate, run_id, conversation)
            allowed |= decided
            result = await Runner.run(agent, state, **options)
        checks.raise_refusal()
        return result
    finally:
        permissions.reset(token)
        coverage.reset(watching)


def _key(item: ToolApprovalItem) -> tuple[str | None, str | None, str]:
    return item.qualified_name, item.call_id, item.arguments or ""


def _require_progress(result: RunResult, approved: Permissions) -> None:
    """If a tool's error ends an agent that is called as a tool, the SDK pauses there for ever."""
    for item in result.interruptions:
        if _key(item) in approved:
            raise HandrailError(
                f"'{item.qualified_name}' was approved, and then failed and ended its agent."
                " It may have acted, so nobody is asked again."
            )


async def _decide(
    result: RunResult, state: RunState[Any, Any], gate: Gate, run_id: str | None, conversation: bool
) -> Permissions:
    calls, questions, run = [], [], gate.client.connection.arun
    for item in state.get_interruptions():
        tool = await _function_tool(item, result)
        try:
            arguments = _arguments(item, tool)
        except Exception as error:  # a validator may raise anything
            state.reject(item, rejection_message=str(_explained(error)))
            continue
        if tool and not is_gated(tool) and _arguments(item, tool).shown != arguments.shown:
            raise HandrailError(
                f"'{tool.name}' gets other values each time that its arguments are validated, so"
                " it would not run with those that were approved. Wrap it in `gated`."
            )
        calls.append((item, tool, arguments))
        options: dict[str, Any] = {"run_id": run_id, "input_schema": arguments.schema}
        if conversation:
            items = (dict(each) for each in result.to_input_list())
            options["context"] = context_of(items, item.call_id, arguments.shown)
        questions.append(gate.call(item.qualified_name or "", arguments.shown, options))
    verdicts = await run(asking.settle(gate.client.session(), questions))
    allowed = Permissions()
    for (item, tool, arguments), verdict in zip(calls, verdicts, strict=True):
        if verdict.allowed and verdict.edited and not is_gated(tool):
            message = f"{verdict.message} The call did not run: make it again with their values."
            state.reject(item, rejection_message=message)
            failure = "The tool did not run: it is not gated, so it cannot take edits."
            await run(asking.report_quietly(verdict, failure))
        elif verdict := await run(arguments.apply(verdict)):
            state.approve(item)
            allowed[_key(item)] = Permission(gate.client, verdict, tool)
        else:
            state.reject(item, rejection_message=verdict.message)
    return allowed


async def _function_tool(item: ToolApprovalItem, result: RunResult) -> FunctionTool | None:
    # In an agent that is called as a tool, `is_enabled` gets another context, and may differ.
    tools = [*item.agent.tools, *await item.agent.get_all_tools(result.context_wrapper)]
    named = [
        t for t in tools if isinstance(t, FunctionTool) and t.qualified_name == item.qualified_name
    ]
    return named[-1] if named else None  # of two with one name, the SDK runs the last


def _arguments(item: ToolApprovalItem, tool: FunctionTool | None) -> Arguments:
    raw = item.raw_item if isinstance(item.raw_item, dict) else item.raw_item.model_dump()
    # Shell and patch calls have no arguments, and the reviewer must see what they would do.
    parts = {n: raw[n] for n in ("action", "operation", "operations", "input") if raw.get(n)}
    if parts and "arguments" not in raw:
        return Arguments.of_schema(parts, {})
    sent = json.loads(raw["arguments"] or "{}")  # as the SDK reads it
    if not isinstance(sent, dict):
        raise BadArguments("They are not a JSON object.")
    return arguments_of(tool, sent) if tool else Arguments.of_schema(sent, {})


def _explained(error: Exception) -> BadArguments:
    if isinstance(error, ValidationError):
        places = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
        return BadArguments("; ".join(places))
    return error if isinstance(error, BadArguments) else BadArguments(str(error))
