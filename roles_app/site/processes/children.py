"""The web, worker and beat processes, and a way to start them so that none outlives its parent."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

DELIVERY_THREADS = 16
_CELERY = ("celery", "--quiet", "--app", "roles_app.site.processes.celery:app")
# It advises a Celery option that `serve` does not have. `doctor --deploy` speaks of root instead.
_ROOT_WARNING = "ignore:You're running the worker with superuser privileges"


@dataclass
class Child:
    name: str
    argv: Sequence[str]
    env: Mapping[str, str] = field(default_factory=dict)
    pass_fds: Sequence[int] = ()
    quiet: bool = False  # drops its stdout


def python(module: str, *arguments: str) -> list[str]:
    # -P: a file in the working directory must not stand in for one of our modules.
    return [sys.executable, "-P", "-m", module, *arguments]


def web(listener: socket.socket, name: str = "web", core: int | None = None) -> Child:
    handle = listener.fileno()
    argv = python("roles_app.site.processes.run_uvicorn", str(handle))
    argv += [] if core is None else [str(core)]
    return Child(name, argv, pass_fds=[handle])


def _worker(name: str, queues: str, *pool: str) -> Child:
    alone = ("--without-gossip", "--without-mingle", "--without-heartbeat")
    identity = ("--hostname", f"{name}-{os.getpid()}@%h", "--queues", queues)
    program, *argv = python(*_CELERY, "worker", *identity, *pool, *alone)
    return Child(name, [program, "-W", _ROOT_WARNING, *argv], quiet=True)


def sweeper(name: str = "sweeper") -> Child:
    """Deadlines have a worker to themselves, so that nothing slow can delay them."""
    return _worker(name, "sweeps", "--pool=solo")


def courier(name: str = "courier") -> Child:
    return _worker(name, "deliveries,chores", "--pool=threads", f"--concurrency={DELIVERY_THREADS}")


def beat(name: str = "beat") -> Child:
    # This scheduler keeps no file, which a crash could damage and two beats would fight over.
    return Child(name, python(*_CELERY, "beat", "--scheduler=celery.beat:Scheduler"))


def environment() -> dict[str, str]:
    """This process's, with what another Python needs in order to run Handrail."""
    env = os.environ | {
        "DJANGO_SETTINGS_MODULE": "roles_app.site.settings.main",
        "PYTHONUNBUFFERED": "1",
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
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        self._watcher = subprocess.Popen(
            ["/bin/sh", "-c", "trap '' HUP INT TERM; read _; kill -s KILL 0"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )

    def start(self, child: Child) -> None:
        self.processes[child.name] = subprocess.Popen(
            child.argv,
            env=environment() | dict(child.env),
            pass_fds=child.pass_fds,
            process_group=self._watcher.pid,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL if child.quiet else self._output,
            stderr=self._output,
        )

    def stop(self, names: Iterable[str], patience: float = 5) -> None:
        processes = [self.processes.pop(name) for name in list(names)]
        for process in processes:
            process.terminate()
            process.send_signal(signal.SIGCONT)
        deadline = time.monotonic() + patience
        for process in processes:
            with suppress(subprocess.TimeoutExpired):
                process.wait(max(deadline - time.monotonic(), 0))
            process.kill()
            process.wait()

    def close(self, patience: float = 5) -> None:
        self.stop(self.processes, patience)
        self._watcher.communicate()
