"""Tells the gateway's callers that its list of tools has changed, in each way that MCP has."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

from mcp.server.lowlevel import NotificationOptions, Server
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged
from mcp.types.version import MODERN_PROTOCOL_VERSIONS


class AnnouncingServer(Server[Any]):
    """Callers on the 2026 protocol subscribe. Older ones are told on stdio or on a GET stream."""

    def __init__(self, name: str, **handlers: Any) -> None:
        self._bus = InMemorySubscriptionBus()
        self._session: Any = None
        self._sending: set[asyncio.Task[None]] = set()
        super().__init__(name, on_subscriptions_listen=ListenHandler(self._bus), **handlers)

    def create_initialization_options(self, *args: Any, **kwargs: Any) -> Any:
        return super().create_initialization_options(NotificationOptions(tools_changed=True))

    def remember(self, context: Any) -> None:
        """Notes an older caller on stdio. There is only ever one."""
        if context.request is None and context.protocol_version not in MODERN_PROTOCOL_VERSIONS:
            self._session = context.session

    def announce(self) -> None:
        task = asyncio.create_task(self._announce())
        self._sending.add(task)
        task.add_done_callback(self._sending.discard)

    async def _announce(self) -> None:
        await self._bus.publish(ToolsListChanged())
        if self._session:
            with suppress(Exception):  # it has gone
                await self._session.send_tool_list_changed()

    async def events(self) -> AsyncIterator[dict[str, str]]:
        """Server-sent events for a GET. The SDK sends these only where it keeps sessions."""
        changed = asyncio.Event()
        unsubscribe = self._bus.subscribe(lambda event: changed.set())
        try:
            while await changed.wait():
                changed.clear()
                yield {"data": '{"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}'}
        finally:
            unsubscribe()
