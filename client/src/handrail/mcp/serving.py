"""Runs the role's server or the gateway, on stdio or HTTP."""

import asyncio
import hmac
import os
import socket
import sys
from argparse import Namespace
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext
from typing import Any

import httpx2
import uvicorn
from mcp import StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.server.transport_security import TransportSecuritySettings
from sse_starlette import EventSourceResponse
from starlette.responses import PlainTextResponse

from handrail.client import AsyncHandrail
from handrail.errors import HandrailError
from handrail.mcp.changes import AnnouncingServer
from handrail.mcp.gateway import Gateway
from handrail.mcp.server import RoleServer
from handrail.mcp.upstream import Target, Upstream

PATIENCE = 5.0  # an outage must not carry a call past its host's timeout
SHORTEST_TOKEN = 16
_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_LOCAL_PAGES = ["http://127.0.0.1:*", "http://localhost:*", "http://[::1]:*"]


def run(arguments: Namespace) -> None:
    try:
        asyncio.run(_serve(arguments))
    except ExceptionGroup as group:  # the SDK's task groups wrap whatever passes through them
        cause: Exception = group
        while isinstance(cause, ExceptionGroup):
            cause = cause.exceptions[0]
        if isinstance(cause, HandrailError):
            raise cause from None
        raise HandrailError(f"The MCP connection failed: {cause!r}") from group


async def _serve(arguments: Namespace) -> None:
    token = None if arguments.port is None else _token()
    handrail = AsyncHandrail(role=arguments.role, run_id=arguments.run_id, patience=PATIENCE)
    async with handrail, AsyncExitStack() as stack:
        if arguments.command == "mcp":
            server = await RoleServer(handrail, arguments.wait).server()
        else:
            upstream = await stack.enter_async_context(Upstream(_target(arguments)))
            server = await Gateway(handrail, arguments.wait, upstream).server()
        if token:
            await _serve_http(server, arguments.host, arguments.port, token)
        else:
            async with stdio_server() as (read, write):
                await server.run(read, write, server.create_initialization_options())


def _target(arguments: Namespace) -> Target:
    first, *rest = arguments.upstream
    headers = {header: _variable(name) for header, name in arguments.header}
    # The SDK adds only harmless variables such as PATH, so the upstream never has our key.
    env = {name: _variable(name) for name in arguments.env}

    @asynccontextmanager
    async def over_http() -> AsyncIterator[Any]:
        timeout = httpx2.Timeout(30, read=None)
        async with httpx2.AsyncClient(headers=headers, timeout=timeout) as http:
            yield streamable_http_client(first, http_client=http, keep_open_on_network_error=True)

    if first.startswith(("http://", "https://")):
        return over_http
    return lambda: nullcontext(StdioServerParameters(command=first, args=rest, env=env))


async def _serve_http(server: Server[Any], host: str, port: int, token: str) -> None:
    # A proxy may pass on any Host. The token keeps out the web pages that checking it would.
    security = TransportSecuritySettings(
        validate_host=False, validate_origin=host in _LOOPBACK, allowed_origins=_LOCAL_PAGES
    )
    app = server.streamable_http_app(stateless_http=True, transport_security=security)
    expected = f"Bearer {token}".encode()

    async def guarded(scope: Any, receive: Any, send: Any) -> None:
        offered = dict(scope.get("headers", ())).get(b"authorization", b"")
        listens = (scope.get("method"), scope.get("path")) == ("GET", "/mcp")
        answer: Any = app
        if scope["type"] != "lifespan" and not hmac.compare_digest(offered, expected):
            refusal = "Send HANDRAIL_MCP_TOKEN as a bearer token."
            answer = PlainTextResponse(refusal, 401, {"WWW-Authenticate": "Bearer"})
        elif listens and isinstance(server, AnnouncingServer):
            answer = EventSourceResponse(server.events())
        await answer(scope, receive, send)

    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise HandrailError(f"Cannot listen on {host} port {port}: {error}") from None
    name = f"[{host}]" if ":" in host else host
    print(f"Serving MCP at http://{name}:{listener.getsockname()[1]}/mcp", file=sys.stderr)
    config = uvicorn.Config(guarded, log_level="warning", ws="none", timeout_graceful_shutdown=30)
    await uvicorn.Server(config).serve([listener])


def _variable(name: str) -> str:
    if name not in os.environ:
        raise HandrailError(f"The variable {name} is not set.")
    return os.environ[name]


def _token() -> str:
    token = os.environ.get("HANDRAIL_MCP_TOKEN", "").strip()
    if len(token) < SHORTEST_TOKEN:
        raise HandrailError(
            f"With --port, set HANDRAIL_MCP_TOKEN to a secret of {SHORTEST_TOKEN} characters or"
            " more. Callers send it as a bearer token."
        )
    return token
