"""The hook as Claude Code runs it: a process, with one event on stdin."""

import json
import shlex
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from handoffs.models import Handoff
from handrail import Handrail
from handrail.claude_code import fast_path
from handrail.claude_code.options import Options
from roles_app.models import Delegation
from roles_app.spec.importing.draft import role_id
from tests.cast import apply
from tests.client.support import COMMAND, PATIENT, TEAM, TEAM_ROLES, Background, environment
from tests.delivery import receivers
from tests.records import recorded

PUSH = {"command": "git push --force", "timeout": 1500}


@pytest.fixture
def team(connect, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    return connect(TEAM, *TEAM_ROLES)


def event(tool="Read", tool_input=None, name="PreToolUse", **more):
    fields = {"session_id": "s-1", "hook_event_name": name, "cwd": "/project", **more}
    return json.dumps({"tool_name": tool, "tool_input": tool_input or {}, **fields})


def spawn(to, prompt="Look around", description="Explore", tool="Agent", **more):
    return event(tool, {"subagent_type": to, "prompt": prompt, "description": description}, **more)


def stop(agent_type, message="Found it", **more):
    return event(name="SubagentStop", agent_type=agent_type, last_assistant_message=message, **more)


def execute(command, text="", **env):
    return subprocess.run(
        command, input=text, env=environment(**env), capture_output=True, text=True, timeout=PATIENT
    )


def hook(text, *options, status=0, **env):
    """What the hook printed, without its envelope."""
    done = execute([*COMMAND, "hook", *options], text, **env)
    assert done.returncode == status, done.stderr
    answer = json.loads(done.stdout or "{}")
    return answer.get("hookSpecificOutput", answer)


def denied(answer):
    assert (answer["hookEventName"], answer["permissionDecision"]) == ("PreToolUse", "deny")
    return answer["permissionDecisionReason"]


def test_a_rule_alone_does_not_skip_claude_codes_own_prompt(team):
    assert hook(event("Bash", {"command": "ls"})) == {}
    assert hook(event("Bash", {"command": "ls"}), "--skip-prompts")["permissionDecision"] == "allow"


def test_a_sub_agent_has_the_role_of_its_type(team):
    assert hook(event("Read", agent_type="Code Reviewer")) == {}
    assert "Grep" in denied(hook(event("Write", agent_type="Code Reviewer")))
    assert hook(event("Write", agent_type="helper"), "--map", "helper=builder") == {}
    assert "helper" in denied(hook(event("Read", agent_type="helper"), status=2))
    assert "agent_type" in denied(hook(event("Read", agent_id="a-1"), status=2))
    assert hook(event("SubagentHandback", agent_type="code-reviewer")) == {}


@pytest.mark.parametrize("name", ["Explore", "a.b_c", "Code Reviewer", "kit:Écrivain", "審査 係"])
def test_an_agent_type_gives_the_role_that_import_makes_for_it(name):
    assert Options().role_of(name) == role_id(name)


def test_edits_are_passed_on_and_an_equal_command_afterwards_asks_again(team, reviewer):
    waiting = Background(hook, event("Bash", PUSH))
    assert reviewer.approve(edits={"command": "git push"}).run_id == "s-1"
    answer = waiting.result()
    assert answer["permissionDecision"] == "allow"
    assert answer["updatedInput"] == {"command": "git push", "timeout": 1500}
    assert "on purpose" in answer["additionalContext"]
    waiting = Background(hook, event("Bash", PUSH))
    reviewer.reject(rationale="Not on a Friday")
    assert "Not on a Friday" in denied(waiting.result())


def test_it_denies_at_its_deadline_and_a_retry_rejoins(team, reviewer):
    first = hook(event("Bash", PUSH, tool_use_id="one"), "--timeout", "1")
    assert "No person has decided yet" in denied(first)
    reviewer.approve()
    answer = hook(event("Bash", PUSH, tool_use_id="two"))
    assert (answer["permissionDecision"], "updatedInput" in answer) == ("allow", False)
    assert Handoff.objects.count() == 1


def test_a_command_approved_for_one_directory_does_not_run_in_another(team, reviewer):
    denied(hook(event("Bash", PUSH), "--timeout", "0"))
    reviewer.approve()
    denied(hook(event("Bash", PUSH, cwd="/elsewhere"), "--timeout", "0"))


def test_it_denies_when_it_is_told_to_stop(team, reviewer):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*COMMAND, "hook"], env=environment(), **pipes) as process:
        try:
            process.stdin.write(event("Bash", PUSH))
            process.stdin.close()
            reviewer.pending()
        finally:
            process.terminate()
        assert "stopped" in denied(json.loads(process.stdout.read())["hookSpecificOutput"])
    assert process.returncode == 2


