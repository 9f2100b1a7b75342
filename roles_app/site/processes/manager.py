"""Runs an installation's processes, starts again any that dies, and stops them all on a signal."""

import fcntl
import http.client
import logging
import os
import shutil
import signal
import socket
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import click

from roles_app.site import cli
from roles_app.site.processes import children, lock_files, ports, private
from roles_app.site.processes.children import Child, ProcessGroup
from roles_app.site.processes.shared import Server
from roles_app.site.settings import deployment

log = logging.getLogger(__name__)

_STEADY_SECONDS = 10
_LONGEST_PAUSE = 10
_LOOPBACK_OF = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def _cores() -> list[int]:
    """Those that this process may use, where the system says."""
    return sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []


def default_workers() -> int:
    return min(len(_cores()) or os.cpu_count() or 1, 4)


def serve(
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    workers: int | None = None,
    data_dir: Path | None = None,
    env: Mapping[str, str] | None = None,
    set_up: Callable[[], Iterable[Child] | None] | None = None,
    on_ready: Callable[[str], None] | None = None,
) -> None:
    """Runs everything until SIGTERM or Ctrl-C. Call it before Django is set up.

    With `data_dir`, configured servers, keys and address are ignored. `env` reaches this process
    and its children. `set_up` runs after migrating, and the children that it returns start once
    the web answers. `on_ready` is then called with the base URL.
    """
    if data_dir:
        deployment.use_private_folder(data_dir)
    os.environ.update(env or {})
    with (
        _until_signal(),
        alone_in(deployment.prepare()),
        _listening(host, port, workers) as listeners,
        ProcessManager.started() as manager,
    ):
        extra = list(set_up() or ()) if set_up else []
        manager.add(children.sweeper(), children.courier(), children.beat())
        manager.add_web(listeners)
        if on_ready:
            on_ready(deployment.base_url())
        manager.add(*extra)
        manager.watch()


def serve_web(*, host: str, port: int, workers: int | None) -> None:
    """The web processes alone."""
    deployment.prepare()
    with (
        _until_signal(),
        _listening(host, port, workers) as listeners,
        ProcessManager.started() as manager,
    ):
        manager.add_web(listeners)
        manager.watch()


def supervise(*wanted: Child) -> None:
    """Background processes alone."""
    with _until_signal(), ProcessManager.started() as manager:
        manager.add(*wanted)
        click.echo(f"Running: {', '.join(child.name for child in wanted)}")
        manager.watch()


class ProcessManager:
    def __init__(self, group: ProcessGroup, servers: list[Server]) -> None:
        self._group = group
        self._servers = servers
        self._children: dict[str, Child] = {}
        self._started_at: dict[str, float] = {}
        self._early_deaths: dict[str, int] = {}
        self._due: dict[str, float] = {}

    @classmethod
    @contextmanager
    def started(cls) -> Iterator["ProcessManager"]:
        with ExitStack() as stack:
            stack.enter_context(cli.database(migrate=True))
            servers = [stack.enter_context(use()) for use in (private.postgres, private.redis)]
            yield cls(stack.enter_context(closing(ProcessGroup())), list(filter(None, servers)))

    def add(self, *new: Child) -> None:
        for child in new:
            self._children[child.name] = child
            self._start(child.name)

    def add_web(self, listeners: list[socket.socket]) -> None:
        """Returns once the web answers."""
        host, port = listeners[0].getsockname()[:2]
        env = _shared_counters(port)
        cores = _cores()
        for number, listener in enumerate(listeners):
            # With spare cores, the kernel must stay free to move a process off a busy one.
            core = cores[number] if len(cores) == len(listeners) else None
            self.add(replace(children.web(listener, f"web{number + 1}", core), env=env))
        while not _answers(_LOOPBACK_OF.get(host, host), port):
            self._revive()
            for name, deaths in self._early_deaths.items():
                if deaths >= 3:
                    raise deployment.CannotRun(f"{name} cannot start. Its last words are above.")
            time.sleep(0.1)
        click.echo(f"Handrail is running at {deployment.base_url()}")

    def watch(self) -> None:
        from django.db import connections

        connections.close_all()
        while True:
            self._revive()
            time.sleep(0.2)

    def _start(self, name: str) -> None:
        self._started_at[name] = time.monotonic()
        self._group.start(self._children[name])

    def _revive(self) -> None:
        for server in self._servers:
            if not server.running and self._is_due(server.title):
                self._started_at[server.title] = time.monotonic()
                try:
                    server.start()
                except deployment.CannotRun as error:
                    log.error("%s", error)
        for name, process in list(self._group.processes.items()):
            if process.poll() is not None and self._is_due(name):
                self._start(name)

    def _is_due(self, name: str) -> bool:
        """Whether to start a dead process now. One that keeps dying waits longer each time."""
        now = time.monotonic()
        if name not in self._due:
            early = now - self._started_at.get(name, -_STEADY_SECONDS) < _STEADY_SECONDS
            deaths = self._early_deaths[name] = self._early_deaths.get(name, 0) + 1 if early else 0
            self._due[name] = now + min(max(deaths - 1, 0), _LONGEST_PAUSE)
            log.warning("%s has stopped, and will be started again.", name)
        if now < self._due[name]:
            return False
        del self._due[name]
        return True


