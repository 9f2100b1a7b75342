"""The TypeScript SDK's client in front of the gateway, and MCP's reference servers behind it."""

import json
import os
import socket
import subprocess
from contextlib import contextmanager, suppress

from handoffs.models import Handoff
from tests.client import npm
from tests.client.mcp_support import TOKEN, served
from tests.client.support import COMMAND, REFUND, environment, payload_of
from tests.harness import eventually, free_port

SPEC = """
workflow: files
slas:
  finance: {team: finance, within: 60 min}
agent_roles:
  - role_id: clerk
    tool_authorities:
      - {tool_id: "*", invocation_rule: auto}
      - {tool_id: get-env, invocation_rule: blocked}
      - {tool_id: get-sum, invocation_rule: human-approval, sla_ref: finance}
      - {tool_id: edit_file, invocation_rule: human-approval, sla_ref: finance, editable: [edits]}
"""
GATEWAY = [*COMMAND, "gateway", "--wait", "0"]


class Host:
    def __init__(self, process):
        self.process = process

    def ask(self, method, params=None):
        print(json.dumps([method, params]), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def call(self, tool, **arguments):
        return self.ask("call", {"name": tool, "arguments": arguments})

    def text(self, tool, **arguments):
        return self.call(tool, **arguments)["content"][-1]["text"]

    def names(self):
        return [tool["name"] for tool in self.ask("list")["tools"]]


@contextmanager
def host(*target):
    kept = ("PATH", "PYTHONPATH", "HANDRAIL_URL", "HANDRAIL_KEY", "NO_PROXY")
    env = {name: environment()[name] for name in kept} | {"HANDRAIL_MCP_TOKEN": TOKEN}
    command = [npm.node(), npm.PROJECT / "host.mjs", npm.modules(), *target]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=env, **pipes) as process:
        yield Host(process)


def test_progress_and_linked_resources_pass_and_nothing_else_does(connect):
    connect(SPEC, "clerk")
    with host(*GATEWAY, "--", *npm.reference_server("everything")) as agent:
        names = agent.names()
        assert "echo" in names
        assert not {"get-env", "simulate-research-query"} & {*names}
        result = agent.call("trigger-long-running-operation", duration=0.6, steps=3)
        assert result["progress"][:2] == [1, 2]
        weather = agent.call("get-structured-content", location="Chicago")
        assert "temperature" in weather["structuredContent"]
        link = agent.call("get-resource-links", count=1)["content"][-1]["uri"]
        assert agent.ask("read", {"uri": link})["contents"][0]["uri"] == link
        assert "linked to" in agent.ask("read", {"uri": f"{link}0"})["error"]
        assert "not valid" in agent.text("get-sum", a="1", b=2)
    assert not Handoff.objects.exists()


def test_the_file_server_makes_the_edit_that_was_shown(connect, reviewer, tmp_path):
    connect(SPEC, "clerk")
    (file := tmp_path / "price").write_text("10")
    edit = {"path": str(file), "edits": [{"oldText": "10", "newText": "1000"}]}
    with host(*GATEWAY, "--", *npm.reference_server("filesystem"), tmp_path) as agent:
        assert "dry_run" in agent.text("edit_file", **edit, dry_run=True)
        assert agent.text("edit_file", **edit).startswith("Pending")
        handoff = reviewer.approve(edits={"edits.0.newText": "12"})
        assert payload_of(handoff) == edit | {"dryRun": False}
        assert not agent.call("edit_file", **edit)["isError"]
        assert agent.text("read_text_file", path=str(file)) == "12"


@contextmanager
def everything_on(port):
    def listening():
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    node, script = npm.reference_server("everything")
    command = [node, "--import", npm.PROJECT / "loopback.mjs", script, "streamableHttp"]
    env = {"PATH": os.environ["PATH"], "PORT": str(port)}
    with subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL) as process:
        try:
            eventually(listening)
            yield process
        finally:
            process.kill()


def test_an_approval_waits_out_the_restart_of_an_upstream_on_http(connect, reviewer):
    connect(SPEC, "clerk")
    port = free_port()
    with everything_on(port) as first, host(*GATEWAY, f"http://127.0.0.1:{port}/mcp") as agent:
        assert agent.text("get-sum", a=1, b=2).startswith("Pending")
        reviewer.approve()
        first.kill()
        first.wait()
        assert "No approval was used" in agent.text("get-sum", a=1, b=2)
        assert "did not run" in agent.text("get-sum", a=5, b=5)
        with everything_on(port):
            assert "is 3" in agent.text("get-sum", a=1, b=2)
        with everything_on(port):  # it has forgotten the gateway's session
            assert "Hello" in agent.text("echo", message="Hello")
    assert Handoff.objects.get().result_ok is True


def test_a_changed_list_is_announced_on_stdio_and_over_http(connect):
    connect(SPEC, "clerk")
    growing = ["--", npm.node(), npm.PROJECT / "growing.mjs", npm.modules()]
    with served(*growing) as url, host(url) as remote, host(*GATEWAY, *growing) as local:
        for agent in (local, remote):
            assert agent.names() == ["grow"]
            assert agent.ask("changes") == {"changes": 0, "announced": True}
            agent.call("grow")
            eventually(lambda agent=agent: agent.ask("changes")["changes"])
            assert agent.names() == ["grow", "grown"]


def test_it_asks_a_person_through_the_roles_server(shop, reviewer):
    with host(*COMMAND, "mcp") as agent:
        assert "ask_approve_refund" in agent.names()
        handle = agent.call("ask_approve_refund", payload=REFUND)["structuredContent"]["handle"]
        reviewer.approve(edits={"amount": 400})
        assert agent.call("wait", handle=handle)["structuredContent"]["payload"]["amount"] == 400
