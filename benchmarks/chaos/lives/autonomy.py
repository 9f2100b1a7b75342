"""Calls that go ahead with no person, up to a limit."""

import asyncio


async def grant(life):
    """Calls race for its uses, or it is revoked with some left."""
    case = await life.check("edit", 0, {"line": 0})
    if not case:
        return
    await life.decide("one", case, grant=True)
    await life.finish(case)
    lines = range(1, life.random.choice([3, 6, 6]))
    asked = await asyncio.gather(*(life.check("edit", n, {"line": n}) for n in lines))
    await life.call("one", f"/grants/{case.ids[0]}/revoke", expect=(200, 404))
    asked.append(await life.check("edit", 9, {"line": 9}))
    await asyncio.gather(*map(life.finish, filter(None, asked)))


async def cap(life):
    """Calls race for a sum that has room for some of them."""
    amounts = [life.random.randint(30, 60) for _ in range(5)]
    asked = await asyncio.gather(
        *(life.check("credit", n, {"amount": amount}) for n, amount in enumerate(amounts))
    )
    await asyncio.gather(*map(life.finish, filter(None, asked)))


async def spot_checks(life):
    """A new version of the agent earns them, and may lose them again."""
    async with life.world.earning:
        for n in range(7):
            if case := await life.check("add-bags", n, {"bags": n}, agent_version=life.key):
                is_wrong = n > 1 and life.random.random() < 0.25
                await life.decide("two", case, "reject" if is_wrong else "approve")
                await life.finish(case)
