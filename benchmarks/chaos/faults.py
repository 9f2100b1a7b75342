"""What goes wrong, to processes that this run started."""

import signal
import sys
import time
from collections import Counter
from contextlib import contextmanager, suppress
from functools import partial
from math import inf
from random import Random

import psutil
import redis

from tests.harness import eventually
from tests.harness.faults import full_disk, outsider, read_only_database

_WEBS = ("web", "web2")
_TWICE = ("web", "sweeper", "courier", "beat")
PROCESSES = (*_TWICE, *(f"{name}2" for name in _TWICE), "slack")


@contextmanager
def _locked_rows():
    with outsider() as psql, psql.transaction():
        psql.execute(
            "SELECT FROM handoffs_handoff WHERE status = 'pending' LIMIT 5 FOR UPDATE SKIP LOCKED"
        )
        yield


class Faults:
    def __init__(self, stack, postgres, slack, levers, *, count, seed):
        """`levers` are the database's proxy, the machines' clock and the database's, or None."""
        self.stack, self.postgres, self.count, self.random = stack, postgres, count, Random(seed)
        self.done, self.struck, self.is_stopped = Counter(), 0, False
        self.serving_since = dict.fromkeys(map(stack.url_of, _WEBS), 0.0)
        self.traffic_started = 0.0  # as a share of it all: faults do not run ahead of it
        self.kinds = {f"kill {name}": partial(self._kill, name) for name in (*PROCESSES, "redis")}
        self.kinds |= {
            "crash PostgreSQL": self._crash,
            "empty Redis": self._empty,
            "freeze Redis": self._freeze,
            "cut Slack's sockets": slack.cut_sockets,
        }
        if levers:
            proxy, clock, database_clock = levers
            self.kinds |= {
                "lock rows": partial(self._during, _locked_rows),
                "freeze PostgreSQL": partial(self._during, proxy.frozen),
                "silence connections": proxy.silence,
                "step the machines' clocks": partial(self._step, clock),
                "step the database's clock": partial(self._step, database_clock),
                "fill the disk": partial(self._during, full_disk),
                "fail over to read-only": partial(self._during, read_only_database),
            }

    def run(self):
        """Deals them like cards, so that every kind comes up before any does again.

        It returns once `is_stopped` is set.
        """
        deck = []
        while self.struck < self.count and not self.is_stopped:
            time.sleep(self.random.uniform(0.1, 0.7))
            while self.traffic_started < self.struck / self.count and not self.is_stopped:
                time.sleep(0.05)
            deck = deck or self.random.sample(sorted(self.kinds), len(self.kinds))
            kind = deck.pop()
            print(f"{time.strftime('%X')} fault {self.struck + 1}: {kind}", file=sys.stderr)
            self.kinds[kind]()
            self.done[kind] += 1
            self.struck += 1
            self._revive()
        while not self.is_stopped:
            time.sleep(0.2)
            self._revive()

    def _revive(self):
        """Under `serve`, the process manager would start any that gave up."""
        for name in PROCESSES:
            if not self.stack.is_running(name):
                print(f"{time.strftime('%X')} {name} gave up", file=sys.stderr)
                self.done["restarts of a process that gave up"] += 1
                self.stack.start(name)

    def _last(self):
        """Most faults are brief. One in five outlasts Handrail's timeouts."""
        is_long = self.random.random() < 0.2
        time.sleep(self.random.uniform(4, 7) if is_long else self.random.uniform(0.3, 1.5))

    def _kill(self, name):
        self.stack.kill(name)
        # A starting process leaves its callers waiting, so a load balancer would pass over it.
        if url := name in _WEBS and self.stack.url_of(name):
            self.serving_since[url] = inf
        time.sleep(self.random.uniform(0, 0.5))
        self.stack.start(name)
        if url:
            self.serving_since[url] = time.time()

    def _crash(self):
        """SIGKILL to every one of its processes, so it must recover from its log."""
        postmaster = psutil.Process(self.postgres.pid)
        postmaster.suspend()  # or it could start another while they are listed
        for process in (*postmaster.children(), postmaster):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        eventually(lambda: not self.postgres.running)
        self.postgres.start()

    def _during(self, fault):
        with fault():
            self._last()

    def _step(self, clock):
        """It stays stepped. A receiver would refuse a webhook that is signed 5 minutes out."""
        clock.step_to(self.random.choice([-1, 1]) * self.random.randint(50, 250))
        time.sleep(4)  # until a running process has noticed, a new one would take the new time

    def _empty(self):
        with redis.Redis(unix_socket_path=str(self.stack.redis.socket)) as broker:
            broker.flushall()

    def _freeze(self):
        self.stack.signal("redis", signal.SIGSTOP)
        self._last()
        self.stack.signal("redis", signal.SIGCONT)
