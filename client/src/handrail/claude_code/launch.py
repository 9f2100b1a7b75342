"""Starts Claude Code so that neither its environment nor its settings files turn the hook off."""

import json
import os
import sys

from handrail.claude_code.options import Options
from handrail.claude_code.settings import settings

# Each variable does what its flag does.
_SKIPPING_HOOKS = {"--bare": "CLAUDE_CODE_SIMPLE", "--safe-mode": "CLAUDE_CODE_SAFE_MODE"}


def launch(options: Options, arguments: list[str]) -> int:
    """Becomes Claude Code, or gives an exit status."""
    flags = {word.partition("=")[0] for word in arguments}
    if refused := flags & {*_SKIPPING_HOOKS, "--settings"}:
        return _fail(
            f"With {min(refused)}, Claude Code would run no hook of Handrail's. Remove it."
        )
    # These come before the user's and the project's settings.
    own = {"disableAllHooks": False, "env": dict.fromkeys(_SKIPPING_HOOKS.values(), "0")}
    text = json.dumps(settings(options) | own)
    # Without these two, Claude Code searches only through Bash, which analysts lack.
    command = ["claude", "--allowedTools", "Grep,Glob", "--settings", text, *arguments]
    try:
        os.execvp("claude", command)
    except OSError as error:
        return _fail(f"Could not start `claude`: {error.strerror}. Put Claude Code on PATH.")


def _fail(message: str) -> int:
    print(f"Error: {message}", file=sys.stderr)
    return 1
