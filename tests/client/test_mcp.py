"""The role's server and the gateway, through the official SDK's client."""

import asyncio
import re
import subprocess
import sys
from contextlib import asynccontextmanager, contextmanager
from decimal import Decimal
from functools import wraps

import httpx2
import pytest

from handoffs.models import Handoff
from handrail import AsyncHandrail, Handrail
from roles_app.models import Delegation
from tests.cast import apply
from tests.client.support import (
    COMMAND,
    PATIENT,
    REFUND,
    SHOP,
    TEAM,
    TEAM_ROLES,
    Background,
    environment,
)

UPSTREAM = ["--", sys.executable, "-m", "tests.client.upstream"]
TOKEN = "a-secret-of-some-length"


def asynchronous(test):
    """Runs an async test on a thread of its own, where no other test's event loop is running."""

    @wraps(test)
    def run(**fixtures):
        Background(test, **fixtures).result()

    return run


@asynccontextmanager
async def role_server(**options):
    from mcp import Client

    from handrail.mcp.server import RoleServer

    async with AsyncHandrail(**options) as handrail:
        server = await RoleServer(handrail, wait=0.05).server()
        async with Client(server, raise_exceptions=True) as client:
            yield client


@asynccontextmanager
async def gateway(**options):
    from mcp import Client

    from handrail.mcp.gateway import Gateway
    from tests.client import upstream

    upstream.ran.clear()
    async with AsyncHandrail(**options) as handrail, Client(upstream.server) as behind:
        server = await Gateway(handrail, 0.05, behind).server()
        async with Client(server) as client:
            yield client, upstream.ran


async def names(client):
    return [tool.name for tool in (await client.list_tools()).tools]


