"""What goes wrong, to processes that this run started."""

import signal
import sys
import time
from collections import Counter
from contextlib import suppress
from random import Random

import psutil
import redis

from tests.harness import eventually

PROCESSES = ("web", "web2", "sweeper", "sweeper2", "courier", "courier2", "beat", "beat2")


class Faults:
    def __init__(self, stack, postgres, seed):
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
            # Under `serve`, the supervisor would start any that gave up.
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

    def _empty(self):
        with redis.Redis(unix_socket_path=str(self.stack.redis.socket)) as broker:
            broker.flushall()

    def _freeze(self):
        self.stack.signal("redis", signal.SIGSTOP)
        time.sleep(self.random.uniform(1, 7))
        self.stack.signal("redis", signal.SIGCONT)
