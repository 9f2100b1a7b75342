"""A function tool that runs only with what the gate allowed.

`RunState.approve` carries no arguments, so a reviewer's edits reach a tool through `gated`.
"""

import copy
import inspect
import json
from contextvars import ContextVar
from dataclasses import replace
from datetime import datetime, time, timedelta
from decimal import Decimal
from typing import Any, NamedTuple
from uuid import UUID

from agents import FunctionTool, ToolInputGuardrailData
from agents.agent_tool_state import get_agent_tool_state_scope, peek_agent_tool_run_result
from agents.tool import (
    ToolOutputFileContent,
    ToolOutputImage,
    ToolOutputText,
    maybe_invoke_function_tool_failure_error_function,
    set_function_tool_failure_error_function,
)
from agents.tool_context import ToolContext
from pydantic import TypeAdapter, ValidationError

from handrail import asking, values
from handrail.adapters.arguments import Arguments
from handrail.calls.base import Client
from handrail.errors import BadArguments
from handrail.results import Decision, Verdict
from handrail.wire import Json

_STRUCTURED = (ToolOutputText, ToolOutputImage, ToolOutputFileContent)


class Permission(NamedTuple):
    client: Client
    verdict: Verdict
    tool: FunctionTool | None  # as the agent holds it, which may be a changed copy of the gated one


# What the gate allowed in this run and no tool has used yet, by tool, call id and argument text.
Permissions = dict[tuple[str | None, str | None, str], Permission]
permissions: ContextVar[Permissions] = ContextVar("handrail_permissions")


def gated(tool: FunctionTool) -> FunctionTool:
    """A copy of the tool that runs only under `run`, with the arguments that the gate allowed."""
    if is_gated(tool):
        return tool
    guarded = copy.copy(tool)
    guarded.needs_approval = True
    guarded.on_invoke_tool = _Invoker(tool)
    return guarded


def is_gated(tool: object) -> bool:
    return isinstance(tool, FunctionTool) and isinstance(tool.on_invoke_tool, _Invoker)


def arguments_of(tool: FunctionTool, sent: Json) -> Arguments:
    """Raises whatever the tool's validators do."""
    if isinstance(tool.on_invoke_tool, _Invoker):
        tool = tool.on_invoke_tool.tool
    source: Any = tool._mcp_server_ref
    if source:  # a strict schema has nulls where the server has defaults
        sent = json.loads(source.normalize_arguments(json.dumps(sent)))
        return Arguments.of_schema(sent, source.resolve()[1].input_schema)
    if (function := _Function.of(tool)) is None:
        arguments = Arguments.of_schema(sent, tool.params_json_schema)
        _require_unconverted(tool, sent)
        return arguments
    validated, own = function.validate(sent), getattr(tool, "__wrapped__", None)
    return Arguments(sent, validated, tool.params_json_schema, function.validate, function=own)


def _require_unconverted(tool: FunctionTool, sent: Json) -> None:
    """An agent that is called as a tool validates its `parameters` itself, after the review."""
    body = getattr(tool.on_invoke_tool, "_invoke_tool_impl", None)
    if not (tool._is_agent_tool and body):
        return
    adapter = inspect.getclosurevars(body).nonlocals["params_adapter"]
    parsed = adapter.validate_python(copy.deepcopy(sent))
    taken = adapter.dump_python(parsed, mode="json", by_alias=True)
    held, names = adapter.dump_python(parsed, by_alias=True), sent.keys() & taken.keys()
    if changed := sorted(n for n in names if not _is_same(sent[n], taken[n], held.get(n))):
        raise BadArguments(
            f"The agent's `parameters` would convert {', '.join(changed)} after the review. Send"
            " values that they leave as they are."
        )


def _is_same(sent: Any, taken: Any, held: Any) -> bool:
    """Whether two JSON values differ at most in how they spell a value of the type of `held`."""
    if sent == taken:
        return True
    if all(isinstance(each, dict) for each in (sent, taken, held)) and sent.keys() == taken.keys():
        return all(_is_same(sent[key], taken[key], held.get(key)) for key in sent)
    if all(isinstance(each, list) for each in (sent, taken, held)):
        return len(sent) == len(taken) == len(held) and all(map(_is_same, sent, taken, held))
    if not isinstance(held, Decimal | datetime | time | timedelta | UUID):
        return False
    read = TypeAdapter[Any](type(held)).validate_python
    try:
        return bool(read(sent) == read(taken))
    except ValidationError:
        return False


