"""Ten thousand at once: waiting agents, and breaches."""

import asyncio
import time

import uvloop

from benchmarks import load, servers
from benchmarks.report import Figure
from tests.harness import eventually

CROWD = 10_000
ESCALATIONS = "FROM handoffs_event WHERE type = 'handoff.escalated'"


async def _wait_in_a_crowd(installation, server):
    async with load.session(server.url) as http:
        system = load.Handrail(http, installation)
        await load.together(lambda: load.cycle(system), seconds=2)
        ids = await load.together(system.open, times=CROWD)
        before, waiters = server.memory_kib(), []

        async def patient(id):
            """Whether it was woken, rather than finding the decision when its wait ran out."""
            while True:
                started = time.monotonic()
                if await system.wait(id):
                    return time.monotonic() - started < 59.5 or time.monotonic() - decided[id] < 1

        decided = {}
        for number, id in enumerate(ids):
            waiters.append(asyncio.create_task(patient(id)))
            if number % 100 == 99:
                await asyncio.sleep(0.12)
        await asyncio.sleep(5)
        assert not any(waiter.done() for waiter in waiters)
        each = (server.memory_kib() - before) / CROWD
        undecided = iter(ids)

        async def decide():
            id = next(undecided)
            decided[id] = time.monotonic()
            await system.decide(id)

        await load.together(decide, times=CROWD)
        missed = (await asyncio.gather(*waiters)).count(False)
        await load.together(system.open, times=CROWD)  # these are left to breach
        return each, missed


def measure(cluster):
    with cluster.database() as name:
        installation = servers.Installation(cluster, name)
        installation.set_up()
        with installation.serving() as server:
            each, missed = uvloop.run(_wait_in_a_crowd(installation, server))
            title = "Memory for each of 10,000 waiting agents (KiB)"
            yield Figure(
                title, each, "under 20, none missed", each < 20 and not missed, f"{missed} missed"
            )

            # One statement gives them all the same deadline, a few seconds away.
            installation.sql("""
                UPDATE handoffs_handoff
                SET warn_at = t, due_at = t, escalate_at = ARRAY[t], next_at = t
                FROM (SELECT now() + interval '10 s') AS soon(t) WHERE status = 'pending'""")
            waiting = "SELECT count(*) FROM handoffs_handoff WHERE next_at IS NOT NULL"
            eventually(lambda: time.sleep(0.5) or not installation.sql(waiting), timeout=300)
            due = "(SELECT max(due_at) FROM handoffs_handoff WHERE status = 'pending')"
            seconds = float(
                installation.sql(f"SELECT extract(epoch FROM max(at) - {due}) {ESCALATIONS}")
            )
            counts = installation.sql(
                f"SELECT ARRAY[count(*), count(DISTINCT handoff_id)] {ESCALATIONS}"
            )
            note = "{} escalations of {} handoffs".format(*counts)
            met = seconds < 15 and counts == [CROWD, CROWD]
            yield Figure(
                "10,000 breaches, all escalated (s)", seconds, "under 15, each once", met, note
            )
