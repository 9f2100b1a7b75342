"""The web, worker and beat processes, and a way to start them so that none outlives its parent."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO

from roles_app.site.processes.forking import Fork


@dataclass
class Child:
    name: str
    argv: Sequence[str]
    env: Mapping[str, str] = field(default_factory=dict)
    pass_fds: Sequence[int] = ()
    is_ours: bool = False  # a `python -m` that can be forked, and reports to a watchdog
    may_ask_for: "Child | None" = None  # see `on_demand`


def python(module: str, *arguments: str) -> list[str]:
    # -P: a file in the working directory must not stand in for one of our modules.
    return [sys.executable, "-P", "-m", module, *arguments]


def web(listener: socket.socket, name: str = "web", core: int | None = None) -> Child:
    handle = listener.fileno()
    argv = python("roles_app.site.processes.run_uvicorn", str(handle))
    argv += [] if core is None else [str(core)]
    return Child(name, argv, pass_fds=[handle], is_ours=True)


def _celery(kind: str, name: str) -> Child:
    return Child(name, python("roles_app.site.processes.run_celery", kind), is_ours=True)


def sweeper(name: str = "sweeper") -> Child:
    """Deadlines have a worker to themselves, so that nothing slow can delay them."""
    return _celery("sweeper", name)


def courier(name: str = "courier") -> Child:
    return replace(_celery("courier", name), may_ask_for=slack())


def beat(name: str = "beat") -> Child:
    return _celery("beat", name)


def slack(name: str = "slack") -> Child:
    return Child(name, python("roles_app.site.processes.run_slack"), is_ours=True)


def environment() -> dict[str, str]:
    """This process's, with what another Python needs in order to run Handrail."""
    env = os.environ | {
        "DJANGO_SETTINGS_MODULE": "roles_app.site.settings.main",
        "PYTHONUNBUFFERED": "1",
        "SPT_NOENV": "1",  # A process's title must not overwrite its environment.
    }
    checkout = Path(__file__).resolve().parents[3]
    if (checkout / "manage.py").exists():
        env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(checkout), env.get("PYTHONPATH")]))
    return env


class ProcessGroup:
    """Processes in a group of their own, which is killed when this process ends, however it ends.

    A shell in that group reads from a pipe that only this process holds open.
    """

    def __init__(self, output: IO[bytes] | None = None) -> None:
        self._output = output
        self.processes: dict[str, subprocess.Popen[bytes] | Fork] = {}
        self._watcher = subprocess.Popen(
            ["/bin/sh", "-c", "trap '' HUP INT TERM; read _; kill -s KILL 0"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )

    def start(self, child: Child, *, fork: bool = False) -> None:
        if fork:
            env = environment() | dict(child.env)
            self.processes[child.name] = Fork(child.argv, env, child.pass_fds, self._watcher.pid)
            return
        self.processes[child.name] = subprocess.Popen(
            child.argv,
            env=environment() | dict(child.env),
            pass_fds=child.pass_fds,
            process_group=self._watcher.pid,
            stdin=subprocess.DEVNULL,
            stdout=self._output,
            stderr=self._output,
        )

    def stop(self, names: Iterable[str], patience: float = 5) -> None:
        processes = [self.processes.pop(name) for name in list(names)]
        for process in processes:
            process.send_signal(signal.SIGTERM)
            process.send_signal(signal.SIGCONT)
        deadline = time.monotonic() + patience
        for process in processes:
            with suppress(subprocess.TimeoutExpired):
                process.wait(max(deadline - time.monotonic(), 0))
            process.send_signal(signal.SIGKILL)
            process.wait()

    def close(self, patience: float = 5) -> None:
        self.stop(self.processes, patience)
        self._watcher.communicate()
