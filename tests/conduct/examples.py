"""Runs an example's script against a real server, and plays its people."""

import os
import subprocess
import sys
from contextlib import contextmanager

from roles_app.queries.specs import spec_of
from tests.cast import apply, make_agent, make_user
from tests.gate.helpers import ok
from tests.harness import CHECKOUT, eventually

EXAMPLES = CHECKOUT / "examples"
ACCEPTING = {"finding": "acknowledge", "anomaly": "acknowledge", "step": "done"}


class Example:
    def __init__(self, name, stack, api):
        self.script, self.stack = EXAMPLES / f"{name.replace('-', '_')}.py", stack
        self.spec = spec_of(apply((EXAMPLES / f"{name}.yaml").read_text()).id)
        self.agent = make_agent(f"{name}-agent", name, self.spec.agent_roles)
        self.reviewer = make_user(f"{name}@example.org", *self.spec.teams)
        self.desk = api(self.reviewer, stack)

    @contextmanager
    def started(self, *args):
        env = os.environ | {"HANDRAIL_URL": self.stack.url, "HANDRAIL_KEY": self.agent.key}
        command = [sys.executable, self.script, *args]
        with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as process:
            try:
                yield process
            finally:
                process.kill()

    def queue(self):
        return ok(self.desk.get("/queue"))["items"]

    def play(self, votes=None):
        """What it printed. People accept each handoff, unless `votes` has its kind."""

        def has_ended():
            for handoff in self.queue():
                kind = handoff["kind"]
                usual = {"outcome": ACCEPTING.get(kind.partition(":")[0], "approve")}
                vote = usual | (votes or {}).get(kind, {})
                ok(self.desk.post(f"/handoffs/{handoff['id']}/decision", vote))
            return process.poll() is not None

        with self.started() as process:
            eventually(has_ended, timeout=120)
            output = process.stdout.read()
        print(output)
        assert process.returncode == 0
        return output
