"""The part of Claude Code's settings that installs the hook."""

import math
import shlex
import sys

from handrail.claude_code.events import SPAWN_TOOLS
from handrail.wire import Json

# The hook must deny before Claude Code gives up on it, also on a machine that is slow to start it.
MARGIN = 30


def settings(arguments: list[str], timeout: float) -> Json:
    # With -P, a folder named `handrail` in the agent's project cannot stand in for this package.
    command = shlex.join([sys.executable, "-P", "-m", "handrail", "hook", *arguments])

    def entry(matcher: str, command: str) -> list[Json]:
        hook = {"type": "command", "command": command, "timeout": math.ceil(timeout) + MARGIN}
        return [{"matcher": matcher, "hooks": [hook]}]

    return {
        "hooks": {
            # Only status 2 blocks, and a hook that cannot even start must block too.
            "PreToolUse": entry("*", f"{command} || exit 2"),
            "SubagentStop": entry("*", command),
            "PostToolUseFailure": entry("|".join(SPAWN_TOOLS), command),
        }
    }
