"""Runs Django's pages for the event loop."""

import asyncio
from typing import IO, Any

from a2wsgi.wsgi import build_environ
from django.core.handlers.wsgi import WSGIHandler

from handoffs.db import drop_dead_connection
from handoffs.downloads import Download
from roles_app.site.http.responses import send_download
from roles_app.site.http.threads import Overdue, Threads


class Page:
    """One request. A whole answer is sent by the loop, so a slow reader holds no thread."""

    def __init__(self, handler: WSGIHandler, scope: Any, body: IO[bytes], send: Any) -> None:
        self._handler, self._send = handler, send
        self._environ: Any = build_environ(scope, body)  # type: ignore[arg-type]
        self._loop = asyncio.get_running_loop()
        self._start: dict[str, Any] = {"type": "http.response.start"}
        self._streamed: asyncio.Event | None = None
        self._is_given_up = False

    async def answer(self, threads: Threads, subject: object) -> None:
        """Raises Overdue if nothing has been sent in time."""
        try:
            content = await threads.run(self._render, subject)
        except Overdue:
            if self._streamed is None:
                self._is_given_up = True
                raise
            await self._streamed.wait()  # a download takes as long as it takes
        else:
            if isinstance(content, Download):
                await send_download(self._start, content, self._send, threads)
            elif content is not None:
                await self._send(self._start)
                await self._send({"type": "http.response.body", "body": content})

    def _begin(self, status: str, headers: list[tuple[str, str]], *_: object) -> Any:
        self._start["status"] = int(status[:3])
        self._start["headers"] = [
            (name.lower().encode("latin-1"), value.strip().encode("latin-1"))
            for name, value in headers
        ]

    def _render(self) -> bytes | Download | None:
        drop_dead_connection()
        response: Any = self._handler(self._environ, self._begin)
        try:
            if isinstance(response, Download):
                return response
            if not response.streaming:
                return response.content
            self._stream(self._start)
            for chunk in response:
                self._stream({"type": "http.response.body", "body": chunk, "more_body": True})
            self._stream({"type": "http.response.body"})
            return None
        finally:
            if self._streamed:
                self._loop.call_soon_threadsafe(self._streamed.set)
            response.close()

    def _stream(self, message: dict[str, Any]) -> None:
        async def send() -> None:
            if self._is_given_up:
                raise Overdue
            self._streamed = self._streamed or asyncio.Event()
            await self._send(message)

        asyncio.run_coroutine_threadsafe(send(), self._loop).result()
