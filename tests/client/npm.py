"""Node.js and the programs from npm that the tests run, installed once into the cache folder."""

import fcntl
import hashlib
import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

from roles_app.site.processes import programs
from roles_app.site.settings import deployment

NODE_VERSION = "22"
PROJECT = Path(__file__).with_name("node")


@cache
def node():
    return str(programs.find("nodejs", NODE_VERSION) / "node")


def environment():
    """For npm and its scripts, which look for Node on PATH."""
    return {**os.environ, "PATH": f"{Path(node()).parent}{os.pathsep}{os.environ['PATH']}"}


def npm(*arguments, cwd):
    """Runs npm, and gives what it printed."""
    command = ["npm", "--no-audit", "--no-fund", "--no-update-notifier", *map(str, arguments)]
    done = subprocess.run(
        command, cwd=cwd, env=environment(), capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@cache
def modules(project=PROJECT):
    """The `node_modules` of the project's lock file."""
    name = hashlib.sha256((project / "package-lock.json").read_bytes()).hexdigest()[:16]
    folder = deployment.cache_dir() / f"npm-{name}"
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # test processes take turns
        if not (folder / "installed").exists():
            for file in ("package.json", "package-lock.json"):
                shutil.copy(project / file, folder)
            npm("ci", "--ignore-scripts", cwd=folder)
            (folder / "installed").touch()
    return folder / "node_modules"


def reference_server(name):
    """The command that starts one of MCP's reference servers."""
    return [node(), str(modules() / f"@modelcontextprotocol/server-{name}/dist/index.js")]


def claude_code():
    """The program itself, which npm puts in a package for this platform."""
    return min(modules().glob("@anthropic-ai/claude-code-*/claude"))
