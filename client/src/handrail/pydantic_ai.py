"""Pydantic AI's deferred tool approvals, answered through Handrail.

A call is deferred with its validated arguments. `resolve` waits for the decision and approves the
call with a ticket, and the approval is taken only as the tool starts. So results that are used
for a second run do not run the tool again.
"""

import copy
import inspect
from collections.abc import Collection, Iterator
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, is_dataclass, replace
from typing import Any

from pydantic import BaseModel
from pydantic_ai import (
    ApprovalRequired,
    CallDeferred,
    DeferredToolRequests,
    DeferredToolResults,
    ModelRetry,
    RunContext,
    ToolApproved,
    ToolCallPart,
    ToolDefinition,
    ToolDenied,
    ToolFailed,
    ToolReturn,
)
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.models import ModelRequestContext
from pydantic_ai.output import OutputContext
from pydantic_ai.toolsets._definition_gate import gate_group_of

from handrail import asking, values
from handrail.adapters import held
from handrail.adapters.arguments import Arguments, with_defaults
from handrail.adapters.conversation import context_of
from handrail.adapters.gate import Facts, Gate
from handrail.calls.base import Client
from handrail.client import AsyncHandrail
from handrail.errors import BadArguments, HandrailError
from handrail.questions import OnQuestion
from handrail.results import Verdict
from handrail.wire import Json

_REMEDY = "Add each to the gate's `tools`, unless it is external or the model's provider runs it."
_allowed: ContextVar[list[Verdict]] = ContextVar("handrail_allowed")  # for the running tool
_checked: held.Recent[set[str]] = held.Recent()  # by run, the ungated tools that are not blocked


@dataclass
class HandrailGate(AbstractCapability[Any]):
    """Puts the agent's tool calls to Handrail: all but `ungated`, or those named in `tools`.

    With `wait` false, the run ends with `DeferredToolRequests` to pass to `resolve` later.
    """

    handrail: Client = field(default_factory=AsyncHandrail)
    tools: Collection[str] | None = None
    wait: bool = True
    ungated: Collection[str] = ()
    facts: Facts = None
    conversation: bool = False
    on_question: OnQuestion | None = None

    async def resolve(
        self, requests: DeferredToolRequests, run_id: str | None = None
    ) -> DeferredToolResults:
        """Waits for the gate's answer to each approval, and gives the results to run on with."""
        run, session = self.handrail.connection.arun, self.handrail.session()
        scope, questions = self.handrail.scoped({}, run_id), {}
        for call in requests.approvals:
            if self._gates(call.tool_name):
                id = call.tool_call_id
                asked = requests.metadata.get(id, {}).get("handrail")
                shown = requests.validated_args.get(id) or call.args_as_dict()
                request = values.loads(asked) if asked else {"arguments": shown}
                questions[id] = self._question(call, request | scope)
        await run(asking.wait(session, list(questions.values())))
        approvals: dict[str, ToolApproved | ToolDenied] = {}
        metadata = {}
        for id, question in questions.items():
            if question.may_run:
                approvals[id] = ToolApproved()
                ticket = {"ticket": held.hold(question), "request": values.text(question.body)}
                metadata[id] = {"handrail": ticket}
            else:
                approvals[id] = ToolDenied((await run(question.take(session))).message)
        answered_by = {id: ", ".join(q.by) or "handrail" for id, q in questions.items()}
        return requests.build_results(
            approvals=approvals, metadata=metadata, answered_by=answered_by
        )

    def get_ordering(self) -> CapabilityOrdering:
        """Last, so that no other capability changes the arguments after the gate has seen them."""
        return CapabilityOrdering(position="innermost", wrapped_by=(AbstractCapability,))

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        _require_gate_last(ctx)
        offered = request_context.model_request_parameters
        native = {tool.unique_id for tool in offered.native_tools} - {"tool_search"}
        tools = [each for tool in offered.function_tools for each in _catalog(ctx, tool) or [tool]]
        bare = {t.name for t in tools if t.kind == "external" or not self._gates(t.name)}
        await self._require_ungated(ctx, bare | native)
        outputs = {t.name for t in offered.output_tools if not t.name.startswith("final_result")}
        await self._require_unrestricted(ctx, outputs)
        return request_context

    async def before_output_process(
        self, ctx: RunContext[Any], *, output_context: OutputContext, output: Any
    ) -> Any:
        await self._require_unrestricted(ctx, _output_functions(output_context))
        return output

    async def handle_deferred_tool_calls(
        self, ctx: RunContext[Any], *, requests: DeferredToolRequests
    ) -> DeferredToolResults | None:
        return await self.resolve(requests, ctx.conversation_id) if self.wait else None

    async def after_tool_validate(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: Json
    ) -> Json:
        # A tool with `requires_approval` is deferred before its execution begins.
        is_deferred = tool_def.kind == "unapproved" and not ctx.tool_call_approved
        if is_deferred and self._gates(call.tool_name):
            raise self._deferral(ctx, call, _arguments(ctx, call, tool_def, args))
        return args

    async def before_tool_execute(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: Json
    ) -> Json:
        _require_gate_last(ctx)  # a run that resumes has made no request yet
        if _catalog(ctx, tool_def):
            return args
        if not self._gates(call.tool_name):
            await self._require_ungated(ctx, {call.tool_name})
            return args
        arguments = _arguments(ctx, call, tool_def, args)
        if not ctx.tool_call_approved:
            raise self._deferral(ctx, call, arguments)
        given = (ctx.tool_call_metadata or {}).get("handrail")
        if not isinstance(given, dict) or "ticket" not in given:
            raise ToolFailed("The tool did not run, because Handrail has not allowed this call.")
        run, again = self.handrail.connection.arun, values.loads(given["request"])
        session = self.handrail.session(None if self.wait else 0)
        verdict = await run(held.take(session, given["ticket"], self._question(call, again)))
        if verdict.verdict == "pending":
            raise self._deferral(ctx, call, arguments)
        if not (verdict := await run(arguments.apply(verdict))):
            raise ToolFailed(verdict.message)
        if verdict.edited:
            try:
                await _check_with_args_validator(ctx, call, verdict.arguments)
            except Exception as error:  # a validator may raise anything
                raise ToolFailed((await run(asking.unusable(verdict, error))).message) from None
        _allowed.get().append(verdict)
        return dict(verdict.arguments)

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: Json,
        handler: Any,
    ) -> Any:
        verdicts: list[Verdict] = []
        run, token = self.handrail.connection.arun, _allowed.set(verdicts)
        try:
            result = await handler(args)
        except CallDeferred:  # its result comes later, from elsewhere
            raise
        except Exception as error:
            for verdict in verdicts:
                await run(asking.report_quietly(verdict, error))
            raise
        finally:
            _allowed.reset(token)
        for verdict in verdicts:
            await run(asking.report_quietly(verdict, None))
            result = _told(verdict.note, result) if verdict.note else result
        return result

    @classmethod
    def get_serialization_name(cls) -> None:
        """It holds a client, so it cannot be built from an agent's spec file."""

    @property
    def _gate(self) -> Gate:
        return Gate(self.handrail, self.ungated, self.facts, self.on_question)

    def _gates(self, tool: str) -> bool:
        return not self._gate.exempts(tool) if self.tools is None else tool in self.tools

    def _question(self, call: ToolCallPart, request: Json) -> asking.ToolCall:
        return self._gate.call(call.tool_name, request.pop("arguments"), request)

    async def _require_ungated(self, ctx: RunContext[Any], names: set[str]) -> None:
        self._gate.require_named(names, _REMEDY)
        await self._require_unblocked(ctx, names)

    async def _require_unrestricted(self, ctx: RunContext[Any], outputs: set[str]) -> None:
        remedy = "An output function cannot be gated, so make it a tool."
        self._gate.require_named(await self._require_unblocked(ctx, outputs), remedy)

    async def _require_unblocked(self, ctx: RunContext[Any], names: set[str]) -> set[str]:
        checked = _checked.setdefault(ctx.run_id, set())
        check = self._gate.require_unblocked(names - checked)
        reviewed: set[str] = await self.handrail.connection.arun(check)
        checked |= names
        return reviewed

    def _deferral(
        self, ctx: RunContext[Any], call: ToolCallPart, arguments: Arguments
    ) -> ApprovalRequired:
        request = {"arguments": arguments.shown, "input_schema": arguments.schema}
        if self.conversation:
            request["context"] = context_of(_items(ctx), call.tool_call_id, arguments.shown)
        return ApprovalRequired({"handrail": values.dumps(request)})


