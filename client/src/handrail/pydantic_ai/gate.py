"""Pydantic AI's deferred tool approvals, answered through Handrail.

A call is deferred with its validated arguments. `resolve` waits for the decision and approves the
call with a ticket, and the approval is taken only as the tool starts. So results that are used
for a second run do not run the tool again.
"""

import copy
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from pydantic_ai import (
    ApprovalRequired,
    CallDeferred,
    DeferredToolRequests,
    DeferredToolResults,
    RunContext,
    ToolApproved,
    ToolCallPart,
    ToolDefinition,
    ToolDenied,
    ToolFailed,
)
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.models import ModelRequestContext
from pydantic_ai.output import OutputContext

from handrail import asking, values
from handrail.adapters import held
from handrail.adapters.arguments import Arguments
from handrail.adapters.conversation import context_of
from handrail.adapters.gate import Facts, Gate
from handrail.calls.base import Client
from handrail.client import AsyncHandrail
from handrail.errors import HandrailError
from handrail.pydantic_ai.calls import (
    arguments_of,
    check_with_args_validator,
    conversation_of,
    is_another_tool,
    is_catalog,
    output_functions,
    with_note,
)
from handrail.pydantic_ai.toolsets import Execution, current, watch
from handrail.questions import OnQuestion
from handrail.results import Verdict
from handrail.wire import Json