@pytest.mark.parametrize(
    "text",
    ["", "not json", "[]", "{}", "[" * 100_000, event(tool_input="ls"), event(session_id=None)],
    ids=range(7),
)
def test_it_denies_input_that_it_cannot_read(team, text):
    denied(hook(text, status=2))


@pytest.mark.parametrize(
    "env", [{"HANDRAIL_KEY": ""}, {"HANDRAIL_KEY": "wrong"}, {"HANDRAIL_URL": ""}]
)
def test_it_denies_when_it_is_set_up_wrongly(team, env):
    denied(hook(event(), status=2, **env))


@pytest.mark.parametrize("listening", [False, True], ids=["down", "frozen"])
def test_it_denies_when_the_server_gives_no_answer(team, listening):
    assert hook(spawn("code-reviewer")) == {}
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        if listening:
            server.listen()
        env = {"HANDRAIL_URL": f"http://127.0.0.1:{server.getsockname()[1]}", "HANDRAIL_KEY": "k"}
        denied(hook(event(), "--timeout", "0.2", status=2, **env))
        if not listening:  # status 2 would keep the sub-agent from stopping
            assert hook(stop("code-reviewer"), "--timeout", "0.2", status=1, **env) == {}


def test_it_denies_in_time_when_its_input_never_ends():
    command = [*COMMAND, "hook", "--timeout", "0"]
    with subprocess.Popen(command, env=environment(), stdin=subprocess.PIPE) as process:
        assert process.wait(PATIENT) == 2


def test_a_tier_limits_what_a_sub_agent_may_spawn(team):
    assert "Explore" in denied(hook(spawn("builder", agent_type="code-reviewer")))
    denied(hook(spawn(None, tool="Task", agent_type="code-reviewer")))
    assert hook(spawn("Explore", agent_type="code-reviewer")) == {}
    assert hook(event("Grep", agent_type="Explore")) == {}


def test_a_sub_agent_that_stops_or_fails_frees_its_place_in_the_budget(team):
    assert hook(spawn("code-reviewer")) == {}
    denied(hook(spawn("code-reviewer")))
    assert hook(stop("code-reviewer")) == {}
    assert hook(spawn("code-reviewer")) == {}
    assert hook(spawn("code-reviewer", name="PostToolUseFailure")) == {}
    statuses = Delegation.objects.order_by("entry").values_list("status", flat=True)
    assert list(statuses) == ["delivered", "denied", "cancelled"]


def test_a_contract_holds_for_the_prompt_and_the_last_message(team):
    assert "JSON object" in denied(hook(spawn("statistician", "Check the claim")))
    assert hook(spawn("statistician", '{"claim": "p < 0.05"}')) == {}
    assert hook(stop("statistician", "It holds"))["decision"] == "block"
    assert hook(stop("statistician", '```json\n{"valid": true}\n```', stop_hook_active=True)) == {}
    assert hook(spawn("statistician", '{"claim": "p < 0.01"}')) == {}
    assert hook(stop("statistician", "It holds", stop_hook_active=True)) == {}
    statuses = Delegation.objects.exclude(status="denied").values_list("status", flat=True)
    assert sorted(statuses) == ["cancelled", "delivered"]


def test_a_spawn_that_needs_approval_uses_it_once(team, reviewer):
    deploy = spawn("builder", description="Deploy the site")
    denied(hook(deploy, "--timeout", "1"))
    reviewer.approve()
    assert hook(deploy)["permissionDecision"] == "allow"
    denied(hook(deploy, "--timeout", "1"))


def test_the_printed_settings_run_the_hook_and_block_if_it_cannot_start(team):
    printed = execute([*COMMAND, "settings", "--timeout", "100", "--role", "code-reviewer"])
    hooks = json.loads(printed.stdout)["hooks"]
    [installed] = hooks["PreToolUse"][0]["hooks"]
    assert (installed["timeout"], installed["onFailure"]) == (130, "block")
    assert '"deny"' in execute(["sh", "-c", installed["command"]], event("Write")).stdout
    broken = installed["command"].replace(shlex.quote(sys.executable), "./no-such-python")
    assert execute(["sh", "-c", broken], event()).returncode == 2


