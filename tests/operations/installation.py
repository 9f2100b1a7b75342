"""An installation as an operator has it: a data folder and the `handrail` command."""

import re
import subprocess
from contextlib import ExitStack, contextmanager, suppress

import psutil

from roles_app.site.processes import children
from tests import cast
from tests.harness import eventually, folders


class Process:
    """A command that keeps running."""

    def __init__(self, popen, log):
        self.popen, self._log = popen, log

    def output(self):
        return self._log.read_text()

    def wait_for(self, pattern):
        def found():
            if self.popen.poll() is not None:
                raise RuntimeError(f"It ended with {self.popen.returncode}:\n{self.output()}")
            return re.search(pattern, self.output())

        return eventually(found, timeout=180)

    @property
    def url(self):
        return self.wait_for(r"running at (\S+)\n")[1]

    def descendants(self):
        return alive(psutil.Process(self.popen.pid).children(recursive=True))

    def named(self, word):
        found = []
        for process in self.descendants():
            with suppress(psutil.NoSuchProcess):
                found += [process] if word in " ".join(process.cmdline()) else []
        return found

    def stop(self):
        self.popen.terminate()
        return self.popen.wait(90)


def alive(processes):
    def lives(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    return list(filter(lives, processes))


class Installation:
    def __init__(self, scratch, stack, env=None):
        self.scratch, self._stack = scratch, stack
        self.folder = scratch / "data"
        self.program = children.python("roles_app.site")
        self.env = children.environment() | {"HANDRAIL_DATA_DIR": str(self.folder), **(env or {})}
        for name in ("HANDRAIL_LOG_FORMAT", "HANDRAIL_LOG_ERROR_TEXT", "DJANGO_ALLOW_ASYNC_UNSAFE"):
            del self.env[name]
        self.options = {"cwd": scratch, "stdin": subprocess.DEVNULL}

    @classmethod
    @contextmanager
    def make(cls, env=None):
        with ExitStack() as stack:
            scratch = folders.make()
            stack.callback(folders.remove, scratch)
            yield cls(scratch, stack, env)

    def run(self, *arguments, check=True, **env):
        argv = [*self.program, *map(str, arguments)]
        result = subprocess.run(
            argv, env=self.env | env, capture_output=True, text=True, timeout=240, **self.options
        )
        assert not (check and result.returncode), result.stdout + result.stderr
        return result

    def refusal(self, *arguments, **env):
        """The one line with which the command fails."""
        result = self.run(*arguments, check=False, **env)
        assert (result.returncode, result.stdout) == (1, ""), result.stderr
        (line,) = result.stderr.splitlines()
        return line

    def start(self, *arguments, **env):
        log = self.scratch / f"{len(list(self.scratch.glob('*.log')))}.log"
        with log.open("wb") as file:
            argv = [*self.program, *map(str, arguments)]
            popen = subprocess.Popen(
                argv, env=self.env | env, stdout=file, stderr=file, **self.options
            )
        process = Process(popen, log)
        self._stack.callback(process.stop)
        return process

    def serve(self, *arguments, **env):
        process = self.start("serve", "--port", 0, "--workers", 1, *arguments, **env)
        process.wait_for("running at")
        return process

    def enrol(self):
        """Applies the refunds spec, and returns an agent's key and a clerk's token."""
        spec = self.scratch / "refunds.yaml"
        spec.write_text(cast.REFUNDS)
        self.run("apply", spec)
        self.invitation = self.run("user", "add", "clerk@example.org", "--team", "finance").stdout
        key = self.run("agent", "add", "refund-bot", "--workflow", "refunds").stdout.split()[0]
        return key, self.run("token", "add", "clerk@example.org").stdout.strip()

    def api(self, key, server):
        api = cast.Api(key, server)
        self._stack.callback(api.http.close)
        return api


def open_refund(agent, **fields):
    response = agent.post("/handoffs", {"kind": "approve-refund", "payload": cast.REFUND, **fields})
    assert response.status_code == 201, response.text
    return f"/handoffs/{response.data['id']}"


def finish(path, agent, clerk):
    """The clerk approves, and the agent resumes."""
    assert agent.post(f"{path}/resume").status_code == 202
    assert clerk.post(f"{path}/decision", {"outcome": "approve"}).status_code == 200
    resume = agent.post(f"{path}/resume", wait=30).data["resume"]
    assert (resume["branch"], resume["payload"]) == ("issue-refund", cast.REFUND)
