"""Reading a Pydantic AI run: its tools, their arguments and its messages."""

import copy
import inspect
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import is_dataclass, replace
from typing import Any

from pydantic import BaseModel
from pydantic_ai import (
    ApprovalRequired,
    ModelRetry,
    RunContext,
    ToolCallPart,
    ToolDefinition,
    ToolReturn,
)
from pydantic_ai.output import OutputContext

from handrail import values
from handrail.adapters.arguments import Arguments, with_defaults
from handrail.errors import BadArguments
from handrail.wire import Json


def is_catalog(ctx: RunContext[Any], offered: ToolDefinition) -> bool:
    """Such a tool passes each call on, and the gate sees that call. Nothing public marks it."""
    tool = ((ctx.tool_manager and ctx.tool_manager.tools) or {}).get(offered.name)
    return tool is not None and type(tool.toolset).__name__ == "DefinitionGate"


def conversation_of(ctx: RunContext[Any]) -> Iterator[Json]:
    """The run's messages in OpenAI's form."""
    for part in (part for message in ctx.messages for part in message.parts):
        if part.part_kind == "user-prompt":
            said = part.content
            yield {"role": "user", "content": said if isinstance(said, str) else list(said)}
        elif part.part_kind == "text":
            yield {"role": "assistant", "content": part.content}
        elif part.part_kind == "tool-call":
            call = {"call_id": part.tool_call_id, "name": part.tool_name, "arguments": part.args}
            yield {"type": "function_call", **call}
        elif part.part_kind == "tool-return":
            yield {
                "role": "tool",
                "call_id": part.tool_call_id,
                "content": part.model_response_str(),
            }


def output_functions(context: OutputContext) -> set[str]:
    if context.function_name:
        return {context.function_name}
    # A union does not say which member will run, but its schema names them all.
    schema = context.object_def.json_schema if context.object_def else {}
    members = schema.get("properties", {}).get("result", {}).get("anyOf", ())
    kinds = (member.get("properties", {}).get("kind", {}) for member in members)
    return {kind["const"] for kind in kinds if "const" in kind}


def arguments_of(
    ctx: RunContext[Any], call: ToolCallPart, tool_def: ToolDefinition, args: Json
) -> Arguments:
    schema, sent = tool_def.parameters_json_schema, call.args_as_dict()
    tool = _tool(ctx, call)
    validator, function = tool.args_validator, _function(tool)
    if _takes_anything(validator):  # as for an MCP server's tool
        try:
            return Arguments.of_schema(args, with_defaults(schema, function), function)
        except BadArguments as error:
            raise ModelRetry(str(error)) from None

    def validate(given: Json) -> Json:
        text = values.dumps(given)
        return dict(validator.validate_json(text, context=ctx.validation_context))

    # A tool whose one parameter is a model has that model's schema, and gets it under a name.
    only = next(iter(args)) if len(args) == 1 else None
    if only and only not in schema.get("properties", {}) and _is_record(args[only]):
        outer = {"properties": {only: schema}, "$defs": schema.get("$defs", {})}
        return Arguments(
            {only: sent}, args, outer, lambda given: validate(given[only]), function=function
        )
    return Arguments(sent, args, schema, validate, by_alias=False, function=function)


def _tool(ctx: RunContext[Any], call: ToolCallPart) -> Any:
    return ((ctx.tool_manager and ctx.tool_manager.tools) or {})[call.tool_name]


def is_another_tool(ctx: RunContext[Any], call: ToolCallPart, tool: Any) -> bool:
    """Wrappers rename tools, so only their functions tell them apart."""
    called, reached = _function(_tool(ctx, call)), _function(tool)
    return bool(called and reached and called != reached)


def _function(tool: Any) -> Any:
    """The Python function behind a tool, if it has one."""
    while source := getattr(tool, "source_tool", None):
        tool = source
    return getattr(getattr(getattr(tool, "call_func", None), "__self__", None), "function", None)


async def check_with_args_validator(ctx: RunContext[Any], call: ToolCallPart, args: Json) -> None:
    """Pydantic AI has given it only the model's arguments."""
    if validator := _tool(ctx, call).args_validator_func:
        with suppress(ApprovalRequired):  # which it has
            if inspect.isawaitable(result := validator(ctx, **copy.deepcopy(args))):
                await result


def _takes_anything(validator: Any) -> bool:
    return getattr(validator, "title", None) in ("any", "dict[str,any]")


def _is_record(value: Any) -> bool:
    return isinstance(value, dict | BaseModel) or is_dataclass(value)


def with_note(note: str, result: Any) -> Any:
    if isinstance(result, ToolReturn):
        return replace(result, return_value=with_note(note, result.return_value))
    if isinstance(result, str):
        return f"{note}\n\n{result}"
    return [note, *result] if isinstance(result, list) else [note, result]