def _shared_counters(port: int) -> dict[str, str]:
    """Whichever web process is scraped must report the requests of all."""
    if not deployment.configured("HANDRAIL_METRICS_TOKEN"):
        return {}
    folder = deployment.data_dir() / "metrics" / str(port)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return {"PROMETHEUS_MULTIPROC_DIR": str(folder)}


def _answers(host: str, port: int) -> bool:
    with closing(http.client.HTTPConnection(host, port, timeout=1)) as connection:
        try:
            connection.request("GET", "/healthz", headers={"Host": "localhost"})
            return connection.getresponse().status == 200
        except (OSError, http.client.HTTPException):
            return False


@contextmanager
def _listening(host: str, port: int, workers: int | None) -> Iterator[list[socket.socket]]:
    """Takes the port, and settles the address in links."""
    with ExitStack() as stack:
        listeners = ports.listen(host, port, workers or default_workers())
        for listener in listeners:
            stack.callback(listener.close)
        if not deployment.configured("HANDRAIL_BASE_URL"):
            name = _LOOPBACK_OF.get(host, host)
            if name != host:
                click.echo(
                    "For other machines, set HANDRAIL_BASE_URL to their address for this one.",
                    err=True,
                )
            name = f"[{name}]" if ":" in name else name
            os.environ["HANDRAIL_BASE_URL"] = f"http://{name}:{listeners[0].getsockname()[1]}"
        deployment.keep_address(deployment.base_url())
        yield listeners


@contextmanager
def alone_in(folder: Path) -> Iterator[None]:
    """Refuses while a `serve` is using the data folder, and keeps another out."""
    with ExitStack() as stack:
        try:
            stack.enter_context(
                lock_files.locked(folder / "serve.lock", fcntl.LOCK_EX | fcntl.LOCK_NB)
            )
        except BlockingIOError:
            raise deployment.CannotRun(
                f"Handrail is already running on the data folder {folder}. "
                "Stop it, or set HANDRAIL_DATA_DIR to another folder."
            ) from None
        yield


@contextmanager
def _until_signal() -> Iterator[None]:
    signals = [signal.SIGTERM, signal.SIGINT]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup asks that it be ignored.
        signals.append(signal.SIGHUP)

    def stop(*_: object) -> None:
        for each in signals:
            signal.signal(each, lambda *_: None)  # A second one must not cut the shutdown short.
        raise KeyboardInterrupt

    for each in signals:
        signal.signal(each, stop)
    with suppress(KeyboardInterrupt):
        yield
