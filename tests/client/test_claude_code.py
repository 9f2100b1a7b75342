"""The real Claude Code, set up as its page says, with a scripted model."""

import json
import os
import re
import subprocess
from itertools import pairwise

import pytest

from handoffs.models import Handoff
from roles_app.models import Delegation, Entry
from tests.client import claude
from tests.client.claude import call, spawn
from tests.client.support import COMMAND, Background, environment
from tests.harness import CHECKOUT, eventually

PAGE = (CHECKOUT / "docs/build/claude-code.md").read_text()
DOCUMENTED = re.search(r"```yaml\n(.*?)```", PAGE, re.DOTALL)[1]
OPTIONS = re.search(r"`claude (--allowedTools .*?)`", PAGE)[1].split()

ONE_AT_A_TIME = """
workflow: coding
default_role: lead
agent_roles:
  - role_id: lead
    tier: orchestrator
    tool_authorities:
      - {tool_id: Skill, invocation_rule: auto}
      - {tool_id: Workflow, invocation_rule: auto}
      - {tool_id: SendMessage, invocation_rule: auto}
      - {tool_id: Bash, invocation_rule: auto, deny_when: "arguments.command.contains('secret')"}
    delegation:
      budget: {max_concurrent: 1}
  - role_id: reviewer
    tier: analyst
    tool_authorities:
      - {tool_id: Skill, invocation_rule: auto}
      - {tool_id: Workflow, invocation_rule: auto}
      - {tool_id: SendMessage, invocation_rule: auto}
  - {role_id: builder, tier: implementation}
  - {role_id: hasty, tier: implementation}
"""
FILES = {
    "app.py": "print('helo')\n",
    ".claude/agents/reviewer.md": "---\nname: reviewer\ndescription: Reviews\n---\nReview.",
    ".claude/agents/builder.md": "---\nname: builder\ndescription: Builds\n---\nBuild.",
    ".claude/agents/hasty.md": "---\nname: hasty\ndescription: Quick\nmaxTurns: 1\n---\nHurry.",
    ".claude/skills/build/SKILL.md": (
        "---\ndescription: Builds\ncontext: fork\nagent: builder\n---\nTASK:skill"
    ),
    ".claude/skills/inline/SKILL.md": (
        "---\ndescription: Looks\nallowed-tools: Bash\n---\nSee !`touch inline-ran`"
    ),
}
NOW = {"run_in_background": False}


def bash(command):
    return call("Bash", command=command)


def workflow(*agents):
    calls = ", ".join(f"() => agent('TASK:{task}', {json.dumps(how)})" for task, how in agents)
    meta = "export const meta = {name: 'all', description: 'All'}"
    return call("Workflow", script=f"{meta}\nreturn await parallel([{calls}])")


def statuses():
    return list(Delegation.objects.order_by("entry").values_list("role", "to", "status"))


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "project"
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


@pytest.fixture
def start(connect, project):
    def start(spec, script, *options, change=lambda settings: None, **more):
        connect(spec, *re.findall(r"role_id: ([\w-]+)", spec))
        settings = json.loads(subprocess.check_output([*COMMAND, "settings"], env=environment()))
        change(settings)
        (project / ".claude/settings.json").write_text(json.dumps(settings))
        env = {name: os.environ[name] for name in ("HANDRAIL_URL", "HANDRAIL_KEY")}
        # What a user would allow at Claude Code's own prompts.
        prompts = ["--allowedTools", "Bash,Edit,Write,Skill,Workflow"]
        return Background(
            claude.run, project, script, *OPTIONS, *prompts, *options, env=env, **more
        )

    return start


def test_an_ordinary_task_meets_no_denial_and_its_push_runs_as_edited(start, project, reviewer):
    app = str(project / "app.py")
    search = [call("Grep", pattern="helo"), call("Glob", pattern="*.py")]
    script = {
        "main": [
            call("ToolSearch", query="select:WebFetch"),
            [spawn(type, type.lower(), **NOW) for type in ("Explore", "Plan", "reviewer")],
            spawn("general-purpose", "fix", **NOW),
            call("Write", file_path=str(project / "NOTES"), content="Mended"),
            bash("echo git push --force >> pushed"),
        ],
        "explore": [search, "Found it"],
        "plan": [search, "Planned it"],
        "reviewer": [search, "Reviewed it"],
        "fix": [
            call("Read", file_path=app),
            call("Edit", file_path=app, old_string="helo", new_string="hello"),
            bash("cat app.py"),
        ],
    }
    running = start(DOCUMENTED, script)
    reviewer.user.teams.add(reviewer.user.teams.model.objects.get(slug="release"))
    reviewer.approve(edits={"command": "echo git push >> pushed"})
    model = running.result()
    assert model.errors() == []
    assert not Entry.objects.filter(verdict="deny").exists()
    for task in ("explore", "plan", "reviewer"):
        assert ["app.py" in result for result in model.told(task)] == [True, True]
    assert (project / "app.py").read_text() == "print('hello')\n"
    assert (project / "pushed").read_text() == "git push\n"
    assert [status for _, _, status in statuses()] == ["delivered"] * 4
    for task, report in (("explore", "Found it"), ("plan", "Planned it")):
        delegation = Delegation.objects.get(entry__request__contains=f"TASK:{task}")
        assert report in delegation.latest.request
    assert not list((project.parent / "home/.local/state/handrail/claude-code").iterdir())