def _require_gate_last(ctx: RunContext[Any]) -> None:
    """A wrapper hides the gate's ordering, so a later capability could change approved values."""
    capabilities: list[Any] = []
    if ctx.root_capability:
        ctx.root_capability.apply(capabilities.append)
    for last in capabilities[-1:]:
        while not isinstance(last, HandrailGate):
            if (last := getattr(last, "wrapped", None)) is None:
                raise HandrailError(
                    "`HandrailGate` is inside another capability, so it would not run last. Put it"
                    " directly in the agent's `capabilities`."
                )


def _catalog(ctx: RunContext[Any], offered: ToolDefinition) -> list[ToolDefinition]:
    """The tools behind one that only passes each call on. The gate sees those calls."""
    tool = ((ctx.tool_manager and ctx.tool_manager.tools) or {}).get(offered.name)
    group = gate_group_of(tool) if tool else None
    return [each.tool_def for each in group.tools.values()] if group else []


def _items(ctx: RunContext[Any]) -> Iterator[Json]:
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


def _output_functions(context: OutputContext) -> set[str]:
    if context.function_name:
        return {context.function_name}
    # A union does not say which member will run, but its schema names them all.
    schema = context.object_def.json_schema if context.object_def else {}
    members = schema.get("properties", {}).get("result", {}).get("anyOf", ())
    kinds = (member.get("properties", {}).get("kind", {}) for member in members)
    return {kind["const"] for kind in kinds if "const" in kind}


def _arguments(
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


def _function(tool: Any) -> Any:
    """The Python function behind a tool, if it has one."""
    while source := getattr(tool, "source_tool", None):
        tool = source
    return getattr(getattr(getattr(tool, "call_func", None), "__self__", None), "function", None)


async def _check_with_args_validator(ctx: RunContext[Any], call: ToolCallPart, args: Json) -> None:
    """Pydantic AI has given it only the model's arguments."""
    if validator := _tool(ctx, call).args_validator_func:
        with suppress(ApprovalRequired):  # which it has
            if inspect.isawaitable(result := validator(ctx, **copy.deepcopy(args))):
                await result


def _takes_anything(validator: Any) -> bool:
    return getattr(validator, "title", None) in ("any", "dict[str,any]")


def _is_record(value: Any) -> bool:
    return isinstance(value, dict | BaseModel) or is_dataclass(value)


def _told(note: str, result: Any) -> Any:
    if isinstance(result, ToolReturn):
        return replace(result, return_value=_told(note, result.return_value))
    if isinstance(result, str):
        return f"{note}\n\n{result}"
    return [note, *result] if isinstance(result, list) else [note, result]