async def answer(client, tool, arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content
    return result.structured_content


async def refusal(client, tool, arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error
    return result.content[0].text


@asynchronous
async def test_the_tool_list_is_the_role_and_follows_the_spec(shop):
    async with role_server() as client:
        ask, *others = (await client.list_tools()).tools
        assert [ask.name, *(t.name for t in others)] == [
            "ask_approve_refund",
            "ask_take_over",
            "wait",
        ]
        payload = ask.input_schema["properties"]["payload"]
        assert payload["required"] == ["order_id", "amount"]
        assert payload["properties"]["amount"]["maximum"] == 5000
        apply(SHOP.replace("take-over", "approve.refund"))
        assert await names(client) == ["ask_approve_refund", "ask_approve_refund_1", "wait"]


@asynchronous
async def test_a_call_that_is_sent_again_opens_and_takes_nothing_twice(shop, reviewer):
    async with role_server() as client:
        asked = await answer(client, "ask_approve_refund", {"payload": REFUND})
        assert await answer(client, "ask_approve_refund", {"payload": REFUND}) == asked
        handle = {"handle": asked["handle"]}
        assert (await answer(client, "wait", handle))["status"] == "pending"
        reviewer.approve(edits={"amount": Decimal("399.0000000000000000001")})
        result = await client.call_tool("wait", handle)
        assert '"amount": 399.0000000000000000001}, "answers"' in result.content[0].text
        assert result.structured_content["payload"]["amount"] == "399.0000000000000000001"
        assert await answer(client, "wait", handle) == result.structured_content
        assert await answer(client, "ask_approve_refund", {"payload": REFUND}) != asked
    async with role_server() as other:
        assert "already_resumed" in await refusal(other, "wait", handle)


@asynchronous
async def test_a_bad_call_tells_the_model_what_to_change(shop):
    async with role_server() as client:
        assert "payload.amount" in await refusal(
            client, "ask_take_over", {"payload": {"order_id": 1}}
        )
        assert "needs payload" in await refusal(client, "ask_take_over", REFUND)
        assert "takes payload" in await refusal(
            client, "ask_take_over", {"payload": REFUND, "role": "supervisor"}
        )
        assert "no such tool" in await refusal(client, "decide", {})
        assert "not a handle" in await refusal(client, "wait", {"handle": 7})
        assert "404" in await refusal(client, "wait", {"handle": "handoff:../queue?"})
    assert not Handoff.objects.exists()


@asynchronous
async def test_an_edge_is_a_typed_tool_whose_deliverable_comes_from_wait(connect):
    connect(TEAM, *TEAM_ROLES)
    work = {"task": "Check", "brief": {"claim": "p < 0.05"}}
    async with role_server() as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        schema = tools["delegate_to_statistician"].input_schema
        assert schema["properties"]["brief"]["required"] == ["claim"]
        asked = await answer(client, "delegate_to_statistician", work)
        assert await answer(client, "delegate_to_statistician", work) == asked
        assert Delegation.objects.count() == 1
        await refusal(client, "delegate_to_code_reviewer", {"task": "Over the budget"})
        handle = {"handle": asked["handle"]}
        assert (await answer(client, "wait", handle))["status"] == "pending"
        with Handrail() as statistician:
            statistician.deliver(statistician.inbox(timeout=10), {"valid": True})
        assert (await answer(client, "wait", handle))["deliverable"] == {"valid": True}
        assert await answer(client, "delegate_to_statistician", work) != asked
    async with role_server(role="statistician") as client:
        assert await names(client) == ["delegate_to_Explore", "wait"]


@asynchronous
async def test_blocked_and_unlisted_tools_are_neither_listed_nor_callable(shop):
    async with gateway() as (client, ran):
        assert await names(client) == ["refund", "look_up"]
        for tool in ("ERASE_order", "unlisted"):
            assert tool in await refusal(client, tool, {})
        assert not ran
        assert await answer(client, "refund", {"order_id": "A-1", "amount": 5}) == {"result": 5}


@asynchronous
async def test_a_pending_call_runs_once_with_the_edited_arguments(shop, reviewer):
    async with gateway() as (client, ran):
        for _ in range(2):
            assert (await refusal(client, "refund", REFUND)).startswith("Pending")
        handoff = reviewer.approve(edits={"amount": 400})
        result = await client.call_tool("refund", REFUND)
        assert "on purpose" in result.content[0].text
        assert result.structured_content == {"result": 400}
        assert (await refusal(client, "refund", REFUND)).startswith("Pending")
        reviewer.reject()
        assert "return window" in await refusal(client, "refund", REFUND)
        assert ran == [("refund", 400)]
        assert Handoff.objects.get(id=handoff.id).result_ok is True


@asynchronous
async def test_the_upstreams_error_reaches_the_model_and_the_timeline(shop, reviewer):
    call = {"order_id": "closed", "amount": 99}
    async with gateway() as (client, _):
        await refusal(client, "refund", call)
        reviewer.approve()
        assert "account is closed" in await refusal(client, "refund", call)
    assert "account is closed" in Handoff.objects.get().result


@asynchronous
async def test_the_gateway_calls_nothing_while_handrail_is_down(shop, web):
    async with gateway(patience=0.1) as (client, ran):
        web.kill("web")
        assert "did not run" in await refusal(client, "look_up", {"name": "HOME"})
        assert not ran


@contextmanager
def served(*arguments, **env):
    command = [*COMMAND, "gateway", "--port", "0", *arguments]
    env = environment(HANDRAIL_MCP_TOKEN=TOKEN, **env)
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield re.search(r"http://\S+", process.stderr.readline())[0]
        finally:
            process.terminate()


def test_over_http_it_needs_its_token_and_the_upstream_gets_only_its_own_secrets(shop):
    from mcp import Client, StdioServerParameters

    async def look_up(url):
        # A second gateway, on stdio, whose upstream is the first one's URL.
        arguments = [*COMMAND[1:], "gateway", "--header", "Authorization=FIRST", url]
        env = environment(FIRST=f"Bearer {TOKEN}")
        second = StdioServerParameters(command=sys.executable, args=arguments, env=env)
        async with Client(second, mode="legacy") as client:
            asking = (answer(client, "look_up", {"name": n}) for n in ("ORDERS", "HANDRAIL_KEY"))
            return [found["result"] for found in await asyncio.gather(*asking)]

    with served("--env", "ORDERS", *UPSTREAM, ORDERS="upstream-secret") as url:
        for headers in ({}, {"Authorization": "Bearer wrong"}):
            assert httpx2.post(url, headers=headers, trust_env=False).status_code == 401
        assert Background(look_up, url).result() == ["upstream-secret", "unset"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["mcp", "--port", "0"], "set HANDRAIL_MCP_TOKEN"),
        (["gateway", "--", "./no-such-server"], "did not start"),
        (["gateway", "--role", "nobody", *UPSTREAM], "no such role"),
    ],
)
def test_a_wrong_set_up_gets_one_line(shop, arguments, words):
    done = subprocess.run(
        [*COMMAND, *arguments], env=environment(), input=b"", capture_output=True, timeout=PATIENT
    )
    [line] = done.stderr.decode().splitlines()
    assert (done.returncode, words in line) == (1, True), line
