"""A failover to a real standby needs no restart."""

import shutil

import psycopg

from roles_app.site.processes import private
from tests.harness import eventually
from tests.operations.installation import finish, open_refund


def test_it_follows_the_primary_to_another_server_and_says_what_happened(installation):
    old, new = (private.Postgres(installation.scratch / name) for name in ("old", "new"))
    for server in (old, new):
        server.folder.mkdir()

    def sql(server, statement):
        with psycopg.connect(
            host=str(server.socket.parent), user="handrail", autocommit=True
        ) as link:
            cursor = link.execute(statement)
            return cursor.description and cursor.fetchone()[0]

    with old.used():
        pass
    shutil.copytree(old.cluster, new.cluster)
    (new.cluster / "standby.signal").touch()
    with (new.cluster / "postgresql.conf").open("a") as file:
        file.write(f"primary_conninfo = 'host={old.socket.parent} user=handrail'\n")
    installation.scratch.chmod(0o755)  # under root, the standby runs as another user
    hosts = f"{old.socket.parent},{new.socket.parent}"
    installation.env["HANDRAIL_DATABASE_URL"] = f"postgresql://handrail@/handrail?host={hosts}"
    with old.used(), new.used():
        keys, server = installation.enrol(), installation.serve()
        agent, clerk = (installation.api(key, server) for key in keys)
        path = open_refund(agent)
        sql(old, "ALTER SYSTEM SET default_transaction_read_only = on")
        sql(old, "SELECT pg_reload_conf()")
        eventually(lambda: "database_read_only" in server.output())
        written = sql(old, "SELECT pg_current_wal_flush_lsn()::text")
        eventually(lambda: sql(new, f"SELECT pg_last_wal_replay_lsn() >= '{written}'"))
        sql(new, "SELECT pg_promote()")
        eventually(lambda: agent.post(f"{path}/resume").status_code == 202)
        finish(path, agent, clerk)
        alert = "SELECT max(message) FROM handoffs_alert WHERE type = 'database_outage'"
        assert "read-only" in eventually(lambda: sql(new, alert))
        server.stop()
