"""The programs from npm that the tests run, installed once into the user's cache folder."""

import fcntl
import hashlib
import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

PROJECT = Path(__file__).with_name("node")


@cache
def modules():
    """The `node_modules` of the lock file in `node/`."""
    assert shutil.which("npm"), "These tests need Node.js 18 or newer, with npm."
    name = hashlib.sha256((PROJECT / "package-lock.json").read_bytes()).hexdigest()[:16]
    root = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = root / "handrail" / f"npm-{name}"
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # test processes take turns
        if not (folder / "installed").exists():
            for file in ("package.json", "package-lock.json"):
                shutil.copy(PROJECT / file, folder)
            command = ["npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund"]
            subprocess.run(command, cwd=folder, check=True, timeout=600)
            (folder / "installed").touch()
    return folder / "node_modules"


def reference_server(name):
    """The command that starts one of MCP's reference servers."""
    script = modules() / f"@modelcontextprotocol/server-{name}/dist/index.js"
    return [shutil.which("node"), str(script)]


def claude_code():
    """The program itself, which npm puts in a package for this platform."""
    return min(modules().glob("@anthropic-ai/claude-code-*/claude"))