_REMEDY = "Add each to the gate's `tools`, unless it is external or the model's provider runs it."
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

    def for_agent(self, agent: Any) -> "HandrailGate":
        """No hook of the gate's is called once it is deferred, or an override has dropped it."""
        own = _within(agent.root_capability)
        if any(each.defer_loading and _has_gate(each) for each in (self, *own)):
            raise HandrailError("A `HandrailGate` with `defer_loading` would check nothing.")
        if any(each is self for each in own):
            agent.override = partial(_override_keeping, self, agent, agent.override)
        return self

    async def prepare_tools(
        self, ctx: RunContext[Any], tool_defs: list[ToolDefinition]
    ) -> list[ToolDefinition]:
        """The request will not name the tools that are offered through a catalog."""
        hidden = [tool for tool in tool_defs if tool.description_authority != "operator"]
        await self._require_ungated(ctx, self._bare(hidden))
        return tool_defs

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        _require_gate_last(ctx)
        offered = request_context.model_request_parameters
        native = {tool.unique_id for tool in offered.native_tools} - {"tool_search"}
        tools = [tool for tool in offered.function_tools if not is_catalog(ctx, tool)]
        await self._require_ungated(ctx, self._bare(tools) | native)
        outputs = {t.name for t in offered.output_tools if not t.name.startswith("final_result")}
        await self._require_unrestricted(ctx, outputs)
        return request_context

    async def before_output_process(
        self, ctx: RunContext[Any], *, output_context: OutputContext, output: Any
    ) -> Any:
        await self._require_unrestricted(ctx, output_functions(output_context))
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
            raise self._deferral(ctx, call, arguments_of(ctx, call, tool_def, args))
        return args

    async def before_tool_execute(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: Json
    ) -> Json:
        _require_gate_last(ctx)  # a run that resumes has made no request yet
        if is_catalog(ctx, tool_def):
            return args
        if not self._gates(call.tool_name):
            await self._require_ungated(ctx, {call.tool_name})
            return args
        arguments = arguments_of(ctx, call, tool_def, args)
        if not ctx.tool_call_approved:
            raise self._deferral(ctx, call, arguments)
        given = (ctx.tool_call_metadata or {}).get("handrail")
        if not isinstance(given, dict) or "ticket" not in given:
            raise ToolFailed("The tool did not run, because Handrail has not allowed this call.")
        execution = current.get() or Execution()

        async def allow(ticket: str | None) -> Json:
            question = self._question(call, values.loads(given["request"]))
            execution.verdict = await self._take(ctx, call, arguments, ticket, question)
            return dict(execution.verdict.arguments)

        async def admit(passed: Json, tool: Any) -> Json:
            if is_another_tool(ctx, call, tool):
                raise HandrailError(
                    f"A toolset passed the call of '{call.tool_name}' to another tool, which did"
                    " not run. Let the model call that tool, so that the gate sees it."
                )
            if passed.keys() != allowed.keys() or show(passed) != shown:
                raise HandrailError(
                    f"'{call.tool_name}' did not run: a toolset changed its arguments after the"
                    " gate had seen them. Change them in a capability's `before_tool_execute`."
                )
            if execution.has_started:  # as under a toolset that retries
                await self._report(execution)
                return await allow(None)
            execution.has_started = True
            return passed

        def show(these: Json) -> Json:
            return copy.deepcopy(arguments_of(ctx, call, tool_def, these).shown)

        allowed = await allow(given["ticket"])
        shown, execution.admit = show(allowed), admit
        if ctx.tool_manager:
            ctx.tool_manager.toolset.apply(watch)
        return dict(allowed)

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: Json,
        handler: Any,
    ) -> Any:
        token = current.set(execution := Execution(ctx.run_id))
        try:
            result = await handler(args)
        except CallDeferred:  # its result comes later, from elsewhere
            if not (execution.verdict and execution.verdict.edited):
                raise
            execution.error = refusal = HandrailError(
                f"'{call.tool_name}' raised `CallDeferred` after an edit, and Pydantic AI would"
                " pass the call on with the model's values. Take `editable` off its rule."
            )
            await self._report(execution)
            raise refusal from None
        except Exception as error:
            execution.error = error
            await self._report(execution)
            raise
        finally:
            current.reset(token)
        note = execution.verdict.note if execution.verdict else ""
        await self._report(execution)
        return with_note(note, result) if note else result

    @classmethod
    def get_serialization_name(cls) -> None:
        """It holds a client, so it cannot be built from an agent's spec file."""

    @property
    def _gate(self) -> Gate:
        return Gate(self.handrail, self.ungated, self.facts, self.on_question)

    def _gates(self, tool: str) -> bool:
        return not self._gate.exempts(tool) if self.tools is None else tool in self.tools

    def _bare(self, tools: list[ToolDefinition]) -> set[str]:
        return {t.name for t in tools if t.kind == "external" or not self._gates(t.name)}

    async def _take(
        self,
        ctx: RunContext[Any],
        call: ToolCallPart,
        arguments: Arguments,
        ticket: str | None,
        question: asking.ToolCall,
    ) -> Verdict:
        """Uses the approval, or raises what tells the model why the tool does not run."""
        run, session = (
            self.handrail.connection.arun,
            self.handrail.session(None if self.wait else 0),
        )
        verdict: Verdict = await run(held.take(session, ticket, question))
        if verdict.verdict == "pending":
            raise self._deferral(ctx, call, arguments)
        if not (verdict := await run(arguments.apply(verdict))):
            raise ToolFailed(verdict.message)
        if verdict.edited:
            try:
                await check_with_args_validator(ctx, call, verdict.arguments)
            except Exception as error:  # a validator may raise anything
                raise ToolFailed((await run(asking.unusable(verdict, error))).message) from None
        return verdict

    async def _report(self, execution: Execution) -> None:
        verdict, error = execution.verdict, execution.error
        execution.verdict = execution.error = None
        if verdict:
            await self.handrail.connection.arun(asking.report_quietly(verdict, error))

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
            request["context"] = context_of(
                conversation_of(ctx), call.tool_call_id, arguments.shown
            )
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


def _within(capability: AbstractCapability[Any]) -> list[Any]:
    found: list[Any] = []
    capability.apply(found.append)
    for each in found:
        found += filter(None, [getattr(each, "wrapped", None)])
    return found


def _has_gate(capability: AbstractCapability[Any]) -> bool:
    return any(isinstance(each, HandrailGate) for each in _within(capability))


@contextmanager
def _override_keeping(
    gate: HandrailGate, agent: Any, override: Any, **options: Any
) -> Iterator[None]:
    with override(**options):
        kept = agent.effective_root_capability
        with override(**{} if _has_gate(kept) else {"capabilities": [*kept.capabilities, gate]}):
            yield
