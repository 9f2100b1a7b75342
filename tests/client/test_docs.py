"""Runs the example on each page as it is written, and compares what it prints."""

import io
import json
import os
import re
import runpy
import shlex
import subprocess
from contextlib import redirect_stdout

import pytest

from handoffs.accounts.actions.endpoints import add_endpoint
from tests.client.support import COMMAND, PATIENT, Background, environment
from tests.harness import CHECKOUT, free_port

PAGES = CHECKOUT / "docs/integrations"
NO_REVIEWER = ("testing", "roles")
ON_THEIR_OWN = ("README", "webhooks", "claude-code")


def blocks(page, language):
    text = (page if isinstance(page, os.PathLike) else PAGES / f"{page}.md").read_text()
    return re.findall(rf"^```{language}\n(.*?)^```$", text, re.DOTALL | re.MULTILINE)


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

    def start(page):
        [spec] = blocks(page, "yaml") or blocks("README", "yaml")
        return connect(spec, *re.findall(r"role_id: (\S+)", spec))

    return start


def run_example(page):
    for code in blocks(page, "python"):
        name = re.match(r"# (\w+\.py)\n", code)
        with open(name[1] if name else "example.py", "w") as file:
            file.write(code)
    return Background(printed_by, "example.py")


def printed_by(path):
    # Not capsys: the MCP SDK keeps the stderr that it finds at import, and capsys would close it.
    with redirect_stdout(io.StringIO()) as output:
        runpy.run_path(path, run_name="example")
    return output.getvalue()


@pytest.mark.parametrize("page", sorted({p.stem for p in PAGES.glob("*.md")} - {*ON_THEIR_OWN}))
def test_the_example_prints_what_its_page_says(page, start, reviewer):
    start(page)
    example = run_example(page)
    if page not in NO_REVIEWER:
        reviewer.approve(edits={"amount": 400})
    assert [example.result()] == blocks(page, "text")


def test_the_five_lines_work_and_are_the_same_wherever_they_are_shown(start, reviewer):
    [code] = blocks("README", "python")
    assert len(code.splitlines()) == 5
    for readme in ("README.md", "client/README.md"):
        assert code in blocks(CHECKOUT / readme, "python")
    start("README")
    example = run_example("README")
    reviewer.approve(edits={"amount": 400})
    assert example.result() == "Refund 400.0\n"


def test_a_real_delivery_wakes_the_webhook_example(start, stack, reviewer, monkeypatch):
    port = free_port()
    _, secret = add_endpoint(start("webhooks").id, f"http://127.0.0.1:{port}/", actor="test")
    monkeypatch.setenv("HANDRAIL_WEBHOOK_SECRET", secret)
    monkeypatch.setenv("PORT", str(port))
    example = run_example("webhooks")
    reviewer.approve(edits={"amount": 400})
    assert [example.result()] == blocks("webhooks", "text")


def test_the_hooks_example_denies_one_call_and_edits_the_other(start, reviewer):
    start("claude-code")
    reviewer.user.teams.add(reviewer.user.teams.model.objects.get(slug="release"))
    [script] = blocks("claude-code", "bash")
    shell = Background(subprocess.check_output, ["sh", "-c", script], timeout=PATIENT)
    reviewer.approve(edits={"command": "git push"})
    first, second = (json.loads(line)["hookSpecificOutput"] for line in shell.result().splitlines())
    assert (first["permissionDecision"], second["permissionDecision"]) == ("deny", "allow")
    assert second["updatedInput"] == {"command": "git push"}
