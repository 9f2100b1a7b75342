"""The role's MCP server, through the Python SDK's client."""

from contextlib import asynccontextmanager
from decimal import Decimal

import pytest

from handoffs.models import Handoff
from handrail import AsyncHandrail, Handrail
from roles_app.models import Delegation
from tests.cast import apply
from tests.client.mcp_support import answer, asynchronous, names, refusal
from tests.client.support import REFUND, SHOP, TEAM, TEAM_ROLES
from tests.records import recorded

PAPER = """
workflow: paper
completion_owner: lead
slas:
  finance: {team: finance, within: 60 min}
agent_roles:
  - role_id: lead
    tier: orchestrator
    edges:
      - {to: writer, brief: [section], deliverable: [text]}
  - role_id: writer
    reads: [checker]
    edges:
      - {to: checker}
    hitl_handoffs:
      - {handoff_id: quote, payload_to_human: [words], resume_branch: cite, sla_ref: finance}
  - role_id: checker
"""


@asynccontextmanager
async def role_server(**options):
    from mcp import Client

    from handrail.mcp.server import RoleServer

    async with AsyncHandrail(**options) as handrail:
        server = await RoleServer(handrail, wait=0.05).server()
        async with Client(server, raise_exceptions=True) as client:
            yield client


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
        assert result.structured_content["repeat"] is False
        again = await answer(client, "wait", handle)
        assert again["repeat"] is True
        assert "do not act on it a second time" in again["message"]
        first = result.structured_content
        assert again | {"repeat": False, "message": first["message"]} == first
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
        assert [n for n in await names(client) if "delegate" in n] == ["delegate_to_Explore"]


@asynchronous
async def test_a_team_does_all_its_work_through_its_servers(connect):
    connect(PAPER, "lead", "writer", "checker")

    async def twice(client, tool, arguments):
        """As a host does when an answer is lost."""
        first = await answer(client, tool, arguments)
        assert await answer(client, tool, arguments) == first
        return first

    async with (
        role_server(role="lead") as lead,
        role_server(role="writer") as writer,
        role_server(role="checker") as checker,
    ):
        working = ["take_brief", "deliver", "report_failure", "send_finding", "wait"]
        assert await names(checker) == working
        assert "send_result" not in await names(writer)
        assert (await answer(writer, "take_brief", {}))["status"] == "idle"
        work = {"task": "Write", "brief": {"section": "5.2"}}
        handle = {"handle": (await twice(lead, "delegate_to_writer", work))["handle"]}
        brief = await twice(writer, "take_brief", {})
        assert (brief["brief"], brief["deliverable_schema"]["required"]) == (
            work["brief"],
            ["text"],
        )

        await twice(writer, "delegate_to_checker", {"task": "Check"})
        check = {"handle": (await answer(checker, "take_brief", {}))["handle"]}
        await twice(checker, "send_finding", {"title": "Table 2 is stale"})
        await twice(checker, "deliver", check | {"deliverable": {"ok": True}})
        [read] = (await answer(writer, "read_deliverable", {}))["deliverables"]
        assert read["deliverable"] == {"ok": True}
        [finding] = (await twice(lead, "read_findings", {}))["findings"]
        assert finding["title"] == "Table 2 is stale"

        assert "work_open" in await refusal(lead, "send_result", {"result": "Early"})
        assert "text" in await refusal(writer, "deliver", handle | {"deliverable": {}})
        draft = handle | {"deliverable": {"text": "All unchanged"}}
        await twice(writer, "deliver", draft)
        for _ in range(2):  # the writer ignores the first correction
            assert (await answer(lead, "wait", handle))["deliverable"] == draft["deliverable"]
            await twice(lead, "send_back", handle | {"reason": "One result changed"})
            assert (await answer(lead, "wait", handle))["status"] == "pending"
            assert (await answer(writer, "take_brief", {}))["correction"] == "One result changed"
            await twice(writer, "deliver", draft)
        assert (await answer(lead, "read_deliverable", handle))["by"] == "writer"
        await twice(lead, "send_result", {"result": "Revised"})
        assert len({entry.run_id for entry in recorded()}) == 1
        assert list(Delegation.objects.order_by("entry").values_list("depth", flat=True)) == [1, 2]

        # The next task is a new run, and a worker asks people within it.
        handle = {"handle": (await answer(lead, "delegate_to_writer", work))["handle"]}
        await answer(writer, "take_brief", {})
        await answer(writer, "ask_quote", {"payload": {"words": "Hello"}})
        assert Handoff.objects.get().run_id == Delegation.objects.get(status="open").run_id
        await twice(lead, "cancel_delegation", handle | {"reason": "Not needed"})
        assert (await answer(writer, "take_brief", {}))["status"] == "idle"
        handle = {"handle": (await answer(lead, "delegate_to_writer", work))["handle"]}
        await answer(writer, "take_brief", {})
        await twice(writer, "report_failure", handle | {"reason": "No data"})
        assert (await answer(lead, "wait", handle))["message"] == "No data"


@asynchronous
async def test_a_fields_definitions_are_at_the_root_of_its_tools_schema(shop):
    from jsonschema import Draft202012Validator

    schema = '{$defs: {Size: {enum: [S, M]}}, type: array, items: {$ref: "#/$defs/Size"}}'
    apply(SHOP.replace("{name: details,", f"{{name: details, schema: {schema},"))
    async with role_server() as client:
        schema = (await client.list_tools()).tools[0].input_schema
    assert "$defs" not in schema["properties"]["payload"]
    fits = Draft202012Validator(schema).is_valid
    assert [fits({"payload": REFUND | {"details": [size]}}) for size in "SX"] == [True, False]


@pytest.mark.parametrize("has_moved_on", [False, True])
@asynchronous
async def test_a_delivery_repeated_after_a_send_back_says_that_the_work_is_open(
    has_moved_on, connect
):
    connect(PAPER, "lead", "writer", "checker")
    async with role_server(role="lead") as lead, role_server(role="writer") as writer:
        work = {"task": "Write", "brief": {"section": "5.2"}}
        handle = {"handle": (await answer(lead, "delegate_to_writer", work))["handle"]}
        await answer(writer, "take_brief", {})
        draft = handle | {"deliverable": {"text": "A draft"}}
        await answer(writer, "deliver", draft)
        if has_moved_on:
            await answer(lead, "delegate_to_writer", work | {"task": "Write more"})
            assert (await answer(writer, "take_brief", {}))["task"] == "Write more"
        await answer(lead, "wait", handle)
        await answer(lead, "send_back", handle | {"reason": "Too short"})
        repeat = await answer(writer, "deliver", draft)
        assert (await answer(lead, "wait", handle))["status"] == "pending"
        assert repeat["status"] == "sent_back"
        assert "take_brief" in repeat["message"]
