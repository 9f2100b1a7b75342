"""Starts an installation's processes, and stops them all on a signal."""

import fcntl
import hashlib
import http.client
import os
import shutil
import signal
import socket
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from importlib import import_module
from pathlib import Path

import click
from setproctitle import getproctitle

from roles_app.site import cli
from roles_app.site.processes import children, lock_files, ports, private
from roles_app.site.processes.children import Child, ProcessGroup
from roles_app.site.processes.running import ProcessManager
from roles_app.site.settings import deployment

_SHARED_MODULES = (
    *("roles_app.site.http.api", "roles_app.site.http.slow_clients", "uvloop"),
    *("celery.apps.worker", "celery.apps.beat", "celery.bin.celery", "celery.worker.consumer"),
)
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
    _prepare_titles()
    if data_dir:
        deployment.use_private_folder(data_dir)
    os.environ.update(env or {})
    with (
        _until_signal(),
        alone_in(deployment.prepare()),
        _listening(host, port, workers) as listeners,
        _shared_counters(listeners[0].getsockname()[1]),
        _started() as manager,
    ):
        extra = list(set_up() or ()) if set_up else []
        manager.add(children.sweeper(), children.courier(), children.beat())
        _add_web(manager, listeners)
        if on_ready:
            on_ready(deployment.base_url())
        manager.add(*extra)
        manager.watch()


def serve_web(*, host: str, port: int, workers: int | None) -> None:
    """The web processes alone."""
    _prepare_titles()
    deployment.prepare()
    with (
        _until_signal(),
        _listening(host, port, workers) as listeners,
        _shared_counters(listeners[0].getsockname()[1]),
        _started() as manager,
    ):
        _add_web(manager, listeners)
        manager.watch()


def supervise(*wanted: Child) -> None:
    """Background processes alone."""
    _prepare_titles()
    with _until_signal(), _started() as manager:
        manager.add(*wanted)
        click.echo(f"Running: {', '.join(child.name for child in wanted)}")
        manager.watch()


@contextmanager
def _started() -> Iterator[ProcessManager]:
    with ExitStack() as stack:
        stack.enter_context(cli.database(migrate=True))
        servers = [stack.enter_context(use()) for use in (private.postgres, private.redis)]
        _require_usable_redis()
        _load_for_children()
        yield ProcessManager(
            stack.enter_context(closing(ProcessGroup())), list(filter(None, servers))
        )


def _prepare_titles() -> None:
    """So that `ps` tells the forks apart. It must come before the environment is changed."""
    os.environ["SPT_NOENV"] = "1"
    getproctitle()


def _require_usable_redis() -> None:
    from roles_app.site.processes import broker

    try:
        broker.probe()
    except deployment.CannotRun:
        raise
    except Exception:
        return  # People and agents can work without it, and the workers keep trying.


def _load_for_children() -> None:
    """They are forks of this process, and share whatever it has loaded."""
    from django.urls import get_resolver

    from roles_app.site.operations import faults
    from roles_app.site.processes import celery

    get_resolver().url_patterns  # noqa: B018
    celery.app.loader.import_default_modules()
    for name in _SHARED_MODULES:
        import_module(name)
    faults.find(faults.schema)


def _add_web(manager: ProcessManager, listeners: list[socket.socket]) -> None:
    """Returns once the web answers."""
    host, port = listeners[0].getsockname()[:2]
    cores = _cores()
    for number, listener in enumerate(listeners):
        # With spare cores, the kernel must stay free to move a process off a busy one.
        core = cores[number] if len(cores) == len(listeners) else None
        manager.add(children.web(listener, f"web{number + 1}", core))
    while not _answers(_LOOPBACK_OF.get(host, host), port):
        manager.look(0.1)
        for name, deaths in manager.early_deaths.items():
            if deaths >= 3:
                raise deployment.CannotRun(f"{name} cannot start. The cause is logged above.")
    click.echo(f"Handrail is running at {deployment.base_url()}")


@contextmanager
def _shared_counters(port: int) -> Iterator[None]:
    """Whichever web process is scraped must report the requests of all.

    The counters are mapped files, so they are kept in memory: on a full disk, a write to one would
    kill the process with SIGBUS.
    """
    if not deployment.configured("HANDRAIL_METRICS_TOKEN"):
        yield
        return
    memory = Path("/dev/shm" if os.access("/dev/shm", os.W_OK) else tempfile.gettempdir())
    ours = hashlib.sha256(f"{deployment.data_dir()} {port}".encode()).hexdigest()[:16]
    for left_by_a_crash in memory.glob(f"handrail-{ours}-*"):
        shutil.rmtree(left_by_a_crash, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix=f"handrail-{ours}-", dir=memory) as folder:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        yield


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
