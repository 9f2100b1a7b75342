"""Upgrading a large database that the first release made."""

import subprocess
import time

import httpx2

from benchmarks import servers
from benchmarks.report import Figure
from roles_app.site.processes import children
from tests.harness import eventually
from tests.upgrade.support import check_out

RELEASE = "0.1.0"
HANDOFFS = "SELECT count(*) FROM handoffs_handoff"
IS_INDEXED = "SELECT count(*) FROM handoffs_searchprogress WHERE older_than IS NULL"


def measure(cluster, size):
    with cluster.database() as name:
        installation = servers.Installation(cluster, name)
        code = check_out(RELEASE, cluster.folder / "release")
        env = children.environment() | installation.env | {"PYTHONPATH": str(code)}
        del env["DJANGO_SETTINGS_MODULE"]
        subprocess.run(children.python("benchmarks.fill", str(size)), env=env, check=True)
        stored = installation.sql(HANDOFFS)
        installation.sql("CHECKPOINT")

        started = time.monotonic()
        with installation.serving(patience=1800, settle=0) as server:
            down = time.monotonic() - started
            title = f"Upgrading {stored:,} handoffs from {RELEASE}, until `serve` is ready (s)"
            kept = installation.sql(HANDOFFS)
            yield Figure(title, down, "under 300", down < 300 and kept == stored, f"{kept:,} kept")
            slowest = 0.0

            def is_indexed():
                nonlocal slowest
                health = httpx2.get(f"{server.url}/readyz", trust_env=False, timeout=30)
                slowest = max(slowest, health.raise_for_status().elapsed.total_seconds())
                time.sleep(1)
                return installation.sql(IS_INDEXED)

            eventually(is_indexed, timeout=3600)
            seconds, note = (
                time.monotonic() - started - down,
                f"`/readyz` took {slowest:.1f} s at most",
            )
            yield Figure(
                "Then indexing them for search, while it serves (s)", seconds, "", True, note
            )
        installation.command("audit", "verify")
