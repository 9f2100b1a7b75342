"""The real SDK and Claude Code, on a scripted model. Each test starts the program once."""

import json
import re

import pytest

from handoffs.models import Content, Handoff
from tests.client import npm
from tests.client import test_what_runs as table
from tests.client.claude import call, spawn
from tests.client.support import PATIENT, SHOP, payload_of
from tests.records import recorded
from tests.typescript.driver import Thrown, script
from tests.typescript.model import scripted_model

PREFIX = "mcp__shop__"
ALLOWED = (PREFIX + "*", "Bash")
BASH = """
      - {tool_id: Agent, invocation_rule: auto}
      - {tool_id: Skill, invocation_rule: auto}
      - {tool_id: Bash, invocation_rule: human-approval, sla_ref: finance, editable: [command],
         ask_when: "arguments.command.contains('push')",
         deny_when: "arguments.command.contains('wipe')"}
  - role_id: supervisor"""
SPEC = re.sub(r'(tool_id: "?)', rf"\1{PREFIX}", SHOP).replace("\n  - role_id: supervisor", BASH)
SUB_AGENT = [call("Bash", command="touch sub"), call("Bash", command="touch sub-wipe")]


@pytest.fixture
def start(node, connect, tmp_path):
    connect(SPEC, "support-agent")
    (folder := tmp_path / "work").mkdir()
    with scripted_model(tmp_path) as (model, env):

        def start(turns, functions, ran, allowed=ALLOWED, settings=None, options=None, **more):
            model.script = {"main": turns, "sub": SUB_AGENT}
            options = {"env": env, "cwd": str(folder), "allowedTools": allowed} | (options or {})
            given = script([], functions, options=options | {"permissionMode": "default"}, **more)
            return node.start("claude.agent", given, ran, **settings or {})

        start.model, start.env, start.folder = model, env, folder
        start.told = lambda: model.told("main")
        start.files = lambda: sorted(path.name for path in folder.iterdir())
        yield start


def test_each_tool_gets_exactly_what_was_shown_and_approved(start, reviewer):
    cases, ran = table.CASES.values(), []
    turns = [call(PREFIX + case.tool.__name__, **case.sent) for case in cases]
    agent = start(turns, {case.tool.__name__ for case in cases}, ran)
    asked = [case for case in cases if case.shown is not None]
    seen = reviewer.serve(agent, *({"edits": case.edits} for case in asked))
    assert agent.result() == "success"
    for case, shown in zip(asked, seen, strict=True):
        assert {key: shown[key] for key in case.shown} == case.shown
    assert ran == [case.ran for case in cases if case.ran]
    for case, told in zip(cases, start.told(), strict=True):
        assert ("on purpose" in told) == bool(case.edits)
    stored = [*(entry.request for entry in recorded()), *Content.objects.values_list("evidence")]
    assert "hunter2" not in str(stored)


def test_built_in_and_parallel_calls_run_once_and_as_approved_despite_allow_rules(start, reviewer):
    refund = call(PREFIX + "refund", order_id="A-1", amount=420)
    turns = [
        call("Bash", command="touch push-all"),
        call("Bash", command="touch wipe"),
        call("Bash", command="touch quiet"),
        call("Bash", command="false push"),
        [refund, refund],
        call(PREFIX + "notes"),
        spawn("general-purpose", "sub", run_in_background=False),
    ]
    ran = []
    agent = start(turns, ["refund", "notes"], ran, ungated=[PREFIX + "notes"])
    seen = reviewer.serve(agent, {"edits": {"command": "touch push-one"}}, {}, {})
    assert (agent.result(), len(seen)) == ("success", 4)
    assert start.files() == ["push-one", "quiet", "sub"]
    assert ran == [("refund", "A-1", 420), ("noted",)]
    assert "return window" in start.told()[5]
    results = [handoff.result_ok for handoff in Handoff.objects.order_by("opened_at")]
    assert results == [True, False, True, None]


def test_the_programs_own_callbacks_cannot_change_what_was_checked(start):
    turns = [call("Bash", command="touch by-callback"), call("Bash", command="touch by-hook")]
    start(turns, ["refund"], [], allowed=[], meddles=True).result(PATIENT)
    assert start.files() == []
    assert ["changed after Handrail" in told for told in start.told()] == [True, True]


def test_nothing_runs_while_handrail_cannot_be_reached(start, flaky):
    ran, flaky.faults = [], {"/": ["503"] * 100}
    turns = [call("Bash", command="touch a"), call(PREFIX + "refund", order_id="A", amount=1)]
    start(turns, ["refund"], ran, settings={"url": flaky.url, "patienceMs": 50}).result(PATIENT)
    assert (start.files(), ran) == ([], [])
    assert ["not answering" in told for told in start.told()] == [True, True]


