"""Drives flows over HTTP, blocking or not.

httpx2 and asyncio are imported at the first request, so that making a client costs nothing.
"""

import os
import threading
from collections.abc import Awaitable
from typing import TYPE_CHECKING, Any

from handrail import wire
from handrail.wire import Flow, Reply, Request, T

if TYPE_CHECKING:
    import asyncio

    import httpx2


class Connection:
    def __init__(self, url: str | None, key: str | None, options: dict[str, Any]) -> None:
        self._url, self._key, self._options = url, key, options
        self._lock = threading.Lock()
        # A socket belongs to one process and one event loop: shared, it would cross the answers.
        self._blocking: dict[int, httpx2.Client] = {}
        self._by_loop: dict[asyncio.AbstractEventLoop, httpx2.AsyncClient] = {}

    @property
    def key(self) -> str:
        return self._key or os.environ.get("HANDRAIL_KEY", "")

    def copy(self) -> "Connection":
        """With sockets of its own."""
        return Connection(self._url, self._key, self._options)

    def run(self, flow: Flow[T]) -> T:
        return wire.drive(flow, self.send)

    async def arun(self, flow: Flow[T]) -> T:
        import asyncio

        for step in (steps := wire.Steps(flow)):
            if isinstance(step, Request):
                steps.reply = await self.asend(step)
            elif isinstance(step, Awaitable):
                steps.reply = await step
            else:
                await asyncio.sleep(step)
        return steps.result

    def send(self, request: Request) -> Reply:
        import httpx2

        with self._lock:
            if (pid := os.getpid()) not in self._blocking:
                self._blocking[pid] = httpx2.Client(**self._settings())
            http = self._blocking[pid]
        try:
            return _reply(http.send(self._built(http, request)))
        except httpx2.RequestError as error:
            return wire.no_answer(error)

    async def asend(self, request: Request) -> Reply:
        import asyncio

        import httpx2

        with self._lock:
            if (loop := asyncio.get_running_loop()) not in self._by_loop:
                self._by_loop = {k: v for k, v in self._by_loop.items() if not k.is_closed()}
                self._by_loop[loop] = httpx2.AsyncClient(**self._settings())
            http = self._by_loop[loop]
        try:
            return _reply(await http.send(self._built(http, request)))
        except httpx2.RequestError as error:
            return wire.no_answer(error)

    def close(self) -> None:
        if http := self._blocking.pop(os.getpid(), None):
            http.close()

    async def aclose(self) -> None:
        import asyncio

        self.close()
        if http := self._by_loop.pop(asyncio.get_running_loop(), None):
            await http.aclose()

    def _settings(self) -> dict[str, Any]:
        import httpx2

        # Each wait holds a connection, so a cap would make requests queue behind people.
        limits = httpx2.Limits(max_connections=None, max_keepalive_connections=20)
        return {"limits": limits, **self._options}

    def _built(
        self, http: "httpx2.Client | httpx2.AsyncClient", request: Request
    ) -> "httpx2.Request":
        # Read each time, so that a client made at import follows a key that is replaced later.
        url, headers = wire.address(self._url, self._key)
        return http.build_request(
            request.method,
            url + request.path,
            headers=headers | request.headers,
            content=request.body,
            timeout=request.timeout,
        )


def _reply(response: "httpx2.Response") -> Reply:
    return Reply(response.status_code, response.content, response.headers.get("retry-after", ""))
