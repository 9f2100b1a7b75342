"""The source passes its checks, and the packed client runs its page's examples elsewhere."""

import os
import subprocess

import pytest

from handoffs.account_actions.endpoints import add_endpoint
from tests.client import npm
from tests.client.claude import call
from tests.client.support import PATIENT, Background
from tests.client.test_docs import blocks, page
from tests.harness import free_port
from tests.typescript import package
from tests.typescript.driver import QUIET
from tests.typescript.model import scripted_model

FIVE_LINES, *_SECTIONS = page("typescript").split("\n## ")
EXAMPLES = {text.partition("\n")[0]: text for text in _SECTIONS if blocks(text, "ts")}
WEBHOOK = "Open now, resume later"
REFUND = {"order_id": "A-1007", "amount": 420.5}


def install(tarball, folder):
    (folder / "package.json").write_text('{"type": "module"}')
    npm.npm("install", "--offline", tarball, cwd=folder)
    return folder


@pytest.fixture(scope="session")
def tarball(project):
    return project / npm.npm("pack", "--silent", cwd=project).strip()


@pytest.fixture(scope="session")
def app(project, tarball):
    """A user's project with the examples in it. It finds the frameworks in the folder above."""
    (folder := project.with_name("app")).mkdir()
    for number, text in enumerate([*EXAMPLES.values(), FIVE_LINES]):
        [code] = blocks(text, "ts")
        (folder / f"example-{number}.ts").write_text(code)
    calls = [{"id": "1", "name": "refund", "args": REFUND}]
    (folder / "model.ts").write_text(
        'import { scripted } from "../client-ts/test/model.ts";\n'
        f"export const {{ model }} = scripted({calls});"
    )
    return install(tarball, folder)


@pytest.fixture
def run(connect, reviewer):
    """Runs an example while a reviewer lowers the amount, and compares what it prints."""

    def run(text, path, env=lambda agent: {}):
        [spec] = blocks(text, "yaml") or blocks(page("python"), "yaml")[:1]
        more = env(connect(spec, "support-agent"))
        kept = {name: os.environ[name] for name in ("HANDRAIL_URL", "HANDRAIL_KEY")}
        options = {"cwd": path.parent, "env": QUIET | kept | more, "timeout": PATIENT}
        example = Background(subprocess.check_output, [npm.node(), path], text=True, **options)
        reviewer.approve(edits={"amount": 400})
        assert [example.result()] == blocks(text, "text")

    return run


def test_the_five_lines_run_with_nothing_else_installed(tarball, tmp_path, run):
    [code] = blocks(FIVE_LINES, "ts")
    assert len(code.splitlines()) == 5
    assert blocks((package.SOURCE / "README.md").read_text(), "ts") == [code]
    assert tarball.name in page("typescript")
    (install(tarball, tmp_path) / "five.mjs").write_text(code)
    assert [path.name for path in tmp_path.glob("node_modules/[!.]*")] == ["handrail-client"]
    run(FIVE_LINES, tmp_path / "five.mjs")


def test_it_can_be_required_and_refuses_a_node_that_would_round_numbers(app):
    def load(*flags):
        command = [npm.node(), *flags, "-p", 'require("handrail-client").Handrail.name']
        return subprocess.run(command, cwd=app, env=QUIET, capture_output=True, text=True)

    assert load().stdout == "Handrail\n"
    assert "needs Node.js 22" in load("--no-harmony-json-parse-with-source").stderr


@pytest.mark.parametrize("title", [title for title in EXAMPLES if title != WEBHOOK])
def test_the_example_prints_what_its_page_says(title, app, run, tmp_path):
    with scripted_model(tmp_path) as (model, env):
        model.script = {"main": [call("mcp__shop__refund", **REFUND)]}
        run(EXAMPLES[title], app / f"example-{[*EXAMPLES].index(title)}.ts", lambda _: env)


def test_a_real_delivery_wakes_the_webhook_example(app, run, stack):
    def env(agent):
        _, secret = add_endpoint(agent.id, f"http://127.0.0.1:{port}/", actor="test")
        return {"HANDRAIL_WEBHOOK_SECRET": secret, "PORT": str(port)}

    port = free_port()
    run(EXAMPLES[WEBHOOK], app / f"example-{[*EXAMPLES].index(WEBHOOK)}.ts", env)


def test_the_source_its_tests_and_the_examples_are_strictly_typed(project, app):
    (app / "tsconfig.json").write_text(
        '{"extends": "../client-ts/tsconfig.json",'
        ' "include": [".", "../client-ts/test", "../client-ts/scripts"]}'
    )
    npm.npm("run", "typecheck", "--", "-p", app, cwd=project)


def test_the_linter_and_the_formatter_find_nothing(project):
    npm.npm("run", "lint", cwd=project)


def test_values_make_the_round_trip(project):
    command = [npm.node(), project / "test/values.test.ts"]
    done = subprocess.run(command, capture_output=True, text=True, env=QUIET, timeout=PATIENT)
    assert done.returncode == 0, done.stdout


def test_the_types_are_those_of_the_openapi_document(project):
    is_current = package.api_types(project) == package.API_TYPES.read_text()
    assert is_current, "Run: ./run dev python -m tests.typescript.package"
