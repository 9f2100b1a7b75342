"""Stands in front of an MCP server, and passes on only the tool calls that the gate allows.

The spec has no rule for prompts or resources, so the only ones passed on are the resources that an
allowed call has linked to.
"""

from fnmatch import fnmatchcase
from typing import Any

import anyio
from mcp import MCPError
from mcp.types import (
    INTERNAL_ERROR,
    INVALID_PARAMS,
    CallToolRequestParams,
    CallToolResult,
    ListResourcesResult,
    ListToolsResult,
    ReadResourceRequestParams,
    ReadResourceResult,
    ResourceLink,
    TextContent,
    Tool,
)

from handrail import asking
from handrail.client import AsyncHandrail
from handrail.errors import BadArguments, HandrailError
from handrail.mcp import arguments, replies
from handrail.mcp.changes import AnnouncingServer
from handrail.mcp.upstream import Upstream, UpstreamDown
from handrail.results import Verdict
from handrail.wire import Flow, Json

_TAKING = 5.0  # seconds for which taking an answer is retried
_MOST_LINKS = 10_000
_PENDING = (
    "Pending: this call awaits approval, and has not run. Make exactly the same call again to go"
    " on waiting. It runs once it is approved."
)


class _NotRun(Exception):
    """Its text is for the model."""


