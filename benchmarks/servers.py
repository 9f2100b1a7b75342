"""Starts Handrail or DBOS on a new database of one shared PostgreSQL."""

import json
import os
import subprocess
import time
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import httpx2
import psutil
import psycopg

from roles_app.site.processes import children, private
from tests.harness import eventually, folders, free_port

SPEC = Path(__file__).with_name("spec.yaml")


class Cluster:
    """A private PostgreSQL, set up as `serve` sets up its own: fsync is on."""

    def __init__(self, folder):
        self.folder, self.server, self._numbers = folder, private.Postgres(folder), count()

    @classmethod
    @contextmanager
    def started(cls):
        cluster = cls(folders.make())
        try:
            with cluster.server.used():
                yield cluster
        finally:
            folders.remove(cluster.folder)

    def url(self, name):
        return f"postgresql://handrail@/{name}?host={self.server.socket.parent}"

    def sql(self, statement, name="handrail"):
        with psycopg.connect(self.url(name), autocommit=True) as link:
            cursor = link.execute(statement)
            return cursor.fetchone()[0] if cursor.description else None

    @contextmanager
    def database(self):
        name = f"bench{next(self._numbers)}"
        self.sql(f"CREATE DATABASE {name}")
        self.sql("CHECKPOINT")
        yield name
        self.sql(f"DROP DATABASE {name} WITH (FORCE)")


@dataclass
class Running:
    url: str
    pid: int

    def processes(self):
        root = psutil.Process(self.pid)
        return [root, *root.children(recursive=True)]

    def memory_kib(self):
        """Proportional set size, so that shared pages count once."""
        return sum(process.memory_full_info().pss for process in self.processes()) / 1024


def cpu_seconds(pid):
    """Of a process and all below it, living or not."""
    root, total = psutil.Process(pid), 0.0
    for process in (root, *root.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


@contextmanager
def _serving(argv, env, probe, *, patience=180, settle=3):
    port = free_port()
    with closing(children.ProcessGroup(subprocess.DEVNULL)) as group:
        group.start(children.Child("server", [*argv, "--port", str(port)], env))
        process, url = group.processes["server"], f"http://127.0.0.1:{port}"

        def ready():
            if process.poll() is not None:
                raise RuntimeError(f"{' '.join(argv)} did not start.")
            with suppress(httpx2.TransportError):
                return httpx2.get(url + probe, trust_env=False).is_success

        eventually(ready, timeout=patience)
        time.sleep(settle)  # for the slowest of its processes
        yield Running(url, process.pid)


class Installation:
    """Handrail as it is shipped, driven only by its commands."""

    def __init__(self, cluster, name):
        self.cluster, self.name = cluster, name
        self.env = {
            "HANDRAIL_DATABASE_URL": cluster.url(name),
            "HANDRAIL_DATA_DIR": str(cluster.folder / name),
            "HANDRAIL_REDIS_URL": "",
            "HANDRAIL_BASE_URL": "",
        }

    def python(self, module, *arguments, input=None):
        argv = children.python(module, *map(str, arguments))
        done = subprocess.run(
            argv, env=children.environment() | self.env, input=input, capture_output=True, text=True
        )
        if done.returncode:
            raise RuntimeError(f"{module} {arguments} failed: {done.stderr}")
        return done.stdout.strip()

    def command(self, *arguments, input=None):
        return self.python("roles_app.site", *arguments, input=input)

    def sql(self, statement):
        return self.cluster.sql(statement, self.name)

    def set_up(self):
        self.command("apply", SPEC)
        self.command("user", "add", "reviewer@example.org", "--team", "reviewers")
        self.key = self.command("agent", "add", "bot", "--workflow", "bench").split()[0]
        self.token = self.command("token", "add", "reviewer@example.org")

    def serving(self, **options):
        return _serving(children.python("roles_app.site", "serve"), self.env, "/readyz", **options)


@contextmanager
def dbos(cluster, name, *, workers, threads):
    setting = {"url": cluster.url(name), "workers": workers, "threads": threads}
    options = f"--workers {workers} --log-level error --timeout-keep-alive 600".split()
    argv = children.python("uvicorn", "benchmarks.dbos_peer:app", *options)
    for variable in [each for each in os.environ if each.startswith(("DBOS", "OTEL"))]:
        del os.environ[variable]
    with _serving(argv, {"PEER_SETTING": json.dumps(setting)}, "/pending") as server:
        # Its many threads run faster when each process keeps to one core.
        cores = sorted(os.sched_getaffinity(0))
        busy = [process for process in server.processes() if process.num_threads() > 3]
        for number, process in enumerate(busy):
            for thread in process.threads():
                os.sched_setaffinity(thread.id, {cores[number % len(cores)]})
        yield server
        for process in server.processes():
            process.kill()  # it would wait for its parked workflows