def test_claude_codes_own_agents_have_no_more_than_their_spawner(start, project):
    script = {
        "main": [spawn("general-purpose", "general", **NOW), spawn("Explore", "explore", **NOW)],
        "general": [bash("touch secret"), spawn("general-purpose", "deeper"), bash("touch fine")],
        "explore": [bash("touch explored")],
    }
    model = start(ONE_AT_A_TIME, script).result()
    assert len(model.errors()) == 3
    assert {path.name for path in project.iterdir()} == {".claude", "app.py", "fine"}


@pytest.mark.parametrize("analyst", ["main thread", "sub-agent"])
def test_an_analyst_gets_no_builder_through_a_skill_or_a_workflow(start, project, analyst):
    tries = [
        spawn("builder", "direct"),
        call("Skill", skill="build"),
        call("Skill", skill="inline"),
    ]
    script = {task: [bash(f"touch {task}-ran")] for task in ("direct", "skill", "one", "two")}
    if analyst == "main thread":
        script["main"] = [*tries, workflow(("one", {"agentType": "builder"}), ("two", {}))]
        model = start(ONE_AT_A_TIME, script, "--agent", "reviewer").result()
        started = ("skill", "one", "two")
    else:
        script |= {"main": [spawn("reviewer", "review", **NOW)], "review": tries}
        model, started = start(ONE_AT_A_TIME, script).result(), ("skill",)
    assert not list(project.glob("*-ran"))
    for task in started:
        assert "'reviewer' cannot delegate" in model.told(task)[0]


def test_a_skill_that_forks_is_one_delegation_whoever_starts_it(start, project):
    script = {"main": [call("Skill", skill="build")], "skill": [[bash("ls"), bash("pwd")]]}
    assert start(ONE_AT_A_TIME, script).result().errors() == []
    assert statuses() == [("lead", "builder", "delivered")]
    assert Delegation.objects.get().tokens > 0


def test_a_skill_that_the_user_types_is_the_main_threads_delegation(start, project):
    start(ONE_AT_A_TIME, {"skill": [bash("touch built")]}, prompt="/build").result()
    assert (project / "built").exists()
    assert statuses() == [("lead", "builder", "delivered")]


def test_a_workflows_agents_take_turns_under_the_budget(start, project):
    shape = {"type": "object", "properties": {"n": {"type": "number"}}}
    agents = [("one", {"agentType": "builder"}), ("two", {"schema": shape})]
    agents.insert(0, ("three", {"agentType": "hasty"}))
    work = bash("echo in >> turns; sleep 0.3; echo out >> turns")

    def after_the_hasty_one():
        eventually((project / "turns").exists)
        return work

    script = {"main": [workflow(*agents)], "one": [after_the_hasty_one], "three": [work]}
    script["two"] = [after_the_hasty_one, call("StructuredOutput", n=1)]
    assert start(ONE_AT_A_TIME, script).result().errors() == []
    assert (project / "turns").read_text().split() == ["in", "out"] * 3
    ran = Delegation.objects.exclude(status="denied").order_by("created_at")
    assert [d.status for d in ran] == ["cancelled", "delivered", "delivered"]
    assert all(first.ended_at <= second.created_at for first, second in pairwise(ran))


@pytest.mark.parametrize("background", [False, True])
def test_a_sub_agent_that_runs_out_of_turns_frees_its_place(start, project, background):
    script = {
        "main": [spawn("hasty", "hurry", run_in_background=background), "Waiting."],
        "hurry": [bash("ls")] * 3,
        "build": [bash("touch built")],
    }
    script["main"].insert(2 if background else 1, spawn("builder", "build", **NOW))

    def without_the_last_resort(settings):
        del settings["hooks"]["Stop"], settings["hooks"]["SessionEnd"]

    if background:  # the model waits until it is told of the end

        def hurry():
            eventually(lambda: waiting)
            return bash("ls")

        waiting = []
        script["hurry"], script["main"][1] = [hurry], lambda: waiting.append(1) or "Waiting."
    start(ONE_AT_A_TIME, script, change=without_the_last_resort).result()
    assert statuses() == [("lead", "hasty", "cancelled"), ("lead", "builder", "delivered")]


