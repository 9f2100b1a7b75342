"""Stands in front of an MCP server, and passes on only the tool calls that the gate allows.

Resources and prompts are not passed on at all: the spec has no rule for them.
"""

from fnmatch import fnmatchcase
from typing import Any

from mcp import Client
from mcp.server.lowlevel import Server
from mcp.types import CallToolRequestParams, CallToolResult, ListToolsResult, TextContent

from handrail import asking
from handrail.client import AsyncHandrail
from handrail.errors import HandrailError
from handrail.mcp import replies
from handrail.results import Verdict
from handrail.wire import Json


class Gateway:
    def __init__(self, handrail: AsyncHandrail, wait: float, upstream: Client) -> None:
        self._handrail, self._wait, self._upstream = handrail, wait, upstream

    async def server(self) -> Server[Any]:
        self._handrail.role = (await self._handrail.card())["role"]
        return Server(
            "handrail-gateway",
            instructions=self._upstream.instructions,
            on_list_tools=self._list,
            on_call_tool=self._call,
        )

    async def _list(self, context: Any, params: Any) -> ListToolsResult:
        rules = (await self._handrail.card())["tool_rules"]
        page = await self._upstream.list_tools(cursor=params and params.cursor)
        held = [tool for tool in page.tools if holds(rules, tool.name)]
        return ListToolsResult(tools=held, next_cursor=page.next_cursor)

    async def _call(self, context: Any, params: CallToolRequestParams) -> CallToolResult:
        try:
            arguments = params.arguments or {}
            verdict = await self._handrail.check_tool(params.name, arguments, timeout=self._wait)
        except (HandrailError, ValueError) as error:
            return replies.failure(f"The tool did not run: Handrail could not check it. {error}")
        if verdict.verdict == "pending":
            return replies.failure(
                "Pending: this call awaits approval, and has not run. Make exactly the same call"
                " again to go on waiting. It runs once it is approved."
            )
        if not verdict.allowed:
            # As a success, a person's answer would have to fit the tool's output schema.
            return replies.failure(verdict.message)
        return await self._forward(params.name, verdict)

    async def _forward(self, tool: str, verdict: Verdict) -> CallToolResult:
        run = self._handrail.connection.arun
        try:
            result = await self._upstream.call_tool(tool, verdict.arguments)
        except Exception as error:
            await run(asking.report_quietly(verdict, error))
            return replies.failure(f"The call was allowed, but the tool's server failed: {error}")
        said = " ".join(part.text for part in result.content if isinstance(part, TextContent))
        await run(asking.report_quietly(verdict, said if result.is_error else None))
        note = [replies.text(verdict.note)] if verdict.note else []
        return CallToolResult(
            content=[*note, *result.content],
            structured_content=result.structured_content,
            is_error=result.is_error,
        )


def holds(rules: list[Json], tool: str) -> bool:
    """Whether to list a tool. The gate still decides each call."""
    for rule in rules:  # strictest first
        if rule["invocation_rule"] == "blocked":
            if fnmatchcase(tool.casefold(), rule["tool_id"].casefold()):
                return False
        elif fnmatchcase(tool, rule["tool_id"]):
            return True
    return False
