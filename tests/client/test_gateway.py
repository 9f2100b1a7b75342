"""The gateway, through the Python SDK's client, counting what its upstream really ran."""

import asyncio
import os
import signal
import subprocess
import sys
from contextlib import asynccontextmanager, nullcontext

import anyio
import httpx2
import pytest

from handoffs.models import Handoff
from handrail import AsyncHandrail, Handrail
from roles_app.models import Entry
from tests.cast import apply, make_agent
from tests.client import test_what_runs as table
from tests.client.mcp_support import TOKEN, UPSTREAM, answer, asynchronous, names, refusal, served
from tests.client.support import COMMAND, PATIENT, REFUND, SHOP, Background, environment, payload_of
from tests.harness import eventually
from tests.records import recorded

PURGE = {"folder": "mail"}
ANY_EDIT = SHOP.replace("editable: [trip]", "editable: [keep_days, options]")


@asynccontextmanager
async def gateway(target=None, wait=0.05, **options):
    from mcp import Client

    from handrail.mcp.gateway import Gateway
    from handrail.mcp.upstream import Upstream
    from tests.client import upstream

    upstream.ran.clear()
    behind = Upstream(target or (lambda: nullcontext(upstream.server)))
    async with AsyncHandrail(**options) as handrail, behind:
        server = await Gateway(handrail, wait, behind).server()
        async with Client(server) as client:
            yield client, upstream.ran


@asynchronous
async def test_blocked_and_unlisted_tools_are_neither_listed_nor_callable(shop):
    async with gateway() as (client, ran):
        assert await names(client) == ["refund", "look_up", "book_purge", "book_nothing"]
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


@pytest.mark.parametrize(
    ("tool", "arguments", "words"),
    [
        ("book_purge", PURGE | {"keepDays": 30}, "keepDays"),
        ("book_purge", PURGE | {"options": {"dryRun": True}}, "options.dryRun"),
        ("book_purge", PURGE | {"keep_days": "a week"}, "keep_days"),
        ("book_purge", PURGE | {"keep_days": "30"}, "keep_days"),
        ("book_purge", PURGE | {"keep_days": 1.5}, "keep_days"),
        ("book_purge", PURGE | {"permanent": "false"}, "permanent"),
        ("book_purge", PURGE | {"permanent": 0}, "permanent"),
        ("book_purge", PURGE | {"before": "last Friday"}, "before"),
        ("book_purge", PURGE | {"options": '{"dry_run": true}'}, "options"),
        ("book_purge", PURGE | {"labels": '["prod"]'}, "JSON inside text"),
        ("book_purge", {}, "folder"),
        ("book_nothing", {"dry_run": True}, "takes none"),
        ("book_missing", {}, "no tool"),
    ],
)
@asynchronous
async def test_nobody_is_asked_about_a_call_that_would_not_run_as_shown(
    shop, tool, arguments, words
):
    async with gateway() as (client, ran):
        assert words in await refusal(client, tool, arguments)
        assert not ran
    assert not recorded()


# The table's other cases are about validators, which run inside the upstream and out of sight.
@pytest.mark.parametrize(
    "case", ["a secret", "an alias", "a default reaches the gate", "a call that cannot run"]
)
def test_the_gateway_passes_the_adapters_cases(shop, reviewer, case):
    from mcp.server import MCPServer

    tool, sent, shown, edits, ran = table.CASES[case]
    server = MCPServer("payments")
    server.add_tool(tool)
    table.RAN.clear()

    async def call():
        async with gateway(lambda: nullcontext(server), wait=PATIENT) as (client, _):
            await client.call_tool(tool.__name__, sent)

    agent = Background(call)
    seen = reviewer.serve(agent, {"edits": edits})
    agent.result()
    assert [{key: each[key] for key in shown} for each in seen] == [shown] * (shown is not None)
    assert [ran] * bool(ran) == table.RAN


def test_a_null_that_a_reviewer_wrote_is_sent():
    from handrail.mcp.arguments import for_tool

    shown = {"limit": 10, "owner": None}
    assert for_tool({"limit": None, "owner": None}, shown, {}) == {"limit": None}