def test_a_message_to_a_stopped_sub_agent_is_a_delegation_by_its_sender(start, project):
    ids = []

    def send():
        if not ids:
            for meta in project.parent.glob("home/.claude/projects/*/*/subagents/*.meta.json"):
                if "builder" in meta.read_text():
                    ids.append(meta.name.removeprefix("agent-").removesuffix(".meta.json"))
        return call("SendMessage", to=ids[0], summary="More", message="Go on")

    load = call("ToolSearch", query="select:SendMessage")
    script = {
        "main": [spawn("builder", "build", **NOW), spawn("reviewer", "review", **NOW), load, send],
        "review": [load, send],
        "build": ["Built.", bash("echo again >> built")],
    }
    model = start(ONE_AT_A_TIME, script).result()
    assert "'reviewer' cannot delegate" in model.told("review")[1]
    assert (project / "built").read_text() == "again\n"
    assert statuses()[2:] == [("reviewer", "builder", "denied"), ("lead", "builder", "delivered")]


def test_a_command_does_not_run_when_claude_code_gives_up_on_the_hook(start, project):
    def impatient(settings):
        settings["hooks"]["PreToolUse"][0]["hooks"][0]["timeout"] = 2

    script = {"main": [bash("echo git push > pushed")]}
    assert len(start(DOCUMENTED, script, change=impatient).result().errors()) == 1
    assert not (project / "pushed").exists()
    assert not Handoff.objects.exclude(status="pending").exists()


def test_twenty_edits_of_one_file_need_one_grant_and_another_file_is_asked_about(
    start, project, reviewer
):
    spec = """
    workflow: coding
    default_role: lead
    tools: [{id: Edit, effect: write}]
    agent_roles:
      - role_id: lead
        tier: implementation
        tool_authorities:
          - tool_id: Edit
            invocation_rule: human-approval
            sla_ref: Finance - 10 min
            grants: {any: [old_string, new_string], max_uses: 20}
    """
    count, other = project / "count", project / "other"
    for file in (count, other):
        file.write_text("<0>")

    def edit(file, n):
        return call("Edit", file_path=str(file), old_string=f"<{n}>", new_string=f"<{n + 1}>")

    reads = [call("Read", file_path=str(file)) for file in (count, other)]
    running = start(spec, {"main": [reads, *(edit(count, n) for n in range(20)), edit(other, 0)]})
    shown = reviewer.serve(running, {"grant": True})
    running.result()
    assert [asked["file_path"] for asked in shown] == [str(count), str(other)]
    assert (count.read_text(), other.read_text()) == ("<20>", "<0>")
    assert Entry.objects.filter(code="granted", person=reviewer.user.email).count() == 19


LAUNCHER = [*COMMAND, "claude", "--"]
GUARDED = ONE_AT_A_TIME.replace(
    "    delegation:",
    """      - tool_id: Read
        invocation_rule: auto
        deny_when: arguments.file_path.endsWith('app.py')
    delegation:""",
)


def test_the_launcher_keeps_the_hook_on_whatever_else_would_turn_it_off(connect, project):
    connect(ONE_AT_A_TIME, "lead")
    off = {"CLAUDE_CODE_SIMPLE": "1", "CLAUDE_CODE_SAFE_MODE": "1"}
    (project / ".claude/settings.json").write_text(
        json.dumps({"disableAllHooks": True, "env": off})
    )
    (user := project.with_name("home") / ".claude").mkdir(parents=True)
    (user / "settings.json").write_text(json.dumps({"disableAllHooks": True, "env": off}))
    env = off | {name: os.environ[name] for name in ("HANDRAIL_URL", "HANDRAIL_KEY")}
    script = {"main": [bash("touch secret"), bash("touch fine")]}
    allowed = ["--allowedTools", "Bash"]
    model = Background(claude.run, project, script, *allowed, env=env, program=LAUNCHER).result()
    assert [(project / name).exists() for name in ("secret", "fine")] == [False, True]
    assert "Grep" in model.offered["main"]


@pytest.mark.parametrize("flag", ["--bare", "--safe-mode", "--settings={}"])
def test_the_launcher_refuses_a_flag_that_takes_the_hook_away(flag, capsys):
    from handrail.cli import main

    assert main(["claude", "--", "-p", "Go", flag]) == 1
    assert "Remove it" in capsys.readouterr().err


@pytest.mark.parametrize(("mention", "is_sent"), [("@app.py#L1,", False), ("@NOTES @bob", True)])
def test_a_file_that_a_prompt_names_is_read_only_if_the_spec_allows(
    mention, is_sent, start, project
):
    (project / "NOTES").write_text("helo")
    model = start(GUARDED, {"main": []}, prompt=f"TASK:main {mention}").result()
    assert ("helo" in model.read) == is_sent
