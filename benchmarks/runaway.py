"""Stopping an agent that has filled the queue, and clearing what it left."""

import time

import httpx2
import uvloop

from benchmarks import load, servers
from benchmarks.report import Figure

LEFT = 50_000


async def _run_away(installation, server):
    async with load.session(server.url) as http:
        await load.together(load.Handrail(http, installation).open, times=LEFT)


def measure(cluster):
    with cluster.database() as name:
        installation = servers.Installation(cluster, name)
        installation.set_up()
        installation.command("user", "add", "night@example.org", "--manager")
        token = installation.command("token", "add", "night@example.org")
        headers = {"Authorization": f"Bearer {token}"}
        with installation.serving() as server:
            uvloop.run(_run_away(installation, server))
            options = {"headers": headers, "timeout": 90, "trust_env": False}
            with httpx2.Client(base_url=f"{server.url}/api/v1", **options) as http:
                pause = http.post("/pauses", json={"workflow": "bench", "reason": "Looping"})
                id, start = pause.raise_for_status().json()["id"], time.perf_counter()
                cleared = http.post(f"/pauses/{id}/cancel-pending").raise_for_status().json()
                seconds = time.perf_counter() - start
            events = "SELECT count(*) FROM handoffs_event WHERE type = 'handoff.cancelled'"
            counts = [cleared["cancelled"], installation.sql(events)]
            yield Figure(
                f"Cancelling the {LEFT:,} handoffs of a paused agent (s)",
                seconds,
                "under 15, each once",
                seconds < 15 and counts == [LEFT, LEFT],
                "{} cancelled, {} events".format(*counts),
            )
