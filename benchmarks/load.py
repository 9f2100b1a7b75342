"""The same calls on Handrail and on DBOS, and the ways in which they are timed."""

import asyncio
import json
import random
import statistics
from contextlib import asynccontextmanager
from itertools import count
from time import perf_counter

import aiohttp

CLIENTS = 16
VOTE = {"outcome": "approve", "rationale": "ok"}
# 2 KB that does not compress.
PAYLOAD = {"title": "Approve refund", "context": random.Random(1).randbytes(1000).hex()}


def prose_payload(random):
    """2 KB of words from a large vocabulary, each of which the search must index."""
    words = " ".join(f"w{int(random.paretovariate(0.25)) % 100_000}" for _ in range(600))
    return {"title": "Approve refund", "context": words[:2000]}


@asynccontextmanager
async def session(url):
    unlimited = aiohttp.TCPConnector(limit=0)
    timeout = aiohttp.ClientTimeout(total=120)
    async with aiohttp.ClientSession(
        url, connector=unlimited, timeout=timeout, raise_for_status=True
    ) as http:
        yield http


class Caller:
    def __init__(self, http):
        self.http = http

    async def call(self, method, path, body=None, headers=None):
        async with self.http.request(method, path, json=body, headers=headers) as response:
            return json.loads(await response.read())


class Handrail(Caller):
    """Each open has a run and an idempotency key of its own, as a careful agent's would."""

    def __init__(self, http, installation):
        super().__init__(http)
        self.agent = {"Authorization": f"Bearer {installation.key}"}
        self.person = {"Authorization": f"Bearer {installation.token}"}
        self.names = (f"{random.getrandbits(64):x}-{number}" for number in count())

    async def open(self, payload=PAYLOAD):
        name = next(self.names)
        body = {"kind": "approve", "run_id": name, "payload": payload}
        headers = self.agent | {"Idempotency-Key": name}
        return (await self.call("POST", "/api/v1/handoffs", body, headers))["id"]

    async def settle(self, ids):
        """An answered open is already committed, with its timers."""

    async def decide(self, id):
        await self.call("POST", f"/api/v1/handoffs/{id}/decision", VOTE, self.person)

    async def wait(self, id):
        path, headers = (
            f"/api/v1/handoffs/{id}/resume?wait=60",
            self.agent | {"Idempotency-Key": id},
        )
        answer = await self.call("POST", path, None, headers)
        return answer["resume"] is not None and answer["resume"]["payload"] == PAYLOAD

    async def pending(self):
        return (await self.call("GET", "/api/v1/queue", None, self.person))["items"]

    async def check_tool(self, run_id="checks"):
        name = next(self.names)
        body = {"run_id": run_id, "tool": "lookup", "arguments": {"order": name}}
        headers = self.agent | {"Idempotency-Key": name}
        answer = await self.call("POST", "/api/v1/tool-calls", body, headers)
        assert answer["verdict"] == "allow", answer


class Dbos(Caller):
    async def open(self, payload=PAYLOAD):
        return await self.call("POST", "/open", payload)

    async def settle(self, ids):
        """DBOS answers before the workflow has parked, so the last few are waited for."""
        for id in ids[-CLIENTS:]:
            assert await self.call("GET", f"/parked/{id}")

    async def decide(self, id):
        await self.call("POST", f"/decide/{id}", VOTE)

    async def wait(self, id):
        return await self.call("GET", f"/wait/{id}") == VOTE

    async def pending(self):
        return await self.call("GET", "/pending")


async def cycle(system, pause=0.0):
    """Open, wait, decide, resume. Returns the milliseconds from the decision to the waking."""

    async def woken(id):
        assert await system.wait(id)
        return perf_counter()

    id = await system.open()
    waiter = asyncio.create_task(woken(id))
    await asyncio.sleep(pause)
    sent = perf_counter()
    await system.decide(id)
    return (await waiter - sent) * 1000


async def together(operation, *, seconds=600, times=200_000):
    """Runs an operation from all the clients until either limit, and returns its results."""
    results, tickets, end = [], iter(range(times)), perf_counter() + seconds

    async def client():
        for _ in tickets:
            results.append(await operation())
            if perf_counter() > end:
                return

    await asyncio.gather(*(client() for _ in range(CLIENTS)))
    return results


async def rate(operation, seconds, settle=None):
    start = perf_counter()
    results = await together(operation, seconds=seconds)
    if settle:
        await settle(results)
    return len(results) / (perf_counter() - start)


async def timings(operation, times):
    """Milliseconds, one call at a time."""
    taken = []
    for _ in range(times):
        start = perf_counter()
        await operation()
        taken.append((perf_counter() - start) * 1000)
    return taken


def p95(values):
    return statistics.quantiles(values, n=20, method="inclusive")[-1]
