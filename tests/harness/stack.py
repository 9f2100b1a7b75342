"""Real web, worker and beat processes, with a Redis of their own, on the test database."""

import os
import signal
import socket
from contextlib import ExitStack
from dataclasses import replace

import httpx2
import redis

from handoffs import db
from roles_app.site.processes import children, private
from tests.harness import folders
from tests.harness.polling import eventually

EVERYTHING = ("web", "sweeper", "courier", "beat")


class Stack:
    """A process's name is its kind, or its kind and a number: `beat`, `beat2`, `web2`.

    Web processes have a port each, which they keep when restarted. `redis` may be named too.
    """

    def __init__(self, processes=EVERYTHING, env=None):
        self._wanted = processes
        self._ports = {}
        self.env = {name: str(value) for name, value in (env or {}).items()}

    def __enter__(self):
        with ExitStack() as self._exit:
            folder = folders.make()
            self._exit.callback(folders.remove, folder)
            self.redis = private.Redis(folder)
            self._exit.enter_context(self.redis.used())
            self._log = folder / "output.log"
            self._group = children.ProcessGroup(self._exit.enter_context(self._log.open("ab")))
            self._exit.callback(self._group.close, patience=0)
            self.url = self.url_of("web")
            self.env = {"HANDRAIL_BASE_URL": self.url, "DJANGO_ALLOW_ASYNC_UNSAFE": "", **self.env}
            self.env.setdefault("HANDRAIL_REDIS_URL", self.redis.url)
            self.start(*self._wanted)
            self._exit = self._exit.pop_all()
        return self

    def __exit__(self, *error):
        self._exit.close()

    def url_of(self, name):
        if name not in self._ports:
            # Bound but not listening: the port stays ours, and refuses while no process serves it.
            holder = self._ports[name] = self._exit.enter_context(socket.socket())
            holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
            holder.bind(("127.0.0.1", 0))
        return f"http://127.0.0.1:{self._ports[name].getsockname()[1]}"

    def client(self, key=None, **options):
        """An httpx2 client for paths such as `/api/v1/handoffs`."""
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        headers |= options.pop("headers", {})
        options = {"base_url": self.url, "timeout": 90, "trust_env": False, **options}
        client = httpx2.Client(headers=headers, **options)
        self._exit.callback(client.close)
        return client

    def output(self):
        """All that the processes have printed."""
        return self._log.read_text(errors="replace")

    def pid(self, name):
        return self.redis.pid if name == "redis" else self._group.processes[name].pid

    def is_running(self, name):
        if name == "redis":
            return self.redis.running
        process = self._group.processes.get(name)
        return process is not None and process.poll() is None

    def start(self, *names):
        """Starts those that are not running, and waits until web processes answer."""
        names = [name for name in names if not self.is_running(name)]
        for name in names:
            if name == "redis":
                self.redis.start()
            else:
                self._launch(name)
        for name in names:
            if name.startswith("web"):
                eventually(lambda name=name: self._answers(name), timeout=120)

    def stop(self, *names):
        """SIGTERM."""
        self._group.stop(names)

    def kill(self, *names):
        """SIGKILL. Callers of a dead web process are refused, as if its machine had gone."""
        for name in names:
            self.signal(name, signal.SIGKILL)
            eventually(lambda name=name: not self.is_running(name))

    def restart(self, *names):
        self.kill(*names)
        self.start(*names)

    def signal(self, name, sign):
        """SIGSTOP freezes a process, and SIGCONT thaws it."""
        os.kill(self.pid(name), sign)

    def wait_for_sweep(self):
        """Returns once a worker has swept this test's database."""
        eventually(lambda: self._get("web", "/readyz") == 200, timeout=120)

    def wake(self):
        """Starts the workers and beat, or brings them back from `rest`."""
        self.start(*EVERYTHING)
        self.signal("beat", signal.SIGCONT)

    def rest(self):
        """Stops the ticks, so that the workers idle: that costs far less than a new start."""
        if self.is_running("beat"):
            self.signal("beat", signal.SIGSTOP)
        self.start("redis")
        self.signal("redis", signal.SIGCONT)
        with redis.Redis(unix_socket_path=str(self.redis.socket), socket_timeout=10) as broker:
            broker.delete("sweeps", "chores")
        # A courier that listens for webhooks needs no tick, except to come back from this.
        db.drop_dead_connection()
        db.unprepared(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
            " WHERE application_name = %(name)s",
            {"name": f"courier of {self.url}"},
        )

    def _launch(self, name):
        kind = name.rstrip("0123456789")
        if kind != "web":
            env = self.env | {"PGAPPNAME": f"{kind} of {self.url}"}
            self._group.start(replace(getattr(children, kind)(name), env=env))
            return
        self.url_of(name)
        with socket.create_server(self._ports[name].getsockname(), reuse_port=True) as listener:
            self._group.start(replace(children.web(listener, name), env=self.env))

    def _answers(self, name):
        if not self.is_running(name):
            raise RuntimeError(f"{name} did not start:\n{self.output()}")
        return self._get(name, "/healthz") is not None

    def _get(self, name, path):
        try:
            return httpx2.get(self.url_of(name) + path, timeout=2, trust_env=False).status_code
        except httpx2.TransportError:
            return None