def test_a_pattern_that_python_cannot_read_leaves_the_other_checks():
    from handrail import BadArguments
    from handrail.mcp.arguments import for_gate

    name = {"type": "string", "pattern": r"^\p{L}+$"}
    schema = {"type": "object", "properties": {"name": name, "force": {"type": "boolean"}}}
    assert for_gate(schema, {"name": "é"}) == {"name": "é"}
    with pytest.raises(BadArguments, match="force"):
        for_gate(schema, {"name": "é", "force": "true"})


@asynchronous
async def test_the_reviewer_sees_defaults_and_no_secret_and_that_is_what_runs(shop, reviewer):
    apply(ANY_EDIT)
    call = PURGE | {"password": "hunter2", "options": {}, "memo": '{"is": "text"}'}
    async with gateway() as (client, ran):
        await refusal(client, "book_purge", call)
        [handoff] = reviewer.pending()
        shown = call | {"keep_days": 0, "permanent": True, "labels": "all", "before": None}
        shown |= {"options": {"dry_run": False, "owner": None}}
        assert payload_of(handoff) == shown | {"password": "**********"}
        with pytest.raises(Exception, match="keep_days"):
            reviewer.approve(handoff, edits={"keep_days": 1.5})
        reviewer.approve(handoff, edits={"keep_days": 30, "options.dry_run": True})
        await answer(client, "book_purge", call)
    # The owner's null was not sent, since a tool may take one for "clear it".
    assert ran == [shown | {"keep_days": 30, "options": {"dry_run": True}}]


@asynchronous
async def test_a_rule_judges_the_default_of_an_argument_that_was_left_out(shop):
    rule = 'deny_when: "has(arguments.permanent) && arguments.permanent"'
    apply(SHOP.replace("editable: [trip]", rule))
    async with gateway() as (client, ran):
        await refusal(client, "book_purge", PURGE)
    assert (ran, Entry.objects.get().code) == ([], "deny_when")


@asynchronous
async def test_equal_parallel_calls_run_once_for_each_approval(shop, reviewer):
    async with gateway(wait=PATIENT) as (client, ran):
        calls = asyncio.gather(*(client.call_tool("refund", REFUND) for _ in range(2)))
        await asyncio.to_thread(reviewer.approve)
        await asyncio.to_thread(lambda: reviewer.reject(reviewer.pending()[0]))
        assert sorted(result.is_error for result in await calls) == [False, True]
    assert ran == [("refund", 420.5)]


@asynchronous
async def test_an_approval_is_kept_while_the_tool_cannot_take_it(shop, reviewer):
    from mcp.server.lowlevel import Server
    from mcp.types import CallToolResult, ListToolsResult, Tool

    ran, schema = [], {"type": "object", "properties": {"trip": {"type": "object"}}}
    schema["properties"]["trip"]["not"] = {"required": ["void"]}
    tools = [Tool(name="book_trip", input_schema=schema)]

    async def listed(context, params):
        return ListToolsResult(tools=tools)

    async def called(context, params):
        ran.append(params.arguments)
        return CallToolResult(content=[])

    server, call = Server("trips", on_list_tools=listed, on_call_tool=called), {"trip": {"a.b": 1}}
    async with gateway(lambda: nullcontext(server), wait=PATIENT) as (client, _):
        waiting = asyncio.ensure_future(refusal(client, "book_trip", call))
        [handoff] = await asyncio.to_thread(reviewer.pending)
        gone = tools.pop()
        reviewer.approve(handoff, edits={"trip.a\\.b": 2})
        assert "no tool" in await waiting
        tools.append(gone)
        await answer(client, "book_trip", call)
        waiting = asyncio.ensure_future(refusal(client, "book_trip", call))
        handoff = await asyncio.to_thread(reviewer.approve, edits={"trip": {"void": True}})
        assert "cannot take" in await waiting
    assert ran == [{"trip": {"a.b": 2}}]
    assert Handoff.objects.get(id=handoff.id).collected_at is None