class _Function:
    """What `function_tool` made of a Python function. The SDK has no public way to it."""

    def __init__(self, prepared: Any) -> None:
        self.prepared = prepared
        self.schema = inspect.getclosurevars(prepared.owner).nonlocals["schema"]
        self.model = self.schema.params_pydantic_model

    @classmethod
    def of(cls, tool: FunctionTool) -> "_Function | None":
        prepare = getattr(tool.on_invoke_tool, "prepare_arguments", None)
        prepared = prepare and prepare("not JSON, so that no validator runs", tool.name)
        return cls(prepared) if prepared else None

    def validate(self, sent: Json) -> Json:
        parsed = self.model(**copy.deepcopy(sent))
        return {name: vars(parsed)[name] for name in self.model.model_fields}

    def bound(self, text: str, validated: Json) -> Any:
        """Parameters that the SDK passes on as they are, where it would validate `text`."""
        parsed = self.model.model_construct()
        vars(parsed).update(validated)
        args, kwargs = self.schema.to_call_args(parsed)
        return replace(self.prepared, arguments=text, args=args, kwargs=kwargs)


class _Invoker:
    def __init__(self, tool: FunctionTool) -> None:
        self.tool = tool
        # The SDK would turn the tool's exception into text before it could be reported.
        self.raising = set_function_tool_failure_error_function(copy.copy(tool), None)

    async def __call__(self, context: ToolContext[Any], text: str) -> Any:
        key = context.qualified_tool_name, context.tool_call_id, text
        allowed = permissions.get({})
        if (permission := allowed.pop(key, None)) is None:
            if self.tool._is_agent_tool and _is_paused(context):  # allowed before a restart
                return await self.tool.on_invoke_tool(context, text)
            return "The tool did not run, because Handrail has not allowed this call."
        verdict, connection = permission.verdict, permission.client.connection
        if verdict.edited and verdict.decision:
            try:
                tool = permission.tool or self.tool
                await _check_guardrails(tool, context, text, verdict.decision)
                _require_unconverted(self.tool, json.loads(context.tool_arguments))
            except Exception as error:  # a guardrail may raise anything
                return (await connection.arun(asking.unusable(verdict, error))).message
            text = context.tool_arguments = values.dumps(verdict.decision.payload)
        if function := _Function.of(self.tool):
            context._function_tool_arguments = function.bound(text, verdict.arguments)
        else:
            text = values.dumps(verdict.arguments)
        try:
            result = await self.raising.on_invoke_tool(context, text)
        except Exception as error:
            await connection.arun(asking.report_quietly(verdict, error))
            result = await maybe_invoke_function_tool_failure_error_function(
                function_tool=self.tool, context=context, error=error
            )
            if result is None:
                raise
        else:
            await connection.arun(asking.report_quietly(verdict, None))
        if self.tool._is_agent_tool and _is_paused(context):
            allowed[key] = permission  # the SDK calls the tool again to carry its agent on
        return self._told(verdict.note, result)

    def _told(self, note: str, result: Any) -> Any:
        if not note or self.tool.output_json_schema is not None:
            return result
        parts = result if isinstance(result, list) else [result]
        if parts and all(isinstance(part, _STRUCTURED) for part in parts):
            return [ToolOutputText(text=note), *parts]
        return f"{note}\n\n{result}"


async def _check_guardrails(
    tool: FunctionTool, context: Any, text: str, decision: Decision
) -> None:
    """The SDK has given them only the model's arguments."""
    edited = {
        name: item
        for name, item in decision.payload.items()
        if any(f"{path}.".startswith(f"{name}.") for path in decision.edits)
    }
    context.tool_arguments = values.dumps(json.loads(text or "{}") | edited)
    for guardrail in tool.tool_input_guardrails or ():
        behavior = (await guardrail.run(ToolInputGuardrailData(context, context.agent))).behavior
        if behavior["type"] != "allow":
            raise ValueError(behavior.get("message", "A guardrail refused the edit."))


def _is_paused(context: ToolContext[Any]) -> bool:
    scope = get_agent_tool_state_scope(context)
    nested = context.tool_call and peek_agent_tool_run_result(context.tool_call, scope_id=scope)
    return bool(nested and nested.interruptions)
