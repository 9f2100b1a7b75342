"""A reviewer who decides in Slack's stand-in."""

import asyncio
import json
import re
import time
from collections import defaultdict
from copy import deepcopy

from tests.slack.users import buttons

PATIENCE = 300  # seconds. What a killed process was sending is due again after a minute.


class Inbox:
    def __init__(self, user):
        self.user, self._seen, self._by_handoff = user, 0, defaultdict(list)
        self.room = asyncio.Semaphore(4)  # with more at once, Handrail would send a digest

    def by_handoff(self):
        for message in self.user.messages[self._seen :]:
            self._seen += 1
            if link := re.search(r"/handoffs/([\w-]{36})/", json.dumps(message["blocks"])):
                self._by_handoff[link[1]].append(message)
        return self._by_handoff

    def buttons(self):
        found = self.by_handoff().items()
        return {id: [list(buttons(message)) for message in messages] for id, messages in found}

    def approve(self, id, *, deliveries):
        """Returns whether there was a button to press."""
        for message in deepcopy(self.by_handoff().get(id, [])):
            if "Approve" in buttons(message):
                click = self.user.pressing(message, "Approve")
                for _ in range(deliveries):
                    self.user.slack.deliver(click)
                return True
        return False


async def slack(life):
    """They click until it has counted, and Slack repeats some of the clicks."""
    inbox = life.world.inbox
    async with inbox.room:
        case = await life.open("chat")
        waiting, deadline = asyncio.create_task(life.resume(case)), time.time() + PATIENCE
        await asyncio.sleep(1.5)
        while not waiting.done() and time.time() < deadline:
            clicked = inbox.approve(case.ids[0], deliveries=life.random.choice([1, 2]))
            await asyncio.wait([waiting], timeout=3 if clicked else 0.2)
        await life.cancel(case)
        await waiting
