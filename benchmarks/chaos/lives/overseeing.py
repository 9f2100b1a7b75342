"""A manager's pause and an administrator's new spec, each between an approval and its use."""

import asyncio


async def pause(life):
    """Of a tool that only this life calls."""
    tool = f"send-{life.number}"
    case = await life.check(tool, 0, {"amount": 500})
    if not case:
        return
    await life.decide("one", case)
    body = {"workflow": "chaos", "tool": tool, "reason": life.key}
    paused = await life.call("manager", "/pauses", body, expect=(200, 201))
    waiting = asyncio.create_task(life.resume(case))
    await life.think(2)
    await life.check(tool, 1, {"amount": 1})
    await life.think()
    path = f"/pauses/{paused.answer.get('id')}"
    case.repeats = (await life.call("manager", path, method="DELETE", verb="lift")).attempts
    await life.check(tool, 2, {"amount": 1})
    await life.cancel(case)
    await waiting


async def version(life):
    """It forbids this offer, which is approved before it or meanwhile."""
    world = life.world
    async with world.deploying:
        case = await life.open("offer", {"edition": world.edition})
        deciding = asyncio.create_task(life.decide("one", case))
        if life.random.random() < 0.7:
            await deciding
        world.edition += 1
        spec = world.spec.replace("minimum: 0", f"minimum: {world.edition}").encode()
        await life.call("admin", "/specs?end_pending=true", spec, expect=(200, 201))
    await deciding
    await life.finish(case)
