"""The web server's entry.

Django's own ASGI handler would pin a thread to every waiting request. So all views are ordinary
synchronous ones on a few threads, and this module does the rest: it reads bodies up to their
limits, and does all waiting. Agents, people's tokens, pages and health checks each have threads of
their own, so that a looping agent cannot starve the reviewers.
"""

import asyncio
import gc
import logging
import os
import re
import signal
import threading
from contextlib import suppress
from io import BytesIO
from tempfile import SpooledTemporaryFile
from typing import IO, Any

import django

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "roles_app.site.settings.main")
django.setup()

from django.conf import settings  # noqa: E402
from django.core.handlers.wsgi import WSGIHandler  # noqa: E402
from django.urls import get_resolver  # noqa: E402

from handoffs.accounts.keys import PERSON_PREFIX  # noqa: E402
from handoffs.api.http import Hold, Request  # noqa: E402
from handoffs.api.problems import problem, unavailable  # noqa: E402
from handoffs.api.routes import Response  # noqa: E402
from handoffs.db import limit_waits  # noqa: E402
from handoffs.downloads import Download  # noqa: E402
from roles_app.site.http import health  # noqa: E402
from roles_app.site.http.api import routes  # noqa: E402
from roles_app.site.http.long_poll import Waiters  # noqa: E402
from roles_app.site.http.pages import Page  # noqa: E402
from roles_app.site.http.responses import send_download, send_whole, start_of  # noqa: E402
from roles_app.site.http.threads import Overdue, Threads  # noqa: E402

MULTIPART_ALLOWANCE = 16 * 1024
CHUNK = 64 * 1024
OVERDUE = "Handrail could not answer in time, because it is overloaded or its database is slow."
NO_ROOM = "The disk for temporary files is full."
_ID = re.compile("[0-9a-f]{8}-[0-9a-f-]{27}")
_TAKES_FILES = re.compile(r"/handoffs/[-0-9a-f]{36}/(comment/)?")
_RUN_ID = re.compile(rb'"run_id"\s*:\s*"([^"]*)')

log = logging.getLogger(__name__)


class NoRoom(Exception):
    pass


