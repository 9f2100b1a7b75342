"""Calls the API as an agent or a person would: again and again, until there is an answer."""

import asyncio
import time
from math import inf
from random import Random

import aiohttp
import msgspec

from benchmarks.chaos.ledger import Call

LONGEST_BACKOFF = 2


class Client:
    def __init__(self, http, serving_since, keys, ledger, seed):
        self.http, self.serving_since, self.keys = http, serving_since, keys
        self.ledger, self.random = ledger, Random(seed)
        self.unanswered = 0  # calls, apart from long polls

    async def call(self, who, method, path, body=None, **options):
        counts = "?wait=" not in path
        self.unanswered += counts
        try:
            return await self._until_answered(who, method, path, body, **options)
        finally:
            self.unanswered -= counts

    async def _until_answered(self, who, method, path, body, *, key=None, expect=(200,)):
        """Each attempt goes to either web process. `body` is JSON, or bytes to send as they are."""
        headers = {"Authorization": f"Bearer {self.keys[who]}"}
        headers |= {"Idempotency-Key": key} if key else {}
        data = body
        if isinstance(body, dict):
            data, headers["Content-Type"] = msgspec.json.encode(body), "application/json"
        sent, attempts = time.time(), 0
        while True:
            attempts += 1
            status, text = await self._attempt(method, path, data, headers)
            if status not in (*expect, 429, 503):
                self.ledger.findings.append(f"unexpected answer: {status} for {path}: {text[:200]}")
            if status < 500 and status != 429:
                answer, request = msgspec.json.decode(text), body if data is not body else {}
                verb = path.partition("?")[0].rpartition("/")[2]
                return Call(verb, who, request, status, answer, sent, time.time(), attempts)
            longest = min(0.03 * 3 ** min(attempts, 9), LONGEST_BACKOFF)
            await asyncio.sleep(self.random.uniform(0.3, 1) * longest)

    async def _attempt(self, method, path, data, headers):
        now = time.time()
        web = self.random.choice([url for url, at in self.serving_since.items() if at < inf])
        url = f"{web}/api/v1{path}"
        try:
            async with self.http.request(method, url, data=data, headers=headers) as response:
                return response.status, await response.read()
        except TimeoutError:
            if self.serving_since[web] <= now:  # or it was waiting for that process to start
                self.ledger.findings.append(f"no answer in time: {path}")
        except aiohttp.ClientError:
            pass
        return 503, b""
