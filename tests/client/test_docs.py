"""Runs the example on each page as it is written, and compares what it prints."""

import io
import json
import os
import re
import runpy
import shlex
import subprocess
from contextlib import redirect_stdout, suppress

import httpx2
import pytest

from handoffs.account_actions.endpoints import add_endpoint
from handrail import Handrail
from tests.client.support import COMMAND, PATIENT, Background, environment
from tests.client.test_webhooks import SECRET, headers
from tests.harness import CHECKOUT, eventually, free_port


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", text, re.DOTALL | re.MULTILINE)


def page(name):
    return (CHECKOUT / f"docs/build/{name}.md").read_text()


# Each "##" section of these pages that holds Python is one example.
SECTIONS = {
    section.partition("\n")[0]: section
    for name in ("python", "frameworks", "mcp")
    for section in page(name).split("\n## ")[1:]
}
FIVE_LINES = page("python").partition("\n## ")[0]
WEBHOOK = "Open now, resume later"
NO_REVIEWER = ("Testing your agent", "Steps, delegation and the inbox")
EXAMPLES = [title for title in SECTIONS if blocks(SECTIONS[title], "python") and title != WEBHOOK]


@pytest.fixture
def start(connect, tmp_path, monkeypatch):
    """Sets up what a page says to, in a folder where `handrail-agent` is this checkout's."""
    command = tmp_path / "handrail-agent"
    command.write_text(f'#!/bin/sh\nexec {shlex.join(COMMAND)} "$@"\n')
    command.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONPATH", environment()["PYTHONPATH"])
    monkeypatch.setenv("ORDERS_TOKEN", "secret")
    monkeypatch.chdir(tmp_path)

    def start(text):
        [spec] = blocks(text, "yaml") or blocks(SECTIONS["Set up"], "yaml")
        return connect(spec, *re.findall(r"role_id: (\S+)", spec))

    return start


def run_example(text):
    for code in blocks(text, "python"):
        name = re.match(r"# (\w+\.py)\n", code)
        with open(name[1] if name else "example.py", "w") as file:
            file.write(code)
    return Background(printed_by, "example.py")


def printed_by(path):
    # Not capsys: the MCP SDK keeps the stderr that it finds at import, and capsys would close it.
    with redirect_stdout(io.StringIO()) as output:
        runpy.run_path(path, run_name="example")
    return output.getvalue()


@pytest.mark.parametrize("title", EXAMPLES)
def test_the_example_prints_what_its_page_says(title, start, reviewer):
    start(SECTIONS[title])
    example = run_example(SECTIONS[title])
    if title not in NO_REVIEWER:
        reviewer.approve(edits={"amount": 400})
    assert [example.result()] == blocks(SECTIONS[title], "text")


def test_the_five_lines_work_and_are_the_same_wherever_they_are_shown(start, reviewer):
    [code] = blocks(FIVE_LINES, "python")
    assert len(code.splitlines()) == 5
    for readme in ("README.md", "client/README.md"):
        assert code in blocks((CHECKOUT / readme).read_text(), "python")
    start(FIVE_LINES)
    example = run_example(FIVE_LINES)
    reviewer.approve(edits={"amount": 400})
    assert example.result() == "Refund 400.0\n"


def test_a_real_delivery_wakes_the_webhook_example(start, stack, reviewer, monkeypatch):
    port = free_port()
    _, secret = add_endpoint(start(SECTIONS[WEBHOOK]).id, f"http://127.0.0.1:{port}/", actor="test")
    monkeypatch.setenv("HANDRAIL_WEBHOOK_SECRET", secret)
    monkeypatch.setenv("PORT", str(port))
    example = run_example(SECTIONS[WEBHOOK])
    reviewer.approve(edits={"amount": 400})
    assert [example.result()] == blocks(SECTIONS[WEBHOOK], "text")


def test_the_webhook_example_does_not_act_on_a_repeat(start, reviewer, monkeypatch):
    start(SECTIONS[WEBHOOK])
    monkeypatch.setenv("HANDRAIL_WEBHOOK_SECRET", SECRET)
    printed = []
    for first in (True, False):  # the second time it has restarted, and gets the same delivery
        monkeypatch.setenv("PORT", str(port := free_port()))
        example = run_example(SECTIONS[WEBHOOK])
        if first:
            handoff = Handrail().get(str(reviewer.approve(edits={"amount": 400}).id))
        body = json.dumps({"type": "handoff.accepted", "data": handoff.data})

        def delivered(url=f"http://127.0.0.1:{port}/", body=body):
            with suppress(httpx2.ConnectError):
                return httpx2.post(url, content=body, headers=headers(body=body), timeout=PATIENT)

        eventually(delivered, timeout=PATIENT)
        printed.append(example.result())
    assert printed == [*blocks(SECTIONS[WEBHOOK], "text"), ""]


def test_the_hooks_example_denies_one_call_and_edits_the_other(start, reviewer):
    start(page("claude-code"))
    reviewer.user.teams.add(reviewer.user.teams.model.objects.get(slug="release"))
    [script] = blocks(page("claude-code"), "bash")
    shell = Background(subprocess.check_output, ["sh", "-c", script], timeout=PATIENT)
    reviewer.approve(edits={"command": "git push"})
    first, second = (json.loads(line)["hookSpecificOutput"] for line in shell.result().splitlines())
    assert (first["permissionDecision"], second["permissionDecision"]) == ("deny", "allow")
    assert second["updatedInput"] == {"command": "git push"}