class Application:
    def __init__(self) -> None:
        limit_waits(lock_seconds=5, statement_seconds=8)
        self.pages = WSGIHandler()
        self.page_threads = Threads(settings.PAGE_THREADS, "pages")
        self.health_threads = Threads(2, "health")
        self.agent_threads = Threads(settings.API_THREADS, "agents")
        self.people_threads = Threads(settings.PAGE_THREADS, "people")
        self.waiters = Waiters()
        self.in_progress: dict[bytes, int] = {}
        get_resolver().url_patterns  # noqa: B018  # so that no request pays for the imports

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] == "lifespan":
            await self._lifespan(receive, send)
        elif scope["type"] == "http":
            headers = dict(scope["headers"])
            # A body that may be large waits on disk, since nobody has checked who sent it.
            is_small = b"transfer-encoding" not in headers and _length(headers) <= CHUNK
            with BytesIO() if is_small else SpooledTemporaryFile(CHUNK) as body:
                try:
                    await self._request(scope, receive, send, headers, body)
                except (Overdue, NoRoom) as error:
                    log.warning(cause := OVERDUE if isinstance(error, Overdue) else NO_ROOM)
                    if scope["path"].startswith("/api/"):
                        await send_whole(unavailable(cause), send)
                    else:
                        is_plain = b"hx-request" in headers or scope["path"] in health.PATHS
                        await send_whole(health.unavailable(cause, is_plain=is_plain), send)

    async def _request(
        self, scope: Any, receive: Any, send: Any, headers: dict[bytes, bytes], body: IO[bytes]
    ) -> None:
        path, query = scope["path"], scope["query_string"]
        is_api = path.startswith("/api/")
        limit, size = _body_limit(path, is_api), _length(headers)
        more = size <= limit
        while more:
            message = await receive()
            if message["type"] == "http.disconnect":
                return
            try:
                body.write(message.pop("body", b""))
                body.flush()
            except OSError as error:
                with suppress(OSError):
                    body.close()
                raise NoRoom from error
            size = body.tell()
            more = message.get("more_body", False) and size <= limit
        if size > limit:
            detail = f"The request's body may have at most {limit} bytes."
            await send_whole(problem(413, "too_large", detail), send)
        elif not query.isascii():
            await send_whole(problem(400, "bad_request", "Percent-encode the query string."), send)
        elif is_api:
            request = Request(scope["method"], path, query, headers, body)
            response = await self._api(request, receive, _subject(scope, body))
            if isinstance(response, Download):
                await send_download(start_of(response), response, send, self.people_threads)
            elif response:
                await send_whole(response, send)
        else:
            if b"content-length" not in headers:  # Django reads no chunked body
                scope["headers"] = [*scope["headers"], (b"content-length", b"%d" % size)]
            body.seek(0)
            threads = self.health_threads if path in health.PATHS else self.page_threads
            await Page(self.pages, scope, body, send).answer(threads, _subject(scope, body))

    async def _api(self, request: Request, receive: Any, subject: object) -> Response | None:
        key = request.headers.get(b"authorization", b"")
        is_person = key[6:].lstrip().startswith(PERSON_PREFIX.encode())
        threads = self.people_threads if is_person else self.agent_threads
        if routes.may_wait(request):  # however many agents share a key, all of them may wait
            return await self._answer(request, receive, threads, subject)
        others, most = self.in_progress.get(key, 0), settings.MAX_REQUESTS_PER_KEY
        if others >= most:
            detail = f"This key has {most} requests in progress. Slow down."
            return problem(429, "too_many_requests", detail)
        self.in_progress[key] = others + 1
        try:
            return await self._answer(request, receive, threads, subject)
        finally:
            self.in_progress[key] -= 1
            if not self.in_progress[key]:
                del self.in_progress[key]

    async def _answer(
        self, request: Request, receive: Any, threads: Threads, subject: object
    ) -> Response | None:
        """Calls the view until it has something to say or time is up. None if the caller left."""
        loop = asyncio.get_running_loop()
        started, gone = loop.time(), None

        def call() -> Response | None:
            # A waiter that has left must take nothing.
            return None if gone and gone.done() else routes.respond(request)

        try:
            while True:
                since = self.waiters.tick
                response = await threads.run(call, subject)
                hold: Hold | None = getattr(response, "hold", None)
                # The loop's timers count in milliseconds, and may ring a little early.
                if not hold or self.waiters.closing or loop.time() + 0.002 > started + hold.seconds:
                    return response
                del response  # a waiter's memory does not grow with its payload
                gone = gone or loop.create_task(receive())
                until = started + hold.seconds
                await self.waiters.sleep(hold.topics, since=since, until=until, gone=gone)
                request.woken = self.waiters.has_heard(hold.topics, since=since)
        finally:
            if gone:
                gone.cancel()

    async def _lifespan(self, receive: Any, send: Any) -> None:
        await receive()
        gc.freeze()  # what start-up made lives for ever, so no collection need look at it
        gc.set_threshold(20_000)  # the default looks while requests' objects are still in use
        self.waiters.listen()
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGTERM, signal.SIGINT):
                self._release_waiters_on(number)
        await send({"type": "lifespan.startup.complete"})
        await receive()
        self.waiters.close()
        await send({"type": "lifespan.shutdown.complete"})

    def _release_waiters_on(self, number: int) -> None:
        """uvicorn tells an app that it is stopping only after every request has ended."""
        loop, stop = asyncio.get_running_loop(), signal.getsignal(number)
        if callable(stop):

            def handle(*args: Any) -> None:
                loop.call_soon_threadsafe(self.waiters.close)
                stop(*args)

            signal.signal(number, handle)


def _subject(scope: Any, body: IO[bytes]) -> object:
    """What a request may have to lock: the id in its address, or else its run.

    It only decides who waits behind whom, so a rough guess does no harm.
    """
    if scope["method"] != "POST":
        return None
    if found := _ID.search(scope["path"]):
        return found[0]
    run = isinstance(body, BytesIO) and _RUN_ID.search(body.getvalue())
    return run[1] if run else None


def _length(headers: dict[bytes, bytes]) -> int:
    return int(headers.get(b"content-length", 0))


def _body_limit(path: str, is_api: bool) -> int:
    if path.rstrip("/") == "/api/v1/attachments":
        return settings.MAX_ATTACHMENT_BYTES + MULTIPART_ALLOWANCE
    form = settings.DATA_UPLOAD_MAX_MEMORY_SIZE or 0
    if _TAKES_FILES.fullmatch(path):
        return settings.MAX_ATTACHMENT_BYTES + form
    return settings.MAX_BODY_BYTES if is_api else form


application = Application()
