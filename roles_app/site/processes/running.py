"""Keeps a machine's processes running: restarts any that dies or hangs, and says why."""

import logging
import os
import signal
import socket
import time
from collections import Counter
from contextlib import suppress
from dataclasses import replace

from roles_app.site.processes import forking, on_demand, private, watchdog
from roles_app.site.processes.children import Child, ProcessGroup
from roles_app.site.processes.shared import Server
from roles_app.site.settings import deployment

log = logging.getLogger(__name__)

ROUND_SECONDS = 0.5
HUNG_SECONDS = 20
_STARTING_SECONDS = 100  # more, for a process that has yet to report
_STEADY_SECONDS = 10
_LONGEST_PAUSE = 10
_PING_ROUNDS = 10


class ProcessManager:
    def __init__(self, group: ProcessGroup, servers: list[Server]) -> None:
        self._group = group
        self._servers = servers
        self._children: dict[str, Child] = {}
        self._pipes: dict[str, int] = {}
        self._asks: dict[str, int] = {}  # a pipe for each process that starts on demand
        # Counted in rounds, so that a pause of the whole machine is nobody's silence.
        self._silence: dict[str, float] = {}
        self._rounds = 0
        self._hung: set[str] = set()
        self._started_at: dict[str, float] = {}
        self._due: dict[str, float] = {}
        self._ending: dict[str, str] = {}
        # This process must never wait for the database, so a child raises the servers' alerts.
        self._news_out, self._news_in = os.pipe()
        for end in (self._news_out, self._news_in):
            os.set_blocking(end, False)
        self.early_deaths: Counter[str] = Counter()

    def add(self, *new: Child) -> None:
        from roles_app.site.operations import monitor

        for child in new:
            if child.is_ours and not self._pipes:
                env = {**child.env, monitor.LOOKS: str(self._news_out)}
                child = replace(child, env=env, pass_fds=[*child.pass_fds, self._news_out])
            if wanted := child.may_ask_for:
                self._children[wanted.name] = wanted
                self._asks[wanted.name], asking = os.pipe()
                for end in (self._asks[wanted.name], asking):
                    os.set_blocking(end, False)
                env = {**child.env, on_demand.VARIABLE: str(asking)}
                child = replace(child, env=env, pass_fds=[*child.pass_fds, asking])
            self._children[child.name] = child
            self._start(child.name)

    def watch(self) -> None:
        from django.db import connections

        connections.close_all()
        while True:
            self.look()

    def look(self, pause: float = ROUND_SECONDS) -> None:
        self._rounds += 1
        for server in self._servers:
            self._keep_server(server)
        for name, pipe in self._asks.items():
            if _has_reported(pipe) and name not in self._group.processes:
                self._start(name)
        for name, process in list(self._group.processes.items()):
            if (code := process.poll()) is not None:
                if code == 0 and name in self._asks:  # It is no longer needed.
                    del self._group.processes[name]
                elif self._is_due(name, _ending(code)):
                    self._start(name)
            elif name in self._pipes and self._is_silent(
                name, _has_reported(self._pipes[name]), pause
            ):
                process.send_signal(signal.SIGKILL)
        time.sleep(pause)

    def _start(self, name: str) -> None:
        from django.db import connections

        from roles_app.site.operations import monitor

        self._started_at[name] = time.monotonic()
        child = self._children[name]
        if not child.is_ours:
            self._group.start(child)
            return
        if name in self._pipes:
            os.close(self._pipes[name])
        self._pipes[name], write_end = os.pipe()
        os.set_blocking(self._pipes[name], False)
        self._silence[name] = -_STARTING_SECONDS
        env = {**child.env, watchdog.VARIABLE: str(write_end)}
        if ending := self._ending.pop(name, None):
            env[monitor.RESTARTED] = _restarted(name, ending)
        connections.close_all()
        try:
            child = replace(child, env=env, pass_fds=[*child.pass_fds, write_end])
            self._group.start(child, fork=forking.IS_SAFE)
        finally:
            os.close(write_end)

    def _keep_server(self, server: Server) -> None:
        name = server.title
        if server.running:
            # Redis holds nothing. A silent PostgreSQL may only be waiting for its disk.
            if isinstance(server, private.Redis) and self._rounds % _PING_ROUNDS == 0:
                seconds = _PING_ROUNDS * ROUND_SECONDS
                if self._is_silent(name, server.answers_ping(), seconds):
                    with suppress(ProcessLookupError):
                        os.kill(server.pid, signal.SIGKILL)
        elif self._is_due(name, f"has stopped (see {server.log})"):
            self._started_at[name] = time.monotonic()
            try:
                server.start()
            except (deployment.CannotRun, OSError) as error:
                log.error("%s", error)
            else:
                with suppress(BlockingIOError):
                    os.write(self._news_in, f"{_restarted(name, self._ending[name])}\n".encode())

    def _is_silent(self, name: str, was_heard: bool, seconds: float) -> bool:
        self._silence[name] = 0 if was_heard else self._silence.get(name, 0) + seconds
        if self._silence[name] < HUNG_SECONDS:
            return False
        self._silence[name] = 0
        self._hung.add(name)
        return True

    def _is_due(self, name: str, ending: str) -> bool:
        """Whether to start a dead process now. One that keeps dying waits longer each time."""
        now = time.monotonic()
        if name not in self._due:
            early = now - self._started_at.get(name, -_STEADY_SECONDS) < _STEADY_SECONDS
            deaths = self.early_deaths[name] = self.early_deaths[name] + 1 if early else 0
            self._due[name] = now + min(max(deaths - 1, 0), _LONGEST_PAUSE)
            self._ending[name] = f"was hung for {HUNG_SECONDS} s" if name in self._hung else ending
            self._hung.discard(name)
            log.warning("%s %s, and will be started again.", name, self._ending[name])
        if now < self._due[name]:
            return False
        del self._due[name]
        return True


def _has_reported(pipe: int) -> bool:
    try:
        return bool(os.read(pipe, 4096))
    except BlockingIOError:
        return False


def _restarted(name: str, ending: str) -> str:
    return f"{name} on {socket.gethostname()} {ending}, and was restarted."


def _ending(code: int) -> str:
    if code >= 0:
        return f"ended with status {code}"
    hint = " (as when memory runs out)" if -code == signal.SIGKILL else ""
    with suppress(ValueError):
        return f"was killed by {signal.Signals(-code).name}{hint}"
    return f"was killed by signal {-code}"
