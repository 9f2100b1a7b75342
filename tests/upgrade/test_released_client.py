"""A release's client, and the examples in that release's manual, work against today's server."""

import json
import os
import re
import subprocess
import sys
from contextlib import ExitStack

import pytest

from handoffs.accounts.models import Team
from tests.cast import apply, make_agent, make_user
from tests.harness import eventually
from tests.upgrade.support import check_out, ok

RELEASE = "0.1.0"


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    return check_out(RELEASE, tmp_path_factory.mktemp("release"), "client", "docs/integrations")


@pytest.fixture
def run_page(release, web, api, tmp_path):
    """Runs a page's example as written, approves it with `edits`, and gives its output."""
    command = tmp_path / "handrail-agent"
    command.write_text(f'#!/bin/sh\nexec "{sys.executable}" -m handrail "$@"\n')
    command.chmod(0o755)

    def run(page, edits=None, language="python"):
        [spec] = blocks(release, page, "yaml") or blocks(release, "README", "yaml")
        agent = make_agent("bot", apply(spec).workflow_id, re.findall(r"role_id: (\S+)", spec))
        clerk = api(make_user("clerk@example.org", *Team.objects.values_list("slug", flat=True)))
        for code in blocks(release, page, language):
            name = re.match(r"# (\w+\.py)\n", code)
            (tmp_path / (name[1] if name else "example")).write_text(code)
        env = environment(release) | {
            "PATH": f"{tmp_path}{os.pathsep}{os.defpath}",
            "HANDRAIL_URL": web.url,
            "HANDRAIL_KEY": agent.key,
            "ORDERS_TOKEN": "dummy",
        }
        argv = [sys.executable if language == "python" else "sh", "example"]
        with ExitStack() as stack:
            options = {"cwd": tmp_path, "env": env, "stdout": subprocess.PIPE, "text": True}
            example = stack.enter_context(subprocess.Popen(argv, **options))
            stack.callback(example.kill)

            def asked():
                if example.poll() is not None:
                    raise RuntimeError(f"It ended before it asked: {example.stdout.read()}")
                return ok(clerk.get("/queue"))["items"]

            if edits:
                [handoff] = eventually(asked, timeout=90)
                vote = {"outcome": "approve", "edits": edits}
                ok(clerk.post(f"/handoffs/{handoff['id']}/decision", vote))
            output = example.communicate(timeout=90)[0]
        assert example.returncode == 0
        return output

    return run


def blocks(release, page, language):
    text = (release / "docs/integrations" / f"{page}.md").read_text()
    return re.findall(rf"^```{language}\n(.*?)^```$", text, re.DOTALL | re.MULTILINE)


def environment(release):
    return {
        "PYTHONPATH": str(release / "client/src"),
        "LANGSMITH_TRACING": "false",
        "OPENAI_AGENTS_DISABLE_TRACING": "1",
        "OTEL_SDK_DISABLED": "true",
    }


def test_the_examples_import_the_released_client_and_not_this_one(release, tmp_path):
    argv = [sys.executable, "-c", "import handrail; print(handrail.__file__)"]
    found = subprocess.check_output(argv, env=environment(release), cwd=tmp_path, text=True)
    assert found.startswith(str(release))


@pytest.mark.parametrize("page", ["python", "tools", "roles", "langgraph", "mcp", "mcp-gateway"])
def test_an_example_prints_what_its_page_says(release, run_page, page):
    output = run_page(page, None if page == "roles" else {"amount": 400})
    assert [output] == blocks(release, page, "text")


def test_the_five_lines_work(run_page):
    assert run_page("README", {"amount": 400}) == "Refund 400.0\n"


def test_the_hook_denies_one_call_and_edits_the_other(run_page):
    lines = run_page("claude-code", {"command": "git push"}, "bash").splitlines()
    first, second = (json.loads(line)["hookSpecificOutput"] for line in lines)
    assert (first["permissionDecision"], second["permissionDecision"]) == ("deny", "allow")
    assert second["updatedInput"] == {"command": "git push"}
