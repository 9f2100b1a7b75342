"""What `serve` takes while nothing happens, with its own PostgreSQL and Redis."""

import time

from benchmarks.report import Figure
from benchmarks.servers import Installation, cpu_seconds

SETTLE_SECONDS, SECONDS = 30, 60


def measure(cluster):
    site = Installation(cluster, "idle")
    site.env["HANDRAIL_DATABASE_URL"] = ""
    site.set_up()
    with site.serving() as server:
        time.sleep(SETTLE_SECONDS)
        cpu = cpu_seconds(server.pid)
        time.sleep(SECONDS)
        percent = (cpu_seconds(server.pid) - cpu) / SECONDS * 100
        count = f"{len(server.processes())} processes"
        yield Figure.under("Idle memory, MiB (PSS)", server.memory_kib() / 1024, 400, count)
        yield Figure.under("Idle CPU, % of a core", percent, 2)
