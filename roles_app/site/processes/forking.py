"""Runs `python -m MODULE` as a fork of this process, so that both share the code that is loaded.

That saves about 70 MiB a process. Only Linux's system libraries are safe to use after a fork.
"""

import gc
import os
import runpy
import signal
import subprocess
import sys
import time
import traceback
from collections.abc import Collection, Mapping, Sequence
from typing import NoReturn

IS_SAFE = sys.platform == "linux"
_STOPPING = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP}


class Fork:
    """Has what a ProcessGroup needs of a Popen. Close database connections before making one."""

    def __init__(
        self, argv: Sequence[str], env: Mapping[str, str], keep: Collection[int], group: int
    ) -> None:
        self.returncode: int | None = None
        sys.stdout.flush()
        sys.stderr.flush()
        gc.freeze()  # A collection writes to each object that it visits, which copies its page.
        # Until it has its own handlers, a signal would run this process's in the child.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, _STOPPING)
        try:
            self.pid = os.fork()
            if self.pid == 0:
                _become(argv, env, keep, group)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def poll(self) -> int | None:
        if self.returncode is None:
            pid, status = os.waitpid(self.pid, os.WNOHANG)
            self.returncode = os.waitstatus_to_exitcode(status) if pid else None
        return self.returncode

    def wait(self, timeout: float = float("inf")) -> int:
        deadline = time.monotonic() + timeout
        while (code := self.poll()) is None:
            if time.monotonic() > deadline:
                raise subprocess.TimeoutExpired(str(self.pid), timeout)
            time.sleep(0.01)
        return code

    def send_signal(self, sign: int) -> None:
        if self.poll() is None:
            os.kill(self.pid, sign)


def _become(
    argv: Sequence[str], env: Mapping[str, str], keep: Collection[int], group: int
) -> NoReturn:
    """It never returns, because the frames above it would stop the parent's servers."""
    code = 1
    try:
        os.setpgid(0, group)
        # The parent's locks and pipes must end with the parent. Python objects still hold those
        # numbers, so they are pointed at /dev/null and not freed for reuse.
        null = os.open(os.devnull, os.O_RDWR)
        for handle in set(map(int, os.listdir("/proc/self/fd"))) - {1, 2, null, *keep}:
            os.dup2(null, handle, inheritable=False)
        for sign in _STOPPING:
            if signal.getsignal(sign) != signal.SIG_IGN:
                signal.signal(sign, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOPPING)
        os.environ.update(env)
        sys.argv = list(argv[argv.index("-m") + 1 :])
        try:
            runpy.run_module(sys.argv[0], run_name="__main__")
            code = 0
        except SystemExit as ending:
            code = ending.code if isinstance(ending.code, int) else bool(ending.code)
        # As Python does on its way out: jobs on threads get to finish.
        sys.modules["threading"]._shutdown()
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(code)
