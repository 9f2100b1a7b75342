"""The pages, at 10,000 handoffs and at a million. Each figure is its group's slowest address."""

import sys
import time
from datetime import UTC, datetime, timedelta
from itertools import cycle
from statistics import median
from urllib.parse import urlencode

import uvloop

from benchmarks import load, servers
from benchmarks.report import Figure
from tests.harness import eventually
from tests.harness.faults import DatabaseProxy

SMALL = 10_000
QUEUES = [
    "/",
    "/?view=mine",
    "/?view=escalated",
    "/?view=decided",
    "/?kind=waive-fee&priority=low",
    "/?sla=at-risk",
]
TYPED = [
    # Common words, rare ones, one that only another team's handoffs have, and one that none has
    *("refund", "heron way", "refund heron", "gas leak", "c3", "clay", "zebra"),
    # Parts of names and ids, a name without its accents, amounts, and Chinese characters
    *("kowal", "walska", "magda kowal", "99123", "SO0009123", "jose muller"),
    *("$42.50", "1.234,50", "田中"),
]
SEARCHES = [
    *(f"/?{urlencode({'q': text})}" for text in TYPED),
    *(f"/?q=kowal&{narrowed}" for narrowed in ("view=teams", "view=decided", "priority=urgent")),
]
BUSY = """
    SELECT count(*) FROM pg_stat_activity
    WHERE datname = current_database() AND state <> 'idle' AND pid <> pg_backend_pid()"""


async def _time(url, cookie, paths, times):
    """Milliseconds for a series of requests that goes round `paths`."""
    async with load.session(url) as http:
        turns = cycle(paths)

        async def fetch():
            async with http.get(
                next(turns), headers={"Cookie": cookie}, allow_redirects=False
            ) as page:
                assert page.status == 200, page
                await page.read()

        await load.timings(fetch, min(times, 8))
        taken = await load.timings(fetch, times)
    print(f"{paths[0]}: p50 {median(taken):.1f}, p95 {load.p95(taken):.1f}", file=sys.stderr)
    return taken


def _dashboard():
    today = datetime.now(UTC).date()
    return f"/dashboard/?from={today - timedelta(days=89)}&to={today}"


def _far_dashboard(installation):
    """With 20 ms added to each round trip to the database."""
    manager = installation.python("benchmarks.session", "manager@example.org")
    far = servers.Installation(installation.cluster, installation.name)
    with DatabaseProxy(installation.cluster.server.socket) as proxy:
        far.env["HANDRAIL_DATABASE_URL"] = f"{proxy.url.rpartition('/')[0]}/{far.name}"
        with far.serving() as server:
            proxy.delay = 0.01
            return median(uvloop.run(_time(server.url, manager, [_dashboard()], 15)))


def _at_size(installation, size):
    installation.python("benchmarks.fill", size)
    clerk, manager = (
        installation.python("benchmarks.session", f"{who}@example.org")
        for who in ("clerk", "manager")
    )
    pending = installation.sql("""
        SELECT array_agg('/handoffs/' || id || '/') FROM (
            SELECT id FROM handoffs_handoff WHERE status = 'pending' AND team = 'permit-clerks'
            ORDER BY random() LIMIT 200) sample""")
    with installation.serving() as server:
        # The workers first seal the new events and catch up on deadlines.
        eventually(
            lambda: all(time.sleep(0.3) or not installation.sql(BUSY) for _ in range(8)),
            timeout=900,
        )

        def timed(cookie, paths, times=100):
            return uvloop.run(_time(server.url, cookie, paths, times))

        return {
            "Queue": max(load.p95(timed(clerk, [path])) for path in QUEUES),
            "Search": max(load.p95(timed(clerk, [path])) for path in SEARCHES),
            "Decision": load.p95(timed(clerk, pending, 200)),
        }, median(timed(manager, [_dashboard()], 10))


def measure(cluster, size):
    with cluster.database() as name:
        installation = servers.Installation(cluster, name)
        small, _ = _at_size(installation, SMALL)
        far = _far_dashboard(installation)
        large, dashboard = _at_size(installation, size)
        counts = "SELECT ARRAY[count(*), count(*) FILTER (WHERE status = 'pending')]"
        held = "{:,} handoffs, {:,} pending".format(
            *installation.sql(f"{counts} FROM handoffs_handoff")
        )
    for page, ms in large.items():
        met = ms < 50 and ms < 2 * small[page]
        note = f"{small[page]:.1f} at {SMALL:,}"
        yield Figure(f"{page} page, p95 (ms)", ms, "under 50, and within 2x", met, note)
    yield Figure.under("The 90-day dashboard, p50 (ms)", dashboard, 500, held)
    yield Figure.under("The same with the database 20 ms away (ms)", far, 300, f"at {SMALL:,}")
