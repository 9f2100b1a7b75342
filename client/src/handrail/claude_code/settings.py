"""The part of Claude Code's settings that installs the hook."""

import json
import math
import shlex
import sys
from pathlib import Path

from handrail.claude_code.options import Options
from handrail.claude_code.tool_calls import SPAWN_TOOLS
from handrail.wire import Json

# The hook must deny before Claude Code gives up on it, also on a machine that is slow to start it.
MARGIN = 30
_OTHER_EVENTS = ("SessionStart", "SubagentStop", "Stop", "SessionEnd")


def print_settings(options: Options) -> None:
    print(json.dumps(settings(options), indent=2))
    if sys.stderr.isatty():
        hint = "Start `claude --allowedTools Grep,Glob`, so that roles without Bash can search."
        print(hint, file=sys.stderr)


def settings(options: Options) -> Json:
    # With -I, nothing in the agent's project can stand in for a module. -S saves start-up time.
    program = Path(__file__).resolve().parents[1] / "__main__.py"
    command = shlex.join([sys.executable, "-I", "-S", str(program), "hook", *options.words()])

    def entry(*tools: str, command: str = command, **more: str) -> list[Json]:
        timeout = math.ceil(options.timeout) + MARGIN
        hook = {"type": "command", "command": command, "timeout": timeout, **more}
        return [{"matcher": "|".join(tools) or "*", "hooks": [hook]}]

    return {
        # A command inside a skill's text would run with no event for the hook.
        "disableSkillShellExecution": True,
        "hooks": {
            # Without `exit 2` and `onFailure`, a hook that cannot start or finish blocks nothing.
            "PreToolUse": entry(command=f"{command} || exit 2", onFailure="block"),
            "UserPromptSubmit": entry(command=f"{command} || exit 2", onFailure="block"),
            "PostToolUse": entry(*SPAWN_TOOLS, "Skill"),
            "PostToolUseFailure": entry(*SPAWN_TOOLS),
            **{name: entry() for name in _OTHER_EVENTS},
        },
    }
