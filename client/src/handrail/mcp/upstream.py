"""The gateway's connection to its upstream server, which is made again whenever it is lost."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from typing import Any

from mcp import Client
from mcp.types import Tool, ToolListChangedNotification
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from handrail.errors import HandrailError

# Opens what `mcp.Client` takes as its server.
Target = Callable[[], AbstractAsyncContextManager[Any]]

SLOWEST_START = 120.0  # `npx` may have to download the server
SLOWEST_LIST = 20.0
_MOST_PAGES = 1000


class UpstreamDown(HandrailError):
    def __init__(self, error: BaseException) -> None:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        cause = str(error) or type(error).__name__
        super().__init__(f"The upstream MCP server did not start or answer: {cause}")


class _Connection:
    """It lives in a task of its own, because the SDK's failures cancel the task that connected."""

    def __init__(self, target: Target, changed: Callable[[], None]) -> None:
        self.client: asyncio.Future[Client] = asyncio.get_running_loop().create_future()
        self.calls = 0
        self.retired = False
        self._changed = changed
        self._closing = asyncio.Event()
        self.task = asyncio.create_task(self._live(target))

    def retire(self) -> None:
        """It gets no more requests, and closes once the calls under way have ended."""
        self.retired = True
        if not self.calls:
            self._closing.set()

    async def _live(self, target: Target) -> None:
        try:
            async with (
                asyncio.timeout(SLOWEST_START) as starting,
                target() as server,
                # The agent's own client checks results. Here a bad one would hide that it had run.
                Client(
                    server, validate_tool_results=False, cache=None, message_handler=self._hear
                ) as client,
            ):
                starting.reschedule(None)
                listening = asyncio.create_task(self._listen(client))
                self.client.set_result(client)
                try:
                    await self._closing.wait()
                finally:
                    listening.cancel()
        except Exception as error:
            if not self.client.done():
                self.client.set_exception(error)
        finally:
            self.retired = True

    async def _hear(self, message: object) -> None:
        if isinstance(message, ToolListChangedNotification):
            self._changed()

    async def _listen(self, client: Client) -> None:
        """Since 2026, a server announces changes only to a client that subscribes."""
        tools = client.server_capabilities.tools
        while client.protocol_version in MODERN_PROTOCOL_VERSIONS and tools and tools.list_changed:
            with suppress(Exception):
                async with client.listen(tools_list_changed=True) as changes:
                    async for _ in changes:
                        pass  # `_hear` gets each of them too
            await asyncio.sleep(2)


class Upstream:
    def __init__(self, target: Target) -> None:
        self.on_change: Callable[[], None] = lambda: None
        self.instructions: str | None = None
        self._target = target
        self._connections: list[_Connection] = []
        self._listed: _Connection | None = None
        self._known: list[Tool] = []

    async def __aenter__(self) -> "Upstream":
        try:
            self.instructions = (await self._current().client).instructions
        except Exception as error:
            raise UpstreamDown(error) from None
        return self

    async def __aexit__(self, *error: object) -> None:
        for connection in self._connections:
            connection.retire()
            if not connection.client.done():
                connection.task.cancel()
        await asyncio.wait([connection.task for connection in self._connections])

    async def tools(self) -> list[Tool]:
        """Always asks the server, so an answer also shows that it is up."""
        for last_try in (False, True):
            connection = self._current()
            try:
                client = await asyncio.shield(connection.client)
                # A server that is busy with a call may answer nothing else until that ends.
                async with asyncio.timeout(None if connection.calls else SLOWEST_LIST):
                    tools = await _every_page(client)
                break
            except Exception as error:
                connection.retire()
                if last_try:
                    raise UpstreamDown(error) from None
        if self._listed not in (None, connection) and tools != self._known:
            self.on_change()  # a server that has restarted announces nothing
        self._listed, self._known = connection, tools
        return tools

    @asynccontextmanager
    async def client(self) -> AsyncIterator[Client]:
        """For one request that is never sent twice."""
        connection = self._current()
        connection.calls += 1
        try:
            yield await asyncio.shield(connection.client)
        finally:
            connection.calls -= 1
            if connection.retired:
                connection.retire()

    def _current(self) -> _Connection:
        if not self._connections or self._connections[-1].retired:
            self._connections = [c for c in self._connections if not c.task.done()]
            self._connections.append(_Connection(self._target, lambda: self.on_change()))
        return self._connections[-1]


async def _every_page(client: Client) -> list[Tool]:
    tools: list[Tool] = []
    cursor = None
    for _ in range(_MOST_PAGES):
        page = await client.list_tools(cursor=cursor)
        tools += page.tools
        if not (cursor := page.next_cursor):
            return tools
    raise HandrailError("Its list of tools has no end.")
