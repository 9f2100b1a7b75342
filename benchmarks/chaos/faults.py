"""What goes wrong, to processes that this run started."""

import signal
import sys
import time
from collections import Counter
from contextlib import contextmanager, suppress
from random import Random

import psutil
import redis

from tests.harness import eventually
from tests.harness.faults import full_disk, outsider, read_only_database

PROCESSES = ("web", "web2", "sweeper", "sweeper2", "courier", "courier2", "beat", "beat2")


@contextmanager
def _locked_rows():
    with outsider() as psql, psql.transaction():
        psql.execute(
            "SELECT FROM handoffs_handoff WHERE status = 'pending' LIMIT 5 FOR UPDATE SKIP LOCKED"
        )
        yield


class Faults:
    def __init__(self, stack, postgres, seed, *, proxy, clock, database_clock, crashes_only):
        self.crashes_only = crashes_only
        self.proxy, self.clock, self.database_clock = proxy, clock, database_clock
        self.stack, self.postgres, self.random = stack, postgres, Random(seed)
        self.done, self.struck = Counter(), 0
        self.leash = 0.0  # the share of the traffic that has started: faults do not run ahead of it

    def run(self, count):
        """Deals them like cards, so that every kind comes up before any does again."""
        kinds = {
            f"kill {name}": lambda name=name: self._kill(name) for name in (*PROCESSES, "redis")
        }
        kinds |= {
            "crash PostgreSQL": self._crash,
            "empty Redis": self._empty,
            "freeze Redis": self._freeze,
        }
        slow = {
            "lock rows": lambda: self._during(_locked_rows()),
            "freeze PostgreSQL": lambda: self._during(self.proxy.frozen()),
            "silence connections": self.proxy.silence,
            "step the machines' clocks": lambda: self._step(self.clock),
            "step the database's clock": lambda: self._step(self.database_clock),
            "fill the disk": lambda: self._during(full_disk()),
            "fail over to read-only": lambda: self._during(read_only_database()),
        }
        kinds |= {} if self.crashes_only else slow
        deck = []
        for _ in range(count):
            deck = deck or self.random.sample(sorted(kinds), len(kinds))
            eventually(lambda: self.leash >= self.struck / count, timeout=600)
            time.sleep(self.random.uniform(0.1, 1.5))
            kind = deck.pop()
            print(f"{time.strftime('%X')} fault {self.struck + 1}: {kind}", file=sys.stderr)
            kinds[kind]()
            self.done[kind] += 1
            self.struck += 1
            # Under `serve`, the process manager would start any that gave up.
            self.done["restarts of a process that gave up"] += sum(
                not self.stack.is_running(name) for name in PROCESSES
            )
            self.stack.start(*PROCESSES)

    def _kill(self, name):
        self.stack.kill(name)
        time.sleep(self.random.uniform(0, 0.5))
        self.stack.start(name)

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
        with fault:
            time.sleep(self.random.uniform(2, 7))

    def _step(self, clock):
        """It stays stepped. A receiver would refuse a webhook that is signed 5 minutes out."""
        clock.step_to(self.random.choice([-1, 1]) * self.random.randint(50, 250))
        time.sleep(4)  # until a running process has noticed, a new one would take the new time

    def _empty(self):
        with redis.Redis(unix_socket_path=str(self.stack.redis.socket)) as broker:
            broker.flushall()

    def _freeze(self):
        self.stack.signal("redis", signal.SIGSTOP)
        time.sleep(self.random.uniform(1, 7))
        self.stack.signal("redis", signal.SIGCONT)