def test_an_allowed_call_imports_almost_nothing_and_is_recorded_once(team):
    printed = execute([*COMMAND, "settings", "--skip-prompts", "--map=a=b", "--timeout=9"])
    [installed] = json.loads(printed.stdout)["hooks"]["PreToolUse"][0]["hooks"]
    python, *arguments = shlex.split(installed["command"].removesuffix("|| exit 2"))
    hook(spawn("Explore"))
    hook(event(agent_type="Explore", agent_id="a-1"))
    for text in (event("Bash", {"command": "ls é😀"}), event(agent_type="Explore", agent_id="a-1")):
        done = execute([python, "-X", "importtime", *arguments], text)
        imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
        assert (done.returncode, '"allow"' in done.stdout) == (0, True)
        assert "handrail.claude_code.fast_path" in imported
        assert not imported & {"re", "enum", "typing", "json", "socket", "argparse", "site"}
    assert len(recorded(type="tool")) == 3


def test_a_call_that_the_fast_path_leaves_is_recorded_once(team):
    denied(hook(event("WebFetch", {"url": "é😀", "n": [1, None, True]})))
    assert hook(event("Read", {"ratio": 0.1})) == {}
    assert hook(event("Read"), "--role=lead") == {}
    assert len(recorded()) == 3


def test_a_reworded_description_asks_nobody_again(team, reviewer):
    denied(hook(event("Bash", PUSH | {"description": "Push"}), "--timeout", "0"))
    assert "Push" in reviewer.approve(edits={"command": "git push"}).content.evidence
    answer = hook(event("Bash", PUSH | {"description": "Publish"}), "--timeout", "5")
    assert answer["updatedInput"] == PUSH | {"command": "git push", "description": "Publish"}
    assert Handoff.objects.count() == 1


def test_a_sub_agent_calls_tools_only_while_its_own_delegation_is_open(team):
    first, second = ({"agent_type": "code-reviewer", "agent_id": id} for id in "ab")
    assert "no open delegation" in denied(hook(event(**first)))
    assert hook(spawn("code-reviewer", tool_use_id="one")) == {}
    assert hook(event(**first)) == {}
    assert "no open delegation" in denied(hook(event(**second)))
    with Handrail() as lead:
        lead.withdraw(Delegation.objects.get().pk, "Enough")
    assert "no open delegation" in denied(hook(event(**first)))


def test_a_remote_sub_agent_is_denied(team):
    assert "remote" in denied(hook(event("Agent", {"prompt": "Go", "isolation": "remote"})))


def test_a_tool_of_the_conversation_passes_unless_the_role_has_a_rule_for_it(team):
    assert hook(event("ToolSearch"), "--skip-prompts") == {}
    rules = "    tool_authorities:\n"
    apply(
        TEAM.replace(rules, f"{rules}      - {{tool_id: ToolSearch, invocation_rule: blocked}}\n")
    )
    assert "blocked" in denied(hook(event("ToolSearch")))
    assert hook(spawn("Explore")) == {}
    denied(hook(event("ToolSearch", agent_type="Explore", agent_id="a")))
    assert hook(event("ToolSearch", agent_type="builder")) == {}


@pytest.mark.parametrize(
    ("host", "trust", "is_allowed"),
    [
        ("127.0.0.1", "SSL_CERT_FILE", True),
        ("127.0.0.1", "SSL_CERT_DIR", True),
        ("127.0.0.1", None, False),
        ("localhost", "SSL_CERT_DIR", False),
    ],
)
def test_the_fast_path_speaks_tls_only_to_a_server_that_it_trusts(
    host, trust, is_allowed, tmp_path, monkeypatch
):
    class Gate(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self):
            sent = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            check = dict.fromkeys(("warnings", "handoff", "supervisor"))
            check |= {"verdict": "allow", "reason": sent["arguments"]["text"]}
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(check).encode())

    # OpenSSL looks in a folder for the hash of the certificate's name.
    certificate, text = tmp_path / "38ecac3a.0", "long " * 50_000
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    if trust:
        monkeypatch.setenv(trust, str(certificate if trust == "SSL_CERT_FILE" else tmp_path))
    with HTTPServer(("127.0.0.1", 0), Gate) as server:
        server.socket = receivers.certificate(certificate).wrap_socket(
            server.socket, server_side=True
        )
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("HANDRAIL_URL", f"https://{host}:{server.server_port}")
        monkeypatch.setenv("HANDRAIL_KEY", "dummy")
        reason = fast_path.allowed(Options(), event("Write", {"text": text}).encode(), "key")
        server.shutdown()
    assert reason == (text if is_allowed else None)