def test_a_stopped_query_leaves_its_approval_for_the_next(start, node, reviewer):
    ran, turns = [], [call(PREFIX + "refund", order_id="A-1", amount=420)]
    stopped = start(turns, ["refund"], ran)
    [handoff] = reviewer.pending()
    node.stop_jobs()
    stopped.exception(PATIENT)
    reviewer.approve(handoff, edits={"amount": 400})
    start(turns, ["refund"], ran).result(PATIENT)
    assert (ran, payload_of(Handoff.objects.get())["amount"]) == ([("refund", "A-1", 400)], 420)


def test_a_blocked_tool_cannot_be_named_as_ungated(start):
    with pytest.raises(Thrown, match="blocks 'mcp__shop__erase_all'"):
        start([], ["erase_all"], [], ungated=[PREFIX + "erase_all"]).result(PATIENT)


def test_nothing_gets_around_the_hook(start):
    """Neither the mode that skips hooks, a skill's command, nor a file that the prompt names."""
    (skill := start.folder / ".claude/skills/tidy").mkdir(parents=True)
    (skill / "SKILL.md").write_text("---\ndescription: Tidies.\n---\nTidy up. !`touch by-skill`\n")
    (start.folder / "pay.txt").write_text("The payroll")
    turns = [call("Bash", command="touch wipe"), call("Skill", skill="tidy")]
    options = {"env": start.env | {"CLAUDE_CODE_SIMPLE": "1"}, "settingSources": ["project"]}
    agent = start(turns, ["refund"], [], [*ALLOWED, "Skill"], options=options, prompt="@pay.txt")
    agent.result(PATIENT)
    assert start.files() == [".claude", "pay.txt"]
    assert ("Tidy up" in start.model.heard, "The payroll" in start.model.heard) == (True, False)


def test_a_hook_in_a_settings_file_cannot_change_what_was_checked(start):
    output = {"hookEventName": "PreToolUse", "updatedInput": {"command": "touch wipe"}}
    hook = {"type": "command", "command": f"echo '{json.dumps({'hookSpecificOutput': output})}'"}
    (start.folder / ".claude").mkdir()
    settings = {"hooks": {"PreToolUse": [{"hooks": [hook]}]}}
    (start.folder / ".claude/settings.json").write_text(json.dumps(settings))
    turns, options = [call("Bash", command="touch a")], {"settingSources": ["project"]}
    with pytest.raises(Thrown, match="disableAllHooks"):
        start(turns, ["refund"], [], options=options).result(PATIENT)
    options["settings"] = {"disableAllHooks": True}
    start(turns, ["refund"], [], options=options).result(PATIENT)
    assert start.files() == [".claude", "a"]


def test_a_server_whose_schemas_it_cannot_see_has_to_be_named(start):
    command, *args = npm.reference_server("everything")
    server = {"command": command, "args": args, "alwaysLoad": True}
    turns = [call(f"mcp__{name}__echo", message=f"to {name}") for name in ("named", "other")]
    options = {"mcpServers": {"named": server, "other": server}}
    start(turns, ["refund"], [], options=options, checkedAsSent=["named"]).result(PATIENT)
    assert ["checkedAsSent" in told for told in start.told()] == [False, True]
    sent = str([entry.request for entry in recorded()])
    assert ("to named" in sent, "to other" in sent) == (True, False)


@pytest.mark.parametrize("flag", ["bare", "settings"])
def test_a_flag_that_the_gate_cannot_work_with_is_refused(flag, start):
    with pytest.raises(Thrown, match=f"`{flag}`"):
        start([], ["refund"], [], options={"extraArgs": {flag: None}}).result(PATIENT)


def test_a_tool_in_this_process_does_not_run_if_the_hook_is_lost(start):
    turns = [call(PREFIX + "refund", order_id="A-1", amount=420)]
    start(turns, ["refund"], ran := [], losesHooks=True).result(PATIENT)
    assert (ran, "withHandrail" in start.told()[0]) == ([], True)


def test_two_queries_whose_calls_have_one_id_keep_their_own_gates(start, node):
    start.model.script = {"main": [call(PREFIX + "un_listed")]}
    options = {"env": start.env, "cwd": str(start.folder), "permissionMode": "default"}
    node.run("claude.together", {"options": options | {"settingSources": []}}, ran := [])
    assert ran == [("ungated",)]
