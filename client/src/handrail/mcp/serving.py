"""Runs the role's server or the gateway, on stdio or HTTP."""

import asyncio
import hmac
import os
import socket
import sys
from argparse import Namespace
from contextlib import AsyncExitStack
from typing import Any

import httpx2
import uvicorn
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from starlette.responses import PlainTextResponse

from handrail.client import AsyncHandrail
from handrail.errors import HandrailError
from handrail.mcp.gateway import Gateway
from handrail.mcp.server import RoleServer

PATIENCE = 5.0  # an outage must not carry a call past its host's timeout
SHORTEST_TOKEN = 16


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
            upstream = await _connect(arguments, stack)
            server = await Gateway(handrail, arguments.wait, upstream).server()
        if token:
            await _serve_http(server, arguments.host, arguments.port, token)
        else:
            async with stdio_server() as (read, write):
                await server.run(read, write, server.create_initialization_options())


async def _connect(arguments: Namespace, stack: AsyncExitStack) -> Client:
    first, *rest = arguments.upstream
    target: Any
    if first.startswith(("http://", "https://")):
        headers = {header: _variable(name) for header, name in arguments.header}
        http = httpx2.AsyncClient(headers=headers, timeout=httpx2.Timeout(30, read=None))
        await stack.enter_async_context(http)
        target = streamable_http_client(first, http_client=http, keep_open_on_network_error=True)
    else:
        # The SDK adds only harmless variables such as PATH, so the upstream never has our key.
        env = {name: _variable(name) for name in arguments.env}
        target = StdioServerParameters(command=first, args=rest, env=env)
    try:
        # The agent's own client checks results. Here a bad one would hide that the tool had run.
        return await stack.enter_async_context(Client(target, validate_tool_results=False))
    except Exception as error:
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        raise HandrailError(f"The upstream MCP server did not start or answer: {error}") from None


async def _serve_http(server: Server[Any], host: str, port: int, token: str) -> None:
    app = server.streamable_http_app(stateless_http=True, host=host)
    expected = f"Bearer {token}".encode()

    async def guarded(scope: Any, receive: Any, send: Any) -> None:
        offered = dict(scope.get("headers", ())).get(b"authorization", b"")
        if scope["type"] == "lifespan" or hmac.compare_digest(offered, expected):
            await app(scope, receive, send)
        else:
            refusal = "Send HANDRAIL_MCP_TOKEN as a bearer token."
            await PlainTextResponse(refusal, 401, {"WWW-Authenticate": "Bearer"})(
                scope, receive, send
            )

    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise HandrailError(f"Cannot listen on {host} port {port}: {error}") from None
    name = f"[{host}]" if ":" in host else host
    print(f"Serving MCP at http://{name}:{listener.getsockname()[1]}/mcp", file=sys.stderr)
    config = uvicorn.Config(guarded, log_level="warning", ws="none")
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
