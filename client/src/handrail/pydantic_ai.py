"""Pydantic AI's deferred tool approvals, answered through Handrail."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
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
    ToolReturn,
)
from pydantic_ai.capabilities import AbstractCapability

from handrail import asking
from handrail.calls.base import Client
from handrail.client import AsyncHandrail


@dataclass
class HandrailGate(AbstractCapability[Any]):
    """Puts the agent's tool calls to Handrail: all of them, or those named in `tools`.

    With `wait` false, the run ends with `DeferredToolRequests` to pass to `resolve` later.
    """

    handrail: Client = field(default_factory=AsyncHandrail)
    tools: Collection[str] | None = None
    wait: bool = True

    async def resolve(
        self, requests: DeferredToolRequests, run_id: str | None = None
    ) -> DeferredToolResults:
        """Waits for the gate's answer to each approval, and gives the results to run on with."""
        client, scope = self.handrail, self.handrail.scoped({}, run_id)
        calls = [call for call in requests.approvals if self._gates(call.tool_name)]
        # The validated arguments are what the tool receives. A streamed run has none.
        shown = [requests.validated_args.get(c.tool_call_id) or c.args_as_dict() for c in calls]
        questions = [
            client.tool_call(call.tool_name, arguments, scope)
            for call, arguments in zip(calls, shown, strict=True)
        ]
        verdicts = await client.connection.arun(asking.settle(client.session(), questions))
        approvals: dict[str, ToolApproved | ToolDenied] = {}
        metadata, answered_by = {}, {}
        for call, verdict in zip(calls, verdicts, strict=True):
            id = call.tool_call_id
            if verdict.allowed:
                edited = verdict.arguments if verdict.edited else None
                approvals[id] = ToolApproved(override_args=edited)
                leave = {"result": asking.result_path(verdict), "note": verdict.note}
                metadata[id] = {"handrail": leave}
            else:
                approvals[id] = ToolDenied(verdict.message)
            people = verdict.decision.by if verdict.decision is not None else []
            answered_by[id] = ", ".join(people) or "handrail"
        return requests.build_results(
            approvals=approvals, metadata=metadata, answered_by=answered_by
        )

    async def handle_deferred_tool_calls(
        self, ctx: RunContext[Any], *, requests: DeferredToolRequests
    ) -> DeferredToolResults | None:
        return await self.resolve(requests, ctx.conversation_id) if self.wait else None

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: Any,
    ) -> Any:
        if not self._gates(call.tool_name):
            return await handler(args)
        if not ctx.tool_call_approved:
            raise ApprovalRequired
        if not (leave := (ctx.tool_call_metadata or {}).get("handrail")):
            raise ToolFailed("The tool did not run, because Handrail has not allowed this call.")
        connection = self.handrail.connection
        try:
            result = await handler(args)
        except CallDeferred:  # its result comes later, from elsewhere
            raise
        except Exception as error:
            await connection.arun(asking.report_quietly(leave["result"], error))
            raise
        await connection.arun(asking.report_quietly(leave["result"], None))
        return _told(leave["note"], result) if leave["note"] else result

    @classmethod
    def get_serialization_name(cls) -> None:
        """It holds a client, so it cannot be built from an agent's spec file."""

    def _gates(self, tool: str) -> bool:
        return self.tools is None or tool in self.tools


def _told(note: str, result: Any) -> Any:
    if isinstance(result, ToolReturn):
        return replace(result, return_value=_told(note, result.return_value))
    if isinstance(result, str):
        return f"{note}\n\n{result}"
    return [note, *result] if isinstance(result, list) else [note, result]
