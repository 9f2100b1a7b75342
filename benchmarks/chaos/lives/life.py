"""The moves that all lives share, and their recording."""

import asyncio
import sys
import time
from dataclasses import dataclass, field
from random import Random

from benchmarks.chaos.client import Client
from benchmarks.chaos.ledger import Case, Permission, Story

AGENT = "bot"
_KEPT = ("code", "id", "status", "verdict", "handoff", "held_until", "question")


@dataclass
class World:
    """What lives share."""

    client: Client
    seed: int
    spec: str
    inbox: object  # the reviewer's in Slack
    edition: int = 0
    deploying: asyncio.Lock = field(default_factory=asyncio.Lock)
    earning: asyncio.Lock = field(default_factory=asyncio.Lock)  # an agent has one count


class Life:
    def __init__(self, world, number, name):
        self.world, self.ledger = world, world.client.ledger
        self.number, self.random = number, Random(f"{world.seed}-{number}")
        self.key, self.story = f"{name}-{number}", None
        if name != "plain":
            self.story = Story(name, self.key)
            self.ledger.stories.append(self.story)

    async def call(self, who, path, body=None, *, method="POST", verb=None, **options):
        call = await self.world.client.call(who, method, path, body, **options)
        if self.story:
            kept = {name: call.answer[name] for name in _KEPT if name in call.answer}
            self.story.calls.append(call._replace(verb=verb or call.verb, answer=kept))
        return call

    async def act(self, who, case, action, body=None, **options):
        return await self.call(who, f"/handoffs/{case.ids[0]}/{action}", body, **options)

    async def read(self, who, case):
        call = await self.call(who, f"/handoffs/{case.ids[0]}", method="GET", verb="read")
        return call.answer

    async def think(self, longest=1):
        await asyncio.sleep(self.random.uniform(0, longest))

    async def open(self, kind, payload=None, **fields):
        """Twice at once, under one key."""
        payload = {"case": self.number, "amount": self.random.randint(10, 900), **(payload or {})}
        body = {"kind": kind, "run_id": f"run-{self.number // 3}", "payload": payload, **fields}
        send, options = self.world.client.call, {"key": self.key, "expect": (200, 201)}
        opens = await asyncio.gather(
            *(send(AGENT, "POST", "/handoffs", body, **options) for _ in "ab")
        )
        ids = {call.answer.get("id", "none") for call in opens}
        return self._case(self.key, kind, payload, ids, opens[0].sent)

    async def check(self, tool, nth, arguments, **fields):
        """A tool call. Returns its handoff, if it has one."""
        key, arguments = f"{self.key}-{nth}", {"case": self.number, **arguments}
        body = {"run_id": self.key, "tool": tool, "arguments": arguments, **fields}
        call = await self.call(AGENT, "/tool-calls", body, key=key)
        id = call.answer.get("handoff")
        return id and self._case(key, "tool", arguments, [id], call.sent)

    def _case(self, key, kind, payload, ids, sent):
        case = Case(key, kind, payload, tuple(map(sys.intern, ids)), (sent, time.time()))
        self.ledger.cases.append(case)
        if self.story and not self.story.case:
            self.story.case = case
        return case

    async def decide(self, who, case, outcome="approve", **fields):
        """A repeat of a vote that counted is refused, as 403 once its stage is over."""
        body = {"outcome": outcome, **fields} | (
            {"rationale": "No."} if outcome == "reject" else {}
        )
        expect = (200, 403, 409) if case.kind == "staged" else (200, 409)
        self._note_ending(case, await self.act(who, case, "decision", body, expect=expect))

    async def cancel(self, case):
        self._note_ending(case, await self.act(AGENT, case, "cancel", expect=(200, 409)))

    def _note_ending(self, case, call):
        if call.status == 200 and call.answer["status"] != "pending":
            case.endings += ((sys.intern(call.answer["status"]), call.request.get("edits")),)

    async def resume(self, case):
        """Two callers wait for it to end."""
        await asyncio.gather(*(self._resume(case, resumer) for resumer in "ab"))
        case.ended_by = time.time()

    async def _resume(self, case, resumer):
        while (await self.try_resume(case, resumer, wait=20)).status == 202:
            pass

    async def try_resume(self, case, resumer, wait=0):
        options = {"key": resumer, "expect": (200, 202, 409)}
        call = await self.act(AGENT, case, f"resume?wait={wait}", **options)
        if call.status == 200 and (given := call.answer["resume"]):
            by = list(map(sys.intern, call.answer["decision"]["by"]))
            what = given["branch"], given["payload"], by
            case.permissions += (Permission(*what, call.sent, call.answered),)
        return call

    async def finish(self, case):
        """Cancels it if it is still pending, so that a lost vote is a finding and not a hang."""
        await self.cancel(case)
        await self.resume(case)
