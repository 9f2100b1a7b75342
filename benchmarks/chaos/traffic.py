"""Runs the lives in step with the faults, and then reads back what the server has."""

import asyncio
import time

from benchmarks.chaos.checks import judge
from benchmarks.chaos.lives import life_of
from benchmarks.chaos.lives.life import AGENT, Life

MOST_AT_ONCE = 600
MOST_UNANSWERED = 64  # calls. More lives would only add retries to a server that is down or slow.
SECONDS_A_FAULT = 1.5  # the least time over which one fault's share of the lives is started
READERS = 8
LIFE = "life "


async def live(world, count, faults, striking):
    """Spreads the lives over the faults, so that each fault meets work in progress."""
    room, share = asyncio.Semaphore(MOST_AT_ONCE), count / max(faults.count, 1)
    lead = 1 + faults.count // 200  # so that a long run does not stand still in each slow fault
    next_at = time.monotonic()
    async with asyncio.TaskGroup() as lives:
        for number in range(count):
            await _until_struck(min(number / share - lead, faults.count), faults, striking)
            while world.client.unanswered > MOST_UNANSWERED:
                await asyncio.sleep(0.02)
            await room.acquire()
            faults.traffic_started = (number + 1) / count
            script = life_of(number, world)
            task = lives.create_task(script(Life(world, number, script.__name__)))
            task.set_name(f"{LIFE}{script.__name__}-{number}")
            task.add_done_callback(lambda _: room.release())
            next_at = max(next_at + SECONDS_A_FAULT / share, time.monotonic() - 0.1)
            await asyncio.sleep(next_at - time.monotonic())
    await _until_struck(faults.count, faults, striking)


async def _until_struck(count, faults, striking):
    while faults.struck < count:
        if striking.done():
            striking.result()  # which raises whatever stopped it
        await asyncio.sleep(0.05)


def oldest_life():
    """Of those in progress, to show what a run is waiting for."""
    names = [task.get_name() for task in asyncio.all_tasks()]
    lives = [name.removeprefix(LIFE) for name in names if name.startswith(LIFE)]
    return min(lives, key=lambda name: int(name.partition("-")[2]), default="none")


async def read_back(client):
    """Judges each handoff as it is read, since all of them together would fill the memory."""
    ledger, cursor = client.ledger, ""
    unread = {case.ids[0]: case for case in ledger.cases}
    stories = {story.case.ids[0]: story for story in ledger.stories if story.case}

    async def read(finals):
        for final in finals:
            ledger.stored[final["status"]] += 1
            if case := unread.pop(final["id"], None):
                path = f"/handoffs/{final['id']}/events"
                events = (await client.call(AGENT, "GET", path)).answer["items"]
                judge(ledger, case, final, events)
                if story := stories.get(final["id"]):
                    story.final = {name: final[name] for name in ("opened_at", "due_at", "void")}
                    story.events = list(map(_brief, events))

    while cursor is not None:
        page = (await client.call(AGENT, "GET", f"/handoffs?limit=200&cursor={cursor}")).answer
        finals, cursor = iter(page["items"]), page["next"]
        await asyncio.gather(*(read(finals) for _ in range(READERS)))
    for case in unread.values():
        judge(ledger, case, None, [])


def _brief(event):
    data = {name: value for name, value in event["data"].items() if name in ("text", "via")}
    return {"type": event["type"], "data": data}