class Gateway:
    def __init__(self, handrail: AsyncHandrail, wait: float, upstream: Upstream) -> None:
        self._handrail, self._wait, self._upstream = handrail, wait, upstream
        self._run = handrail.connection.arun
        self._links: dict[str, str] = {}  # by URI: the tool that gave it
        self._server = AnnouncingServer(
            "handrail-gateway",
            instructions=upstream.instructions,
            on_list_tools=self._list,
            on_call_tool=self._call,
            on_list_resources=_no_resources,
            on_read_resource=self._read,
        )
        upstream.on_change = self._server.announce

    async def server(self) -> AnnouncingServer:
        self._handrail.role = (await self._handrail.card())["role"]
        return self._server

    async def _list(self, context: Any, params: Any) -> ListToolsResult:
        self._server.remember(context)
        try:
            rules = (await self._handrail.card())["tool_rules"]
            tools = await self._upstream.tools()
        except HandrailError as error:
            raise MCPError(INTERNAL_ERROR, str(error)) from None
        return ListToolsResult(tools=[t for t in tools if _callable(t) and holds(rules, t.name)])

    async def _call(self, context: Any, params: CallToolRequestParams) -> CallToolResult:
        self._server.remember(context)
        name, sent = params.name, params.arguments or {}
        try:
            call, schema = await self._put(name, sent)
            if not (call.record["handoff"] or call.record["supervisor"]):
                return await self._forward(context, call, sent)
            await self._wait_until_runnable(call, schema)
            # Once the approval is used, a caller that gives up must not keep the tool from running.
            with anyio.CancelScope(shield=True):
                result = await self._forward(context, call, sent)
            return result  # noqa: RET504 (to mypy, a cancel scope may swallow an exception)
        except (_NotRun, BadArguments) as refusal:
            return replies.failure(str(refusal))
        except UpstreamDown as error:
            return replies.failure(
                f"The tool did not run. {error}. No approval was used, so make the same call later."
            )
        except (HandrailError, ValueError) as error:
            return replies.failure(f"The tool did not run: Handrail could not check it. {error}")

    async def _put(self, name: str, sent: Json) -> tuple[asking.ToolCall, Json]:
        """Asks nobody about a call that cannot run. One that the role lacks is denied on record."""
        try:
            schema = (await self._tool(name)).input_schema
            shown = arguments.for_gate(schema, sent)
        except (_NotRun, BadArguments, UpstreamDown):
            if not await self._holds(name):
                verdict = await self._handrail.check_tool(name, {}, timeout=0)
                if verdict.verdict == "deny":
                    raise _NotRun(verdict.message) from None
            raise
        call = self._handrail.tool_call(name, shown, {"input_schema": schema})
        await self._run(call.put(self._handrail.session()))
        return call, schema

    async def _wait_until_runnable(self, call: asking.ToolCall, schema: Json) -> None:
        """Uses no approval. Much may have happened to the upstream while a person thought."""
        await self._run(call.watch(self._handrail.session(self._wait)))
        if (edits := await self._run(self._edits(call))) is None:
            return
        if (await self._tool(call.body["tool"])).input_schema != schema:
            raise _NotRun("The tool did not run, because its schema has changed. Call it again.")
        try:
            arguments.for_gate(schema, arguments.edited(call.sent, edits))
        except BadArguments as error:
            raise _NotRun(f"It was approved with values that it cannot take. {error}") from None

    def _edits(self, call: asking.ToolCall) -> Flow[Json | None]:
        """Those with which the call may run. None if it may not."""
        session, check = self._handrail.session(), call.record
        if not check["handoff"]:
            check = yield from session.get(f"/tool-calls/{check['id']}")
        if not check["handoff"]:
            if check["verdict"] == "pending" and check["code"] != "confirmed":
                raise _NotRun(_PENDING)
            return None if check["verdict"] == "deny" else {}
        handoff = yield from session.get(f"/handoffs/{check['handoff']}")
        if asking.is_pending(handoff):
            raise _NotRun(_PENDING)
        runs = handoff["status"] == "accepted" and check["runs"]
        return dict(handoff["decision"]["edits"]) if runs else None

    async def _forward(self, context: Any, call: asking.ToolCall, sent: Json) -> CallToolResult:
        verdict: Verdict = await self._run(call.take(self._handrail.session(_TAKING)))
        if not verdict.allowed:
            # As a success, a person's answer would have to fit the tool's output schema.
            raise _NotRun(_PENDING if verdict.verdict == "pending" else verdict.message)
        tool = call.body["tool"]
        try:
            async with self._upstream.client() as upstream:
                result = await upstream.call_tool(
                    tool,
                    arguments.for_tool(verdict.arguments, call.sent, sent),
                    progress_callback=context.session.report_progress,
                )
        except Exception as error:
            await self._run(asking.report_quietly(verdict, error))
            return replies.failure(
                f"The call was allowed, but the tool's server failed: {error}. It may have run:"
                " find out before you call it again."
            )
        said = " ".join(part.text for part in result.content if isinstance(part, TextContent))
        await self._run(asking.report_quietly(verdict, said if result.is_error else None))
        self._links |= {p.uri: tool for p in result.content if isinstance(p, ResourceLink)}
        while len(self._links) > _MOST_LINKS:
            del self._links[next(iter(self._links))]
        note = [replies.text(verdict.note)] if verdict.note else []
        return CallToolResult(
            content=[*note, *result.content],
            structured_content=result.structured_content,
            is_error=result.is_error,
        )

    async def _read(self, context: Any, params: ReadResourceRequestParams) -> ReadResourceResult:
        try:
            if (tool := self._links.get(params.uri)) is None or not await self._holds(tool):
                raise MCPError(INVALID_PARAMS, "Only a resource that a tool linked to can be read.")
            await self._upstream.tools()  # connects again if need be
        except HandrailError as error:
            raise MCPError(INTERNAL_ERROR, str(error)) from None
        async with self._upstream.client() as upstream:
            return ReadResourceResult(contents=(await upstream.read_resource(params.uri)).contents)

    async def _tool(self, name: str) -> Tool:
        for tool in await self._upstream.tools():
            if tool.name == name and _callable(tool):
                return tool
        raise _NotRun(f"There is no tool '{name}'. List the tools again.")

    async def _holds(self, tool: str) -> bool:
        return holds((await self._handrail.card())["tool_rules"], tool)


async def _no_resources(context: Any, params: Any) -> ListResourcesResult:
    return ListResourcesResult(resources=[])


def _callable(tool: Tool) -> bool:
    """The gateway does not run MCP tasks."""
    return not (tool.execution and tool.execution.task_support == "required")


def holds(rules: list[Json], tool: str) -> bool:
    """Whether to list a tool. The gate still decides each call."""
    for rule in rules:  # strictest first
        if rule["invocation_rule"] == "blocked":
            if fnmatchcase(tool.casefold(), rule["tool_id"].casefold()):
                return False
        elif fnmatchcase(tool, rule["tool_id"]):
            return True
    return False
