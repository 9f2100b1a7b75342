"""A private server that any number of commands share: the first starts it, the last stops it."""

import fcntl
import os
import pwd
import shutil
import socket
import subprocess
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from roles_app.site.processes import lock_files
from roles_app.site.settings import deployment

# Recovery after a crash replays up to `max_wal_size`.
_START_SECONDS = 600


class Account:
    """Whom a server runs as, and how it reaches its folders.

    PostgreSQL refuses to run as root, so under root the servers run as the user `handrail`, or
    else `nobody`. They are handed their own folders already open, which spares opening the data
    folder and those above it to that user.
    """

    def __init__(self, run: Path) -> None:
        self.handles: list[int] = []
        self.ids: tuple[int, int] | None = None
        if os.geteuid() != 0:
            return
        if run.exists() and run.stat().st_uid != 0:
            self.ids = (run.stat().st_uid, run.stat().st_gid)
        else:
            try:
                user = pwd.getpwnam("handrail")
            except KeyError:
                user = pwd.getpwnam("nobody")
            self.ids = (user.pw_uid, user.pw_gid)

    def own(self, folder: Path) -> str:
        """Makes the folder if it is missing, and returns the server's path to it."""
        folder.mkdir(mode=0o700, exist_ok=True)
        if self.ids is None:
            return str(folder)
        if folder.stat().st_uid == 0:  # It is new, or root copied it here.
            for path in (*folder.rglob("*"), folder):
                os.chown(path, *self.ids, follow_symlinks=False)
        if sys.platform != "linux":
            return str(folder)
        self.handles.append(os.open(folder, os.O_RDONLY))
        return f"/proc/self/fd/{self.handles[-1]}"

    def start(self, argv: list[str], *keep: int, **streams: Any) -> subprocess.Popen[bytes]:
        if self.ids:
            streams |= {"user": self.ids[0], "group": self.ids[1], "extra_groups": []}
        try:
            return subprocess.Popen(
                argv,
                cwd="/",
                env={"PATH": os.defpath, "LC_ALL": "C"},
                pass_fds=[*self.handles, *keep],
                start_new_session=True,
                stderr=subprocess.STDOUT,
                **streams,
            )
        except PermissionError as error:
            raise deployment.CannotRun(
                f"The servers' user may not run {argv[0]}. "
                "Set HANDRAIL_CACHE_DIR to a folder that every user may read."
            ) from error

    def close(self) -> None:
        while self.handles:
            os.close(self.handles.pop())


class Server(ABC):
    name: str
    title: str
    socket_name: str

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.socket = deployment.socket_dir(folder) / self.socket_name
        self.log = folder / "logs" / f"{self.name}.log"
        self._alive, self._users, self._starting = (
            folder / "locks" / f"{self.name}.{lock}" for lock in ("alive", "users", "starting")
        )
        self._started: list[subprocess.Popen[bytes]] = []

    @abstractmethod
    def prepare(self, account: Account, sockets: str) -> list[str]:
        """Readies the server's files, while it is not running, and returns its command line."""

    def answers(self) -> bool:
        with socket.socket(socket.AF_UNIX) as probe:
            probe.settimeout(1)
            return probe.connect_ex(str(self.socket)) == 0

    @property
    def pid(self) -> int:
        return int(self._alive.read_text())

    @property
    def running(self) -> bool:
        return lock_files.is_held(self._alive)

    @contextmanager
    def used(self) -> Iterator[None]:
        for name in ("locks", "logs"):
            (self.folder / name).mkdir(mode=0o700, exist_ok=True)
        try:
            with lock_files.locked(self._users, fcntl.LOCK_SH):
                self.start()
                yield
        finally:
            self._leave()

    def start(self) -> None:
        """Returns once the server answers, having started it if nobody else has."""
        with lock_files.locked(self._starting):
            self._link_sockets()
            process = None
            deadline = time.monotonic() + _START_SECONDS
            while not (self.running and self.answers()):
                if (process and process.poll() is not None) or time.monotonic() > deadline:
                    raise deployment.CannotRun(f"{self.title} did not start: {self._why()}")
                if not process and not self.running:
                    process = self._launch()
                time.sleep(0.02)

    def _why(self) -> str:
        if shutil.disk_usage(self.folder).free < 2**24:  # Its log could not be written either.
            return f"the disk of {self.folder} is full. Make room."
        lines = self.log.read_text(errors="replace").strip().splitlines()[-10:] or [""]
        fatal = [line for line in lines if "FATAL" in line or "PANIC" in line]
        return f"{(fatal or lines)[-1]} (see {self.log})."

    def _launch(self) -> subprocess.Popen[bytes]:
        run = self.folder / "run"
        account = Account(run)
        try:
            sockets = account.own(run)
            argv = self.prepare(account, sockets if account.handles else str(self.socket.parent))
            with lock_files.locked(self._alive) as alive, self.log.open("ab") as log:
                os.ftruncate(alive, 0)
                process = account.start(argv, alive, stdin=subprocess.DEVNULL, stdout=log)
                os.write(alive, b"%d" % process.pid)
        finally:
            account.close()
        watcher = subprocess.Popen(
            [sys.executable, "-IS", lock_files.__file__, self._users],
            start_new_session=True,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        # The new watcher takes the place of an earlier one.
        self._reap()
        self._started = [process, watcher]
        return process

    def _link_sockets(self) -> None:
        link, run = self.socket.parent, self.folder / "run"
        if link == run:
            return
        with suppress(FileExistsError):
            link.symlink_to(run)
        if not link.is_symlink() or link.lstat().st_uid != os.geteuid() or link.readlink() != run:
            raise deployment.CannotRun(
                f"{link} is in the way of the servers' sockets. Remove it, "
                "or set HANDRAIL_DATA_DIR to a shorter path."
            )

    def _leave(self) -> None:
        try:
            with lock_files.locked(self._users, fcntl.LOCK_EX | fcntl.LOCK_NB):
                lock_files.stop(self._alive)
                self._reap()
        except BlockingIOError:
            # Others still use it, or its watcher is stopping it: wait in that case.
            with lock_files.locked(self._users, fcntl.LOCK_SH):
                if not self.running:
                    self._reap()

    def _reap(self) -> None:
        while self._started:
            process = self._started.pop()
            process.kill()
            process.wait()
