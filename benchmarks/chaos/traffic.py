"""Agents, reviewers and a flaky webhook receiver, which retry and keep their own records."""

import asyncio
import json
import time
from random import Random

import aiohttp
from aiohttp import web
from standardwebhooks import Webhook

from benchmarks.chaos.ledger import Case, Ledger


class Traffic:
    def __init__(self, http, urls, *, agent, reviewers, seed):
        self.http, self.urls, self.agent, self.reviewers = http, urls, agent, reviewers
        self.seed, self.random, self.ledger = seed, Random(seed), Ledger()

    async def call(self, who, path, body=None, *, key=None, method="POST", expect=(200,)):
        """Tries either web process until one gives an answer. Returns its status and body."""
        headers = {"Authorization": f"Bearer {who}"} | ({"Idempotency-Key": key} if key else {})
        while True:
            url = f"{self.random.choice(self.urls)}/api/v1{path}"
            try:
                async with self.http.request(method, url, json=body, headers=headers) as response:
                    status, text = response.status, await response.read()
            except TimeoutError:
                self.ledger.surprises.append(f"none in time for {path}")
                status = 503
            except aiohttp.ClientError:
                status = 503
            if status in expect:
                return status, json.loads(text)
            if status not in (429, 503):
                self.ledger.surprises.append(f"{status} for {path}: {text[:200]}")
                if status < 500:
                    return status, {}
            await asyncio.sleep(self.random.uniform(0.1, 0.6))

    async def live(self, number):
        """One handoff: opened twice at once, fought over, and awaited by two resumers."""
        random = Random(f"{self.seed}-{number}")
        case = Case(f"case-{number}", {"case": number, "amount": random.randint(10, 900)})
        self.ledger.cases.append(case)
        body = {"kind": "approve", "run_id": f"run-{number // 3}", "payload": case.payload}
        opens = [
            self.call(self.agent, "/handoffs", body, key=case.key, expect=(200, 201)) for _ in "ab"
        ]
        sent_at = time.time()
        case.ids = {answer.get("id") for _, answer in await asyncio.gather(*opens)}
        case.opened_between = sent_at, time.time()
        path = f"/handoffs/{min(case.ids, key=str)}"

        # Most are decided in time, some during the escalations, and some right at the expiry.
        pause = random.choices([random.random(), random.uniform(2.8, 6), 10.98], [6, 3, 1])[0]
        moves = [
            (self.reviewers[0], "decision", {"outcome": "approve", "edits": {"amount": 1}}),
            (self.reviewers[1], "decision", {"outcome": "approve"}),
            (self.reviewers[1], "decision", {"outcome": "reject", "rationale": "No."}),
            (self.agent, "cancel", None),
        ]
        contenders = random.sample(moves, random.choices([0, 1, 2], [1, 5, 6])[0])
        await asyncio.gather(
            *(self._end(case, path, pause, *move) for move in contenders),
            *(self._resume(case, path, resumer) for resumer in "ab"),
        )
        case.ended_by = time.time()

    async def _end(self, case, path, pause, who, verb, body):
        await asyncio.sleep(pause)
        status, answer = await self.call(who, f"{path}/{verb}", body, expect=(200, 409))
        if status == 200:
            case.endings.append((answer["status"], (body or {}).get("edits", {})))

    async def _resume(self, case, path, resumer):
        status = 202
        while status == 202:
            status, answer = await self.call(
                self.agent, f"{path}/resume?wait=20", key=resumer, expect=(200, 202, 409)
            )
        if status == 200 and answer["resume"]:
            case.leave[resumer] = answer["resume"]

    async def read_back(self):
        finals, cursor = {}, ""
        while cursor is not None:
            _, page = await self.call(
                self.agent, f"/handoffs?limit=200&cursor={cursor}", method="GET"
            )
            finals |= {item["id"]: item for item in page["items"]}
            cursor = page["next"]
        self.ledger.stored = len(finals)
        cases = iter(self.ledger.cases)

        async def reader():
            for case in cases:
                if final := finals.get(min(case.ids, key=str)):
                    path = f"/handoffs/{final['id']}/events"
                    case.final = final
                    case.events = (await self.call(self.agent, path, method="GET"))[1]["items"]

        await asyncio.gather(*(reader() for _ in range(8)))


class Receiver:
    """Fails one in ten first attempts: with an error, by hanging up, or slowly."""

    def __init__(self, ledger, secret, seed):
        self.ledger, self.verifier, self.random = ledger, Webhook(secret), Random(seed)
        self.tried, self.failures = set(), 0

    async def receive(self, request):
        message = self.verifier.verify(await request.read(), dict(request.headers))
        id = request.headers["webhook-id"]
        first = id not in self.tried
        self.tried.add(id)
        if first and self.random.random() < 0.1:
            self.failures += 1
            if self.random.random() < 0.3:
                request.transport.close()
            await asyncio.sleep(self.random.choice([0, 0, 0, 0.5]))
            return web.Response(status=500)
        handoff, type = message["data"], message["type"]
        level = handoff["escalation_level"] if type == "handoff.escalated" else None
        self.ledger.webhooks[id] = (handoff["id"], type, level)
        return web.Response()
