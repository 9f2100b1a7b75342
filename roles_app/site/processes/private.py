"""The PostgreSQL and Redis that Handrail runs for itself where none is configured."""

import shutil
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from roles_app.site.processes import memory, programs
from roles_app.site.processes.shared import Account, Server
from roles_app.site.settings import deployment

POSTGRES_VERSION = "18"
REDIS_VERSION = "8"


class Postgres(Server):
    name, title, socket_name = "postgres", "PostgreSQL", ".s.PGSQL.5432"

    @property
    def cluster(self) -> Path:
        return self.folder / "postgres"

    def programs(self) -> Path:
        """Those of the major version that made the cluster: no other can read it."""
        recorded = self.cluster / "PG_VERSION"
        version = recorded.read_text().strip() if recorded.exists() else POSTGRES_VERSION
        return programs.find("postgresql", version)

    def prepare(self, account: Account, sockets: str) -> list[str]:
        if not self.cluster.exists():
            self._create(account)
        # Nothing runs now, but PostgreSQL would believe these if their pid were in use again.
        (self.cluster / "postmaster.pid").unlink(missing_ok=True)
        (self.folder / "run" / f"{self.socket_name}.lock").unlink(missing_ok=True)
        return [
            str(self.programs() / "postgres"),
            *("-D", account.own(self.cluster), "-k", sockets, "-p", "5432"),
            *("-c", "listen_addresses=", "-c", "fsync=on"),
        ]

    def answers(self) -> bool:
        # The socket opens before recovery ends; the eighth line of this file tells when it has.
        try:
            state = (self.cluster / "postmaster.pid").read_text().splitlines()[7].strip()
        except (FileNotFoundError, IndexError):
            return False
        return state == "ready" and super().answers()

    def _create(self, account: Account) -> None:
        """Builds the cluster aside, so that one cut short is never mistaken for a whole one."""
        draft = self.folder / "postgres.new"
        shutil.rmtree(draft, ignore_errors=True)
        folder, path = self.programs(), account.own(draft)
        letters = "C.UTF-8" if sys.platform == "linux" else "en_US.UTF-8"
        options = "--username=handrail --auth-local=trust --auth-host=reject --encoding=UTF8"
        _run(account, [f"{folder}/initdb", "-D", path, *options.split(), f"--lc-ctype={letters}"])
        with (draft / "postgresql.conf").open("a") as file:
            file.writelines(f"{name} = '{value}'\n" for name, value in _tuning().items())
        single = [f"{folder}/postgres", "--single", "-D", path, "-c", "exit_on_error=on"]
        _run(account, [*single, "postgres"], b"CREATE DATABASE handrail\n")
        draft.rename(self.cluster)


def _tuning() -> dict[str, object]:
    megabytes = memory.usable_bytes() // 2**20
    return {
        "max_connections": 300,
        # The kernel caches the rest, and unlike PostgreSQL gives that memory back when asked.
        "shared_buffers": f"{min(max(megabytes // 8, 128), 384)}MB",
        "effective_cache_size": f"{megabytes // 2}MB",
        "work_mem": "32MB",
        "maintenance_work_mem": f"{min(max(megabytes // 16, 16), 256)}MB",
        "random_page_cost": 1.1,
        "max_wal_size": "2GB",
        "checkpoint_timeout": "15min",
        # A container's /dev/shm is too small for a parallel query's working memory.
        "dynamic_shared_memory_type": "sysv",
        # The queue's indexes cover the few pending rows of a large table, and fill with dead
        # entries long before the default fifth of that table has changed.
        "autovacuum_vacuum_scale_factor": 0.02,
        "autovacuum_vacuum_insert_scale_factor": 0.02,
        "autovacuum_analyze_scale_factor": 0.02,
        "autovacuum_naptime": "20s",
        "timezone": "UTC",
        # A failed statement, and the detail of its error, can hold a payload.
        "log_min_error_statement": "panic",
        "log_error_verbosity": "terse",
        "log_checkpoints": "off",
    }


def _run(account: Account, argv: list[str], statements: bytes = b"") -> None:
    process = account.start(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    output = process.communicate(statements)[0].decode(errors="replace").strip()
    if process.returncode:
        raise deployment.CannotRun(f"Could not create the database: {output[-400:]}")


class Redis(Server):
    name, title, socket_name = "redis", "Redis", "redis.sock"

    @property
    def url(self) -> str:
        return f"redis+socket://{self.socket}"

    def answers_ping(self) -> bool:
        with socket.socket(socket.AF_UNIX) as probe, suppress(OSError):
            probe.settimeout(1)
            probe.connect(str(self.socket))
            probe.sendall(b"PING\r\n")
            return bool(probe.recv(64))
        return False

    def prepare(self, account: Account, sockets: str) -> list[str]:
        # It saves nothing: a message is only a nudge, and the sweep repeats it.
        return [
            str(programs.find("redis-server", REDIS_VERSION) / "redis-server"),
            *("--port", "0", "--unixsocket", f"{sockets}/{self.socket_name}"),
            *("--unixsocketperm", "700", "--save", "", "--loglevel", "warning", "--hz", "1"),
        ]


@contextmanager
def _unless(variable: str, server: Server) -> Iterator[Server | None]:
    if deployment.configured(variable):
        yield None
    else:
        with server.used():
            yield server


def postgres() -> AbstractContextManager[Server | None]:
    """Keeps the private PostgreSQL running, unless another is configured."""
    return _unless("HANDRAIL_DATABASE_URL", Postgres(deployment.data_dir()))


def redis() -> AbstractContextManager[Server | None]:
    """Keeps the private Redis running, unless another is configured."""
    return _unless("HANDRAIL_REDIS_URL", Redis(deployment.data_dir()))
