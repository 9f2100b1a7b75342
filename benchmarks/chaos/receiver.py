"""The agent's webhook endpoint."""

import asyncio
import sys
from random import Random

from aiohttp import web
from standardwebhooks import Webhook


class Receiver:
    """Fails one in ten first attempts: with an error, by hanging up, or slowly."""

    def __init__(self, ledger, secret, seed):
        self.ledger, self.verifier, self.random = ledger, Webhook(secret), Random(seed)
        self.refused = set()

    async def receive(self, request):
        message = self.verifier.verify(await request.read(), dict(request.headers))
        id = request.headers["webhook-id"]
        is_first = id not in self.refused and id not in self.ledger.webhooks
        if is_first and self.random.random() < 0.1:
            self.refused.add(id)
            if self.random.random() < 0.3:
                request.transport.close()
            await asyncio.sleep(self.random.choice([0, 0, 0, 0.5]))
            return web.Response(status=500)
        handoff, verb = message["data"], sys.intern(message["type"].removeprefix("handoff."))
        level = handoff["escalation_level"] if verb == "escalated" else None
        self.ledger.webhooks[id] = (sys.intern(handoff["id"]), verb, level)
        return web.Response()
