"""`Handrail` and `AsyncHandrail`: the same operations, blocking or awaited."""

from typing import Self

from handrail.calls.handoffs import HandoffCalls
from handrail.calls.roles import RoleCalls
from handrail.calls.tools import ToolCalls


class Handrail(HandoffCalls, ToolCalls, RoleCalls):
    """The blocking client. Threads may share one."""

    def close(self) -> None:
        self.connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


class AsyncHandrail(HandoffCalls, ToolCalls, RoleCalls):
    """The client for asyncio. Tasks may share one."""

    awaited = True

    async def aclose(self) -> None:
        await self.connection.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.aclose()
