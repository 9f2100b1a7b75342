"""What records take on disk, and what attachments and the main job take in memory."""

import asyncio
import os
import random
from contextlib import contextmanager, suppress
from threading import Event, Thread
from uuid import uuid4

import aiohttp
import psutil

from benchmarks import load
from benchmarks.report import Figure
from benchmarks.servers import Installation, cpu_seconds
from tests.harness import eventually

CHECKS, HANDOFFS = 10_000, 2000
FILES, AT_ONCE, FILE_BYTES = 20, 4, 25 * 1024 * 1024

# Workers empty these as they go.
_BYTES = """
    SELECT sum(pg_total_relation_size(relid))::bigint FROM pg_stat_user_tables
    WHERE relname NOT IN ('reports_journalentry', 'handoffs_notice')"""
_CAUGHT_UP = """
    SELECT (SELECT max(last_event) FROM audit_seal) >= (SELECT max(id) FROM handoffs_log)
       AND (SELECT max(id) FROM handoffs_event) <= (
           SELECT last_event FROM handoffs_searchprogress)"""


def measure(cluster, seconds):
    with cluster.database() as name:
        site = Installation(cluster, name)
        site.set_up()
        with site.serving() as server:
            yield from asyncio.run(_disk(site, server, seconds))
    site = Installation(cluster, "sizes")
    site.env["HANDRAIL_DATABASE_URL"] = ""  # so that its PostgreSQL is among its processes
    site.set_up()
    with site.serving() as server:
        yield from asyncio.run(_memory(site, server, seconds))


async def _disk(site, server, seconds):
    def settled():
        eventually(lambda: site.sql(_CAUGHT_UP), timeout=120)
        return site.sql(_BYTES)

    async def each(operation, times):
        before = settled()
        count = len(await load.together(operation, times=times))
        return (settled() - before) / count

    async def finished_handoff():
        id = await system.open(load.prose_payload(chance))
        await system.decide(id)
        await system.call("POST", f"/api/v1/handoffs/{id}/resume", None, system.agent)

    async with load.session(server.url) as http:
        system, chance = load.Handrail(http, site), random.Random(3)
        runs = [str(uuid4()) for _ in range(CHECKS // 100)]
        check = await each(lambda: system.check_tool(chance.choice(runs)), CHECKS)
        alone = await each(lambda: system.check_tool(str(uuid4())), CHECKS)
        pids = server.pid, site.cluster.server.pid
        cpu = sum(map(cpu_seconds, pids))
        done = len(await load.together(system.check_tool, seconds=seconds))
        cpu = f"{1000 * (sum(map(cpu_seconds, pids)) - cpu) / done:.2f} ms of CPU each"
        handoff = await each(finished_handoff, HANDOFFS)
    rate = done / seconds
    return [
        Figure.under("Bytes for an allowed tool check", check, 500, "100 to a run"),
        Figure("Bytes that a new run adds", alone - check, "", True),
        Figure("Bytes for a resumed handoff, 2 KB of words", handoff, "", True),
        Figure("Allowed tool checks a second", rate, "3000", rate >= 3000, cpu),
    ]


async def _memory(site, server, seconds):
    data, turns = os.urandom(FILE_BYTES), asyncio.Semaphore(AT_ONCE)

    async def up_and_down():
        async with turns:
            form = aiohttp.FormData()
            form.add_field("file", data, filename="scan.bin")
            async with http.post("/api/v1/attachments", data=form, headers=system.agent) as sent:
                file = (await sent.json())["id"]
            body = {"kind": "approve", "payload": load.PAYLOAD, "attachments": [file]}
            handoff = await system.call("POST", "/api/v1/handoffs", body, system.agent)
            path = f"/api/v1/handoffs/{handoff['id']}/attachments/{file}"
            async with http.get(path, headers=system.person) as got:
                assert await got.read() == data

    async with load.session(server.url) as http:
        system = load.Handrail(http, site)
        with _watching(server) as samples:
            await load.together(lambda: load.cycle(system), seconds=seconds)
            before, own = _mib(server), _mib(server, but="postgres")
            await asyncio.gather(*(up_and_down() for _ in range(FILES)))
            after, own = _mib(server), _mib(server, but="postgres") - own
    note = f"{after - before:.0f} with PostgreSQL's cache"
    return [
        Figure.under("MiB more after 20 attachments of 25 MiB (PSS)", own, 100, note),
        Figure.under("Peak MiB of cycles and those, all processes (PSS)", max(samples), 1024),
    ]


def _mib(server, but=None):
    total = 0
    for process in server.processes():
        with suppress(psutil.NoSuchProcess):
            total += 0 if process.name() == but else process.memory_full_info().pss
    return total / 2**20


@contextmanager
def _watching(server):
    samples, stop = [], Event()

    def watch():
        while not stop.wait(0.25):
            samples.append(_mib(server))

    thread = Thread(target=watch)
    thread.start()
    try:
        yield samples
    finally:
        stop.set()
        thread.join()
