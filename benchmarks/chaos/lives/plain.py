"""The bulk of the traffic."""

import asyncio


async def plain(life):
    """Opened twice at once, fought over, and awaited by two resumers."""
    random, case = life.random, await life.open("approve")
    # Most are decided in time, some during the escalations, and some right at the expiry.
    pause = random.choices([random.random(), random.uniform(2.8, 6), 10.98], [6, 3, 1])[0]
    moves = [
        lambda: life.decide("one", case, edits={"amount": 1}),
        lambda: life.decide("two", case),
        lambda: life.decide("two", case, "reject"),
        lambda: life.cancel(case),
    ]

    async def later(move):
        await asyncio.sleep(pause)
        await move()

    contenders = random.sample(moves, random.choices([0, 1, 2], [1, 5, 6])[0])
    await asyncio.gather(*map(later, contenders), life.resume(case))
