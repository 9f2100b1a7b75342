"""PostgreSQL and Redis as an operator has them: on TCP ports, with TLS and passwords."""

import shutil
from contextlib import contextmanager
from types import SimpleNamespace
from urllib.parse import quote

import psycopg
from psycopg import sql

from roles_app.site.processes import private, programs
from tests.delivery.receivers import certificate
from tests.harness import free_port

OLDEST_POSTGRES = "15"
PASSWORD = "hunter2 p@ss/w:rd#?;%'"


def _hand_over(server, account):
    """Puts the certificate where the server's own user can read it."""
    path = shutil.copy(server.folder / "server.pem", server.folder / "run")
    if account.ids:
        shutil.chown(path, *account.ids)


class _Postgres(private.Postgres):
    def __init__(self, folder):
        self.port = free_port()
        self.socket_name = f".s.PGSQL.{self.port}"
        super().__init__(folder)

    def programs(self):
        return programs.find("postgresql", OLDEST_POSTGRES)

    def prepare(self, account, sockets):
        argv = super().prepare(account, sockets)
        _hand_over(self, account)
        rules = "local all handrail trust\nhostssl all app 127.0.0.1/32 scram-sha-256\n"
        (self.cluster / "pg_hba.conf").write_text(rules)
        files = [f"--ssl_{kind}_file={sockets}/server.pem" for kind in ("cert", "key")]
        return [*argv, f"--port={self.port}", "--listen_addresses=127.0.0.1", "--ssl=on", *files]


class _Redis(private.Redis):
    def __init__(self, folder):
        super().__init__(folder)
        self.port, self.tls_port = free_port(), free_port()

    def prepare(self, account, sockets):
        _hand_over(self, account)
        options = {
            "bind": "127.0.0.1",
            "port": self.port,
            "requirepass": PASSWORD,
            "tls-port": self.tls_port,
            "tls-cert-file": f"{sockets}/server.pem",
            "tls-key-file": f"{sockets}/server.pem",
            "tls-auth-clients": "no",
        }
        argv = super().prepare(account, sockets)
        return argv + [
            part for name, value in options.items() for part in (f"--{name}", str(value))
        ]


@contextmanager
def outside_servers(folder):
    """The role `app` owns the databases `live`, `spare` and `moved`, and is no superuser."""
    trusted = folder / "server.pem"
    certificate(trusted)
    trusted.chmod(0o600)
    postgres, redis, password = _Postgres(folder), _Redis(folder), quote(PASSWORD, safe="")
    with postgres.used(), redis.used():
        local = {"host": f"{folder}/run", "port": postgres.port, "user": "handrail"}
        with psycopg.connect(**local, autocommit=True) as database:
            database.execute(sql.SQL("CREATE ROLE app LOGIN PASSWORD {}").format(PASSWORD))
            for name in ("live", "spare", "moved"):
                database.execute(f"CREATE DATABASE {name} OWNER app")
        yield SimpleNamespace(
            database_url=f"postgresql://app:{password}@127.0.0.1:{postgres.port}/live"
            f"?sslmode=verify-full&sslrootcert={trusted}",
            redis_url=f"redis://:{password}@127.0.0.1:{redis.port}/3",
            rediss_url=f"rediss://:{password}@127.0.0.1:{redis.tls_port}/3",
            certificate=trusted,
        )
