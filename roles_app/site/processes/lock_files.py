"""File locks that say whether a private server runs, and whether anyone still uses it.

The kernel frees a lock however its holder ends, so neither answer goes stale after `kill -9`:

- `NAME.alive` holds the server's pid. The server and its children inherit the lock on it.
- `NAME.users` is locked, shared, by every command that uses the server.

Run as a script, this waits until the last user has gone and then stops the server. It imports
only the standard library, to stay small.
"""

import fcntl
import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def locked(path: Path, how: int = fcntl.LOCK_EX) -> Iterator[int]:
    handle = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(handle, how)
        yield handle
    finally:
        os.close(handle)


def is_held(path: Path) -> bool:
    try:
        with path.open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


def stop(alive: Path) -> None:
    # To PostgreSQL these mean a fast shutdown and an immediate one, which loses nothing either.
    for sign, patience in ((signal.SIGINT, 60), (signal.SIGQUIT, 10)):
        if not is_held(alive):
            return
        with suppress(ProcessLookupError, ValueError):
            pid = int(alive.read_text())
            os.kill(pid, sign)
            os.kill(pid, signal.SIGCONT)
        deadline = time.monotonic() + patience
        while is_held(alive) and time.monotonic() < deadline:
            time.sleep(0.01)


if __name__ == "__main__":
    with suppress(FileNotFoundError), open(sys.argv[1]) as users:
        fcntl.flock(users, fcntl.LOCK_EX)
        stop(Path(sys.argv[1]).with_suffix(".alive"))