@asynchronous
async def test_a_supervisors_confirmation_runs_the_call_once(shop):
    apply(SHOP.replace("tool_id: mail", "tool_id: unlisted"))
    async with gateway() as (client, ran):
        assert (await refusal(client, "unlisted", {})).startswith("Pending")
        with Handrail(key=make_agent("boss", "shop", ["supervisor"]).key) as boss:
            boss.confirm(boss.inbox(timeout=PATIENT), confirmed=True)
        await answer(client, "unlisted", {})
        assert (await refusal(client, "unlisted", {})).startswith("Pending")
    assert ran == ["unlisted"]


@asynchronous
async def test_a_caller_on_the_2026_protocol_hears_of_progress_and_changes(shop):
    from mcp.server import MCPServer
    from mcp.server.mcpserver import Context

    server, steps = MCPServer("growing"), []

    @server.tool()
    async def look_up(context: Context) -> None:
        await context.report_progress(1, 2, "Half")
        await context.notify_tools_changed()

    async def step(*progress):
        steps.append(progress)

    async with (
        gateway(lambda: nullcontext(server)) as (client, _),
        client.listen(tools_list_changed=True) as changes,
    ):
        await client.call_tool("look_up", {}, progress_callback=step)
        await asyncio.wait_for(anext(aiter(changes)), PATIENT)
    assert steps == [(1, 2, "Half")]


@asynchronous
async def test_it_starts_a_crashed_upstream_again_and_repeats_no_call(shop, reviewer, tmp_path):
    from mcp import StdioServerParameters

    env = environment(RAN=str(tmp_path / "ran"))
    command = StdioServerParameters(command=UPSTREAM[1], args=UPSTREAM[2:], env=env)
    async with gateway(lambda: nullcontext(command)) as (client, _):
        await refusal(client, "refund", REFUND)
        reviewer.approve()
        os.kill(int((await answer(client, "look_up", {"name": "PID"}))["result"]), signal.SIGKILL)
        assert await answer(client, "refund", REFUND) == {"result": 420.5}
        assert "may have run" in await refusal(client, "refund", {"order_id": "crash", "amount": 1})
        await answer(client, "look_up", {"name": "PID"})
    assert (tmp_path / "ran").read_text().split() == ["A-1007", "crash"]


@asynchronous
async def test_an_approved_call_runs_although_its_caller_gives_up(shop, reviewer):
    from mcp.server import MCPServer

    server = MCPServer("slow")
    started, release = asyncio.Event(), asyncio.Event()

    @server.tool()
    async def shell() -> None:
        started.set()
        await release.wait()

    async with gateway(lambda: nullcontext(server)) as (client, _):
        await refusal(client, "shell", {})
        reviewer.approve()
        with anyio.CancelScope() as waiting:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(client.call_tool, "shell", {})
                await started.wait()
                waiting.cancel()
                asyncio.get_running_loop().call_later(0.05, release.set)
        await asyncio.to_thread(eventually, lambda: Handoff.objects.get().result_ok)


def test_behind_a_proxy_it_takes_any_host_but_no_foreign_web_page(shop):
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    headers = {"Authorization": f"Bearer {TOKEN}", "Host": "tools.example.org"}
    headers["Accept"] = "application/json, text/event-stream"
    with served(*UPSTREAM) as url, httpx2.Client(headers=headers, trust_env=False) as http:
        assert "refund" in http.post(url, json=request).raise_for_status().text
        foreign = http.post(url, json=request, headers={"Origin": "https://example.org"})
        assert foreign.status_code == 403


@asynchronous
async def test_calls_that_race_or_look_like_the_approved_one_do_not_share_it(shop, reviewer):
    async with gateway() as (client, ran):
        await refusal(client, "refund", REFUND)
        reviewer.approve()
        for odd in ({"amount": "420.5"}, {"Amount": 9}, {"amount": [420.5]}, {"amount": 420.51}):
            await refusal(client, "refund", REFUND | odd)
        for name in ("Refund", "refund ", "refund\u200b"):
            await refusal(client, name, REFUND)
        assert not ran
        await asyncio.gather(*(client.call_tool("refund", REFUND) for _ in range(4)))
        assert ran == [("refund", 420.5)]
